//! However a call or a decision ends, something can move the conversation on.

use std::collections::HashSet;

use super::preempted::early_exit;
use super::rescues::Rescue;
use super::silent_children::silent_end;
use super::spent_calls;
use crate::analysis::calls::CallSite;
use crate::analysis::traffic::{Family, Reception, Traffic, Wait};
use crate::diagnostic::{Code, Report};
use crate::parse::event_names::MODEL_FAILURES;
use crate::parse::syntax::{ActionKind, Block, Kind, ROOT, Site, StateId, TransitionId};
use crate::resolve::EventId;
use crate::source::Span;

pub(super) fn check<'a>(
    family: &Family<'a>,
    chart: &Traffic<'a>,
    rescue: Rescue,
    report: &mut Report,
) {
    for (id, call) in chart.calls.iter().enumerate() {
        if !chart.layout.reached[call.state] || call.state == ROOT || call.is_of_chat() {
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
        } else if family.can_finish(call) && !chart.finalize_moves(call) {
            ending.check_invocation(family, report);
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
    fn check_invocation(&self, family: &Family<'_>, report: &mut Report) {
        let Self { chart, call, ref wait, rescue } = *self;
        let id = chart.invoke_id(call);
        let name = call.function().map_or(format!("the child `{id}`"), |name| format!("`{name}`"));
        let result = chart.reception(call.state, &chart.result_events(call));
        let is_awaited =
            matches!(result, Reception::Moves | Reception::Guarded(..) | Reception::Skipped(..))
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
        } else if matches!(result, Reception::Untaken | Reception::Absorbed(_))
            && !rescue.always
            && is_stuck(chart, &Wait { is_silent: true, ..wait.clone() })
            && let Some(last) = silent_end(family, chart, call)
        {
            let outcome = Outcome {
                when: format!(
                    "if {name} reaches `{last}` without sending what its parent waits for"
                ),
                event: format!("done.invoke.{id}"),
            };
            outcome.report(chart, call.state, call.span, &result, report);
        }
        if !hangs {
            self.check_spent(&format!("when {name} returns"), &chart.result_events(call), report);
        }
        // A child's failure is reported at the call in it that fails.
        if call.function().is_some() && !call.outlives_failure() && (is_awaited || hangs) {
            self.check_spent(&format!("if {name} fails"), &chart.failure_events(call), report);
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
        let failures = self.model_failures().map(|(_, events)| events).concat();
        self.check_spent("if the model fails", &failures, report);
        if rescue.always {
            return;
        }
        let on_entry = &graph.document.states[call.state].on_entry;
        if !on_entry.iter().any(|block| always_decides(chart, block))
            && is_stuck(chart, &Wait { is_fresh: true, ..wait.clone() })
        {
            let message = format!(
                "if the <if> skips this decision, nothing can move the conversation on from `{}`",
                graph.id(call.state)
            );
            report.warning(Code::SilentHang, call.span, message).help(
                "add a transition with no `event`, whose `cond` is the opposite of the <if>'s",
            );
        }
        for candidate in offers {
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

    fn check_spent(&self, when: &str, events: &[EventId], report: &mut Report) {
        if let Some(spent) = self.wait.spent.filter(|_| !self.rescue.always) {
            spent_calls::check(self.chart, spent, events, when, report);
        }
    }

    /// A failure ends its block, so that what comes after it is not sent.
    fn check_block(&self, report: &mut Report) {
        let Self { chart, call, ref wait, .. } = *self;
        let skipped = chart.content.after_call.get(&call.span).cloned().unwrap_or_default();
        if skipped.is_empty() {
            return;
        }
        let waits: Vec<_> = match call.site {
            Site::Entry(_) => vec![Wait { is_fresh: true, ..wait.clone() }],
            Site::Transition(id) => wait_after(chart, id).into_iter().collect(),
            Site::Exit(state) => (chart.graph.chain(state))
                .filter(|&id| chart.graph.exits(id, state))
                .filter_map(|id| wait_after(chart, id))
                .collect(),
            Site::Invoke(_) | Site::Finalize(_) | Site::Tool(_) => Vec::new(),
        };
        let mut states = HashSet::new();
        for wait in
            waits.into_iter().filter(|wait| states.insert(wait.state) && chart.can_move(wait))
        {
            self.check_cut_short(Wait { skipped: skipped.clone(), ..wait }, report);
        }
    }

    fn check_cut_short(&self, wait: Wait, report: &mut Report) {
        let Self { chart, call, .. } = *self;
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
            match chart.reception(wait.state, &events) {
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
            && !waits_in_vain(chart, wait.state, "error")
            && !chart.layout.is_dead_end(wait.state)
        {
            let event = if unheard.next().is_some() { "error".to_owned() } else { name };
            Outcome { when: when.to_owned(), event }
                .report(chart, wait.state, call.span, &reception, report);
        }
    }
}

/// Where a transition leaves the conversation, if that is one state.
fn wait_after(chart: &Traffic<'_>, id: TransitionId) -> Option<Wait> {
    let entered = &chart.graph.entered[id];
    let state =
        if entered.is_empty() { chart.graph.source(id) } else { chart.only_leaf(entered)? };
    let spent = chart.ended_calls(id).first().copied();
    (!chart.graph.is_top_level_final(state)).then(|| Wait {
        state,
        spent,
        is_fresh: true,
        ..Wait::default()
    })
}

/// Whether every path through a block makes a decision.
fn always_decides(chart: &Traffic<'_>, block: &Block) -> bool {
    block.iter().any(|action| match &action.kind {
        ActionKind::Generate(position) => chart.facts.decisions[*position].is_some(),
        ActionKind::If(branches) => {
            branches.iter().any(|(cond, _)| cond.is_none())
                && branches.iter().all(|(_, branch)| always_decides(chart, branch))
        }
        // A decision there is an error of its own.
        ActionKind::Foreach { body, .. } => always_decides(chart, body),
        _ => false,
    })
}

/// Whether a wait has no end, for a reason that no other warning gives.
pub(super) fn is_stuck(chart: &Traffic<'_>, wait: &Wait) -> bool {
    !chart.can_move(wait)
        && !chart.layout.is_background(wait.state)
        && !chart.layout.is_dead_end(wait.state)
        && !waits_in_vain(chart, wait.state, "done")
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
            Reception::Skipped(branch, gap) => {
                let case = gap.example.as_deref().unwrap_or("no `cond` holds");
                let message = format!(
                    "{when} and {case}, nothing can move the conversation on from `{state}`"
                );
                report
                    .warning(Code::SilentHang, span, message)
                    .related(*branch, "this then sends nothing")
                    .help("raise an event in an <else> of that <if>, and add a transition on it");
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
