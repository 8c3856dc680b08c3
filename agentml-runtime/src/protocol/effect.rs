//! The work that a machine asks its driver to do, and the results that come back.

use std::fmt;

use super::{HostCall, HostError, ModelError, Reply, Request};
use crate::error::Error;

/// Identifies an effect within one conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EffectId(pub(crate) u64);

/// Something for the driver to do.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Effect {
    /// What to pass to [`Machine::complete`](crate::Machine::complete).
    pub id: EffectId,
    /// What to do.
    pub kind: EffectKind,
}

/// The kinds of [`Effect`]. The first three need completing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum EffectKind {
    /// Call a model.
    Model(Box<Request>),
    /// Call a host function.
    Host(HostCall),
    /// Fetch the text at a URL, for a prompt.
    Fetch(&'static str),
    /// Show a `<log>`.
    Log(Log),
    /// An earlier effect's result is no longer wanted. A host call should still run to its end.
    Cancel(EffectId),
    /// Report an error event that no transition took.
    Unhandled(Error),
}

/// The result of an [`Effect`].
#[non_exhaustive]
pub enum Outcome {
    /// The result of [`EffectKind::Model`].
    Model(Result<Reply, ModelError>),
    /// The result of [`EffectKind::Host`].
    Host(Result<serde_json::Value, HostError>),
    /// The result of [`EffectKind::Fetch`].
    Fetch(Result<String, HostError>),
}

/// Leaves out what came back, which may be meant for a private variable.
impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, is_ok) = match self {
            Self::Model(result) => ("Model", result.is_ok()),
            Self::Host(result) => ("Host", result.is_ok()),
            Self::Fetch(result) => ("Fetch", result.is_ok()),
        };
        write!(f, "{kind}({}(..))", if is_ok { "Ok" } else { "Err" })
    }
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        Self::Model(Ok(reply))
    }
}

impl From<Result<Reply, ModelError>> for Outcome {
    fn from(result: Result<Reply, ModelError>) -> Self {
        Self::Model(result)
    }
}

/// What a `<log>` element wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Log {
    /// Its `label`.
    pub label: Option<String>,
    /// Its value: a string as it is, anything else as JSON.
    pub message: String,
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.label.as_ref().map(|label| label.trim_end().trim_end_matches(':')) {
            Some(label) if self.message.is_empty() => f.write_str(label),
            Some(label) if !label.is_empty() => write!(f, "{label}: {}", self.message),
            _ => f.write_str(&self.message),
        }
    }
}
