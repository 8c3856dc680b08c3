//! The `State` enum.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::common::{doc, ident};
use crate::parse::syntax::{ROOT, StateId};

impl Emitter<'_> {
    pub(super) fn state(self, state: StateId) -> TokenStream {
        let variant = ident(&self.chart.state_variants[state]);
        quote!(State::#variant)
    }

    pub(super) fn state_enum(self) -> TokenStream {
        let chart = self.chart.chart;
        let variants = (ROOT + 1..chart.document.states.len()).map(|state| {
            let doc = doc(
                chart.document.states[state].description.as_deref(),
                &format!("`{}`", chart.states.ids[state]),
            );
            let variant = ident(&self.chart.state_variants[state]);
            quote!(#doc #variant)
        });
        quote! {
            /// The chart's states, in document order.
            #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub enum State { #(#variants,)* }

            impl State {
                /// The state's `id`.
                pub fn id(self) -> &'static str {
                    __agentml::__private::state_id::<Chart>(self as usize)
                }

                /// The state that this one is directly inside.
                pub fn parent(self) -> ::std::option::Option<State> {
                    __agentml::__private::state_parent::<Chart>(self as usize)
                }
            }

            impl ::std::fmt::Display for State {
                fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                    f.pad(self.id())
                }
            }
        }
    }
}
