//! The settings in a GGUF file, with errors that name the key.

use std::collections::HashMap;

use candle_core::quantized::gguf_file::Value;

pub(super) struct Metadata(pub(super) HashMap<String, Value>);

impl Metadata {
    fn get<'a, T>(
        &'a self,
        key: &str,
        kind: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T, String> {
        self.0.get(key).and_then(read).ok_or_else(|| format!("it has no {kind} `{key}`"))
    }

    pub(super) fn text(&self, key: &str) -> Result<&str, String> {
        self.get(key, "text", text)
    }

    pub(super) fn size(&self, key: &str) -> Result<usize, String> {
        self.get(key, "whole number", size)
    }

    pub(super) fn number(&self, key: &str) -> Result<f32, String> {
        self.get(key, "number", number)
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool, String> {
        self.get(key, "flag", |value| value.to_bool().ok())
    }

    pub(super) fn list(&self, key: &str) -> Result<&[Value], String> {
        self.get(key, "list", |value| Some(&value.to_vec().ok()?[..]))
    }

    pub(super) fn texts(&self, key: &str) -> Result<Vec<&str>, String> {
        self.get(key, "list of texts", |list| list.to_vec().ok()?.iter().map(text).collect())
    }

    pub(super) fn sizes(&self, key: &str) -> Result<Vec<usize>, String> {
        self.get(key, "list of whole numbers", |list| {
            list.to_vec().ok()?.iter().map(size).collect()
        })
    }

    pub(super) fn numbers(&self, key: &str) -> Result<Vec<f32>, String> {
        self.get(key, "list of numbers", |list| list.to_vec().ok()?.iter().map(number).collect())
    }
}

fn text(value: &Value) -> Option<&str> {
    value.to_string().ok().map(String::as_str)
}

fn size(value: &Value) -> Option<usize> {
    match *value {
        Value::I32(size) => size.try_into().ok(),
        _ => value.to_u64().ok()?.try_into().ok(),
    }
}

fn number(value: &Value) -> Option<f32> {
    value.to_f32().ok()
}
