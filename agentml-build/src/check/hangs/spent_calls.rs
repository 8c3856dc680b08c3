//! A call starts once each time that its state is entered, so a retry that stays inside that state waits in vain.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::analysis::Trigger;
use crate::analysis::traffic::{CallId, MAX_STEPS, Traffic, Wait};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Site, TransitionId};
use crate::resolve::EventId;

/// Warns of each transition on one of `events`, which end the call, after which its state can never be left.
pub(super) fn check(
    chart: &Traffic<'_>,
    spent: CallId,
    events: &[EventId],
    when: &str,
    report: &mut Report,
) {
    let (graph, call) = (chart.graph, &chart.calls[spent]);
    let takers =
        events.iter().flat_map(|&event| chart.takers(event).around(graph.document, call.state));
    let mut takers = Vec::from_iter(takers.filter(|&id| graph.source(id) >= call.state));
    takers.sort_unstable_by_key(|&id| (Reverse(graph.source(id)), id));
    takers.dedup();
    // The states in which an earlier or a deeper transition may always take the event first.
    let mut hidden = HashSet::new();
    for id in takers.into_iter().filter(|&id| chart.layout.reached[graph.source(id)]) {
        let is_hidden = hidden.contains(&graph.source(id));
        if graph.document.transitions[id].cond.is_none() {
            hidden.extend(graph.lineage(graph.source(id)));
        }
        if !is_hidden && chart.moves(id) && is_trapped_after(chart, spent, id) {
            let state = graph.id(call.state);
            let message = format!(
                "{when}, this stays inside `{state}`, and nothing can then move the conversation out of it"
            );
            report
                .warning(Code::SilentHang, graph.document.transitions[id].span, message)
                .related(call.span, "this starts once, each time that its state is entered")
                .help(format!(r#"go on to a state outside `{state}`; to try again, wait or count, and then use target="{state}" on a transition that is not internal"#));
        }
    }
}

/// Whether every run from `first` stays in the state of the `spent` call, with no input to wait for. It says no
/// wherever it cannot tell.
fn is_trapped_after(chart: &Traffic<'_>, spent: CallId, first: TransitionId) -> bool {
    let (graph, home) = (chart.graph, chart.calls[spent].state);
    let has_other_call = |leaf| {
        let mut calls = chart.calls_around(leaf);
        calls.any(|call| call != spent && chart.calls[call].state >= home)
    };
    let has_failed = graph.takes_errors(first);
    // After a result, timers may be the chart's work. After a failure, they are a retry.
    let is_meant_to_go_on = |id: TransitionId| match chart.facts.triggers[id] {
        Trigger::Host => true,
        Trigger::Timer => !has_failed,
        _ => false,
    };
    let (mut pending, mut seen, mut steps) = (vec![first], HashSet::new(), 0..MAX_STEPS);
    if graph.leaves(graph.source(first)).take(MAX_STEPS).any(has_other_call) {
        return false;
    }
    while let Some(id) = pending.pop() {
        if graph.exits(id, home) || (id != first && is_meant_to_go_on(id)) {
            return false;
        }
        let landing = graph.entered[id].iter().copied().filter(|&state| graph.is_leaf(state));
        let staying = graph.leaves(graph.source(id)).take_while(|_| graph.entered[id].is_empty());
        let tells_another_chart = |site: Site| {
            chart
                .content
                .dispatches_at(site)
                .any(|own| own.target().is_some() && !own.is_internal())
        };
        if graph.sites(graph.source(id), id).any(tells_another_chart) {
            return false;
        }
        for leaf in landing.chain(staying) {
            let is_beyond_judging = steps.next().is_none() || graph.is_in_parallel(leaf);
            // A dead end has a warning of its own.
            if is_beyond_judging || has_other_call(leaf) || chart.layout.is_dead_end(leaf) {
                return false;
            }
            let wait = Wait { state: leaf, spent: Some(spent), is_fresh: true, ..Wait::default() };
            if chart.has_finalizer(&wait) {
                return false;
            }
            pending.extend(chart.ways_on(&wait).filter(|&way| seen.insert(way)));
        }
    }
    true
}
