//! The models that a document and the environment name.

use std::sync::Arc;

use super::{Fallback, Model, ModelFuture, OnText};
use crate::chart::Provider;
use crate::error::Error;
use crate::protocol::{ModelError, ModelErrorKind, Request};
use crate::services::env::variable;

const OVERRIDE: &str = "AGENTML_MODEL";
const FALLBACK: &str = "AGENTML_FALLBACK_MODEL";

/// The model that `AGENTML_MODEL` names as `provider/name`, backed by any that `AGENTML_FALLBACK_MODEL` names.
///
/// # Errors
///
/// If it names none, or the provider's key is missing.
pub fn from_env() -> Result<Arc<dyn Model>, Error> {
    for_chart(&[None])
}

/// A model for every `generate` of a chart, whose providers are `wanted`.
pub(crate) fn for_chart(wanted: &[Option<Provider>]) -> Result<Arc<dyn Model>, Error> {
    if wanted.is_empty() {
        return as_documented(wanted);
    }
    let first = named_by(OVERRIDE)?.map_or_else(|| as_documented(wanted), Ok)?;
    Ok(match named_by(FALLBACK)? {
        Some(second) => Arc::new(Fallback::new(first, second)),
        None => first,
    })
}

/// The models that the document names, whatever the environment would put in their place.
pub(crate) fn as_documented(wanted: &[Option<Provider>]) -> Result<Arc<dyn Model>, Error> {
    let unnamed = || {
        Error::Config(format!(
            "no model is named: set {OVERRIDE}=provider/name, or supply one in code"
        ))
    };
    let own = wanted.iter().map(|provider| {
        provider.ok_or_else(unnamed).and_then(|provider| Ok((provider, connect(provider)?)))
    });
    Ok(Arc::new(ByProvider(own.collect::<Result<_, _>>()?)))
}

fn named_by(setting: &str) -> Result<Option<Arc<dyn Model>>, Error> {
    variable(setting)?.map(|choice| named(&choice, setting)).transpose()
}

/// The model that `choice` names as `provider/name`. An error calls that `setting`.
pub(crate) fn named(choice: &str, setting: &str) -> Result<Arc<dyn Model>, Error> {
    let model = match choice.split_once('/') {
        Some((service, name)) if !name.is_empty() => connect_to(service, name)?,
        _ => None,
    };
    model.ok_or_else(|| {
        Error::Config(format!(
            "{setting} is `{choice}`, but must be `openai`, `anthropic`, `gemini`, `ollama`, `azure`, `bedrock` or `vertex`, a slash and a name"
        ))
    })
}

#[cfg(feature = "http")]
fn connect(provider: Provider) -> Result<Arc<dyn Model>, Error> {
    Ok(Arc::new(super::HttpModel::from_env(provider)?))
}

#[cfg(feature = "http")]
fn connect_to(service: &str, name: &str) -> Result<Option<Arc<dyn Model>>, Error> {
    Ok(super::HttpModel::at_service(service, name)?.map(|model| Arc::new(model) as _))
}

#[cfg(not(feature = "http"))]
fn connect(provider: impl std::fmt::Display) -> Result<Arc<dyn Model>, Error> {
    Err(Error::Config(format!(
        "the provider `{provider}` needs the `http` feature of agentml-runtime"
    )))
}

#[cfg(not(feature = "http"))]
fn connect_to(service: &str, _: &str) -> Result<Option<Arc<dyn Model>>, Error> {
    connect(service).map(Some)
}

struct ByProvider(Vec<(Provider, Arc<dyn Model>)>);

impl ByProvider {
    fn ask<'a>(
        &'a self,
        request: &Request,
        ask: impl FnOnce(&'a dyn Model) -> ModelFuture<'a>,
    ) -> ModelFuture<'a> {
        match self.0.iter().find(|(provider, _)| Some(*provider) == request.provider) {
            Some((_, model)) => ask(&**model),
            None => Box::pin(std::future::ready(Err(ModelError::new(
                ModelErrorKind::Unsupported,
                "the request names no provider",
            )))),
        }
    }
}

impl Model for ByProvider {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        self.ask(request, |model| model.generate(request))
    }

    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        self.ask(request, |model| model.stream(request, on_text))
    }

    fn takes_attachments(&self) -> bool {
        self.0.iter().all(|(_, model)| model.takes_attachments())
    }

    fn time_limit(&self) -> std::time::Duration {
        self.0
            .iter()
            .map(|(_, model)| model.time_limit())
            .max()
            .unwrap_or(super::DEFAULT_TIME_LIMIT)
    }
}
