//! The errors that a machine or a session returns.

use serde::{Deserialize, Serialize};

/// Why a call on a machine or a session failed. The conversation stays usable after any of these.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An event's payload breaks its schema.
    #[error("invalid payload for `{event}`: {reason}")]
    InvalidPayload {
        /// The event's name.
        event: String,
        /// What is wrong, and where in the payload.
        reason: String,
    },
    /// Only the machine itself sends `done.*`, `error.*` and a chat's own events.
    #[error("`{event}` cannot be sent: it is one of the events that come from the machine")]
    ReservedEvent {
        /// The event's name.
        event: String,
    },
    /// An `allow` or a `deny` names no call that waits for its role. It may be void, or answered already.
    #[error("no call `{call}` waits for an approval by `{role}`")]
    NoApproval {
        /// The `call` in the answer.
        call: String,
        /// The role that answered.
        role: String,
    },
    /// A starting value breaks its variable's schema.
    #[error("invalid starting data: {reason}")]
    InvalidData {
        /// What is wrong, and with which variable.
        reason: String,
    },
    /// The chart raised an error event that no transition took.
    #[error("no transition takes `{event}`: {message}")]
    Unhandled {
        /// The event's name, such as `error.communication`.
        event: String,
        /// The event's message.
        message: String,
    },
    /// The chart kept taking transitions without ever waiting. Its own queued events were dropped.
    #[error("the chart did not settle within {limit} steps; it keeps passing through {}", states.join(", "))]
    Unsettled {
        /// The limit that was reached.
        limit: u32,
        /// The ids of the states in the loop.
        states: Vec<&'static str>,
    },
    /// An effect was completed with the result of another kind of effect.
    #[error("the outcome is not of the kind that the effect needs")]
    WrongOutcome,
    /// Too many events are waiting.
    #[error("{limit} events are already waiting")]
    QueueFull {
        /// How many may wait.
        limit: usize,
    },
    /// The conversation is done, or its session was dropped.
    #[error("the conversation has ended")]
    Ended,
    /// The conversation holds something that a checkpoint cannot.
    #[error("{what} cannot be saved: {reason}")]
    Unsaveable {
        /// The variable or other part of the conversation.
        what: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The bytes are not a whole checkpoint.
    #[error("the checkpoint is damaged: {reason}")]
    DamagedCheckpoint {
        /// How that shows.
        reason: String,
    },
    /// A later release wrote the checkpoint.
    #[error(
        "the checkpoint's format is version {version}, which is newer than this release's {supported}"
    )]
    NewerCheckpoint {
        /// Its version.
        version: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// The checkpoint is of another chart.
    #[error("the checkpoint is of the chart `{found}`, not `{expected}`")]
    OtherChart {
        /// The name of its chart.
        found: String,
        /// The name of this one.
        expected: &'static str,
    },
    /// The chart has been edited so that it cannot carry the conversation on.
    #[error("`{chart}` has changed too much for this conversation: {reason}")]
    IncompatibleCheckpoint {
        /// The chart's name.
        chart: &'static str,
        /// Which change is in the way.
        reason: String,
    },
    /// No conversation with this id is stored.
    #[error("there is no conversation `{id}`")]
    UnknownConversation {
        /// The id.
        id: String,
    },
    /// A conversation with this id is stored already.
    #[error("the conversation `{id}` exists already")]
    ConversationExists {
        /// The id.
        id: String,
    },
    /// `retry` has done nothing.
    #[error("nothing was retried: {reason}")]
    NotRetried {
        /// Why not.
        reason: String,
    },
    /// These `Conversations` have been shut down. Another process can take the same input.
    #[error("the conversations have been shut down here")]
    ShutDown,
    /// The store could not be read or written.
    #[error("the store failed: {0}")]
    Store(String),
    /// A recording has no answer to a request, or could not be written.
    #[error("{0}")]
    NotRecorded(String),
    /// A model or a fetcher that the chart needs is not set up.
    #[error("{0}")]
    Config(String),
}

/// The payload of every `error.*` event.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorPayload {
    /// What went wrong.
    pub message: String,
    /// What became of each item, if an `<invoke>` with `rs:each` has failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemStatus>,
}

/// What became of one item of an `rs:each`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemStatus {
    /// Its call gave a result.
    Done,
    /// Its call gave an error.
    Failed,
    /// Its call started and gave neither, so it may have done its work.
    Unknown,
    /// No call was made.
    NotStarted,
}

impl ErrorPayload {
    /// A payload with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), items: Vec::new() }
    }
}

/// The payload for an error event's data, which a document's own `<send>` may have shaped otherwise.
pub fn error_payload(data: serde_json::Value) -> ErrorPayload {
    let message = match data.get("message").unwrap_or(&data) {
        serde_json::Value::String(message) => message.clone(),
        serde_json::Value::Null => String::new(),
        other => other.to_string(),
    };
    ErrorPayload { message, items: Vec::deserialize(&data["items"]).unwrap_or_default() }
}
