//! Reading and writing the APIs' JSON, where any field may be missing.

use serde_json::Value as Json;

/// An object of the fields that have a value.
pub(super) fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    let has_value = |value: &Json| match value {
        Json::Array(items) => !items.is_empty(),
        Json::Object(fields) => !fields.is_empty(),
        other => !other.is_null(),
    };
    fields.into_iter().filter(|(_, value)| has_value(value)).collect()
}

pub(super) fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

pub(super) fn of_type<'a>(list: &'a Json, kind: &'a str) -> impl Iterator<Item = &'a Json> {
    items(list).filter(move |item| item["type"] == kind)
}

pub(super) fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Json) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A strict schema and all of its subschemas, each with its depth in nested objects. The root's is 1.
pub(super) fn parts(schema: &Json) -> Vec<(&Json, usize)> {
    let (mut all, mut next) = (vec![(schema, 1)], 0);
    while let Some(&(part, depth)) = all.get(next) {
        let named = ["properties", "$defs"]
            .into_iter()
            .filter_map(|key| part[key].as_object())
            .flat_map(|named| named.values());
        all.extend(
            named
                .map(|inner| (inner, depth + 1))
                .chain(items(&part["anyOf"]).chain(part.get("items")).map(|inner| (inner, depth))),
        );
        next += 1;
    }
    all
}
