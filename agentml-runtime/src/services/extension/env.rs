//! The `env` namespace.

use std::collections::HashMap;
use std::env::{self, VarError};
use std::fmt;

use serde_json::Value as Json;

use super::{Answer, Element, Extension, ExtensionFuture};
use crate::protocol::HostError;

/// The `env` namespace. What `env:set` writes belongs to its conversation, and never changes the process's environment.
#[derive(Clone, Default)]
pub struct Env(Option<HashMap<String, String>>);

impl Env {
    /// Reads the process's environment.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these variables.
    pub fn only<K: Into<String>, V: Into<String>>(
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        Self(Some(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }

    fn answer(&self, element: &Element) -> Result<Answer, HostError> {
        let name: String = element.require("name")?;
        if element.name() == "set" {
            return Ok(Answer::new().remember(name, element.require::<String>("value")?));
        }
        let value = match (element.remembered(&name).and_then(Json::as_str), &self.0) {
            (Some(own), _) => Some(own.to_owned()),
            (None, Some(only)) => only.get(&name).cloned(),
            (None, None) => match env::var(&name) {
                Err(VarError::NotUnicode(_)) => {
                    return Err(format!("{name} is not valid Unicode").into());
                }
                value => value.ok(),
            },
        };
        Ok(Answer::value(value.or(element.get("default")?).unwrap_or_default()))
    }
}

impl Extension for Env {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(std::future::ready(self.answer(&element)))
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Env").finish_non_exhaustive()
    }
}
