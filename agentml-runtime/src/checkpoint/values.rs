//! Values as JSON, with tags for what JSON cannot say. `script/save.js` writes the same form.
//!
//! A tag is an object with the key `$`. A value's own key that starts with `$` gets another in front.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::value::js::{Value, exact_integer, number_to_string, string_to_number};

/// With the checkpoint around it, this is within the 128 levels that serde_json reads.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) fn is_shallow(json: &Json) -> bool {
    fn within(json: &Json, depth: usize) -> bool {
        let inner = |json| depth > 0 && within(json, depth - 1);
        match json {
            Json::Array(items) => items.iter().all(inner),
            Json::Object(map) => map.values().all(inner),
            _ => true,
        }
    }
    within(json, MAX_DEPTH)
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) => Some(Arc::as_ptr(items).addr()),
        Value::Object(object) => Some(Arc::as_ptr(object).addr()),
        _ => None,
    }
}

/// Writes values together. An array or object that occurs twice is written once, since `==` can tell.
pub(crate) struct Writer {
    /// Those that occur twice, each with its id once it has been written.
    repeated: HashMap<usize, Option<usize>>,
    next_id: usize,
}

impl Writer {
    pub(crate) fn new<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut occurs_twice, mut pending) = (HashMap::new(), Vec::from_iter(values));
        while let Some(value) = pending.pop() {
            let Some(address) = address(value) else { continue };
            match (
                *occurs_twice.entry(address).and_modify(|twice| *twice = true).or_default(),
                value,
            ) {
                (false, Value::Array(items)) => pending.extend(items.iter()),
                (false, Value::Object(object)) => {
                    pending.extend(object.iter().map(|(_, inner)| inner))
                }
                _ => {}
            }
        }
        let repeated = occurs_twice
            .into_iter()
            .filter_map(|(address, twice)| twice.then_some((address, None)));
        Self { repeated: repeated.collect(), next_id: 0 }
    }

    pub(crate) fn write(&mut self, value: &Value) -> Result<Json, String> {
        self.within(value, MAX_DEPTH)
            .ok_or_else(|| format!("it is nested more than {MAX_DEPTH} deep"))
    }

    fn within(&mut self, value: &Value, depth: usize) -> Option<Json> {
        match address(value).and_then(|address| self.repeated.get_mut(&address)) {
            None => self.plain(value, depth),
            Some(Some(id)) => Some(json!({"$": "same", "id": id})),
            Some(unwritten) => {
                let id = *unwritten.insert(self.next_id);
                self.next_id += 1;
                Some(
                    json!({"$": "shared", "id": id, "value": self.plain(value, depth.checked_sub(1)?)?}),
                )
            }
        }
    }

    fn plain(&mut self, value: &Value, depth: usize) -> Option<Json> {
        let mut inner = |value| self.within(value, depth.checked_sub(1)?);
        Some(match value {
            Value::Undefined => json!({"$": "undefined"}),
            Value::Null => Json::Null,
            Value::Bool(value) => (*value).into(),
            Value::Number(number) if *number == 0.0 && number.is_sign_negative() => {
                json!({"$": "number", "value": "-0"})
            }
            Value::Number(number) if !number.is_finite() => {
                json!({"$": "number", "value": number_to_string(*number)})
            }
            Value::Number(number) => {
                exact_integer(*number).map_or_else(|| (*number).into(), Json::from)
            }
            Value::String(text) => (**text).into(),
            Value::Array(items) => items.iter().map(inner).collect::<Option<_>>()?,
            Value::Object(object) => {
                let escaped = |key: &str| {
                    if key.starts_with('$') { format!("${key}") } else { key.to_owned() }
                };
                object
                    .iter()
                    .map(|(key, value)| Some((escaped(key), inner(value)?)))
                    .collect::<Option<_>>()?
            }
        })
    }
}

/// Reads values in the order that a [`Writer`] wrote them.
#[derive(Default)]
pub(crate) struct Reader {
    shared: HashMap<u64, Value>,
}

impl Reader {
    pub(crate) fn read(&mut self, json: &Json) -> Result<Value, String> {
        let map = match json {
            Json::Object(map) => map,
            Json::Array(items) => {
                return Ok(Value::array(
                    items.iter().map(|item| self.read(item)).collect::<Result<Vec<_>, _>>()?,
                ));
            }
            scalar => return Ok(scalar.into()),
        };
        let id = json["id"].as_u64().unwrap_or_default();
        match map.get("$").map(|tag| tag.as_str().unwrap_or_default()) {
            None => {
                let entries = map.iter().map(|(key, value)| {
                    Ok((key.strip_prefix('$').unwrap_or(key), self.read(value)?))
                });
                Ok(Value::object(entries.collect::<Result<Vec<_>, String>>()?))
            }
            Some("undefined") => Ok(Value::Undefined),
            Some("number") => {
                Ok(string_to_number(json["value"].as_str().unwrap_or_default()).into())
            }
            Some("shared") => self
                .read(&json["value"])
                .inspect(|value| drop(self.shared.insert(id, value.clone()))),
            // Natively, a hole is `undefined`.
            Some("extended") if json["fields"] == json!({}) && json["lock"].is_null() => {
                self.read(&json["value"])
            }
            Some("same") if self.shared.contains_key(&id) => Ok(self.shared[&id].clone()),
            Some(_) => Err("it holds a value that only the script tier has".into()),
        }
    }
}

pub(crate) fn write_one(value: &Value) -> Result<Json, String> {
    Writer::new([value]).write(value)
}

pub(crate) fn read_one(json: &Json) -> Result<Value, String> {
    Reader::default().read(json)
}
