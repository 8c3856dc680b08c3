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
//! Decoding is constrained to the schemas of the offered events or tools, and each value is held against
//! the text that the model was given. What one prompt shares with an earlier one is not read again.

mod chat;
mod decoding;
#[doc(hidden)]
pub mod deferred;
mod design;
mod embeddings;
mod error;
mod folder;
mod format;
mod hub;
mod network;
mod tensors;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use agentml_runtime::model::{Model, ModelError, ModelFuture, OnText, Request};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::decoding::Decoder;
pub use crate::embeddings::{DEFAULT_EMBEDDING_MODEL, Embeddings};
pub use crate::error::Error;
use crate::hub::Hub;

/// The model that the examples use: 3.4 GB to download, and 2.1 GB in memory.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// A Llama, Qwen 2, Qwen 3 or Gemma 3 chat model, in this process.
///
/// Clones share the weights. Calls take turns, since each one uses every core.
#[derive(Clone)]
pub struct Embedded {
    path: PathBuf,
    decoder: Arc<Mutex<Decoder>>,
}

impl Embedded {
    /// Loads the model in the file or folder `source` if there is one, and else as [`Self::from_hub`] does.
    ///
    /// # Errors
    ///
    /// As for [`Self::from_hub`].
    pub async fn load(source: &str) -> Result<Self, Error> {
        Self::from_path(locate(source).await?).await
    }

    /// Loads a Hugging Face model, and downloads it first unless it is in the cache.
    ///
    /// The name is `owner/name`, or `owner/name/file.gguf` for a GGUF file. The cache is `AGENTML_CACHE_DIR`,
    /// else `agentml` in the user's cache folder. `HF_ENDPOINT` and `HF_TOKEN` are honoured. A progress bar
    /// shows on standard error, if that is a terminal.
    ///
    /// # Errors
    ///
    /// If the download fails, or as for [`Self::from_folder`].
    pub async fn from_hub(name: &str) -> Result<Self, Error> {
        Self::from_path(Hub::from_env()?.download_chat(name).await?).await
    }

    /// Loads the model in a folder. That is one in GGUF, or else `config.json`, `tokenizer.json`,
    /// `tokenizer_config.json` and the weights as safetensors, which are rounded to eight bits.
    ///
    /// # Errors
    ///
    /// If a file is missing or malformed, or the model is of another architecture.
    pub async fn from_folder(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_path(folder.as_ref().to_owned()).await
    }

    /// Loads a GGUF file, and any others that it is numbered with.
    ///
    /// # Errors
    ///
    /// As for [`Self::from_folder`].
    pub async fn from_gguf(file: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_path(file.as_ref().to_owned()).await
    }

    async fn from_path(path: PathBuf) -> Result<Self, Error> {
        let loaded = spawn_blocking({
            let path = path.clone();
            move || Decoder::load(&path)
        });
        let decoder = loaded.await.map_err(|error| Error::file(&path, error))??;
        Ok(Self { path, decoder: Arc::new(Mutex::new(decoder)) })
    }
}

/// Where the model `source` is on disk, once it has been downloaded if need be.
async fn locate(source: &str) -> Result<PathBuf, Error> {
    let path = Path::new(source);
    if path.exists() || path.is_absolute() || source.starts_with('.') {
        return Ok(path.to_owned());
    }
    // A mistyped path can look like a model's name.
    let is_in_folder = path.parent().is_some_and(Path::is_dir);
    Hub::from_env()?.download_chat(source).await.map_err(|error| match error {
        Error::Name(_) => {
            Error::file(path, format!("there is no such file or folder, and {error}"))
        }
        Error::Download { .. } if is_in_folder => Error::file(
            path,
            format!("there is no such file or folder, and as a model's name: {error}"),
        ),
        _ => error,
    })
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
        f.debug_struct("Embedded").field("path", &self.path).finish_non_exhaustive()
    }
}
