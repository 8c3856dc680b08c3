//! Every state can be reached and left, and every transition and decision can have its turn.

use std::collections::HashSet;

use crate::analysis::Graph;
use crate::analysis::calls::CallSite;
use crate::analysis::logic::Condition;
use crate::analysis::traffic::Layout;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Site, TransitionId};
use crate::resolve::schema::Schemas;

pub(super) fn check(
    graph: &Graph<'_>,
    calls: &[CallSite<'_>],
    schemas: &Schemas,
    report: &mut Report,
) {
    let (document, layout) = (graph.document, Layout::new(graph, calls));
    let mut preempted = HashSet::new();
    for decision in calls.iter().filter(|call| call.is_decision()) {
        if let Site::Entry(state) = decision.site
            && let Some(exit) = graph.immediate_exit(state)
        {
            let message = format!(
                "this decision is never asked for: `{}` is left before the call starts",
                graph.id(state)
            );
            report
                .warning(Code::PreemptedDecision, decision.span, message)
                .related(
                    document.transitions[exit].span,
                    "this needs no event, so it is taken at once",
                )
                .help("give that transition an event for the model to choose");
            preempted.insert(state);
        }
    }

    for (state, node) in document.states.iter().enumerate().skip(1) {
        let (id, span) = (graph.id(state), node.id.as_ref().map_or(node.span, |id| id.span()));
        if !layout.reached[state] {
            if layout.reached[node.parent] {
                report.warning(
                    Code::Unreachable,
                    span,
                    format!("no transition leads to `{id}` from where the chart starts"),
                );
            }
        } else if layout.is_dead_end(state) {
            report
                .warning(Code::DeadEnd, span, format!("`{id}` can never be left, and is not final"))
                .help("add a transition out of it, or make it a <final>");
        }
        let exit = graph.immediate_exit(state).filter(|_| !preempted.contains(&state));
        // A tool's own transition is taken beside any other.
        let rivals: Vec<_> = node
            .transitions
            .iter()
            .copied()
            .filter(|&id| document.transitions[id].tool.is_none())
            .collect();
        for (position, &later) in rivals.iter().enumerate() {
            let transition = &document.transitions[later];
            let earlier = rivals[..position]
                .iter()
                .copied()
                .find(|&earlier| shadows(graph, schemas, earlier, later));
            if let Some(winner) = earlier.or(exit.filter(|_| !transition.events.is_empty())) {
                report
                    .warning(Code::Shadowed, transition.span, "this transition is never taken")
                    .related(document.transitions[winner].span, "this one always comes first");
            }
        }
    }
}

fn shadows(
    graph: &Graph<'_>,
    schemas: &Schemas,
    earlier: TransitionId,
    later: TransitionId,
) -> bool {
    let chart = graph.chart;
    let implied = chart.guard(earlier).is_none_or(|first| {
        first.constant() == Some(true.into())
            || chart
                .guard(later)
                .is_some_and(|second| Condition::of(second).implies(&Condition::of(first)))
    });
    let takes_payload = |event: usize| match (
        chart.transition_schemas[earlier],
        chart.transition_schemas[later],
        &chart.events.all[event].schemas[..],
    ) {
        (None, ..) => true,
        (Some(first), Some(second), _) | (Some(first), None, &[(second, _)]) => {
            schemas.are_alike(first, second)
        }
        _ => false,
    };
    let [first, second] = [earlier, later].map(|id| &chart.events.descriptors[id]);
    implied
        && first.is_empty() == second.is_empty()
        && chart.events.matched(later).all(|event| {
            first.iter().any(|descriptor| descriptor.events.contains(&event))
                && takes_payload(event)
        })
}
