//! A store in memory with only the methods that the first release asked for, as a user would have written it.

use std::collections::{BTreeMap, HashMap};
use std::future::ready;
use std::sync::Mutex;
use std::time::SystemTime;

use agentml_runtime::Disposition;
use agentml_runtime::durable::{Commit, Entry, Filter, Key, Query, Record, Store, StoreFuture};

#[derive(Default)]
pub(crate) struct PlainStore(Mutex<BTreeMap<(&'static str, String), Row>>);

#[derive(Default)]
struct Row {
    record: Option<Record>,
    wake_at: Option<SystemTime>,
    states: Vec<&'static str>,
    history: Vec<Entry>,
    receipts: HashMap<String, Disposition>,
}

impl PlainStore {
    fn read<T: Default + Send + 'static>(
        &self,
        key: Key,
        read: impl FnOnce(&Row) -> T,
    ) -> StoreFuture<'_, T> {
        Box::pin(ready(Ok(self
            .0
            .lock()
            .unwrap()
            .get(&(key.chart, key.id))
            .map(read)
            .unwrap_or_default())))
    }
}

impl Store for PlainStore {
    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>> {
        self.read(key, |row| row.record.clone())
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool> {
        let (mut rows, key) = (self.0.lock().unwrap(), (commit.key.chart, commit.key.id));
        let is_next =
            rows.get(&key).and_then(|row| Some(row.record.as_ref()?.version)) == commit.expected;
        if is_next {
            let row = rows.entry(key).or_default();
            (row.record, row.wake_at) = (Some(commit.record), commit.wake_at);
            row.states = commit.states.unwrap_or(row.states.clone());
            row.history.extend(commit.entries);
            row.receipts.extend(commit.receipt);
        }
        Box::pin(ready(Ok(is_next)))
    }

    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>> {
        self.read(key, |row| row.receipts.get(&message_id).copied())
    }

    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>> {
        let rows = self.0.lock().unwrap();
        let found = rows.iter().filter(|((chart, id), row)| {
            let fits = match &query.filter {
                Filter::All => true,
                Filter::In(states) => states.iter().any(|state| row.states.contains(state)),
                Filter::Due(time) => row.wake_at.is_some_and(|due| due <= *time),
            };
            fits && *chart == query.chart && Some(id) > query.after.as_ref()
        });
        Box::pin(ready(Ok(found
            .map(|((_, id), _)| id.clone())
            .take(query.limit as usize)
            .collect())))
    }

    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        self.read(key, |row| {
            row.history.iter().filter(|entry| entry.number > after).cloned().collect()
        })
    }

    fn delete(&self, key: Key) -> StoreFuture<'_, bool> {
        Box::pin(ready(Ok(self.0.lock().unwrap().remove(&(key.chart, key.id)).is_some())))
    }
}

/// What a store is being asked.
pub(crate) enum Asked<'a> {
    Load(&'a Key),
    Commit(&'a Commit),
    /// The commit has been made, and its writer has yet to hear of that.
    Committed,
    Other,
}

/// Lets a test watch a store, or make it fail. It too has only the first release's methods.
pub(crate) struct Tapped<S, T>(S, T);

impl<S: Store, T: Fn(Asked<'_>) -> StoreFuture<'static, ()> + Send + Sync + 'static> Tapped<S, T> {
    fn after<'a, R: 'a>(
        &'a self,
        asked: Asked<'_>,
        answer: impl FnOnce() -> StoreFuture<'a, R> + Send + 'a,
    ) -> StoreFuture<'a, R> {
        let tap = self.1(asked);
        Box::pin(async {
            tap.await?;
            answer().await
        })
    }
}

impl<S: Store, T: Fn(Asked<'_>) -> StoreFuture<'static, ()> + Send + Sync + 'static> Store
    for Tapped<S, T>
{
    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>> {
        self.after(Asked::Load(&key.clone()), || self.0.load(key))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool> {
        Box::pin(async {
            self.1(Asked::Commit(&commit)).await?;
            let is_stored = self.0.commit(commit).await?;
            self.1(Asked::Committed).await.map(|()| is_stored)
        })
    }

    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>> {
        self.after(Asked::Other, || self.0.receipt(key, message_id))
    }

    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>> {
        self.after(Asked::Other, || self.0.list(query))
    }

    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        self.0.history(key, after)
    }

    fn delete(&self, key: Key) -> StoreFuture<'_, bool> {
        self.0.delete(key)
    }
}

/// Gives a closure the type that a tap needs.
pub(crate) fn tapped<S, T: Fn(Asked<'_>) -> StoreFuture<'static, ()>>(
    store: S,
    tap: T,
) -> Tapped<S, T> {
    Tapped(store, tap)
}

pub(crate) fn pass() -> StoreFuture<'static, ()> {
    Box::pin(ready(Ok(())))
}
