//! What an extension is asked, and what it answers.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::{HostCall, HostError, Outcome};

/// An element of a namespace, with its expressions evaluated.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Element {
    name: String,
    attributes: Map<String, Json>,
    text: String,
    children: Vec<Element>,
    declared: Vec<Element>,
    has_location: bool,
    is_in_state: bool,
    conversation: String,
    is_stored: bool,
    remembered: Json,
    key: String,
}

impl Element {
    pub(crate) fn of(call: &HostCall) -> Option<Self> {
        Some(Self {
            key: call.call.idempotency_key().to_owned(),
            ..Self::deserialize(&call.args).ok()?
        })
    }

    /// Its name, without the prefix.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// An attribute, by the name that its declaration gives it: its text, or its expression's value.
    pub fn attribute(&self, name: &str) -> Option<&Json> {
        self.attributes.get(name)
    }

    /// An attribute as a `T`, unless it is absent or `null`. Text is read as JSON where `T` is not text, and a
    /// number is taken for text.
    ///
    /// # Errors
    ///
    /// If it is no `T`. The error does not quote it.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, HostError> {
        let Some(value) = self.attribute(name).filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        let converted = || match value {
            Json::String(text) => serde_json::from_str(text).ok(),
            Json::Number(_) | Json::Bool(_) => T::deserialize(Json::from(value.to_string())).ok(),
            _ => None,
        };
        let unfit = || format!("`{name}` does not have the type that it needs").into();
        T::deserialize(value).ok().or_else(converted).map(Some).ok_or_else(unfit)
    }

    /// As [`Self::get`], for an attribute that must have a value.
    ///
    /// # Errors
    ///
    /// If it has none, or is no `T`.
    pub fn require<T: DeserializeOwned>(&self, name: &str) -> Result<T, HostError> {
        self.get(name)?.ok_or_else(|| format!("`{name}` has no value").into())
    }

    /// The text inside it, trimmed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The elements inside it.
    pub fn children(&self) -> &[Element] {
        &self.children
    }

    /// The elements of its namespace that stand in its document's root.
    pub fn declared(&self) -> &[Element] {
        &self.declared
    }

    /// Whether it has a `location` for [`Answer::value`].
    pub fn has_location(&self) -> bool {
        self.has_location
    }

    /// Whether it stands directly in a state, and so can be called [again](Answer::again).
    pub fn is_in_state(&self) -> bool {
        self.is_in_state
    }

    /// Names the conversation, its children included. It is the same after a restore.
    pub fn conversation(&self) -> &str {
        &self.conversation
    }

    /// Whether a store or Temporal keeps the conversation. The element may then be called again after a crash,
    /// and no other element has ever had its [key](Self::idempotency_key).
    pub fn is_stored(&self) -> bool {
        self.is_stored
    }

    /// What an earlier answer in this conversation had [remembered](Answer::remember) under `key`.
    pub fn remembered(&self, key: &str) -> Option<&Json> {
        self.remembered.get(key)
    }

    /// As [`Call::idempotency_key`](crate::Call::idempotency_key).
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }
}

/// Leaves out the values, which may be private.
impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Element")
            .field("name", &self.name)
            .field("conversation", &self.conversation)
            .finish_non_exhaustive()
    }
}

/// What came of an [`Element`].
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Answer {
    pub(crate) value: Json,
    pub(crate) events: Vec<(String, Json)>,
    pub(crate) remember: Map<String, Json>,
    pub(crate) again: bool,
    pub(crate) ends: bool,
    /// A failure that does not keep the element from being called again.
    pub(crate) complaint: Option<String>,
}

impl Answer {
    /// It is done, and has no value.
    pub fn new() -> Self {
        Self::default()
    }

    /// It is done, and this goes to its `location`.
    pub fn value(value: impl Into<Json>) -> Self {
        Self { value: value.into(), ..Self::default() }
    }

    /// The conversation ends here, with no error and no output.
    pub fn end_conversation() -> Self {
        Self { ends: true, ..Self::default() }
    }

    /// Also sends the chart an event, which the namespace must declare. It has no role.
    pub fn event(mut self, name: impl Into<String>, data: impl Into<Json>) -> Self {
        self.events.push((name.into(), data.into()));
        self
    }

    /// Also keeps a value in the conversation, and so in its checkpoints, for this namespace's later
    /// elements. `null` forgets it.
    pub fn remember(mut self, key: impl Into<String>, value: impl Into<Json>) -> Self {
        self.remember.insert(key.into(), value.into());
        self
    }

    /// Has an element that stands in a state called again, if that state is still active after its events.
    pub fn again(self) -> Self {
        Self { again: true, ..self }
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events: Vec<_> = self.events.iter().map(|(name, _)| name).collect();
        f.debug_struct("Answer").field("events", &events).finish_non_exhaustive()
    }
}

impl From<Answer> for Json {
    fn from(answer: Answer) -> Self {
        serde_json::to_value(answer).expect("every key is a string")
    }
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        Self::Host(Ok(answer.into()))
    }
}

/// The namespace in `namespace:element`.
pub(crate) fn namespace_of(function: &str) -> &str {
    function.split_once(':').map_or(function, |(namespace, _)| namespace)
}
