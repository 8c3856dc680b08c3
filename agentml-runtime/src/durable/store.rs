//! Where conversations are kept.

use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{ApprovalQuery, Entry, Listener, Waiting};
use crate::protocol::{Approval, Disposition};

/// Why a store failed.
pub type StoreError = Box<dyn std::error::Error + Send + Sync>;

/// A store's answer on its way.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Keeps conversations. It knows nothing of charts: all it must get right is [`Self::commit`].
///
/// The methods from [`Self::amend`] on have defaults. A store that wraps another should pass them on.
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

    /// As [`Self::commit`], for a change to the first bytes of a record alone, which is how a lease is renewed.
    /// The default commits the whole record again.
    fn amend(&self, amendment: Amendment) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let Amendment { key, expected, version, head, wake_at, time } = amendment;
            let loaded = self.load(key.clone()).await?;
            let Some(Record { mut bytes, .. }) = loaded.filter(|record| record.version == expected)
            else {
                return Ok(false);
            };
            bytes.splice(..head.len(), head);
            let record = Record { version, bytes };
            self.commit(Commit::of_record(key, Some(expected), record, wake_at, time)).await
        })
    }

    /// As [`Self::delete`], if the conversation still has this version. The default looks first, and then deletes.
    fn delete_version(&self, key: Key, version: i64) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let record = self.load(key.clone()).await?;
            Ok(record.is_some_and(|record| record.version == version) && self.delete(key).await?)
        })
    }

    /// Removes the conversation's entries and receipts from before this time. The default keeps them.
    fn trim(&self, _key: Key, _before: SystemTime) -> StoreFuture<'_, ()> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// The version of what [`Self::load`] would give. The default loads it.
    fn version(&self, key: Key) -> StoreFuture<'_, Option<i64>> {
        Box::pin(async { Ok(self.load(key).await?.map(|record| record.version)) })
    }

    /// The start of what [`Self::history`] would give: a few dozen entries, and none only if there are none. The
    /// default gives them all.
    fn history_page(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        self.history(key, after)
    }

    /// What `query` asks for, of all [`Commit::approvals`]. The default gives `None`, and every conversation is read.
    fn approvals(&self, _query: ApprovalQuery) -> StoreFuture<'_, Option<Vec<Waiting>>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    /// The time that all processes on this store go by. The default is this machine's.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Says whether `listener` will be told of others' commits and deletions. If so, the store is seldom polled, and
    /// must have [`Self::next_due`]. The default says no.
    fn listen(&self, _listener: Listener) -> bool {
        false
    }

    /// The chart's first `wake_at` that is later than `after`.
    fn next_due(
        &self,
        _chart: &'static str,
        _after: SystemTime,
    ) -> StoreFuture<'_, Option<SystemTime>> {
        Box::pin(std::future::ready(Ok(None)))
    }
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
    /// When it is committed, which is the time of its receipt for [`Store::trim`].
    pub time: SystemTime,
    /// Its active states, for [`Filter::In`], unless they stay as they are.
    pub states: Option<Vec<&'static str>>,
    /// Its calls that wait for a person, for [`Store::approvals`], unless they stay as they are.
    pub approvals: Option<Vec<Approval>>,
    /// What to add to its history.
    pub entries: Vec<Entry>,
    /// A message's id and what became of it, for [`Store::receipt`].
    pub receipt: Option<(String, Disposition)>,
    /// Which of the record's bytes are its chats' turns. A store may ignore this, and write them all each time.
    pub transcript: TranscriptBytes,
}

/// The end of a record, which holds the turns of its chats. From version to version it mostly just grows, so a
/// store that keeps it apart can write each turn once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TranscriptBytes {
    /// Where it starts. In a record with no turns, that is its length.
    pub start: usize,
    /// The length of the last version's turns, if this one's start with all of them, and otherwise 0.
    pub unchanged: usize,
}

impl Commit {
    /// One that leaves the states, the history and the receipts as they are.
    pub(super) fn of_record(
        key: Key,
        expected: Option<i64>,
        record: Record,
        wake_at: Option<SystemTime>,
        time: SystemTime,
    ) -> Self {
        Self {
            transcript: TranscriptBytes { start: record.bytes.len(), unchanged: 0 },
            key,
            expected,
            record,
            wake_at,
            time,
            states: None,
            approvals: None,
            entries: Vec::new(),
            receipt: None,
        }
    }
}

/// A conversation's next version, which differs only in its first bytes.
#[derive(Clone)]
#[non_exhaustive]
pub struct Amendment {
    /// The conversation.
    pub key: Key,
    /// The version that this follows.
    pub expected: i64,
    /// The version that it has from now on.
    pub version: i64,
    /// What takes the place of as many bytes at the record's start.
    pub head: Vec<u8>,
    /// As in a [`Commit`].
    pub wake_at: Option<SystemTime>,
    time: SystemTime,
}

impl Amendment {
    pub(super) fn new(
        key: Key,
        expected: i64,
        head: Record,
        wake_at: Option<SystemTime>,
        time: SystemTime,
    ) -> Self {
        Self { key, expected, version: head.version, head: head.bytes, wake_at, time }
    }
}

impl std::fmt::Debug for Amendment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Amendment").field("key", &self.key).finish_non_exhaustive()
    }
}

/// A page of one chart's conversations.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Query {
    /// The chart's name.
    pub chart: &'static str,
    /// Which of its conversations.
    pub filter: Filter,
    /// With [`Filter::Due`], those whose `wake_at` is this time or earlier may be left out. In a store that does
    /// not leave them out, a new timer can wait behind a backlog.
    pub since: Option<SystemTime>,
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

    fn amend(&self, amendment: Amendment) -> StoreFuture<'_, bool> {
        (**self).amend(amendment)
    }

    fn delete_version(&self, key: Key, version: i64) -> StoreFuture<'_, bool> {
        (**self).delete_version(key, version)
    }

    fn trim(&self, key: Key, before: SystemTime) -> StoreFuture<'_, ()> {
        (**self).trim(key, before)
    }

    fn version(&self, key: Key) -> StoreFuture<'_, Option<i64>> {
        (**self).version(key)
    }

    fn history_page(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        (**self).history_page(key, after)
    }

    fn approvals(&self, query: ApprovalQuery) -> StoreFuture<'_, Option<Vec<Waiting>>> {
        (**self).approvals(query)
    }

    fn now(&self) -> SystemTime {
        (**self).now()
    }

    fn listen(&self, listener: Listener) -> bool {
        (**self).listen(listener)
    }

    fn next_due(
        &self,
        chart: &'static str,
        after: SystemTime,
    ) -> StoreFuture<'_, Option<SystemTime>> {
        (**self).next_due(chart, after)
    }
}
