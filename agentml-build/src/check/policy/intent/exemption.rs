//! No one whom the approval is meant to check can make `unless` true, except by asking for less.

use std::collections::BTreeSet;

use crate::analysis::values::Place;
use crate::analysis::{MODEL_ROLE, Trigger};
use crate::check::policy::Proof;
use crate::diagnostic::Report;
use crate::parse::syntax::{DocumentId, ExprId, Site, TransitionId, Written};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;
use crate::source::Text;

/// The roles whose senders a policy is there to check.
const OUTSIDERS: &[&str] = &[MODEL_ROLE, "customer", "user"];

impl Proof<'_> {
    pub(super) fn check_exemption(self, report: &mut Report) {
        let (Some(unless), Some(approvers)) = (self.rule.unless, &self.policy.approval) else {
            return;
        };
        let approver = Text::join(&approvers.roles, "` or `");
        let given: BTreeSet<_> = self.given_out().flat_map(|(_, term)| term.variables()).collect();
        let is_asked_for = |variable: &VariableId| {
            given.contains(variable) || (given.is_empty() && is_compared(unless, *variable))
        };
        let judged: BTreeSet<_> = unless.variables().filter(|own| !is_asked_for(own)).collect();
        for role in OUTSIDERS.iter().filter(|role| !judged.is_empty() && !approvers.has_role(role))
        {
            let chosen = self.analysis.values.spread(
                (0..self.analysis.charts.len()).flat_map(|id| self.chosen_by(role, id)).collect(),
            );
            for &variable in &judged {
                let Some(&write) = chosen.path(Place::Variable(self.id, variable)).last() else {
                    continue;
                };
                let name = self.name(variable);
                let message = format!(
                    "the {role} chooses `{name}`, and so whether `{approver}` must approve"
                );
                self.caution(write, message, report).help(format!(
                    "take `{name}` out of `unless`, or set it from a host function's result"
                ));
            }
        }
    }

    /// The variables of the chart `id` whose values those in `role` choose, by what they say or by the event that they pick.
    fn chosen_by(self, role: &str, id: DocumentId) -> Vec<(Place, Span)> {
        let (chart, facts) = (&self.analysis.charts[id], &self.analysis.facts[id]);
        let is_theirs = |transition: TransitionId| match role {
            MODEL_ROLE => facts.triggers[transition] == Trigger::Model,
            _ => chart.events.matched(transition).any(|event| {
                chart.events.all[event].role.as_ref().is_some_and(|own| own.as_str() == role)
            }),
        };
        let is_reset = |variable: VariableId, value: ExprId| {
            let initial = chart.document.data.get(variable).and_then(|data| data.initial);
            let constant = |id: ExprId| chart.code[id].term.constant();
            constant(value).is_some() && constant(value) == initial.and_then(constant)
        };
        let chosen = chart.document.writes.iter().filter_map(|write| {
            let location = &chart.code[write.location].term;
            let variable = location.root_variable()?;
            let is_chosen = match (write.value, chart.document.expressions[write.location].site) {
                (Written::Generated(generate), _) => {
                    role == MODEL_ROLE && facts.decisions[generate].is_none()
                }
                (Written::Expr(value), site) if reads_payload(&chart.code[value].term) => facts
                    .reach
                    .get(&site)
                    .is_some_and(|reach| reach.transitions.iter().any(|&id| is_theirs(id))),
                (Written::Expr(value), Site::Transition(id)) => {
                    let is_unguarded = chart.guard(id).is_none_or(reads_payload);
                    let is_constant = chart.code[value].term.constant().is_some();
                    is_theirs(id) && is_unguarded && is_constant && !is_reset(variable, value)
                }
                _ => false,
            };
            is_chosen.then_some((Place::Variable(id, variable), location.span))
        });
        chosen.collect()
    }
}

fn reads_payload(term: &Term) -> bool {
    term.payload_reads().next().is_some()
}

/// Whether `variable` is an amount that `condition` compares by size with a literal, or puts on the left.
fn is_compared(condition: &Term, variable: VariableId) -> bool {
    condition.descendants().any(|term| match &term.kind {
        Kind::Binary("<" | "<=" | ">" | ">=", left, right) => {
            left.variables().any(|own| own == variable)
                || (left.constant().is_some() && right.variables().any(|own| own == variable))
        }
        _ => false,
    })
}
