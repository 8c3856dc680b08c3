//! Conversations that outlive the processes that run them, in a [`Store`] or on Temporal.

pub(crate) mod backend;
mod builder;
mod driver;
pub(crate) mod error_text;
mod record;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod stored;
pub(crate) mod turn;

use std::fmt;
use std::sync::Arc;

use serde_json::Value as Json;

use self::backend::Backend;
pub use self::builder::ConversationsBuilder;
#[cfg(feature = "sqlite")]
pub use self::sqlite::Sqlite;
pub use self::store::{Commit, Entry, Filter, Key, Query, Record, Store, StoreError, StoreFuture};
use self::turn::Input;
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::Disposition;
use crate::services::Agent;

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

    /// As [`Self::machine`], once no call is in flight: it is done, or waits for input or a timer.
    ///
    /// # Errors
    ///
    /// As for [`Self::machine`]. With a store, also if a test's model in this process has run out of answers.
    pub async fn settled(&self, id: &str) -> Result<Machine<C>, Error> {
        self.0.settled(id).await
    }

    /// The events that the conversation has taken, after the first `after` of them.
    ///
    /// # Errors
    ///
    /// If there is no such conversation, or the store fails.
    pub async fn history(&self, id: &str, after: u64) -> Result<Vec<Entry>, Error> {
        self.0.history(id, after).await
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
