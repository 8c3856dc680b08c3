//! A conversation with a model, in no API's form.

use serde_json::Value as Json;

/// One turn of a conversation. The system text comes before them all, and some APIs send it apart.
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) enum Turn<'a> {
    User(String),
    Assistant(AssistantTurn<'a>),
    /// One result for each call of the turn before, in the same order.
    Results(Vec<ToolResult>),
}

#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) struct AssistantTurn<'a> {
    pub(crate) text: &'a str,
    pub(crate) calls: Vec<ToolCall>,
    /// The turn as it came, if it came from the API that it is going to. It is sent in place of the
    /// text and the calls, since it may hold signed reasoning.
    pub(crate) native: Option<&'a Json>,
}

#[cfg(feature = "http")]
impl AssistantTurn<'_> {
    /// Whether the text is to be sent. Beside calls, an empty one is left out.
    pub(crate) fn has_text(&self) -> bool {
        !self.text.is_empty() || self.calls.is_empty()
    }
}

/// A model's call of a tool, as the model wrote it. Nothing in it has been validated.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id for the call. Gemini and Ollama may give none.
    pub id: Option<String>,
    /// The name under which the tool was sent to the provider.
    pub name: String,
    /// An object, unless the model wrote something else.
    pub arguments: Json,
}

/// What a model is told of one of its calls.
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) struct ToolResult {
    pub(crate) call_id: Option<String>,
    /// Gemini and Ollama match a result to its call by the tool's name.
    pub(crate) tool: String,
    pub(crate) content: String,
    pub(crate) is_error: bool,
}

impl ToolResult {
    pub(crate) fn error(call: &ToolCall, content: String) -> Self {
        Self { call_id: call.id.clone(), tool: call.name.clone(), content, is_error: true }
    }
}
