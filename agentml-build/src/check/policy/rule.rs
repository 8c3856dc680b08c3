//! A policy with its names resolved, and the transitions that grant its permit.

use std::collections::BTreeSet;

use crate::analysis::logic::{Condition, conjuncts};
use crate::analysis::{Graph, MODEL_ROLE};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Policy, StateId, TransitionId};
use crate::resolve::code::term::{Base, Kind, Term, VariableId};
use crate::resolve::{Chart, EventId, Target};
use crate::source::Span;

pub(super) struct Rule<'a> {
    chart: &'a Chart,
    pub(super) guarded: StateId,
    pub(super) covered: BTreeSet<VariableId>,
    /// The approving event, if the right role sends it.
    approval: Option<EventId>,
    pub(super) role_fault: Option<(Span, String)>,
    pub(super) unless: Option<&'a Term>,
    /// What taking each transition grants.
    pub(super) grants: Vec<Option<Grant>>,
}

/// Why taking a transition grants a permit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grant {
    /// Its guard implies `unless`.
    Guard,
    /// It takes the approval, which is good only if no covered variable has changed during the wait.
    Approval,
    /// It takes the approval, and its guard compares every covered variable with the payload.
    BoundApproval,
}

impl<'a> Rule<'a> {
    pub(super) fn new(policy: &Policy, chart: &'a Chart, report: &mut Report) -> Option<Self> {
        let errors_before = report.errors().count();
        let guarded = match chart.states.by_id.get(policy.enter.as_str()) {
            Some((Target::State(state), _)) => Some(*state),
            _ if report.lost_ids.contains(policy.enter.as_str()) => None,
            _ => {
                let message = format!("there is no state `{}`", policy.enter);
                report
                    .error(Code::InvalidPolicy, policy.enter.span(), message)
                    .suggest(policy.enter.as_str(), chart.states.ids.iter().map(String::as_str));
                None
            }
        };
        let unless = policy.unless.map(|unless| &chart.code[unless].term);
        if let Some(other) =
            unless.and_then(|unless| unless.descendants().find(|term| !term.is_plain()))
        {
            report.error(
                Code::InvalidPolicy,
                other.span,
                "`unless` may read only variables and literals",
            );
        }
        let mut covered: BTreeSet<_> = unless.into_iter().flat_map(Term::variables).collect();
        for name in &policy.covers {
            match chart
                .variables
                .iter()
                .position(|variable| variable.name == name.as_str() && !variable.is_script_global)
            {
                Some(variable) => covered.extend([variable]),
                None => drop(
                    report
                        .error(
                            Code::InvalidPolicy,
                            name.span(),
                            format!("there is no variable `{name}`"),
                        )
                        .suggest(
                            name.as_str(),
                            chart.variables.iter().map(|variable| &*variable.name),
                        ),
                ),
            }
        }

        let (mut approval, mut role_fault) = (None, None);
        if let Some((name, role)) = &policy.approval {
            match chart
                .events
                .find(name.as_str())
                .map(|event| (event, &chart.events.all[event].role))
            {
                _ if role.as_str() == MODEL_ROLE => drop(report.error(
                    Code::InvalidPolicy,
                    role.span(),
                    "a model cannot give an approval",
                )),
                Some((event, Some(actual))) if actual.as_str() == role.as_str() => {
                    approval = Some(event)
                }
                Some((_, Some(actual))) => {
                    role_fault = Some((
                        actual.span(),
                        format!("`{name}` must come from `{role}`, but `{actual}` sends it"),
                    ))
                }
                Some((event, None)) => {
                    role_fault = Some((
                        chart.events.all[event].span,
                        format!("`{name}` must come from `{role}`, but anyone may send it"),
                    ))
                }
                None if report.is_doubtful() => {}
                None => drop(
                    report
                        .error(
                            Code::InvalidPolicy,
                            name.span(),
                            format!("no transition takes `{name}`"),
                        )
                        .suggest(name.as_str(), chart.events.all.iter().map(|event| &*event.name)),
                ),
            }
        }
        let guarded = guarded.filter(|_| report.errors().count() == errors_before)?;
        let mut rule =
            Self { chart, guarded, covered, approval, role_fault, unless, grants: Vec::new() };
        rule.grants = (0..chart.document.transitions.len()).map(|id| rule.grant(id)).collect();
        Some(rule)
    }

    /// Whether `state` is the guarded state or lies inside it.
    pub(super) fn guards(&self, state: StateId) -> bool {
        self.chart.document.contains(self.guarded, state)
    }

    /// Whether only the approving event enables a transition.
    fn is_approval(&self, transition: TransitionId) -> bool {
        let Chart { document, events, .. } = self.chart;
        // `staff.approved` also matches `staff.approved.revoked`, unless an earlier transition takes that.
        let is_taken_first = |event: EventId| {
            let siblings = &document.states[document.transitions[transition].source].transitions;
            siblings.iter().take_while(|&&id| id != transition).any(|&id| {
                let earlier = &document.transitions[id];
                earlier.cond.is_none()
                    && earlier.schema.is_none()
                    && events.matched(id).any(|matched| matched == event)
            })
        };
        let descriptors = &events.descriptors[transition];
        !descriptors.is_empty()
            && descriptors.iter().all(|descriptor| Some(descriptor.events.start) == self.approval)
            && events
                .matched(transition)
                .all(|event| Some(event) == self.approval || is_taken_first(event))
    }

    pub(super) fn waits_in(&self, state: StateId) -> bool {
        let descriptors = self.chart.document.states[state]
            .transitions
            .iter()
            .flat_map(|&id| &self.chart.events.descriptors[id]);
        descriptors
            .filter(|descriptor| descriptor.text.as_str() != "*")
            .any(|descriptor| self.approval.is_some_and(|event| descriptor.events.contains(&event)))
    }

    fn grant(&self, transition: TransitionId) -> Option<Grant> {
        let guard = self.chart.guard(transition);
        if self.is_approval(transition) {
            let compared: BTreeSet<_> =
                guard.into_iter().flat_map(conjuncts).filter_map(compared_with_payload).collect();
            return Some(if compared.is_superset(&self.covered) {
                Grant::BoundApproval
            } else {
                Grant::Approval
            });
        }
        guard
            .zip(self.unless)
            .is_some_and(|(guard, unless)| Condition::of(guard).implies(&Condition::of(unless)))
            .then_some(Grant::Guard)
    }

    pub(super) fn how_to_get_a_permit(&self, policy: &Policy, graph: &Graph<'_>) -> String {
        let approval =
            policy.approval.as_ref().map(|(event, _)| format!("a transition on `{event}` alone"));
        let guard = policy.unless.map(|unless| {
            format!("a `cond` that has `{}`", graph.document.expressions[unless].text.trimmed())
        });
        format!(
            "each entry needs {} before it",
            approval.into_iter().chain(guard).collect::<Vec<_>>().join(" or ")
        )
    }
}

/// The `x` of `x === _event.data.y`.
fn compared_with_payload(conjunct: &Term) -> Option<VariableId> {
    let Kind::Binary("===" | "==", left, right) = &conjunct.kind else { return None };
    [(left, right), (right, left)].into_iter().find_map(|(variable, field)| {
        match (&variable.kind, field.path()) {
            (Kind::Variable(variable), Some((Base::Payload, _))) => Some(*variable),
            _ => None,
        }
    })
}
