//! Methods of strings, arrays and numbers that change nothing.
//!
//! All have the same form, so that the compiler needs to know only a name and a result type.
#![expect(missing_docs, reason = "each is the ECMAScript method of the same name")]

use std::ops::Range;

use super::convert::{is_space, join_parts};
use super::globals::argument;
use super::{
    Eval, Fault, MAX_BYTES, VALUE_BYTES, Value, check_length, number_to_string, operators,
};

pub(super) fn missing(method: &str, this: &Value) -> Fault {
    let kind = if this.is_nullish() { this.to_text() } else { this.type_of().into() };
    Fault::new(format!("{kind} has no method `{method}`"))
}

fn string<'a>(method: &str, this: &'a Value) -> Eval<&'a str> {
    match this {
        Value::String(text) => Ok(text),
        other => Err(missing(method, other)),
    }
}

fn units(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

fn text_of(units: &[u16], range: Range<usize>) -> String {
    String::from_utf16_lossy(units.get(range).unwrap_or_default())
}

/// A position clamped to `0..=length`.
fn clamped(value: &Value, default: usize, length: usize) -> usize {
    match value {
        Value::Undefined => default,
        value => (value.to_integer() as usize).min(length),
    }
}

/// As [`clamped`], but a negative position counts from the end.
fn relative(value: &Value, default: usize, length: usize) -> usize {
    match value.to_integer() {
        back if back < 0.0 => (length as f64 + back) as usize,
        _ => clamped(value, default, length),
    }
}

pub(super) fn found(position: Option<usize>) -> f64 {
    position.map_or(-1.0, |position| position as f64)
}

pub fn at(this: &Value, arguments: &[Value]) -> Eval<Value> {
    if !matches!(this, Value::String(_) | Value::Array(_)) {
        return Err(missing("at", this));
    }
    let index = argument(arguments, 0).to_integer();
    let from = if index < 0.0 { this.member("length")?.to_number() } else { 0.0 };
    this.index(&(from + index).into())
}

fn unit_at(method: &str, this: &Value, arguments: &[Value]) -> Eval<Option<u16>> {
    let (text, index) = (string(method, this)?, argument(arguments, 0).to_integer());
    Ok(text.encode_utf16().nth(index as usize).filter(|_| index >= 0.0))
}

pub fn char_at(this: &Value, arguments: &[Value]) -> Eval<String> {
    Ok(String::from_utf16_lossy(unit_at("charAt", this, arguments)?.as_slice()))
}

pub fn char_code_at(this: &Value, arguments: &[Value]) -> Eval<f64> {
    Ok(unit_at("charCodeAt", this, arguments)?.map_or(f64::NAN, f64::from))
}

pub fn concat(this: &Value, arguments: &[Value]) -> Eval<Value> {
    if let Value::Array(items) = this {
        let added = arguments.iter().flat_map(|argument| match argument {
            Value::Array(items) => &items[..],
            single => std::slice::from_ref(single),
        });
        return Value::array(items.iter().chain(added).cloned()).bounded();
    }
    let start = Value::from(string("concat", this)?);
    arguments.iter().try_fold(start, |text, argument| operators::add(&text, argument))
}

fn position(method: &str, this: &Value, arguments: &[Value]) -> Eval<Option<usize>> {
    let (wanted, from) = (argument(arguments, 0), argument(arguments, 1));
    if let Value::Array(items) = this {
        let is_nan = |value: &Value| matches!(value, Value::Number(number) if number.is_nan());
        let finds_nan = method == "includes" && is_nan(wanted);
        return Ok((relative(from, 0, items.len())..items.len()).find(|&index| {
            operators::strict_equals(&items[index], wanted) || (finds_nan && is_nan(&items[index]))
        }));
    }
    let (text, wanted) = (units(string(method, this)?), units(&wanted.to_text()));
    Ok((clamped(from, 0, text.len())..=text.len()).find(|&at| text[at..].starts_with(&wanted)))
}

pub fn includes(this: &Value, arguments: &[Value]) -> Eval<bool> {
    Ok(position("includes", this, arguments)?.is_some())
}

pub fn index_of(this: &Value, arguments: &[Value]) -> Eval<f64> {
    position("indexOf", this, arguments).map(found)
}

/// A starting position needs the script tier.
pub fn last_index_of(this: &Value, arguments: &[Value]) -> Eval<f64> {
    let wanted = argument(arguments, 0);
    if let Value::Array(items) = this {
        return Ok(found(items.iter().rposition(|item| operators::strict_equals(item, wanted))));
    }
    let (text, wanted) = (units(string("lastIndexOf", this)?), units(&wanted.to_text()));
    Ok(found((0..=text.len()).rfind(|&at| text[at..].starts_with(&wanted))))
}

pub fn starts_with(this: &Value, arguments: &[Value]) -> Eval<bool> {
    let text = units(string("startsWith", this)?);
    let start = clamped(argument(arguments, 1), 0, text.len());
    Ok(text[start..].starts_with(&units(&argument(arguments, 0).to_text())))
}

pub fn ends_with(this: &Value, arguments: &[Value]) -> Eval<bool> {
    let text = units(string("endsWith", this)?);
    let end = clamped(argument(arguments, 1), text.len(), text.len());
    Ok(text[..end].ends_with(&units(&argument(arguments, 0).to_text())))
}

pub fn slice(this: &Value, arguments: &[Value]) -> Eval<Value> {
    let range = |length| {
        relative(argument(arguments, 0), 0, length)
            ..relative(argument(arguments, 1), length, length)
    };
    if let Value::Array(items) = this {
        return Ok(Value::array(items.get(range(items.len())).unwrap_or_default().to_vec()));
    }
    let text = units(string("slice", this)?);
    Ok(text_of(&text, range(text.len())).into())
}

pub fn substring(this: &Value, arguments: &[Value]) -> Eval<String> {
    let text = units(string("substring", this)?);
    let start = clamped(argument(arguments, 0), 0, text.len());
    let end = clamped(argument(arguments, 1), text.len(), text.len());
    Ok(text_of(&text, start.min(end)..start.max(end)))
}

pub fn substr(this: &Value, arguments: &[Value]) -> Eval<String> {
    let text = units(string("substr", this)?);
    let start = relative(argument(arguments, 0), 0, text.len());
    let left = text.len() - start;
    Ok(text_of(&text, start..start + clamped(argument(arguments, 1), left, left)))
}

pub fn to_lower_case(this: &Value, _: &[Value]) -> Eval<String> {
    Ok(string("toLowerCase", this)?.to_lowercase())
}

pub fn to_upper_case(this: &Value, _: &[Value]) -> Eval<String> {
    Ok(string("toUpperCase", this)?.to_uppercase())
}

pub fn trim(this: &Value, _: &[Value]) -> Eval<String> {
    Ok(string("trim", this)?.trim_matches(is_space).to_owned())
}

pub fn trim_start(this: &Value, _: &[Value]) -> Eval<String> {
    Ok(string("trimStart", this)?.trim_start_matches(is_space).to_owned())
}

pub fn trim_end(this: &Value, _: &[Value]) -> Eval<String> {
    Ok(string("trimEnd", this)?.trim_end_matches(is_space).to_owned())
}

pub fn split(this: &Value, arguments: &[Value]) -> Eval<Value> {
    let text = string("split", this)?;
    let limit = match argument(arguments, 1) {
        Value::Undefined => usize::MAX,
        limit => operators::int32(limit.to_number()).cast_unsigned() as usize,
    };
    let separator = argument(arguments, 0);
    // One more than can be held is enough to be refused.
    let limit = limit.min(MAX_BYTES / VALUE_BYTES + 1);
    let unit = |unit: u16| String::from_utf16_lossy(&[unit]).into();
    let parts = match &*separator.to_text() {
        _ if matches!(separator, Value::Undefined) => {
            Value::array(Some(this.clone()).filter(|_| limit > 0))
        }
        "" => Value::array(text.encode_utf16().map(unit).take(limit)),
        separator => Value::array(text.split(separator).map(Value::from).take(limit)),
    };
    parts.bounded()
}

pub fn repeat(this: &Value, arguments: &[Value]) -> Eval<String> {
    let (text, count) = (string("repeat", this)?, argument(arguments, 0).to_integer());
    if count < 0.0 || count.is_infinite() {
        return Err(Fault::new("invalid count for `repeat`"));
    }
    check_length(text.len().saturating_mul(count as usize))?;
    Ok(text.repeat(count as usize))
}

fn padding(text: &str, arguments: &[Value]) -> Eval<String> {
    let filler = match argument(arguments, 1) {
        Value::Undefined => units(" "),
        filler => units(&filler.to_text()),
    };
    let missing = (argument(arguments, 0).to_integer() - operators::length(text)) as usize;
    check_length(if filler.is_empty() { 0 } else { missing })?;
    Ok(String::from_utf16_lossy(&filler.into_iter().cycle().take(missing).collect::<Vec<_>>()))
}

pub fn pad_start(this: &Value, arguments: &[Value]) -> Eval<String> {
    let text = string("padStart", this)?;
    Ok(padding(text, arguments)? + text)
}

pub fn pad_end(this: &Value, arguments: &[Value]) -> Eval<String> {
    let text = string("padEnd", this)?;
    Ok(text.to_owned() + &padding(text, arguments)?)
}

fn replace_first(count: usize, text: &str, arguments: &[Value]) -> Eval<String> {
    let (pattern, template) = (argument(arguments, 0).to_text(), argument(arguments, 1).to_text());
    let (mut result, mut copied) = (String::new(), 0);
    for (start, matched) in text.match_indices(&*pattern).take(count) {
        result.push_str(&text[copied..start]);
        copied = start + matched.len();
        let mut rest = &*template;
        while let Some((before, after)) = rest.split_once('$') {
            let (inserted, skipped) = match after.bytes().next() {
                Some(b'$') => ("$", 1),
                Some(b'&') => (matched, 1),
                Some(b'`') => (&text[..start], 1),
                Some(b'\'') => (&text[copied..], 1),
                _ => ("$", 0),
            };
            result.extend([before, inserted]);
            check_length(result.len())?;
            rest = &after[skipped..];
        }
        result.push_str(rest);
        check_length(result.len())?;
    }
    Ok(result + &text[copied..])
}

pub fn replace(this: &Value, arguments: &[Value]) -> Eval<String> {
    replace_first(1, string("replace", this)?, arguments)
}

pub fn replace_all(this: &Value, arguments: &[Value]) -> Eval<String> {
    replace_first(usize::MAX, string("replaceAll", this)?, arguments)
}

pub fn join(this: &Value, arguments: &[Value]) -> Eval<String> {
    let Value::Array(items) = this else { return Err(missing("join", this)) };
    let separator = match argument(arguments, 0) {
        Value::Undefined => ",".into(),
        separator => separator.to_text(),
    };
    let parts = join_parts(items);
    check_length(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(parts.join(&*separator))
}

/// The compiler allows this only on an array that nothing else holds, where a copy is the same.
pub fn reverse(this: &Value, _: &[Value]) -> Eval<Value> {
    let Value::Array(items) = this else { return Err(missing("reverse", this)) };
    Ok(Value::array(items.iter().rev().cloned()))
}

pub fn has_own_property(this: &Value, arguments: &[Value]) -> Eval<bool> {
    if this.is_nullish() {
        return Err(missing("hasOwnProperty", this));
    }
    Ok(this.own(&argument(arguments, 0).to_text()).is_some())
}

/// A radix needs the script tier.
pub fn to_string(this: &Value, _: &[Value]) -> Eval<String> {
    if this.is_nullish() {
        return Err(missing("toString", this));
    }
    Ok(this.to_text().into_owned())
}

pub fn to_fixed(this: &Value, arguments: &[Value]) -> Eval<String> {
    let Value::Number(number) = *this else { return Err(missing("toFixed", this)) };
    let digits = argument(arguments, 0).to_integer();
    if !(0.0..=100.0).contains(&digits) {
        return Err(Fault::new("`toFixed` takes 0 to 100 digits"));
    }
    if !number.is_finite() {
        return Ok(number_to_string(number));
    }
    Ok(ryu_js::Buffer::new().format_to_fixed(number, digits as u8).to_owned())
}
