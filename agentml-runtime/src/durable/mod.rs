//! Conversations that are kept in a [`Store`], and outlive the processes that run them.

mod driver;
mod record;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
#[doc(hidden)]
pub mod turn;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;

use self::driver::{Change, Driver, Settings, failed, key};
use self::record::Header;
#[cfg(feature = "sqlite")]
pub use self::sqlite::Sqlite;
pub use self::store::{Commit, Entry, Filter, Key, Query, Record, Store, StoreError, StoreFuture};
use self::turn::Input;
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::Disposition;
use crate::services::Agent;

const LIST_PAGE: u32 = 1000;

/// All of one chart's conversations in a store. Any number of processes can serve them at once.
///
/// While a clone of it lives, tasks in the background make the model and host calls, fire timers, and
/// take over the work of processes that have died.
pub struct Conversations<C: Chart>(Arc<Driver<C>>);

/// Sets up [`Conversations`].
#[must_use]
pub struct ConversationsBuilder<C: Chart> {
    agent: Agent<C>,
    store: Box<dyn Store>,
    settings: Settings,
}

impl<C: Chart> ConversationsBuilder<C> {
    /// Sets how long after a process's last sign of life its calls are made again. The default is 30 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease.clamp(Duration::from_millis(3), Duration::from_secs(86_400));
        self
    }

    /// Sets how often the store is asked what is due, which is how late a timer can be. The default is 250 ms.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval;
        self
    }

    /// Takes the errors of background work, and error events that no transition took, each with its
    /// conversation's id if it has one. They otherwise go to standard error.
    pub fn on_error(
        mut self,
        on_error: impl Fn(Option<&str>, &Error) + Send + Sync + 'static,
    ) -> Self {
        self.settings.on_error = Box::new(on_error);
        self
    }

    /// Starts the background work.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn start(self) -> Conversations<C> {
        Conversations(Driver::start(self.agent, self.store, self.settings))
    }
}

impl<C: Chart> Conversations<C> {
    /// Starts to set up the serving of `agent`'s conversations in `store`.
    pub fn builder(agent: Agent<C>, store: impl Store) -> ConversationsBuilder<C> {
        let settings = Settings {
            lease: Duration::from_secs(30),
            poll_interval: Duration::from_millis(250),
            on_error: Box::new(|id, error| eprintln!("{}: {error}", id.unwrap_or(C::TABLES.name))),
        };
        ConversationsBuilder { agent, store: Box::new(store), settings }
    }

    /// Starts a conversation, and returns once it is durable.
    ///
    /// # Errors
    ///
    /// If the id is in use, a starting value breaks its schema, or the store fails.
    pub async fn create(&self, id: &str, data: C::Init) -> Result<(), Error> {
        self.apply(id, Change::Create(Input::start::<C>(id, &data)?)).await.map(drop)
    }

    /// Sends an event as the trusted host, and returns once it is durable. The calls that it leads to
    /// go on in the background.
    ///
    /// # Errors
    ///
    /// As for [`Machine::send`] and [`Machine::restore`], and if there is no such conversation or the store fails.
    pub async fn send(&self, id: &str, event: impl Into<C::Event>) -> Result<Disposition, Error> {
        self.apply(id, Change::Send(Input::event::<C>(&event.into())?, None)).await
    }

    /// As [`Self::send`], unless the conversation has had this message id. Then it gives the first answer again.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`]. It is safe to try again after any of them.
    pub async fn send_once(
        &self,
        id: &str,
        message_id: &str,
        event: impl Into<C::Event>,
    ) -> Result<Disposition, Error> {
        let input = Input::event::<C>(&event.into())?;
        self.apply(id, Change::Send(input, Some(message_id.to_owned()))).await
    }

    /// As [`Self::send`], by name.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub async fn send_json(&self, id: &str, name: &str, data: Json) -> Result<Disposition, Error> {
        self.apply(id, Change::Send(Input::Event { name: name.to_owned(), data: Some(data) }, None))
            .await
    }

    /// In a task of its own, so that a caller who gives up cannot come between a commit and its effects.
    async fn apply(&self, id: &str, change: Change) -> Result<Disposition, Error> {
        let (driver, id) = (Arc::clone(&self.0), id.to_owned());
        tokio::spawn(async move { driver.apply(&id, &change).await })
            .await
            .map_err(|error| failed(error.into()))?
    }

    /// A copy of the conversation as it is stored. Nothing that is done to it is kept.
    ///
    /// # Errors
    ///
    /// As for [`Machine::restore`], and if there is no such conversation or the store fails.
    pub async fn machine(&self, id: &str) -> Result<Machine<C>, Error> {
        Machine::restore(Header::read(&self.0.load(id).await?)?.1)
    }

    /// As [`Self::machine`], once no call is in flight: it is done, or waits for input or a timer.
    ///
    /// # Errors
    ///
    /// As for [`Self::machine`].
    pub async fn settled(&self, id: &str) -> Result<Machine<C>, Error> {
        loop {
            let committed = self.0.committed.notified();
            let record = self.0.load(id).await?;
            let (header, checkpoint) = Header::read(&record)?;
            let machine = Machine::restore(checkpoint)?;
            if header.leases.is_empty() {
                return Ok(machine);
            }
            _ = tokio::time::timeout(self.0.settings.poll_interval, committed).await;
        }
    }

    /// The events that the conversation has taken, after the first `after` of them.
    ///
    /// # Errors
    ///
    /// If there is no such conversation, or the store fails.
    pub async fn history(&self, id: &str, after: u64) -> Result<Vec<Entry>, Error> {
        self.0.load(id).await?;
        self.0.store.history(key::<C>(id), after).await.map_err(failed)
    }

    /// The ids of the conversations in which `state` is active, or of all of them, in ascending order.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn list(&self, state: Option<C::State>) -> Result<Vec<String>, Error> {
        let node = state.map(|state| C::TABLES.state(C::CODE.id_of(state)));
        let filter = node.map_or(Filter::All, |node| Filter::In([&[node.id], node.was].concat()));
        let mut ids: Vec<String> = Vec::new();
        loop {
            let query = Query {
                chart: C::TABLES.name,
                filter: filter.clone(),
                after: ids.last().cloned(),
                limit: LIST_PAGE,
            };
            let page = self.0.store.list(query).await.map_err(failed)?;
            let is_last = page.len() < LIST_PAGE as usize;
            ids.extend(page);
            if is_last {
                return Ok(ids);
            }
        }
    }

    /// Removes a conversation with its history, and says whether there was one. A host call that is
    /// running goes on to its end.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn delete(&self, id: &str) -> Result<bool, Error> {
        self.0.store.delete(key::<C>(id)).await.map_err(failed)
    }
}

impl<C: Chart> Clone for Conversations<C> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<C: Chart> fmt::Debug for Conversations<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversations").field("chart", &C::TABLES.name).finish_non_exhaustive()
    }
}

impl<C: Chart> fmt::Debug for ConversationsBuilder<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConversationsBuilder")
            .field("chart", &C::TABLES.name)
            .finish_non_exhaustive()
    }
}
