//! A sentence embedding model in the process.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use agentml_runtime::model::{Embedder, EmbeddingFuture, ModelError};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use serde_json::{Map, Value as Json};
use tokenizers::{Tokenizer, TruncationParams};
use tokio::task::spawn_blocking;

use crate::error::{Error, failed};
use crate::folder::{Folder, POOLING, TOKENIZER, WEIGHTS};
use crate::hub::Hub;

/// The embedding model that the examples use: 91 MB to download, with vectors of 384 numbers.
pub const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

const MODEL_TYPES: &[&str] = &["bert"];
/// The length that the default model was trained for.
const MAX_TOKENS: usize = 256;

/// A BERT model that makes a text's vector of its first 256 tokens. Clones share the weights.
#[derive(Clone)]
pub struct Embeddings(Arc<(Tokenizer, BertModel, Pooling)>);

/// How the tokens' vectors become one. It must be the way that the model was trained with.
#[derive(Debug, PartialEq)]
enum Pooling {
    Mean,
    FirstToken,
}

impl Pooling {
    fn load(folder: &Folder) -> Result<Self, Error> {
        if !folder.has(POOLING) {
            return Ok(Self::Mean);
        }
        let settings: Map<String, Json> = folder.json(POOLING)?;
        let modes = settings.iter().filter_map(|(name, value)| match value {
            Json::Bool(true) => name.strip_prefix("pooling_mode_"),
            mode => mode.as_str().filter(|_| name == "pooling_mode"),
        });
        match &modes.collect::<Vec<_>>()[..] {
            ["mean" | "mean_tokens"] => Ok(Self::Mean),
            ["cls" | "cls_token"] => Ok(Self::FirstToken),
            other => Err(folder.blame(POOLING)(format!(
                "it pools by {other:?}, and only the mean and the CLS token are supported"
            ))),
        }
    }
}

impl Embeddings {
    /// As [`Embedded::from_hub`](crate::Embedded::from_hub).
    ///
    /// # Errors
    ///
    /// If the download fails, or as for [`Self::from_folder`].
    pub async fn from_hub(name: &str) -> Result<Self, Error> {
        let folder = Hub::from_env()?.download(name, MODEL_TYPES, POOLING).await?;
        Self::from_folder(folder.into_path()).await
    }

    /// Loads a model from `config.json`, `tokenizer.json` and `model.safetensors` in a folder. It pools as
    /// `1_Pooling/config.json` says, or else by the mean.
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
            (folder.config(MODEL_TYPES)?, folder.json(TOKENIZER)?);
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
        Ok(Self(Arc::new((
            tokenizer,
            model.map_err(folder.blame(WEIGHTS))?,
            Pooling::load(folder)?,
        ))))
    }

    fn vector(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        let (tokenizer, model, pooling) = &*self.0;
        let tokens = tokenizer.encode(text, true).map_err(failed)?;
        let run = || {
            let ids = Tensor::new(tokens.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
            let vectors = model.forward(&ids, &ids.zeros_like()?, None)?.squeeze(0)?;
            let pooled = match pooling {
                Pooling::Mean => vectors.mean(0)?,
                Pooling::FirstToken => vectors.get(0)?,
            };
            pooled.broadcast_div(&pooled.sqr()?.sum_all()?.sqrt()?)?.to_vec1()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_pools_as_its_folder_says() {
        let path = tempfile::tempdir().unwrap();
        let folder = Folder::new(path.path().to_owned());
        assert_eq!(Pooling::load(&folder).unwrap(), Pooling::Mean);
        std::fs::create_dir(folder.path("1_Pooling")).unwrap();
        let with = |settings| {
            std::fs::write(folder.path(POOLING), settings).unwrap();
            Pooling::load(&folder)
        };
        let bge = r#"{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}"#;
        assert_eq!(with(bge).unwrap(), Pooling::FirstToken);
        assert_eq!(with(r#"{"pooling_mode": "mean"}"#).unwrap(), Pooling::Mean);
        assert!(with(r#"{"pooling_mode": "max"}"#).unwrap_err().to_string().contains("max"));
    }
}
