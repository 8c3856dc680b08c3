//! Policies that are proved, and still do not guard what their author meant them to.

use std::collections::BTreeSet;

use heck::ToSnakeCase;

use super::Proof;
use super::grants::Approval;
use crate::analysis::certain::{Candidate, Cause, Setting, payload_keys};
use crate::analysis::logic::conjuncts;
use crate::analysis::premises::Premises;
use crate::analysis::values::Place;
use crate::analysis::{MODEL_ROLE, Trigger};
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::syntax::{
    Action, ActionKind, ExprId, Payload, Site, StateId, TransitionId, Written,
};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;

/// Words in the name of a field that says how much.
const AMOUNTS: &[&str] = &["amount", "cents", "price", "sum", "total"];
/// Words in the name of a field, or among its values, that give a verdict.
const VERDICTS: &[&str] = &[
    "accept",
    "accepted",
    "agree",
    "agreed",
    "allow",
    "allowed",
    "approval",
    "approve",
    "approved",
    "authorised",
    "authorized",
    "confirm",
    "confirmed",
    "decision",
    "decline",
    "declined",
    "denied",
    "deny",
    "grant",
    "granted",
    "no",
    "ok",
    "refuse",
    "refused",
    "reject",
    "rejected",
    "verdict",
    "yes",
];
/// Words in the name of a role whose senders a policy is there to check.
const OUTSIDERS: &[&str] = &[MODEL_ROLE, "customer", "user"];

pub(super) fn words(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(str::to_owned).collect()
}

pub(super) fn has_word(name: &str, among: &[&str]) -> bool {
    words(name).iter().any(|word| among.contains(&word.as_str()))
}

impl<'a> Proof<'a> {
    pub(super) fn check_intent(self, report: &mut Report) {
        for approval in self.useful_approvals() {
            self.check_payload(approval, report);
        }
        self.check_exemption(report);
        self.check_failing_writes(report);
        self.check_order(report);
    }

    pub(super) fn caution(self, span: Span, message: String, report: &mut Report) -> &mut Finding {
        report.warning(Code::WeakPolicy, span, message).related(self.policy.span, "the policy")
    }

    /// The approval's payload says nothing, of the values or of the verdict, that the chart ignores.
    fn check_payload(self, approval: &'a Approval, report: &mut Report) {
        let (chart, transition) = (self.graph().chart, approval.transition);
        let premises = Premises::of(chart, self.analysis.schemas, self.certain, transition);
        let kept = self.kept(approval);
        let own_tests = chart.guard(transition).map(conjuncts).unwrap_or_default();
        // `_event.data.cents <= cents` still pays more than was approved.
        let binds = |test: &&Term| {
            test.variables().any(|own| self.rule.covered.contains(&own))
                && !(own_tests.iter().any(|own| std::ptr::eq(*own, *test)) && caps_payload(test))
        };
        let tests = || premises.guards().flat_map(conjuncts);
        let (Some(tested), Some(compared)) = (
            fields_read(tests().chain(kept.iter().copied())),
            fields_read(tests().filter(binds).chain(kept.iter().copied())),
        ) else {
            return;
        };
        let (setting, span) =
            (self.certain.choosing(transition), chart.document.transitions[transition].span);
        let payload = setting.payload_at(&[]);
        let fields: BTreeSet<_> = payload.iter().filter_map(Candidate::fields).flatten().collect();
        for field in fields.into_iter().filter(|field| !compared.contains(field)) {
            let mut values = setting.payload_at(&[field]);
            values.retain(|value| !value.is_nullish());
            if let Some(&variable) =
                approval.unbound.iter().find(|&&own| self.is_about(field, &values, own))
            {
                let name = self.name(variable);
                let message = format!(
                    "the approval's `{field}` need not equal `{name}`, so it may approve another value"
                );
                let help = format!("put `{}` in its `cond`", self.comparison(field, variable));
                self.caution(span, message, report).help(help);
            } else if !tested.contains(field) && is_verdict(field, &values) {
                let message =
                    format!("this grants a permit whatever the approval's `{field}` says");
                self.caution(span, message, report)
                    .help(format!("test `_event.data.{field}` in its `cond`"));
            }
        }
    }

    /// The values that an approval stores where they matter: in covered variables, or in those that a guard reads.
    fn kept(self, approval: &Approval) -> Vec<&'a Term> {
        let (chart, transition) = (self.graph().chart, approval.transition);
        let guards = (0..chart.document.transitions.len()).filter_map(|id| chart.guard(id));
        let tested: BTreeSet<_> = guards.flat_map(Term::variables).collect();
        let kept = chart.document.writes.iter().filter_map(|write| {
            let Written::Expr(value) = write.value else { return None };
            let variable = chart.code[write.location].term.root_variable()?;
            let is_own = chart.document.expressions[value].site == Site::Transition(transition);
            (is_own && tested.contains(&variable)).then(|| &chart.code[value].term)
        });
        let copied = approval.edits.iter().map(|edit| &chart.code[edit.value].term);
        kept.chain(copied).collect()
    }

    /// Whether a field of the approval seems to give the value of `variable`.
    fn is_about(self, field: &str, values: &[Candidate<'_>], variable: VariableId) -> bool {
        let (name, held) = (self.name(variable), self.certain.variable(variable));
        let stem = |name: &str| {
            let mut words = words(name);
            words.retain(|word| !matches!(word.as_str(), "id" | "number" | "no"));
            words
        };
        let are_amounts = has_word(field, AMOUNTS)
            && values.iter().all(Candidate::is_number)
            && held.iter().any(Candidate::is_number);
        let is_part = held.iter().filter_map(Candidate::fields).flatten().any(|own| own == field);
        field == name
            || (stem(field) == stem(&name) && !stem(field).is_empty())
            || are_amounts
            || is_part
    }

    /// No one whom the approval is meant to check can make `unless` true, except by asking for less.
    fn check_exemption(self, report: &mut Report) {
        let (Some(unless), Some((_, approver))) = (self.rule.unless, &self.policy.approval) else {
            return;
        };
        let given: BTreeSet<_> = self.given_out().flat_map(|term| term.variables()).collect();
        let is_asked_for = |variable: &VariableId| {
            given.contains(variable) || (given.is_empty() && is_compared(unless, *variable))
        };
        let judged: BTreeSet<_> = unless.variables().filter(|own| !is_asked_for(own)).collect();
        for role in
            OUTSIDERS.iter().filter(|role| !judged.is_empty() && **role != approver.as_str())
        {
            let chosen = self.analysis.values.spread(self.chosen_by(role));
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

    /// The places whose values those in `role` choose, by what they say or by the event that they pick.
    fn chosen_by(self, role: &str) -> Vec<(Place, Span)> {
        let (chart, facts) = (self.graph().chart, &self.analysis.facts[self.id]);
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
            is_chosen.then_some((Place::Variable(self.id, variable), location.span))
        });
        chosen.collect()
    }

    /// The expressions whose values leave the guarded state: the arguments of its calls, and its output.
    pub(super) fn given_out(self) -> impl Iterator<Item = &'a Term> {
        let (chart, guarded) = (self.graph().chart, self.rule.guarded);
        let calls = self.analysis.calls.in_chart(self.id).iter();
        let calls =
            calls.filter(move |call| call.generate().is_none() && self.rule.guards(call.state));
        let outputs = chart.document.states[guarded..chart.document.states[guarded].end]
            .iter()
            .flat_map(|state| state.done_data.iter().flat_map(Payload::expressions));
        let arguments = calls.flat_map(|call| &call.arguments).map(|argument| argument.value);
        arguments.chain(outputs).map(|id| &chart.code[id].term)
    }

    /// No request plainly can fail half written and still come to the guarded state, whose gate would refuse it.
    fn check_failing_writes(self, report: &mut Report) {
        let (graph, chart) = (self.graph(), self.graph().chart);
        let failure = chart.events.resolve("error.execution");
        let takes_errors = |state: StateId| {
            let takes = |id: TransitionId| {
                chart.events.descriptors[id].iter().any(|own| own.events.contains(&failure))
            };
            graph.chain(state).any(|id| graph.exits(id, state) && takes(id))
        };
        if self.rule.unless.is_none() || takes_errors(self.rule.guarded) {
            return;
        }
        for id in 0..chart.document.transitions.len() {
            let rests_safely = |&state: &StateId| takes_errors(state) && !self.passes_on(state);
            if !graph.entered[id].iter().any(rests_safely) {
                let setting = self.certain.taking(id);
                for block in graph.sure_blocks(id) {
                    self.check_block(block, &setting, report);
                }
            }
        }
    }

    fn check_block(self, block: &'a [Action], setting: &Setting<'a>, report: &mut Report) {
        let mut actions = block.iter().enumerate().rev();
        let Some((last, variable)) =
            actions.find_map(|(position, action)| Some((position, self.assigned(action)?)))
        else {
            return;
        };
        let mut failures =
            block[..=last].iter().filter_map(|own| self.certain.failure(own, setting));
        let Some(failure) = failures.find(|own| matches!(own.cause, Cause::Call | Cause::Misfit))
        else {
            return;
        };
        let name = self.name(variable);
        let message = format!(
            "if this fails, `{name}` keeps its old value, and the calls of `{}` are refused with `error.policy`",
            self.guarded_id()
        );
        let help = match failure.cause {
            Cause::Call => format!("assign `{name}` before it"),
            _ => "give the payload's field the variable's schema, so that the event is refused instead".to_owned(),
        };
        self.caution(failure.span, message, report).help(help);
    }

    /// A covered variable that `action`, or an element inside it, assigns.
    fn assigned(self, action: &Action) -> Option<VariableId> {
        match &action.kind {
            ActionKind::Assign { location, .. } => {
                let variable = self.graph().chart.code[*location].term.root_variable();
                variable.filter(|own| self.rule.covered.contains(own))
            }
            ActionKind::If(branches) => branches
                .iter()
                .flat_map(|(_, branch)| branch)
                .find_map(|inner| self.assigned(inner)),
            ActionKind::Foreach { body, .. } => body.iter().find_map(|inner| self.assigned(inner)),
            _ => None,
        }
    }

    /// Whether a state can be left with no event, which comes before any error is taken.
    fn passes_on(self, state: StateId) -> bool {
        let graph = self.graph();
        graph.chain(state).any(|id| graph.document.transitions[id].events.is_empty())
    }
}

/// The payload's fields that these terms read, unless one reads all of it.
fn fields_read<'a>(terms: impl Iterator<Item = &'a Term>) -> Option<BTreeSet<&'a str>> {
    terms
        .flat_map(Term::payload_reads)
        .map(|(read, _)| payload_keys(read)?.first().copied())
        .collect()
}

/// Whether `test` only says that a field of the payload is not too large.
fn caps_payload(test: &Term) -> bool {
    match &test.kind {
        Kind::Binary("<" | "<=", lesser, _) | Kind::Binary(">" | ">=", _, lesser) => {
            reads_payload(lesser)
        }
        _ => false,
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

/// Whether a field with these values seems to say yes or no.
fn is_verdict(field: &str, values: &[Candidate<'_>]) -> bool {
    let says_so = |value: &Candidate<'_>| match value {
        Candidate::Constant(constant) => has_word(constant.as_str().unwrap_or(field), VERDICTS),
        _ => false,
    };
    values.len() > 1
        && values.iter().all(|own| matches!(own, Candidate::Constant(_)))
        && values.iter().any(says_so)
}
