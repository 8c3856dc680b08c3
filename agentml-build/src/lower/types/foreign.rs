//! Schemas that name a type of the user's own.

use std::env;
use std::path::Path;

use serde_json::Value as Json;

use super::Types;
use super::convert::{Converter, Name, adds_structure};
use crate::lower::names::field_name;
use crate::lower::shape::{Body, Field, ForeignType, Shape};
use crate::resolve::schema::rust_type::{KEYWORD, RustPath};
use crate::resolve::schema::walk::{self, each};
use crate::resolve::schema::{Origin, standalone};

impl Converter<'_> {
    /// The shape of a schema that has `x-rust-type` itself, or adds only constraints to one that does.
    pub(super) fn foreign(
        &mut self,
        json: &Json,
        name: &Name,
        origin: Option<&Origin>,
    ) -> Option<Shape> {
        let Some(keyword) = json.get(KEYWORD) else {
            let part = foreign_part(json, self.root)?;
            return Some(self.convert(part, name, None));
        };
        let mut path = RustPath::of(keyword).ok()?;
        path.crate_name.take_if(|name| is_own_crate(&name.to_string()));
        let parameters: Vec<_> = each(keyword.get("parameters"))
            .iter()
            .map(|parameter| self.convert(parameter, &name.with("parameter"), None))
            .collect();
        let is_same = |known: &ForeignType| known.path == path && known.parameters == parameters;
        let known = self.types.foreign.iter().position(is_same);
        let id = known.unwrap_or(self.types.foreign.len());
        let is_nullable = each(json.get("type")).iter().any(|kind| kind == "null");
        let shape = if is_nullable { Shape::Foreign(id).nullable() } else { Shape::Foreign(id) };
        if known.is_none() {
            let schema = standalone(json, self.root, usize::MAX).unwrap_or(true.into());
            let schema = walk::without_annotations(&schema);
            // Its fields come last, since they may be of this very type.
            self.types.foreign.push(ForeignType { path, parameters, fields: Vec::new(), schema });
            self.types.by_origin.extend(origin.map(|origin| (origin.clone(), shape.clone())));
            self.types.foreign[id].fields = self.foreign_fields(json, name);
        }
        Some(shape)
    }

    fn foreign_fields(&mut self, json: &Json, name: &Name) -> Vec<Field> {
        let flat = Json::Object(walk::flatten(json, self.root));
        let field = |(key, schema): (&String, &Json)| Field {
            key: key.clone(),
            name: field_name(key),
            doc: None,
            shape: self.undeclared(schema, &name.with(key), true),
            required: each(flat.get("required")).iter().any(|own| own == key),
            private: false,
        };
        flat["properties"].as_object().into_iter().flatten().map(field).collect()
    }

    /// As much of a schema's shape as needs no type to be generated.
    fn undeclared(&mut self, json: &Json, name: &Name, may_be_array: bool) -> Shape {
        if is_foreign(json, self.root) {
            return self.convert(json, name, None);
        }
        let flat = walk::flatten(json, self.root);
        let (nulls, kinds): (Vec<_>, Vec<_>) =
            each(flat.get("type")).iter().filter_map(Json::as_str).partition(|it| *it == "null");
        let shape = match (&kinds[..], flat.get("items")) {
            (["boolean"], _) => Shape::Bool,
            (["integer"], _) => Shape::Integer,
            (["number"], _) => Shape::Number,
            (["string"], _) => Shape::String,
            (["array"], Some(items)) if may_be_array && !flat.contains_key("prefixItems") => {
                Shape::Array(Box::new(self.undeclared(items, name, false)))
            }
            _ => Shape::Any,
        };
        if nulls.is_empty() { shape } else { shape.nullable() }
    }
}

impl Types {
    /// Whether reading `value` as `shape` may run the user's own `Deserialize`, which can refuse what a schema allows.
    pub(in crate::lower) fn may_refuse(&self, shape: &Shape, value: &Json) -> bool {
        let items = || value.as_array().into_iter().flatten();
        let mut entries = value.as_object().into_iter().flatten();
        match shape {
            Shape::Foreign(_) => true,
            Shape::Nullable(inner) => !value.is_null() && self.may_refuse(inner, value),
            Shape::Array(item) => items().any(|own| self.may_refuse(item, own)),
            Shape::Tuple(all) => all.iter().zip(items()).any(|(it, own)| self.may_refuse(it, own)),
            Shape::Map(inner) => entries.any(|(_, own)| self.may_refuse(inner, own)),
            Shape::Named(id) => match &self.named[*id].body {
                Body::Struct(body) => entries.any(|(key, own)| {
                    let field = self.field(shape, key).map(|field| &field.shape);
                    field.or(body.others.as_ref()).is_some_and(|it| self.may_refuse(it, own))
                }),
                Body::Union(variants) => {
                    !self.foreign.is_empty()
                        && variants.iter().any(|it| self.may_refuse(&it.value.shape, value))
                }
                Body::Enum(_) => false,
            },
            _ => false,
        }
    }
}

pub(super) fn is_foreign(schema: &Json, root: &Json) -> bool {
    schema.get(KEYWORD).is_some() || foreign_part(schema, root).is_some()
}

/// The part of a schema's `allOf` that gives it a foreign type, or the definition that does.
fn foreign_part<'a>(schema: &'a Json, root: &'a Json) -> Option<&'a Json> {
    if adds_structure(schema) {
        return None;
    }
    let parts = walk::referenced(schema, root).into_iter().chain(each(schema.get("allOf")));
    let (foreign, others): (Vec<_>, Vec<_>) = parts.partition(|part| is_foreign(part, root));
    let mut others = others.into_iter().flat_map(|part| walk::conjoined(part, root));
    foreign.first().copied().filter(|_| !others.any(adds_structure))
}

/// Whether the code goes into the crate of this name, which can then only be called `crate`.
fn is_own_crate(name: &str) -> bool {
    // A build script is told only the package's name.
    let own = env::var("CARGO_CRATE_NAME").or_else(|_| env::var("CARGO_PKG_NAME"));
    let has_library = |folder| Path::new(&folder).join("src/lib.rs").exists();
    // A program is often named as its package's library is, and the name then means the library.
    let means_library = env::var_os("CARGO_BIN_NAME").is_some()
        && env::var_os("CARGO_MANIFEST_DIR").is_some_and(has_library);
    own.is_ok_and(|own| own.replace('-', "_") == name) && !means_library
}
