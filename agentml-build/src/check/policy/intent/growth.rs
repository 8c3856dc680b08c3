//! An amount that `unless` caps is not made larger on its way out of the guarded state.

use std::collections::BTreeSet;

use crate::analysis::certain::{Candidate, Setting};
use crate::check::policy::Proof;
use crate::diagnostic::Report;
use crate::resolve::code::term::{Kind, Term, VariableId};

impl<'a> Proof<'a> {
    pub(super) fn check_growth(self, report: &mut Report) {
        let Some(unless) = self.rule.unless else { return };
        let capped: BTreeSet<_> = (unless.descendants().filter_map(capped_side))
            .filter_map(Term::root_variable)
            .filter(|&variable| !self.certain.is_constant(variable))
            .collect();
        // Then that is what is paid, and a sum beside it is a balance or the like.
        let is_plain =
            |term: &Term| matches!(term.kind, Kind::Variable(own) if capped.contains(&own));
        let amounts: Vec<_> = self.given_out().flat_map(|(_, term)| amounts(term)).collect();
        if amounts.iter().copied().any(is_plain) {
            return;
        }
        let judged = unless.variables().collect();
        for given in amounts {
            if let Some(variable) = self.grown(given, &capped, &judged) {
                let message = format!(
                    "`unless` caps `{}`, and this can give out more than that with no approval",
                    self.name(variable)
                );
                self.caution(given.span, message, report)
                    .help("put the whole amount in `unless`, and in the guard that tests it");
            }
        }
    }

    /// The one of `capped` that `term` adds to, or multiplies, by something of which `unless` knows nothing.
    fn grown(
        self,
        term: &'a Term,
        capped: &BTreeSet<VariableId>,
        judged: &BTreeSet<VariableId>,
    ) -> Option<VariableId> {
        let Kind::Binary(operator @ ("+" | "*"), left, right) = &term.kind else { return None };
        let numbers = |term| {
            let values = self.certain.value(term, &Setting::default());
            values.filter(|all| all.iter().all(Candidate::is_numeric))
        };
        numbers(term)?;
        let enlarges = |other: &'a Term| {
            let neutral = if *operator == "+" { 0.0 } else { 1.0 };
            let may_exceed =
                |own: &Candidate<'_>| own.range().is_none_or(|range| *range.end() > neutral);
            // A fixed factor only changes the unit.
            (*operator == "+" || other.variables().any(|own| !self.certain.is_constant(own)))
                && other.variables().all(|own| !judged.contains(&own))
                && numbers(other).is_some_and(|all| all.iter().any(may_exceed))
        };
        [(left, right), (right, left)].into_iter().find_map(|(amount, other)| {
            let variable = amount.variables().find(|own| capped.contains(own))?;
            if enlarges(other) { Some(variable) } else { self.grown(amount, capped, judged) }
        })
    }
}

/// The values that `term` passes on as they are, or only rounded.
fn amounts(term: &Term) -> Vec<&Term> {
    let parts = match &term.kind {
        Kind::Object(_) | Kind::Array(_) => term.children(),
        Kind::Function(builtin, _)
            if matches!(builtin.name, "Math.round" | "Math.ceil" | "Math.floor") =>
        {
            term.children()
        }
        _ => return vec![term],
    };
    parts.into_iter().flat_map(amounts).collect()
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
