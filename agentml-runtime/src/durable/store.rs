//! Where conversations are kept.

use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::protocol::Disposition;

/// Why a store failed.
pub type StoreError = Box<dyn std::error::Error + Send + Sync>;

/// A store's answer on its way.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Keeps conversations. It knows nothing of charts: all it must get right is [`Self::commit`].
pub trait Store: Send + Sync + 'static {
    /// The conversation as it was last committed.
    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>>;

    /// Makes all of `commit` durable at once, if the conversation still has the version that it expects.
    /// Otherwise it changes nothing, and gives `false`.
    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool>;

    /// What became of the message with this id, if it has been committed.
    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>>;

    /// The ids of the conversations that `query` asks for, in ascending order.
    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>>;

    /// The conversation's entries whose number is above `after`, in order.
    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>>;

    /// Removes all that is kept of a conversation, and says whether there was one.
    fn delete(&self, key: Key) -> StoreFuture<'_, bool>;
}

/// Names a conversation in a store.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Key {
    /// Its chart's name.
    pub chart: &'static str,
    /// Its id.
    pub id: String,
}

/// A stored conversation.
#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    /// Differs after every commit. It is random, so versions have no order.
    pub version: i64,
    /// The checkpoint and its bookkeeping, private data included.
    pub bytes: Vec<u8>,
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Record").field("version", &self.version).finish_non_exhaustive()
    }
}

/// A conversation's next version.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Commit {
    /// The conversation.
    pub key: Key,
    /// The version that this follows. With none, there must be no such conversation yet.
    pub expected: Option<i64>,
    /// What [`Store::load`] gives from now on.
    pub record: Record,
    /// When it next needs attention, for [`Filter::Due`].
    pub wake_at: Option<SystemTime>,
    /// Its active states, for [`Filter::In`], unless they stay as they are.
    pub states: Option<Vec<&'static str>>,
    /// What to add to its history.
    pub entries: Vec<Entry>,
    /// A message's id and what became of it, for [`Store::receipt`].
    pub receipt: Option<(String, Disposition)>,
}

/// A page of one chart's conversations.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Query {
    /// The chart's name.
    pub chart: &'static str,
    /// Which of its conversations.
    pub filter: Filter,
    /// Only those whose id is greater.
    pub after: Option<String>,
    /// At most so many.
    pub limit: u32,
}

/// Which conversations a [`Query`] is for. It is exhaustive, since a store must answer every kind.
#[derive(Debug, Clone)]
pub enum Filter {
    /// All of them.
    All,
    /// Those in which any of these states is active.
    In(Vec<&'static str>),
    /// Those whose `wake_at` is this time or earlier.
    Due(SystemTime),
}

/// An event that a conversation took.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its place in the conversation, from 1.
    pub number: u64,
    /// The event's name.
    pub name: String,
    /// As [`Step::sender`](crate::Step::sender).
    pub sender: String,
    /// When it was taken.
    pub time: SystemTime,
    /// Its payload, unless it has none or that is private.
    pub data: Option<Json>,
    /// The ids of the states that were entered, up to the next event.
    pub entered: Vec<String>,
}

impl<S: Store + ?Sized> Store for Arc<S> {
    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>> {
        (**self).load(key)
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool> {
        (**self).commit(commit)
    }

    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>> {
        (**self).receipt(key, message_id)
    }

    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>> {
        (**self).list(query)
    }

    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        (**self).history(key, after)
    }

    fn delete(&self, key: Key) -> StoreFuture<'_, bool> {
        (**self).delete(key)
    }
}
