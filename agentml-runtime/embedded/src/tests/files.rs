//! Finding a model's files, and saying what is wrong with them.

use std::fs;
use std::path::Path;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Value;
use serde_json::json;

use super::tiny::Tiny;
use super::tiny_gguf::{Gguf, texts};
use crate::Embedded;
use crate::decoding::Decoder;
use crate::folder::{CHAT_TEMPLATE, CONFIG, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS};
use crate::format::Description;
use crate::vocabulary::Vocabulary;

#[track_caller]
fn assert_refused(path: &Path, words: &str) {
    let error = Decoder::load(path).err().expect(words).to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_broken_file_is_named() {
    for file in [CONFIG, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS] {
        let tiny = Tiny::llama();
        tiny.write(file, "{}");
        assert_refused(tiny.path(), &format!("{file}: "));
    }
}

#[tokio::test]
async fn a_wrong_path_is_explained() {
    assert_refused(&Tiny::llama().path().join(WEIGHTS), "name its folder");
    let error = Embedded::load("modle.gguf").await.unwrap_err().to_string();
    assert!(error.starts_with("modle.gguf: there is no such file or folder"), "{error}");
}

#[test]
fn weights_that_are_cut_short_anywhere_are_refused() {
    let tiny = Tiny::llama();
    let gguf = Gguf::new(&tiny, GgmlDType::Q8_0).save(tiny.path(), 1);
    for (file, path) in [(tiny.path().join(WEIGHTS), tiny.path()), (gguf.clone(), &gguf)] {
        let whole = fs::read(&file).unwrap();
        for length in [0, 3, 20, 500, whole.len() / 2, whole.len() - 40] {
            fs::write(&file, &whole[..length]).unwrap();
            assert_refused(path, &format!("{}: it ", file.display()));
        }
    }
}

#[test]
fn settings_that_cannot_be_run_are_refused() {
    let tiny = Tiny::llama();
    for (setting, value, words) in [
        ("model_type", json!("mamba"), "\"mamba\""),
        ("num_attention_heads", json!(0), "attention heads is 0"),
        ("num_key_value_heads", json!(3), "cannot share 3"),
        ("num_hidden_layers", json!(1u64 << 40), "number of layers"),
        ("num_hidden_layers", json!(2), "no tensor `model.layers.1."),
        ("intermediate_size", json!(128), "has the shape [96, 64]"),
        ("rope_scaling", json!({"type": "yarn"}), "`yarn`"),
    ] {
        let mut config = tiny.config.clone();
        config[setting] = value;
        tiny.write(CONFIG, config);
        assert_refused(tiny.path(), words);
    }
    let mut deep = Tiny::new(json!({"model_type": "llama", "num_hidden_layers": 2}));
    deep.config["num_hidden_layers"] = json!(1);
    deep.write(CONFIG, &deep.config);
    assert_refused(deep.path(), "it has `model.layers.1.");
    for (key, value, words) in [
        ("general.architecture", "phi3", "\"phi3\""),
        ("tokenizer.ggml.pre", "falcon", "\"falcon\""),
        ("llama.block_count", "1", "no whole number `llama.block_count`"),
    ] {
        let mut gguf = Gguf::new(&tiny, GgmlDType::Q8_0);
        gguf.set(key, Value::String(value.to_owned()));
        assert_refused(&gguf.save(tiny.path(), 1), words);
    }
}

#[test]
fn a_folder_may_hold_one_model_in_gguf() {
    let (gguf, folder) = (Gguf::new(&Tiny::llama(), GgmlDType::Q8_0), tempfile::tempdir().unwrap());
    assert_refused(folder.path(), "no GGUF file");
    let last_shard = gguf.save(folder.path(), 2);
    Decoder::load(folder.path()).unwrap();
    gguf.save(folder.path(), 1);
    assert_refused(folder.path(), "name one of them: tiny-00001-of-00002.gguf, tiny.gguf");
    fs::remove_file(last_shard).unwrap();
    assert_refused(&folder.path().join("tiny-00001-of-00002.gguf"), "tiny-00002-of-00002.gguf: ");
}

#[test]
fn a_template_may_be_one_of_several_or_have_a_file_of_its_own() {
    let tiny = Tiny::llama();
    tiny.write(TOKENIZER_CONFIG, json!({"eos_token": "<|end|>"}));
    assert_refused(tiny.path(), CHAT_TEMPLATE);
    let named = json!([{"name": "rag", "template": "a"}, {"name": "default", "template": "b"}]);
    tiny.write(TOKENIZER_CONFIG, json!({"eos_token": "<|end|>", "chat_template": named}));
    assert_eq!(Description::read(tiny.path()).unwrap().template.value, "b");
    tiny.write(CHAT_TEMPLATE, "{{ 1 + 1 }}");
    assert_eq!(Description::read(tiny.path()).unwrap().template.value, "{{ 1 + 1 }}");
}

#[test]
fn sentence_piece_joins_the_best_pair_first_and_falls_back_on_bytes() {
    let pieces = ["<eos>", "<0xC3>", "<0xA9>", "▁", "a", "b", "c", "bc", "ab", "▁a"];
    let tiny = Tiny::llama();
    let mut gguf = Gguf::new(&tiny, GgmlDType::Q8_0);
    gguf.set("tokenizer.ggml.model", Value::String("llama".to_owned()));
    gguf.set("tokenizer.ggml.tokens", texts(pieces));
    gguf.set(
        "tokenizer.ggml.token_type",
        Value::Array([3, 6, 6, 1, 1, 1, 1, 1, 1, 1].map(Value::I32).into()),
    );
    gguf.set(
        "tokenizer.ggml.scores",
        Value::Array((0..10).map(|rank| Value::F32(-rank as f32)).collect()),
    );
    gguf.set("tokenizer.ggml.eos_token_id", Value::U32(0));
    gguf.set("tokenizer.ggml.add_space_prefix", Value::Bool(false));

    let Description { tokenizer, end_token, .. } =
        Description::read(&gguf.save(tiny.path(), 1)).unwrap();
    let vocabulary = Vocabulary::new(&tokenizer, pieces.len(), &end_token).unwrap();
    let found = vocabulary.markup("abc ab aé<eos>").unwrap();
    let found: Vec<_> = found.into_iter().map(|token| pieces[token as usize]).collect();
    assert_eq!(found, ["a", "bc", "▁", "ab", "▁a", "<0xC3>", "<0xA9>", "<eos>"]);
}
