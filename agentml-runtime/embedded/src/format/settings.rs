//! A chat model's `config.json`.

use std::f32::consts::TAU;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::design::{Design, Family, Reach, Sizes};
use crate::error::Error;
use crate::folder::{CONFIG, Folder};

/// The values of `model_type` that can be run.
pub(crate) const MODEL_TYPES: &[&str] = &["llama", "qwen2", "qwen3", "gemma3_text"];

#[derive(Deserialize)]
struct Settings {
    model_type: String,
    vocab_size: usize,
    max_position_embeddings: usize,
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rms_norm_eps: f32,
    tie_word_embeddings: Option<bool>,
    query_pre_attn_scalar: Option<f32>,
    rope_theta: Option<f32>,
    rope_local_base_freq: Option<f32>,
    #[serde(default)]
    rope_scaling: Json,
    /// Transformers 5 keeps the three settings above here, and for Gemma by type of layer.
    rope_parameters: Option<Json>,
    sliding_window: Option<usize>,
    use_sliding_window: Option<bool>,
    sliding_window_pattern: Option<usize>,
    layer_types: Option<Vec<String>>,
    attn_logit_softcapping: Option<f32>,
    final_logit_softcapping: Option<f32>,
}

pub(super) fn design(folder: &Folder) -> Result<Design, Error> {
    folder.config::<Settings>(MODEL_TYPES)?.design().map_err(folder.blame(CONFIG))
}

impl Settings {
    fn design(&self) -> Result<Design, String> {
        let family = match &*self.model_type {
            "qwen2" => Family::Qwen2,
            "qwen3" => Family::Qwen3,
            "gemma3_text" => Family::Gemma3,
            _ => Family::Llama,
        };
        let unsupported = [
            ("use_sliding_window", self.use_sliding_window == Some(true)),
            ("attn_logit_softcapping", self.attn_logit_softcapping.is_some()),
            ("final_logit_softcapping", self.final_logit_softcapping.is_some()),
        ];
        if let Some((name, _)) = unsupported.iter().find(|(_, is_set)| *is_set) {
            return Err(format!("it sets `{name}`, which is not supported"));
        }
        let heads = self.num_attention_heads;
        let sizes = Sizes {
            vocabulary: self.vocab_size,
            context: self.max_position_embeddings,
            layers: self.num_hidden_layers,
            width: self.hidden_size,
            inner_width: self.intermediate_size,
            heads,
            key_heads: self.num_key_value_heads.unwrap_or(heads),
            head_width: self.head_dim.unwrap_or(self.hidden_size / heads.max(1)),
        }
        .checked()?;
        let layers = (0..sizes.layers).map(|layer| self.reach(family, &sizes, layer));
        let squared_scale = self.query_pre_attn_scalar.unwrap_or(sizes.head_width as f32);
        Ok(Design {
            family,
            sizes,
            epsilon: self.rms_norm_eps,
            attention_scale: squared_scale.sqrt().recip(),
            layers: layers.collect::<Result<_, _>>()?,
            rotates_neighbours: false,
            scores_by_embeddings: self.tie_word_embeddings.unwrap_or(family == Family::Gemma3),
        })
    }

    /// The defaults are those of Transformers.
    fn reach(&self, family: Family, sizes: &Sizes, layer: usize) -> Result<Reach, String> {
        let is_gemma = family == Family::Gemma3;
        let slides = match &self.layer_types {
            Some(types) => types.get(layer).is_some_and(|kind| kind == "sliding_attention"),
            None => !(layer + 1).is_multiple_of(self.sliding_window_pattern.unwrap_or(6)),
        };
        let rope = self.rope_parameters.as_ref().unwrap_or(&self.rope_scaling);
        if is_gemma && slides {
            let base = self.rope_local_base_freq.unwrap_or(1e4);
            let frequencies = frequencies(sizes, base, &rope["sliding_attention"])?;
            return Ok(Reach { window: self.sliding_window.unwrap_or(4096).max(1), frequencies });
        }
        let base = self.rope_theta.unwrap_or(if is_gemma { 1e6 } else { 1e4 });
        let frequencies = frequencies(sizes, base, rope.get("full_attention").unwrap_or(rope))?;
        Ok(Reach { window: sizes.context, frequencies })
    }
}

/// A model that was trained on to a longer context slows some or all of its frequencies.
fn frequencies(sizes: &Sizes, base: f32, rope: &Json) -> Result<Vec<f32>, String> {
    let number = |name: &str| {
        let number = rope[name].as_f64().map(|number| number as f32);
        number.ok_or_else(|| format!("its scaling of positions has no number `{name}`"))
    };
    let usual = sizes.frequencies(number("rope_theta").unwrap_or(base));
    match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
        "default" => Ok(usual.collect()),
        "linear" => number("factor").map(|factor| usual.map(|own| own / factor).collect()),
        "llama3" => {
            let (factor, trained) =
                (number("factor")?, number("original_max_position_embeddings")?);
            let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
            let slowed = usual.map(|frequency| {
                let turns = trained * frequency / TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor)
            });
            Ok(slowed.collect())
        }
        other => Err(format!("it scales positions by `{other}`, which is not supported")),
    }
}
