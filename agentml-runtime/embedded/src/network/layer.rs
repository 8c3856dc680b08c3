//! One layer: attention, and then a feed-forward network.

use candle_core::Result as CandleResult;

use super::attention::{attend, rotate};
use super::math::{add, gate_by_gelu, gate_by_silu};
use super::parts::{Linear, Name, Norm, Parts};
use super::sequence::{Head, Sequence};
use crate::design::{Design, Family, Sizes};
use crate::error::Error;
use crate::tensors::Tensors;

pub(super) struct Layer {
    index: usize,
    before_attention: Norm,
    query: Linear,
    query_norm: Option<Norm>,
    key: Linear,
    key_norm: Option<Norm>,
    value: Linear,
    output: Linear,
    after_attention: Option<Norm>,
    before_feed_forward: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
    after_feed_forward: Option<Norm>,
}

impl Layer {
    pub(super) fn read(design: &Design, tensors: &Tensors, index: usize) -> Result<Self, Error> {
        let parts = Parts { design, tensors, layer: Some(index) };
        let Sizes { width, inner_width, heads, key_heads, head_width, .. } = design.sizes;
        let (queries, keys) = (heads * head_width, key_heads * head_width);
        let is_gemma = design.family == Family::Gemma3;
        let has_head_norms = is_gemma || design.family == Family::Qwen3;
        let head_norm =
            |name: Name| has_head_norms.then(|| parts.norm(name, head_width)).transpose();
        let gemma_norm = |name: Name| is_gemma.then(|| parts.norm(name, width)).transpose();
        let second_norm =
            if is_gemma { "pre_feedforward_layernorm" } else { "post_attention_layernorm" };
        Ok(Self {
            index,
            before_attention: parts.norm(("input_layernorm", "attn_norm"), width)?,
            query: parts.linear(("self_attn.q_proj", "attn_q"), queries, width)?,
            query_norm: head_norm(("self_attn.q_norm", "attn_q_norm"))?,
            key: parts.linear(("self_attn.k_proj", "attn_k"), keys, width)?,
            key_norm: head_norm(("self_attn.k_norm", "attn_k_norm"))?,
            value: parts.linear(("self_attn.v_proj", "attn_v"), keys, width)?,
            output: parts.linear(("self_attn.o_proj", "attn_output"), width, queries)?,
            after_attention: gemma_norm(("post_attention_layernorm", "post_attention_norm"))?,
            before_feed_forward: parts.norm((second_norm, "ffn_norm"), width)?,
            gate: parts.linear(("mlp.gate_proj", "ffn_gate"), inner_width, width)?,
            up: parts.linear(("mlp.up_proj", "ffn_up"), inner_width, width)?,
            down: parts.linear(("mlp.down_proj", "ffn_down"), width, inner_width)?,
            after_feed_forward: gemma_norm(("post_feedforward_layernorm", "post_ffw_norm"))?,
        })
    }

    /// Stores the keys and values of `tokens`, which come after those of `sequence`, and gives the
    /// last `wanted` of them as the next layer takes them.
    pub(super) fn apply(
        &self,
        design: &Design,
        sequence: &mut Sequence,
        mut tokens: Vec<f32>,
        wanted: usize,
    ) -> CandleResult<Vec<f32>> {
        let Sizes { width, heads, head_width, .. } = design.sizes;
        let normed = self.before_attention.apply(tokens.clone());
        self.remember(design, sequence, &normed)?;

        let skipped = tokens.len() / width - wanted;
        tokens.drain(..skipped * width);
        if tokens.is_empty() {
            return Ok(tokens);
        }
        let first = sequence.tokens.len() + skipped;
        let mut queries = apply(&self.query_norm, self.query.apply(&normed[skipped * width..])?);
        rotate(design, self.index, &mut queries, heads * head_width, first);
        let gathered = attend(design, self.index, sequence, &queries, first);
        add(&mut tokens, &apply(&self.after_attention, self.output.apply(&gathered)?));

        let normed = self.before_feed_forward.apply(tokens.clone());
        let gate = if design.family == Family::Gemma3 { gate_by_gelu } else { gate_by_silu };
        let mut inner = self.up.apply(&normed)?;
        gate(&mut inner, &self.gate.apply(&normed)?);
        add(&mut tokens, &apply(&self.after_feed_forward, self.down.apply(&inner)?));
        Ok(tokens)
    }

    fn remember(
        &self,
        design: &Design,
        sequence: &mut Sequence,
        normed: &[f32],
    ) -> CandleResult<()> {
        let (Sizes { key_heads, head_width, .. }, first) = (design.sizes, sequence.tokens.len());
        let (mut keys, values) =
            (apply(&self.key_norm, self.key.apply(normed)?), self.value.apply(normed)?);
        rotate(design, self.index, &mut keys, key_heads * head_width, first);
        let heads = keys.chunks_exact(head_width).zip(values.chunks_exact(head_width));
        for (index, (key, value)) in heads.enumerate() {
            let head = Head::new(&design.sizes, self.index, index % key_heads);
            sequence.store(head, first + index / key_heads, key, value);
        }
        Ok(())
    }
}

fn apply(norm: &Option<Norm>, rows: Vec<f32>) -> Vec<f32> {
    match norm {
        Some(norm) => norm.apply(rows),
        None => rows,
    }
}
