//! Conversations that outlive the processes that run them, in a [`Store`] or on Temporal.

mod approvals;
pub(crate) mod backend;
mod builder;
pub(crate) mod error_text;
pub(crate) mod follow;
mod history;
mod listener;
mod measures;
pub(crate) mod pace;
#[cfg(feature = "postgres")]
mod postgres;
pub(crate) mod remote;
#[cfg(feature = "sqlite")]
mod sqlite;
pub(crate) mod standing;
mod store;
mod stored;
pub(crate) mod turn;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

pub use self::approvals::{ApprovalQuery, Approvals, Waiting};
use self::backend::Backend;
pub use self::builder::ConversationsBuilder;
use self::follow::Follower;
pub use self::history::{Entry, EntryKind};
pub use self::listener::Listener;
#[cfg(feature = "postgres")]
pub use self::postgres::Postgres;
#[cfg(feature = "sqlite")]
pub use self::sqlite::Sqlite;
pub use self::store::{
    Amendment, Commit, Filter, Key, Query, Record, Store, StoreError, StoreFuture, TranscriptBytes,
};
use self::turn::Input;
use crate::chart::Chart;
#[cfg(feature = "metrics")]
use crate::chart::table::EventPurpose;
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::Disposition;
#[cfg(feature = "metrics")]
use crate::services::meter;
use crate::services::{Agent, Updates};

/// A shorter age is more likely a slip than a wish, and would forget message ids that are still being retried.
const SHORTEST_PRUNE_AGE: Duration = Duration::from_secs(86_400);

/// A conversation that nothing will move.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stuck {
    /// Its id.
    pub id: String,
    /// Why, in words that hold no private data.
    pub reason: String,
}

impl Stuck {
    #[doc(hidden)]
    pub fn new(id: String, reason: String) -> Self {
        Self { id, reason }
    }
}

/// All of one chart's conversations. Any number of processes can serve them at once.
///
/// [`Self::builder`] keeps them in a store. While a clone of that value lives, tasks in the background make
/// the model and host calls, fire timers, and take over the work of processes that have died.
/// `agentml-temporal` gives the same type for conversations on Temporal.
///
#[cfg_attr(feature = "sqlite", doc = "```")]
#[cfg_attr(not(feature = "sqlite"), doc = "```ignore")]
/// use agentml_runtime::durable::{Conversations, Sqlite};
/// use agentml_runtime::{Error, ScriptedModel, serde_json::json};
///
/// agentml_runtime::agentml!("doc/helpdesk.aml");
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> Result<(), Error> {
/// #   let folder = tempfile::tempdir().unwrap();
/// #   let path = folder.path().join("helpdesk.sqlite");
///     let model = ScriptedModel::new().event("answer", json!({"text": "At nine."}));
///     let agent = helpdesk::Session::builder().model(model).into_agent()?;
///     let desk = Conversations::builder(agent, Sqlite::open(path)?).start();
///
///     desk.create("c-1", helpdesk::Init::default()).await?;
///     desk.send_json("c-1", "question", json!({"text": "When do you open?"})).await?;
///
///     // This process could be killed here, and another would finish the conversation.
///     let machine = desk.settled("c-1").await?;
///     assert_eq!(machine.output(), Some(&helpdesk::Output::Answered { text: "At nine.".into() }));
///     Ok(())
/// }
/// ```
///
/// The [crate's page](crate) shows `helpdesk.aml`.
pub struct Conversations<C: Chart>(Arc<dyn Backend<C>>);

impl<C: Chart> Conversations<C> {
    /// Starts to set up the serving of `agent`'s conversations in `store`.
    pub fn builder(agent: Agent<C>, store: impl Store) -> ConversationsBuilder<C> {
        ConversationsBuilder::new(agent, Box::new(store))
    }

    #[doc(hidden)]
    pub fn on(backend: impl Backend<C>) -> Self {
        Self(Arc::new(backend))
    }

    /// Starts a conversation, and returns once it is durable.
    ///
    /// # Errors
    ///
    /// If the id is in use, a starting value breaks its schema, or the store fails.
    pub async fn create(&self, id: &str, data: C::Init) -> Result<(), Error> {
        self.0.create(id, Input::start::<C>(id, &data)?).await
    }

    /// Sends an event as the trusted host, and returns once it is durable. The calls that it leads to
    /// go on in the background.
    ///
    /// # Errors
    ///
    /// As for [`Machine::send`] and [`Machine::restore`], and if there is no such conversation or the store fails.
    pub async fn send(&self, id: &str, event: impl Into<C::Event>) -> Result<Disposition, Error> {
        self.0.send(id, None, Input::event::<C>(&event.into())?).await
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
        self.0.send(id, Some(message_id), Input::event::<C>(&event.into())?).await
    }

    /// As [`Self::send`], by name.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub async fn send_json(&self, id: &str, name: &str, data: Json) -> Result<Disposition, Error> {
        self.0.send(id, None, Input::Event { name: name.to_owned(), data: Some(data) }).await
    }

    /// A copy of the conversation as it is stored. Nothing that is done to it is kept.
    ///
    /// # Errors
    ///
    /// As for [`Machine::restore`], and if there is no such conversation or the store fails.
    pub async fn machine(&self, id: &str) -> Result<Machine<C>, Error> {
        self.0.machine(id).await
    }

    /// As [`Self::machine`], once it waits for no call: it is done, or waits for input or a timer. A call whose
    /// state has been left may still be running.
    ///
    /// # Errors
    ///
    /// As for [`Self::machine`], and if the chart cannot take the call's result. With a store, also if
    /// a test's model in this process has run out of answers.
    pub async fn settled(&self, id: &str) -> Result<Machine<C>, Error> {
        self.0.settled(id).await
    }

    /// What has happened in the conversation, after the entry whose number is `after`.
    ///
    /// # Errors
    ///
    /// If there is no such conversation, or the store fails.
    pub async fn history(&self, id: &str, after: u64) -> Result<Vec<Entry>, Error> {
        let mut entries = self.0.history(id, after).await?;
        entries.retain(|entry| !matches!(entry.kind, EntryKind::Shown { .. }));
        Ok(entries)
    }

    /// What happens in the conversation from now on, in any process, for a front end.
    ///
    /// Text comes as the model writes it if this process has asked the model, and otherwise in one piece. All else
    /// comes once it is durable.
    ///
    /// # Errors
    ///
    /// As for [`Self::machine`].
    pub async fn updates(&self, id: &str) -> Result<Updates, Error> {
        let follower = self.follow(id, None).await?;
        Ok(Updates::fed_by(|feed| follower.feed(feed)))
    }

    /// Follows the conversation from the entry after this one, or else from now.
    #[doc(hidden)]
    pub async fn follow(&self, id: &str, after: Option<u64>) -> Result<Follower, Error> {
        Follower::new(id, self.0.watch(id), after).await
    }

    /// The oldest 100 calls, in all conversations, that `role` can allow or deny.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn approvals(&self, role: &str) -> Result<Approvals, Error> {
        self.0.approvals(ApprovalQuery::new(C::TABLES.name, role, None)?).await.map(Approvals::new)
    }

    /// The page of [`Self::approvals`] after the one whose [`next`](Approvals::next) this is.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if no page has given `next`, and if the store fails.
    pub async fn approvals_after(&self, role: &str, next: &str) -> Result<Approvals, Error> {
        let query = ApprovalQuery::new(C::TABLES.name, role, Some(next))?;
        self.0.approvals(query).await.map(Approvals::new)
    }

    /// Sets the gauges of waiting approvals and of stuck conversations. It reads every conversation.
    ///
    /// # Errors
    ///
    /// If the store fails.
    #[cfg(feature = "metrics")]
    pub async fn update_gauges(&self) -> Result<(), Error> {
        let answers = C::TABLES.events.iter().filter(|event| event.purpose == EventPurpose::Allow);
        for role in answers.filter_map(|event| event.role) {
            let (mut page, mut count) = (self.approvals(role).await?, 0);
            while let Some(next) = &page.next {
                count += page.len();
                page = self.approvals_after(role, next).await?;
            }
            meter::approvals_waiting(C::TABLES.name, role, count + page.len());
        }
        meter::stuck(C::TABLES.name, self.stuck().await?.len());
        Ok(())
    }

    /// The ids of the conversations in which `state` is active, or of all of them, in ascending order.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn list(&self, state: Option<C::State>) -> Result<Vec<String>, Error> {
        let node = state.map(|state| C::TABLES.state(C::CODE.id_of(state)));
        self.0.list(node.map(|node| [&[node.id], node.was].concat())).await
    }

    /// Removes a conversation with its history, and says whether there was one. A host call that is
    /// running goes on to its end.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn delete(&self, id: &str) -> Result<bool, Error> {
        self.0.delete(id).await
    }

    /// The conversations that nothing will move, each with its reason, in ascending order of their ids. It reads
    /// every conversation.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn stuck(&self) -> Result<Vec<Stuck>, Error> {
        self.0.stuck().await
    }

    /// Makes a stuck conversation's failed call again, with the same arguments and the same idempotency key, if the
    /// chart's policies still permit it. It returns once that is durable.
    ///
    /// # Errors
    ///
    /// [`Error::NotRetried`] if the conversation is not stuck, no call has failed in a state that is still active,
    /// or a policy or the budget refuses. Otherwise as for [`Self::send`].
    pub async fn retry(&self, id: &str) -> Result<(), Error> {
        self.0.retry(id).await
    }

    /// Deletes the conversations that ended longer ago than `age` and have no call open, and says how many. From the
    /// others it drops the history and the message ids that are older than that.
    ///
    /// # Errors
    ///
    /// If `age` is under a day, or the store fails.
    pub async fn prune(&self, age: Duration) -> Result<u64, Error> {
        if age < SHORTEST_PRUNE_AGE {
            return Err(Error::Config(format!(
                "`prune` takes an age of a day or more, and was given {age:?}"
            )));
        }
        let epoch = SystemTime::UNIX_EPOCH;
        self.prune_before(self.0.now().checked_sub(age).map_or(epoch, |time| time.max(epoch))).await
    }

    /// For tests on a server whose clock cannot be moved.
    #[doc(hidden)]
    pub async fn prune_before(&self, time: SystemTime) -> Result<u64, Error> {
        self.0.prune(time).await
    }

    /// Stops serving, here and in every clone: new input gets [`Error::ShutDown`], and no timer fires. Calls that
    /// are running have `grace` to finish. What follows from them is left to another process, or to the next start.
    pub async fn shutdown(&self, grace: Duration) {
        self.0.shutdown(grace).await;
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
