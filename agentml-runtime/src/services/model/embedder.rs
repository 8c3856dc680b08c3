//! Text as a vector of its meaning.

use std::pin::Pin;
use std::sync::Arc;

use crate::protocol::ModelError;

/// A vector on its way.
pub type EmbeddingFuture<'a> =
    Pin<Box<dyn Future<Output = Result<Vec<f32>, ModelError>> + Send + 'a>>;

/// Something that gives like texts like vectors.
pub trait Embedder: Send + Sync + 'static {
    /// The vector for `text`. All of one embedder's have the same length.
    fn embed<'a>(&'a self, text: &'a str) -> EmbeddingFuture<'a>;
}

impl<E: Embedder + ?Sized> Embedder for Arc<E> {
    fn embed<'a>(&'a self, text: &'a str) -> EmbeddingFuture<'a> {
        (**self).embed(text)
    }
}
