//! Every draft's words, and OpenAPI's, as those of 2020-12. Nothing after the bundler knows another dialect.

use referencing::Draft;
use serde_json::{Map, Value as Json, json};

use super::walk::{self, is_annotation};

/// The draft that `schema` names, or else `outer`.
pub(super) fn draft_of(schema: &Json, outer: Draft) -> Draft {
    match schema["$schema"].as_str().map(Draft::from_schema_uri) {
        Some(Draft::Unknown) | None => outer,
        Some(draft) => draft,
    }
}

/// Whether a `$ref` has everything beside it ignored, as it has up to draft 7.
pub(super) fn is_lone_reference(schema: &Map<String, Json>, draft: Draft) -> bool {
    matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7)
        && schema.get("$ref").is_some_and(Json::is_string)
}

/// Whether `keyword` still counts beside a lone reference.
pub(super) fn stays_beside_reference(keyword: &str) -> bool {
    matches!(keyword, "$ref" | "$defs" | "nullable") || is_annotation(keyword)
}

/// Rewrites one schema, but not those inside it.
pub(super) fn modernize(schema: &mut Map<String, Json>) {
    // Later drafts write the bound itself where draft 4 and OpenAPI 3.0 have a flag.
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(flag).is_some_and(Json::is_boolean)
            && schema.contains_key(bound)
            && schema.shift_remove(flag) == Some(true.into())
        {
            rename(schema, bound, flag);
        }
    }
    if schema.get("items").is_some_and(Json::is_array) && !schema.contains_key("prefixItems") {
        rename(schema, "items", "prefixItems");
        rename(schema, "additionalItems", "items");
    }
    if schema.get("nullable").is_some_and(Json::is_boolean)
        && schema.shift_remove("nullable") == Some(true.into())
    {
        allow_null(schema);
    }
}

/// Rewrites a whole bundle that is in the draft that it names, as those in older lock files are.
pub(crate) fn modernize_bundle(bundle: &mut Json) {
    let draft = draft_of(bundle, Draft::default());
    walk::change_each(bundle, &mut |schema| {
        if is_lone_reference(schema, draft) {
            schema.retain(|keyword, _| stays_beside_reference(keyword));
        }
        schema.shift_remove("$schema");
        modernize(schema);
    });
}

fn rename(schema: &mut Map<String, Json>, from: &str, to: &str) {
    let value = schema.shift_remove(from);
    schema.extend(value.map(|value| (to.to_owned(), value)));
}

/// OpenAPI's `nullable: true`, which JSON Schema does not know.
fn allow_null(schema: &mut Map<String, Json>) {
    let is_plain = !["$ref", "allOf", "anyOf", "oneOf", "const", "enum"]
        .iter()
        .any(|it| schema.contains_key(*it));
    match schema.get_mut("type").filter(|_| is_plain) {
        Some(Json::Array(types)) => {
            types.extend((!types.contains(&json!("null"))).then(|| json!("null")))
        }
        Some(single) if *single != "null" => *single = json!([single, "null"]),
        _ => {
            let mut inner = std::mem::take(schema);
            schema.extend(inner.shift_remove_entry("description"));
            schema.insert("anyOf".to_owned(), json!([inner, {"type": "null"}]));
        }
    }
}
