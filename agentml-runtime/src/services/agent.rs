//! A chart together with what carries out its effects.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value as Json;
use tracing::{Instrument, Span, info_span};

use super::HostFuture;
use super::extension::Extension;
use super::model::{Model, traced};
use super::occupancy::Occupancy;
use crate::chart::Chart;
use crate::machine::Limits;
use crate::protocol::{
    EffectKind, Expects, HostCall, HostError, Log, ModelError, Outcome, namespace_of,
};

pub(crate) type FetchFuture = BoxFuture<'static, Result<String, HostError>>;
pub(crate) type TextHandler = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Services {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) host: Box<dyn Fn(HostCall) -> HostFuture + Send + Sync>,
    pub(crate) fetch: Box<dyn Fn(&'static str) -> FetchFuture + Send + Sync>,
    pub(crate) log: Box<dyn Fn(&Log) + Send + Sync>,
    pub(crate) on_text: Option<TextHandler>,
    pub(crate) extensions: HashMap<&'static str, Arc<dyn Extension>>,
    pub(crate) occupancy: Occupancy,
}

impl Services {
    fn end(&self, conversation: &str) {
        self.occupancy.end_conversation(conversation);
        self.extensions.values().for_each(|extension| extension.end(conversation));
    }
}

/// An element that is running for this conversation.
struct Running(Arc<Services>, String);

impl Running {
    fn new(services: Arc<Services>, conversation: &str) -> Self {
        services.occupancy.start_element(conversation);
        Self(services, conversation.to_owned())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Self(services, conversation) = self;
        if services.occupancy.finish_element(conversation) {
            services.end(conversation);
        }
    }
}

/// A chart with its host, its model and its limits, from [`SessionBuilder::into_agent`](crate::SessionBuilder::into_agent).
/// Clones share the host and the model.
pub struct Agent<C: Chart> {
    services: Arc<Services>,
    pub(crate) limits: Limits,
    chart: PhantomData<fn() -> C>,
}

impl<C: Chart> Agent<C> {
    pub(crate) fn new(services: Services, limits: Limits) -> Self {
        Self { services: Arc::new(services), limits, chart: PhantomData }
    }

    pub(crate) fn span(&self, conversation: &str) -> Span {
        info_span!(
            "invoke_agent",
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = C::TABLES.name,
            gen_ai.conversation.id = conversation,
        )
    }

    pub(crate) fn log(&self, log: &Log) {
        (self.services.log)(log);
    }

    /// Has the extensions let go of what they hold for a conversation.
    pub(crate) fn end(&self, conversation: &str) {
        self.services.end(conversation);
    }

    /// Makes a call, whose panic is its failure. Dropping the future cancels it, unless it is a host call.
    pub(crate) fn perform(&self, call: EffectKind, span: &Span) -> BoxFuture<'static, Outcome> {
        let services = Arc::clone(&self.services);
        match call {
            EffectKind::Model(request) => {
                let reply = async move {
                    let on_text = services
                        .on_text
                        .as_deref()
                        .filter(|_| matches!(request.expects, Expects::Text));
                    traced::call(&*services.model, &request, on_text).await
                };
                let reply = unwinding(reply.instrument(span.clone()), || {
                    ModelError::transport("the model panicked")
                });
                reply.map(Outcome::Model).boxed()
            }
            EffectKind::Host(call) => {
                let span = info_span!(
                    parent: span,
                    "execute_tool",
                    gen_ai.operation.name = "execute_tool",
                    gen_ai.tool.name = call.function,
                    gen_ai.tool.call.id = call.call.idempotency_key(),
                );
                let listens = call.listens();
                let work = match (
                    call.element(),
                    services.extensions.get(namespace_of(call.function)).cloned(),
                ) {
                    (Some(element), Some(extension)) => {
                        let running = Running::new(services, element.conversation());
                        Box::pin(async move {
                            let _running = running;
                            extension.call(element).await.map(Json::from)
                        })
                    }
                    _ => (services.host)(call),
                };
                if listens {
                    return unwinding(work.instrument(span), || "the extension panicked".into())
                        .map(Outcome::Host)
                        .boxed();
                }
                // A task of its own, which nothing aborts: money may be moving.
                let task = tokio::spawn(work.instrument(span));
                Box::pin(async {
                    match task.await {
                        Ok(result) => Outcome::Host(result),
                        // The runtime is shutting down, which says nothing of how the call went.
                        Err(error) if error.is_cancelled() => std::future::pending().await,
                        Err(error) => Outcome::Host(Err(error.to_string().into())),
                    }
                })
            }
            EffectKind::Fetch(url) => {
                let text = unwinding(async move { (services.fetch)(url).await }, || {
                    "the fetcher panicked".into()
                });
                text.map(Outcome::Fetch).boxed()
            }
            other => unreachable!("{other:?} has no result"),
        }
    }
}

async fn unwinding<T, E>(
    work: impl Future<Output = Result<T, E>>,
    error: fn() -> E,
) -> Result<T, E> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(error()))
}

impl<C: Chart> Clone for Agent<C> {
    fn clone(&self) -> Self {
        Self { services: Arc::clone(&self.services), ..*self }
    }
}

impl<C: Chart> fmt::Debug for Agent<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("chart", &C::TABLES.name).finish_non_exhaustive()
    }
}
