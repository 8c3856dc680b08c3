//! Room for the fields that are wanted only sometimes. A strict object is closed, so a model could not
//! write one that it leaves out.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value as Json, json};

use super::merge::{
    BRANCHES, DEPENDENCIES, MAX_HOPS, SOMETIMES, has_conditions, list, merged, target,
};
use crate::value::schema::test_of;

/// The keywords that may name a field, at some depth.
const STRUCTURE: [&str; 7] =
    ["properties", "additionalProperties", "items", "prefixItems", "anyOf", "oneOf", SOMETIMES];

/// `schema` merged with its `$ref` and `allOf`, with an optional field for each that a condition brings.
pub(crate) fn flatten(schema: &Json, root: &Json) -> Map<String, Json> {
    let mut flat = merged(schema, root, MAX_HOPS);
    let mut sometimes = match flat.shift_remove(SOMETIMES) {
        Some(Json::Array(parts)) => parts,
        _ => Vec::new(),
    };
    for keyword in ["patternProperties", "contains"] {
        sometimes.extend(flat.get(keyword).map(|value| json!({keyword: value})));
    }
    if sometimes.is_empty() {
        return flat;
    }
    let parts = with_inner_parts(&sometimes, root);
    let under = |keyword| parts.iter().filter_map(move |part| part.get(keyword));

    let described = descriptions(&parts);
    for (name, schemas) in &described {
        let fields = flat.entry("properties").or_insert(json!({}));
        if fields.get(name).is_none() {
            fields[*name] = any_field(schemas, root);
        } else {
            widen(&mut fields[*name], schemas.iter().copied(), root);
        }
    }
    if let Some(Json::Object(fields)) = flat.get_mut("properties") {
        let patterns = under("patternProperties").flat_map(|it| entries(Some(it)));
        for (pattern, schema) in patterns.filter(|(_, schema)| has_parts(schema)) {
            let may_match = test_of(&json!({"pattern": pattern}));
            for (_, field) in fields.iter_mut().filter(|(name, _)| may_match(&json!(name))) {
                widen(field, [schema], root);
            }
        }
    }
    // On the wire a tuple's items have no places.
    let tuples = under("prefixItems").flat_map(|it| list(Some(it)));
    let items: Vec<_> = under("items").chain(under("contains")).chain(tuples).collect();
    for (keyword, value) in &mut flat {
        match (keyword.as_str(), value) {
            ("prefixItems", Json::Array(first)) => {
                first.iter_mut().for_each(|item| widen(item, items.iter().copied(), root));
            }
            ("items", rest) => widen(rest, items.iter().copied(), root),
            ("additionalProperties", rest) => widen(rest, under("additionalProperties"), root),
            _ => {}
        }
    }
    flat
}

/// What `parts` say of each field that they name. `true` stands for a part that wants any value.
fn descriptions<'a>(parts: &[&'a Json]) -> IndexMap<&'a str, IndexSet<&'a Json>> {
    let mut all: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for &part in parts {
        for (name, field) in entries(part.get("properties")).filter(|it| *it.1 != false) {
            all.entry(name.as_str()).or_default().insert(field);
        }
        // A dependency may be a list of names.
        let required = list(part.get("required").or(Some(part))).filter_map(Json::as_str);
        for name in required.filter(|name| part["properties"].get(name).is_none()) {
            all.entry(name).or_default().insert(&Json::Bool(true));
        }
        for (trigger, _) in dependencies(part) {
            all.entry(trigger).or_default();
        }
    }
    all
}

/// The schema of a field that only conditions describe, any number of which may hold.
fn any_field(schemas: &IndexSet<&Json>, root: &Json) -> Json {
    if schemas.is_empty() || schemas.contains(&Json::Bool(true)) {
        return true.into();
    }
    let mut branches: Vec<_> = schemas.iter().copied().cloned().collect();
    let objects = schemas.iter().filter(|it| merged(it, root, MAX_HOPS).contains_key("properties"));
    let objects: Vec<_> = objects.collect();
    branches.extend((objects.len() > 1).then(|| json!({SOMETIMES: objects})));
    if branches.len() == 1 { branches.remove(0) } else { json!({"anyOf": branches}) }
}

/// Has `schema` leave room for what `others` name inside it, and keeps their limits out of it.
fn widen<'a>(schema: &mut Json, others: impl IntoIterator<Item = &'a Json>, root: &Json) {
    let others = others.into_iter().filter(|other| has_parts(other) && *other != schema);
    let others: IndexSet<_> = others.collect();
    // One with no structure is open, and so has room for anything.
    let has_structure =
        || merged(schema, root, MAX_HOPS).keys().any(|it| STRUCTURE.contains(&&**it));
    if !others.is_empty() && has_structure() {
        *schema = json!({"allOf": [schema], SOMETIMES: Vec::from_iter(others)});
    }
}

/// Whether `schema` may name a field, at any depth.
fn has_parts(schema: &Json) -> bool {
    let others = ["required", "patternProperties", "contains", "$ref", "allOf"];
    STRUCTURE.iter().chain(&others).any(|it| schema.get(it).is_some()) || has_conditions(schema)
}

/// `parts`, and every schema that one of them may apply to the same value.
fn with_inner_parts<'a>(parts: &'a [Json], root: &'a Json) -> Vec<&'a Json> {
    let (mut all, mut seen, mut next) = (Vec::from_iter(parts), HashSet::new(), 0);
    while let Some(&part) = all.get(next) {
        let listed = ["allOf", "anyOf", "oneOf", SOMETIMES].map(|it| list(part.get(it)));
        let branches = BRANCHES.iter().filter_map(|it| part.get(it));
        let inner = (target(part, root).into_iter().chain(listed.into_iter().flatten()))
            .chain(branches)
            .chain(dependencies(part).map(|(_, dependent)| dependent));
        all.extend(inner.filter(|it| seen.insert(std::ptr::from_ref(*it))));
        next += 1;
    }
    all
}

/// Each field that brings a schema or a list of names with it.
fn dependencies(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    DEPENDENCIES.iter().flat_map(|it| entries(schema.get(it)))
}

fn entries(object: Option<&Json>) -> impl Iterator<Item = (&String, &Json)> {
    object.and_then(Json::as_object).into_iter().flatten()
}
