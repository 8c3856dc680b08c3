//! Reading a bundled schema. `root` is always the bundle that `schema` is part of.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

/// How many schemas may apply to one value through references and combinators.
const MAX_APPLIED: usize = 4096;
/// How long a chain of them may be.
const MAX_CHAIN: usize = 32;

/// The keywords whose schemas apply to the same value as the schema that has them.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "if", "then", "else", "not"];

/// What a keyword's value is.
pub(crate) enum Holds {
    /// One schema or a list of them.
    Schemas,
    NamedSchemas,
    Other,
}

pub(crate) fn holds(keyword: &str) -> Holds {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs" => {
            Holds::NamedSchemas
        }
        "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties" => Holds::Schemas,
        "unevaluatedProperties" | "propertyNames" | "contentSchema" => Holds::Schemas,
        _ if IN_PLACE.contains(&keyword) => Holds::Schemas,
        _ => Holds::Other,
    }
}

pub(crate) fn is_annotation(keyword: &str) -> bool {
    matches!(
        keyword,
        "description"
            | "title"
            | "examples"
            | "example"
            | "default"
            | "$comment"
            | "deprecated"
            | "readOnly"
            | "writeOnly"
    ) || keyword.starts_with("x-")
}

/// A list's items, or a single value as one item.
pub(crate) fn each(value: Option<&Json>) -> &[Json] {
    match value {
        Some(Json::Array(items)) => items,
        single => single.map(std::slice::from_ref).unwrap_or_default(),
    }
}

pub(crate) fn referenced<'a>(schema: &Json, root: &'a Json) -> Option<&'a Json> {
    root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
}

pub(crate) fn description<'a>(schema: &'a Json, root: &'a Json) -> Option<&'a str> {
    let own = schema.get("description").and_then(Json::as_str);
    own.or_else(|| description(referenced(schema, root)?, root))
}

/// `schema`, and every schema that may apply to the same value through it.
pub(crate) fn applying<'a>(schema: &'a Json, root: &'a Json) -> Vec<&'a Json> {
    let inner = IN_PLACE
        .iter()
        .flat_map(|keyword| each(schema.get(keyword)))
        .chain(referenced(schema, root));
    std::iter::once(schema).chain(inner.flat_map(|inner| applying(inner, root))).collect()
}

/// `schema` merged with its `$ref` and `allOf`. Where they disagree the first wins, which only loosens.
pub(crate) fn flatten(schema: &Json, root: &Json) -> Map<String, Json> {
    let own =
        schema.as_object().into_iter().flatten().filter(|(keyword, _)| {
            !matches!(keyword.as_str(), "$ref" | "allOf" | "$defs" | "$schema")
        });
    let mut merged: Map<_, _> =
        own.map(|(keyword, value)| (keyword.clone(), value.clone())).collect();
    let parts = referenced(schema, root).into_iter().chain(each(schema.get("allOf")));
    for (keyword, value) in parts.flat_map(|part| flatten(part, root)) {
        let Some(known) = merged.get_mut(&keyword) else {
            merged.insert(keyword, value);
            continue;
        };
        match (keyword.as_str(), known, value) {
            ("required", Json::Array(known), Json::Array(more)) => known.extend(more),
            ("properties", Json::Object(known), Json::Object(mut more)) => {
                more.retain(|name, _| !known.contains_key(name));
                known.append(&mut more);
            }
            _ => {}
        }
    }
    merged
}

/// Fails with the reference of a definition that a validator would follow for ever, or for too long.
pub(super) fn check_progress(root: &Json) -> Result<(), String> {
    fn count(schema: &Json, root: &Json, depth: usize, total: &mut usize) -> bool {
        *total += 1;
        let mut inner = IN_PLACE
            .iter()
            .flat_map(|keyword| each(schema.get(keyword)))
            .chain(referenced(schema, root));
        depth < MAX_CHAIN
            && *total < MAX_APPLIED
            && inner.all(|inner| count(inner, root, depth + 1, total))
    }

    let definitions = root.get("$defs").and_then(Json::as_object).into_iter().flatten();
    let mut all = definitions
        .map(|(name, schema)| (format!("#/$defs/{name}"), schema))
        .chain([("#".to_owned(), root)]);
    all.find(|(_, schema)| !count(schema, root, 0, &mut 0))
        .map_or(Ok(()), |(reference, _)| Err(reference))
}

pub(super) fn without_annotations(schema: &Json) -> Json {
    match schema {
        Json::Array(schemas) => schemas.iter().map(without_annotations).collect(),
        Json::Object(keywords) => keywords
            .iter()
            .filter(|(keyword, _)| !is_annotation(keyword))
            .map(|(keyword, value)| match (holds(keyword), value) {
                (Holds::Schemas, inner) => (keyword, without_annotations(inner)),
                (Holds::NamedSchemas, Json::Object(named)) => (
                    keyword,
                    named.iter().map(|(name, it)| (name, without_annotations(it))).collect(),
                ),
                (_, Json::Array(unordered))
                    if matches!(keyword.as_str(), "required" | "enum" | "type") =>
                {
                    let mut sorted = unordered.clone();
                    sorted.sort_by_cached_key(Json::to_string);
                    (keyword, sorted.into())
                }
                (_, other) => (keyword, other.clone()),
            })
            .collect(),
        other => other.clone(),
    }
}

/// What a schema says of a value's members.
pub(crate) enum Members<'a> {
    /// It may have any.
    Open,
    /// It names these, each with the schemas that it gives for it.
    Named(HashMap<&'a str, Vec<&'a Json>>),
}

pub(crate) fn members<'a>(schemas: &[&'a Json], root: &'a Json) -> Members<'a> {
    let applied: Vec<_> = schemas.iter().flat_map(|schema| applying(schema, root)).collect();
    let has_type = |name: &str| {
        applied.iter().any(|schema| each(schema.get("type")).iter().any(|it| it == name))
    };
    let mut named: HashMap<_, Vec<_>> = HashMap::new();
    for schema in &applied {
        if schema.get("patternProperties").is_some()
            || schema.get("additionalProperties").is_some_and(|it| *it != false)
        {
            return Members::Open;
        }
        for (name, inner) in
            schema.get("properties").and_then(Json::as_object).into_iter().flatten()
        {
            named.entry(name.as_str()).or_default().push(inner);
        }
        for name in each(schema.get("required")).iter().filter_map(Json::as_str) {
            named.entry(name).or_default();
        }
    }
    let is_typed = applied.iter().any(|schema| schema.get("type").is_some());
    let is_closed = applied.iter().any(|schema| schema.get("additionalProperties").is_some());
    if named.is_empty() && !is_closed && (has_type("object") || !is_typed) {
        return Members::Open;
    }
    if has_type("string") || has_type("array") {
        named.entry("length").or_default();
    }
    Members::Named(named)
}
