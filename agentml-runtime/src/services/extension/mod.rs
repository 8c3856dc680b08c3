//! XML namespaces: the trait that carries out their elements, and the namespaces that come built in.

#[cfg(feature = "session")]
mod env;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(feature = "memory")]
mod memory;
#[cfg(feature = "session")]
mod stdin;

use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value as Json;

#[cfg(feature = "http")]
pub use self::http::Http;
#[cfg(feature = "mcp")]
pub use self::mcp::Mcp;
#[cfg(feature = "memory")]
pub use self::memory::{Attempt, Memory, Recalled, Records};
#[cfg(feature = "session")]
pub use self::{env::Env, stdin::Stdin};
use crate::protocol::{Answer, Element, HostError};

/// An extension's answer on its way.
pub type ExtensionFuture<'a> = Pin<Box<dyn Future<Output = Result<Answer, HostError>> + Send + 'a>>;

/// Carries out the elements of one namespace, for any number of conversations.
///
/// ```
/// use agentml_runtime::extension::{Answer, Element, Extension, ExtensionFuture};
///
/// struct Shout;
///
/// impl Extension for Shout {
///     fn call(&self, element: Element) -> ExtensionFuture<'_> {
///         Box::pin(async move { Ok(Answer::value(element.require::<String>("text")?.to_uppercase())) })
///     }
/// }
/// ```
pub trait Extension: Send + Sync + 'static {
    /// Carries out one element. An error becomes the chart's error event.
    fn call(&self, element: Element) -> ExtensionFuture<'_>;

    /// Lets go of what is held for a [conversation](Element::conversation) that is done, or whose session is dropped.
    fn end(&self, _conversation: &str) {}

    /// Erases what is kept for a stored conversation that is being deleted, given all that it had
    /// [remembered](Answer::remember). It comes after [`Self::end`], on a thread where it may block.
    ///
    /// # Errors
    ///
    /// If something is left. The conversation is then not deleted.
    fn erase(&self, _conversation: &str, _remembered: &Json) -> Result<(), HostError> {
        Ok(())
    }
}

impl<E: Extension + ?Sized> Extension for Arc<E> {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        (**self).call(element)
    }

    fn end(&self, conversation: &str) {
        (**self).end(conversation);
    }

    fn erase(&self, conversation: &str, remembered: &Json) -> Result<(), HostError> {
        (**self).erase(conversation, remembered)
    }
}
