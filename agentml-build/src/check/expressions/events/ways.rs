//! The ways by which a chart comes to run some code.

use std::collections::HashSet;

use crate::analysis::Graph;
use crate::parse::syntax::{ROOT, Site, StateId, TransitionId};

/// The transitions that surely lead to a site. Unlike `Reach`, it leaves out those that a guard may turn aside.
pub(super) struct Ways {
    pub(super) transitions: Vec<TransitionId>,
    /// Whether the site is reached as the chart starts.
    pub(super) is_initial: bool,
}

impl Ways {
    /// `is_guard` if the code is a transition's `cond`, which runs whether or not that is taken.
    pub(super) fn to(site: Site, is_guard: bool, graph: &Graph<'_>) -> Self {
        let transitions = &graph.document.transitions;
        let mut ways = Self { transitions: Vec::new(), is_initial: false };
        let (mut states, mut seen): (Vec<StateId>, _) = (Vec::new(), HashSet::new());
        let mut pending = match site {
            Site::Transition(id) if is_guard && transitions[id].events.is_empty() => {
                states.push(transitions[id].source);
                Vec::new()
            }
            Site::Transition(id) => vec![id],
            Site::Exit(state) if !graph.is_top_level_final(state) => graph.leaving(state).collect(),
            Site::Entry(state) | Site::Invoke(state) | Site::Exit(state) => {
                states.push(state);
                Vec::new()
            }
            Site::Finalize(_) | Site::Tool(_) => Vec::new(),
        };
        loop {
            for state in states.drain(..).filter(|&state| seen.insert(state)) {
                ways.is_initial |= state == ROOT || graph.initial.contains(&state);
                pending.extend(&graph.entering[state]);
            }
            let Some(id) = pending.pop() else { return ways };
            ways.transitions.push(id);
            let source = transitions[id].source;
            let mut eventless =
                graph.chain(source).filter(|&other| transitions[other].events.is_empty());
            if transitions[id].events.is_empty()
                && transitions[id].cond.is_none()
                && eventless.next() == Some(id)
                && graph.is_leaf(source)
            {
                states.push(source);
            }
        }
    }
}
