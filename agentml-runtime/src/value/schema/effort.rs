//! Whether a value can be checked, and its faults listed, at a small cost.
//!
//! The validator decides validity quickly. To say why, it builds an error for every part under every
//! alternative, and a recursive schema makes that exponential in the value's depth.

use std::collections::HashSet;
use std::ptr;

use serde_json::{Map, Value as Json};

use super::patterns::backtracks;
use crate::value::payload;

/// The most pairs of a subschema and a part of the value.
const MAX_VISITS: usize = 50_000;
/// An error under an alternative keeps a copy of its part. This much of one counts as a visit.
const BYTES_PER_VISIT: usize = 256;

/// The size up to which a value needs no count. With no `$ref`, a subschema meets a part once at most.
pub(super) fn surely_modest_size(schema: &str) -> usize {
    if schema.contains("$ref") { 0 } else { (MAX_VISITS / schema.len()).min(BYTES_PER_VISIT) }
}

/// Counts every visit that the validator could make, until there are too many.
pub(super) fn is_modest(root: &Json, value: &Json) -> bool {
    let mut pending = vec![(root, value, false)];
    let mut visits = 0;
    while let Some((schema, value, copied)) = pending.pop() {
        visits += 1 + if copied { payload::size(value) / BYTES_PER_VISIT } else { 0 };
        for (keyword, argument) in schema.as_object().into_iter().flatten() {
            let copied = copied || matches!(keyword.as_str(), "anyOf" | "oneOf");
            let applied = applied(root, keyword, argument, value).take(MAX_VISITS);
            pending.extend(applied.map(|(schema, part)| (schema, part, copied)));
        }
        if visits + pending.len() > MAX_VISITS {
            return false;
        }
    }
    true
}

/// Whether the strings and keys that a backtracking pattern may meet have `most` bytes at most.
pub(super) fn backtracks_within(root: &Json, value: &Json, most: usize) -> bool {
    let (mut counted, mut bytes) = (HashSet::new(), 0);
    meetings(root, value).all(|(schema, part)| {
        let mut of_keys = schema["patternProperties"].as_object().into_iter().flat_map(Map::keys);
        let met = match part {
            Json::String(text) if schema["pattern"].as_str().is_some_and(backtracks) => text.len(),
            Json::Object(object)
                if schema.get("propertyNames").is_some() || of_keys.any(|it| backtracks(it)) =>
            {
                object.keys().map(String::len).sum()
            }
            _ => 0,
        };
        bytes += if met > 0 && counted.insert(ptr::from_ref(part)) { met } else { 0 };
        bytes <= most
    })
}

/// Each subschema with each part of `value` that it may be applied to.
pub(super) fn meetings<'a>(
    root: &'a Json,
    value: &'a Json,
) -> impl Iterator<Item = (&'a Json, &'a Json)> {
    let (mut pending, mut seen) = (vec![(root, value)], HashSet::new());
    std::iter::from_fn(move || {
        let (schema, value) = pending.pop()?;
        for (keyword, argument) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                // Only a reference can lead to one pair by two ways.
                ("$ref", _) if !seen.insert((argument.as_str(), ptr::from_ref(value))) => {}
                ("not", _) => pending.push((argument, value)),
                ("contains", _) => pending.extend(members(value).map(|item| (argument, item))),
                ("propertyNames", _) => {}
                ("additionalProperties", Json::Object(object)) => {
                    let others =
                        object.iter().filter(|(key, _)| schema["properties"].get(key).is_none());
                    pending.extend(others.map(|(_, field)| (argument, field)));
                }
                _ => pending.extend(applied(root, keyword, argument, value)),
            }
        }
        Some((schema, value))
    })
}

type Values<'a, T = &'a Json> = Box<dyn Iterator<Item = T> + 'a>;

/// The subschemas that a keyword may apply, each with the part of `value` that it gets.
fn applied<'a>(
    root: &'a Json,
    keyword: &str,
    argument: &'a Json,
    value: &'a Json,
) -> Values<'a, (&'a Json, &'a Json)> {
    let whole = move |schema| (schema, value);
    let with_parts = move |schema| members(value).map(move |part| (schema, part));
    match (keyword, argument) {
        ("$ref", Json::String(target)) => {
            let target = target.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
            Box::new(target.map(whole).into_iter())
        }
        ("allOf" | "anyOf" | "oneOf" | "dependentSchemas" | "dependencies", _) => {
            Box::new(members(argument).map(whole))
        }
        ("if" | "then" | "else", _) => Box::new([whole(argument)].into_iter()),
        ("properties", Json::Object(named)) => {
            Box::new(named.iter().filter_map(|(name, schema)| Some((schema, value.get(name)?))))
        }
        ("prefixItems", Json::Array(schemas)) => Box::new(schemas.iter().zip(members(value))),
        ("patternProperties", _) => Box::new(members(argument).flat_map(with_parts)),
        (
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames",
            _,
        ) => Box::new(with_parts(argument)),
        _ => Box::new(std::iter::empty()),
    }
}

fn members(json: &Json) -> Values<'_> {
    match json {
        Json::Object(map) => Box::new(map.values()),
        other => Box::new(other.as_array().into_iter().flatten()),
    }
}
