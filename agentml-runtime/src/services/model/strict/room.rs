//! Room for the fields that are wanted only sometimes. A strict object is closed, so a model could not
//! write one that it leaves out.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value as Json, json};

use super::merge::{MAX_HOPS, SOMETIMES, conditional_parts, list, merged, target};
use crate::value::schema::may_fit;

/// `schema` merged with its `$ref` and `allOf`, with an optional field for each that a condition brings.
pub(crate) fn flatten(schema: &Json, root: &Json) -> Map<String, Json> {
    let mut flat = merged(schema, root, MAX_HOPS);
    let sometimes = flat.shift_remove(SOMETIMES);
    let parts = with_inner_parts(list(sometimes.as_ref()), root);

    let mut described: IndexMap<String, IndexSet<Json>> = IndexMap::new();
    for part in &parts {
        for (name, field) in entries(part.get("properties")) {
            described.entry(name.clone()).or_default().insert(field.clone());
        }
        // A dependency may be a list of names.
        for name in list(part.get("required").or(Some(part))).filter_map(Json::as_str) {
            described.entry(name.to_owned()).or_default();
        }
    }
    for (pattern, field) in entries(flat.get("patternProperties")).filter(|it| has_parts(it.1)) {
        let names = entries(flat.get("properties")).map(|(name, _)| name);
        for name in names.filter(|name| may_fit(&json!({"pattern": pattern}), &json!(name))) {
            described.entry(name.clone()).or_default().insert(field.clone());
        }
    }
    for (name, descriptions) in described {
        let field = &mut flat.entry("properties").or_insert(json!({}))[name];
        if field.is_null() {
            *field = match descriptions.len() {
                0 => true.into(),
                1 => descriptions[0].clone(),
                _ => json!({"anyOf": Vec::from_iter(&descriptions)}),
            };
        }
        widen(field, &descriptions);
    }
    if let Some(items) = flat.get_mut("items") {
        widen(items, parts.iter().filter_map(|part| part.get("items")));
    }
    flat
}

/// Has `schema` leave room for what `others` name inside it, and keeps their limits out of it.
fn widen<'a>(schema: &mut Json, others: impl IntoIterator<Item = &'a Json>) {
    let others = others.into_iter().filter(|other| has_parts(other) && *other != schema);
    let others: Vec<_> = others.collect();
    if schema.is_object() && !others.is_empty() {
        *schema = json!({"allOf": [schema], SOMETIMES: others});
    }
}

/// Whether `schema` may name a field, at any depth.
fn has_parts(schema: &Json) -> bool {
    let keywords = ["properties", "required", "items", "$ref", "allOf", "anyOf", "oneOf"];
    keywords.iter().any(|it| schema.get(it).is_some()) || conditional_parts(schema).next().is_some()
}

/// `parts`, and every schema that one of them may apply to the same value.
fn with_inner_parts<'a>(parts: impl Iterator<Item = &'a Json>, root: &'a Json) -> Vec<&'a Json> {
    let (mut all, mut seen, mut next) = (Vec::from_iter(parts), HashSet::new(), 0);
    while let Some(&part) = all.get(next) {
        let listed = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|it| list(part.get(it)));
        let inner = target(part, root).into_iter().chain(listed).chain(conditional_parts(part));
        all.extend(inner.filter(|it| seen.insert(std::ptr::from_ref(*it))));
        next += 1;
    }
    all
}

fn entries(object: Option<&Json>) -> impl Iterator<Item = (&String, &Json)> {
    object.and_then(Json::as_object).into_iter().flatten()
}
