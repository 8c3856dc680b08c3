//! The files of a model.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use serde::de::DeserializeOwned;

use crate::error::Error;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const CHAT_TEMPLATE: &str = "chat_template.jinja";
pub(crate) const POOLING: &str = "1_Pooling/config.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
pub(crate) const SHARDS: &str = "model.safetensors.index.json";

pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.0.join(file)
    }

    pub(crate) fn into_path(self) -> PathBuf {
        self.0
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, Error> {
        serde_json::from_str(&self.text(file)?).map_err(self.blame(file))
    }

    pub(crate) fn text(&self, file: &str) -> Result<String, Error> {
        let text = fs::read_to_string(self.path(file)).map_err(self.blame(file))?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.path(file).is_file()
    }

    /// For `map_err`: makes any error one about `file`.
    pub(crate) fn blame<E: Display>(&self, file: &str) -> impl Fn(E) -> Error + use<E> {
        let path = self.path(file);
        move |reason| Error::file(&path, reason)
    }

    /// The model's configuration, if it is of one of these types.
    pub(crate) fn config<T: DeserializeOwned>(&self, types: &[&str]) -> Result<T, Error> {
        let json: serde_json::Value = self.json(CONFIG)?;
        let found = &json["model_type"];
        if !types.iter().any(|supported| found == supported) {
            let reason = format!("its `model_type` is {found}, and only {types:?} are supported");
            return Err(self.blame(CONFIG)(reason));
        }
        serde_json::from_value(json).map_err(self.blame(CONFIG))
    }
}

/// Whether `text` is safe as one part of both a URL and a path.
pub(crate) fn is_plain_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char))
}
