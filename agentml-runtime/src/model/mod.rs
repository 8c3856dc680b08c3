//! Language models: the trait, the requests that it is given, and the models that come built in.

#[cfg(feature = "http")]
mod openai;
pub(crate) mod request;
mod scripted;
mod strict;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

#[cfg(feature = "http")]
pub use self::openai::OpenAi;
pub use self::request::{Expects, Message, Offer, Repair, Request, Role, ValueSchema};
pub use self::scripted::ScriptedModel;
pub use self::strict::StrictSchema;

/// A model's answer on its way.
pub type ModelFuture<'a> = Pin<Box<dyn Future<Output = Result<Reply, ModelError>> + Send + 'a>>;

/// Something that answers a [`Request`].
///
/// An implementation only carries text. The machine validates every reply and asks for repairs.
///
/// ```
/// use agentml_runtime::model::{Model, ModelFuture, Reply, Request};
///
/// struct Agreeable;
///
/// impl Model for Agreeable {
///     fn generate<'a>(&'a self, _request: &'a Request) -> ModelFuture<'a> {
///         Box::pin(async { Ok(Reply::new(r#"{"event": "yes"}"#)) })
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// Answers `request`. Dropping the future cancels the call.
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a>;
}

impl<M: Model + ?Sized> Model for Arc<M> {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        (**self).generate(request)
    }
}

impl<M: Model + ?Sized> Model for Box<M> {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        (**self).generate(request)
    }
}

/// What a model said.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The text. For a decision it should be `{"event": NAME, "data": {...}}`.
    pub text: String,
}

impl Reply {
    /// A reply with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into() }
    }

    /// A reply that chooses an event.
    pub fn event(name: &str, data: serde_json::Value) -> Self {
        let fields = [("event", name.into()), ("data", data)];
        Self::new(serde_json::Value::from_iter(fields).to_string())
    }
}

/// Why a model gave no reply. In the chart it becomes `error.communication`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
}

/// The kinds of [`ModelError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The model could not be reached, or its answer could not be read.
    Transport,
    /// The call took too long.
    Timeout,
    /// The server answered with this HTTP status.
    Status(u16),
    /// The model declined to answer.
    Refused,
    /// The reply ran into the limit on its length.
    Truncated,
    /// The reply had no text.
    Empty,
    /// The request is not one that this model can serve.
    Unsupported,
}

impl ModelError {
    /// An error of this kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// An error of the kind [`ModelErrorKind::Transport`].
    pub fn transport(message: impl Into<String>) -> Self {
        Self::new(ModelErrorKind::Transport, message)
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }
}

/// A family of models that a document or `AGENTML_MODEL` can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provider {
    /// `openai`
    OpenAi,
    /// `anthropic`
    Anthropic,
    /// `gemini`
    Gemini,
    /// `ollama`
    Ollama,
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        })
    }
}
