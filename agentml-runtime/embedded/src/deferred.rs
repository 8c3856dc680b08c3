//! The model as `agentml run` and `agentml dev` use it. Nothing here is covered by semver.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agentml_runtime::model::{Model, ModelError, ModelFuture, OnText, Request};
use tokio::sync::OnceCell;

use crate::{DEFAULT_MODEL, Embedded, locate};

/// A model that loads while the person types their first message.
struct Deferred {
    path: PathBuf,
    model: OnceCell<Result<Embedded, String>>,
}

/// Downloads the model that `AGENTML_EMBEDDED_MODEL` names, or the default, and starts to load it.
pub async fn from_env() -> Result<Arc<dyn Model>, String> {
    let name = env::var("AGENTML_EMBEDDED_MODEL").ok().filter(|name| !name.trim().is_empty());
    let name = name.as_deref().unwrap_or(DEFAULT_MODEL);
    let path = locate(name).await.map_err(|error| error.to_string())?;
    let deferred = Arc::new(Deferred { path, model: OnceCell::new() });
    let early = Arc::clone(&deferred);
    tokio::spawn(async move { _ = early.loaded().await });
    Ok(deferred)
}

impl Deferred {
    async fn loaded(&self) -> Result<&Embedded, ModelError> {
        let load = || async {
            Embedded::from_path(self.path.clone()).await.map_err(|error| error.to_string())
        };
        self.model.get_or_init(load).await.as_ref().map_err(ModelError::transport)
    }
}

impl Model for Deferred {
    fn time_limit(&self) -> Duration {
        Duration::MAX
    }

    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        self.stream(request, &|_| {})
    }

    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        Box::pin(async move { self.loaded().await?.stream(request, on_text).await })
    }
}
