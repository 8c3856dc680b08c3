//! What any JSON must meet before a schema or an expression sees it.

use serde_json::Value as Json;

use super::js::{MAX_DEPTH, exact_integer};
use super::schema::{at, is_safe_integer};

pub(crate) const MAX_BYTES: usize = 16 << 20;

enum Flaw {
    TooDeep,
    TooLarge,
    /// With the pointer to it.
    UnsafeInteger(String),
}

/// Writes `4.0` as `4`, since JSON Schema calls it an integer and serde does not. It refuses integers that
/// an expression would round, and a value that is too deep or too large.
pub(crate) fn normalize(json: &mut Json) -> Result<(), String> {
    normalize_within(json, MAX_BYTES).map_err(|flaw| match &flaw {
        Flaw::UnsafeInteger(pointer) => at(pointer, &flaw.reason()),
        _ => flaw.reason(),
    })
}

/// As [`normalize`], but its reason quotes no key.
pub(crate) fn normalize_privately(json: &mut Json) -> Result<(), String> {
    normalize_within(json, MAX_BYTES).map_err(|flaw| flaw.reason())
}

/// As [`normalize_privately`], but of any size: whatever a variable has come to hold must be restored.
pub(crate) fn normalize_variable(json: &mut Json) -> Result<(), String> {
    normalize_within(json, usize::MAX).map_err(|flaw| flaw.reason())
}

fn normalize_within(json: &mut Json, mut room: usize) -> Result<(), Flaw> {
    walk(json, 0, &mut room).inspect_err(|_| dismantle(json.take()))
}

/// No more than the length of its shortest text.
pub(crate) fn size(json: &Json) -> usize {
    1 + match json {
        Json::String(text) => text.len(),
        Json::Array(items) => items.iter().map(size).sum(),
        Json::Object(map) => map.iter().map(|(key, item)| key.len() + size(item)).sum(),
        _ => 0,
    }
}

fn walk(json: &mut Json, depth: usize, room: &mut usize) -> Result<(), Flaw> {
    *room = room.checked_sub(1 + json.as_str().map_or(0, str::len)).ok_or(Flaw::TooLarge)?;
    match json {
        Json::Number(number) if number.is_f64() => {
            if let Some(integer) = number.as_f64().and_then(exact_integer) {
                *number = integer.into();
            }
            Ok(())
        }
        Json::Number(number) if !number.as_i64().is_some_and(is_safe_integer) => {
            Err(Flaw::UnsafeInteger(String::new()))
        }
        Json::Array(_) | Json::Object(_) if depth == MAX_DEPTH => Err(Flaw::TooDeep),
        Json::Array(items) => (items.iter_mut().enumerate()).try_for_each(|(index, item)| {
            walk(item, depth + 1, room).map_err(|flaw| flaw.under(index))
        }),
        Json::Object(map) => map.iter_mut().try_for_each(|(key, item)| {
            *room = room.saturating_sub(key.len());
            walk(item, depth + 1, room).map_err(|flaw| flaw.under(key))
        }),
        _ => Ok(()),
    }
}

impl Flaw {
    fn reason(&self) -> String {
        match self {
            Self::TooDeep => format!("it is nested more than {MAX_DEPTH} deep"),
            Self::TooLarge => format!("it is larger than {MAX_BYTES} bytes"),
            Self::UnsafeInteger(_) => "an integer beyond 2^53 cannot be held exactly".to_owned(),
        }
    }

    fn under(self, key: impl std::fmt::Display) -> Self {
        match self {
            Self::UnsafeInteger(pointer) => Self::UnsafeInteger(format!("/{key}{pointer}")),
            other => other,
        }
    }
}

/// Drops a value of any depth without recursion.
pub(crate) fn dismantle(json: Json) {
    let mut parts = vec![json];
    while let Some(part) = parts.pop() {
        match part {
            Json::Array(items) => parts.extend(items),
            Json::Object(map) => parts.extend(map.into_values()),
            _ => {}
        }
    }
}
