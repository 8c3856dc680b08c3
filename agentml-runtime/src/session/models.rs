//! The models that a document and the environment name.

use std::sync::Arc;

use crate::error::Error;
use crate::model::{Model, ModelError, ModelErrorKind, ModelFuture, Provider, Request};

const OVERRIDE: &str = "AGENTML_MODEL";
const PROVIDERS: [Provider; 4] =
    [Provider::OpenAi, Provider::Anthropic, Provider::Gemini, Provider::Ollama];

/// A model for every `generate` of a chart, whose providers are `wanted`.
pub(super) fn from_env(wanted: &[Option<Provider>]) -> Result<Arc<dyn Model>, Error> {
    if let Some(choice) = crate::env::variable(OVERRIDE)?.filter(|_| !wanted.is_empty()) {
        let (provider, name) = parse(&choice)?;
        return connect(provider, Some(name));
    }
    let models = wanted.iter().map(|provider| match *provider {
        Some(provider) => Ok((provider, connect(provider, None)?)),
        None => Err(Error::Config(format!("a `generate` names no model: set {OVERRIDE}=provider/name, or give the session a `.model(..)`"))),
    });
    Ok(Arc::new(ByProvider(models.collect::<Result<_, _>>()?)))
}

fn parse(choice: &str) -> Result<(Provider, &str), Error> {
    let parsed =
        choice.split_once('/').filter(|(_, name)| !name.is_empty()).and_then(|(provider, name)| {
            Some((PROVIDERS.into_iter().find(|known| known.to_string() == provider)?, name))
        });
    parsed.ok_or_else(|| {
        Error::Config(format!(
            "{OVERRIDE} is `{choice}`, but must be `provider/name`, such as `openai/gpt-5-mini`"
        ))
    })
}

#[cfg(feature = "http")]
fn connect(provider: Provider, name: Option<&str>) -> Result<Arc<dyn Model>, Error> {
    if provider != Provider::OpenAi {
        return Err(Error::Config(format!(
            "the provider `{provider}` is not supported yet; reach its OpenAI-compatible API with {OVERRIDE}=openai/NAME and OPENAI_BASE_URL"
        )));
    }
    let client = crate::model::OpenAi::from_env()?;
    Ok(Arc::new(match name {
        Some(name) => client.model(name),
        None => client,
    }))
}

#[cfg(not(feature = "http"))]
fn connect(provider: Provider, _: Option<&str>) -> Result<Arc<dyn Model>, Error> {
    Err(Error::Config(format!(
        "the provider `{provider}` needs the `http` feature of agentml-runtime"
    )))
}

struct ByProvider(Vec<(Provider, Arc<dyn Model>)>);

impl Model for ByProvider {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        match self.0.iter().find(|(provider, _)| Some(*provider) == request.provider) {
            Some((_, model)) => model.generate(request),
            None => Box::pin(std::future::ready(Err(ModelError::new(
                ModelErrorKind::Unsupported,
                "the request names no provider",
            )))),
        }
    }
}
