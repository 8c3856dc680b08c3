//! What a proof hands on: what it assumes of a conversation in each state, and what the gate needs to enforce it.
//!
//! A conversation that came to a state under an older chart is safe only if that chart's proof
//! established the facts that this one assumes there.

use std::collections::{BTreeMap, BTreeSet};

use super::Proof;
use super::grants::Approval;
use super::permits::Fact;
use super::writes::CoveredWrite;
use crate::analysis::logic::stored_form;
use crate::parse::syntax::{ExprId, StateId, TransitionId};
use crate::resolve::code::term::VariableId;
use crate::source::{Span, Text};

/// No conversation comes to the state.
pub(crate) const UNREACHABLE: &str = "unreachable";
/// No state has waited for the approval yet.
pub(crate) const UNWAITED: &str = "unwaited";
/// No covered variable has been written since a state first waited for the approval.
pub(crate) const FRESH: &str = "fresh";

/// Each fact, with atomic states in document order.
type Facts = BTreeMap<String, Vec<StateId>>;

/// A policy in terms that survive renames. Its texts are stored in checkpoints and lock files.
pub(crate) struct Proved {
    pub(crate) span: Span,
    pub(crate) enter: StateId,
    pub(crate) approval: String,
    /// The condition, with each variable as its position in `reads`.
    pub(crate) unless: String,
    pub(crate) reads: Vec<VariableId>,
    pub(crate) covers: Vec<VariableId>,
    /// Where each fact is sure to hold.
    pub(crate) established: Facts,
    /// Where the proof also relies on it.
    pub(crate) assumptions: Facts,
    pub(crate) enforcement: Enforcement,
}

pub(crate) struct Enforcement {
    pub(crate) functions: Vec<String>,
    pub(crate) unless: Option<ExprId>,
    /// Each expression that writes a covered variable, where `unless` could pass what a failure leaves behind.
    pub(crate) writes: Vec<(ExprId, VariableId)>,
    /// The elements of the guarded state that run on the way out of it, and need no permit.
    pub(crate) unguarded: Vec<Span>,
    pub(crate) waiting: Vec<StateId>,
    /// Each with whether its permit can come to be used.
    pub(crate) approvals: Vec<(Approval, bool)>,
}

impl<'a> Proof<'a> {
    pub(super) fn summary(self) -> Proved {
        let (established, assumptions) = self.facts();
        let approval = self.policy.approval.as_ref();
        let mut reads = Vec::new();
        Proved {
            span: self.policy.span,
            enter: self.rule.guarded,
            approval: approval
                .map(|own| {
                    format!("{} by {}", Text::join(&own.events, " "), Text::join(&own.roles, " "))
                })
                .unwrap_or_default(),
            unless: self
                .rule
                .unless
                .map(|unless| stored_form(unless, &mut reads))
                .unwrap_or_default(),
            reads,
            covers: self.rule.covered.iter().copied().collect(),
            established,
            assumptions,
            enforcement: self.enforcement(),
        }
    }

    fn enforcement(self) -> Enforcement {
        let states = 0..self.graph().document.states.len();
        // Any script counts as a write to an object, but its failure leaves out only what it names.
        let is_named = |write: &CoveredWrite| {
            let code = &self.graph().chart.code[write.expression];
            code.term.variables().any(|own| own == write.variable)
                || code.effects.written.contains(&self.name(write.variable))
        };
        let calls = self.analysis.calls.in_chart(self.id).iter();
        let unguarded = calls.filter(|call| self.rule.guards(call.state) && !self.is_guarded(call));
        let writes =
            self.writes.iter().filter(|write| self.rule.unless.is_some() && is_named(write));
        let approvals = self.grants.iter().filter_map(|grant| grant.approval.as_ref());
        Enforcement {
            functions: self.guarded_calls.iter().map(|group| group.function.to_owned()).collect(),
            unless: self.policy.unless,
            writes: writes.map(|write| (write.expression, write.variable)).collect(),
            unguarded: unguarded.map(|call| call.span).collect(),
            waiting: states.filter(|&state| self.rule.waits_in(state)).collect(),
            approvals: approvals.map(|own| (own.clone(), self.is_useful(own.transition))).collect(),
        }
    }

    /// What is established, and what of that is assumed.
    fn facts(self) -> (Facts, Facts) {
        let (graph, covered) = (self.graph(), &self.rule.covered);
        let mut approvals = self.grants.iter().filter_map(|grant| grant.approval.as_ref());
        let needs_freshness = approvals.any(|approval| !approval.unbound.is_empty());
        let unbound: BTreeSet<_> = self.useful_approvals().flat_map(|own| &own.unbound).collect();
        let before_approval =
            graph.leading_to(self.useful_approvals().map(|own| own.transition).collect(), |_| true);
        let inside = || graph.leaves(self.rule.guarded);
        let ways_in = inside().flat_map(|leaf| graph.entering[leaf].iter().copied());
        let mut leaves = graph.leading_to(ways_in.collect(), |_| true);
        leaves.extend(inside());

        let (mut established, mut assumed) = (Facts::new(), Facts::new());
        for leaf in leaves {
            let never = |fact| !self.paths.may_hold(leaf, fact);
            let is_inside = self.rule.guards(leaf);
            let is_fresh = covered.iter().all(|&variable| never(Fact::Stale(variable)));
            let mut note = |fact: &str, holds: bool, is_needed: bool| {
                for (facts, applies) in
                    [(&mut established, holds), (&mut assumed, holds && is_needed)]
                {
                    if applies {
                        facts.entry(fact.to_owned()).or_default().push(leaf);
                    }
                }
            };
            note(UNREACHABLE, !self.paths.is_reached(leaf), true);
            note("permit", never(Fact::Unpermitted), self.needing_permit.contains(&leaf));
            note("inside", is_inside, true);
            note(UNWAITED, needs_freshness && never(Fact::Waited), true);
            note(FRESH, needs_freshness && is_fresh, true);
            for &&variable in
                unbound.iter().filter(|_| !is_fresh && before_approval.contains(&leaf))
            {
                note(
                    &format!("{FRESH} {}", self.name(variable)),
                    never(Fact::Stale(variable)),
                    true,
                );
            }
            for (position, group) in self.guarded_calls.iter().enumerate() {
                let fact = format!("uncalled {}", group.function);
                note(&fact, is_inside && never(Fact::Called(position)), true);
            }
        }
        (established, assumed)
    }

    /// The approvals whose permits can come to be used.
    pub(super) fn useful_approvals(self) -> impl Iterator<Item = &'a Approval> {
        let approvals = self.grants.iter().filter_map(|grant| grant.approval.as_ref());
        approvals.filter(move |approval| self.is_useful(approval.transition))
    }

    /// Whether a run can go on from `transition` into the guarded state, with no other grant on the way.
    fn is_useful(self, transition: TransitionId) -> bool {
        let graph = self.graph();
        let staying = graph
            .leaves_beside(graph.source(transition))
            .filter(|&leaf| !graph.exits(transition, leaf));
        let mut after = graph.entered[transition].iter().copied().chain(staying);
        after.any(|state| state == self.rule.guarded || self.needing_permit.contains(&state))
    }
}
