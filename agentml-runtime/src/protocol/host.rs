//! Calls from a chart into the program that hosts it.

use std::fmt;

use serde_json::Value as Json;

use super::Element;
use crate::value::schema::Schema;

/// The circumstances of one call to a host function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    key: String,
    conversation: String,
}

impl Call {
    /// A call with this key, for testing a host function on its own.
    pub fn new(idempotency_key: impl Into<String>) -> Self {
        Self { key: idempotency_key.into(), conversation: String::new() }
    }

    /// This call, in the conversation with this id.
    #[must_use]
    pub fn in_conversation(self, id: impl Into<String>) -> Self {
        Self { conversation: id.into(), ..self }
    }

    /// The conversation's id. In a child chart it is still that of the whole conversation.
    pub fn conversation(&self) -> &str {
        &self.conversation
    }

    /// A key that is the same whenever this call is repeated, and new on each entry into its state.
    ///
    /// It is made from the conversation's id, so two conversations must not share an id.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }
}

/// An `<invoke type="rust">` or a tool's call that is due, or an extension's element.
#[derive(Clone)]
#[non_exhaustive]
pub struct HostCall {
    /// The invocation's `src`, or else `namespace:element`.
    pub function: &'static str,
    /// Its params, as an object.
    pub args: Json,
    /// What to pass to the function.
    pub call: Call,
    #[cfg_attr(not(feature = "testing"), expect(dead_code))]
    pub(crate) result_schemas: &'static [&'static Schema],
    pub(crate) is_element: bool,
}

impl HostCall {
    /// The extension's element, if this is a call of one. Its result is an [`Answer`](crate::extension::Answer).
    pub fn element(&self) -> Option<Element> {
        self.is_element.then(|| Element::of(self)).flatten()
    }

    /// Whether it only waits for input, and so may be given up.
    pub(crate) fn listens(&self) -> bool {
        self.is_element && self.args["listens"] == true
    }
}

/// Leaves out the arguments, which may be private.
impl fmt::Debug for HostCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostCall")
            .field("function", &self.function)
            .field("call", &self.call)
            .finish_non_exhaustive()
    }
}

/// The failure of a host function. `?` makes one from any error, and `.into()` from a string.
///
/// It does not implement [`std::error::Error`], since that would rule out the conversion.
#[derive(Debug)]
pub struct HostError(Box<dyn std::error::Error + Send + Sync>, pub(crate) Fate);

/// What a failure says of its call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Failed,
    /// It has failed for want of a server, and not for what it asked. Only an evaluation tells the two apart.
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "no server is called"))]
    Unserved,
    /// It is worth making again.
    Transient,
    /// It may have done its work.
    Unknown,
}

impl HostError {
    /// An error with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::with_fate(message, Fate::Failed)
    }

    /// An error that may pass, such as a busy server's. A tool or an `<invoke>` with `retry` makes the call
    /// again, under the same key.
    pub fn transient(message: impl fmt::Display) -> Self {
        Self::with_fate(message, Fate::Transient)
    }

    /// Up to its first `: `, `message` must hold nothing private.
    #[cfg(feature = "http")]
    pub(crate) fn unserved(message: impl fmt::Display) -> Self {
        Self::with_fate(message, Fate::Unserved)
    }

    pub(crate) fn with_fate(message: impl fmt::Display, fate: Fate) -> Self {
        Self(message.to_string().into(), fate)
    }

    /// The error inside.
    pub fn into_inner(self) -> Box<dyn std::error::Error + Send + Sync> {
        self.0
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for HostError {
    fn from(error: E) -> Self {
        Self(error.into(), Fate::Failed)
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
