//! The providers' embedding APIs.

use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::exchange::MAX_BODY_BYTES;
use super::{Api, HttpModel};
use crate::protocol::{ModelError, ModelErrorKind};
use crate::services::model::{Embedder, EmbeddingFuture};

/// The client's [`model`](HttpModel::model) must be an embedding model. A failed call is not tried again.
impl Embedder for HttpModel {
    fn embed<'a>(&'a self, text: &'a str) -> EmbeddingFuture<'a> {
        Box::pin(async move {
            let unsupported = |why| ModelError::new(ModelErrorKind::Unsupported, why);
            let model =
                self.model.as_deref().ok_or_else(|| unsupported("no embedding model is named"))?;
            let method = format!("{}:embedContent", model.trim_start_matches("models/"));
            let input = json!({"model": model, "input": text});
            let (path, body, pointer): (&[&str], _, _) = match self.api {
                Api::OpenAiChat | Api::OpenAiResponses => {
                    (&["embeddings"], input, "/data/0/embedding")
                }
                Api::Ollama => (&["api", "embed"], input, "/embeddings/0"),
                Api::Gemini => (
                    &["v1beta", "models", &method],
                    json!({"content": {"parts": [{"text": text}]}}),
                    "/embedding/values",
                ),
                Api::Anthropic => return Err(unsupported("Anthropic has no embedding API")),
            };
            let mut url = self.base.clone();
            url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
            let post = self
                .client
                .post(url)
                .json(&body)
                .headers(self.headers.clone())
                .timeout(self.timeout);
            let mut response = post.send().await.map_err(|error| self.unreachable(error).error)?;
            let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
            let body = self
                .chunks(response, MAX_BODY_BYTES)
                .try_collect::<Vec<_>>()
                .await
                .map_err(|failure| failure.error)?
                .concat();
            if !status.is_success() {
                return Err(self.rejected(status, &headers, &body).error);
            }
            let vector = serde_json::from_slice::<Json>(&body)
                .ok()
                .and_then(|json| Vec::deserialize(json.pointer(pointer)?).ok());
            vector.ok_or_else(|| {
                ModelError::transport(format!("{} did not answer with a vector", self.server()))
            })
        })
    }
}
