//! Calls of extensions' elements, and what a chart that has them asks of its host and its features.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Emitter;
use super::common::{doc, number, option};
use crate::analysis::calls::CallSite;
use crate::lower::names::field_name;
use crate::parse::is_built_in;
use crate::parse::syntax::ElementCall;

impl<'a> Emitter<'a> {
    fn elements(self) -> impl Iterator<Item = &'a ElementCall> {
        self.plan.calls.all().iter().filter_map(CallSite::element)
    }

    /// Each element that is called here or in another of the charts.
    pub(super) fn called_elements(self) -> BTreeSet<String> {
        self.elements().map(ElementCall::function).collect()
    }

    pub(super) fn element_call(self, id: usize) -> TokenStream {
        let document = &self.chart.chart.document;
        let call = &document.element_calls[id];
        let (function, label, skeleton) =
            (call.function(), call.label(document), call.skeleton.to_string());
        let (pointers, values): (Vec<_>, Vec<_>) =
            call.holes.iter().map(|hole| (&hole.pointer, self.expr(hole.value))).unzip();
        let store = option(call.location.map(|location| self.store(location)));
        let result = option(call.result.as_ref().map(ToString::to_string).map(|schema| {
            quote!({
                static RESULT: Schema = Schema::new(#schema);
                &RESULT
            })
        }));
        let exempting = self
            .chart
            .policies
            .iter()
            .filter(|policy| policy.enforcement.unguarded.contains(&call.span));
        let outside = exempting.map(|policy| document.states[policy.enter].parent).min();
        let state = number(outside.unwrap_or(document.holder(call.site)));
        let (events, is_communication) = (&call.events, call.is_communication);
        quote! {
            &ElementCall {
                function: #function, label: #label, state: #state, skeleton: #skeleton, holes: &[#((#pointers, #values)),*],
                store: #store, result: #result, events: &[#(#events),*], is_communication: #is_communication,
            }
        }
    }

    /// For each of the user's own namespaces, a method of `Host` and the arm that finds it by name.
    pub(super) fn extension_methods(self) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let own: BTreeSet<_> = self
            .elements()
            .map(|call| &call.namespace)
            .filter(|namespace| !is_built_in(namespace))
            .collect();
        let items = own.into_iter().map(|namespace| {
            let method = format_ident!("{}", field_name(&format!("{namespace} extension")));
            let doc = doc(
                None,
                &format!("What carries out the elements of the namespace `{namespace}`."),
            );
            (
                quote!(#doc fn #method(&self) -> &dyn __agentml::extension::Extension;),
                quote!(#namespace => ::std::option::Option::Some(<__H as Host>::#method(host)),),
            )
        });
        items.unzip()
    }

    /// An item for each built-in namespace that has a feature, which fails the build if that is off.
    pub(super) fn feature_checks(self) -> TokenStream {
        let checks = ["memory", "mcp", "http"].into_iter().filter_map(|feature| {
            let call = self.elements().find(|call| call.namespace == feature)?;
            let place = format!("{}:{}", self.sources[call.span.file].name(), self.sources.line(call.span));
            let error = format!(
                "{place}: <{}> needs the `{feature}` feature; turn it on in Cargo.toml: agentml-runtime = {{ version = \"0.1\", features = [\"{feature}\"] }}",
                call.function()
            );
            let check = format_ident!("require_{feature}");
            Some(quote!(__agentml::__private::#check! { #error }))
        });
        checks.collect()
    }
}
