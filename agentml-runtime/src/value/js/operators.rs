//! Operators whose Rust counterparts behave differently.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Eval, Fault, Value, check_length};

/// ToBoolean of a number.
#[inline]
pub fn truthy(number: f64) -> bool {
    number != 0.0 && !number.is_nan()
}

/// ToString of a boolean.
pub fn bool_to_str(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

/// `text.length`
pub fn length(text: &str) -> f64 {
    text.encode_utf16().count() as f64
}

/// Joins the operands of a string `+`, or the parts of a template.
pub fn concat(parts: &[&str]) -> Eval<String> {
    check_length(parts.iter().map(|part| part.len()).sum())?;
    Ok(parts.concat())
}

/// `left + right`
pub fn add(left: &Value, right: &Value) -> Eval<Value> {
    let (left, right) = (left.to_primitive(), right.to_primitive());
    Ok(match (&*left, &*right) {
        (Value::String(_), _) | (_, Value::String(_)) => {
            concat(&[&left.to_text(), &right.to_text()])?.into()
        }
        _ => (left.to_number() + right.to_number()).into(),
    })
}

/// `base ** exponent`
pub fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

/// ToInt32, for the bitwise operators.
pub fn int32(number: f64) -> i32 {
    if number.is_finite() { (number % 4_294_967_296.0) as i64 as i32 } else { 0 }
}

/// `left === right`
pub fn strict_equals(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Undefined, Value::Undefined) | (Value::Null, Value::Null) => true,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Number(left), Value::Number(right)) => left == right,
        (Value::String(left), Value::String(right)) => left == right,
        (Value::Array(left), Value::Array(right)) => Arc::ptr_eq(left, right),
        (Value::Object(left), Value::Object(right)) => Arc::ptr_eq(left, right),
        _ => false,
    }
}

/// `left == right`
pub fn loose_equals(left: &Value, right: &Value) -> bool {
    if left.is_nullish() || right.is_nullish() {
        return left.is_nullish() && right.is_nullish();
    }
    if left.is_object() && right.is_object() {
        return strict_equals(left, right);
    }
    compare(left, right) == Some(Ordering::Equal)
}

/// The order behind `<`, `<=`, `>` and `>=`. None of them holds where there is none.
pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (&*left.to_primitive(), &*right.to_primitive()) {
        (Value::String(left), Value::String(right)) => {
            Some(left.encode_utf16().cmp(right.encode_utf16()))
        }
        (left, right) => left.to_number().partial_cmp(&right.to_number()),
    }
}

/// `key in object`
pub fn has(key: &Value, object: &Value) -> Eval<bool> {
    if !object.is_object() {
        return Err(Fault::new("the right side of `in` is not an object"));
    }
    Ok(object.own(&key.to_text()).is_some())
}

/// `[...value]`
pub fn spread_items(value: &Value) -> Eval<Vec<Value>> {
    match value {
        Value::Array(items) => Ok(items.to_vec()),
        Value::String(text) => Ok(text.chars().map(|letter| letter.to_string().into()).collect()),
        other => Err(Fault::new(format!("cannot spread {}", other.type_of()))),
    }
}

/// `{...value}`
pub fn spread_properties(value: &Value) -> Vec<(String, Value)> {
    value.entries()
}

/// Reads `key` through a payload field that may be absent.
#[inline]
pub fn present<'a, T>(field: &'a Option<T>, key: &str) -> Eval<&'a T> {
    field.as_ref().ok_or_else(|| Fault::new(format!("cannot read `{key}` of undefined")))
}
