//! A second model for when the first is down.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{Model, ModelFuture, OnText};
use crate::protocol::{ModelError, Reply, Request, usage_of};

/// Asks `first`, and on an [outage](super::ModelError::is_outage) asks `second`.
///
/// Each call tries `first` again. Give `second` a model name of its own, since the document's is for
/// the first provider.
#[derive(Debug, Clone)]
pub struct Fallback<A, B> {
    first: A,
    second: B,
}

impl<A: Model, B: Model> Fallback<A, B> {
    /// A model that falls back from `first` to `second`.
    pub fn new(first: A, second: B) -> Self {
        Self { first, second }
    }
}

impl<A: Model, B: Model> Model for Fallback<A, B> {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(async move {
            match self.first.generate(request).await {
                Err(error) if error.is_outage() => {
                    after(&error, self.second.generate(request).await)
                }
                result => result,
            }
        })
    }

    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        Box::pin(async move {
            // Text that has been shown cannot be taken back.
            let has_begun = AtomicBool::new(false);
            let noting = |text: &str| {
                has_begun.store(true, Ordering::Relaxed);
                on_text(text);
            };
            match self.first.stream(request, &noting).await {
                Err(error) if error.is_outage() && !has_begun.load(Ordering::Relaxed) => {
                    after(&error, self.second.stream(request, on_text).await)
                }
                result => result,
            }
        })
    }

    fn takes_attachments(&self) -> bool {
        self.first.takes_attachments() && self.second.takes_attachments()
    }

    fn time_limit(&self) -> Duration {
        self.first.time_limit().saturating_add(self.second.time_limit())
    }
}

/// The second model's result, with what the first one's failure cost and, if both failed, why.
fn after(first: &ModelError, second: Result<Reply, ModelError>) -> Result<Reply, ModelError> {
    let mut usage = usage_of(&second);
    usage += first.usage();
    second.map(|reply| reply.with_usage(usage)).map_err(|error| {
        ModelError::new(error.kind(), format!("{first}; and then the fallback: {error}"))
            .with_usage(usage)
    })
}
