//! The structs and enums of schemas, laid out by typify.
//!
//! typify panics or merges types when names clash, so it is given a copy in which every name is a
//! position. The real names are put back in what it writes.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;
use serde_json::{Map, Value as Json, json};
use syn::visit_mut::{self, VisitMut};
use syn::{Item, parse_quote};
use typify::{TypeSpace, TypeSpaceSettings};

use super::common::{derive_serde, doc, ident, number, runtime_schema, rust_type};
use crate::lower::names::Namer;
use crate::lower::shape::{Body, NamedType, Shape, Struct, Tested, Variant};
use crate::lower::types::Types;

/// Shapes that typify would give another type than ours, under the names that stand in for them.
const REPLACED: [(&str, Shape); 2] = [("DateTime", Shape::DateTime), ("Date", Shape::Date)];

pub(super) fn emit(types: &Types) -> Result<TokenStream, Box<dyn std::error::Error>> {
    let mut settings = TypeSpaceSettings::default();
    settings.with_map_type("::std::collections::BTreeMap");
    for (name, shape) in &REPLACED {
        settings.with_replacement(name, rust_type(shape, types), std::iter::empty());
    }
    let foreign: Vec<_> = (0..types.foreign.len()).map(|id| format!("F{id}")).collect();
    for name in &foreign {
        settings.with_replacement(name, name, std::iter::empty());
    }
    let replaced = REPLACED.iter().map(|(name, _)| (*name).to_owned()).chain(foreign);
    let replaced = replaced.map(|name| (name, json!({"type": "string"})));
    let named = types
        .named
        .iter()
        .enumerate()
        .map(|(id, named)| (format!("T{id}"), definition(&named.body)));
    let definitions: BTreeMap<String, schemars::schema::Schema> =
        serde_json::from_value(replaced.chain(named).collect())?;
    let mut space = TypeSpace::new(&settings);
    space.add_ref_types(definitions)?;

    let mut items = BTreeMap::new();
    for mut item in syn::parse2::<syn::File>(space.to_stream())?.items {
        let (Item::Struct(syn::ItemStruct { ident, .. }) | Item::Enum(syn::ItemEnum { ident, .. })) =
            &item
        else {
            continue;
        };
        let id = position('T', ident)
            .ok_or_else(|| format!("typify made a type `{ident}` of its own"))?;
        if types.hosted.contains(&id) {
            continue;
        }
        Paths(types).visit_item_mut(&mut item);
        items.insert(id, restore(item, &types.named[id], types));
    }
    let aliases = types.aliases.iter().map(|(name, description, shape)| {
        let (doc, name, target) =
            (doc(Some(description), name), ident(name), rust_type(shape, types));
        quote!(#doc pub type #name = #target;)
    });
    Ok(items.into_values().chain(aliases).collect())
}

fn position(letter: char, placeholder: &syn::Ident) -> Option<usize> {
    placeholder.to_string().strip_prefix(letter)?.parse().ok()
}

fn definition(body: &Body) -> Json {
    match body {
        Body::Enum(variants) => {
            json!({"type": "string", "enum": (0..variants.len()).map(|it| format!("v{it}")).collect::<Vec<_>>()})
        }
        // typify has its own ideas of which alternatives can be told apart, and is only needed to box them.
        Body::Union(variants) => record(variants.iter().map(|variant| variant.value.shape.clone())),
        // typify makes an optional `Vec` an empty one rather than an `Option`.
        Body::Struct(Struct { fields, .. }) => record(fields.iter().map(|field| {
            if field.required { field.shape.clone() } else { optional(&field.shape) }
        })),
    }
}

/// An object with a field of each shape. typify sorts fields by name.
fn record(shapes: impl Iterator<Item = Shape>) -> Json {
    let properties: Map<_, _> =
        shapes.enumerate().map(|(it, shape)| (format!("f{it:05}"), schema(&shape))).collect();
    json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties, "additionalProperties": false})
}

fn optional(shape: &Shape) -> Shape {
    if let Shape::Nullable(_) = shape {
        shape.clone()
    } else {
        Shape::Nullable(Box::new(shape.clone()))
    }
}

fn schema(shape: &Shape) -> Json {
    let reference = |name: &str| json!({"$ref": format!("#/definitions/{name}")});
    match shape {
        Shape::Any => json!({}),
        Shape::Null => json!({"type": "null"}),
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Integer => json!({"type": "integer", "format": "int64"}),
        Shape::Number => json!({"type": "number"}),
        Shape::String => json!({"type": "string"}),
        Shape::DateTime => reference("DateTime"),
        Shape::Date => reference("Date"),
        Shape::Array(item) => json!({"type": "array", "items": schema(item)}),
        Shape::Tuple(items) => {
            let items: Vec<_> = items.iter().map(schema).collect();
            json!({"type": "array", "minItems": items.len(), "maxItems": items.len(), "items": items})
        }
        Shape::Map(value) if **value == Shape::Any => json!({"type": "object"}),
        Shape::Map(value) => json!({"type": "object", "additionalProperties": schema(value)}),
        // typify would make this `()`, and an optional field must be an `Option`.
        Shape::Nullable(inner) if **inner == Shape::Null => {
            schema(&Shape::Nullable(Box::new(Shape::Any)))
        }
        Shape::Nullable(inner) => json!({"oneOf": [schema(inner), {"type": "null"}]}),
        Shape::Named(id) => reference(&format!("T{id}")),
        Shape::Foreign(id) => reference(&format!("F{id}")),
    }
}

/// Puts real names for positions, and reaches other crates through the runtime.
struct Paths<'a>(&'a Types);

impl VisitMut for Paths<'_> {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        visit_mut::visit_path_mut(self, path);
        if let Some(id) = path.get_ident().and_then(|name| position('T', name)) {
            *path = ident(&self.0.named[id].name).into();
        } else if let Some(id) = path.get_ident().and_then(|name| position('F', name)) {
            let foreign = rust_type(&Shape::Foreign(id), self.0);
            *path = parse_quote!(#foreign);
        } else if path.segments.first().is_some_and(|first| first.ident == "serde_json") {
            path.leading_colon = None;
            path.segments.insert(0, parse_quote!(__agentml));
        }
    }
}

fn restore(item: Item, named: &NamedType, types: &Types) -> TokenStream {
    let (name, doc) = (ident(&named.name), doc(named.doc.as_deref(), &named.name));
    let serde = match named.body {
        Body::Union(_) => derive_serde(&["Serialize"]),
        _ => derive_serde(&["Serialize", "Deserialize"]),
    };
    let head = quote!(#doc #[derive(Debug, Clone, PartialEq)] #serde);
    match (item, &named.body) {
        (Item::Struct(item), Body::Struct(body)) => {
            let default =
                body.fields.iter().all(|field| !field.required).then(|| quote!(#[derive(Default)]));
            let fields = struct_fields(&item, body, types);
            quote!(#head #default pub struct #name { #fields })
        }
        (Item::Struct(item), Body::Union(variants)) => union(&head, &name, &item, variants),
        (_, Body::Enum(variants)) => string_enum(&head, &name, variants),
        (_, _) => quote!(::std::compile_error!("typify laid a type out in an unexpected form");),
    }
}

fn struct_fields(item: &syn::ItemStruct, body: &Struct, types: &Types) -> TokenStream {
    let named = item.fields.iter().zip(&body.fields).map(|(laid_out, field)| {
        let (key, name, rust_type) = (&field.key, ident(&field.name), &laid_out.ty);
        let doc = doc(field.doc.as_deref(), &format!("`{key}`"));
        let absent = (!field.required)
            .then(|| quote!(, default, skip_serializing_if = "::std::option::Option::is_none"));
        let reader = (field.required && field.shape == Shape::DateTime)
            .then(|| quote!(, deserialize_with = "__agentml::__private::deserialize_date_time"));
        quote!(#doc #[serde(rename = #key #absent #reader)] pub #name: #rust_type,)
    });
    let others = body.others.iter().map(|shape| {
        let mut namer =
            Namer::reserving(&body.fields.iter().map(|field| &*field.name).collect::<Vec<_>>());
        let (name, map) = (
            ident(&namer.unique("extra".to_owned())),
            rust_type(&Shape::Map(Box::new(shape.clone())), types),
        );
        quote! {
            /// The keys that have no field of their own.
            #[serde(flatten)]
            pub #name: #map,
        }
    });
    named.chain(others).collect()
}

/// serde's own way, of trying each variant, would take `{"bell": null}` for the string `"bell"`.
fn union(
    head: &TokenStream,
    name: &syn::Ident,
    laid_out: &syn::ItemStruct,
    variants: &[Variant<Tested>],
) -> TokenStream {
    let docs = variants.iter().map(|variant| doc(variant.doc.as_deref(), &variant.name));
    let names: Vec<_> = variants.iter().map(|variant| ident(&variant.name)).collect();
    let types = laid_out.fields.iter().map(|field| &field.ty);
    let tests = variants.iter().map(|variant| runtime_schema(&variant.value.test));
    let (label, count) = (name.to_string(), number(variants.len()));
    quote! {
        #head
        #[serde(untagged)]
        pub enum #name { #(#docs #names(#types),)* }

        impl<'de> __agentml::__private::serde::Deserialize<'de> for #name {
            fn deserialize<__D>(deserializer: __D) -> ::std::result::Result<Self, __D::Error>
            where
                __D: __agentml::__private::serde::Deserializer<'de>,
            {
                static VARIANTS: [__agentml::__private::Variant<#name>; #count] = [
                    #((#tests, |json| __agentml::serde_json::from_value(json).map(#name::#names)),)*
                ];
                __agentml::__private::deserialize_union(deserializer, #label, &VARIANTS)
            }
        }
    }
}

fn string_enum(head: &TokenStream, name: &syn::Ident, variants: &[Variant<String>]) -> TokenStream {
    let docs = variants
        .iter()
        .map(|variant| doc(variant.doc.as_deref(), &format!("`{:?}`", variant.value)));
    let names: Vec<_> = variants.iter().map(|variant| ident(&variant.name)).collect();
    let values: Vec<_> = variants.iter().map(|variant| &variant.value).collect();
    quote! {
        #head
        #[derive(Copy, Eq, PartialOrd, Ord, Hash)]
        pub enum #name {
            #(#docs #[serde(rename = #values)] #names,)*
        }

        impl #name {
            /// The string that stands for this value in JSON.
            pub const fn as_str(&self) -> &'static str {
                match self { #(Self::#names => #values,)* }
            }
        }

        impl ::std::fmt::Display for #name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    }
}
