//! The functions that tables point to: values, conditions and writes, in the chart's tier.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Emitter;
use super::common::ident;
use super::native::Rust;
use crate::lower::shape::Shape;
use crate::lower::variables::Public;
use crate::parse::syntax::{ExprId, Form};
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::{Kind, Term};

impl<'a> Emitter<'a> {
    pub(super) fn term(self, id: ExprId) -> &'a Term {
        &self.chart.chart.code[id].term
    }

    /// Whether an expression goes to QuickJS. Constants and sure failures never do.
    pub(super) fn runs_as_script(self, id: ExprId) -> bool {
        let is_constant =
            matches!(self.chart.chart.document.expressions[id].form, Form::Constant(_));
        self.is_script() && !is_constant && !matches!(self.term(id).kind, Kind::Fail(_))
    }

    fn native_at(self, id: ExprId) -> super::native::Native<'a> {
        self.native(self.chart.chart.document.expressions[id].site)
    }

    /// The runtime's `ExprFn`.
    pub(super) fn expr_fn(self, id: ExprId) -> TokenStream {
        if self.runs_as_script(id) {
            return self.script_value(id);
        }
        let value = self.native_at(id).value(self.term(id));
        quote!(|data: &mut Data, cx: &Cx| { let value = #value; Ok(value) })
    }

    /// The runtime's `TestFn`.
    pub(super) fn test_fn(self, id: ExprId) -> TokenStream {
        if self.runs_as_script(id) {
            return self.script_test(id);
        }
        let test = self.native_at(id).boolean(self.term(id));
        quote!(|data: &mut Data, cx: &Cx| Ok(#test))
    }

    /// The runtime's `StoreFn`.
    pub(super) fn store_fn(self, location: ExprId) -> TokenStream {
        let body = self.store_value(location);
        quote!(|data: &mut Data, cx: &Cx, value: Value| { #body })
    }

    /// Statements that put `value` in a location and end in a result.
    fn store_value(self, location: ExprId) -> TokenStream {
        if self.runs_as_script(location) {
            return self.script_store(location);
        }
        let array = self.term(location).pushed_to();
        let (base, keys) = array.unwrap_or(self.term(location)).split_members();
        let variable = match &base.kind {
            Kind::Variable(variable) => *variable,
            Kind::Fail(message) => return quote!(fail(#message)),
            _ => unreachable!("a location is in a variable, or was made to fail"),
        };
        let (plan, set) = (&self.chart.variables[variable], format_ident!("set_{variable}"));
        let path: Vec<_> = keys.iter().map(|key| self.native_at(location).value(key)).collect();
        let (field, whole) = (ident(&plan.field), self.variable_value(variable));
        let write = if array.is_some() { quote!(push_at) } else { quote!(set_path) };
        match plan.public {
            _ if keys.is_empty() && array.is_none() => quote!(#set(data, value)),
            None => quote!(let path = [#(#path),*]; data.#field.#write(&path, value)),
            Some(_) => {
                quote!(let mut whole = #whole; whole.#write(&[#(#path),*], value)?; #set(data, whole))
            }
        }
    }

    /// The runtime's `ActionFn` for an assignment.
    pub(super) fn assign(self, location: ExprId, value: ExprId) -> TokenStream {
        if self.runs_as_script(location) && self.runs_as_script(value) {
            return self.script_assign(location, value);
        }
        let body = self.typed_assign(location, value).unwrap_or_else(|| {
            // What is left of the script tier here has a constant for its value, or is sure to fail.
            let evaluated = if self.runs_as_script(value) {
                quote!(Value::Undefined)
            } else {
                self.native_at(value).value(self.term(value))
            };
            let store = self.store_value(location);
            quote!(let value = #evaluated; #store)
        });
        quote!(|data: &mut Data, cx: &Cx| { #body })
    }

    /// An assignment that needs neither a dynamic value nor the validator.
    fn typed_assign(self, location: ExprId, value: ExprId) -> Option<TokenStream> {
        let Kind::Variable(variable) = self.term(location).kind else { return None };
        let (plan, kind, native, term) = (
            &self.chart.variables[variable],
            self.chart.variable_types[variable],
            self.native_at(value),
            self.term(value),
        );
        if self.is_script() || kind == Type::Dynamic || native.type_of(term) != kind {
            return None;
        }
        let (field, name) = (ident(&plan.field), &self.chart.chart.variables[variable].name);
        let reads_itself = term
            .descendants()
            .any(|it| matches!(it.kind, Kind::Variable(other) if other == variable));
        let statement = match (&plan.public, native.translate(term)) {
            (Some(Public { proved: false, .. } | Public { shape: Shape::Number, .. }), _) => {
                return None;
            }
            (Some(_), Rust::Number(number)) => quote!(data.#field = admit_integer(#name, #number)?),
            (_, Rust::Str(text)) if !reads_itself => quote!(set_string(&mut data.#field, #text)),
            (_, other) => {
                let owned = other.owned(kind);
                quote!(data.#field = #owned)
            }
        };
        Some(quote!(#statement; Ok(())))
    }
}
