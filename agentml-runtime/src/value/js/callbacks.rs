//! Methods of arrays that call an arrow function for each item.
#![expect(missing_docs, reason = "each is the ECMAScript method of the same name")]

use std::cell::Cell;
use std::sync::Arc;

use super::methods::{found, missing};
use super::{Array, Eval, Fault, Value};

/// The script tier allows as many. They are counted and not timed, so that a replay goes the same way.
const MAX_CALLS: u32 = 10_000_000;

/// The calls that one method has made, with those of all the methods inside its callback.
#[derive(Default)]
pub struct Calls(Cell<u32>);

/// An arrow function, which is given the count to pass on and its arguments.
pub type Callback<'a> = &'a dyn Fn(&Calls, &[&Value]) -> Eval<Value>;

impl Calls {
    fn make(&self, callback: Callback<'_>, arguments: &[&Value]) -> Eval<Value> {
        if self.0.replace(self.0.get() + 1) >= MAX_CALLS {
            return Err(Fault::new(format!("an expression made more than {MAX_CALLS} calls")));
        }
        callback(self, arguments)
    }
}

fn items<'a>(method: &str, this: &'a Value) -> Eval<&'a [Value]> {
    match this {
        Value::Array(items) => Ok(items),
        other => Err(missing(method, other)),
    }
}

/// The first item for which the callback's answer is `wanted`, and its index.
fn first<'a>(
    method: &str,
    calls: &Calls,
    this: &'a Value,
    callback: Callback<'_>,
    wanted: bool,
) -> Eval<Option<(usize, &'a Value)>> {
    for (index, item) in items(method, this)?.iter().enumerate() {
        if calls.make(callback, &[item, &number(index), this])?.truthy() == wanted {
            return Ok(Some((index, item)));
        }
    }
    Ok(None)
}

fn number(index: usize) -> Value {
    Value::Number(index as f64)
}

pub fn some(calls: &Calls, this: &Value, callback: Callback<'_>) -> Eval<bool> {
    Ok(first("some", calls, this, callback, true)?.is_some())
}

pub fn every(calls: &Calls, this: &Value, callback: Callback<'_>) -> Eval<bool> {
    Ok(first("every", calls, this, callback, false)?.is_none())
}

pub fn find(calls: &Calls, this: &Value, callback: Callback<'_>) -> Eval<Value> {
    Ok(first("find", calls, this, callback, true)?.map(|(_, item)| item.clone()).into())
}

pub fn find_index(calls: &Calls, this: &Value, callback: Callback<'_>) -> Eval<f64> {
    Ok(found(first("findIndex", calls, this, callback, true)?.map(|(index, _)| index)))
}

pub fn filter(calls: &Calls, this: &Value, callback: Callback<'_>) -> Eval<Value> {
    let mut kept = Vec::new();
    for (index, item) in items("filter", this)?.iter().enumerate() {
        if calls.make(callback, &[item, &number(index), this])?.truthy() {
            kept.push(item.clone());
        }
    }
    Ok(Value::array(kept))
}

pub fn map(calls: &Calls, this: &Value, callback: Callback<'_>) -> Eval<Value> {
    let mut results = Array::default();
    for (index, item) in items("map", this)?.iter().enumerate() {
        results.extend([calls.make(callback, &[item, &number(index), this])?]);
        // Each result can be as large as the limit, so the end would be too late.
        results.extent().check()?;
    }
    Ok(Value::Array(Arc::new(results)))
}

pub fn reduce(
    calls: &Calls,
    this: &Value,
    callback: Callback<'_>,
    initial: Option<Value>,
) -> Eval<Value> {
    let mut items = items("reduce", this)?.iter().enumerate();
    let initial = initial.or_else(|| Some(items.next()?.1.clone()));
    let initial =
        initial.ok_or_else(|| Fault::new("`reduce` of an empty array needs an initial value"))?;
    items.try_fold(initial, |total, (index, item)| {
        calls.make(callback, &[&total, item, &number(index), this])
    })
}
