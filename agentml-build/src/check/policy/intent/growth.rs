//! An amount that `unless` caps is not made larger on its way out of the guarded state.

use std::collections::BTreeSet;

use crate::analysis::certain::{Candidate, Setting};
use crate::analysis::logic::is_same;
use crate::check::policy::Proof;
use crate::diagnostic::Report;
use crate::resolve::code::term::{Kind, Term, VariableId};

impl<'a> Proof<'a> {
    pub(super) fn check_growth(self, report: &mut Report) {
        let Some(unless) = self.rule.unless else { return };
        let limited: Vec<_> = unless.descendants().filter_map(capped_side).collect();
        let capped: BTreeSet<_> = (limited.iter().flat_map(|term| term.variables()))
            .filter(|&variable| !self.certain.is_constant(variable))
            .collect();
        let is_judged = |term: &Term| {
            limited.iter().flat_map(|side| side.descendants()).any(|own| is_same(own, term))
        };
        for (_, given) in self.given_out() {
            let mut sums = given.descendants().filter(|term| !is_judged(term));
            if let Some((sum, variable)) =
                sums.find_map(|term| Some((term, self.grown(term, &capped)?)))
            {
                let message = format!(
                    "`unless` caps `{}`, and this can give out more than that with no approval",
                    self.name(variable)
                );
                self.caution(sum.span, message, report)
                    .help("put the whole amount in `unless`, and in the guard that tests it");
            }
        }
    }

    /// The one of `capped` that `term` adds to, or multiplies. A fixed factor only changes the unit.
    fn grown(self, term: &'a Term, capped: &BTreeSet<VariableId>) -> Option<VariableId> {
        let Kind::Binary(operator @ ("+" | "*"), left, right) = &term.kind else { return None };
        let is_number = |own: &Candidate<'_>| own.is_number() || matches!(own, Candidate::Double);
        self.certain
            .value(term, &Setting::default())
            .filter(|values| values.iter().all(is_number))?;
        [(left, right), (right, left)].into_iter().find_map(|(amount, other)| {
            let grows =
                *operator == "+" || other.variables().any(|own| !self.certain.is_constant(own));
            amount.variables().find(|own| grows && capped.contains(own))
        })
    }
}

/// The side of a comparison that must be the smaller.
fn capped_side(term: &Term) -> Option<&Term> {
    match &term.kind {
        Kind::Binary("<" | "<=", smaller, _) | Kind::Binary(">" | ">=", _, smaller) => {
            Some(smaller)
        }
        _ => None,
    }
}
