//! The weights, and a sequence of tokens as they have been run through them.

use agentml_runtime::model::ModelError;
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};

use crate::error::{Error, failed};
use crate::folder::{CONFIG, Folder, WEIGHTS};

/// A long prompt is run in pieces, which bounds the memory for attention and the wait for a cancellation.
const BATCH: usize = 256;

pub(crate) const ARCHITECTURE: &str = "llama";

pub(crate) struct Network {
    llama: Llama,
    empty: Sequence,
    pub(crate) config: Config,
}

/// A clone shares its memory with the original, so going on from a prefix is cheap.
#[derive(Clone)]
pub(crate) struct Sequence {
    cache: Cache,
    length: usize,
    /// The scores for the token that comes next.
    logits: Option<Tensor>,
}

impl Network {
    pub(crate) fn load(folder: &Folder) -> Result<Self, Error> {
        let config = folder.config::<LlamaConfig>(ARCHITECTURE)?.into_config(false);
        let weights = std::fs::read(folder.path(WEIGHTS)).map_err(folder.blame(WEIGHTS))?;
        let llama = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)
            .and_then(|weights| Llama::load(weights, &config))
            .map_err(folder.blame(WEIGHTS))?;
        let cache =
            Cache::new(true, DType::F32, &config, &Device::Cpu).map_err(folder.blame(CONFIG))?;
        Ok(Self { llama, empty: Sequence { cache, length: 0, logits: None }, config })
    }

    pub(crate) fn start(&self) -> Sequence {
        self.empty.clone()
    }

    pub(crate) fn extend(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<(), ModelError> {
        for batch in tokens.chunks(BATCH) {
            if is_cancelled() {
                return Err(failed("the call was cancelled"));
            }
            let logits = Tensor::from_slice(batch, (1, batch.len()), &Device::Cpu)
                .and_then(|input| self.llama.forward(&input, sequence.length, &mut sequence.cache));
            sequence.logits = Some(logits.map_err(failed)?);
            sequence.length += batch.len();
        }
        Ok(())
    }
}

impl Sequence {
    pub(crate) fn scores(&self) -> Result<Vec<f32>, ModelError> {
        let logits = self.logits.as_ref().ok_or_else(|| failed("the prompt is empty"))?;
        logits.flatten_all().and_then(|logits| logits.to_vec1()).map_err(failed)
    }
}
