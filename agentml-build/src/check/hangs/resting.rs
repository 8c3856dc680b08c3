//! A conversation does not come to rest in a nested `<final>`, or between the guards of a state that only routes
//! or only waits for a timer.

use std::collections::HashSet;

use super::outcomes::{Outcome, is_stuck};
use crate::analysis::traffic::{Coverage, Gap, Reception, Traffic, Wait};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Kind, Site, StateId, TransitionId};
use crate::resolve::code::term::Term;

pub(super) fn check(chart: &Traffic<'_>, report: &mut Report) {
    let (graph, states) = (chart.graph, &chart.graph.document.states);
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
            && let Some(example) = routing_gap(chart, state)
        {
            let message = format!(
                "if {example}, no guard holds, and nothing can move the conversation on from `{id}`"
            );
            report
                .warning(Code::SilentHang, span, message)
                .help(r#"after the guarded ones, add <transition target="…"/>"#);
        }
    }
    check_timers(chart, report);
}

fn check_timers(chart: &Traffic<'_>, report: &mut Report) {
    let graph = chart.graph;
    for (id, timer) in chart.content.dispatches.iter().enumerate() {
        let (Site::Entry(state), Some(name)) = (timer.site, timer.name) else { continue };
        let is_own = timer.is_delayed() && timer.target().is_none();
        if !is_own || !graph.is_leaf(state) || !chart.layout.reached[state] {
            continue;
        }
        let events = chart.matching(name.as_str());
        let reception = chart.reception(state, &events);
        if !matches!(reception, Reception::Guarded(_, Gap { example: Some(_), .. })) {
            continue;
        }
        let takers: Vec<_> = events
            .iter()
            .flat_map(|&event| chart.takers(event).around(graph.document, state))
            .collect();
        // A guard on the event or on the time is there to tell this timer from an older one.
        let guards = takers.iter().filter_map(|&id| graph.chart.guard(id));
        let wait = Wait { state, skipped: id..id + 1, ..Wait::default() };
        if guards.flat_map(Term::descendants).all(Term::is_plain)
            && is_stuck(chart, &wait)
            && can_be_any(chart, state, &takers)
        {
            Outcome { when: "when this timer ends".to_owned(), event: name.to_string() }.report(
                chart,
                state,
                name.span(),
                &reception,
                report,
            );
        }
    }
}

/// A case that the eventless transitions of `state` leave out, if they are its only way on.
fn routing_gap(chart: &Traffic<'_>, state: StateId) -> Option<String> {
    let routes: Vec<_> = chart.eventless.around(chart.graph.document, state).collect();
    let wait = Wait { state, is_fresh: true, is_settled: true, ..Wait::default() };
    if routes.is_empty() || !is_stuck(chart, &wait) || !can_be_any(chart, state, &routes) {
        return None;
    }
    if let Coverage::Partial(Gap { example, .. }) = chart.coverage(&routes) {
        example
    } else {
        None
    }
}

/// Whether what the guards of `transitions` read can have any value in `state`. Constants, and guards
/// on the way there, may rule out the missing case.
fn can_be_any(chart: &Traffic<'_>, state: StateId, transitions: &[TransitionId]) -> bool {
    let graph = chart.graph;
    let reads = |id: TransitionId| graph.chart.guard(id).into_iter().flat_map(Term::variables);
    let tested: HashSet<_> = transitions.iter().flat_map(|&id| reads(id)).collect();
    let is_tested_before = || {
        let sources: HashSet<_> =
            graph.entering[state].iter().map(|&id| graph.source(id)).collect();
        let mut earlier = sources
            .into_iter()
            .filter(|&source| source != state)
            .flat_map(|source| &graph.document.states[source].transitions);
        earlier.any(|&id| reads(id).any(|variable| tested.contains(&variable)))
    };
    (tested.is_empty() || tested.iter().any(|&variable| chart.is_computed(variable)))
        && !is_tested_before()
}
