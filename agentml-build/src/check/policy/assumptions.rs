//! What a proof takes for granted of a conversation in each state. One that an older chart brought there
//! is safe only if that chart's proof said the same.

use std::collections::{BTreeMap, BTreeSet};

use super::Proof;
use super::calls::function;
use super::flow::{Fact, Flow};
use super::rule::Grant;
use crate::parse::syntax::{ROOT, StateId};
use crate::resolve::code::term::{Kind, Term, VariableId};
use crate::source::Span;

/// No approval has been waited for yet.
pub(crate) const UNWAITED: &str = "unwaited";
/// Nothing has been written since one was.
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
    pub(super) fn summary(self, flow: &Flow<'_>, calls: &[Vec<usize>]) -> Proved {
        let (graph, guarded) = (self.graph(), self.rule.guarded);
        let needs_freshness = (0..graph.document.transitions.len())
            .any(|id| self.rule.grant(id) == Some(Grant::Approval));
        let mut assumptions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for leaf in self.leading_to_guarded() {
            let never = |fact| !flow.may_hold(leaf, fact);
            let is_inside = graph.document.contains(guarded, leaf);
            let facts = [
                ("unreachable", never(Fact::Reached)),
                ("permit", never(Fact::Unpermitted)),
                ("inside", is_inside),
                (UNWAITED, needs_freshness && never(Fact::Waited)),
                (FRESH, needs_freshness && never(Fact::Stale)),
            ];
            let uncalled = calls
                .iter()
                .enumerate()
                .filter(|(group, _)| is_inside && never(Fact::Called(*group)));
            let uncalled = uncalled.filter_map(|(_, ids)| {
                Some(format!("uncalled {}", function(&graph.document.invokes[ids[0]])?))
            });
            for fact in facts
                .into_iter()
                .filter(|(_, holds)| *holds)
                .map(|(fact, _)| fact.to_owned())
                .chain(uncalled)
            {
                assumptions.entry(fact).or_default().push(leaf);
            }
        }
        let mut reads = Vec::new();
        Proved {
            span: self.policy.span,
            enter: guarded,
            approval: self
                .policy
                .approval
                .as_ref()
                .map(|(event, role)| format!("{event} by {role}"))
                .unwrap_or_default(),
            unless: self
                .rule
                .unless
                .map(|unless| canonical(unless, &mut reads))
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
                    graph.leaves(ROOT).filter(|&it| graph.are_coactive(it, graph.source(id)));
                pending.extend(sources.filter(|&it| leaves.insert(it)));
            }
        }
        leaves
    }
}

/// A term in prefix form, whatever its spacing and its variables' names.
fn canonical(term: &Term, reads: &mut Vec<VariableId>) -> String {
    let head = match &term.kind {
        Kind::Variable(variable) => {
            reads.extend((!reads.contains(variable)).then_some(*variable));
            return format!("${}", reads.iter().take_while(|it| *it != variable).count());
        }
        _ if let Some(constant) = term.constant() => return constant.to_string(),
        Kind::Number(number) => return number.to_string(),
        Kind::Unary(operator, _) | Kind::Binary(operator, ..) => operator,
        Kind::Function(builtin, _) | Kind::Method { builtin, .. } => builtin.name,
        Kind::Member { .. } => ".",
        Kind::Conditional(..) => "?",
        Kind::Template(_) => "template",
        Kind::Array(_) => "array",
        Kind::Object(_) => "object",
        Kind::ChartName => "_name",
        _ => "",
    };
    let operands: Vec<_> = term.children().into_iter().map(|it| canonical(it, reads)).collect();
    format!("({head} {})", operands.join(" "))
}
