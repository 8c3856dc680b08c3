//! Schemas to shapes. Keywords that only constrain are left to the validator.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value as Json, json};

use super::names::{Namer, field_name, type_name};
use super::shape::{Body, Field, NamedType, Shape, Struct, TypeId, Variant};
use crate::diagnostic::{Code, Report};
use crate::resolve::schema::walk::{self, each};
use crate::resolve::schema::{Origin, Schema};

/// The module's own items, and names that derived code relies on.
const RESERVED: &[&str] = &[
    "State",
    "Event",
    "ModelEvent",
    "Data",
    "Init",
    "Output",
    "Host",
    "Machine",
    "Session",
    "Chart",
    "TRANSITIONS",
    "Default",
    "Self_",
];
/// How deep types are made. What lies deeper is left untyped.
const MAX_DEPTH: usize = 48;

pub(crate) struct Types {
    pub(crate) named: Vec<NamedType>,
    /// Other names for shapes, each with its documentation.
    pub(crate) aliases: Vec<(String, String, Shape)>,
    namer: Namer,
    by_origin: HashMap<Origin, Shape>,
}

impl Types {
    pub(super) fn new() -> Self {
        Self {
            named: Vec::new(),
            aliases: Vec::new(),
            namer: Namer::reserving(RESERVED),
            by_origin: HashMap::new(),
        }
    }

    /// A name for an item of the generated module.
    pub(super) fn claim(&mut self, name: &str) -> String {
        let name = if self.namer.is_free(name) {
            name.to_owned()
        } else {
            format!("{}Payload", name.trim_end_matches('_'))
        };
        self.namer.unique(name)
    }

    /// The shape of `schema`. If it needs a type of its own, that is called `name`, which is claimed already.
    pub(super) fn of(&mut self, schema: &Schema, name: &str, report: &mut Report) -> Shape {
        let references =
            schema.origins.iter().map(|(reference, origin)| (origin, &**reference)).collect();
        let mut converter = Converter { types: self, schema, references, report, open: Vec::new() };
        converter.definition("#", &schema.json, &Name::Claimed(name.to_owned()))
    }

    /// As [`Self::of`], and makes sure that `name` is a name of the type.
    pub(super) fn named(&mut self, schema: &Schema, name: &str, report: &mut Report) -> Shape {
        let earlier = self.named.len();
        let shape = self.of(schema, name, report);
        if self.named[earlier..].iter().all(|named| named.name != name) {
            self.aliases.push((
                name.to_owned(),
                schema.description().unwrap_or(name).to_owned(),
                shape.clone(),
            ));
        }
        shape
    }

    pub(crate) fn as_struct(&self, shape: &Shape) -> Option<&Struct> {
        let Shape::Named(id) = shape else { return None };
        if let Body::Struct(fields) = &self.named[*id].body { Some(fields) } else { None }
    }

    /// Gives every open struct in `shape` a place for the keys that its schema does not name.
    pub(super) fn keep_unnamed_keys(&mut self, shape: &Shape) {
        let (mut pending, mut seen) = (vec![shape.clone()], HashSet::new());
        while let Some(shape) = pending.pop() {
            match shape {
                Shape::Array(inner) | Shape::Map(inner) | Shape::Nullable(inner) => {
                    pending.push(*inner)
                }
                Shape::Named(id) if seen.insert(id) => match &mut self.named[id].body {
                    Body::Struct(Struct { fields, others, closed }) => {
                        *others = others.take().or((!*closed).then_some(Shape::Any));
                        pending.extend(
                            fields.iter().map(|field| field.shape.clone()).chain(others.clone()),
                        );
                    }
                    Body::Union(variants) => {
                        pending.extend(variants.iter().map(|variant| variant.value.clone()))
                    }
                    Body::Enum(_) => {}
                },
                _ => {}
            }
        }
    }
}

#[derive(Clone)]
enum Name {
    Claimed(String),
    Wanted(String),
}

impl Name {
    fn with(&self, suffix: &str) -> Self {
        let (Self::Claimed(name) | Self::Wanted(name)) = self;
        Self::Wanted(format!("{}{}", name.trim_end_matches('_'), type_name(suffix)))
    }

    /// For the inside of an `Option`, which cannot have the name of the alias for the whole.
    fn inner(&self) -> Self {
        if let Self::Claimed(_) = self { self.with("value") } else { self.clone() }
    }
}

struct Converter<'a> {
    types: &'a mut Types,
    schema: &'a Schema,
    /// The reference to each definition, by where it was written.
    references: HashMap<&'a Origin, &'a str>,
    report: &'a mut Report,
    /// The schemas that are being converted, outermost first.
    open: Vec<Json>,
}

impl Converter<'_> {
    /// A schema that others may refer to, which gets one type however often that happens.
    fn definition(&mut self, reference: &str, json: &Json, name: &Name) -> Shape {
        let origin = &self.schema.origins[reference];
        if let Some(known) = self.types.by_origin.get(origin) {
            return known.clone();
        }
        // A struct or union puts its own name here before it looks inside itself. A cycle through neither has no Rust type.
        self.types.by_origin.insert(origin.clone(), Shape::Any);
        let shape = self.convert(json, name, Some(origin));
        self.types.by_origin.insert(origin.clone(), shape.clone());
        shape
    }

    fn convert(&mut self, json: &Json, name: &Name, origin: Option<&Origin>) -> Shape {
        if self.open.len() == MAX_DEPTH {
            return self.untyped(name, "it is nested too deeply");
        }
        if plain_reference(json).is_none() && self.open.contains(json) {
            return self.untyped(name, "it extends a schema that it is part of");
        }
        self.open.push(json.clone());
        let root = &self.schema.json;
        let shape = match plain_reference(json) {
            Some(reference) => {
                let own = reference
                    .rsplit('/')
                    .next()
                    .filter(|_| origin.is_none())
                    .map(|it| Name::Wanted(type_name(it)));
                self.definition(
                    reference,
                    root.pointer(&reference[1..]).unwrap_or(&Json::Null),
                    own.as_ref().unwrap_or(name),
                )
            }
            None => self.flat(&walk::flatten(json, root), name, origin),
        };
        self.open.pop();
        shape
    }

    fn flat(&mut self, schema: &Map<String, Json>, name: &Name, origin: Option<&Origin>) -> Shape {
        let values = schema
            .get("const")
            .map(std::slice::from_ref)
            .or(schema.get("enum").map(|values| each(Some(values))));
        if let Some(values) = values {
            return self.enumeration(
                values.iter().map(|value| (value, None)).collect(),
                schema,
                name,
            );
        }
        let branches = schema
            .get("oneOf")
            .or(schema.get("anyOf"))
            .filter(|_| !schema.contains_key("properties"));
        let kinds = each(schema.get("type"));
        let is_typed = |branch: &Json| {
            ["type", "const", "enum", "properties", "$ref", "allOf", "oneOf", "anyOf"]
                .iter()
                .any(|it| branch.get(it).is_some())
        };
        if let Some(branches) =
            branches.map(|it| each(Some(it))).filter(|branches| branches.iter().all(is_typed))
        {
            return self.union(branches, schema, name, origin);
        }
        match kinds {
            [] if schema.contains_key("properties") => self.object(schema, name, origin),
            [] if branches.is_some() => self.untyped(name, "one of its alternatives has no type"),
            [] => Shape::Any,
            [kind] => self.single(kind.as_str().unwrap_or_default(), schema, name, origin),
            _ => {
                let only = |kind: &Json| {
                    Json::from_iter(
                        schema.clone().into_iter().chain([("type".to_owned(), kind.clone())]),
                    )
                };
                self.union(&kinds.iter().map(only).collect::<Vec<_>>(), schema, name, origin)
            }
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
            ("array", _) => Shape::Array(Box::new(match schema.get("items") {
                items
                    if schema.contains_key("prefixItems") || items.is_some_and(Json::is_array) =>
                {
                    self.untyped(&name.with("item"), "its items differ by position")
                }
                Some(items) => self.convert(items, &name.with("item"), None),
                None => Shape::Any,
            })),
            _ => self.object(schema, name, origin),
        }
    }

    fn object(
        &mut self,
        schema: &Map<String, Json>,
        name: &Name,
        origin: Option<&Origin>,
    ) -> Shape {
        let declared = schema.get("properties").and_then(Json::as_object);
        let required: Vec<_> =
            each(schema.get("required")).iter().filter_map(Json::as_str).collect();
        let additional = schema
            .get("additionalProperties")
            .filter(|_| !schema.contains_key("patternProperties"));
        let closed = additional == Some(&Json::Bool(false));
        let whole = Json::Object(schema.clone());
        let named_elsewhere = walk::applying(&whole, &self.schema.json).iter().skip(1).any(|it| {
            it.get("properties").is_some()
                || each(it.get("required"))
                    .iter()
                    .any(|key| whole["properties"].get(key.as_str().unwrap_or_default()).is_none())
        });
        let is_open = additional.is_some_and(|it| !closed && *it != false)
            || ["patternProperties", "minProperties", "dependentRequired", "dependentSchemas"]
                .iter()
                .any(|it| schema.contains_key(*it))
            || named_elsewhere;
        let others = |this: &mut Self| {
            additional.map_or(Shape::Any, |values| this.convert(values, &name.with("value"), None))
        };
        if declared.is_none() && required.is_empty() && !closed {
            return Shape::Map(Box::new(others(self)));
        }

        let id = self.declare(name, schema, Body::Struct(Struct::default()), origin);
        let name = Name::Wanted(self.types.named[id].name.clone());
        let mut properties = declared.cloned().unwrap_or_default();
        for key in &required {
            properties.entry(*key).or_insert(true.into());
        }
        let mut namer = Namer::default();
        let fields = properties.iter().map(|(key, property)| Field {
            key: key.clone(),
            name: namer.unique(field_name(key)),
            doc: walk::description(property, &self.schema.json).map(str::to_owned),
            shape: self.convert(property, &name.with(key), None),
            required: required.contains(&key.as_str()),
            private: false,
        });
        let fields = fields.collect();
        let others = (is_open && !closed).then(|| others(self));
        self.types.named[id].body = Body::Struct(Struct { fields, others, closed });
        Shape::Named(id)
    }

    /// Only strings make a Rust enum. Other constants keep their plain type, and the validator checks them.
    fn enumeration(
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
                let (mut namer, mut seen) = (Namer::default(), HashSet::new());
                let strings = values
                    .iter()
                    .filter_map(|(value, doc)| Some((value.as_str()?, doc)))
                    .filter(|(value, _)| seen.insert(*value));
                let variants = strings.map(|(value, doc)| Variant {
                    name: namer.unique(type_name(value)),
                    doc: doc.map(str::to_owned),
                    value: value.to_owned(),
                });
                Shape::Named(self.declare(name, schema, Body::Enum(variants.collect()), None))
            }
            () if all(Json::is_boolean) => Shape::Bool,
            () if all(Json::is_i64) => Shape::Integer,
            () if all(Json::is_number) => Shape::Number,
            () => self.untyped(name, "its values are not all of one plain type"),
        };
        if nullable { shape.nullable() } else { shape }
    }

    fn union(
        &mut self,
        branches: &[Json],
        schema: &Map<String, Json>,
        name: &Name,
        origin: Option<&Origin>,
    ) -> Shape {
        let mut branches: Vec<_> = branches
            .iter()
            .map(|branch| (branch, walk::flatten(branch, &self.schema.json)))
            .collect();
        if branches
            .extract_if(.., |(_, flat)| flat.get("type").is_some_and(|it| it == "null"))
            .count()
            > 0
        {
            let rest: Vec<_> = branches.into_iter().map(|(branch, _)| branch.clone()).collect();
            return self.union(&rest, schema, &name.inner(), origin).nullable();
        }
        let constants = branches.iter().map(|(_, flat)| {
            Some((flat.get("const")?, flat.get("description").and_then(Json::as_str)))
        });
        match (&branches[..], constants.collect::<Option<Vec<_>>>()) {
            ([(only, _)], _) => return self.convert(only, name, origin),
            (_, Some(constants)) => return self.enumeration(constants, schema, name),
            _ => {}
        }

        let flats: Vec<_> = branches.iter().map(|(_, flat)| flat).collect();
        let Some(labels) = distinguish(&flats, &self.schema.json) else {
            return match flats
                .iter()
                .map(|flat| kind_of(flat))
                .collect::<HashSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()[..]
            {
                [Some("string")] => Shape::String,
                [Some("number")] => Shape::Number,
                _ => {
                    self.untyped(name, "no type or required constant tells its alternatives apart")
                }
            };
        };
        let id = self.declare(name, schema, Body::Union(Vec::new()), origin);
        let (name, mut namer) = (Name::Wanted(self.types.named[id].name.clone()), Namer::default());
        let variants = branches.iter().zip(labels).map(|((branch, _), label)| Variant {
            name: namer.unique(type_name(&label)),
            doc: walk::description(branch, &self.schema.json).map(str::to_owned),
            value: self.convert(branch, &name.with(&label), None),
        });
        let mut variants: Vec<_> = variants.collect();
        // serde would read an array as a struct, so arrays get the first try.
        variants.sort_by_key(|variant| !matches!(variant.value, Shape::Array(_)));
        self.types.named[id].body = Body::Union(variants);
        Shape::Named(id)
    }

    fn declare(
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
        self.types.named.push(NamedType {
            name,
            doc: schema.get("description").and_then(Json::as_str).map(str::to_owned),
            body,
        });
        if let Some(origin) = origin {
            let is_nullable = self.is_nullable(origin);
            self.types.by_origin.insert(
                origin.clone(),
                if is_nullable { Shape::Named(id).nullable() } else { Shape::Named(id) },
            );
        }
        id
    }

    fn is_nullable(&self, origin: &Origin) -> bool {
        let root = &self.schema.json;
        let definition =
            self.references.get(origin).and_then(|reference| root.pointer(&reference[1..]));
        let applied =
            definition.map(|definition| walk::applying(definition, root)).unwrap_or_default();
        applied.iter().any(|schema| each(schema.get("type")).contains(&json!("null")))
    }

    fn untyped(&mut self, name: &Name, why: &str) -> Shape {
        let (Name::Claimed(name) | Name::Wanted(name)) = name;
        self.report.warning(
            Code::UntypedSchema,
            self.schema.span,
            format!("`{name}` is a `serde_json::Value`, because {why}"),
        );
        Shape::Any
    }
}

/// The reference in a schema that adds no structure to it.
fn plain_reference(schema: &Json) -> Option<&str> {
    if ["properties", "required", "items", "enum", "const"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some())
    {
        return None;
    }
    match (schema.get("$ref"), each(schema.get("allOf"))) {
        (Some(reference), []) => reference.as_str(),
        (None, [only]) => plain_reference(only),
        _ => None,
    }
}

/// The one JSON type of a schema's values, with integers as numbers.
fn kind_of(schema: &Map<String, Json>) -> Option<&str> {
    let values = schema.get("const").map_or(each(schema.get("enum")), std::slice::from_ref);
    match schema.get("type") {
        Some(kind) => kind.as_str().map(|kind| if kind == "integer" { "number" } else { kind }),
        None if !values.is_empty() && values.iter().all(Json::is_string) => Some("string"),
        None => schema.contains_key("properties").then_some("object"),
    }
}

/// A different label for each alternative: its type, or for objects the constant in a field that they all require.
fn distinguish(branches: &[&Map<String, Json>], root: &Json) -> Option<Vec<String>> {
    let tag = |branch: &Map<String, Json>, key: &str| {
        let field = walk::flatten(branch.get("properties")?.get(key)?, root);
        let [Json::String(value)] =
            field.get("const").map_or(each(field.get("enum")), std::slice::from_ref)
        else {
            return None;
        };
        each(branch.get("required")).contains(&key.into()).then(|| value.clone())
    };
    let objects: Vec<_> =
        branches.iter().filter(|branch| kind_of(branch) == Some("object")).collect();
    let keys = objects
        .first()
        .filter(|_| objects.len() > 1)
        .and_then(|first| first.get("properties")?.as_object());
    let mut keys = std::iter::once(None).chain(keys.into_iter().flat_map(Map::keys).map(Some));
    keys.find_map(|key| {
        let label = |branch: &&Map<String, Json>| match (kind_of(branch)?, key) {
            ("object", Some(key)) => tag(branch, key),
            (kind, _) => Some(kind.to_owned()),
        };
        let labels: Vec<_> = branches.iter().map(label).collect::<Option<_>>()?;
        (labels.iter().collect::<HashSet<_>>().len() == labels.len()).then_some(labels)
    })
}

/// Whether every value of a schema's shape is valid, integers and floats being in range.
pub(super) fn type_proves(schema: &Json) -> bool {
    let Json::Object(keywords) = schema else { return false };
    let is_string_enum = |value: &Json| {
        each(Some(value)).iter().all(Json::is_string)
            && keywords.get("type").is_none_or(|it| it == "string")
    };
    let is_typed = ["type", "enum", "const"].iter().any(|keyword| keywords.contains_key(*keyword));
    is_typed
        && !(keywords.contains_key("enum") && keywords.contains_key("const"))
        && keywords.iter().all(|(keyword, value)| match keyword.as_str() {
            "type" => value.is_string() && (value != "array" || keywords.contains_key("items")),
            "enum" => is_string_enum(value) && !each(Some(value)).is_empty(),
            "const" => value.is_string() && is_string_enum(value),
            "properties" => {
                value.as_object().is_some_and(|fields| fields.values().all(type_proves))
            }
            "required" => each(Some(value)).iter().all(|key| {
                key.as_str().and_then(|key| keywords.get("properties")?.get(key)).is_some()
            }),
            "items" => type_proves(value),
            "additionalProperties" => *value == false,
            other => other == "$schema" || walk::is_annotation(other),
        })
}
