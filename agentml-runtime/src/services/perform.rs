//! Carrying out a chart's effects.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value as Json};
use tokio::time::{Instant, timeout};
use tracing::{Instrument, Span, info_span};

use super::extension::Extension;
use super::host::AnyHost;
use super::model::{DEFAULT_TIME_LIMIT, Model, OnText, choice, traced};
use super::occupancy::Occupancy;
use super::{meter, namespaces};
use crate::chart::chat::Chat;
use crate::chart::table::Tables;
use crate::error::Error;
use crate::protocol::{
    EffectKind, Expects, Fate, HostCall, HostError, Log, ModelError, ModelErrorKind, Outcome,
    Request, namespace_of,
};

type Fetcher =
    Box<dyn Fn(&'static str) -> BoxFuture<'static, Result<String, HostError>> + Send + Sync>;
pub(crate) type TextHandler = Box<dyn Fn(&str) + Send + Sync>;
/// Gives what passes a chat's text on to its readers, if it has any.
pub(crate) type Readers = Box<dyn FnOnce(&'static Chat) -> Option<TextHandler> + Send>;
type LogHandler = Box<dyn Fn(&Log) + Send + Sync>;

/// What the user has supplied, besides the host.
#[derive(Default)]
pub(crate) struct Supplied {
    pub(crate) model: Option<Arc<dyn Model>>,
    pub(crate) fetch: Option<Fetcher>,
    pub(crate) log: Option<LogHandler>,
    pub(crate) on_text: Option<TextHandler>,
    pub(crate) extensions: HashMap<String, Arc<dyn Extension>>,
}

/// All that one chart's effects need.
pub(crate) struct Services {
    chart: &'static str,
    model: Arc<dyn Model>,
    host: Arc<dyn AnyHost>,
    fetch: Option<Fetcher>,
    log: Option<LogHandler>,
    on_text: Option<TextHandler>,
    extensions: HashMap<&'static str, Arc<dyn Extension>>,
    occupancy: Occupancy,
}

/// Writes a line to standard error. `eprintln!` would panic once that is a closed pipe.
pub fn to_stderr(line: impl fmt::Display) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn no_fetcher() -> Error {
    Error::Config("a prompt uses `{{fetch}}`, so the session needs a `.fetcher(..)`".into())
}

impl Services {
    /// Fills in what has not been supplied, or says what is missing.
    pub(crate) fn new(
        tables: &Tables,
        host: Arc<dyn AnyHost>,
        supplied: Supplied,
    ) -> Result<Arc<Self>, Error> {
        let Supplied { model, fetch, log, on_text, extensions } = supplied;
        let model = match model {
            Some(model) => model,
            None => choice::for_chart(tables.providers)?,
        };
        if tables.fetches && fetch.is_none() {
            return Err(no_fetcher());
        }
        let extensions = namespaces::for_chart(tables, extensions, &host)?;
        let (chart, occupancy) = (tables.name, Occupancy::default());
        Ok(Arc::new(Self { chart, model, host, fetch, log, on_text, extensions, occupancy }))
    }

    pub(crate) fn span(&self, conversation: &str) -> Span {
        info_span!(
            "invoke_agent",
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = self.chart,
            gen_ai.conversation.id = conversation,
        )
    }

    pub(crate) fn log(&self, log: &Log) {
        match &self.log {
            Some(on_log) => on_log(log),
            None => to_stderr(log),
        }
    }

    /// Has the extensions let go of what they hold for a conversation.
    pub(crate) fn end(&self, conversation: &str) {
        self.occupancy.end_conversation(conversation);
        for extension in self.extensions.values() {
            extension.end(conversation);
        }
    }

    /// Has the extensions erase what they keep for a conversation that has been deleted. It may block.
    pub(crate) fn erase(
        &self,
        conversation: &str,
        remembered: &Map<String, Json>,
    ) -> Result<(), HostError> {
        self.end(conversation);
        self.extensions.iter().try_for_each(|(namespace, extension)| {
            extension.erase(conversation, remembered.get(*namespace).unwrap_or(&Json::Null))
        })
    }

    /// Makes a call, whose panic is its failure. Dropping the future cancels it, unless it is a host call.
    pub(crate) fn perform(
        self: &Arc<Self>,
        call: EffectKind,
        span: &Span,
        readers: Option<Readers>,
    ) -> BoxFuture<'static, Outcome> {
        let services = Arc::clone(self);
        match call {
            EffectKind::Model(request) => services.ask_model(request, span, readers),
            EffectKind::Host(call) => services.call_host(call, span),
            EffectKind::Fetch(url) => {
                let text = async move {
                    let fetch = services.fetch.as_ref().ok_or_else(no_fetcher)?;
                    timeout(DEFAULT_TIME_LIMIT, fetch(url)).await?
                };
                unwinding(text, || "the fetcher panicked".into()).map(Outcome::Fetch).boxed()
            }
            other => unreachable!("{other:?} has no result"),
        }
    }

    fn ask_model(
        self: Arc<Self>,
        request: Box<Request>,
        span: &Span,
        readers: Option<Readers>,
    ) -> BoxFuture<'static, Outcome> {
        let reply = async move {
            let chat =
                request.tools().filter(|tools| !tools.is_for_summary).map(|tools| tools.chat);
            let readers = chat.filter(|chat| chat.shows_text()).and_then(|chat| readers?(chat));
            let handler = self
                .on_text
                .as_deref()
                .filter(|_| chat.is_some() || request.expects == Expects::Text);
            let show = |text: &str| {
                handler.inspect(|handler| handler(text));
                readers.as_ref().inspect(|readers| readers(text));
            };
            let on_text = (handler.is_some() || readers.is_some()).then_some(&show as OnText<'_>);
            let (limit, started) = (self.model.time_limit(), Instant::now());
            let result = timeout(limit, traced::call(&*self.model, &request, on_text))
                .await
                .unwrap_or_else(|_| {
                    let message = format!("the model did not answer within {limit:?}");
                    Err(ModelError::new(ModelErrorKind::Timeout, message))
                });
            meter::model_call(self.chart, started.elapsed(), &result);
            result
        };
        unwinding(reply.instrument(span.clone()), || ModelError::transport("the model panicked"))
            .map(Outcome::Model)
            .boxed()
    }

    fn call_host(self: Arc<Self>, call: HostCall, span: &Span) -> BoxFuture<'static, Outcome> {
        let span = info_span!(
            parent: span,
            "execute_tool",
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.function,
            gen_ai.conversation.id = call.call.conversation(),
            gen_ai.tool.call.id = call.call.idempotency_key(),
            otel.status_code = tracing::field::Empty,
        );
        let (listens, chart, function, started) =
            (call.listens(), self.chart, call.function, Instant::now());
        let work = match (call.element(), self.extensions.get(namespace_of(call.function)).cloned())
        {
            (Some(element), Some(extension)) => {
                let running = Running::new(self, element.conversation());
                Box::pin(async move {
                    let _running = running;
                    extension.call(element).await.map(Json::from)
                })
            }
            _ => self.host.call(call),
        };
        let work = work.inspect(move |result| {
            meter::host_call(chart, function, started.elapsed(), result.is_ok());
            Span::current().record("otel.status_code", result.is_err().then_some("ERROR"));
        });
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
                // A panic's text may quote anything that the host holds.
                Err(_) => {
                    Outcome::Host(Err(HostError::with_fate("the host panicked", Fate::Unknown)))
                }
            }
        })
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

async fn unwinding<T, E>(
    work: impl Future<Output = Result<T, E>>,
    error: fn() -> E,
) -> Result<T, E> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(error()))
}
