//! One schema to one shape.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value as Json, json};

use super::Types;
use super::alternatives::{self, Alternative};
use super::foreign::is_foreign;
use super::objects::names_fields;
use crate::diagnostic::{Code, Report};
use crate::lower::names::{type_name, variant_names};
use crate::lower::shape::{Body, NamedType, Shape, TypeId, Variant};
use crate::resolve::schema::walk::{self, each};
use crate::resolve::schema::{Origin, Schema, rust_type};

/// How deep types are made. What lies deeper is left untyped.
const MAX_DEPTH: usize = 48;
/// The standard library's traits end here.
const MAX_TUPLE: usize = 12;

#[derive(Clone)]
pub(super) enum Name {
    Claimed(String),
    Wanted(String),
}

impl Name {
    pub(super) fn with(&self, suffix: &str) -> Self {
        let (Self::Claimed(name) | Self::Wanted(name)) = self;
        Self::Wanted(format!("{}{}", name.trim_end_matches('_'), type_name(suffix)))
    }

    /// For the inside of an `Option`, which cannot have the name of the alias for the whole.
    pub(super) fn inner(&self) -> Self {
        if let Self::Claimed(_) = self { self.with("value") } else { self.clone() }
    }
}

/// A field that all of a union's alternatives have, and that needs only one type.
pub(super) struct SharedField {
    pub(super) key: String,
    pub(super) schema: Json,
    pub(super) name: Name,
    pub(super) shape: Option<Shape>,
}

pub(super) struct Converter<'a> {
    pub(super) types: &'a mut Types,
    schema: &'a Schema,
    pub(super) root: &'a Json,
    /// The reference to each definition, by where it was written.
    references: HashMap<&'a Origin, &'a str>,
    report: &'a mut Report,
    /// The schemas that are being converted, outermost first, each with its type once that has a name.
    open: Vec<(Json, Option<TypeId>)>,
    pub(super) shared: Vec<SharedField>,
    /// How many alternatives have been looked at, and how many of those had another choice beside them.
    pub(super) alternatives: usize,
    pub(super) nested: usize,
    /// Shapes whose values may have fields that another schema names.
    pub(super) partial: Vec<Shape>,
}

impl<'a> Converter<'a> {
    pub(super) fn run(
        types: &'a mut Types,
        schema: &'a Schema,
        name: &str,
        report: &'a mut Report,
    ) -> Shape {
        let mut converter = Self {
            types,
            schema,
            root: schema.for_types(),
            references: schema
                .origins
                .iter()
                .map(|(reference, origin)| (origin, &**reference))
                .collect(),
            report,
            open: Vec::new(),
            shared: Vec::new(),
            alternatives: 0,
            nested: 0,
            partial: Vec::new(),
        };
        let shape = converter.definition("#", schema.for_types(), &Name::Claimed(name.to_owned()));
        converter.types.keep_unnamed_keys(converter.partial);
        shape
    }

    /// A schema that others may refer to, which gets one type however often that happens.
    fn definition(&mut self, reference: &str, json: &Json, name: &Name) -> Shape {
        // What the compiler made itself was written nowhere, so nothing else refers to it.
        let Some(origin) = self.schema.origins.get(reference) else {
            return self.convert(json, name, None);
        };
        // A value that is itself a schema is at its most useful as JSON.
        if origin.is_standard && origin.is_whole_text() {
            return Shape::Any;
        }
        if let Some(known) = self.types.by_origin.get(origin) {
            return known.clone();
        }
        // A struct or union puts its own name here before it looks inside itself. A cycle through neither has no Rust type.
        self.types.by_origin.insert(origin.clone(), Shape::Any);
        let shape = self.convert(json, name, Some(origin));
        self.types.by_origin.insert(origin.clone(), shape.clone());
        shape
    }

    pub(super) fn convert(&mut self, json: &Json, name: &Name, origin: Option<&Origin>) -> Shape {
        if self.open.len() == MAX_DEPTH {
            return self.untyped(name, "it is nested too deeply");
        }
        let reference = plain_reference(json);
        if reference.is_none() && is_foreign(json, self.root) {
            self.open.push((Json::Null, None));
            let shape = self.foreign(json, name, origin);
            self.open.pop();
            return shape.unwrap_or(Shape::Any);
        }
        let around = self.open.iter().filter(|(open, _)| reference.is_none() && open == json);
        match around.map(|(_, id)| *id).collect::<Vec<_>>()[..] {
            [.., Some(id)] => return self.reference_to(id, json),
            // A second round may still come to a type with a name.
            [] | [None] => {}
            _ => return self.untyped(name, "it extends a schema that it is part of"),
        }
        self.open.push((json.clone(), None));
        let shape = match reference {
            Some(reference) => {
                let own = reference.rsplit('/').next().filter(|_| origin.is_none());
                let own = own.map(|it| Name::Wanted(type_name(it)));
                let target = self.root.pointer(&reference[1..]).unwrap_or(&Json::Null);
                self.definition(reference, target, own.as_ref().unwrap_or(name))
            }
            None => self.flat(&walk::flatten(json, self.root), name, origin),
        };
        self.open.pop();
        shape
    }

    fn flat(&mut self, schema: &Map<String, Json>, name: &Name, origin: Option<&Origin>) -> Shape {
        if let Some(alternatives) = self.alternatives_of(&Alternative::whole(schema), name) {
            return self.union(alternatives, schema, name, origin);
        }
        if let Some(values) = walk::values(schema) {
            return self.enumeration(values.iter().map(|it| (it, None)).collect(), schema, name);
        }
        let has_choice = schema.contains_key("oneOf") || schema.contains_key("anyOf");
        match each(schema.get("type")) {
            [] if schema.contains_key("properties") => self.object(schema, name, origin),
            [] if has_choice && !alternatives::takes_anything(schema, self.root) => {
                self.untyped(name, "one of its alternatives has no type")
            }
            [kind] => self.single(kind.as_str().unwrap_or_default(), schema, name, origin),
            _ => Shape::Any,
        }
    }

    fn single(
        &mut self,
        kind: &str,
        schema: &Map<String, Json>,
        name: &Name,
        origin: Option<&Origin>,
    ) -> Shape {
        // A time is written back in its own way, which a constraint on the text might refuse.
        let is_free =
            ["pattern", "minLength", "maxLength"].iter().all(|it| !schema.contains_key(*it));
        match (kind, schema.get("format").and_then(Json::as_str).filter(|_| is_free)) {
            ("null", _) => Shape::Null,
            ("boolean", _) => Shape::Bool,
            ("integer", _) => Shape::Integer,
            ("number", _) => Shape::Number,
            ("string", Some("date-time")) => Shape::DateTime,
            ("string", Some("date")) => Shape::Date,
            ("string", _) => Shape::String,
            ("array", _) => {
                let whole = Json::Object(schema.clone());
                let others = walk::applying(&whole, self.root).split_off(1);
                let shape = self.array(schema, &others, name);
                let mut others = others.into_iter().chain(schema.get("contains"));
                self.partial.extend(others.any(names_fields).then(|| shape.clone()));
                shape
            }
            _ => self.object(schema, name, origin),
        }
    }

    /// `others` are the schemas that may apply beside it. One may describe more items, where `items` would begin.
    fn array(&mut self, schema: &Map<String, Json>, others: &[&Json], name: &Name) -> Shape {
        let has_more = |keywords: &[&str]| {
            others.iter().any(|it| keywords.iter().any(|key| it.get(key).is_some()))
        };
        let first = each(schema.get("prefixItems"));
        let rest = schema.get("items").filter(|_| first.is_empty() || !has_more(&["prefixItems"]));
        let is_all_evaluated = schema.get("unevaluatedItems").is_some_and(walk::is_never)
            && !schema.contains_key("contains")
            && !has_more(&["prefixItems", "items", "contains", "unevaluatedItems"]);
        let bound = |keyword| schema.get(keyword).and_then(Json::as_u64);
        let length = first.len() as u64;
        let has_no_rest = bound("maxItems").is_some_and(|most| most <= length)
            || rest.map_or(is_all_evaluated, walk::is_never);
        if has_no_rest
            && bound("minItems") == Some(length)
            && (1..=MAX_TUPLE).contains(&first.len())
        {
            let items = first.iter().enumerate();
            let items =
                items.map(|(at, item)| self.convert(item, &name.with(&format!("item {at}")), None));
            return Shape::Tuple(items.collect());
        }
        let name = &name.with("item");
        Shape::Array(Box::new(match (first, rest.filter(|_| !has_no_rest)) {
            ([], None) => Shape::Any,
            ([], Some(items)) => self.convert(items, name, None),
            (_, None) if !has_no_rest => self.untyped(
                name,
                "anything may follow its first items: give it `minItems` and `maxItems`",
            ),
            (first, rest) => self.convert(
                &json!({"anyOf": Vec::from_iter(first.iter().chain(rest))}),
                name,
                None,
            ),
        }))
    }

    /// Only strings make a Rust enum. Other constants keep their plain type, and the validator checks them.
    pub(super) fn enumeration(
        &mut self,
        mut values: Vec<(&Json, Option<&str>)>,
        schema: &Map<String, Json>,
        name: &Name,
    ) -> Shape {
        let nullable = values.extract_if(.., |(value, _)| value.is_null()).count() > 0;
        let all = |test: fn(&Json) -> bool| values.iter().all(|(value, _)| test(value));
        let name = if nullable { &name.inner() } else { name };
        let shape = match () {
            () if values.is_empty() => Shape::Null,
            () if all(Json::is_string) => {
                let mut seen = HashSet::new();
                let (strings, docs): (Vec<_>, Vec<Option<&str>>) = values
                    .iter()
                    .filter_map(|(value, doc)| Some((value.as_str()?, *doc)))
                    .filter(|(value, _)| seen.insert(*value))
                    .unzip();
                let variants = variant_names(&strings).into_iter().zip(strings).zip(docs);
                let variants = variants.map(|((name, value), doc)| Variant {
                    name,
                    doc: doc.map(str::to_owned),
                    value: value.to_owned(),
                });
                Shape::Named(self.declare(name, schema, Body::Enum(variants.collect()), None))
            }
            () if all(Json::is_boolean) => Shape::Bool,
            () if all(Json::is_i64) => Shape::Integer,
            () if all(Json::is_number) => Shape::Number,
            () => self.untyped(name, "its values are not all of plain types"),
        };
        if nullable { shape.nullable() } else { shape }
    }

    pub(super) fn declare(
        &mut self,
        name: &Name,
        schema: &Map<String, Json>,
        body: Body,
        origin: Option<&Origin>,
    ) -> TypeId {
        let name = match name {
            Name::Claimed(name) => name.clone(),
            Name::Wanted(name) => self.types.claim(name),
        };
        let id = self.types.named.len();
        let doc = schema.get("description").and_then(Json::as_str).map(str::to_owned);
        self.types.named.push(NamedType { name, doc, body });
        if let Some((_, own)) = self.open.last_mut() {
            *own = Some(id);
        }
        if let Some(origin) = origin {
            let shape = self.reference_to(id, self.written_at(origin));
            self.types.by_origin.insert(origin.clone(), shape);
        }
        id
    }

    pub(super) fn written_at(&self, origin: &Origin) -> &'a Json {
        let definition = self.references.get(origin).and_then(|it| self.root.pointer(&it[1..]));
        definition.unwrap_or(&Json::Null)
    }

    /// The shape of `schema` for use inside itself, where `id` is the type that it is being given.
    fn reference_to(&self, id: TypeId, schema: &Json) -> Shape {
        let allows_null = |schema: &&Json| {
            let values = schema.as_object().and_then(walk::values).unwrap_or_default();
            each(schema.get("type")).contains(&json!("null")) || values.contains(&Json::Null)
        };
        let is_nullable = walk::applying(schema, self.root).iter().any(allows_null);
        if is_nullable { Shape::Named(id).nullable() } else { Shape::Named(id) }
    }

    pub(super) fn untyped(&mut self, name: &Name, why: &str) -> Shape {
        self.warn(name, "is a `serde_json::Value`", why);
        Shape::Any
    }

    pub(super) fn warn(&mut self, name: &Name, what: &str, why: &str) {
        let (Name::Claimed(name) | Name::Wanted(name)) = name;
        self.report.warning(
            Code::UntypedSchema,
            self.schema.span,
            format!("`{name}` {what}, because {why}"),
        );
    }
}

/// The reference in a schema that adds no structure to it.
fn plain_reference(schema: &Json) -> Option<&str> {
    if adds_structure(schema) || schema.get(rust_type::KEYWORD).is_some() {
        return None;
    }
    match (schema.get("$ref"), each(schema.get("allOf"))) {
        (Some(reference), []) => reference.as_str(),
        (None, [only]) => plain_reference(only),
        _ => None,
    }
}

pub(super) fn adds_structure(schema: &Json) -> bool {
    ["properties", "required", "items", "prefixItems", "anyOf", "oneOf", "enum", "const"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
}
