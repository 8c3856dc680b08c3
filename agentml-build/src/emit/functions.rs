//! The lists that a chart's instructions refer to by position, so that they need not name its types.

use std::cell::RefCell;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};

use super::common::number;

/// One chart's compiled expressions, and the children that it invokes. They fill up as its rows are written.
#[derive(Default)]
pub(super) struct Functions {
    pub(super) exprs: List,
    pub(super) tests: List,
    pub(super) actions: List,
    pub(super) stores: List,
    /// Each child's `Chart` type.
    pub(super) children: List,
}

#[derive(Default)]
pub(super) struct List(RefCell<Vec<TokenStream>>);

impl List {
    /// Gives the item's position.
    pub(super) fn add(&self, item: TokenStream) -> Literal {
        let mut items = self.0.borrow_mut();
        items.push(item);
        number(items.len() - 1)
    }

    fn as_static(&self, name: impl ToTokens, item_type: impl ToTokens) -> TokenStream {
        let items = self.0.take();
        let count = items.len();
        quote!(static #name: [#item_type<Chart>; #count] = [#(#items),*];)
    }
}

impl Functions {
    /// `EXPRS`, `TESTS`, `ACTIONS` and `STORES`.
    pub(super) fn statics(&self) -> [TokenStream; 4] {
        [
            self.exprs.as_static(quote!(EXPRS), quote!(ExprFn)),
            self.tests.as_static(quote!(TESTS), quote!(TestFn)),
            self.actions.as_static(quote!(ACTIONS), quote!(ActionFn)),
            self.stores.as_static(quote!(STORES), quote!(StoreFn)),
        ]
    }

    /// `Chart::child`, for a chart that has children.
    pub(super) fn child_method(&self) -> Option<TokenStream> {
        let children = self.children.0.take();
        let numbers = (0..children.len()).map(number);
        (!children.is_empty()).then(|| {
            quote! {
                fn child<T: Spawn>(number: u32) -> T {
                    match number { #(#numbers => T::spawn::<#children>(),)* _ => unreachable!() }
                }
            }
        })
    }
}
