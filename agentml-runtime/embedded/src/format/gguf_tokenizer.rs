//! The tokenizer in a GGUF file, in the form of `tokenizer.json`.
//!
//! Candle's reader knows no SentencePiece, and splits text wrongly for SmolLM and Llama 3 without a word.

use std::collections::HashSet;

use serde_json::{Map, Value as Json, json};

use super::gguf_metadata::Metadata;

const TOKENS: &str = "tokenizer.ggml.tokens";
/// Values of `tokenizer.ggml.token_type`.
const NORMAL: usize = 1;
const UNKNOWN: usize = 2;
const CONTROL: usize = 3;
const USER_DEFINED: usize = 4;

/// The text of the token whose number is under `key`.
pub(super) fn token(metadata: &Metadata, key: &str) -> Result<String, String> {
    let token = metadata.list(TOKENS)?.get(metadata.size(key)?);
    let token = token.and_then(|token| token.to_string().ok());
    token.cloned().ok_or_else(|| format!("its `{key}` is not in the vocabulary"))
}

pub(super) fn json(metadata: &Metadata) -> Result<Json, String> {
    let (tokens, kinds) = (metadata.texts(TOKENS)?, metadata.sizes("tokenizer.ggml.token_type")?);
    let mut tokenizer = match metadata.text("tokenizer.ggml.model")? {
        "gpt2" => byte_level(metadata)?,
        "llama" => sentence_piece(metadata, &tokens, &kinds)?,
        other => {
            return Err(format!("its tokenizer is of the kind {other:?}, which is not supported"));
        }
    };
    let ids = tokens.iter().zip(0u32..).map(|(token, id)| ((*token).to_owned(), id.into()));
    tokenizer["model"]["vocab"] = ids.collect::<Map<_, _>>().into();
    let added = (0u32..).zip(tokens.iter().zip(kinds));
    let added = added.filter(|(_, (_, kind))| matches!(*kind, UNKNOWN | CONTROL | USER_DEFINED));
    let added = added.map(|(id, (token, kind))| {
        json!({"id": id, "content": token, "special": kind != USER_DEFINED,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    });
    tokenizer["added_tokens"] = added.collect();
    Ok(tokenizer)
}

/// The file only names the way in which text is split into words, before their bytes are merged.
fn byte_level(metadata: &Metadata) -> Result<Json, String> {
    let bytes = |use_regex| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": use_regex});
    let words = |digits: u8| {
        let word = [
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
            r"[^\r\n\p{L}\p{N}]?\p{L}+",
            &format!(r"\p{{N}}{{1,{digits}}}"),
            r" ?[^\s\p{L}\p{N}]+[\r\n]*",
            r"\s*[\r\n]+|\s+(?!\S)|\s+",
        ];
        json!({"type": "Split", "pattern": {"Regex": word.join("|")}, "behavior": "Isolated", "invert": false})
    };
    let style = metadata.text("tokenizer.ggml.pre")?;
    let is_llama_3 = matches!(style, "llama-bpe" | "llama3" | "llama-v3" | "smaug-bpe");
    let steps = match style {
        "gpt-2" => vec![bytes(true)],
        "smollm" => vec![json!({"type": "Digits", "individual_digits": true}), bytes(true)],
        "qwen2" | "deepseek-r1-qwen" => vec![words(1), bytes(false)],
        _ if is_llama_3 => vec![words(3), bytes(false)],
        other => return Err(format!("it splits text as {other:?} does, which is not supported")),
    };
    Ok(json!({
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": bytes(false),
        "model": {"type": "BPE", "merges": metadata.texts("tokenizer.ggml.merges")?, "ignore_merges": is_llama_3},
    }))
}

/// SentencePiece has no list of merges. It joins whichever two neighbours make the token with the best score.
fn sentence_piece(metadata: &Metadata, tokens: &[&str], kinds: &[usize]) -> Result<Json, String> {
    let scored = tokens.iter().zip(metadata.numbers("tokenizer.ggml.scores")?).zip(kinds);
    let pieces: Vec<_> =
        scored.filter(|(_, kind)| **kind == NORMAL).map(|(piece, _)| piece).collect();
    let known: HashSet<&str> = pieces.iter().map(|(piece, _)| **piece).collect();
    let mut merges = Vec::new();
    for (piece, score) in pieces {
        let halves = piece.char_indices().skip(1).map(|(middle, _)| piece.split_at(middle));
        let halves = halves.filter(|(left, right)| known.contains(left) && known.contains(right));
        merges.extend(halves.map(|halves| (score, halves)));
    }
    merges.sort_by(|(a, _), (b, _)| b.total_cmp(a));

    let replace = |from, to| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
    let mut normalizers = vec![replace(" ", "▁")];
    if metadata.flag("tokenizer.ggml.add_space_prefix").unwrap_or(true) {
        normalizers.insert(0, json!({"type": "Prepend", "prepend": "▁"}));
    }
    Ok(json!({
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "decoder": {"type": "Sequence", "decoders": [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "byte_fallback": true, "merges": merges.iter().map(|(_, halves)| halves).collect::<Vec<_>>()},
    }))
}
