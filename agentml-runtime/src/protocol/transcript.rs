//! The turns of a chat, in no API's form. Checkpoints hold them, so their JSON must stay readable.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::{RawValue, to_raw_value};

use super::Attachment;
use crate::value::payload;

/// One turn of a chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Turn {
    /// What the person wrote.
    #[non_exhaustive]
    Message {
        /// As it was sent.
        text: String,
        /// Images and PDFs.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
    },
    /// The chat's own prompt.
    Prompt(String),
    /// What the chart or the runtime told the model.
    Note(String),
    /// What the model said. Each call is followed by its result.
    #[non_exhaustive]
    Reply {
        /// It may be empty beside calls.
        text: String,
        /// Each has an id that no other in the transcript has.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
        /// The reply as it came, with any reasoning.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        native: Option<Native>,
    },
    /// What `<rs:say>` said in the model's place.
    Say(String),
    /// What the model was told of one of its calls.
    Result(ToolResult),
    /// What stands in for all earlier turns.
    Summary(String),
}

/// A reply in its provider's own form.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Native {
    /// It stays text until a request needs it, since a stored chat is read and written again at each step.
    turn: Box<RawValue>,
    #[serde(skip)]
    parsed: OnceLock<Json>,
    /// Whether its calls have ids, names or arguments that an API would refuse to be sent back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_faulty: bool,
}

impl Native {
    pub(crate) fn new(turn: Json, is_faulty: bool) -> Self {
        let text = to_raw_value(&turn).expect("every key is a string");
        Self { turn: text, parsed: turn.into(), is_faulty }
    }

    /// The [`Reply::native`](super::Reply::native) that the model gave.
    pub fn json(&self) -> &Json {
        self.parsed.get_or_init(|| serde_json::from_str(self.turn.get()).unwrap_or_default())
    }
}

impl PartialEq for Native {
    fn eq(&self, other: &Self) -> bool {
        (self.json(), self.is_faulty) == (other.json(), other.is_faulty)
    }
}

impl Eq for Native {}

/// A model's call of a tool, as the model wrote it. Nothing in it has been validated.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id for the call. Gemini and Ollama may give none.
    pub id: Option<String>,
    /// The name under which the tool was sent to the provider.
    pub name: String,
    /// An object, unless the model wrote something else.
    pub arguments: Json,
}

impl ToolCall {
    /// A call with no id.
    pub fn new(name: impl Into<String>, arguments: Json) -> Self {
        Self { id: None, name: name.into(), arguments }
    }

    /// This call, with the provider's id for it.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}

/// What a model is told of one of its calls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's [id](ToolCall::id).
    pub call_id: Option<String>,
    /// The tool's name.
    pub tool: String,
    /// The value, or why there is none.
    pub content: String,
    /// Whether the call was refused, failed or was cancelled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

impl ToolResult {
    pub(crate) fn error(call: &ToolCall, content: String) -> Self {
        Self { call_id: call.id.clone(), tool: call.name.clone(), content, is_error: true }
    }
}

impl Turn {
    /// Its text. That of a result is what the model was told.
    pub fn text(&self) -> &str {
        match self {
            Self::Message { text, .. } | Self::Reply { text, .. } => text,
            Self::Prompt(text) | Self::Note(text) | Self::Say(text) | Self::Summary(text) => text,
            Self::Result(result) => &result.content,
        }
    }

    /// Its calls, if it is a reply.
    pub fn calls(&self) -> &[ToolCall] {
        if let Self::Reply { calls, .. } = self { calls } else { &[] }
    }

    pub(crate) fn attachments(&self) -> &[Attachment] {
        if let Self::Message { attachments, .. } = self { attachments } else { &[] }
    }

    pub(crate) fn is_agents(&self) -> bool {
        matches!(self, Self::Reply { .. } | Self::Say(_))
    }

    /// A guess, for turns that no provider has counted yet.
    pub(crate) fn tokens(&self) -> u64 {
        const BYTES_PER_TOKEN: usize = 4;
        const PER_TURN: usize = 4;
        const PER_ATTACHMENT: usize = 1500;
        let attachments = self.attachments().len() * PER_ATTACHMENT;
        (PER_TURN + self.text_size() / BYTES_PER_TOKEN + attachments) as u64
    }

    /// About how many bytes it takes in a checkpoint.
    pub(crate) fn size(&self) -> usize {
        const FRAME: usize = 100;
        let rest = match self {
            Self::Reply { native: Some(native), .. } => 2 * native.turn.get().len(),
            other => other.attachments().iter().map(Attachment::size).sum(),
        };
        FRAME + self.text_size() + rest
    }

    fn text_size(&self) -> usize {
        let calls = self.calls().iter().map(|call| payload::size(&call.arguments));
        self.text().len() + calls.sum::<usize>()
    }
}
