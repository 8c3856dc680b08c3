//! `Data` and `Init`, and the table through which the runtime reaches variables.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_json::Value as Json;

use super::Emitter;
use super::common::{
    debug_arm, derive_serde, doc, former_names, ident, impl_debug, optional, rust_type, schema_name,
};
use super::native::{json_value, number_literal};
use crate::lower::shape::Shape;
use crate::lower::variables::{Public, VariablePlan};
use crate::resolve::code::builtins::Type;
use crate::resolve::code::term::VariableId;

impl<'a> Emitter<'a> {
    pub(super) fn is_script(self) -> bool {
        self.chart.facts.script.is_some()
    }

    /// The variables that the runtime knows of. They come before those that scripts declare.
    fn variables(self) -> impl Iterator<Item = (VariableId, &'a VariablePlan)> {
        self.chart
            .variables
            .iter()
            .enumerate()
            .filter(move |(id, _)| !self.chart.chart.variables[*id].is_script_global)
    }

    /// Those, and the locals of tools.
    fn stored_variables(self) -> impl Iterator<Item = (VariableId, &'a VariablePlan)> {
        let plans = self.chart.variables.iter().enumerate();
        self.variables()
            .chain(plans.filter(move |(id, _)| self.chart.chart.variables[*id].local.is_some()))
    }

    fn public_variables(self) -> impl Iterator<Item = (VariableId, &'a VariablePlan, &'a Public)> {
        self.variables().filter_map(|(id, plan)| Some((id, plan, plan.public.as_ref()?)))
    }

    fn variable_doc(self, id: VariableId, public: &Public) -> TokenStream {
        let data = &self.chart.chart.document.data[id];
        doc(
            data.description.as_deref().or(self.plan.schemas[public.schema].description()),
            &format!("`{}`", data.id),
        )
    }

    pub(super) fn data_struct(self) -> TokenStream {
        let public = self.public_variables().map(|(id, plan, public)| {
            let (doc, field, inner) = (
                self.variable_doc(id, public),
                ident(&plan.field),
                rust_type(&public.shape, &self.plan.types),
            );
            let rust_type = if public.optional && !matches!(public.shape, Shape::Nullable(_)) {
                optional(inner)
            } else {
                inner
            };
            let shadow = public.shadow.as_deref().map(ident).into_iter();
            quote!(#doc pub #field: #rust_type, #(#shadow: __agentml::__private::Value,)*)
        });
        let private = self
            .stored_variables()
            .filter(|(_, plan)| plan.public.is_none() && !self.is_script())
            .map(|(id, plan)| {
                let field = ident(&plan.field);
                match self.chart.variable_types[id] {
                    Type::Bool => quote!(#field: bool,),
                    Type::Number => quote!(#field: f64,),
                    Type::Text => quote!(#field: ::std::string::String,),
                    Type::Dynamic => quote!(#field: __agentml::__private::Value,),
                }
            });
        let script = self.is_script().then(|| quote!(__script: __agentml::__private::Script,));
        quote! {
            /// The datamodel. Each `<data>` that has a schema is a field here; serialising it gives them all.
            #[non_exhaustive]
            pub struct Data { #(#public)* #(#private)* #script }

            impl __agentml::__private::serde::Serialize for Data {
                fn serialize<__S>(&self, serializer: __S) -> ::std::result::Result<__S::Ok, __S::Error>
                where
                    __S: __agentml::__private::serde::Serializer,
                {
                    __agentml::__private::serialize_data::<Chart, __S>(self, serializer)
                }
            }

            impl ::std::fmt::Debug for Data {
                fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                    __agentml::__private::debug_data::<Chart>(self, f)
                }
            }
        }
    }

    pub(super) fn init(self) -> TokenStream {
        let fields = self.public_variables().map(|(id, plan, public)| {
            let (doc, key, field) = (self.variable_doc(id, public), &self.chart.chart.variables[id].name, ident(&plan.field));
            let rust_type = optional(rust_type(&public.shape, &self.plan.types));
            quote!(#doc #[serde(rename = #key, skip_serializing_if = "::std::option::Option::is_none")] pub #field: #rust_type,)
        });
        let shown = self
            .public_variables()
            .map(|(id, plan, _)| (&*plan.field, self.chart.privacy.variables[id]));
        let (serde, debug) = (
            derive_serde(&["Serialize"]),
            impl_debug(&ident("Init"), &[debug_arm(&quote!(Self), "Init", shown)]),
        );
        quote! {
            /// Starting values. Each that is `Some` takes the place of the document's.
            #[derive(Clone, Default, PartialEq)]
            #serde
            pub struct Init { #(#fields)* }

            #debug
        }
    }

    /// The expression for the datamodel before any code has run.
    pub(super) fn blank_data(self) -> TokenStream {
        let dynamic = |plan: &VariablePlan| {
            plan.constant.as_ref().map_or(quote!(Value::Undefined), json_value)
        };
        let fields = self
            .stored_variables()
            .filter(|(_, plan)| plan.public.is_some() || !self.is_script())
            .map(|(id, plan)| {
                let (field, shadow) = (
                    ident(&plan.field),
                    plan.public.as_ref().and_then(|it| it.shadow.as_deref()).map(ident).into_iter(),
                );
                let value = match (&plan.public, &plan.constant) {
                    (Some(Public { optional: false, .. }), Some(constant)) => {
                        let text = constant.to_string();
                        quote!(typed_constant(#text))
                    }
                    (Some(_), _) => quote!(Default::default()),
                    (None, _) if self.chart.variable_types[id] == Type::Dynamic => dynamic(plan),
                    (None, Some(Json::Bool(value))) => quote!(#value),
                    (None, Some(Json::String(text))) => quote!(String::from(#text)),
                    (None, number) => {
                        number_literal(number.as_ref().and_then(Json::as_f64).unwrap_or(f64::NAN))
                    }
                };
                let shadow_value = dynamic(plan);
                quote!(#field: #value, #(#shadow: #shadow_value,)*)
            });
        let script = self.is_script().then(|| {
            let (names, values): (Vec<_>, Vec<_>) = self
                .stored_variables()
                .map(|(id, plan)| (&self.chart.chart.variables[id].name, dynamic(plan)))
                .unzip();
            let declared = self
                .chart
                .chart
                .variables
                .iter()
                .filter(|it| it.is_script_global)
                .map(|it| &it.name);
            quote!(__script: Script::new(&[#((#names, #values)),*], &[#(#declared),*]),)
        });
        quote!(Data { #(#fields)* #script })
    }

    /// `VARIABLES` and `VARIABLE_CODE`, and a function that checks and stores a value for each.
    pub(super) fn variable_table(self) -> TokenStream {
        let rows = self.variables().map(|(id, _)| {
            let (name, private, set) = (
                &self.chart.chart.variables[id].name,
                self.chart.privacy.variables[id],
                format_ident!("set_{id}"),
            );
            let get = if self.is_script() {
                quote!(data.__script.get(#name))
            } else {
                self.variable_value(id)
            };
            let was =
                former_names(self.chart.chart.document.data.get(id).map_or(&[], |data| &data.was));
            let is_loop = id >= self.chart.chart.document.data.len();
            (
                quote!(Variable { name: #name, was: #was, private: #private, is_loop: #is_loop }),
                quote!(VariableCode { get: |data| #get, set: #set }),
            )
        });
        let (rows, code): (Vec<_>, Vec<_>) = rows.unzip();
        let setters = self.stored_variables().map(|(id, plan)| {
            let (name, field, set) = (
                &self.chart.chart.variables[id].name,
                ident(&plan.field),
                format_ident!("set_{id}"),
            );
            let store = match (&plan.public, self.chart.variable_types[id]) {
                (Some(public), _) => self.store_public(id, public),
                (None, _) if self.is_script() => TokenStream::new(),
                (None, Type::Bool) => quote!(data.#field = value.truthy();),
                (None, Type::Number) => quote!(data.#field = value.to_number();),
                (None, Type::Text) => quote!(set_string(&mut data.#field, &value.to_text());),
                (None, Type::Dynamic) => quote!(data.#field = value;),
            };
            let finish = if self.is_script() {
                quote!(data.__script.set(#name, &value))
            } else {
                quote!(Ok(()))
            };
            quote!(fn #set(data: &mut Data, value: Value) -> Eval<()> { #store #finish })
        });
        let (count, sync) =
            (self.variables().count(), self.is_script().then(|| self.sync_function()));
        quote! {
            static VARIABLES: [Variable; #count] = [#(#rows),*];
            static VARIABLE_CODE: [VariableCode<Chart>; #count] = [#(#code),*];
            #(#setters)*
            #sync
        }
    }

    fn store_public(self, id: VariableId, public: &Public) -> TokenStream {
        let (name, field, schema) = (
            &self.chart.chart.variables[id].name,
            ident(&self.chart.variables[id].field),
            schema_name(public.schema),
        );
        let shadow = public.shadow.as_deref().map(ident).into_iter();
        quote!(data.#field = #schema.admit(#name, &value)?; #(data.#shadow = value.clone();)*)
    }

    /// A script can change any variable, so each typed one is checked after it, and put back if it no longer fits.
    fn sync_function(self) -> TokenStream {
        let checks = self.public_variables().map(|(id, plan, public)| {
            let (name, field, schema) = (
                &self.chart.chart.variables[id].name,
                ident(&plan.field),
                schema_name(public.schema),
            );
            let shadow = public.shadow.as_deref().map(ident);
            quote!(data.__script.sync(#name, &#schema, &mut data.#field, &mut data.#shadow))
        });
        quote! {
            fn synced<T>(result: Eval<T>, data: &mut Data) -> Eval<T> {
                result #(.and_then(keep_unless(#checks)))*
            }
        }
    }
}
