//! The providers' embedding APIs.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::cloud::Method;
use super::{Api, HttpModel};
use crate::protocol::{ModelError, ModelErrorKind};
use crate::services::model::{Embedder, EmbeddingFuture};

/// The client's [`model`](HttpModel::model) must be an embedding model. A failed call is not tried again.
impl Embedder for HttpModel {
    fn embed<'a>(&'a self, text: &'a str) -> EmbeddingFuture<'a> {
        Box::pin(self.in_time(async move {
            let unsupported = |why| ModelError::new(ModelErrorKind::Unsupported, why);
            let model =
                self.model.as_deref().ok_or_else(|| unsupported("no embedding model is named"))?;
            // Text that is cut without a word would be found by its beginning alone.
            let (body, pointer) = match self.api {
                Api::OpenAiChat | Api::OpenAiResponses => {
                    (json!({"model": model, "input": text}), "/data/0/embedding")
                }
                Api::Ollama => {
                    (json!({"model": model, "input": text, "truncate": false}), "/embeddings/0")
                }
                Api::Gemini if self.predicts_embeddings(model) => (
                    json!({"instances": [{"content": text}], "parameters": {"autoTruncate": false}}),
                    "/predictions/0/embeddings/values",
                ),
                Api::Gemini => (json!({"content": {"parts": [{"text": text}]}}), "/embedding/values"),
                Api::Anthropic => return Err(unsupported("Anthropic has no embedding API")),
            };
            let sender = self.with_fresh_token().await?;
            let exchange = async {
                sender.bytes(sender.post(model, Method::Embed, body.to_string().into()).await?).await
            };
            let body = exchange.await.map_err(|failure| failure.error)?;
            let vector = serde_json::from_slice::<Json>(&body)
                .ok()
                .and_then(|json| Vec::deserialize(json.pointer(pointer)?).ok());
            vector.ok_or_else(|| {
                ModelError::transport(format!("{} did not answer with a vector", self.server()))
            })
        }))
    }
}
