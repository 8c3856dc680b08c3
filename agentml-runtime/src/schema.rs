//! Validation against the schemas that a chart embeds.

use std::fmt;
use std::sync::OnceLock;

use jsonschema::{ValidationError, Validator};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::js::{Eval, Fault, MAX_SAFE_INTEGER, Value, exact_integer};

/// A reason names this many faults at most, since a model pays to read it.
const MAX_FAULTS: usize = 5;
/// A longer message is given without the value that it quotes.
const MAX_MESSAGE_BYTES: usize = 240;

/// A self-contained JSON Schema. Its validator is built on first use.
pub struct Schema {
    text: &'static str,
    compiled: OnceLock<(Json, Validator)>,
}

impl Schema {
    /// `text` must be a schema that the compiler has checked.
    pub const fn new(text: &'static str) -> Self {
        Self { text, compiled: OnceLock::new() }
    }

    fn compiled(&self) -> &(Json, Validator) {
        self.compiled.get_or_init(|| {
            let json = serde_json::from_str(self.text).expect("the compiler emits valid JSON");
            let validator = validator(&json).expect("the compiler built this validator too");
            (json, validator)
        })
    }

    pub(crate) fn json(&self) -> &Json {
        &self.compiled().0
    }

    pub(crate) fn accepts(&self, value: &Json) -> bool {
        self.compiled().1.is_valid(value)
    }

    /// Why `value` does not fit, in words for a model or a developer.
    pub(crate) fn explain(&self, value: &Json) -> String {
        self.faults(value, |error| {
            let message = error.to_string();
            if message.len() > MAX_MESSAGE_BYTES { error.masked().to_string() } else { message }
        })
    }

    /// As [`Self::explain`], but quoting no value.
    pub(crate) fn explain_masked(&self, value: &Json) -> String {
        self.faults(value, |error| error.masked().to_string())
    }

    fn faults(&self, value: &Json, describe: impl Fn(&ValidationError<'_>) -> String) -> String {
        let errors = self.compiled().1.iter_errors(value).take(MAX_FAULTS);
        let faults = errors.map(|error| at(error.instance_path().as_str(), &describe(&error)));
        faults.collect::<Vec<_>>().join("; ")
    }

    /// The pointers to the parts of `value` that are at fault.
    #[cfg(feature = "inbox")]
    pub(crate) fn refused_parts(&self, value: &Json) -> Vec<String> {
        let errors = self.compiled().1.iter_errors(value);
        errors.map(|error| error.instance_path().as_str().to_owned()).collect()
    }

    /// Checks a value that is about to be stored in `variable`, and gives it its Rust type.
    pub fn admit<T: DeserializeOwned>(&self, variable: &str, value: &Value) -> Eval<T> {
        let refuse = |reason: &str| {
            Fault::new(format!("the value does not fit the schema of `{variable}`: {reason}"))
        };
        let mut json = value.to_json()?;
        normalize_numbers(&mut json).map_err(|reason| refuse(&reason))?;
        if !self.accepts(&json) {
            return Err(refuse(&self.explain_masked(&json)));
        }
        serde_json::from_value(json).map_err(|_| refuse("it is out of range for its Rust type"))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

pub(crate) fn validator(schema: &Json) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().offline().should_validate_formats(true).build(schema)
}

fn at(pointer: &str, message: &str) -> String {
    if pointer.is_empty() { message.to_owned() } else { format!("at {pointer}: {message}") }
}

/// Writes `4.0` as `4`, since JSON Schema calls it an integer and serde does not, and refuses
/// integers that an expression would round.
pub(crate) fn normalize_numbers(json: &mut Json) -> Result<(), String> {
    match find_unsafe_integer(json) {
        Some(pointer) => Err(at(&pointer, "an integer beyond 2^53 cannot be held exactly")),
        None => Ok(()),
    }
}

fn find_unsafe_integer(json: &mut Json) -> Option<String> {
    match json {
        Json::Number(number) if number.is_f64() => {
            if let Some(integer) = number.as_f64().and_then(exact_integer) {
                *number = integer.into();
            }
            None
        }
        Json::Number(number) => (!number.as_i64().is_some_and(is_safe_integer)).then(String::new),
        Json::Array(items) => (items.iter_mut().enumerate())
            .find_map(|(index, item)| Some(format!("/{index}{}", find_unsafe_integer(item)?))),
        Json::Object(map) => map
            .iter_mut()
            .find_map(|(key, item)| Some(format!("/{key}{}", find_unsafe_integer(item)?))),
        _ => None,
    }
}

/// Whether an expression can hold `integer` exactly.
#[inline]
pub fn is_safe_integer(integer: i64) -> bool {
    (-MAX_SAFE_INTEGER..=MAX_SAFE_INTEGER).contains(&integer)
}

/// The value for an integer variable whose schema has no other constraint.
#[inline]
pub fn admit_integer(variable: &str, number: f64) -> Eval<i64> {
    exact_integer(number).ok_or_else(|| {
        Fault::new(format!("the value for `{variable}` is not an integer below 2^53"))
    })
}
