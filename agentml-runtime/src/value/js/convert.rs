//! The abstract operations ToBoolean, ToNumber, ToString and ToPrimitive.

use std::borrow::Cow;

use super::{Value, number_to_string, operators, string_to_number};

impl Value {
    /// ToBoolean.
    pub fn truthy(&self) -> bool {
        match self {
            Self::Undefined | Self::Null => false,
            Self::Bool(value) => *value,
            Self::Number(value) => operators::truthy(*value),
            Self::String(text) => !text.is_empty(),
            Self::Array(_) | Self::Object(_) => true,
        }
    }

    /// ToNumber.
    pub fn to_number(&self) -> f64 {
        match self {
            Self::Undefined => f64::NAN,
            Self::Null => 0.0,
            Self::Bool(value) => f64::from(*value),
            Self::Number(value) => *value,
            Self::String(_) | Self::Array(_) | Self::Object(_) => string_to_number(&self.to_text()),
        }
    }

    /// ToString.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Undefined => "undefined".into(),
            Self::Null => "null".into(),
            Self::Bool(value) => operators::bool_to_str(*value).into(),
            Self::Number(value) => number_to_string(*value).into(),
            Self::String(text) => Cow::Borrowed(text),
            Self::Array(items) => join_parts(items).join(",").into(),
            Self::Object(_) => "[object Object]".into(),
        }
    }

    /// The `typeof` operator.
    pub fn type_of(&self) -> &'static str {
        match self {
            Self::Undefined => "undefined",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Null | Self::Array(_) | Self::Object(_) => "object",
        }
    }

    /// Text for a reader: a string as it is, an array or object as JSON.
    pub fn display(&self) -> String {
        match self {
            Self::Array(_) | Self::Object(_) => match self.to_json() {
                Ok(json) => json.to_string(),
                Err(fault) => format!("({})", fault.message()),
            },
            primitive => primitive.to_text().into_owned(),
        }
    }

    pub(super) fn is_object(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub(super) fn to_primitive(&self) -> Cow<'_, Value> {
        if self.is_object() {
            Cow::Owned(Value::from(&*self.to_text()))
        } else {
            Cow::Borrowed(self)
        }
    }

    /// ToIntegerOrInfinity.
    pub(super) fn to_integer(&self) -> f64 {
        let number = self.to_number();
        if number.is_nan() { 0.0 } else { number.trunc() + 0.0 }
    }
}

/// The strings that `Array.prototype.join` puts separators between.
pub(super) fn join_parts(items: &[Value]) -> Vec<Cow<'_, str>> {
    items.iter().map(|item| if item.is_nullish() { "".into() } else { item.to_text() }).collect()
}

/// White space and line terminators, which differ from Unicode's in two characters.
pub(super) fn is_space(character: char) -> bool {
    character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}')
}
