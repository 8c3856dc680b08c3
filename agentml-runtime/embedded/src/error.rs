//! The failures of loading a model, and of running one.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use agentml_runtime::model::ModelError;

/// Why a model could not be loaded.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is not of the form `owner/name` or `owner/name/file.gguf`.
    #[error(
        "`{0}` is not the name of a Hugging Face model, which is `owner/name` or `owner/name/file.gguf`"
    )]
    Name(String),
    /// The system has no cache folder.
    #[error("there is no cache folder to download to; set AGENTML_CACHE_DIR")]
    NoCache,
    /// A file could not be downloaded.
    #[error("cannot download {file}: {reason}")]
    Download {
        /// The model's name and the file's.
        file: String,
        /// What went wrong.
        reason: String,
    },
    /// A file could not be read, written or understood.
    #[error("{}: {reason}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        reason: String,
    },
}

impl Error {
    pub(crate) fn file(path: &Path, reason: impl Display) -> Self {
        Self::File { path: path.to_owned(), reason: format!("{reason:#}") }
    }
}

pub(crate) fn failed(reason: impl Display) -> ModelError {
    ModelError::transport(format!("the embedded model failed: {reason}"))
}
