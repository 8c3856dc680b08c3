//! An effect's result in a form that can be stored.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::values::{MAX_DEPTH, is_shallow};
use crate::protocol::{
    Fate, HostError, ModelError, ModelErrorKind, Outcome, Reply, ToolCall, Usage,
};
use crate::value::payload;

/// An [`Outcome`] that can be stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SavedOutcome(Kind);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Reply {
        text: String,
        usage: Usage,
        native: Option<Json>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
    },
    ModelError {
        kind: ModelErrorKind,
        message: String,
        usage: Usage,
    },
    Returned(Json),
    /// The call has done its work, and its result cannot be kept, for this reason.
    Oversized(String),
    HostError(String),
    TransientError(String),
    /// The call has failed in a way that leaves open whether it did its work.
    BrokenOff(String),
    Fetched(String),
    FetchError(String),
}

impl SavedOutcome {
    /// Whether a host function or an extension has done its work, which no error may then deny.
    #[cfg(feature = "session")]
    pub(crate) fn is_host_success(&self) -> bool {
        matches!(self.0, Kind::Returned(_) | Kind::Oversized(_))
    }

    /// Why the result of a call that has done its work was not kept, if it was not.
    pub fn why_oversized(&self) -> Option<&str> {
        if let Kind::Oversized(reason) = &self.0 { Some(reason) } else { None }
    }

    /// What is left of a result that cannot be kept. It is a failure, unless the host has done its work.
    #[must_use]
    pub fn discarded(&self, message: String) -> Self {
        Self(match self.0 {
            Kind::Returned(_) | Kind::Oversized(_) => Kind::Oversized(message),
            Kind::Reply { usage, .. } | Kind::ModelError { usage, .. } => {
                Kind::ModelError { kind: ModelErrorKind::Unsupported, message, usage }
            }
            Kind::HostError(_) | Kind::TransientError(_) => Kind::HostError(message),
            Kind::BrokenOff(_) => Kind::BrokenOff(message),
            Kind::Fetched(_) | Kind::FetchError(_) => Kind::FetchError(message),
        })
    }
}

/// Arguments that are nested too deep become a string, which a chat refuses as it would have them.
fn storable(call: &ToolCall) -> ToolCall {
    let arguments = if is_shallow(&call.arguments) { call.arguments.clone() } else { "…".into() };
    ToolCall { id: call.id.clone(), name: call.name.clone(), arguments }
}

impl From<&Outcome> for SavedOutcome {
    fn from(outcome: &Outcome) -> Self {
        Self(match outcome {
            Outcome::Model(Ok(Reply { text, calls, usage, native })) => Kind::Reply {
                calls: calls.iter().map(storable).collect(),
                text: text.clone(),
                usage: *usage,
                native: native.clone().filter(is_shallow),
            },
            Outcome::Model(Err(error)) => Kind::ModelError {
                kind: error.kind(),
                message: error.to_string(),
                usage: error.usage(),
            },
            Outcome::Host(Ok(json)) if !is_shallow(json) => {
                Kind::Oversized(format!("it is nested more than {MAX_DEPTH} deep"))
            }
            Outcome::Host(Ok(json)) if payload::size(json) > payload::MAX_BYTES => {
                Kind::Oversized(format!("it has more than {} bytes", payload::MAX_BYTES))
            }
            Outcome::Host(Ok(json)) => Kind::Returned(json.clone()),
            Outcome::Host(Err(error)) => match error.1 {
                Fate::Failed | Fate::Unserved => Kind::HostError(error.to_string()),
                Fate::Transient => Kind::TransientError(error.to_string()),
                Fate::Unknown => Kind::BrokenOff(error.to_string()),
            },
            Outcome::Fetch(Ok(text)) => Kind::Fetched(text.clone()),
            Outcome::Fetch(Err(error)) => Kind::FetchError(error.to_string()),
        })
    }
}

impl From<SavedOutcome> for Outcome {
    fn from(SavedOutcome(kind): SavedOutcome) -> Self {
        match kind {
            Kind::Reply { text, usage, native, calls } => {
                Reply { text, calls, usage, native }.into()
            }
            Kind::ModelError { kind, message, usage } => {
                Self::Model(Err(ModelError::new(kind, message).with_usage(usage)))
            }
            Kind::Returned(json) => Self::Host(Ok(json)),
            Kind::Oversized(_) => Self::Host(Ok(Json::Null)),
            Kind::HostError(message) => Self::Host(Err(message.into())),
            Kind::TransientError(message) => Self::Host(Err(HostError::transient(message))),
            Kind::BrokenOff(message) => {
                Self::Host(Err(HostError::with_fate(message, Fate::Unknown)))
            }
            Kind::Fetched(text) => Self::Fetch(Ok(text)),
            Kind::FetchError(message) => Self::Fetch(Err(message.into())),
        }
    }
}
