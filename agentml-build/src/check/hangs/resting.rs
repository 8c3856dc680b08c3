//! A conversation does not come to rest in a nested `<final>`, or between the guards of a state that only routes.

use std::collections::HashSet;

use super::outcomes::{Outcome, is_stuck};
use crate::analysis::traffic::{Coverage, Gap, Reception, Traffic, Wait};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Kind, StateId, TransitionId, Written};
use crate::resolve::code::term::{Term, VariableId};

pub(super) fn check(chart: &Traffic<'_>, report: &mut Report) {
    let (graph, states) = (chart.graph, &chart.graph.document.states);
    let computed = computed_variables(chart);
    for (state, node) in
        states.iter().enumerate().filter(|(state, _)| chart.layout.reached[*state]).skip(1)
    {
        let (id, span) = (graph.id(state), node.id.as_ref().map_or(node.span, |id| id.span()));
        // A region that is done waits for the others.
        if let Some(last) =
            chart.layout.completion[state].filter(|_| states[node.parent].kind != Kind::Parallel)
        {
            let event = format!("done.state.{id}");
            let reception = chart.reception(last, &chart.matching(&event));
            let wait = Wait { state: last, is_fresh: true, done: Some(state), ..Wait::default() };
            if !matches!(reception, Reception::Moves)
                && !chart.layout.has_busy_neighbour(state)
                && is_stuck(chart, &wait)
            {
                Outcome { when: format!("when `{id}` is done"), event }
                    .report(chart, last, span, &reception, report);
            }
        } else if node.kind == Kind::Atomic
            && let Some(example) = routing_gap(chart, state, &computed)
        {
            let message = format!(
                "if {example}, no guard holds, and nothing can move the conversation on from `{id}`"
            );
            report
                .warning(Code::SilentHang, span, message)
                .help(r#"after the guarded ones, add <transition target="…"/>"#);
        }
    }
}

/// The variables that are given something other than a constant.
fn computed_variables(chart: &Traffic<'_>) -> HashSet<VariableId> {
    let is_constant = |write: &Written| matches!(*write, Written::Expr(value) if chart.graph.chart.code[value].term.constant().is_some());
    let values = chart.content.values.iter();
    values
        .filter(|(_, writes)| !writes.iter().all(is_constant))
        .map(|(variable, _)| *variable)
        .collect()
}

/// A case that the eventless transitions of `state` leave out, if they are its only way on.
fn routing_gap(
    chart: &Traffic<'_>,
    state: StateId,
    computed: &HashSet<VariableId>,
) -> Option<String> {
    let graph = chart.graph;
    let reads = |id: TransitionId| graph.chart.guard(id).into_iter().flat_map(Term::variables);
    let routes: Vec<_> = chart.eventless.around(graph.document, state).collect();
    let tested: HashSet<_> = routes.iter().flat_map(|&id| reads(id)).collect();
    // Constants, and guards on the way here, may rule out the missing case.
    let is_tested_before = || {
        let sources: HashSet<_> =
            graph.entering[state].iter().map(|&id| graph.source(id)).collect();
        let mut earlier = sources
            .into_iter()
            .filter(|&source| source != state)
            .flat_map(|source| &graph.document.states[source].transitions);
        earlier.any(|&id| reads(id).any(|variable| tested.contains(&variable)))
    };
    let is_open = tested.is_empty() || !tested.is_disjoint(computed);
    let wait = Wait { state, is_fresh: true, is_settled: true, ..Wait::default() };
    if routes.is_empty() || !is_open || !is_stuck(chart, &wait) || is_tested_before() {
        return None;
    }
    if let Coverage::Partial(Gap { example, .. }) = chart.coverage(&routes) {
        example
    } else {
        None
    }
}
