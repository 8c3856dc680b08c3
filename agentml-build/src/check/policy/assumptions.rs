//! What a proof assumes of a conversation in each state.
//!
//! A conversation that came to a state under an older chart is safe only if that chart's proof
//! established the same facts there.

use std::collections::{BTreeMap, BTreeSet};

use super::Proof;
use super::permits::Fact;
use super::rule::Grant;
use crate::analysis::logic::stored_form;
use crate::parse::syntax::{ROOT, StateId};
use crate::resolve::code::term::VariableId;
use crate::source::Span;

/// No state has waited for the approval yet.
pub(crate) const UNWAITED: &str = "unwaited";
/// No covered variable has been written since a state first waited for the approval.
pub(crate) const FRESH: &str = "fresh";

/// A policy in terms that survive renames. Its texts are stored in checkpoints and lock files.
pub(crate) struct Proved {
    pub(crate) span: Span,
    pub(crate) enter: StateId,
    pub(crate) approval: String,
    /// The condition, with each variable as its position in `reads`.
    pub(crate) unless: String,
    pub(crate) reads: Vec<VariableId>,
    pub(crate) covers: Vec<VariableId>,
    /// Each fact, with the atomic states in which it is relied on.
    pub(crate) assumptions: BTreeMap<String, Vec<StateId>>,
}

impl Proof<'_> {
    pub(super) fn summary(self) -> Proved {
        let needs_freshness = self.rule.grants.contains(&Some(Grant::Approval));
        let mut assumptions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for leaf in self.leading_to_guarded() {
            let never = |fact| !self.paths.may_hold(leaf, fact);
            let is_inside = self.rule.guards(leaf);
            let mut assume_if = |holds: bool, fact: &str| {
                if holds {
                    assumptions.entry(fact.to_owned()).or_default().push(leaf);
                }
            };
            assume_if(!self.paths.is_reached(leaf), "unreachable");
            assume_if(never(Fact::Unpermitted), "permit");
            assume_if(is_inside, "inside");
            assume_if(needs_freshness && never(Fact::Waited), UNWAITED);
            assume_if(needs_freshness && never(Fact::Stale), FRESH);
            for (position, group) in self.guarded_calls.iter().enumerate() {
                let fact = format!("uncalled {}", group.function);
                assume_if(is_inside && never(Fact::Called(position)), &fact);
            }
        }
        let mut reads = Vec::new();
        Proved {
            span: self.policy.span,
            enter: self.rule.guarded,
            approval: self
                .policy
                .approval
                .as_ref()
                .map(|(event, role)| format!("{event} by {role}"))
                .unwrap_or_default(),
            unless: self
                .rule
                .unless
                .map(|unless| stored_form(unless, &mut reads))
                .unwrap_or_default(),
            reads,
            covers: self.rule.covered.iter().copied().collect(),
            assumptions,
        }
    }

    /// The atomic states that are in the guarded state, or from which a run may come to it.
    fn leading_to_guarded(self) -> BTreeSet<StateId> {
        let graph = self.graph();
        let mut leaves: BTreeSet<_> = graph.leaves(self.rule.guarded).collect();
        let (mut pending, mut followed) = (Vec::from_iter(leaves.clone()), BTreeSet::new());
        while let Some(leaf) = pending.pop() {
            for &id in graph.entering[leaf].iter().filter(|&&id| followed.insert(id)) {
                let sources =
                    graph.leaves(ROOT).filter(|&other| graph.are_coactive(other, graph.source(id)));
                pending.extend(sources.filter(|&source| leaves.insert(source)));
            }
        }
        leaves
    }
}
