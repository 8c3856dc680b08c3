//! Why a model gave no reply.

use serde::{Deserialize, Serialize};

use super::Usage;

/// Why a model gave no reply. In the chart it becomes `error.communication` or a descendant of it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    usage: Usage,
}

/// The kinds of [`ModelError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The model could not be reached, or its answer could not be read.
    Transport,
    /// The call took too long.
    Timeout,
    /// The server answered with this HTTP status.
    Status(u16),
    /// The account has no credit or quota left.
    Quota,
    /// The model declined to answer: `error.communication.refused`.
    Refused,
    /// The reply ran into the limit on its length: `error.communication.truncated`.
    Truncated,
    /// The reply had no text: `error.communication.empty`.
    Empty,
    /// The server reported an error inside a stream, or broke it off: `error.communication.stream`.
    Stream,
    /// A chat's transcript does not fit the model's context. The chat summarises it, and asks again.
    Overflow,
    /// The request is not one that this model can serve.
    Unsupported,
    /// A recording has no answer to the request. A session returns this to its caller, whatever the chart does.
    NotRecorded,
}

impl ModelError {
    /// An error of this kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), usage: Usage::default() }
    }

    /// An error of the kind [`ModelErrorKind::Transport`].
    pub fn transport(message: impl Into<String>) -> Self {
        Self::new(ModelErrorKind::Transport, message)
    }

    /// This error, with the tokens that the failed call still took.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }

    /// The tokens that the failed call still took.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Whether the model is out of service, and not at odds with this one request.
    pub fn is_outage(&self) -> bool {
        use ModelErrorKind::*;
        matches!(self.kind, Transport | Timeout | Quota | Stream | Status(408 | 429 | 500..))
    }

    pub(crate) fn event_name(&self) -> &'static str {
        match self.kind {
            ModelErrorKind::Refused => "error.communication.refused",
            ModelErrorKind::Truncated => "error.communication.truncated",
            ModelErrorKind::Empty => "error.communication.empty",
            ModelErrorKind::Stream => "error.communication.stream",
            _ => "error.communication",
        }
    }
}
