//! A policy with its names resolved.

use std::collections::BTreeSet;

use crate::analysis::MODEL_ROLE;
use crate::analysis::calls::CallSite;
use crate::analysis::certain::Certain;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Policy, StateId};
use crate::resolve::code::term::{Term, VariableId};
use crate::resolve::{Chart, EventId, Target};
use crate::source::{Span, Text};

pub(super) struct Rule<'a> {
    chart: &'a Chart,
    pub(super) guarded: StateId,
    pub(super) covered: BTreeSet<VariableId>,
    /// The approving events that a right role sends.
    pub(super) approvals: Vec<EventId>,
    pub(super) role_fault: Option<(Span, String)>,
    pub(super) unless: Option<&'a Term>,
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

        let (mut approvals, mut role_fault) = (Vec::new(), None);
        let roles = policy.approval.as_ref().map_or(&[][..], |own| &own.roles);
        if let Some(model) = roles.iter().find(|role| role.as_str() == MODEL_ROLE) {
            report.error(Code::InvalidPolicy, model.span(), "a model cannot give an approval");
            return None;
        }
        let role = Text::join(roles, "` or `");
        for name in policy.approval.iter().flat_map(|own| &own.events) {
            match chart
                .events
                .find(name.as_str())
                .map(|event| (event, &chart.events.all[event].role))
            {
                Some((event, Some(actual)))
                    if roles.iter().any(|own| own.as_str() == actual.as_str()) =>
                {
                    approvals.push(event)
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
        Some(Self { chart, guarded, covered, approvals, role_fault, unless })
    }

    /// Covers the constants that the guarded calls are given, which the author need not list.
    pub(super) fn cover_constants(&mut self, calls: &[CallSite<'_>], certain: &Certain<'_>) {
        let guarded =
            calls.iter().filter(|call| call.function().is_some() && self.guards(call.state));
        let read: BTreeSet<_> = (guarded.flat_map(CallSite::params))
            .flat_map(|(_, value)| self.chart.code[value].term.variables())
            .collect();
        self.covered.extend(read.into_iter().filter(|&variable| certain.is_constant(variable)));
    }

    /// Whether `state` is the guarded state or lies inside it.
    pub(super) fn guards(&self, state: StateId) -> bool {
        self.chart.document.contains(self.guarded, state)
    }

    pub(super) fn waits_in(&self, state: StateId) -> bool {
        let descriptors = self.chart.document.states[state]
            .transitions
            .iter()
            .flat_map(|&id| &self.chart.events.descriptors[id]);
        descriptors
            .filter(|descriptor| descriptor.text.as_str() != "*")
            .any(|descriptor| self.approvals.iter().any(|event| descriptor.events.contains(event)))
    }
}
