//! A sentence embedding model in the process.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use agentml_runtime::model::{Embedder, EmbeddingFuture, ModelError};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::{Tokenizer, TruncationParams};
use tokio::task::spawn_blocking;

use crate::error::{Error, failed};
use crate::folder::{Folder, TOKENIZER, WEIGHTS};
use crate::hub::Hub;

/// The embedding model that the examples use: 91 MB to download, with vectors of 384 numbers.
pub const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

const ARCHITECTURE: &str = "bert";
/// The length that the default model was trained for.
const MAX_TOKENS: usize = 256;

/// A BERT model whose tokens' mean is a text's vector. It reads a text's first 256 tokens. Clones share the weights.
#[derive(Clone)]
pub struct Embeddings(Arc<(Tokenizer, BertModel)>);

impl Embeddings {
    /// As [`Embedded::from_hub`](crate::Embedded::from_hub).
    ///
    /// # Errors
    ///
    /// If the download fails, or as for [`Self::from_folder`].
    pub async fn from_hub(name: &str) -> Result<Self, Error> {
        Self::from_folder(Hub::from_env()?.download(name, ARCHITECTURE).await?).await
    }

    /// Loads a model from `config.json`, `tokenizer.json` and `model.safetensors` in a folder.
    ///
    /// # Errors
    ///
    /// If a file is missing or malformed, or the model is of another architecture.
    pub async fn from_folder(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let files = Folder::new(folder.as_ref().to_owned());
        spawn_blocking(move || Self::load(&files))
            .await
            .map_err(|error| Error::file(folder.as_ref(), error))?
    }

    fn load(folder: &Folder) -> Result<Self, Error> {
        let (config, mut tokenizer): (Config, Tokenizer) =
            (folder.config(ARCHITECTURE)?, folder.json(TOKENIZER)?);
        let truncation = TruncationParams {
            max_length: MAX_TOKENS.min(config.max_position_embeddings),
            ..Default::default()
        };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(folder.blame(TOKENIZER))?;
        tokenizer.set_encode_special_tokens(true);
        let weights = std::fs::read(folder.path(WEIGHTS)).map_err(folder.blame(WEIGHTS))?;
        let model = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)
            .and_then(|it| BertModel::load(it, &config));
        Ok(Self(Arc::new((tokenizer, model.map_err(folder.blame(WEIGHTS))?))))
    }

    fn vector(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        let (tokenizer, model) = &*self.0;
        let tokens = tokenizer.encode(text, true).map_err(failed)?;
        let run = || {
            let ids = Tensor::new(tokens.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
            let mean = model.forward(&ids, &ids.zeros_like()?, None)?.mean(1)?.squeeze(0)?;
            mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()
        };
        run().map_err(failed)
    }
}

impl Embedder for Embeddings {
    fn embed<'a>(&'a self, text: &'a str) -> EmbeddingFuture<'a> {
        let (this, text) = (self.clone(), text.to_owned());
        Box::pin(async move { spawn_blocking(move || this.vector(&text)).await.map_err(failed)? })
    }
}

impl fmt::Debug for Embeddings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embeddings").finish_non_exhaustive()
    }
}
