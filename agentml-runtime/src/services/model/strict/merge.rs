//! Reading a schema together with the schemas that it is composed of.

use serde_json::{Map, Value as Json, json};

/// How far `$ref` and `allOf` are followed in one place. The compiler refuses longer chains.
pub(super) const MAX_HOPS: usize = 64;
/// The keyword, of our own, under which [`merged`] lists the parts that hold only sometimes.
pub(super) const SOMETIMES: &str = "$sometimes";
pub(super) const BRANCHES: [&str; 3] = ["if", "then", "else"];
pub(super) const DEPENDENCIES: [&str; 3] =
    ["dependentSchemas", "dependentRequired", "dependencies"];

pub(crate) fn target<'a>(schema: &Json, root: &'a Json) -> Option<&'a Json> {
    let through_all_of =
        schema.get("allOf").and_then(Json::as_array).filter(|parts| parts.len() == 1);
    let reference = schema.get("$ref").or_else(|| through_all_of?[0].get("$ref"))?;
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

pub(crate) fn list(value: Option<&Json>) -> impl Iterator<Item = &Json> {
    value.and_then(Json::as_array).into_iter().flatten()
}

fn is_condition(keyword: &str) -> bool {
    BRANCHES.contains(&keyword) || DEPENDENCIES.contains(&keyword) || keyword == SOMETIMES
}

pub(super) fn has_conditions(schema: &Json) -> bool {
    schema.as_object().is_some_and(|schema| schema.keys().any(|it| is_condition(it)))
}

/// `schema` merged with its `$ref` and `allOf`. Where they disagree the first wins, which only loosens.
/// A base's `discriminator` stays only if nothing adds to its fields.
pub(super) fn merged(schema: &Json, root: &Json, hops: usize) -> Map<String, Json> {
    let own = schema.as_object().into_iter().flatten();
    let own = own.filter(|(keyword, _)| !matches!(keyword.as_str(), "$ref" | "allOf" | "$defs"));
    let (conditions, mut all): (Map<_, _>, Map<_, _>) =
        own.map(|(keyword, it)| (keyword.clone(), it.clone())).partition(|it| is_condition(&it.0));
    if !conditions.is_empty() {
        all.insert(SOMETIMES.into(), json!([conditions]));
    }
    let mut is_extended = false;
    let referenced = schema.get("$ref").and_then(|_| target(schema, root));
    for part in referenced.into_iter().chain(list(schema.get("allOf"))).filter(|_| hops > 0) {
        for (keyword, value) in merged(part, root, hops - 1) {
            match (keyword.as_str(), all.get_mut(&keyword), value) {
                ("required" | SOMETIMES, Some(Json::Array(known)), Json::Array(more)) => {
                    known.extend(more)
                }
                ("properties", Some(Json::Object(fields)), Json::Object(more)) => {
                    is_extended = true;
                    for (name, field) in more {
                        let both = fields.get(&name).map(|known| json!({"allOf": [known, field]}));
                        fields.insert(name, both.unwrap_or(field));
                    }
                }
                ("patternProperties", Some(Json::Object(known)), Json::Object(more)) => {
                    for (pattern, field) in more {
                        known.entry(pattern).or_insert(field);
                    }
                }
                ("items", Some(items @ Json::Object(_)), more @ Json::Object(_)) => {
                    *items = json!({"allOf": [items.take(), more]});
                }
                (_, Some(_), _) => {}
                (_, None, value) => drop(all.insert(keyword, value)),
            }
        }
    }
    if is_extended && schema.get("discriminator").is_none() {
        all.shift_remove("discriminator");
    }
    all
}

/// One schema for each alternative of the first choice in `schema`, with all that holds beside that choice.
pub(super) fn alternatives(schema: &Json, root: &Json) -> Option<Vec<Json>> {
    let mut choices = Vec::new();
    add_choices(schema, root, MAX_HOPS, &mut choices);
    let (first, others) = choices.split_first()?;
    let mut shared = merged(schema, root, MAX_HOPS);
    shared.retain(|keyword, _| !matches!(keyword.as_str(), "anyOf" | "oneOf" | "discriminator"));
    let has_structure =
        ["type", "properties", "required", "items", SOMETIMES].map(|it| shared.contains_key(it));
    let branches = list(Some(first)).filter(|branch| **branch != false);
    if others.is_empty() && !has_structure.contains(&true) {
        return Some(branches.cloned().collect());
    }
    let beside: Vec<_> = others.iter().map(|branches| json!({"anyOf": branches})).collect();
    let with_rest = |branch: &Json| {
        let parts = [branch.clone(), shared.clone().into()].into_iter().chain(beside.clone());
        json!({"allOf": parts.collect::<Json>()})
    };
    Some(branches.map(with_rest).collect())
}

fn add_choices<'a>(schema: &'a Json, root: &'a Json, hops: usize, found: &mut Vec<&'a Json>) {
    found.extend(["anyOf", "oneOf"].iter().filter_map(|keyword| schema.get(keyword)));
    let referenced = schema.get("$ref").and_then(|_| target(schema, root));
    for part in referenced.into_iter().chain(list(schema.get("allOf"))).filter(|_| hops > 0) {
        add_choices(part, root, hops - 1, found);
    }
}

/// The schemas of a list's first items, and that of the rest.
pub(super) fn item_schemas(schema: &Map<String, Json>) -> (&[Json], &Json) {
    let first = schema.get("prefixItems").and_then(Json::as_array).map_or(&[][..], Vec::as_slice);
    let most = schema.get("maxItems").and_then(Json::as_u64);
    match most.is_some_and(|most| most <= first.len() as u64) && !first.is_empty() {
        true => (first, &Json::Bool(false)),
        false => (first, schema.get("items").unwrap_or(&Json::Bool(true))),
    }
}

/// The schemas that may apply to a field which is not among the `properties`, less `true` and `false`.
pub(super) fn other_field_schemas(schema: &Map<String, Json>) -> impl Iterator<Item = &Json> {
    let patterns = schema.get("patternProperties").and_then(Json::as_object);
    let others = schema.get("additionalProperties").or(schema.get("unevaluatedProperties"));
    patterns.into_iter().flat_map(Map::values).chain(others).filter(|schema| schema.is_object())
}

pub(crate) fn has_type(schema: &Map<String, Json>, name: &str) -> bool {
    schema.get("type").is_some_and(|types| types == name)
        || list(schema.get("type")).any(|it| it == name)
}
