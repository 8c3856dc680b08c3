//! Whether a child chart can run twice in one conversation.
//!
//! If so, an approval that was meant for its first run can arrive in its second, or in both.

use crate::analysis::Analysis;
use crate::analysis::calls::CallSite;
use crate::analysis::paths::{Moment, Paths, Possible, Tracker};
use crate::parse::syntax::{DocumentId, StateId};
use crate::resolve::hearers;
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

/// An `<invoke>` that forwards to the chart `id`, and another that can do so at the same time.
///
/// One approval then reaches two runs of the chart. That is harmless where `are_told_apart` says so.
pub(super) fn find_twins<'a>(
    analysis: &'a Analysis<'a>,
    id: DocumentId,
    are_told_apart: impl Fn(&CallSite<'_>, &CallSite<'_>) -> bool,
) -> Option<(Span, Span)> {
    let hears = |chart: &DocumentId| *chart == id || hearers(analysis.charts, *chart).contains(&id);
    let forwards = |call: &&CallSite<'_>| call.forwards() && call.children().iter().any(hears);
    let forwarding: Vec<_> = analysis.calls.all().iter().filter(forwards).collect();
    for (position, call) in forwarding.iter().enumerate() {
        if call.chart == id {
            return Some((call.span, call.span));
        }
        let is_twin = |other: &&&CallSite<'_>| {
            other.chart == call.chart
                && analysis.graphs[call.chart].are_coactive(other.state, call.state)
                && !are_told_apart(other, call)
        };
        if let Some(other) = forwarding[..position].iter().find(is_twin) {
            return Some((call.span, other.span));
        }
    }
    None
}
