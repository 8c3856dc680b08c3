//! The dynamic value and access to its members.

use std::sync::Arc;

use super::containers::{Array, Extent, Object, VALUE_BYTES, array_index};
use super::{Eval, Fault};

/// An ECMAScript value other than a function. Arrays and objects are copied on write.
#[derive(Clone, Default)]
pub enum Value {
    /// `undefined`
    #[default]
    Undefined,
    /// `null`
    Null,
    /// A boolean.
    Bool(bool),
    /// A number.
    Number(f64),
    /// A string.
    String(Arc<str>),
    /// An array.
    Array(Arc<Array>),
    /// A plain object.
    Object(Arc<Object>),
}

/// Holes are stored, so an assignment may leave only this many after an array's end.
const MAX_ARRAY_GAP: usize = 1 << 16;

impl Value {
    /// An array literal.
    pub fn array(items: impl IntoIterator<Item = Value>) -> Self {
        Self::Array(Arc::new(items.into_iter().collect()))
    }

    /// An object literal.
    pub fn object<K: AsRef<str>>(properties: impl IntoIterator<Item = (K, Value)>) -> Self {
        let mut object = Object::default();
        for (key, value) in properties {
            object.insert(key.as_ref(), value);
        }
        Self::Object(Arc::new(object))
    }

    /// An object literal, from runs of properties such as spreads give.
    pub fn from_runs<const N: usize>(runs: [Vec<(String, Value)>; N]) -> Self {
        Self::object(runs.into_iter().flatten())
    }

    /// Refuses a new array or object that is past a limit. Sharing makes one cheap to build, but not to
    /// print or to drop.
    pub fn bounded(self) -> Eval<Self> {
        Extent::of(&self).check().map(|()| self)
    }

    /// Whether this is `null` or `undefined`.
    pub fn is_nullish(&self) -> bool {
        matches!(self, Self::Undefined | Self::Null)
    }

    /// `self.key`
    pub fn member(&self, key: &str) -> Eval<Value> {
        if self.is_nullish() {
            return Err(Fault::new(format!("cannot read `{key}` of {}", self.to_text())));
        }
        Ok(self.own(key).unwrap_or_default())
    }

    /// `self[key]`
    pub fn index(&self, key: &Value) -> Eval<Value> {
        if self.is_nullish() {
            return Err(Fault::new(format!("cannot index {}", self.to_text())));
        }
        Ok(self.own(&key.to_text()).unwrap_or_default())
    }

    /// `self[path[0]][path[1]].. = value`. A failure changes nothing.
    pub fn set_path(&mut self, path: &[Value], value: Value) -> Eval<()> {
        let depth = path.len() + Extent::of(&value).depth;
        self.write(path, value, Extent { depth, bytes: Extent::of(self).bytes })
    }

    /// `self[path[0]][path[1]]...push(value)`. A failure changes nothing.
    pub fn push_at(&mut self, path: &[Value], value: Value) -> Eval<()> {
        // The array is let go of before the write, which would otherwise copy it.
        let end = match path.iter().try_fold(self.clone(), |holder, key| holder.index(key))? {
            Self::Array(items) => Self::Number(items.len() as f64),
            other => return Err(super::methods::missing("push", &other)),
        };
        self.set_path(&[path, &[end]].concat(), value)
    }

    /// `whole` has the depth that the write reaches, and the size of the variable before it.
    fn write(&mut self, path: &[Value], value: Value, whole: Extent) -> Eval<()> {
        let grow =
            |bytes: usize| Extent { bytes: whole.bytes.saturating_add(bytes), ..whole }.check();
        let added = Extent::of(&value).bytes;
        let Some((key, rest)) = path.split_first() else {
            grow(added.saturating_sub(Extent::of(self).bytes))?;
            *self = value;
            return Ok(());
        };
        let key = key.to_text();
        let missing = || Fault::new("cannot set a property of undefined");
        match self {
            Self::Object(object) if rest.is_empty() && object.get(&key).is_none() => {
                grow(added.saturating_add(key.len()))?;
                Arc::make_mut(object).insert(&key, value);
            }
            Self::Object(object) => {
                let written =
                    Arc::make_mut(object).update(&key, |member| member.write(rest, value, whole));
                written.ok_or_else(missing)??;
            }
            Self::Array(items) => {
                let (end, items) = (items.len(), Arc::make_mut(items));
                let within_reach = |length: &usize| *length <= end + MAX_ARRAY_GAP;
                let holes = |length: usize| length.saturating_sub(end) * VALUE_BYTES;
                if key == "length" && rest.is_empty() {
                    let length = array_index(&super::number_to_string(value.to_number()));
                    let length = length.filter(within_reach);
                    let length = length.ok_or_else(|| Fault::new("invalid array length"))?;
                    grow(holes(length))?;
                    items.resize(length);
                    return Ok(());
                }
                let index = array_index(&key).filter(within_reach);
                let index = index.ok_or_else(|| Fault::new("invalid array index"))?;
                if rest.is_empty() && index >= end {
                    grow(added.saturating_add(holes(index)))?;
                    items.resize(index);
                    items.extend([value]);
                } else {
                    items
                        .update(index, |item| item.write(rest, value, whole))
                        .ok_or_else(missing)??;
                }
            }
            Self::Null => return Err(Fault::new("cannot set a property of null")),
            other => {
                return Err(Fault::new(format!("cannot set a property of {}", other.type_of())));
            }
        }
        Ok(())
    }

    pub(super) fn own(&self, key: &str) -> Option<Value> {
        match self {
            Self::Object(object) => object.get(key).cloned(),
            Self::Array(items) if key == "length" => Some(Self::Number(items.len() as f64)),
            Self::Array(items) => items.get(array_index(key)?).cloned(),
            Self::String(text) if key == "length" => Some(super::operators::length(text).into()),
            Self::String(text) => {
                let unit = text.encode_utf16().nth(array_index(key)?)?;
                Some(String::from_utf16_lossy(&[unit]).into())
            }
            _ => None,
        }
    }

    /// Own enumerable properties, as `Object.entries` lists them.
    pub(crate) fn entries(&self) -> Vec<(String, Value)> {
        let numbered = |(index, value): (usize, Value)| (index.to_string(), value);
        match self {
            Self::Object(object) => {
                object.iter().map(|(key, value)| (key.to_owned(), value.clone())).collect()
            }
            Self::Array(items) => items.iter().cloned().enumerate().map(numbered).collect(),
            Self::String(text) => {
                let units = text.encode_utf16().map(|unit| String::from_utf16_lossy(&[unit]));
                units.map(Value::from).enumerate().map(numbered).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::String(value.into())
    }
}

impl From<String> for Value {
    fn from(value: String) -> Self {
        Self::String(value.into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Undefined, Into::into)
    }
}
