//! Arrays and objects. Each knows its extent, so that a limit is checked without a walk.

use std::ops::Deref;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Eval, Fault, MAX_BYTES, MAX_DEPTH, Value};

/// What a value counts for, apart from its text.
pub(crate) const VALUE_BYTES: usize = 32;

/// How deep and how large a value would be if it shared none of its parts.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub(super) depth: usize,
    pub(super) bytes: usize,
}

impl Extent {
    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self { depth: 0, bytes: text.len() + VALUE_BYTES },
            Value::Array(array) => array.extent(),
            Value::Object(object) => Self::around(object.contents),
            _ => Self { depth: 0, bytes: VALUE_BYTES },
        }
    }

    fn around(contents: Self) -> Self {
        Self { depth: contents.depth + 1, bytes: contents.bytes.saturating_add(VALUE_BYTES) }
    }

    pub(super) fn check(self) -> Eval<()> {
        if self.depth > MAX_DEPTH {
            return Err(Fault::new(format!("a value is nested more than {MAX_DEPTH} deep")));
        }
        if self.bytes > MAX_BYTES {
            return Err(Fault::new(format!("a value grew past {MAX_BYTES} bytes")));
        }
        Ok(())
    }

    fn and(self, other: Self) -> Self {
        Self { depth: self.depth.max(other.depth), bytes: self.bytes.saturating_add(other.bytes) }
    }

    /// Accounts for a part that has changed from `old` to `new`, and is now among `parts`.
    fn replace<'a>(&mut self, old: Self, new: Self, parts: impl Iterator<Item = &'a Value>) {
        if old.depth == self.depth && new.depth < old.depth {
            self.depth = parts.map(|part| Self::of(part).depth).max().unwrap_or(0);
        }
        self.bytes = self.bytes.saturating_sub(old.bytes);
        *self = self.and(new);
    }
}

/// Items, holes included.
#[derive(Clone, Default)]
pub struct Array {
    items: Vec<Value>,
    contents: Extent,
}

impl Array {
    pub(super) fn extent(&self) -> Extent {
        Extent::around(self.contents)
    }

    pub(super) fn resize(&mut self, length: usize) {
        match length.checked_sub(self.len()) {
            Some(holes) => self.extend(std::iter::repeat_n(Value::Undefined, holes)),
            None => *self = self.items.drain(..length).collect(),
        }
    }

    /// `None` if there is no such item.
    pub(super) fn update<T>(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Option<T> {
        let item = self.items.get_mut(index)?;
        let (old, result) = (Extent::of(item), change(item));
        let new = Extent::of(item);
        self.contents.replace(old, new, self.items.iter());
        Some(result)
    }
}

impl Deref for Array {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

impl Extend<Value> for Array {
    fn extend<I: IntoIterator<Item = Value>>(&mut self, items: I) {
        let count = |item: &Value| self.contents = self.contents.and(Extent::of(item));
        self.items.extend(items.into_iter().inspect(count));
    }
}

impl FromIterator<Value> for Array {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        let mut array = Self::default();
        array.extend(items);
        array
    }
}

/// Properties in ECMAScript's order: array indices ascending, then the rest as they were added.
#[derive(Clone, Default)]
pub struct Object {
    properties: IndexMap<Arc<str>, Value>,
    contents: Extent,
}

impl Object {
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.properties.get(key)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.properties.iter().map(|(key, value)| (&**key, value))
    }

    pub(super) fn insert(&mut self, key: &str, value: Value) {
        if self.properties.contains_key(key) {
            self.update(key, |old| *old = value);
            return;
        }
        let position = array_index(key).map_or(self.properties.len(), |index| {
            let sorts_before =
                |other: &str| array_index(other).is_some_and(|earlier| earlier < index);
            self.properties.partition_point(|other, _| sorts_before(other))
        });
        let name = Extent { depth: 0, bytes: key.len() };
        self.contents = self.contents.and(name).and(Extent::of(&value));
        self.properties.shift_insert(position, key.into(), value);
    }

    /// `None` if there is no such property.
    pub(super) fn update<T>(
        &mut self,
        key: &str,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Option<T> {
        let value = self.properties.get_mut(key)?;
        let (old, result) = (Extent::of(value), change(value));
        let new = Extent::of(value);
        self.contents.replace(old, new, self.properties.values());
        Some(result)
    }
}

/// The index that `key` spells in canonical form: `"1"`, but not `"01"` or `"+1"`.
pub(super) fn array_index(key: &str) -> Option<usize> {
    let canonical = key == "0" || key.starts_with(|first| matches!(first, '1'..='9'));
    let index = key.parse::<u32>().ok().filter(|&index| canonical && index != u32::MAX)?;
    Some(index as usize)
}
