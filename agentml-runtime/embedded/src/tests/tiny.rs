//! Tiny models with random weights, and a token for each byte.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Result, Tensor};
use candle_nn::{VarBuilder, VarMap};
use candle_transformers::models::{gemma3, llama, qwen2, qwen3};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};
use tempfile::TempDir;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use crate::decoding::Decoder;
use crate::folder::{CONFIG, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS};

pub(super) const END: u32 = 256;
/// Not a whole number of tiles.
pub(super) const VOCABULARY: usize = 260;
pub(super) const TEMPLATE: &str =
    "{% for it in messages %}{{ it.role }}: {{ it.content }}{{ eos_token }}{% endfor %}assistant: ";

pub(super) struct Tiny {
    directory: TempDir,
    pub(super) config: Json,
    pub(super) weights: HashMap<String, Tensor>,
}

/// Scores what follows a token at a position.
type Reference = Box<dyn FnMut(&Tensor, usize) -> Result<Tensor>>;

impl Tiny {
    pub(super) fn llama() -> Self {
        Self::new(json!({"model_type": "llama", "num_hidden_layers": 1}))
    }

    /// `settings` are added to those that all share.
    pub(super) fn new(settings: Json) -> Self {
        let mut config = json!({
            "hidden_size": 64, "intermediate_size": 96, "vocab_size": VOCABULARY, "num_hidden_layers": 2,
            "num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-5, "rope_theta": 500,
            "max_position_embeddings": 2048, "tie_word_embeddings": false, "attention_bias": false,
            "hidden_act": "silu", "sliding_window": 2048, "use_sliding_window": false, "max_window_layers": 2,
        });
        config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());

        // Candle's model says which tensors there are.
        let shapes = VarMap::new();
        drop(
            reference(&config, VarBuilder::from_varmap(&shapes, DType::F32, &Device::Cpu)).unwrap(),
        );
        let shapes = shapes.data().lock().unwrap();
        let weights = shapes.iter().map(|(name, weight)| (name.clone(), random(name, weight)));
        let this =
            Self { directory: tempfile::tempdir().unwrap(), config, weights: weights.collect() };

        let ids: Map<_, _> =
            alphabet().into_iter().zip(0..).map(|(byte, id)| (byte, json!(id))).collect();
        let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
        let control = |id, content| json!({"id": id, "content": content, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false});
        let tokenizer = json!({"added_tokens": [control(END, "<|end|>"), control(END + 1, "<|over|>")],
            "pre_tokenizer": bytes, "decoder": bytes, "model": {"type": "BPE", "vocab": ids, "merges": []}});
        this.write(TOKENIZER, tokenizer);
        this.write(
            TOKENIZER_CONFIG,
            json!({"eos_token": {"content": "<|end|>"}, "chat_template": TEMPLATE}),
        );
        this.write(CONFIG, &this.config);
        this.save();
        this
    }

    /// Makes it write the first of `tokens` that it may, whatever it has read.
    pub(super) fn favouring(mut self, tokens: &[u32]) -> Self {
        let mut set_first_column = |name: &str, value: &dyn Fn(u32) -> f32| {
            let mut rows = self.weights[name].to_vec2::<f32>().unwrap();
            (0..).zip(&mut rows).for_each(|(token, row)| row[0] = value(token));
            self.weights.insert(name.to_owned(), Tensor::new(rows, &Device::Cpu).unwrap());
        };
        set_first_column("model.embed_tokens.weight", &|_| 100.0);
        set_first_column("lm_head.weight", &|token| {
            tokens
                .iter()
                .rev()
                .position(|own| *own == token)
                .map_or(0.0, |rank| 5.0 * (rank + 1) as f32)
        });
        self.save();
        self
    }

    /// Gives `token` the score of `other`, unless one of them is favoured afterwards.
    pub(super) fn scoring_alike(mut self, token: u32, other: u32) -> Self {
        let mut rows = self.weights["lm_head.weight"].to_vec2::<f32>().unwrap();
        rows[token as usize] = rows[other as usize].clone();
        self.weights.insert("lm_head.weight".into(), Tensor::new(rows, &Device::Cpu).unwrap());
        self.save();
        self
    }

    pub(super) fn path(&self) -> &Path {
        self.directory.path()
    }

    pub(super) fn write(&self, file: &str, content: impl ToString) {
        fs::write(self.path().join(file), content.to_string()).unwrap();
    }

    fn save(&self) {
        candle_core::safetensors::save(&self.weights, self.path().join(WEIGHTS)).unwrap();
    }

    pub(super) fn decoder(&self) -> Decoder {
        Decoder::load(self.path()).unwrap()
    }

    /// The scores that candle's model of this architecture gives after `tokens`, in `f32`.
    pub(super) fn reference_scores(&self, tokens: &[u32]) -> Vec<f32> {
        let weights = VarBuilder::from_tensors(self.weights.clone(), DType::F32, &Device::Cpu);
        let mut model = reference(&self.config, weights).unwrap();
        // One at a time, since in a batch its Gemma looks one token further back than the window.
        let scores = tokens.iter().enumerate().map(|(position, token)| {
            model(&Tensor::new(&[[*token]], &Device::Cpu).unwrap(), position).unwrap()
        });
        scores.collect::<Vec<_>>().pop().unwrap().flatten_all().unwrap().to_vec1().unwrap()
    }
}

/// The tokens that stand for bytes, in the order of their numbers.
pub(super) fn alphabet() -> Vec<String> {
    let mut alphabet: Vec<_> = ByteLevel::alphabet().iter().map(char::to_string).collect();
    alphabet.sort();
    alphabet
}

/// The token of a visible ASCII character.
pub(super) fn token(character: char) -> u32 {
    u32::from(character) - u32::from('!')
}

/// Matrices hold only what eight bits can, so that rounding them changes nothing.
fn random(name: &str, like: &Tensor) -> Tensor {
    let seed =
        name.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let (mut random, mean) = (fastrand::Rng::with_seed(seed), f32::from(name.contains("norm")));
    let numbers = (0..like.elem_count()).map(|_| mean + (random.f32() - 0.5) * 0.6).collect();
    let tensor = Tensor::from_vec(numbers, like.shape(), &Device::Cpu).unwrap();
    match QTensor::quantize(&tensor, GgmlDType::Q8_0) {
        Ok(rounded) if like.rank() == 2 => rounded.dequantize(&Device::Cpu).unwrap(),
        _ => tensor,
    }
}

fn reference(config: &Json, weights: VarBuilder<'_>) -> Result<Reference> {
    fn read<T: DeserializeOwned>(config: &Json) -> T {
        T::deserialize(config).unwrap()
    }

    Ok(match config["model_type"].as_str().unwrap() {
        "qwen2" => {
            let mut model = qwen2::ModelForCausalLM::new(&read(config), weights)?;
            Box::new(move |token, position| model.forward(token, position))
        }
        "qwen3" => {
            let mut model = qwen3::ModelForCausalLM::new(&read(config), weights)?;
            Box::new(move |token, position| model.forward(token, position))
        }
        "gemma3_text" => {
            let mut model = gemma3::Model::new(false, &read(config), weights)?;
            Box::new(move |token, position| model.forward(token, position))
        }
        _ => {
            let config = read::<llama::LlamaConfig>(config).into_config(false);
            let mut cache = llama::Cache::new(true, DType::F32, &config, &Device::Cpu)?;
            let model = llama::Llama::load(weights, &config)?;
            Box::new(move |token, position| model.forward(token, position, &mut cache))
        }
    })
}
