//! Reading a schema together with the schemas that it is composed of.

use serde_json::{Map, Value as Json, json};

/// How far `$ref` and `allOf` are followed in one place. The compiler refuses longer chains.
pub(crate) const MAX_HOPS: usize = 64;

pub(crate) fn target<'a>(schema: &Json, root: &'a Json) -> Option<&'a Json> {
    let through_all_of =
        schema.get("allOf").and_then(Json::as_array).filter(|parts| parts.len() == 1);
    let reference = schema.get("$ref").or_else(|| through_all_of?[0].get("$ref"))?;
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

pub(crate) fn list(value: Option<&Json>) -> impl Iterator<Item = &Json> {
    value.and_then(Json::as_array).into_iter().flatten()
}

/// `schema` merged with its `$ref` and `allOf`. Where they disagree the first wins, which only loosens.
pub(crate) fn flatten(schema: &Json, root: &Json, hops: usize) -> Map<String, Json> {
    let mut merged = schema.as_object().cloned().unwrap_or_default();
    merged.retain(|keyword, _| !matches!(keyword.as_str(), "$ref" | "allOf" | "$defs"));
    let referenced = schema.get("$ref").and_then(|_| target(schema, root));
    for part in referenced.into_iter().chain(list(schema.get("allOf"))).filter(|_| hops > 0) {
        for (keyword, value) in flatten(part, root, hops - 1) {
            match (keyword.as_str(), merged.get_mut(&keyword), value) {
                ("required", Some(Json::Array(names)), Json::Array(more)) => names.extend(more),
                ("properties", Some(Json::Object(fields)), Json::Object(more)) => {
                    for (name, field) in more {
                        let both = fields.get(&name).map(|known| json!({"allOf": [known, field]}));
                        fields.insert(name, both.unwrap_or(field));
                    }
                }
                (_, Some(_), _) => {}
                (_, None, value) => drop(merged.insert(keyword, value)),
            }
        }
    }
    // A closed object must leave room for the fields that are wanted only sometimes.
    let dependent =
        schema.get("dependentSchemas").and_then(Json::as_object).into_iter().flat_map(Map::values);
    for part in ["then", "else"]
        .iter()
        .filter_map(|it| schema.get(it))
        .chain(dependent)
        .filter(|_| hops > 0)
    {
        let part = flatten(part, root, hops - 1);
        let declared = part
            .get("properties")
            .and_then(Json::as_object)
            .into_iter()
            .flatten()
            .map(|(name, field)| (name.as_str(), field));
        for (name, field) in declared.chain(
            list(part.get("required")).filter_map(|name| Some((name.as_str()?, &Json::Bool(true)))),
        ) {
            let fields = merged.entry("properties").or_insert(json!({}));
            // Two branches may describe one field differently.
            fields[name] = match fields.get(name) {
                None => field.clone(),
                Some(known)
                    if known == field
                        || *field == true
                        || schema["properties"].get(name).is_some() =>
                {
                    known.clone()
                }
                Some(known) => json!({"anyOf": [known, field]}),
            };
        }
    }
    merged
}

pub(crate) fn has_type(schema: &Map<String, Json>, name: &str) -> bool {
    schema.get("type").is_some_and(|types| types == name)
        || list(schema.get("type")).any(|it| it == name)
}
