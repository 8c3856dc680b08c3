//! Whether a child chart can run twice in one conversation.
//!
//! If so, an approval that was meant for its first run can arrive in its second.

use crate::analysis::Analysis;
use crate::analysis::paths::{Moment, Paths, Possible, Tracker};
use crate::parse::syntax::{DocumentId, StateId};
use crate::source::Span;

/// An `<invoke>` that can start the chart `id`, or one above it, a second time.
pub(super) fn find(analysis: &Analysis<'_>, mut id: DocumentId) -> Option<Span> {
    let mut seen = Vec::new();
    loop {
        let mut starts = analysis.calls.starting(id);
        let start = starts.next()?;
        if id == 0 || starts.next().is_some() || seen.contains(&id) {
            return Some(start.span);
        }
        let paths = Paths::solve(&analysis.graphs, start.chart, Visits(start.state));
        if paths.on_entering(start.state, Visited).next().is_some() {
            return Some(start.span);
        }
        seen.push(id);
        id = start.chart;
    }
}

/// Tracks whether this state has been entered.
struct Visits(StateId);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Visited;

impl Tracker for Visits {
    type Fact = Visited;
    type Effect = Visited;
    type Note = ();

    fn on_entry(&self, state: StateId) -> Vec<Visited> {
        if state == self.0 { vec![Visited] } else { Vec::new() }
    }

    fn apply(&self, effect: Visited, _: Moment, possible: &mut Possible<Visited, ()>) {
        possible.assume(effect);
    }
}
