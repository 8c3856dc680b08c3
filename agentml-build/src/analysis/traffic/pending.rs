//! Whether an event that a chart sends itself can be on its way in a state.

use std::collections::HashSet;

use super::{MAX_STEPS, Traffic, Wait};
use crate::analysis::paths::Entry;
use crate::parse::syntax::{ROOT, Site, StateId};
use crate::resolve::{EventId, UNNAMED};

/// Past this many, further events that were taken are not counted.
const MAX_TAKEN: usize = 2;

impl Traffic<'_> {
    /// The ways into `state` that a run can take.
    pub(crate) fn entries(&self, state: StateId) -> impl Iterator<Item = Entry> {
        let graph = self.graph;
        let start = graph.initial.contains(&state).then_some(Entry::Start);
        let transitions = graph.entering[state].iter().copied();
        let taken = transitions.filter(|&id| self.layout.reached[graph.source(id)]);
        start.into_iter().chain(taken.map(Entry::By))
    }

    /// Whether some run to `wait` has sent `event` more often than it has taken it. It says yes wherever it cannot
    /// tell, as where a `<finalize>` can send between any two transitions.
    pub(crate) fn may_be_pending(&self, event: EventId, wait: &Wait) -> bool {
        event == UNNAMED
            || self.finalizers.all().next().is_some()
            || self.exhaust_runs(event, wait).is_none()
    }

    /// Follows every run back from `wait`, and gives up at a dispatch that no later transition has used up.
    fn exhaust_runs(&self, event: EventId, wait: &Wait) -> Option<()> {
        let graph = self.graph;
        let mut steps = 0..MAX_STEPS;
        let (mut pending, mut seen) = (vec![(wait.state, 0, wait.entry)], HashSet::new());
        while let Some((leaf, taken, only)) = pending.pop() {
            if !graph.is_leaf(leaf) || graph.is_in_parallel(leaf) {
                return None;
            }
            for id in graph.chain(leaf) {
                steps.next()?;
                if graph.entered[id].is_empty() && self.sent(event, Site::Transition(id)) > 0 {
                    return None;
                }
            }
            let sent = |site| self.sent(event, site);
            for entry in only.into_iter().chain(self.entries(leaf).take_while(|_| only.is_none())) {
                let Entry::By(id) = entry else {
                    let sites = graph.initial.iter().chain([&ROOT]).copied().map(Site::Entry);
                    sites.map(sent).try_fold(taken, usize::checked_sub)?;
                    continue;
                };
                let descriptors = &graph.chart.events.descriptors[id];
                let takes_it = matches!(&descriptors[..], [own] if own.events.start == event);
                for source in graph.leaves(graph.source(id)) {
                    steps.next()?;
                    let left =
                        graph.sites(source, id).map(sent).try_fold(taken, usize::checked_sub)?;
                    let taken = MAX_TAKEN.min(left + usize::from(takes_it));
                    if seen.insert((source, taken)) {
                        pending.push((source, taken, None));
                    }
                }
            }
        }
        Some(())
    }

    /// How often `site` may send `event`. A dispatch in a loop can do so more often than is counted as taken.
    fn sent(&self, event: EventId, site: Site) -> usize {
        let dispatches = self.content.dispatches_at(site).filter(|dispatch| {
            dispatch.name.is_none_or(|name| self.matching(name.as_str()).contains(&event))
        });
        dispatches.map(|own| if own.is_conditional { MAX_TAKEN + 1 } else { 1 }).sum()
    }
}
