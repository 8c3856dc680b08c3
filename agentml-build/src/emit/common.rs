//! Small pieces of Rust that several parts of the module need.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use serde_json::Value as Json;

use crate::lower::shape::{Field, ForeignType, Shape};
use crate::lower::types::Types;
use crate::resolve::schema::rust_type::RustPath;
use crate::resolve::schema::{SchemaId, patterns};
use crate::source::one_line;

pub(super) fn ident(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

/// An integer that takes its type from where it stands.
pub(super) fn number(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

pub(super) fn option<T: ToTokens>(value: Option<T>) -> TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}

pub(super) fn duration(duration: std::time::Duration) -> TokenStream {
    let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos());
    quote!(std::time::Duration::new(#seconds, #nanoseconds))
}

pub(super) fn schema_name(id: SchemaId) -> Ident {
    format_ident!("SCHEMA_{id}")
}

/// The expression for the runtime's form of a bundle.
pub(super) fn runtime_schema(bundle: &Json) -> TokenStream {
    let (text, translations) = (bundle.to_string(), patterns::translations(bundle));
    if translations.is_empty() {
        return quote!(__agentml::__private::Schema::new(#text));
    }
    let pairs = translations.iter().map(|(written, translated)| quote!((#written, #translated)));
    quote!(__agentml::__private::Schema::with_patterns(#text, &[#(#pairs),*]))
}

/// Rustdoc for a document's text, of which nothing may become a doctest, a link, an image or HTML.
pub(super) fn doc(text: Option<&str>, fallback: &str) -> TokenStream {
    let changes_direction =
        |it: char| matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let text = one_line(text.filter(|text| !text.trim().is_empty()).unwrap_or(fallback));
    let text = text.replace(|it: char| it.is_control() || changes_direction(it), "");
    let text = format!(" {}", without_markup(&text));
    quote!(#[doc = #text])
}

/// Escapes all of a line's markup but for plain spans of code, which read the same either way.
fn without_markup(line: &str) -> String {
    let is_word = |it: char| it.is_alphanumeric() || "_.-: ".contains(it);
    let pieces: Vec<_> = line.split('`').collect();
    let keeps_code = pieces.len() % 2 == 1
        && !line.contains("``")
        && pieces.iter().skip(1).step_by(2).all(|code| code.chars().all(is_word));
    let escape = |piece: &str| {
        let mut escaped = String::new();
        for it in piece.chars() {
            escaped.extend(r"\*_[]<>#~&|".contains(it).then_some('\\'));
            escaped.push(it);
        }
        escaped
    };
    let pieces = pieces.iter().enumerate().map(|(position, piece)| {
        if keeps_code && position % 2 == 1 { (*piece).to_owned() } else { escape(piece) }
    });
    pieces.collect::<Vec<_>>().join(if keeps_code { "`" } else { r"\`" })
}

/// The attributes that derive serde's `traits` through the runtime's copy of it.
pub(super) fn derive_serde(traits: &[&str]) -> TokenStream {
    let traits = traits.iter().map(|name| ident(name));
    quote! {
        #[derive(#(__agentml::__private::serde::#traits),*)]
        #[serde(crate = "__agentml::__private::serde")]
    }
}

pub(super) fn rust_type(shape: &Shape, types: &Types) -> TokenStream {
    let inner = |shape| rust_type(shape, types);
    match shape {
        Shape::Any => quote!(__agentml::serde_json::Value),
        Shape::Null => quote!(()),
        Shape::Bool => quote!(bool),
        Shape::Integer => quote!(i64),
        Shape::Number => quote!(f64),
        Shape::String => quote!(::std::string::String),
        Shape::DateTime => quote!(__agentml::chrono::DateTime<__agentml::chrono::FixedOffset>),
        Shape::Date => quote!(__agentml::chrono::NaiveDate),
        Shape::Array(item) => wrap(quote!(::std::vec::Vec), inner(item)),
        Shape::Tuple(items) => {
            let items = items.iter().map(inner);
            quote!((#(#items,)*))
        }
        Shape::Map(value) if **value == Shape::Any => {
            quote!(__agentml::serde_json::Map<::std::string::String, __agentml::serde_json::Value>)
        }
        Shape::Map(value) => {
            let value = inner(value);
            quote!(::std::collections::BTreeMap<::std::string::String, #value>)
        }
        Shape::Nullable(value) => optional(inner(value)),
        Shape::Named(id) => ident(&types.named[*id].name).into_token_stream(),
        Shape::Foreign(id) => {
            let ForeignType { path: RustPath { crate_name, rest }, parameters, .. } =
                &types.foreign[*id];
            let start = crate_name.as_ref().map_or(quote!(crate), |name| quote!(::#name));
            let (path, arguments) = (quote!(#start #(::#rest)*), parameters.iter().map(inner));
            if parameters.is_empty() { path } else { wrap(path, quote!(#(#arguments),*)) }
        }
    }
}

pub(super) fn optional(inner: TokenStream) -> TokenStream {
    wrap(quote!(::std::option::Option), inner)
}

fn wrap(outer: TokenStream, inner: TokenStream) -> TokenStream {
    quote!(#outer<#inner>)
}

/// The declarations of fields that are filled from a document's values.
pub(super) fn fields(fields: &[Field], visibility: &TokenStream, types: &Types) -> TokenStream {
    let declarations =
        fields.iter().map(|Field { key, name, doc: text, shape, required, .. }| {
            let shape = if *required { shape.clone() } else { shape.clone().nullable() };
            let (doc, name, rust_type) =
                (doc(text.as_deref(), &format!("`{key}`")), ident(name), rust_type(&shape, types));
            // An undefined value is left out of the JSON.
            let default = matches!(shape, Shape::Any | Shape::Null).then(|| quote!(, default));
            quote!(#doc #[serde(rename = #key #default)] #visibility #name: #rust_type,)
        });
    declarations.collect()
}

/// An arm of a `Debug` match: `path { .. }`, with private fields hidden.
pub(super) fn debug_arm<'a>(
    path: &TokenStream,
    label: &str,
    fields: impl Iterator<Item = (&'a str, bool)>,
) -> TokenStream {
    let (bindings, calls): (Vec<_>, Vec<_>) = fields
        .enumerate()
        .map(|(position, (name, private))| {
            let (field, binding) = (ident(name), format_ident!("field_{position}"));
            let value = debug_value(&binding, private);
            (quote!(#field: #binding), quote!(.field(#name, #value)))
        })
        .unzip();
    quote!(#path { #(#bindings,)* .. } => f.debug_struct(#label) #(#calls)* .finish(),)
}

pub(super) fn debug_value(binding: &Ident, private: bool) -> TokenStream {
    if private { quote!(&__agentml::__private::Private) } else { quote!(#binding) }
}

pub(super) fn impl_debug(name: &Ident, arms: &[TokenStream]) -> TokenStream {
    let subject = if arms.is_empty() { quote!(*self) } else { quote!(self) };
    quote! {
        impl ::std::fmt::Debug for #name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                match #subject { #(#arms)* }
            }
        }
    }
}

pub(super) fn former_names(names: &[crate::source::Text]) -> TokenStream {
    let names = names.iter().map(|name| name.as_str());
    quote!(&[#(#names),*])
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_in_a_description_stays_text() {
        for (text, escaped) in [
            ("the `order_id`, in *full*", r"the `order_id`, in \*full\*"),
            ("# ![a](http://b) <img>", r"\# !\[a\](http://b) \<img\>"),
            ("```rust", r"\`\`\`rust"),
            ("`a`[b]`c", r"\`a\`\[b\]\`c"),
            (r"\`a`", r"\\`a`"),
        ] {
            assert_eq!(super::without_markup(text), escaped);
        }
    }
}
