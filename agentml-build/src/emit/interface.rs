//! `Host` and `Output`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::Emitter;
use super::common::{
    debug_arm, debug_value, derive_serde, doc, fields, ident, impl_debug, rust_type,
};
use crate::lower::interface::{HostFunction, OutputData, Returned};
use crate::lower::shape::{Field, Shape, Variant};

fn shown(fields: &[Field]) -> impl Iterator<Item = (&str, bool)> {
    fields.iter().map(|field| (&*field.name, field.private))
}

impl Emitter<'_> {
    pub(super) fn output(self) -> TokenStream {
        let types = &self.plan.types;
        let (variants, arms): (Vec<_>, Vec<_>) = (self.plan.outputs.iter())
            .map(|Variant { name: label, doc: text, value: (id, data) }| {
                let (doc, name) = (doc(text.as_deref(), &format!("The chart ended in `{id}`.")), ident(label));
                let (body, arm) = match data {
                    OutputData::None => (TokenStream::new(), quote!(Self::#name => f.write_str(#label),)),
                    OutputData::Fields(list) => {
                        let declarations = fields(list, &TokenStream::new(), types);
                        (quote!({ #declarations }), debug_arm(&quote!(Self::#name), label, shown(list)))
                    }
                    OutputData::Value(shape, private) => {
                        let (rust_type, value) = (rust_type(shape, types), debug_value(&ident("value"), *private));
                        (quote!((#rust_type)), quote!(Self::#name(value) => f.debug_tuple(#label).field(#value).finish(),))
                    }
                };
                (quote!(#doc #[serde(rename = #id)] #name #body), arm)
            })
            .unzip();
        let (serde, debug) =
            (derive_serde(&["Serialize", "Deserialize"]), impl_debug(&ident("Output"), &arms));
        quote! {
            /// The final answer: a variant for each top-level `<final>`.
            #[derive(Clone, PartialEq)]
            #serde
            pub enum Output { #(#variants,)* }

            #debug
        }
    }

    pub(super) fn host(self) -> TokenStream {
        let functions = &self.plan.host;
        let types = functions.iter().map(|function| self.host_types(function));
        let methods = functions.iter().map(|function| {
            let doc = doc(None, &format!("Called by the chart as `{}`. Write it as an `async fn`.", function.src));
            let (method, args, result) = (ident(&function.method), ident(&function.args_name), ident(&function.result_name));
            quote! {
                #doc
                fn #method(&self, args: #args, call: __agentml::Call)
                    -> impl ::std::future::Future<Output = ::std::result::Result<#result, __agentml::HostError>> + ::std::marker::Send;
            }
        });
        let (sources, names): (Vec<_>, Vec<_>) =
            functions.iter().map(|function| (&function.src, ident(&function.method))).unzip();
        let (extensions, extension_arms) = self.extension_methods();
        let bound = (!functions.is_empty() || !extensions.is_empty()).then(|| quote!(: Host));
        quote! {
            #(#types)*

            /// The functions that the chart and its children call.
            #[diagnostic::on_unimplemented(
                message = "`{Self}` is not a host for this agent",
                note = "implement the agent's `Host` trait, and pass the value to `.host(..)` before `.start()`"
            )]
            pub trait Host: ::std::marker::Send + ::std::marker::Sync + 'static { #(#methods)* #(#extensions)* }

            impl<__H #bound> __agentml::Dispatch<__H> for Chart {
                fn extension<'a>(host: &'a __H, namespace: &str) -> ::std::option::Option<&'a dyn __agentml::extension::Extension> {
                    match namespace { #(#extension_arms)* _ => ::std::option::Option::None }
                }

                fn dispatch(host: ::std::sync::Arc<__H>, call: __agentml::HostCall) -> __agentml::HostFuture {
                    match call.function {
                        #(#sources => ::std::boxed::Box::pin(async move {
                            __agentml::__private::call_typed(call, |args, call| <__H as Host>::#names(&host, args, call)).await
                        }),)*
                        _ => __agentml::__private::unknown_function(&call),
                    }
                }
            }
        }
    }

    fn host_types(self, function: &HostFunction) -> TokenStream {
        let (args, result) = (ident(&function.args_name), ident(&function.result_name));
        let [args_doc, result_doc] = ["The params of", "The result of"]
            .map(|what| doc(None, &format!("{what} `{}`.", function.src)));
        let (serde, declarations) = (
            derive_serde(&["Serialize", "Deserialize"]),
            fields(&function.args, &quote!(pub), &self.plan.types),
        );
        let debug = impl_debug(
            &args,
            &[debug_arm(&quote!(Self), &function.args_name, shown(&function.args))],
        );
        let payload = match &function.result {
            Some(Returned::Payload(name)) => ident(name).into_token_stream(),
            Some(Returned::Shape(shape)) => rust_type(shape, &self.plan.types),
            Some(Returned::Untyped(_)) | None => quote!(()),
        };
        let others = function.other_args.as_ref().map(|shape| {
            let map = rust_type(&Shape::Map(shape.clone().into()), &self.plan.types);
            quote!(#[doc = " The arguments that the schema does not name."] #[serde(flatten)] pub other_args: #map,)
        });
        let declaration = (!function.has_args_type).then(|| {
            quote! {
                #args_doc
                #[derive(Clone, PartialEq)]
                #serde
                pub struct #args { #declarations #others }

                #debug
            }
        });
        quote! {
            #declaration

            #result_doc
            pub type #result = #payload;
        }
    }
}
