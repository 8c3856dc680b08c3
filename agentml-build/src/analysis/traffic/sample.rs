//! The values that guards are tried on, and how ECMAScript compares them.

use std::cmp::Ordering;
use std::fmt;

use serde_json::Value as Json;

use crate::resolve::code::term::{Kind, Term};

#[derive(Clone, PartialEq)]
pub(super) enum Sample {
    Missing,
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    /// An object, or a text that is not empty and that no guard names.
    Other,
}

impl Sample {
    pub(super) fn of(term: &Term) -> Option<Self> {
        match &term.kind {
            Kind::Undefined => Some(Self::Missing),
            Kind::Unary("-", operand) => Some(Self::Number(-Self::of(operand)?.number()?)),
            _ => term.constant().as_ref().map(Self::from).filter(|sample| *sample != Self::Other),
        }
    }

    pub(super) fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// The types that a value with no schema is likely to have, if it is compared with this.
    pub(super) fn likely_types(&self) -> &'static [&'static str] {
        match self {
            Self::Missing => &["missing", "object"],
            Self::Null => &["null", "object"],
            Self::Bool(_) => &["boolean"],
            Self::Number(_) => &["number"],
            Self::Text(_) | Self::Other => &["string"],
        }
    }

    pub(super) fn is_truthy(&self) -> bool {
        match self {
            Self::Missing | Self::Null => false,
            Self::Bool(value) => *value,
            Self::Number(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::Other => true,
        }
    }

    pub(super) fn order(&self, other: &Self) -> Option<Ordering> {
        let number = if *self == Self::Null { 0.0 } else { self.number()? };
        number.partial_cmp(&other.number()?)
    }

    pub(super) fn compare(&self, operator: &str, other: &Self) -> Option<bool> {
        let is_nullish = |sample: &Self| matches!(sample, Self::Missing | Self::Null);
        let is_equal = match (operator, self, other) {
            ("===" | "!==", ..) => self == other,
            ("==" | "!=", ..) if is_nullish(self) || is_nullish(other) => {
                is_nullish(self) == is_nullish(other)
            }
            ("==" | "!=", ..) if self.likely_types() == other.likely_types() => self == other,
            ("==" | "!=", ..) => return None,
            (_, Self::Missing, _) => return Some(false),
            _ => {
                let order = self.order(other)?;
                return Some(if order.is_eq() {
                    operator.ends_with('=')
                } else {
                    order.is_lt() == operator.starts_with('<')
                });
            }
        };
        Some(is_equal == operator.starts_with('='))
    }
}

impl From<&Json> for Sample {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => number.as_f64().map_or(Self::Other, Self::Number),
            Json::String(text) => Self::Text(text.clone()),
            Json::Array(_) | Json::Object(_) => Self::Other,
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("missing"),
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Other => f.write_str("anything else"),
        }
    }
}
