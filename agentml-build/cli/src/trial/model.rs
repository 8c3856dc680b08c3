//! Which model a trial talks to.

use std::{env, fmt};

use agentml_build::__private::TrialProgram;
use agentml_runtime::__private::trial::{EMBEDDED_MODEL, ModelSource, is_set_up};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ModelChoice {
    /// The document asks none.
    Unneeded,
    /// The one in `AGENTML_MODEL`.
    Named(String),
    /// Those that the document names, which have their keys.
    Documents,
    Embedded,
}

impl ModelChoice {
    pub(crate) fn of(program: &TrialProgram) -> Self {
        let named =
            env::var_os("AGENTML_MODEL").map(|name| name.to_string_lossy().trim().to_owned());
        let mut providers = program.providers.iter();
        match named.filter(|name| !name.is_empty()) {
            _ if program.providers.is_empty() => Self::Unneeded,
            Some(name) => Self::Named(name),
            // If only some are set up, the error names the key that is missing.
            None if providers.any(|provider| provider.is_some_and(is_set_up)) => Self::Documents,
            None => Self::Embedded,
        }
    }

    pub(crate) fn source(&self) -> ModelSource {
        match self {
            Self::Embedded => ModelSource::Named(EMBEDDED_MODEL.into()),
            _ => ModelSource::Environment,
        }
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unneeded => "none",
            Self::Named(name) => name,
            Self::Documents => "as the document names it",
            Self::Embedded => {
                "the small embedded one. For a better one, set your provider's key or AGENTML_MODEL"
            }
        })
    }
}
