//! Reading a chat model from either of the forms in which models are published.

mod gguf;
mod gguf_metadata;
mod gguf_tokenizer;
pub(crate) mod safetensors;
pub(crate) mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

pub(crate) use self::gguf::shards as gguf_shards;
use crate::design::Design;
use crate::error::Error;
use crate::folder::Folder;
use crate::tensors::Tensors;

/// All of a model but the numbers in its tensors.
pub(crate) struct Description {
    pub(crate) design: Design,
    pub(crate) tensors: Tensors,
    /// In the form of `tokenizer.json`.
    pub(crate) tokenizer: Sourced<Json>,
    pub(crate) template: Sourced<String>,
    pub(crate) start_token: Option<String>,
    pub(crate) end_token: Sourced<String>,
}

/// A value, with the file to blame if it proves to be wrong.
pub(crate) struct Sourced<T> {
    pub(crate) value: T,
    pub(crate) file: PathBuf,
}

impl<T> Sourced<T> {
    pub(crate) fn blame<E: std::fmt::Display>(&self) -> impl Fn(E) -> Error {
        |reason| Error::file(&self.file, reason)
    }
}

impl Description {
    /// `path` is a GGUF file, or a folder that holds one model in either format.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let folder = Folder::new(path.to_owned());
        if path.extension().is_some_and(|own| own == "safetensors") && path.is_file() {
            return Err(Error::file(path, "it needs the files beside it, so name its folder"));
        }
        if path.is_file() {
            return gguf::read(path);
        }
        if safetensors::is_in(&folder) {
            return safetensors::read(&folder);
        }
        let entries = fs::read_dir(path).map_err(|error| Error::file(path, error))?;
        let files = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut models: Vec<_> =
            files.filter(|file| is_gguf(file) && gguf_shards(file)[0] == *file).collect();
        models.sort();
        let reason = match &models[..] {
            [model] => return gguf::read(&folder.path(model)),
            [] => "it holds no `model.safetensors`, no index of shards and no GGUF file".to_owned(),
            _ => format!("it holds several models, so name one of them: {}", models.join(", ")),
        };
        Err(Error::file(path, reason))
    }
}

pub(crate) fn is_gguf(file: &str) -> bool {
    Path::new(file).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}
