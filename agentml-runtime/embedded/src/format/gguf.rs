//! A model as llama.cpp keeps it: one GGUF file, or several numbered ones.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use candle_core::quantized::gguf_file::Content;

use super::gguf_metadata::Metadata;
use super::{Description, Sourced, gguf_tokenizer};
use crate::design::{Design, Family, Reach, Sizes};
use crate::error::Error;
use crate::tensors::{Format, Stored, Tensors};

/// What Llama 3 divides each of its frequencies by.
const FREQUENCY_FACTORS: &str = "rope_freqs.weight";

/// The names of all the files of a model, from one such as `model-00001-of-00003.gguf`.
pub(crate) fn shards(file: &str) -> Vec<String> {
    let numbered = || {
        let (stem, extension) = file.rsplit_once('.')?;
        let (start, count) = stem.rsplit_once("-of-").filter(|(_, count)| count.len() == 5)?;
        let (model, _) = start.rsplit_once('-').filter(|(_, number)| number.len() == 5)?;
        let name = |number| format!("{model}-{number:05}-of-{count}.{extension}");
        Some((1..=count.parse::<u16>().ok().filter(|count| *count > 0)?).map(name).collect())
    };
    numbered().unwrap_or_else(|| vec![file.to_owned()])
}

pub(super) fn read(path: &Path) -> Result<Description, Error> {
    let files = match path.file_name().and_then(|name| name.to_str()) {
        Some(name) => shards(name).into_iter().map(|name| path.with_file_name(name)).collect(),
        None => vec![path.to_owned()],
    };
    let first = &files[0];
    let mut tensors = Tensors::new(Format::Gguf, first.clone());
    let metadata = list(first, &mut tensors)?;
    for file in &files[1..] {
        list(file, &mut tensors)?;
    }

    let blame = |reason: String| Error::file(first, reason);
    let mut design = design(&metadata, &tensors).map_err(blame)?;
    if tensors.has(FREQUENCY_FACTORS) {
        let factors = tensors.get(FREQUENCY_FACTORS, &[design.sizes.head_width / 2])?.numbers()?;
        for layer in &mut design.layers {
            layer.frequencies.iter_mut().zip(&factors).for_each(|(own, factor)| *own /= factor);
        }
    }
    let template = metadata.text("tokenizer.chat_template").map_err(blame)?.to_owned();
    let token = |key| gguf_tokenizer::token(&metadata, key);
    Ok(Description {
        design,
        tensors,
        tokenizer: Sourced {
            value: gguf_tokenizer::json(&metadata).map_err(blame)?,
            file: first.clone(),
        },
        template: Sourced { value: template, file: first.clone() },
        start_token: token("tokenizer.ggml.bos_token_id").ok(),
        end_token: Sourced {
            value: token("tokenizer.ggml.eos_token_id").map_err(blame)?,
            file: first.clone(),
        },
    })
}

fn list(path: &Path, tensors: &mut Tensors) -> Result<Metadata, Error> {
    let file = File::open(path).map_err(|error| Error::file(path, error))?;
    let file_length = file.metadata().map_err(|error| Error::file(path, error))?.len();
    let content = Content::read(&mut BufReader::new(file)).map_err(|error| {
        // Candle may add a backtrace.
        let why = error.to_string();
        let why = why.lines().next().unwrap_or_default();
        Error::file(path, format!("it is not a whole GGUF file of a supported quantisation: {why}"))
    })?;
    let file: Arc<Path> = path.into();
    for (name, tensor) in content.tensor_infos {
        let stored = Stored {
            file: Arc::clone(&file),
            offset: content.tensor_data_offset.saturating_add(tensor.offset),
            kind: tensor.ggml_dtype,
            shape: tensor.shape.into_dims(),
        };
        tensors.insert(name, stored, file_length)?;
    }
    Ok(Metadata(content.metadata))
}

fn design(metadata: &Metadata, tensors: &Tensors) -> Result<Design, String> {
    let architecture = metadata.text("general.architecture")?;
    let family = match architecture {
        "llama" => Family::Llama,
        "qwen2" => Family::Qwen2,
        "qwen3" => Family::Qwen3,
        "gemma3" => Family::Gemma3,
        other => {
            return Err(format!(
                "its architecture is {other:?}, and only llama, qwen2, qwen3 and gemma3 are supported"
            ));
        }
    };
    let size = |key: &str| metadata.size(&format!("{architecture}.{key}"));
    let number = |key: &str| metadata.number(&format!("{architecture}.{key}"));
    let (width, heads) = (size("embedding_length")?, size("attention.head_count")?);
    let sizes = Sizes {
        vocabulary: metadata.list("tokenizer.ggml.tokens")?.len(),
        context: size("context_length")?,
        layers: size("block_count")?,
        width,
        inner_width: size("feed_forward_length")?,
        heads,
        key_heads: size("attention.head_count_kv").unwrap_or(heads),
        head_width: size("attention.key_length").unwrap_or(width / heads.max(1)),
    }
    .checked()?;

    let slowing = match metadata.text(&format!("{architecture}.rope.scaling.type")) {
        Err(_) | Ok("none") => 1.0,
        Ok("linear") => number("rope.scaling.factor")?,
        Ok(other) => {
            return Err(format!("it scales positions by `{other}`, which is not supported"));
        }
    };
    let frequencies = sizes.frequencies(number("rope.freq_base").unwrap_or(1e4));
    let whole = Reach {
        window: sizes.context,
        frequencies: frequencies.map(|own| own / slowing).collect(),
    };
    let mut layers = vec![whole; sizes.layers];
    let mut squared_scale = sizes.head_width;
    // The file leaves these to be known from the architecture.
    if family == Family::Gemma3 {
        let frequencies = sizes.frequencies(number("rope.freq_base_swa").unwrap_or(1e4)).collect();
        let sliding = Reach { window: size("attention.sliding_window")?.max(1), frequencies };
        for six in layers.chunks_mut(6) {
            six.iter_mut().take(5).for_each(|layer| layer.clone_from(&sliding));
        }
        let is_27b = sizes.layers == 62;
        squared_scale = if is_27b { width / heads } else { squared_scale };
    }
    Ok(Design {
        family,
        sizes,
        epsilon: number("attention.layer_norm_rms_epsilon")?,
        attention_scale: (squared_scale as f32).sqrt().recip(),
        layers,
        rotates_neighbours: family == Family::Llama,
        scores_by_embeddings: !tensors.has("output.weight"),
    })
}
