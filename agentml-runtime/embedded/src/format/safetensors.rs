//! A model as Transformers saves it: a folder of JSON files and safetensors.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use candle_core::quantized::GgmlDType;
use safetensors::tensor::{Dtype, Metadata};
use serde::Deserialize;

use super::{Description, Sourced, settings};
use crate::error::Error;
use crate::folder::{
    CHAT_TEMPLATE, Folder, SHARDS, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS, is_plain_name,
};
use crate::tensors::{Format, Stored, Tensors};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

#[derive(Deserialize)]
struct TokenizerSettings {
    chat_template: Option<Templates>,
    bos_token: Option<Token>,
    eos_token: Token,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Token {
    Text(String),
    Described { content: String },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Templates {
    One(String),
    Named(Vec<NamedTemplate>),
}

#[derive(Deserialize)]
struct NamedTemplate {
    name: String,
    template: String,
}

impl Templates {
    fn into_default(self) -> Option<String> {
        match self {
            Self::One(template) => Some(template),
            Self::Named(all) => Some(all.into_iter().find(|own| own.name == "default")?.template),
        }
    }
}

impl Token {
    fn into_text(self) -> String {
        let (Self::Text(text) | Self::Described { content: text }) = self;
        text
    }
}

pub(super) fn is_in(folder: &Folder) -> bool {
    folder.has(WEIGHTS) || folder.has(SHARDS)
}

pub(super) fn read(folder: &Folder) -> Result<Description, Error> {
    let design = settings::design(folder)?;
    let TokenizerSettings { chat_template, bos_token, eos_token } =
        folder.json(TOKENIZER_CONFIG)?;
    // Transformers now saves the template in a file of its own, which it reads first.
    let chat_template = chat_template.and_then(Templates::into_default);
    let template = match chat_template.filter(|_| !folder.has(CHAT_TEMPLATE)) {
        Some(value) => Sourced { value, file: folder.path(TOKENIZER_CONFIG) },
        None => Sourced { value: folder.text(CHAT_TEMPLATE)?, file: folder.path(CHAT_TEMPLATE) },
    };
    let (listing, files) = if folder.has(WEIGHTS) {
        (WEIGHTS, [WEIGHTS.to_owned()].into())
    } else {
        (SHARDS, shards(folder)?)
    };
    let mut tensors = Tensors::new(Format::Safetensors, folder.path(listing));
    for file in files {
        list(folder.path(&file).into(), &mut tensors)?;
    }
    Ok(Description {
        design,
        tensors,
        tokenizer: Sourced { value: folder.json(TOKENIZER)?, file: folder.path(TOKENIZER) },
        template,
        start_token: bos_token.map(Token::into_text),
        end_token: Sourced { value: eos_token.into_text(), file: folder.path(TOKENIZER_CONFIG) },
    })
}

/// The files that the folder's index names.
pub(crate) fn shards(folder: &Folder) -> Result<BTreeSet<String>, Error> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let shards: BTreeSet<_> = folder.json::<Index>(SHARDS)?.weight_map.into_values().collect();
    match shards.iter().find(|shard| !is_plain_name(shard)) {
        Some(shard) => Err(folder.blame(SHARDS)(format!("{shard:?} is not a file beside it"))),
        None => Ok(shards),
    }
}

/// Reads only the header: the length of a JSON text, and then that text.
fn list(path: Arc<Path>, tensors: &mut Tensors) -> Result<(), Error> {
    let mut file = File::open(&path).map_err(|error| Error::file(&path, error))?;
    let file_length = file.metadata().map_err(|error| Error::file(&path, error))?.len();
    let malformed = |why: &dyn std::fmt::Display| {
        Error::file(&path, format!("it is not a whole safetensors file: {why}"))
    };
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|error| malformed(&error))?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES {
        return Err(malformed(&"it does not start with the length of a header"));
    }
    let header: Metadata = serde_json::from_reader(BufReader::new(file.take(length)))
        .map_err(|error| malformed(&error))?;
    for (name, tensor) in header.tensors() {
        let kind = match tensor.dtype {
            Dtype::BF16 => GgmlDType::BF16,
            Dtype::F16 => GgmlDType::F16,
            Dtype::F32 => GgmlDType::F32,
            other => {
                let reason =
                    format!("`{name}` holds {other}, and only BF16, F16 and F32 are supported");
                return Err(Error::file(&path, reason));
            }
        };
        let offset = (8 + length).saturating_add(tensor.data_offsets.0 as u64);
        let stored = Stored { file: Arc::clone(&path), offset, kind, shape: tensor.shape.clone() };
        tensors.insert(name, stored, file_length)?;
    }
    Ok(())
}
