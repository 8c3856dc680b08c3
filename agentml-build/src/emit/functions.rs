//! The lists that a chart's instructions refer to by position, so that they need not name its types.

use std::cell::RefCell;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::common::number;

/// One chart's compiled expressions, and the children that it invokes. They fill up as its rows are written.
#[derive(Default)]
pub(super) struct Functions {
    pub(super) exprs: List,
    pub(super) tests: List,
    pub(super) actions: List,
    pub(super) stores: List,
    /// The constants for the actions that have been given names.
    named_actions: List,
    /// The arms of `Chart::assign_on_entry` and `Chart::assign_on_exit`.
    pub(super) entry_arms: List,
    pub(super) exit_arms: List,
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

    pub(super) fn len(&self) -> usize {
        self.0.borrow().len()
    }

    fn as_static(&self, name: impl ToTokens, item_type: impl ToTokens) -> TokenStream {
        let items = self.0.take();
        let count = items.len();
        quote!(static #name: [#item_type<Chart>; #count] = [#(#items),*];)
    }
}

impl Functions {
    /// Makes a constant of each action from the position `first` on, and gives their names.
    pub(super) fn name_actions(&self, first: usize) -> Vec<Ident> {
        let mut actions = self.actions.0.borrow_mut();
        let name = |(position, action): (usize, &mut TokenStream)| {
            let name = format_ident!("ACTION_{position}");
            let function = std::mem::replace(action, name.to_token_stream());
            self.named_actions.add(quote!(const #name: ActionFn<Chart> = #function;));
            name
        };
        (first..).zip(&mut actions[first..]).map(name).collect()
    }

    /// `EXPRS`, `TESTS`, `ACTIONS` and `STORES`, and the constants that they hold.
    pub(super) fn statics(&self) -> [TokenStream; 5] {
        [
            self.named_actions.0.take().into_iter().collect(),
            self.exprs.as_static(quote!(EXPRS), quote!(ExprFn)),
            self.tests.as_static(quote!(TESTS), quote!(TestFn)),
            self.actions.as_static(quote!(ACTIONS), quote!(ActionFn)),
            self.stores.as_static(quote!(STORES), quote!(StoreFn)),
        ]
    }

    /// `Chart::assign_on_entry` and `Chart::assign_on_exit`, each for a chart that has an arm of it.
    pub(super) fn assign_methods(&self) -> TokenStream {
        let method = |name: TokenStream, arms: &List| {
            let arms = arms.0.take();
            (!arms.is_empty()).then(|| {
                quote! {
                    #[inline]
                    fn #name(state: StateId, data: &mut Data, cx: &Cx) -> Result<(), Unfinished> {
                        match state { #(#arms,)* _ => Err(Unfinished::default()) }
                    }
                }
            })
        };
        let on_entry = method(quote!(assign_on_entry), &self.entry_arms);
        let on_exit = method(quote!(assign_on_exit), &self.exit_arms);
        quote!(#on_entry #on_exit)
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
