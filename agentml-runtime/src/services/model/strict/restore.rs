//! The way back from the strict form, in which `null` stands for an absent field.

use serde_json::{Map, Value as Json};

use super::merge::{MAX_HOPS, flatten, has_type, list};

/// The plain schemas that `schema` is a choice between, each with the root that it belongs to.
fn alternatives<'a>(
    schema: &Json,
    root: &'a Json,
    hops: usize,
    found: &mut Vec<(Map<String, Json>, &'a Json)>,
) {
    let schema = flatten(schema, root, hops);
    let branches = schema.get("anyOf").or(schema.get("oneOf"));
    for branch in list(branches).filter(|_| hops > 0) {
        alternatives(branch, root, hops - 1, found);
    }
    if branches.is_none() || schema.contains_key("properties") {
        found.push((schema, root));
    }
}

/// Removes each `null` of a field that its schemas declare, leave optional and do not let be `null`.
pub(super) fn drop_placeholders(value: &mut Json, schemas: &[(&Json, &Json)]) {
    let expand = |schemas: &[(&Json, &'_ Json)]| {
        let mut found = Vec::new();
        schemas.iter().for_each(|(schema, root)| alternatives(schema, root, MAX_HOPS, &mut found));
        found.into_iter().map(|(schema, _)| schema).collect::<Vec<_>>()
    };
    let mut candidates = Vec::new();
    schemas.iter().for_each(|(schema, root)| alternatives(schema, root, MAX_HOPS, &mut candidates));
    match value {
        Json::Array(items) => {
            let schemas: Vec<_> = candidates
                .iter()
                .filter_map(|(schema, root)| Some((schema.get("items")?, *root)))
                .collect();
            items.iter_mut().for_each(|item| drop_placeholders(item, &schemas));
        }
        Json::Object(object) => object.retain(|name, field| {
            let declaring = candidates.iter().filter_map(|(schema, root)| {
                let declared = schema.get("properties").and_then(|fields| fields.get(name));
                Some((
                    declared.or(schema.get("additionalProperties").filter(|it| it.is_object()))?,
                    *root,
                ))
            });
            let schemas: Vec<_> = declaring.collect();
            drop_placeholders(field, &schemas);
            let optional = candidates
                .iter()
                .any(|(schema, _)| !list(schema.get("required")).any(|it| it == name));
            let is_placeholder = field.is_null() && optional && !schemas.is_empty();
            !is_placeholder || expand(&schemas).iter().any(allows_null)
        }),
        _ => {}
    }
}

fn allows_null(schema: &Map<String, Json>) -> bool {
    match (schema.get("const"), schema.get("enum")) {
        (Some(constant), _) => constant.is_null(),
        (_, values @ Some(_)) => list(values).any(Json::is_null),
        _ => has_type(schema, "null"),
    }
}

pub(super) fn has_null(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(has_null),
        Json::Object(object) => object.values().any(has_null),
        other => other.is_null(),
    }
}
