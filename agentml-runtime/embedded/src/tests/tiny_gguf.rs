//! A tiny model as llama.cpp's converter would write it.

use std::fs::File;
use std::path::{Path, PathBuf};

use candle_core::Tensor;
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};

use super::tiny::{END, TEMPLATE, Tiny, VOCABULARY, alphabet};

const NAMES: [(&str, &str); 15] = [
    ("model.layers", "blk"),
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.", "attn_"),
    ("mlp.", "ffn_"),
    ("_proj", ""),
    ("post_attention_layernorm", "post_attention_norm"),
    ("pre_feedforward_layernorm", "ffn_norm"),
    ("post_feedforward_layernorm", "post_ffw_norm"),
];

pub(super) struct Gguf {
    pub(super) metadata: Vec<(String, Value)>,
    pub(super) tensors: Vec<(String, QTensor)>,
}

pub(super) fn texts<T: ToString>(texts: impl IntoIterator<Item = T>) -> Value {
    Value::Array(texts.into_iter().map(|text| Value::String(text.to_string())).collect())
}

impl Gguf {
    /// Its matrices are of `kind`.
    pub(super) fn new(tiny: &Tiny, kind: GgmlDType) -> Self {
        let config = &tiny.config;
        let architecture = config["model_type"].as_str().unwrap().trim_end_matches("_text");
        let mut this = Self { metadata: Vec::new(), tensors: Vec::new() };
        for (key, setting) in [
            ("block_count", "num_hidden_layers"),
            ("context_length", "max_position_embeddings"),
            ("embedding_length", "hidden_size"),
            ("feed_forward_length", "intermediate_size"),
            ("attention.head_count", "num_attention_heads"),
            ("attention.head_count_kv", "num_key_value_heads"),
            ("attention.key_length", "head_dim"),
            ("attention.sliding_window", "sliding_window"),
        ] {
            if let Some(size) = config[setting].as_u64() {
                this.set(&format!("{architecture}.{key}"), Value::U32(size as u32));
            }
        }
        for (key, setting) in
            [("rope.freq_base", "rope_theta"), ("attention.layer_norm_rms_epsilon", "rms_norm_eps")]
        {
            this.set(
                &format!("{architecture}.{key}"),
                Value::F32(config[setting].as_f64().unwrap() as f32),
            );
        }
        for (key, text) in [
            ("general.architecture", architecture),
            ("tokenizer.ggml.model", "gpt2"),
            ("tokenizer.ggml.pre", "qwen2"),
            ("tokenizer.chat_template", TEMPLATE),
        ] {
            this.set(key, Value::String(text.to_owned()));
        }
        let controls = ["<|end|>", "<|over|>", "[PAD258]", "[PAD259]"].map(str::to_owned);
        this.set("tokenizer.ggml.tokens", texts(alphabet().into_iter().chain(controls)));
        let kinds = (0..VOCABULARY as u32).map(|token| Value::I32(if token < END { 1 } else { 3 }));
        this.set("tokenizer.ggml.token_type", Value::Array(kinds.collect()));
        this.set("tokenizer.ggml.merges", texts([""; 0]));
        this.set("tokenizer.ggml.eos_token_id", Value::U32(END));

        for (name, tensor) in &tiny.weights {
            let mut name =
                NAMES.iter().fold(name.clone(), |name, (from, to)| name.replace(from, to));
            if architecture != "gemma3" {
                name = name.replace("post_attention_norm", "ffn_norm");
            }
            let heads = |setting: &str| config[setting].as_u64().unwrap() as usize;
            let tensor = match architecture {
                "llama" if name.contains("attn_q") => {
                    interleave(tensor, heads("num_attention_heads"))
                }
                "llama" if name.contains("attn_k") => {
                    interleave(tensor, heads("num_key_value_heads"))
                }
                "gemma3" if name.contains("norm") => (tensor + 1.0).unwrap(),
                _ => tensor.clone(),
            };
            let kind = if tensor.rank() == 2 { kind } else { GgmlDType::F32 };
            this.tensors.push((name, QTensor::quantize(&tensor, kind).unwrap()));
        }
        this
    }

    pub(super) fn set(&mut self, key: &str, value: Value) {
        self.metadata.retain(|(own, _)| own != key);
        self.metadata.push((key.to_owned(), value));
    }

    /// Gives the last of the files.
    pub(super) fn save(&self, folder: &Path, shards: usize) -> PathBuf {
        let metadata: Vec<_> = self.metadata.iter().map(|(key, value)| (&**key, value)).collect();
        let tensors: Vec<_> = self.tensors.iter().map(|(name, tensor)| (&**name, tensor)).collect();
        let mut path = folder.join("tiny.gguf");
        for (number, tensors) in (1..).zip(tensors.chunks(tensors.len().div_ceil(shards))) {
            if shards > 1 {
                path = folder.join(format!("tiny-{number:05}-of-{shards:05}.gguf"));
            }
            let metadata = if number == 1 { &metadata[..] } else { &[] };
            gguf_file::write(&mut File::create(&path).unwrap(), metadata, tensors).unwrap();
        }
        path
    }
}

fn interleave(matrix: &Tensor, heads: usize) -> Tensor {
    let halves = matrix.reshape((heads, 2, (), matrix.dim(1).unwrap())).unwrap();
    halves.transpose(1, 2).unwrap().reshape(matrix.shape()).unwrap()
}
