//! Global functions, and those of `Math`, `Number`, `Array`, `Object`, `JSON` and `Date`.
//!
//! All have the same form, so that the compiler needs to know only a name and a result type.
#![expect(missing_docs, reason = "each is the ECMAScript function of the same name")]

use super::convert::is_space;
use super::date::parse_iso_date;
use super::number::{decimal_prefix, integer_prefix};
use super::{Eval, Fault, Value, check_length, json, operators};

pub(super) fn argument(arguments: &[Value], position: usize) -> &Value {
    arguments.get(position).unwrap_or(&Value::Undefined)
}

fn number_at(arguments: &[Value], position: usize) -> f64 {
    argument(arguments, position).to_number()
}

pub fn string(arguments: &[Value]) -> Eval<String> {
    Ok(arguments.first().map(|value| value.to_text().into_owned()).unwrap_or_default())
}

pub fn number(arguments: &[Value]) -> Eval<f64> {
    Ok(arguments.first().map_or(0.0, Value::to_number))
}

pub fn boolean(arguments: &[Value]) -> Eval<bool> {
    Ok(argument(arguments, 0).truthy())
}

pub fn parse_int(arguments: &[Value]) -> Eval<f64> {
    let text = argument(arguments, 0).to_text();
    let text = text.trim_start_matches(is_space);
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let hexadecimal = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X"));
    Ok(sign
        * match (operators::int32(number_at(arguments, 1)), hexadecimal) {
            (0 | 16, Some(digits)) => integer_prefix(digits, 16),
            (0, None) => integer_prefix(digits, 10),
            (radix @ 2..=36, _) => integer_prefix(digits, radix.unsigned_abs()),
            _ => f64::NAN,
        })
}

pub fn parse_float(arguments: &[Value]) -> Eval<f64> {
    let text = argument(arguments, 0).to_text();
    Ok(decimal_prefix(text.trim_start_matches(is_space)).map_or(f64::NAN, |(number, _)| number))
}

pub fn is_nan(arguments: &[Value]) -> Eval<bool> {
    Ok(number_at(arguments, 0).is_nan())
}

pub fn is_finite(arguments: &[Value]) -> Eval<bool> {
    Ok(number_at(arguments, 0).is_finite())
}

pub fn number_is_nan(arguments: &[Value]) -> Eval<bool> {
    Ok(matches!(argument(arguments, 0), Value::Number(number) if number.is_nan()))
}

pub fn number_is_finite(arguments: &[Value]) -> Eval<bool> {
    Ok(matches!(argument(arguments, 0), Value::Number(number) if number.is_finite()))
}

pub fn number_is_integer(arguments: &[Value]) -> Eval<bool> {
    Ok(matches!(argument(arguments, 0), Value::Number(number) if number.fract() == 0.0))
}

pub fn array_is_array(arguments: &[Value]) -> Eval<bool> {
    Ok(matches!(argument(arguments, 0), Value::Array(_)))
}

/// `Same`: whether a host function would get the same JSON for both. It gets no JSON at all for
/// `undefined`, which is therefore not `null`.
pub fn same(arguments: &[Value]) -> Eval<bool> {
    let json = |position| match argument(arguments, position) {
        Value::Undefined => Ok(None),
        value => value.to_json().map(Some),
    };
    Ok(json(0)? == json(1)?)
}

fn entries(arguments: &[Value], each: fn((String, Value)) -> Value) -> Eval<Value> {
    match argument(arguments, 0) {
        value if value.is_nullish() => {
            Err(Fault::new(format!("cannot list the properties of {}", value.to_text())))
        }
        value => Value::array(value.entries().into_iter().map(each)).bounded(),
    }
}

pub fn object_keys(arguments: &[Value]) -> Eval<Value> {
    entries(arguments, |(key, _)| key.into())
}

pub fn object_values(arguments: &[Value]) -> Eval<Value> {
    entries(arguments, |(_, value)| value)
}

pub fn object_entries(arguments: &[Value]) -> Eval<Value> {
    entries(arguments, |(key, value)| Value::array([key.into(), value]))
}

pub fn json_parse(arguments: &[Value]) -> Eval<Value> {
    match serde_json::from_str::<serde_json::Value>(&argument(arguments, 0).to_text()) {
        Ok(json) => Value::from(&json).bounded(),
        Err(error) => Err(Fault::new(format!("JSON.parse: {error}"))),
    }
}

/// A replacer needs the script tier, so the second argument is not read.
pub fn json_stringify(arguments: &[Value]) -> Eval<Value> {
    let value = argument(arguments, 0);
    if matches!(value, Value::Undefined) {
        return Ok(Value::Undefined);
    }
    let gap = match argument(arguments, 2) {
        Value::Number(width) => " ".repeat(width.clamp(0.0, 10.0) as usize),
        Value::String(gap) => {
            String::from_utf16_lossy(&gap.encode_utf16().take(10).collect::<Vec<_>>())
        }
        _ => String::new(),
    };
    let mut text = String::new();
    json::stringify(&value.to_json()?, &gap, 0, &mut text);
    check_length(text.len())?;
    Ok(text.into())
}

pub fn date_parse(arguments: &[Value]) -> Eval<f64> {
    Ok(parse_iso_date(&argument(arguments, 0).to_text()).unwrap_or(f64::NAN))
}

macro_rules! same_as_rust {
    ($($name:ident => $method:ident),*) => {$(
        pub fn $name(arguments: &[Value]) -> Eval<f64> {
            Ok(number_at(arguments, 0).$method())
        }
    )*};
}

same_as_rust! {
    math_abs => abs, math_ceil => ceil, math_floor => floor, math_trunc => trunc, math_sqrt => sqrt,
    math_exp => exp, math_log => ln, math_log2 => log2, math_log10 => log10,
    math_sin => sin, math_cos => cos, math_tan => tan
}

pub fn math_round(arguments: &[Value]) -> Eval<f64> {
    let number = number_at(arguments, 0);
    let below = number.floor();
    Ok(if number - below >= 0.5 { (below + 1.0).copysign(number) } else { below })
}

pub fn math_sign(arguments: &[Value]) -> Eval<f64> {
    let number = number_at(arguments, 0);
    Ok(if number == 0.0 { number } else { number.signum() })
}

pub fn math_pow(arguments: &[Value]) -> Eval<f64> {
    Ok(operators::power(number_at(arguments, 0), number_at(arguments, 1)))
}

pub fn math_min(arguments: &[Value]) -> Eval<f64> {
    Ok(extreme(arguments, f64::INFINITY, std::cmp::Ordering::Less))
}

pub fn math_max(arguments: &[Value]) -> Eval<f64> {
    Ok(extreme(arguments, f64::NEG_INFINITY, std::cmp::Ordering::Greater))
}

fn extreme(arguments: &[Value], start: f64, wanted: std::cmp::Ordering) -> f64 {
    arguments.iter().map(Value::to_number).fold(start, |best, number| {
        let replaces = number.is_nan() || (!best.is_nan() && number.total_cmp(&best) == wanted);
        if replaces { number } else { best }
    })
}
