//! However a call or a decision ends, something can move the conversation on.

use super::preempted::early_exit;
use crate::analysis::calls::CallSite;
use crate::analysis::traffic::{CallId, Family, ROOT_CHART, Reception, Traffic, Wait};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{DocumentId, Kind, ROOT, Site, StateId};
use crate::resolve::{EventId, UNNAMED};
use crate::source::Span;

/// What a model's failure raises: no answer, or none that can be used.
const MODEL_FAILURES: [&str; 2] = ["error.communication", "error.execution.validation"];

/// When the charts above a child go on without it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Rescue {
    pub(super) always: bool,
    /// When the child has an error that it does not take.
    on_error: bool,
}

/// One for each chart.
pub(super) fn rescues(family: &Family<'_>) -> Vec<Rescue> {
    let by_invoker = |&(parent, id): &(DocumentId, CallId)| {
        let (chart, call) = (&family.charts[parent], &family.charts[parent].calls[id]);
        let wait = Wait { state: call.state, spent: Some(id), has_failed: true, ..Wait::default() };
        // A child's error is not offered to `*`.
        let mut events = chart.failure_events(call);
        events.retain(|&event| event != UNNAMED);
        let on_error = !matches!(chart.reception(call.state, &events), Reception::Untaken);
        (
            parent,
            Rescue {
                always: chart.can_move(&wait) || chart.layout.is_background(call.state),
                on_error,
            },
        )
    };
    let direct: Vec<Vec<_>> =
        family.charts.iter().map(|chart| chart.invokers.iter().map(by_invoker).collect()).collect();
    // Charts can invoke each other in a cycle, so this goes on until nothing changes.
    let (mut rescues, mut has_changed) = (vec![Rescue::default(); direct.len()], true);
    while std::mem::take(&mut has_changed) {
        for (child, invokers) in direct.iter().enumerate().filter(|(child, _)| *child != ROOT_CHART)
        {
            let all = |holds: fn(Rescue) -> bool| {
                invokers.iter().all(|&(parent, own)| holds(own) || holds(rescues[parent]))
            };
            let rescue = Rescue {
                always: all(|rescue| rescue.always),
                on_error: all(|rescue| rescue.always || rescue.on_error),
            };
            has_changed |= std::mem::replace(&mut rescues[child], rescue) != rescue;
        }
    }
    rescues
}

pub(super) fn check<'a>(
    family: &Family<'a>,
    chart: &Traffic<'a>,
    rescue: Rescue,
    report: &mut Report,
) {
    for (id, call) in chart.calls.iter().enumerate() {
        if !chart.layout.reached[call.state] || call.state == ROOT {
            continue;
        }
        let wait = Wait { state: call.state, spent: Some(id), ..Wait::default() };
        let ending = Ending { chart, call, wait, rescue };
        if call.blocks() {
            ending.check_block(report);
        } else if call.element().is_some() || early_exit(chart, call.state).is_some() {
            continue;
        } else if call.is_decision() {
            ending.check_decision(report);
        } else if family.can_finish(call) {
            ending.check_invocation(report);
        }
    }
}

/// The ways in which one call can end.
struct Ending<'r, 'a> {
    chart: &'r Traffic<'a>,
    call: &'r CallSite<'a>,
    wait: Wait,
    rescue: Rescue,
}

impl Ending<'_, '_> {
    fn check_invocation(&self, report: &mut Report) {
        let Self { chart, call, ref wait, rescue } = *self;
        let id = chart.invoke_id(call);
        let name = call.function().map_or(format!("the child `{id}`"), |name| format!("`{name}`"));
        let result = chart.reception(call.state, &chart.result_events(call));
        let is_awaited = matches!(result, Reception::Moves | Reception::Guarded(..))
            || waits_in_vain(chart, call.state, "done");
        let hangs = match &result {
            Reception::Moves => false,
            // A way out for the whole chart, such as a `cancel`, does not make up for a forgotten case.
            Reception::Guarded(_, gap) if !gap.is_absorbed => {
                !chart.can_move(&Wait { is_local: true, ..wait.clone() })
                    && !chart.layout.is_background(call.state)
            }
            _ => !rescue.always && is_stuck(chart, wait),
        };
        if hangs {
            let outcome = Outcome {
                when: format!("when {name} returns"),
                event: format!("done.invoke.{id}"),
            };
            outcome.report(chart, call.state, call.span, &result, report);
        }
        // A child's failure is reported at the call in it that fails.
        if call.function().is_some() && (is_awaited || hangs) {
            let event = format!("error.invoke.{id}");
            self.check_failure(
                &format!("if {name} fails"),
                [(event, chart.failure_events(call))],
                wait.clone(),
                report,
            );
        }
    }

    fn check_decision(&self, report: &mut Report) {
        let Self { chart, call, ref wait, rescue } = *self;
        let (graph, offers) = (chart.graph, chart.offers(call));
        if offers.is_empty() {
            return;
        }
        self.check_failure("if the model fails", self.model_failures(), wait.clone(), report);
        for candidate in offers.iter().filter(|_| !rescue.always) {
            let id = candidate.transition;
            let stuck = match &graph.entered[id] {
                entered if entered.is_empty() => {
                    let state = graph.source(id).max(call.state);
                    let is_taken_too = || chart.is_taken_beside(state, &[candidate.event]);
                    (!chart.moves(id)
                        && !is_taken_too()
                        && is_stuck(chart, &Wait { state, ..wait.clone() }))
                    .then_some(state)
                }
                _ if graph.exits(id, call.state) => None,
                entered => entered.iter().copied().find(|&state| {
                    graph.document.states[state].kind == Kind::Atomic
                        && is_stuck(chart, &Wait { state, is_fresh: true, ..wait.clone() })
                }),
            };
            let Some(stuck) = stuck else { continue };
            let (name, asking) =
                (&graph.chart.events.all[candidate.event].name, graph.id(call.state));
            let message = format!(
                "after `{name}` the model is not asked again, and nothing can move the conversation on from `{}`",
                graph.id(stuck)
            );
            report
                .warning(Code::SilentHang, graph.document.transitions[id].span, message)
                .related(call.span, "this asks once, each time that its state is entered")
                .help(format!(r#"to ask again, give this transition target="{asking}", and count the rounds in a `cond`"#));
        }
    }

    /// A failure ends its block, so that what comes after it is not sent.
    fn check_block(&self, report: &mut Report) {
        let Self { chart, call, ref wait, .. } = *self;
        let skipped = chart.content.after_call.get(&call.span).cloned().unwrap_or_default();
        let wait = Wait { is_fresh: true, ..wait.clone() };
        if skipped.is_empty() || !matches!(call.site, Site::Entry(_)) || !chart.can_move(&wait) {
            return;
        }
        let wait = Wait { skipped, ..wait };
        match call.element() {
            None => self.check_failure(
                "if the model fails and cuts its block short",
                self.model_failures(),
                wait,
                report,
            ),
            Some(element)
                if element.is_communication
                    || element.skeleton["listens"] == true
                    || call.is_environment() => {}
            Some(element) => {
                let when = format!("if <{}> fails and cuts its block short", element.function());
                let failure = ("error.execution".to_owned(), chart.matching("error.execution"));
                self.check_failure(&when, [failure], wait, report);
            }
        }
    }

    fn model_failures(&self) -> [(String, Vec<EventId>); 2] {
        let upstreams = self.chart.graph.chart.events.find("action.error");
        MODEL_FAILURES.map(|name| {
            (name.to_owned(), self.chart.matching(name).into_iter().chain(upstreams).collect())
        })
    }

    /// Each of `failures` is an error's name, with the events whose transitions take it.
    fn check_failure(
        &self,
        when: &str,
        failures: impl IntoIterator<Item = (String, Vec<EventId>)>,
        wait: Wait,
        report: &mut Report,
    ) {
        let Self { chart, call, rescue, .. } = *self;
        let mut unheard = failures.into_iter().filter_map(|(name, events)| {
            match chart.reception(call.state, &events) {
                Reception::Moves => None,
                Reception::Untaken if rescue.on_error => None,
                Reception::Guarded(_, gap) if rescue.on_error && !gap.is_absorbed => None,
                reception => Some((name, reception)),
            }
        });
        let Some((name, reception)) = unheard.next() else { return };
        let wait = Wait { has_failed: true, ..wait };
        if !rescue.always
            && !chart.can_move(&wait)
            && !waits_in_vain(chart, call.state, "error")
            && !is_dead_end(chart, call.state)
        {
            let event = if unheard.next().is_some() { "error".to_owned() } else { name };
            Outcome { when: when.to_owned(), event }
                .report(chart, call.state, call.span, &reception, report);
        }
    }
}

/// Whether a wait has no end, for a reason that no other warning gives.
pub(super) fn is_stuck(chart: &Traffic<'_>, wait: &Wait) -> bool {
    !chart.can_move(wait)
        && !chart.layout.is_background(wait.state)
        && !is_dead_end(chart, wait.state)
        && !waits_in_vain(chart, wait.state, "done")
}

fn is_dead_end(chart: &Traffic<'_>, state: StateId) -> bool {
    chart.graph.document.states[state].kind == Kind::Atomic && !chart.layout.can_be_left(state)
}

/// Whether `state` waits for an event of this kind that never comes, which is then the likely cause.
fn waits_in_vain(chart: &Traffic<'_>, state: StateId, kind: &str) -> bool {
    let graph = chart.graph;
    graph.chain(state).any(|id| {
        graph.chart.events.descriptors[id].iter().any(|descriptor| {
            descriptor.text.as_str().starts_with(kind)
                && !chart.can_come(descriptor.events.start, graph.source(id))
        })
    })
}

/// An event after which a conversation hangs.
pub(super) struct Outcome {
    /// Such as "if `pay` fails".
    pub(super) when: String,
    pub(super) event: String,
}

impl Outcome {
    pub(super) fn report(
        &self,
        chart: &Traffic<'_>,
        state: StateId,
        span: Span,
        reception: &Reception,
        report: &mut Report,
    ) {
        let (Self { when, event }, state) = (self, chart.graph.id(state));
        let transitions = &chart.graph.document.transitions;
        let stuck = format!("{when}, nothing can move the conversation on from `{state}`");
        match reception {
            Reception::Moves => {}
            Reception::Untaken => {
                report
                    .warning(
                        Code::SilentHang,
                        span,
                        format!("{stuck}: no transition takes `{event}`"),
                    )
                    .help(format!(r#"add <transition event="{event}" target="…"/>"#));
            }
            Reception::Absorbed(taker) => {
                report
                    .warning(Code::SilentHang, span, stuck)
                    .related(
                        transitions[*taker].span,
                        "this takes the event, and stays where it is",
                    )
                    .help("give that transition a `target`");
            }
            Reception::Guarded(taker, gap) => {
                let case =
                    gap.example.as_ref().map_or("every guard is false".to_owned(), String::clone);
                let message = format!(
                    "{when} and {case}, the conversation stays in `{state}`: no guard lets `{event}` move it on"
                );
                report
                    .warning(Code::SilentHang, span, message)
                    .related(transitions[*taker].span, "this has a `cond`")
                    .help(format!(
                        r#"after the guarded ones, add <transition event="{event}" target="…"/>"#
                    ));
            }
        }
    }
}
