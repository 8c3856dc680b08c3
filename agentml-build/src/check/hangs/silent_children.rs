//! Whether a child can end without a message that moves its parent on.

use std::collections::{HashSet, VecDeque};

use super::MAX_STEPS;
use crate::analysis::Trigger;
use crate::analysis::calls::CallSite;
use crate::analysis::traffic::{Coverage, Dispatch, Family, Reception, Traffic};
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Either, ROOT, Site, StateId, TransitionId};
use crate::resolve::code::term::{Kind, Term};

/// The id of a final state that the child of `call` can reach in that way. It finds none wherever it cannot tell.
pub(super) fn silent_end<'a>(
    family: &Family<'a>,
    parent: &Traffic<'_>,
    call: &CallSite<'_>,
) -> Option<&'a str> {
    let child = &family.charts[call.fixed_child()?];
    let graph = child.graph;
    let is_idle = |dispatch: &Dispatch<'_>| match (dispatch.target(), dispatch.name) {
        (None, _) => dispatch.is_delayed(),
        (Some(Either::Fixed(target)), Some(name)) if target.as_str() == "#_parent" => matches!(
            parent.reception(call.state, &parent.matching(name.as_str())),
            Reception::Untaken | Reception::Absorbed(_)
        ),
        _ => false,
    };
    let is_quiet = |site| child.content.dispatches_at(site).all(is_idle);
    let start = child.only_leaf(&graph.initial)?;
    if !graph.lineage(start).map(Site::Entry).chain([Site::Exit(ROOT)]).all(is_quiet) {
        return None;
    }
    let (mut pending, mut seen) = (VecDeque::from([start]), HashSet::from([start]));
    let mut steps = 0..MAX_STEPS;
    while let Some(leaf) = pending.pop_front() {
        if graph.is_top_level_final(leaf) && is_quiet(Site::Exit(leaf)) {
            return Some(graph.id(leaf));
        }
        for id in graph.chain(leaf) {
            steps.next()?;
            if can_be_taken(child, leaf, id) && graph.sites(leaf, id).all(is_quiet) {
                pending
                    .extend(child.only_leaf(&graph.entered[id]).filter(|&next| seen.insert(next)));
            }
        }
    }
    None
}

/// Whether a transition can be taken from `leaf`, whatever the variables hold.
fn can_be_taken(child: &Traffic<'_>, leaf: StateId, id: TransitionId) -> bool {
    let (graph, transitions) = (child.graph, &child.graph.document.transitions);
    if let Some(eventless) = child.eventless.around(graph.document, leaf).next() {
        return eventless == id && transitions[id].cond.is_none();
    }
    // Of two timers, the later may never get its turn.
    let has_one_timer = || {
        child.content.dispatches_at(Site::Entry(leaf)).filter(|sent| sent.is_delayed()).count() == 1
    };
    let can_come = match child.awaited_calls(id, leaf) {
        Some(calls) => !calls.is_empty(),
        None => child.facts.triggers[id] == Trigger::Timer && has_one_timer(),
    };
    // Retries run out, so their guards do not keep a failure from its last handler.
    let is_last_resort = transitions[id].cond.is_none()
        && transitions[id].events.iter().all(|event| is_error(event.as_str()));
    let reads_only_the_event = |guard: &Term| {
        guard.descendants().all(|term| {
            !matches!(
                term.kind,
                Kind::Variable(_) | Kind::In(_) | Kind::InComputed(_) | Kind::Opaque(_)
            )
        })
    };
    let descriptors = &graph.chart.events.descriptors;
    let is_rival = |&other: &TransitionId| {
        descriptors[id].iter().any(|own| {
            descriptors[other].iter().any(|rival| {
                rival.events.contains(&own.events.start) || own.events.contains(&rival.events.start)
            })
        })
    };
    let earlier: Vec<_> =
        graph.chain(leaf).take_while(|&other| other != id).filter(is_rival).collect();
    let mut earlier_guards = earlier.iter().filter_map(|&other| graph.chart.guard(other));
    can_come
        && graph.chart.guard(id).is_none_or(reads_only_the_event)
        && (is_last_resort || earlier_guards.all(reads_only_the_event))
        && matches!(child.coverage(&earlier), Coverage::Partial(_))
}
