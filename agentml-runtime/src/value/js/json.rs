//! Conversion between values and JSON.

use std::fmt;

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::{Eval, Fault, MAX_DEPTH, MAX_SAFE_INTEGER, Value};

impl Value {
    /// The value of a JSON text that the compiler wrote.
    pub fn constant(json: &str) -> Self {
        Self::from(&serde_json::from_str::<Json>(json).expect("the compiler emits valid JSON"))
    }

    /// The JSON that `JSON.stringify` would write, with `null` for `undefined`.
    pub fn to_json(&self) -> Eval<Json> {
        // A scalar at the bottom takes a level too.
        self.to_json_within(MAX_DEPTH + 1)
    }

    fn to_json_within(&self, depth: usize) -> Eval<Json> {
        let Some(depth) = depth.checked_sub(1) else {
            return Err(Fault::new(format!("a value is nested more than {MAX_DEPTH} deep")));
        };
        Ok(match self {
            Self::Undefined | Self::Null => Json::Null,
            Self::Bool(value) => Json::Bool(*value),
            Self::Number(number) => match exact_integer(*number) {
                Some(integer) => integer.into(),
                None => (*number).into(),
            },
            Self::String(text) => Json::String(text.to_string()),
            Self::Array(items) => {
                items.iter().map(|item| item.to_json_within(depth)).collect::<Eval<_>>()?
            }
            Self::Object(object) => object
                .iter()
                .filter(|(_, value)| !matches!(value, Self::Undefined))
                .map(|(key, value)| Ok((key, value.to_json_within(depth)?)))
                .collect::<Eval<_>>()?,
        })
    }
}

/// `number` as an integer, if it is one and is safe.
pub(crate) fn exact_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER as f64).then_some(number as i64)
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::array(items.iter().map(Self::from)),
            Json::Object(map) => Self::object(map.iter().map(|(key, value)| (key, value.into()))),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().map_err(|fault| S::Error::custom(fault.message()))?.serialize(serializer)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String(text) => text.fmt(f),
            other => f.write_str(&other.display()),
        }
    }
}

/// Writes numbers as ECMAScript does, and indents by `gap` unless that is empty.
pub(super) fn stringify(json: &Json, gap: &str, depth: usize, out: &mut String) {
    let (brackets, entries): (_, Vec<_>) = match json {
        Json::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Json::Object(map) => {
            (['{', '}'], map.iter().map(|(key, item)| (Some(key), item)).collect())
        }
        Json::Number(_) => return out.push_str(&Value::from(json).to_text()),
        other => return out.push_str(&other.to_string()),
    };
    let new_line = |depth: usize, out: &mut String| {
        if !gap.is_empty() {
            out.push('\n');
            out.push_str(&gap.repeat(depth));
        }
    };
    out.push(brackets[0]);
    for (position, (key, item)) in entries.iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        new_line(depth + 1, out);
        if let Some(key) = key {
            out.push_str(&Json::from(key.as_str()).to_string());
            out.push_str(if gap.is_empty() { ":" } else { ": " });
        }
        stringify(item, gap, depth + 1, out);
    }
    if !entries.is_empty() {
        new_line(depth, out);
    }
    out.push(brackets[1]);
}
