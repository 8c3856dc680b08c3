//! The `Event` enum, the enums of its senders, and the conversions that the runtime needs.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use super::common::{
    debug_arm, debug_value, derive_serde, doc, ident, impl_debug, number, rust_type,
};
use crate::lower::events::{PayloadType, Sender};
use crate::lower::shape::{Body, Shape, Struct};
use crate::parse::event_names::is_platform;
use crate::resolve::{EventId, UNNAMED};

impl Emitter<'_> {
    fn named_events(self) -> std::ops::Range<EventId> {
        UNNAMED + 1..self.chart.events.len()
    }

    fn event_name(&self, event: EventId) -> &str {
        &self.chart.chart.events.all[event].name
    }

    /// A variant as a pattern or an expression, with its payload called `payload`.
    pub(super) fn variant(self, event: EventId) -> TokenStream {
        let plan = &self.chart.events[event];
        let name = ident(&plan.variant);
        if let PayloadType::Unit = plan.payload { quote!(#name) } else { quote!(#name(payload)) }
    }

    fn declare_variant(self, event: EventId) -> TokenStream {
        let plan = &self.chart.events[event];
        let (doc, variant) = (
            doc(plan.doc.as_deref(), &format!("`{}`", self.event_name(event))),
            ident(&plan.variant),
        );
        match &plan.payload {
            PayloadType::Unit => quote!(#doc #variant,),
            PayloadType::Untyped => quote!(#doc #variant(__agentml::serde_json::Value),),
            PayloadType::Error => quote!(#doc #variant(__agentml::ErrorPayload),),
            PayloadType::Typed { name, .. } | PayloadType::Alternatives { name, .. } => {
                let name = ident(name);
                quote!(#doc #variant(#name),)
            }
        }
    }

    fn debug_variant(self, event: EventId) -> TokenStream {
        let (plan, variant) = (&self.chart.events[event], self.variant(event));
        let (label, value) =
            (&plan.variant, debug_value(&ident("payload"), self.chart.privacy.events[event]));
        match plan.payload {
            PayloadType::Unit => quote!(Self::#variant => f.write_str(#label),),
            _ => quote!(Self::#variant => f.debug_tuple(#label).field(#value).finish(),),
        }
    }

    pub(super) fn event_enum(self) -> TokenStream {
        let has_other = self.chart.chart.events.has_other;
        let variants = self.named_events().map(|event| self.declare_variant(event));
        let other = has_other.then(|| {
            quote! {
                /// An event that the chart does not name.
                Other {
                    /// Its name.
                    name: ::std::string::String,
                    /// Its payload.
                    data: __agentml::serde_json::Value,
                },
            }
        });
        let other_fields = [("name", false), ("data", self.chart.privacy.events[UNNAMED])];
        let debug_other =
            has_other.then(|| debug_arm(&quote!(Self::Other), "Other", other_fields.into_iter()));
        let debug = impl_debug(
            &ident("Event"),
            &self
                .named_events()
                .map(|it| self.debug_variant(it))
                .chain(debug_other)
                .collect::<Vec<_>>(),
        );
        let (patterns, names): (Vec<_>, Vec<_>) = self
            .named_events()
            .map(|it| (self.variant(it), self.event_name(it).to_owned()))
            .unzip();
        let other_name = has_other.then(|| quote!(Self::Other { name, .. } => name,));
        let subject = self.subject(quote!(self));
        let alternatives = self.named_events().map(|event| self.alternatives(event));
        quote! {
            /// The events that the chart names.
            #[derive(Clone, PartialEq)]
            pub enum Event { #(#variants)* #other }

            impl Event {
                /// The event's dotted name.
                pub fn name(&self) -> &str {
                    match #subject { #(Self::#patterns => #names,)* #other_name }
                }
            }

            #debug
            #(#alternatives)*
        }
    }

    /// What to match on: a reference to an empty enum does not count as empty.
    fn subject(self, reference: TokenStream) -> TokenStream {
        if self.named_events().is_empty() && !self.chart.chart.events.has_other {
            quote!(*#reference)
        } else {
            reference
        }
    }

    fn alternatives(self, event: EventId) -> Option<TokenStream> {
        let PayloadType::Alternatives { name, variants } = &self.chart.events[event].payload else {
            return None;
        };
        let variants = variants.iter().map(|variant| {
            let (doc, name, shape) = (
                doc(variant.doc.as_deref(), &variant.name),
                ident(&variant.name),
                rust_type(&variant.value, &self.plan.types),
            );
            quote!(#doc #name(#shape))
        });
        let doc = doc(
            None,
            &format!(
                "The payload of `{}`: a variant for each of its schemas.",
                self.event_name(event)
            ),
        );
        let (name, serde) = (ident(name), derive_serde(&["Serialize"]));
        Some(quote! {
            #doc
            #[derive(Debug, Clone, PartialEq)]
            #serde
            #[serde(untagged)]
            pub enum #name { #(#variants,)* }
        })
    }

    pub(super) fn senders(self) -> TokenStream {
        self.plan.senders.iter().map(|sender| self.sender(sender)).collect()
    }

    fn sender(self, Sender { name, role, events }: &Sender) -> TokenStream {
        let (name, doc) = (
            ident(name),
            doc(
                None,
                &format!("The events that `{role}` may send. Deserialising one validates it."),
            ),
        );
        let declarations = events.iter().map(|event| self.declare_variant(*event));
        let variants: Vec<_> = events.iter().map(|event| self.variant(*event)).collect();
        let debug = impl_debug(
            &name,
            &events.iter().map(|event| self.debug_variant(*event)).collect::<Vec<_>>(),
        );
        quote! {
            #doc
            #[derive(Clone, PartialEq)]
            pub enum #name { #(#declarations)* }

            #debug

            impl ::std::convert::From<#name> for Event {
                fn from(event: #name) -> Self {
                    match event { #(#name::#variants => Self::#variants,)* }
                }
            }

            impl<'de> __agentml::__private::serde::Deserialize<'de> for #name {
                fn deserialize<__D>(deserializer: __D) -> ::std::result::Result<Self, __D::Error>
                where
                    __D: __agentml::__private::serde::Deserializer<'de>,
                {
                    __agentml::__private::deserialize_event::<Chart, _, _>(deserializer, #role, |event| match event {
                        #(Event::#variants => ::std::option::Option::Some(Self::#variants),)*
                        _ => ::std::option::Option::None,
                    })
                }
            }
        }
    }

    /// The methods of the runtime's `Chart` trait that deal with events.
    pub(super) fn event_conversions(self) -> TokenStream {
        let has_other = self.chart.chart.events.has_other;
        let (patterns, ids): (Vec<_>, Vec<_>) =
            self.named_events().map(|event| (self.variant(event), number(event))).unzip();
        let other_id = has_other.then(|| quote!(Event::Other { .. } => 0,));
        let proofs = self.named_events().filter_map(|event| {
            let (plan, pattern) = (&self.chart.events[event], self.variant(event));
            let proof = match &plan.payload {
                _ if is_platform(self.event_name(event)) => None,
                PayloadType::Unit => Some(quote!(true)),
                PayloadType::Typed { shape, proved: true, .. } if !plan.dynamic => {
                    self.in_range(shape, &ident("payload"))
                }
                _ => None,
            }?;
            Some(quote!(Event::#pattern => #proof,))
        });
        let encoded = self
            .named_events()
            .filter(|it| !matches!(self.chart.events[*it].payload, PayloadType::Unit))
            .map(|it| self.variant(it));
        let other_encoded =
            has_other.then(|| quote!(Event::Other { data, .. } => Some(Ok(data.clone())),));
        let decoded = self.named_events().map(|event| self.decode(event));
        let other_decoded = if has_other {
            quote!(Some(Event::Other { name: name.to_owned(), data }))
        } else {
            quote!(None)
        };
        let subject = self.subject(quote!(event));
        quote! {
            #[inline]
            fn event_id(event: &Event) -> EventId {
                match #subject { #(Event::#patterns => #ids,)* #other_id }
            }

            #[inline]
            fn is_proved(event: &Event) -> bool {
                match event { #(#proofs)* _ => false }
            }

            fn encode(event: &Event) -> (&str, Option<serde_json::Result<serde_json::Value>>) {
                let data = match event { #(Event::#encoded => Some(serde_json::to_value(payload)),)* #other_encoded _ => None };
                (event.name(), data)
            }

            fn decode(id: EventId, alternative: usize, name: &str, data: serde_json::Value) -> serde_json::Result<Option<Event>> {
                Ok(match (id, alternative) { #(#decoded)* _ => #other_decoded })
            }
        }
    }

    fn decode(self, event: EventId) -> TokenStream {
        let plan = &self.chart.events[event];
        let (id, variant) = (number(event), ident(&plan.variant));
        match &plan.payload {
            PayloadType::Unit => quote!((#id, _) => Some(Event::#variant),),
            PayloadType::Untyped => quote!((#id, _) => Some(Event::#variant(data)),),
            PayloadType::Error => quote!((#id, _) => Some(Event::#variant(error_payload(data))),),
            PayloadType::Typed { .. } => {
                quote!((#id, _) => Some(Event::#variant(serde_json::from_value(data)?)),)
            }
            PayloadType::Alternatives { name, variants } => {
                let (name, positions, inner) = (
                    ident(name),
                    (0..variants.len()).map(number),
                    variants.iter().map(|it| ident(&it.name)),
                );
                quote!(#((#id, #positions) => Some(Event::#variant(super::#name::#inner(serde_json::from_value(data)?))),)*)
            }
        }
    }

    /// A test that the numbers in `value`, a reference, are ones that JSON and expressions hold exactly.
    fn in_range(self, shape: &Shape, value: &Ident) -> Option<TokenStream> {
        let inner = ident("value");
        Some(match shape {
            Shape::Null | Shape::Bool | Shape::String => quote!(true),
            Shape::Integer => quote!(is_safe_integer(*#value)),
            Shape::Number => quote!(#value.is_finite()),
            Shape::Array(item) => {
                let test = self.in_range(item, &inner)?;
                quote!(#value.iter().all(|value| #test))
            }
            Shape::Named(id) => match &self.plan.types.named[*id].body {
                Body::Enum(_) => quote!(true),
                Body::Struct(Struct { fields, others: None, .. }) => {
                    let tests = fields
                        .iter()
                        .filter(|field| {
                            !matches!(field.shape, Shape::Null | Shape::Bool | Shape::String)
                        })
                        .map(|field| {
                            let (name, test) =
                                (ident(&field.name), self.in_range(&field.shape, &inner)?);
                            Some(match field.required {
                                true => quote!({ let value = &#value.#name; #test }),
                                false => quote!(#value.#name.iter().all(|value| #test)),
                            })
                        });
                    let tests: Vec<_> = tests.collect::<Option<_>>()?;
                    quote!(true #(&& #tests)*)
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}
