//! The tokio driver, which carries out a machine's effects.

mod builder;
mod driver;
#[cfg(feature = "inbox")]
mod inbox;
mod mailbox;

use std::fmt;

use serde_json::Value as Json;

pub use self::builder::{NoHost, SessionBuilder};
use self::driver::{Driver, WhenIdle};
#[cfg(feature = "inbox")]
pub use self::inbox::Inbox;
pub use self::mailbox::Sender;
use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::error::Error;
use crate::machine::{Machine, Step};
use crate::services::Updates;

/// A running conversation: a [`Machine`] with a model, a host and a clock.
///
/// ```
/// use agentml_runtime::{Error, ScriptedModel, serde_json::json};
///
/// agentml_runtime::agentml!("doc/helpdesk.aml");
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> Result<(), Error> {
///     // The first reply breaks the event's schema, so it goes back to the model and makes no step.
///     let model = ScriptedModel::new()
///         .event("answer", json!({"text": 9}))
///         .event("answer", json!({"text": "At nine."}));
///     let mut session = helpdesk::Session::builder().model(model).start().await?;
///
///     let sender = session.sender();
///     tokio::spawn(async move { sender.send_json("question", json!({"text": "When?"})).await });
///     let mut taken = Vec::new();
///     while let Some(step) = session.wait().await? {
///         taken.push(format!("{} from {}", step.name(), step.sender()));
///     }
///     assert_eq!(taken, ["question from host", "answer from model"]);
///     Ok(())
/// }
/// ```
///
/// The [crate's page](crate) shows `helpdesk.aml`.
pub struct Session<C: Chart> {
    machine: Machine<C>,
    driver: Driver,
}

impl<C: Chart> Session<C> {
    /// Starts to set up a conversation.
    pub fn builder() -> SessionBuilder<C> {
        SessionBuilder::new()
    }

    /// Validates an event from the trusted host, and queues it for [`Self::next`].
    ///
    /// # Errors
    ///
    /// If the payload breaks its schema, the event is `done.*` or `error.*`, the queue is full, or
    /// the conversation is done.
    pub async fn send(&mut self, event: impl Into<C::Event>) -> Result<(), Error> {
        self.driver.mailbox.post_typed::<C>(event.into())
    }

    /// As [`Self::send`], by name.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub async fn send_json(&mut self, name: &str, data: Json) -> Result<(), Error> {
        self.driver.mailbox.post(Envelope::json(C::TABLES, name, Some(data)))
    }

    /// A handle through which other tasks can send events.
    pub fn sender(&self) -> Sender<C> {
        Sender::new(&self.driver.mailbox)
    }

    /// What happens from now on, for a front end. The conversation moves only while [`Self::next`] or
    /// [`Self::wait`] is awaited, so read this beside them. Before the first of those, nothing has been missed.
    pub fn updates(&self) -> Updates {
        self.driver.updates()
    }

    /// The machine, which has the state, the data and the output.
    pub fn machine(&self) -> &Machine<C> {
        &self.machine
    }

    /// As [`Machine::checkpoint`], after the machine has been given the events that have been sent.
    ///
    /// # Errors
    ///
    /// If a value cannot be saved.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>, Error> {
        self.driver.deliver_all(self.machine.conversation_mut());
        self.machine.checkpoint()
    }

    /// The next event that the chart takes. `None` means that it is done, or that only input or a
    /// timer can move it. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// If the chart raises an error event that no transition takes, or does not settle. The
    /// conversation can go on afterwards.
    pub async fn next(&mut self) -> Result<Option<Step<C>>, Error> {
        self.step(WhenIdle::Return).await
    }

    /// As [`Self::next`], but it also sleeps for timers and [`Sender`]s. `None` means that the chart
    /// is done, or that no timer and no sender is left. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// As for [`Self::next`].
    pub async fn wait(&mut self) -> Result<Option<Step<C>>, Error> {
        self.step(WhenIdle::Wait).await
    }

    async fn step(&mut self, when_idle: WhenIdle) -> Result<Option<Step<C>>, Error> {
        Ok(self.driver.step(self.machine.conversation_mut(), when_idle).await?.map(Step::of))
    }
}

impl<C: Chart> Drop for Session<C> {
    fn drop(&mut self) {
        self.driver.close(self.machine.conversation());
        self.driver.end_updates();
    }
}

impl<C: Chart> fmt::Debug for Session<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("machine", &self.machine).finish_non_exhaustive()
    }
}
