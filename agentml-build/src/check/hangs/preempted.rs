//! Each invocation has time to start.

use crate::analysis::traffic::{Coverage, Traffic};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{ActionKind, StateId, TransitionId};

pub(super) fn check(chart: &Traffic<'_>, report: &mut Report) {
    let graph = chart.graph;
    for call in chart
        .calls
        .iter()
        .filter(|call| chart.layout.reached[call.state] && !call.blocks() && !call.is_of_chat())
    {
        // `lint` reports the decisions that a plain eventless transition cuts off.
        if call.is_decision() && graph.immediate_exit(call.state).is_some() {
            continue;
        }
        let Some(exit) = early_exit(chart, call.state) else { continue };
        let (state, id) = (graph.id(call.state), chart.invoke_id(call));
        let (code, what, help) = match (call.function(), call.element()) {
            _ if call.is_decision() => (
                Code::PreemptedDecision,
                "this decision is never asked for".to_owned(),
                "give that transition an event for the model to choose".to_owned(),
            ),
            (_, Some(element)) => (
                Code::PreemptedInvoke,
                format!("<{}> never runs", element.function()),
                "have that transition wait for this element's event".to_owned(),
            ),
            (function, None) => (
                Code::PreemptedInvoke,
                function.map_or("this chart is never started".to_owned(), |name| {
                    format!("`{name}` is never called")
                }),
                format!(
                    "have that transition wait for `done.invoke.{id}`, and take `error.invoke.{id}` too"
                ),
            ),
        };
        report
            .warning(code, call.span, format!("{what}: `{state}` is left before the call starts"))
            .related(graph.document.transitions[exit].span, "this is taken at once")
            .help(help);
    }
}

/// A transition that leaves `state`, if that is always left in the macrostep that enters it.
pub(super) fn early_exit(chart: &Traffic<'_>, state: StateId) -> Option<TransitionId> {
    let (graph, events) = (chart.graph, &chart.graph.chart.events);
    if !graph.is_leaf(state) {
        return graph.immediate_exit(state);
    }
    let always_leave = |takers: Vec<TransitionId>| {
        let leaving: Vec<_> = takers.into_iter().take_while(|&id| graph.exits(id, state)).collect();
        let first = *leaving.first()?;
        matches!(chart.coverage(&leaving), Coverage::Complete).then_some(first)
    };
    let on_raise = |name: &str| {
        let event = events.resolve(name);
        let matches = |&id: &TransitionId| events.is_matched(id, event);
        events.all[event]
            .role
            .is_none()
            .then(|| always_leave(graph.chain(state).filter(matches).collect()))?
    };
    let mut on_entry = graph.document.states[state].on_entry.iter().flatten();
    graph
        .immediate_exit(state)
        .or_else(|| always_leave(chart.eventless.around(graph.document, state).collect()))
        .or_else(|| {
            on_entry.find_map(|action| {
                if let ActionKind::Raise(name) = &action.kind {
                    on_raise(name.as_str())
                } else {
                    None
                }
            })
        })
}
