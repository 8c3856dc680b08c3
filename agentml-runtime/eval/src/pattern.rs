//! A value in a file as a pattern: whether data matches it, and whether any data could.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value as Json;

use crate::yaml::{Node, Value, Word, unknown};

/// A bound on the parts of a schema that are looked at for one value, since it may refer to itself.
const MAX_PARTS: usize = 1000;

/// Where `data` first departs from `pattern`, as a JSON pointer.
///
/// An object may have more fields than the pattern, and `null` stands for a field that is absent too.
pub(crate) fn difference(pattern: &Node, data: &Json) -> Option<String> {
    let below = |key: &str, pattern, data| Some(format!("/{key}{}", difference(pattern, data)?));
    let is_same = match (&pattern.value, data) {
        (Value::Map(entries), Json::Object(_)) => {
            return entries.iter().find_map(|(key, own)| below(&key.text, own, &data[&key.text]));
        }
        // That a field of an absent object is absent holds as well.
        (Value::Map(entries), Json::Null) => {
            !entries.is_empty() && entries.iter().all(|(_, own)| difference(own, data).is_none())
        }
        (Value::List(patterns), Json::Array(items)) if patterns.len() == items.len() => {
            let mut pairs = patterns.iter().zip(items).enumerate();
            return pairs.find_map(|(at, (own, item))| below(&at.to_string(), own, item));
        }
        (Value::Number(one, _), Json::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (Value::Number(one, _), Json::Number(other)) => one == other,
        (_, Json::String(text)) => pattern.as_text() == Some(text),
        (Value::Bool(one), Json::Bool(other)) => one == other,
        (Value::Null, Json::Null) => true,
        _ => false,
    };
    (!is_same).then(String::new)
}

/// What is known of the data that a pattern will meet.
pub(crate) struct Shape<'a> {
    /// What has the data, such as "`refund`".
    pub(crate) owner: &'a str,
    /// The data fits one of these. With none, it may be anything.
    pub(crate) schemas: &'a [Json],
    /// The fields that may be said to be absent where no schema lists any. With `None`, any may.
    pub(crate) vocabulary: Option<&'a BTreeSet<String>>,
}

/// A schema, with the one that its references start from.
#[derive(Clone, Copy)]
struct Part<'a> {
    schema: &'a Json,
    root: &'a Json,
}

impl Shape<'_> {
    /// Refuses a pattern with a field, a type or a listed value that the data never has.
    pub(crate) fn admit(&self, pattern: &Node) -> Result<()> {
        self.admit_within(
            pattern,
            self.schemas.iter().map(|root| Part { schema: root, root }).collect(),
        )
    }

    fn admit_within(&self, pattern: &Node, wholes: Vec<Part<'_>>) -> Result<()> {
        // What one alternative leaves open may be anything.
        let parts = alternatives(wholes).unwrap_or_default();
        if let Some(misfit) = self.misfit(pattern, &parts) {
            return Err(pattern.place.error(misfit));
        }
        match &pattern.value {
            Value::List(items) => items.iter().try_for_each(|item| {
                let lists = parts.iter().filter(|part| part.schema.get("prefixItems").is_none());
                self.admit_within(
                    item,
                    lists.filter_map(|part| part.below(&part.schema["items"])).collect(),
                )
            }),
            Value::Map(entries) => {
                entries.iter().try_for_each(|(key, value)| self.admit_field(key, value, &parts))
            }
            _ => Ok(()),
        }
    }

    fn admit_field(&self, key: &Word, value: &Node, parts: &[Part<'_>]) -> Result<()> {
        let listed = parts.iter().filter_map(|part| part.schema["properties"].as_object());
        let listed: BTreeSet<_> = listed.flat_map(|fields| fields.keys()).collect();
        let is_open = listed.is_empty() || parts.iter().any(|part| part.has_other_fields());
        let what = format!("a field of {}", self.owner);
        match self.vocabulary {
            _ if listed.contains(&key.text) => {}
            _ if !is_open => return Err(key.unknown(&what, listed)),
            // A field that is misspelt would always be absent.
            Some(known) if matches!(value.value, Value::Null) && !known.contains(&key.text) => {
                return Err(key.unknown(&what, known));
            }
            _ => {}
        }
        let inner =
            parts.iter().filter_map(|part| part.below(&part.schema["properties"][&key.text]));
        self.admit_within(value, inner.collect())
    }

    /// Why no data that fits one of `parts` is like `pattern`, without a look inside either.
    fn misfit(&self, pattern: &Node, parts: &[Part<'_>]) -> Option<String> {
        let kinds: &[&str] = match &pattern.value {
            Value::Null => return None,
            Value::Bool(_) => &["boolean"],
            Value::Number(number, _) if number.as_f64().is_some_and(|own| own.fract() != 0.0) => {
                &["number", "string"]
            }
            Value::Number(..) => &["integer", "number", "string"],
            Value::Text(_) => &["string"],
            Value::List(_) => &["array"],
            Value::Map(_) => &["object"],
        };
        let admits = |part: &Part<'_>| match (part.values(), each(&part.schema["type"])) {
            ([], [Json::Null]) => true,
            ([], types) => types.iter().any(|own| kinds.iter().any(|kind| own == kind)),
            (values, _) => values.iter().any(|own| difference(pattern, own).is_none()),
        };
        if parts.is_empty() || parts.iter().any(admits) {
            return None;
        }
        let values: Vec<_> =
            parts.iter().flat_map(|part| part.values()).filter_map(Json::as_str).collect();
        Some(match pattern.as_text().filter(|_| !values.is_empty()) {
            Some(text) => unknown(text, &format!("a value that {} has here", self.owner), values),
            None => format!("{} never has {} here", self.owner, pattern.to_json()),
        })
    }
}

impl<'a> Part<'a> {
    fn below(self, schema: &'a Json) -> Option<Self> {
        let root = if schema.get("$id").is_some() { schema } else { self.root };
        (!schema.is_null()).then_some(Self { schema, root })
    }

    fn values(self) -> &'a [Json] {
        let listed = self.schema["enum"].as_array().map_or(&[][..], Vec::as_slice);
        self.schema.get("const").map_or(listed, std::slice::from_ref)
    }

    fn has_other_fields(self) -> bool {
        let is_bare = self.schema["type"] == "object" && self.schema.get("properties").is_none();
        (is_bare && self.branches().next().is_none())
            || self.schema.get("patternProperties").is_some()
            || self.schema.get("additionalProperties").is_some_and(|others| *others != false)
    }

    fn branches(self) -> impl Iterator<Item = Self> {
        let reference = self.schema["$ref"].as_str().and_then(|own| own.strip_prefix('#'));
        let referred = reference.and_then(|pointer| self.root.pointer(pointer));
        let keywords = ["allOf", "anyOf", "oneOf", "then", "else"].into_iter();
        let listed = keywords.flat_map(move |keyword| each(&self.schema[keyword]));
        listed.chain(referred).filter_map(move |schema| self.below(schema))
    }
}

/// All the parts that say something of a value, unless one of the alternatives says nothing.
fn alternatives(mut left: Vec<Part<'_>>) -> Option<Vec<Part<'_>>> {
    let mut found = Vec::new();
    for _ in 0..MAX_PARTS {
        let Some(part) = left.pop() else { return Some(found) };
        let branches = left.len();
        left.extend(part.branches());
        let keywords = ["type", "enum", "const", "properties", "items", "required"];
        if keywords.iter().any(|keyword| part.schema.get(keyword).is_some()) {
            found.push(part);
        } else if left.len() == branches {
            return None;
        }
    }
    None
}

fn each(value: &Json) -> &[Json] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Adds the name of each field that `schema` lists, at any depth.
pub(crate) fn collect_fields(schema: &Json, names: &mut BTreeSet<String>) {
    names.extend(
        schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()),
    );
    match schema {
        Json::Array(parts) => parts.iter().for_each(|part| collect_fields(part, names)),
        Json::Object(parts) => parts.values().for_each(|part| collect_fields(part, names)),
        _ => {}
    }
}
