//! When `done.state.ID` proves that the state's final states are active.

use std::collections::{BTreeSet, HashSet};

use crate::analysis::Graph;
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Kind, TransitionId};

/// Whether `transition` is taken only while its own state is complete.
///
/// The event waits in the internal queue, so nothing may forge it, and nothing that can happen in
/// the meantime may take the state out of its final states and leave it active.
pub(super) fn needs_completion(
    graphs: &[Graph<'_>],
    graph: &Graph<'_>,
    transition: TransitionId,
) -> bool {
    let (document, events, state) = (graph.document, &graph.chart.events, graph.source(transition));
    let name = format!("done.state.{}", graph.id(state));
    let is_only_on_done = |id: TransitionId| matches!(&events.descriptors[id][..], [only] if only.text.as_str() == name);
    if !is_only_on_done(transition) {
        return false;
    }
    let sent =
        graphs.iter().flat_map(|sender| &sender.document.sends).map(|send| send.fixed_event());
    let Some(sent): Option<Vec<_>> = sent.chain(document.raises.iter().map(Some)).collect() else {
        return false;
    };
    let dotted = format!("{}.", graph.id(state));
    if sent.iter().any(|name| name.as_str().starts_with("done.state"))
        || graph.chart.states.ids.iter().any(|id| id.starts_with(&dotted))
    {
        return false;
    }

    let made: HashSet<_> = sent.iter().map(|name| events.resolve(name.as_str())).collect();
    let is_internal = |id: &TransitionId| {
        let can_be_queued = |event: usize| {
            let name = &events.all[event].name;
            let is_raised_error = is_error(name) && !name.starts_with("error.invoke");
            name.is_empty()
                || name == "done"
                || name.starts_with("done.state")
                || name.starts_with("action")
                || is_raised_error
                || made.contains(&event)
        };
        events.descriptors[*id].is_empty() || events.matched(*id).any(can_be_queued)
    };
    let finals: Vec<_> =
        graph.leaves(state).filter(|&leaf| document.states[leaf].kind == Kind::Final).collect();
    // A transition that takes the event itself takes it out of the queue.
    let consumes = |id: TransitionId| is_only_on_done(id) && graph.source(id) == state;
    let interruptions = (0..document.transitions.len())
        .filter(|&id| !consumes(id) && finals.iter().any(|&leaf| graph.exits(id, leaf)));
    let mut pending: Vec<_> = interruptions.filter(is_internal).collect();
    let mut entered = BTreeSet::new();
    while let Some(id) = pending.pop() {
        for &next in graph.entered[id].iter().filter(|&&next| entered.insert(next)) {
            if document.contains(state, next) {
                return false;
            }
            pending.extend(
                graph
                    .is_leaf(next)
                    .then(|| graph.alongside(next).filter(is_internal))
                    .into_iter()
                    .flatten(),
            );
        }
    }
    true
}
