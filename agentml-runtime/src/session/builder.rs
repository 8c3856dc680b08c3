//! Setting a session up.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{Mailbox, Session};
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::{Limits, Machine, MachineBuilder};
use crate::protocol::{Budget, HostError, Log};
use crate::services::agent::{FetchFuture, Services, TextHandler};
use crate::services::extension::Extension;
use crate::services::model::{Model, choice};
use crate::services::{Agent, Dispatch, namespaces};
#[cfg(feature = "inbox")]
use crate::session::Inbox;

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
    checkpoint: Option<Vec<u8>>,
    /// Whether anything has been set that belongs to one conversation.
    is_particular: bool,
    services: Choices,
    #[cfg(feature = "inbox")]
    inbox: Option<Inbox>,
}

/// The services that have been supplied.
struct Choices {
    model: Option<Arc<dyn Model>>,
    fetch: Option<Box<dyn Fn(&'static str) -> FetchFuture + Send + Sync>>,
    log: Box<dyn Fn(&Log) + Send + Sync>,
    on_text: Option<TextHandler>,
    extensions: HashMap<String, Arc<dyn Extension>>,
}

impl<C: Chart> SessionBuilder<C> {
    pub(super) fn new() -> Self {
        let machine = Machine::builder(uuid::Uuid::new_v4().to_string()).record_steps();
        let log = Box::new(|log: &Log| eprintln!("{log}"));
        let services =
            Choices { model: None, fetch: None, log, on_text: None, extensions: HashMap::new() };
        Self {
            host: NoHost,
            settings: Settings {
                machine,
                checkpoint: None,
                is_particular: false,
                services,
                #[cfg(feature = "inbox")]
                inbox: None,
            },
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
        self.settings.services.model = Some(Arc::new(model));
        self
    }

    /// Sets the conversation's id. The default is a fresh UUID.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.settings.machine.id = id.into();
        self.settings.is_particular = true;
        self
    }

    /// Gives variables starting values in place of the document's.
    pub fn data(mut self, data: C::Init) -> Self {
        self.settings.machine = self.settings.machine.data(data);
        self.settings.is_particular = true;
        self
    }

    /// Carries a conversation on from its checkpoint, with the id and the data that it had. Its timers that
    /// fell due meanwhile fire, and its calls that had no result are made again.
    pub fn restore(mut self, checkpoint: impl AsRef<[u8]>) -> Self {
        self.settings.checkpoint = Some(checkpoint.as_ref().to_vec());
        self.settings.is_particular = true;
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
        self.settings.services.on_text = Some(Box::new(on_text));
        self
    }

    /// Has this carry out a namespace's elements: a built-in one with settings of your own, or a stand-in for any.
    pub fn extension(mut self, namespace: &str, extension: impl Extension) -> Self {
        self.settings.services.extensions.insert(namespace.to_owned(), Arc::new(extension));
        self
    }

    /// Takes the events that are posted to `inbox`, for as long as the session lives.
    #[cfg(feature = "inbox")]
    pub fn inbox(mut self, inbox: Inbox) -> Self {
        self.settings.machine = self.settings.machine.http_location(inbox.url());
        self.settings.inbox = Some(inbox);
        self.settings.is_particular = true;
        self
    }

    /// Takes each `<log>`, which otherwise goes to standard error.
    pub fn on_log(mut self, log: impl Fn(&Log) + Send + Sync + 'static) -> Self {
        self.settings.services.log = Box::new(log);
        self
    }

    /// Supplies the text for each `{{fetch URL}}` in a prompt. The runtime fetches nothing itself.
    pub fn fetcher<F>(mut self, fetch: impl Fn(&'static str) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, HostError>> + Send + 'static,
    {
        self.settings.services.fetch = Some(Box::new(move |url| Box::pin(fetch(url))));
        self
    }

    /// Enters the initial states and starts whatever they call.
    ///
    /// # Errors
    ///
    /// If a model's key or a fetcher is missing, a starting value breaks its schema, or the chart does
    /// not settle. For a checkpoint, as for [`Machine::restore`].
    pub async fn start(self) -> Result<Session<C>, Error>
    where
        C: Dispatch<H>,
        H: Send + Sync + 'static,
    {
        #[cfg(feature = "inbox")]
        self.settings.inbox.iter().try_for_each(crate::session::Inbox::check_role::<C>)?;
        let Settings { machine, checkpoint, services, .. } = self.settings;
        let agent = services.into_agent(self.host, machine.limits)?;
        let started = (SystemTime::now(), Instant::now());
        let machine = match checkpoint {
            Some(checkpoint) => machine.restore(&checkpoint)?,
            None => machine.now(started.0).start()?,
        };
        let mut session = Session {
            span: agent.span(machine.id()),
            machine,
            agent,
            mailbox: Arc::new(Mailbox::new()),
            tasks: JoinSet::new(),
            running: HashMap::new(),
            errors: VecDeque::new(),
            started,
        };
        #[cfg(feature = "inbox")]
        if let Some(inbox) = self.settings.inbox {
            inbox.serve(Arc::clone(&session.mailbox));
        }
        session.start_effects();
        Ok(session)
    }

    /// The chart with its host, its model and its limits, for a driver of many conversations.
    ///
    /// # Errors
    ///
    /// If a model's key or a fetcher is missing, or if an id, data or a checkpoint has been given.
    pub fn into_agent(self) -> Result<Agent<C>, Error>
    where
        C: Dispatch<H>,
        H: Send + Sync + 'static,
    {
        if self.settings.is_particular {
            return Err(Error::Config(
                "an agent serves many conversations, so it takes no `.id`, `.data` or `.restore`"
                    .into(),
            ));
        }
        self.settings.services.into_agent(self.host, self.settings.machine.limits)
    }
}

impl Choices {
    fn into_agent<C: Chart + Dispatch<H>, H: Send + Sync + 'static>(
        self,
        host: H,
        limits: Limits,
    ) -> Result<Agent<C>, Error> {
        let Self { model, fetch, log, on_text, extensions } = self;
        let model = match model {
            Some(model) => model,
            None => choice::for_chart(C::TABLES.providers)?,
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
        let host = Arc::new(host);
        let extensions = namespaces::for_chart::<C, H>(extensions, &host)?;
        let host = Box::new(move |call| C::dispatch(Arc::clone(&host), call));
        Ok(Agent::new(
            Services {
                model,
                host,
                fetch,
                log,
                on_text,
                extensions,
                occupancy: Default::default(),
            },
            limits,
        ))
    }
}

impl<C: Chart, H> fmt::Debug for SessionBuilder<C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder")
            .field("machine", &self.settings.machine)
            .finish_non_exhaustive()
    }
}
