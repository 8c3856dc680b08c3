//! Whether a Rust type says all that its schema does.

use serde_json::Value as Json;

use crate::resolve::schema::walk::{self, each};

/// Whether every value of a schema's shape is valid, integers and floats being in range.
pub(in crate::lower) fn type_proves(schema: &Json) -> bool {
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
            other => walk::is_annotation(other),
        })
}
