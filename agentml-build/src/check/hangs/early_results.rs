//! No host function can return before the state that waits for its result is active.

use std::collections::{HashSet, VecDeque};

use super::MAX_STEPS;
use super::outcomes::is_stuck;
use crate::analysis::Trigger;
use crate::analysis::traffic::{CallId, Reception, Traffic, Wait};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Site, StateId, TransitionId};

pub(super) fn check(chart: &Traffic<'_>, report: &mut Report) {
    let graph = chart.graph;
    for (id, call) in chart.calls.iter().enumerate() {
        let Some(function) = call.function() else { continue };
        if graph.is_leaf(call.state)
            || !chart.layout.reached[call.state]
            || chart.content.finalized.contains_key(&call.span)
        {
            continue;
        }
        let Some(first) = first_wait(chart, call.state) else { continue };
        if !matches!(chart.reception(first, &chart.result_events(call)), Reception::Untaken) {
            continue;
        }
        let Some(later) = later_wait(chart, id, first) else { continue };
        let (first, later) = (graph.id(first), graph.id(later));
        let message = format!(
            "if `{function}` returns while `{first}` is active, `done.invoke.{}` is dropped, and `{later}` then waits for it for ever",
            chart.invoke_id(call)
        );
        report.warning(Code::SilentHang, call.span, message).help(format!(
            "move this <invoke> to `{later}`, or wait for it in its own region of a <parallel>"
        ));
    }
}

/// The state inside `state` in which the conversation is sure to rest when the calls start.
fn first_wait(chart: &Traffic<'_>, state: StateId) -> Option<StateId> {
    let graph = chart.graph;
    let (entered, site) = match graph.entering[state].first() {
        Some(&id) if !graph.initial.contains(&state) => (&graph.entered[id], Site::Transition(id)),
        _ => (&graph.initial, Site::Entry(state)),
    };
    let leaf = chart.only_leaf(entered)?;
    let sites = graph.lineage(leaf).map(Site::Entry).chain([site]);
    let mut dispatches = sites.flat_map(|site| chart.content.dispatches_at(site));
    let rests = chart.eventless.around(graph.document, leaf).next().is_none()
        && dispatches.all(|dispatch| dispatch.is_delayed())
        && graph.chain(leaf).all(|id| !is_prompt(chart, leaf, id));
    rests.then_some(leaf)
}

/// Whether a transition of `leaf` is set off by the machine or by the chart itself, and not by a call.
fn is_prompt(chart: &Traffic<'_>, leaf: StateId, id: TransitionId) -> bool {
    chart.graph.source(id) == leaf
        && chart.facts.triggers[id] == Trigger::Internal
        && chart.awaited_calls(id, leaf).is_none()
}

/// A state after `first` that only the result of `call` can move on.
fn later_wait(chart: &Traffic<'_>, call: CallId, first: StateId) -> Option<StateId> {
    let (graph, holder) = (chart.graph, chart.calls[call].state);
    let result = chart.result_events(&chart.calls[call]);
    let (mut pending, mut seen) = (VecDeque::from([first]), HashSet::from([first]));
    let mut steps = 0..MAX_STEPS;
    while let Some(state) = pending.pop_front() {
        let wait = Wait { state, spent: Some(call), is_fresh: true, ..Wait::default() };
        if matches!(chart.reception(state, &result), Reception::Moves) && is_stuck(chart, &wait) {
            return Some(state);
        }
        for id in graph.chain(state) {
            steps.next()?;
            let needs_the_call = (chart.awaited_calls(id, state))
                .is_some_and(|calls| calls.iter().all(|&awaited| awaited == call));
            if !graph.exits(id, holder) && !needs_the_call {
                pending
                    .extend(chart.only_leaf(&graph.entered[id]).filter(|&next| seen.insert(next)));
            }
        }
    }
    None
}
