//! The network gives the scores that candle's own models do, from every form of their weights.

use std::collections::HashMap;
use std::path::Path;

use candle_core::quantized::GgmlDType;
use candle_core::{DType, Device, Tensor};
use serde_json::{Value as Json, json};

use super::tiny::Tiny;
use super::tiny_gguf::Gguf;
use crate::folder::{CONFIG, SHARDS, WEIGHTS};
use crate::format::Description;
use crate::network::{Network, Sequence};

fn architectures() -> [Json; 4] {
    [
        json!({"model_type": "llama"}),
        json!({"model_type": "qwen2", "tie_word_embeddings": true}),
        json!({"model_type": "qwen3", "head_dim": 48}),
        json!({"model_type": "gemma3_text", "head_dim": 32, "query_pre_attn_scalar": 32, "num_hidden_layers": 6,
            "sliding_window": 40, "sliding_window_pattern": 6, "rope_local_base_freq": 10_000,
            "hidden_activation": "gelu_pytorch_tanh", "tie_word_embeddings": true}),
    ]
}

/// More than a batch, several pages and Gemma's window.
fn text() -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..110).map(|_| random.u32(..260)).collect()
}

fn network(path: &Path) -> Network {
    let Description { design, tensors, .. } = Description::read(path).unwrap();
    Network::read(design, &tensors).unwrap()
}

fn scores(path: &Path) -> Vec<f32> {
    network(path).extend(&mut Sequence::default(), &text(), &|| false).unwrap()
}

/// Candle's kernels round the inputs to eight bits too, which needs this much room.
const TOLERANCE: f32 = 0.05;

/// How far the scores are off, as a share of their size.
fn error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let off: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (off / expected.iter().map(|x| x * x).sum::<f32>()).sqrt()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], what: &Json) {
    let error = error(found, expected);
    assert!(error < TOLERANCE, "{what} is off by {error}");
}

#[test]
fn a_setting_that_is_slightly_wrong_is_past_the_tolerance() {
    let [.., gemma] = architectures();
    let tiny = Tiny::new(gemma);
    let expected = tiny.reference_scores(&text());
    for (setting, value) in [
        ("sliding_window", 41),
        ("rope_theta", 1000),
        ("rope_local_base_freq", 5000),
        ("sliding_window_pattern", 7),
    ] {
        let mut config = tiny.config.clone();
        config[setting] = value.into();
        tiny.write(CONFIG, config);
        let error = error(&scores(tiny.path()), &expected);
        assert!(error > TOLERANCE, "{setting} is off by only {error}");
    }
}

#[test]
fn each_architecture_scores_as_candle_does_from_safetensors_and_gguf() {
    for settings in architectures() {
        let tiny = Tiny::new(settings.clone());
        let expected = tiny.reference_scores(&text());
        assert_close(&scores(tiny.path()), &expected, &settings);
        for (kind, shards) in [(GgmlDType::Q8_0, 1), (GgmlDType::F16, 3)] {
            assert_close(
                &scores(&Gguf::new(&tiny, kind).save(tiny.path(), shards)),
                &expected,
                &settings,
            );
        }
    }
}

#[test]
fn other_quantisations_and_odd_widths_run_on_candles_kernels() {
    let odd = json!({"model_type": "llama", "hidden_size": 24, "intermediate_size": 40});
    let tiny = Tiny::new(odd.clone());
    assert_close(&scores(tiny.path()), &tiny.reference_scores(&text()), &odd);

    for kind in [GgmlDType::Q4_0, GgmlDType::Q4K, GgmlDType::Q6K] {
        let wide = json!({"model_type": "qwen2", "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1});
        let mut tiny = Tiny::new(wide);
        for weight in tiny.weights.values_mut().filter(|weight| weight.rank() == 2) {
            *weight = (&*weight / 4.0).unwrap();
        }
        let file = Gguf::new(&tiny, kind).save(tiny.path(), 1);
        for weight in tiny.weights.values_mut().filter(|weight| weight.rank() == 2) {
            let rounded = candle_core::quantized::QTensor::quantize(weight, kind).unwrap();
            *weight = rounded.dequantize(&Device::Cpu).unwrap();
        }
        assert_close(&scores(&file), &tiny.reference_scores(&text()), &json!(format!("{kind:?}")));
    }
}

#[test]
fn llama_3_slows_its_frequencies_by_either_form_of_settings() {
    let scaling = json!({"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
        "original_max_position_embeddings": 64});
    let tiny = Tiny::new(json!({"model_type": "llama", "rope_scaling": scaling}));
    let expected = tiny.reference_scores(&text());
    assert_close(&scores(tiny.path()), &expected, &scaling);

    let mut config = tiny.config.clone();
    config["rope_parameters"] = config["rope_scaling"].take();
    config["rope_parameters"]["rope_theta"] = config["rope_theta"].take();
    tiny.write(CONFIG, &config);
    assert_close(&scores(tiny.path()), &expected, &config);
}

#[test]
fn shards_of_bf16_load_as_one_file_does() {
    let tiny = Tiny::new(json!({"model_type": "llama"}));
    let mut shards: HashMap<String, HashMap<String, Tensor>> = HashMap::new();
    let mut index = json!({});
    for (name, weight) in &tiny.weights {
        let shard = format!("model-{}.safetensors", name.len() % 3);
        index[name] = shard.as_str().into();
        shards
            .entry(shard)
            .or_default()
            .insert(name.clone(), weight.to_dtype(DType::BF16).unwrap());
    }
    std::fs::remove_file(tiny.path().join(WEIGHTS)).unwrap();
    tiny.write(SHARDS, json!({"weight_map": index}));
    for (shard, weights) in &shards {
        candle_core::safetensors::save(weights, tiny.path().join(shard)).unwrap();
    }
    assert_close(&scores(tiny.path()), &tiny.reference_scores(&text()), &index);
}

#[test]
fn the_scores_are_the_same_however_a_text_is_divided_or_taken_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for settings in architectures() {
        let (tiny, text) = (Tiny::new(settings), text());
        let (network, whole) = (network(tiny.path()), scores(tiny.path()));
        let (mut sequence, mut last) = (Sequence::default(), Vec::new());
        while sequence.tokens().len() < text.len() {
            let start = sequence.tokens().len();
            network.extend(&mut sequence, &[1, 2, 3], &|| false).unwrap();
            sequence.truncate(start);
            let piece = &text[start..text.len().min(start + random.usize(1..40))];
            let mut branch = sequence.clone();
            last = network.extend(&mut sequence, piece, &|| false).unwrap();
            network.extend(&mut branch, &[4, 5], &|| false).unwrap();
        }
        assert_eq!(last, whole);
    }
}
