//! The rows by which the gate holds calls to their policies, and by which a chat knows that it is tainted.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::common::{number, option};
use super::native::number_literal;
use crate::analysis::injection::Tainted;
use crate::parse::syntax::{Chat, Clause, ExprId, Piece};
use crate::source::{Text, one_line};

fn names(names: &[Text]) -> TokenStream {
    let names = names.iter().map(Text::as_str);
    quote!(&[#(#names),*])
}

impl<'a> Emitter<'a> {
    /// `CALL_POLICIES`, which has those of all the charts, and so is written once for the root.
    pub(super) fn call_policies(self) -> TokenStream {
        if self.id != 0 {
            return quote!(
                use super::super::tables::CALL_POLICIES;
            );
        }
        let rows = self.plan.analysis.call_policies().filter_map(|(id, policy)| {
            let owner = Self { id, chart: &self.plan.charts[id], ..self };
            let (calls, clause) = (names(&policy.calls), owner.clause(&policy.clause)?);
            Some(quote!(CallPolicy { calls: #calls, clause: Clause::#clause }))
        });
        let rows: Vec<_> = rows.collect();
        let count = rows.len();
        quote!(pub(super) static CALL_POLICIES: [CallPolicy; #count] = [#(#rows),*];)
    }

    pub(super) fn has_orders(self) -> bool {
        self.plan
            .analysis
            .call_policies()
            .any(|(_, own)| matches!(own.clause, Clause::Order { .. }))
    }

    fn clause(self, clause: &Clause) -> Option<TokenStream> {
        Some(match clause {
            Clause::Order { since, until } => {
                let (since, until) = (names(since), names(until));
                quote!(Order { since: #since, until: #until })
            }
            Clause::Holds(condition) => {
                let condition = self.formula(*condition);
                quote!(Holds(#condition))
            }
            Clause::Approved { by, unless } => {
                let (by, unless) = (names(by), option(unless.map(|own| self.formula(own))));
                quote!(Approved { by: #by, unless: #unless })
            }
            Clause::Times(times) => quote!(Times(#times)),
            Clause::Sum { of, max } => {
                let (name, max) = (self.chart.sum_name(*of), number_literal(*max));
                let of = self.formula(*of);
                quote!(Sum { of: #of, name: #name, max: #max })
            }
            Clause::Trusted(_) => return None,
        })
    }

    fn formula(self, id: ExprId) -> TokenStream {
        let (term, text) =
            (self.term(id), one_line(self.chart.chart.document.expressions[id].text.as_str()));
        let (chart, reads) =
            (option(term.reads_its_chart().then(|| number(self.id))), term.variables().map(number));
        let evaluate = self.formula_fn(term);
        quote!(Formula { text: #text, chart: #chart, reads: &[#(#reads),*], evaluate: #evaluate })
    }

    /// What is untrusted to the chat at this position, if any expression asks.
    pub(super) fn untrusted_to(self, chat: Option<usize>) -> Option<&'a Tainted> {
        Some(&self.plan.proofs.injection.as_ref()?.by_others[&(self.id, chat?)])
    }

    pub(super) fn taints(self, chat: Option<usize>, text: &[Piece]) -> bool {
        let tainted = self.untrusted_to(chat);
        tainted.is_some_and(|own| own.flow_into_text(self.id, text, self.plan.analysis).is_some())
    }

    pub(super) fn exposure(self, position: usize, chat: &Chat) -> Option<TokenStream> {
        let (analysis, document) = (self.plan.analysis, &self.chart.chart.document);
        let (tainted, settings) =
            (self.untrusted_to(Some(position))?, &document.generates[chat.generate]);
        let prompt = self.taints(Some(position), &settings.prompt);
        let events = self
            .plan
            .proofs
            .injection
            .as_ref()?
            .untrusted_speech(self.id, analysis)
            .into_iter()
            .map(number);
        let shows = settings
            .shows
            .iter()
            .flatten()
            .filter(|&&own| tainted.first_read(self.id, own, analysis).is_some());
        let shows = shows.filter_map(|&own| self.term(own).root_variable()).map(number);
        let has_untrusted_reason = |id: &usize| {
            document.transitions[*id]
                .reason
                .as_ref()
                .is_some_and(|text| self.taints(Some(position), text))
        };
        let reasons = (0..document.transitions.len()).filter(has_untrusted_reason).map(number);
        Some(
            quote!(Exposure { prompt: #prompt, events: &[#(#events),*], shows: &[#(#shows),*], reasons: &[#(#reasons),*] }),
        )
    }
}
