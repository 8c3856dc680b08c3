//! A small chat model that runs inside an AgentML program, on the CPU, with no server and no key.
//!
//! ```no_run
//! use agentml_embedded::{DEFAULT_MODEL, Embedded};
//!
//! # async fn load() -> Result<(), agentml_embedded::Error> {
//! let model = Embedded::from_hub(DEFAULT_MODEL).await?;
//! // agent::Session::builder().model(model).start().await?
//! # Ok(())
//! # }
//! ```
//!
//! Decoding is constrained to the schemas of the offered events, and a chart's prefix is computed once.

mod chat;
mod decoder;
#[doc(hidden)]
pub mod deferred;
mod embeddings;
mod error;
mod folder;
mod hub;
mod network;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use agentml_runtime::model::{Model, ModelError, ModelFuture, OnText, Request};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::decoder::Decoder;
pub use crate::embeddings::{DEFAULT_EMBEDDING_MODEL, Embeddings};
pub use crate::error::Error;
use crate::folder::Folder;
use crate::hub::Hub;

/// The model that the examples use: 724 MB to download, and 1.5 GB in memory.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// A chat model of the Llama architecture, in this process.
///
/// Clones share the weights. Calls take turns, since each one uses every core.
#[derive(Clone)]
pub struct Embedded {
    folder: PathBuf,
    decoder: Arc<Mutex<Decoder>>,
}

impl Embedded {
    /// Loads the Hugging Face model `owner/name`, and downloads it first unless it is in the cache.
    ///
    /// The cache is `AGENTML_CACHE_DIR`, else `agentml` in the user's cache folder. `HF_ENDPOINT` and
    /// `HF_TOKEN` are honoured. A progress bar shows on standard error, if that is a terminal.
    ///
    /// # Errors
    ///
    /// If the download fails, or as for [`Self::from_folder`].
    pub async fn from_hub(name: &str) -> Result<Self, Error> {
        Self::from_folder(Hub::from_env()?.download(name, network::ARCHITECTURE).await?).await
    }

    /// Loads a model from `config.json`, `tokenizer.json`, `tokenizer_config.json` and
    /// `model.safetensors` in a folder.
    ///
    /// # Errors
    ///
    /// If a file is missing or malformed, or the model is of another architecture.
    pub async fn from_folder(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref().to_owned();
        let files = Folder::new(folder.clone());
        let loaded = spawn_blocking(move || Decoder::load(&files)).await;
        let decoder = loaded.map_err(|error| Error::file(&folder, error))??;
        Ok(Self { folder, decoder: Arc::new(Mutex::new(decoder)) })
    }
}

impl Model for Embedded {
    /// Calls take turns on the CPU, and each ends at its limit on tokens.
    fn time_limit(&self) -> std::time::Duration {
        std::time::Duration::MAX
    }

    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        self.stream(request, &|_| {})
    }

    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        let (decoder, request) = (Arc::clone(&self.decoder), request.clone());
        Box::pin(async move {
            let (sender, mut pieces) = mpsc::unbounded_channel();
            let reply = spawn_blocking(move || {
                let mut decoder = decoder.lock().unwrap_or_else(PoisonError::into_inner);
                // A blocking task cannot be aborted, so it watches for this future being dropped.
                decoder.answer(&request, &|| sender.is_closed(), &|text| {
                    drop(sender.send(text.to_owned()))
                })
            });
            while let Some(text) = pieces.recv().await {
                on_text(&text);
            }
            reply.await.map_err(|error| ModelError::transport(error.to_string()))?
        })
    }
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embedded").field("folder", &self.folder).finish_non_exhaustive()
    }
}
