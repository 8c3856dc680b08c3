//! The network, which scores the tokens that could come next.
//!
//! Candle's own models keep the embeddings and the cache in `f32`, and cannot go back to an earlier
//! token. This one is tested against them.

mod attention;
#[cfg(target_arch = "x86_64")]
mod blocks;
mod layer;
mod math;
mod matrix;
mod parts;
mod sequence;
#[cfg(target_arch = "x86_64")]
mod tiles;

use agentml_runtime::model::ModelError;
use candle_core::Result as CandleResult;
use rayon::prelude::*;

use self::layer::Layer;
use self::matrix::Matrix;
use self::parts::{Norm, Parts};
pub(crate) use self::sequence::Sequence;
use crate::design::{Design, Family, Sizes};
use crate::error::{Error, failed};
use crate::tensors::Tensors;

/// A long prompt is run in pieces, which bounds the memory and the wait for a cancellation.
const BATCH: usize = 96;

pub(crate) struct Network {
    pub(crate) design: Design,
    embeddings: Matrix,
    layers: Vec<Layer>,
    norm: Norm,
    /// There is none where the embeddings score tokens too.
    scorer: Option<Matrix>,
}

impl Network {
    pub(crate) fn read(design: Design, tensors: &Tensors) -> Result<Self, Error> {
        let parts = Parts { design: &design, tensors, layer: None };
        let Sizes { vocabulary, width, layers, .. } = design.sizes;
        Parts { layer: Some(layers), ..parts }.refuse_surplus_layer()?;
        let read_layer = |index| Layer::read(&design, tensors, index);
        let (embeddings, layers) = rayon::join(
            || parts.matrix(("model.embed_tokens", "token_embd"), vocabulary, width),
            || {
                (0..layers)
                    .into_par_iter()
                    .with_max_len(1)
                    .map(read_layer)
                    .collect::<Result<_, _>>()
            },
        );
        let scorer = || parts.matrix(("lm_head", "output"), vocabulary, width);
        Ok(Self {
            embeddings: embeddings?,
            layers: layers?,
            norm: parts.norm(("model.norm", "output_norm"), width)?,
            scorer: (!design.scores_by_embeddings).then(scorer).transpose()?,
            design,
        })
    }

    /// Adds `tokens` to `sequence`, and scores every token that could follow the last.
    ///
    /// With eight-bit weights, the scores do not depend on how a text is divided among calls.
    pub(crate) fn extend(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<f32>, ModelError> {
        let vocabulary = self.design.sizes.vocabulary;
        if let Some(token) = tokens.iter().find(|token| **token as usize >= vocabulary) {
            return Err(failed(format!(
                "its tokenizer gave the token {token}, which it does not know"
            )));
        }
        let (mut scores, batches) = (Vec::new(), tokens.chunks(BATCH));
        for (batch, left) in batches.clone().zip((0..batches.len()).rev()) {
            if is_cancelled() {
                return Err(failed("the call was cancelled"));
            }
            // From inside the pool, work is shared out without this thread being put to sleep each time.
            scores = rayon::scope(|_| self.run(sequence, batch, left == 0)).map_err(failed)?;
        }
        Ok(scores)
    }

    /// The memory that the keys and values of so many tokens take.
    pub(crate) fn bytes_for(&self, tokens: usize) -> usize {
        let Sizes { layers, key_heads, head_width, .. } = self.design.sizes;
        tokens * layers * key_heads * head_width * 2 * size_of::<half::f16>()
    }

    fn run(
        &self,
        sequence: &mut Sequence,
        batch: &[u32],
        is_scored: bool,
    ) -> CandleResult<Vec<f32>> {
        let Design { family, sizes, .. } = &self.design;
        let mut tokens = self.embeddings.rows(batch)?;
        if *family == Family::Gemma3 {
            let scale = (sizes.width as f32).sqrt();
            tokens.iter_mut().for_each(|number| *number *= scale);
        }
        sequence.reserve(batch.len(), sizes);
        for (index, layer) in self.layers.iter().enumerate() {
            // Later tokens need only the keys and values of the last layer, and not what comes out of it.
            let wanted = if index + 1 == sizes.layers { is_scored.into() } else { batch.len() };
            tokens = layer.apply(&self.design, sequence, tokens, wanted)?;
        }
        sequence.tokens.extend(batch);
        if tokens.is_empty() {
            return Ok(tokens);
        }
        self.scorer.as_ref().unwrap_or(&self.embeddings).apply(&self.norm.apply(tokens))
    }
}
