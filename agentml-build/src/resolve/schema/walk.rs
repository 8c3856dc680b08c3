//! Reading a bundled schema. `root` is always the bundle that `schema` is part of.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use super::rust_type;

/// How many schemas may apply to one value through references and combinators.
const MAX_APPLIED: usize = 4096;
/// How long a chain of them may be.
const MAX_CHAIN: usize = 32;

/// The keywords whose schemas apply to the same value as the schema that has them.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "if", "then", "else", "not"];

/// The keywords of which [`flatten`] keeps a second one, since each may name fields or items of its own.
const UNMERGED: [&str; 11] = [
    "anyOf",
    "oneOf",
    "if",
    "then",
    "else",
    "contains",
    "prefixItems",
    "patternProperties",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
];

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
    through(&IN_PLACE, schema, root)
}

/// `schema` merged with its `$ref` and `allOf`. Where they disagree the first wins, which only loosens.
/// An `allOf` is left only for what may name fields and cannot be merged, such as a second `oneOf`.
pub(crate) fn flatten(schema: &Json, root: &Json) -> Map<String, Json> {
    let own = schema
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(keyword, _)| !matches!(keyword.as_str(), "$ref" | "allOf" | "$defs"))
        // A schema that extends another is not of that one's type.
        .filter(|(keyword, _)| *keyword != rust_type::KEYWORD);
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
            ("properties", Json::Object(known), Json::Object(more)) => {
                for (name, field) in more {
                    let both = known
                        .get(&name)
                        .filter(|it| **it != field)
                        .map(|it| serde_json::json!({"allOf": [it, field]}));
                    known.insert(name, both.unwrap_or(field));
                }
            }
            ("items", known, more) if *known != more => {
                *known = serde_json::json!({"allOf": [known.take(), more]});
            }
            ("allOf", Json::Array(known), Json::Array(more)) => known.extend(more),
            (_, known, more) if *known != more && UNMERGED.contains(&keyword.as_str()) => {
                let part = Json::from_iter([(keyword, more)]);
                let rest = merged.entry("allOf").or_insert(Json::Array(Vec::new()));
                rest.as_array_mut().into_iter().for_each(|rest| rest.push(part.clone()));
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

pub(crate) fn without_annotations(schema: &Json) -> Json {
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

/// As [`applying`], without the schemas that only test a value.
pub(crate) fn describing<'a>(schema: &'a Json, root: &'a Json) -> Vec<&'a Json> {
    through(&["allOf", "anyOf", "oneOf"], schema, root)
}

/// `schema`, and every schema that a value must fit to fit it.
pub(crate) fn conjoined<'a>(schema: &'a Json, root: &'a Json) -> Vec<&'a Json> {
    through(&["allOf"], schema, root)
}

fn through<'a>(keywords: &[&str], schema: &'a Json, root: &'a Json) -> Vec<&'a Json> {
    let inner = keywords
        .iter()
        .flat_map(|keyword| each(schema.get(keyword)))
        .chain(referenced(schema, root));
    std::iter::once(schema).chain(inner.flat_map(|inner| through(keywords, inner, root))).collect()
}

/// Every schema in a bundle, with its JSON pointer.
pub(crate) fn subschemas(root: &Json) -> Vec<(String, &Json)> {
    let (mut all, mut next) = (vec![(String::new(), root)], 0);
    while let Some((pointer, schema)) = all.get(next).cloned() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let place = child_pointer(&pointer, keyword);
            match (holds(keyword), value) {
                (Holds::Schemas, Json::Array(items)) => all.extend(
                    items.iter().enumerate().map(|(index, it)| (format!("{place}/{index}"), it)),
                ),
                (Holds::Schemas, inner) => all.push((place, inner)),
                (Holds::NamedSchemas, Json::Object(named)) => {
                    all.extend(named.iter().map(|(name, it)| (child_pointer(&place, name), it)))
                }
                _ => {}
            }
        }
        next += 1;
    }
    all
}

/// Calls `change` on `schema` and then on each schema that is inside it by then.
pub(crate) fn change_each(schema: &mut Json, change: &mut impl FnMut(&mut Map<String, Json>)) {
    let Json::Object(keywords) = schema else { return };
    change(keywords);
    for (keyword, value) in keywords {
        match (holds(keyword), value) {
            (Holds::Schemas, Json::Array(items)) => {
                items.iter_mut().for_each(|item| change_each(item, change));
            }
            (Holds::Schemas, inner) => change_each(inner, change),
            (Holds::NamedSchemas, Json::Object(named)) => {
                named.values_mut().for_each(|inner| change_each(inner, change));
            }
            _ => {}
        }
    }
}

/// Whether `schema` says in so many words that nothing fits it.
pub(crate) fn is_never(schema: &Json) -> bool {
    *schema == false
        || schema["not"] == true
        || schema["not"].as_object().is_some_and(Map::is_empty)
}

/// Each `$ref` in `schema` and the schemas inside it.
pub(crate) fn references(schema: &Json) -> impl Iterator<Item = &str> {
    subschemas(schema).into_iter().filter_map(|(_, inner)| inner.get("$ref")?.as_str())
}

pub(crate) fn child_pointer(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The values of `const` or `enum`.
pub(crate) fn values(schema: &Map<String, Json>) -> Option<&[Json]> {
    schema
        .get("const")
        .map(std::slice::from_ref)
        .or(schema.get("enum").map(|values| each(Some(values))))
}

pub(crate) fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

/// The type that an item of `type` names, with integers as numbers.
pub(crate) fn type_named(name: &Json) -> Option<&'static str> {
    let name = name.as_str().map(|name| if name == "integer" { "number" } else { name })?;
    ["null", "boolean", "number", "string", "array", "object"]
        .into_iter()
        .find(|known| *known == name)
}
