//! Setting a session up.

use std::fmt;
use std::sync::Arc;

#[cfg(feature = "inbox")]
use super::Inbox;
use super::Session;
use super::driver::{Clock, Driver};
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::{Machine, MachineBuilder};
use crate::protocol::{Budget, HostError, Log};
use crate::services::extension::Extension;
use crate::services::model::Model;
use crate::services::{Agent, Dispatch, Services, Supplied, host};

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
    services: Supplied,
    #[cfg(feature = "inbox")]
    inbox: Option<Inbox>,
}

impl<C: Chart> SessionBuilder<C> {
    pub(super) fn new() -> Self {
        let mut machine = Machine::builder(uuid::Uuid::new_v4().to_string()).record_steps();
        machine.settings.is_watched = true;
        Self {
            host: NoHost,
            settings: Settings {
                machine,
                checkpoint: None,
                is_particular: false,
                services: Supplied::default(),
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
        self.settings.machine.settings.id = id.into();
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

    /// See [`MachineBuilder::repeat_limit`].
    pub fn repeat_limit(mut self, limit: u32) -> Self {
        self.settings.machine = self.settings.machine.repeat_limit(limit);
        self
    }

    /// Limits what the conversation may spend on models.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.settings.machine = self.settings.machine.budget(budget);
        self
    }

    /// Takes each piece of text from a chat's model or a content `generate` as it arrives. A value with a schema is not streamed.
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
        self.settings.services.log = Some(Box::new(log));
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
        if let Some(inbox) = &self.settings.inbox {
            inbox.check_role(C::TABLES)?;
        }
        let Settings { machine, checkpoint, services, .. } = self.settings;
        let services = Services::new(C::TABLES, host::erase::<C, H>(self.host), services)?;
        let clock = Clock::now();
        let machine = match checkpoint {
            Some(checkpoint) => machine.restore(&checkpoint)?,
            None => machine.now(clock.time).start()?,
        };
        let mut session = Session { driver: Driver::new(services, clock, machine.id()), machine };
        #[cfg(feature = "inbox")]
        if let Some(inbox) = self.settings.inbox {
            inbox.serve(C::TABLES, Arc::clone(&session.driver.mailbox));
        }
        // A chat waits for the first `next`, so that a front end can subscribe to all of its updates.
        if !C::TABLES.has_chats {
            session.driver.start_effects(session.machine.conversation_mut());
        }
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
        let Settings { machine, services, .. } = self.settings;
        let services = Services::new(C::TABLES, host::erase::<C, H>(self.host), services)?;
        Ok(Agent::new(services, machine.settings.limits))
    }
}

impl<C: Chart, H> fmt::Debug for SessionBuilder<C, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder")
            .field("machine", &self.settings.machine)
            .finish_non_exhaustive()
    }
}
