//! Language models: the trait, and the models that come built in.

#[cfg(any(feature = "session", feature = "extract"))]
mod capture;
#[cfg(feature = "session")]
pub(crate) mod choice;
mod embedder;
mod fallback;
#[cfg(feature = "http")]
mod http;
mod scripted;
pub(crate) mod strict;
#[cfg(any(feature = "session", feature = "extract"))]
pub(crate) mod traced;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub use self::embedder::{Embedder, EmbeddingFuture};
pub use self::fallback::Fallback;
#[cfg(feature = "trial")]
pub(crate) use self::http::tap::tapped;
#[cfg(feature = "http")]
pub use self::http::{Api, HttpModel, Offering};
pub use self::scripted::ScriptedModel;
pub use self::strict::StrictSchema;
use crate::protocol::{ModelError, Reply, Request};

pub(crate) const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(600);

/// A model's answer on its way.
pub type ModelFuture<'a> = Pin<Box<dyn Future<Output = Result<Reply, ModelError>> + Send + 'a>>;

/// Takes each piece of a reply's text as it arrives.
pub type OnText<'a> = &'a (dyn Fn(&str) + Send + Sync);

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

    /// Answers a request for plain text or for a chat's turn, and passes the text on as it arrives. By default that is in one piece.
    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        Box::pin(async move { self.generate(request).await.inspect(|reply| on_text(&reply.text)) })
    }

    /// Whether it reads [`Request::attachments`]. By default it does not, and a `generate` that has any fails.
    fn takes_attachments(&self) -> bool {
        false
    }

    /// How long a driver lets one call take, before it cancels it and raises `error.communication`. By default
    /// that is ten minutes.
    fn time_limit(&self) -> Duration {
        DEFAULT_TIME_LIMIT
    }
}

macro_rules! forward {
    ($($pointer:ident),*) => {$(
        impl<M: Model + ?Sized> Model for $pointer<M> {
            fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
                (**self).generate(request)
            }

            fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
                (**self).stream(request, on_text)
            }

            fn takes_attachments(&self) -> bool {
                (**self).takes_attachments()
            }

            fn time_limit(&self) -> Duration {
                (**self).time_limit()
            }
        }
    )*};
}

forward!(Arc, Box);
