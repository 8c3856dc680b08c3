//! The rows from which the runtime enforces a policy, and judges a restored conversation by it.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::common::{number, option};
use super::native::number_literal;
use crate::analysis::logic::Condition;
use crate::check::{Approval, Edit, Proved};

fn numbers(items: &[usize]) -> TokenStream {
    let items = items.iter().copied().map(number);
    quote!(&[#(#items),*])
}

impl<'a> Emitter<'a> {
    /// The host functions that a policy of any of the charts guards.
    pub(super) fn guarded_functions(self) -> BTreeSet<&'a String> {
        let policies = self.plan.charts.iter().flat_map(|chart| chart.policies);
        policies.flat_map(|policy| &policy.enforcement.functions).collect()
    }

    pub(super) fn policy(self, proved: &Proved) -> TokenStream {
        let Proved { enter, approval, unless, reads, covers, enforcement, .. } = proved;
        let (enter, reads, covers) = (number(*enter), numbers(reads), numbers(covers));
        let facts = proved.established.iter().map(|(name, states)| {
            let holds_in = numbers(states);
            let needed_in = numbers(proved.assumptions.get(name).map_or(&[], Vec::as_slice));
            quote!(ProvedFact { name: #name, holds_in: #holds_in, needed_in: #needed_in })
        });
        let implied_by =
            option(Condition::stored(unless).implied_by_bounds().map(|(start, limits)| {
                let [low, high] = [*limits.start(), *limits.end()].map(number_literal);
                quote!((#start, #low..=#high))
            }));
        let exemption = option(enforcement.unless.map(|unless| self.test(unless)));
        let approvals =
            enforcement.approvals.iter().map(|(own, is_useful)| self.approval(own, *is_useful));
        let (functions, waiting) = (&enforcement.functions, numbers(&enforcement.waiting));
        quote! {
            Policy {
                enter: #enter, functions: &[#(#functions),*], covers: #covers, approval: #approval, waiting: #waiting,
                approvals: &[#(#approvals),*], exemption: #exemption, unless: #unless, implied_by: #implied_by,
                reads: #reads, facts: &[#(#facts),*],
            }
        }
    }

    fn approval(self, approval: &Approval, is_useful: bool) -> TokenStream {
        let (transition, event) = (number(approval.transition), number(approval.event));
        let edits = approval.edits.iter().map(|Edit { variable, keys, value, skips_null, .. }| {
            let (variable, value) = (number(*variable), self.expr(*value));
            quote!(Edit { variable: #variable, keys: &[#(#keys),*], value: #value, skips_null: #skips_null })
        });
        let unbound = numbers(&approval.unbound);
        quote! {
            Approval { transition: #transition, event: #event, unbound: #unbound, edits: &[#(#edits),*], is_useful: #is_useful }
        }
    }
}
