//! What stands behind [`Conversations`](super::Conversations): a store's driver, or Temporal.

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;

use super::follow::Watch;
use super::turn::Input;
use super::{ApprovalQuery, Entry, Stuck, Waiting};
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::Disposition;

/// A backend's answer on its way.
pub type Answered<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// Keeps and runs one chart's conversations. Each method is that of `Conversations`, errors included.
pub trait Backend<C: Chart>: Send + Sync + 'static {
    /// `start` is an [`Input::Start`].
    fn create<'a>(&'a self, id: &'a str, start: Input) -> Answered<'a, ()>;

    /// `event` is an [`Input::Event`].
    fn send<'a>(
        &'a self,
        id: &'a str,
        message_id: Option<&'a str>,
        event: Input,
    ) -> Answered<'a, Disposition>;

    /// The conversation as it stands.
    fn machine<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>>;

    /// The conversation once it waits for no call.
    fn settled<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>>;

    /// The entries whose number is above `after`.
    fn history<'a>(&'a self, id: &'a str, after: u64) -> Answered<'a, Vec<Entry>>;

    /// Keeps an eye on the conversation from now on, whether or not it exists.
    fn watch(&self, id: &str) -> Box<dyn Watch>;

    /// The approvals that `query` asks for, in its order.
    fn approvals(&self, query: ApprovalQuery) -> Answered<'_, Vec<Waiting>>;

    /// The ids in ascending order, of all conversations or of those in a state that has one of these names.
    fn list(&self, state: Option<Vec<&'static str>>) -> Answered<'_, Vec<String>>;

    /// Says whether there was such a conversation.
    fn delete<'a>(&'a self, id: &'a str) -> Answered<'a, bool>;

    /// In ascending order of their ids.
    fn stuck(&self) -> Answered<'_, Vec<Stuck>>;

    /// Makes a stuck conversation's failed calls again.
    fn retry<'a>(&'a self, id: &'a str) -> Answered<'a, ()>;

    /// The time that ages are counted from.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Says how many conversations were deleted.
    fn prune(&self, before: SystemTime) -> Answered<'_, u64>;

    /// Refuses new input from now on, and waits this long at most for what is under way.
    fn shutdown(&self, grace: Duration) -> BoxFuture<'_, ()>;
}
