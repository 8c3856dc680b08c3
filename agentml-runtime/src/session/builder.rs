//! Setting a session up.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{FetchFuture, Mailbox, Services, Session, TextHandler, models};
use crate::chart::Chart;
use crate::effect::Log;
use crate::error::Error;
use crate::host::{Dispatch, HostError};
use crate::machine::{Machine, MachineBuilder};
use crate::model::{Budget, Model};

/// The host of a session that was given none. Only a chart with no host functions can start with it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct NoHost;

/// Sets up a [`Session`].
#[must_use]
pub struct SessionBuilder<C: Chart, H = NoHost> {
    host: H,
    settings: Settings<C>,
}

struct Settings<C: Chart> {
    machine: MachineBuilder<C>,
    model: Option<Arc<dyn Model>>,
    fetch: Option<Box<dyn Fn(&'static str) -> FetchFuture + Send + Sync>>,
    log: Box<dyn Fn(&Log) + Send + Sync>,
    on_text: Option<TextHandler>,
}

impl<C: Chart> SessionBuilder<C> {
    pub(super) fn new() -> Self {
        let machine = Machine::builder(uuid::Uuid::new_v4().to_string()).record_steps();
        let log = Box::new(|log: &Log| eprintln!("{log}"));
        Self {
            host: NoHost,
            settings: Settings { machine, model: None, fetch: None, log, on_text: None },
        }
    }
}

impl<C: Chart, H> SessionBuilder<C, H> {
    /// Supplies the chart's `Host`.
    pub fn host<T>(self, host: T) -> SessionBuilder<C, T> {
        SessionBuilder { host, settings: self.settings }
    }

    /// Uses this model, whatever the document and `AGENTML_MODEL` say.
    pub fn model(mut self, model: impl Model) -> Self {
        self.settings.model = Some(Arc::new(model));
        self
    }

    /// Sets the conversation's id. The default is a fresh UUID.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.settings.machine.id = id.into();
        self
    }

    /// Gives variables starting values in place of the document's.
    pub fn data(mut self, data: C::Init) -> Self {
        self.settings.machine = self.settings.machine.data(data);
        self
    }

    /// See [`MachineBuilder::step_limit`].
    pub fn step_limit(mut self, limit: u32) -> Self {
        self.settings.machine = self.settings.machine.step_limit(limit);
        self
    }

    /// Limits what the conversation may spend on models.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.settings.machine = self.settings.machine.budget(budget);
        self
    }

    /// Takes each piece of text from a content `generate` as it arrives. A value with a schema is not streamed.
    pub fn on_text(mut self, on_text: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.settings.on_text = Some(Arc::new(on_text));
        self
    }

    /// Takes each `<log>`, which otherwise goes to standard error.
    pub fn on_log(mut self, log: impl Fn(&Log) + Send + Sync + 'static) -> Self {
        self.settings.log = Box::new(log);
        self
    }

    /// Supplies the text for each `{{fetch URL}}` in a prompt. The runtime fetches nothing itself.
    pub fn fetcher<F>(mut self, fetch: impl Fn(&'static str) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, HostError>> + Send + 'static,
    {
        self.settings.fetch = Some(Box::new(move |url| Box::pin(fetch(url))));
        self
    }

    /// Enters the initial states and starts whatever they call.
    ///
    /// # Errors
    ///
    /// If a model's key or a fetcher is missing, a starting value breaks its schema, or the chart does
    /// not settle.
    pub async fn start(self) -> Result<Session<C>, Error>
    where
        C: Dispatch<H>,
        H: Send + Sync + 'static,
    {
        let Settings { machine, model, fetch, log, on_text } = self.settings;
        let model = match model {
            Some(model) => model,
            None => models::for_chart(C::TABLES.providers)?,
        };
        let no_fetcher = || {
            Error::Config("a prompt uses `{{fetch}}`, so the session needs a `.fetcher(..)`".into())
        };
        let fetch = match fetch {
            Some(fetch) => fetch,
            None if C::TABLES.fetches => return Err(no_fetcher()),
            None => Box::new(move |_| {
                Box::pin(std::future::ready(Err(no_fetcher().into()))) as FetchFuture
            }),
        };
        let host = Arc::new(self.host);
        let host = Box::new(move |call| C::dispatch(Arc::clone(&host), call));

        let span = tracing::info_span!(
            "invoke_agent",
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = C::TABLES.name,
            gen_ai.conversation.id = machine.id,
        );
        let started = (SystemTime::now(), Instant::now());
        let mut session = Session {
            machine: machine.now(started.0).start()?,
            services: Services { model, host, fetch, log, on_text },
            mailbox: Arc::new(Mailbox::new()),
            tasks: JoinSet::new(),
            running: HashMap::new(),
            errors: VecDeque::new(),
            started,
            span,
        };
        session.start_effects();
        Ok(session)
    }
}

impl<C: Chart, H> fmt::Debug for SessionBuilder<C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder")
            .field("machine", &self.settings.machine)
            .finish_non_exhaustive()
    }
}
