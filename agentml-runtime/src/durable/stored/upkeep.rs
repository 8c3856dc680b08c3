//! What an operator does with stored conversations: finding those that are stuck or wait, deleting and pruning.

use std::time::SystemTime;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::driver::Driver;
use super::record::Head;
use crate::chart::Chart;
use crate::checkpoint;
use crate::durable::turn::{self, Input, Known};
use crate::durable::{ApprovalQuery, Filter, Record, Stuck, Waiting};
use crate::error::Error;
use crate::services::lock;

/// How many conversations are looked at at once.
const AT_ONCE: usize = 32;

impl<C: Chart> Driver<C> {
    /// What `visit` finds in each conversation, in the order of their ids.
    async fn visit_all<T, F>(&self, visit: impl Fn(String) -> F) -> Result<Vec<T>, Error>
    where
        F: Future<Output = Result<Option<T>, Error>>,
    {
        let (mut pages, mut found) = (self.access.pages(Filter::All, None), Vec::new());
        while let Some(ids) = pages.next().await? {
            let page: Vec<_> =
                stream::iter(ids).map(&visit).buffered(AT_ONCE).try_collect().await?;
            found.extend(page.into_iter().flatten());
        }
        Ok(found)
    }

    /// The error with which this chart refuses the held result or the overdue timer that comes next.
    pub(super) async fn refusal(&self, head: &Head, checkpoint: &Known) -> Option<Error> {
        let now = self.now();
        let input = match head.header.held.first() {
            Some(held) => Input::Held(held.clone()),
            None if head.header.deadline.is_some_and(|due| due <= now) => Input::Tick,
            None => return None,
        };
        self.take(checkpoint, now, input).await.err()
    }

    pub(super) async fn stuck(&self) -> Result<Vec<Stuck>, Error> {
        let visit = |id: String| async move {
            let Some(record) = self.access.find(&id).await? else { return Ok(None) };
            Ok(self.why_stuck(&record).await.map(|reason| Stuck::new(id, reason)))
        };
        self.visit_all(visit).await
    }

    pub(super) async fn approvals(&self, query: ApprovalQuery) -> Result<Vec<Waiting>, Error> {
        if let Some(listed) = self.access.ask(|store| store.approvals(query.clone())).await? {
            return Ok(listed);
        }
        let query = &query;
        let visit = |id: String| async move {
            let Some(record) = self.access.find(&id).await? else { return Ok(None) };
            let head = Head::of(&record).ok().filter(|head| head.header.has_approvals);
            Ok(head.map(|head| query.find_in(&id, head.checkpoint(&record))))
        };
        Ok(query.first_of(self.visit_all(visit).await?.concat()))
    }

    async fn why_stuck(&self, record: &Record) -> Option<String> {
        let head = match Head::of(record) {
            Ok(head) => head,
            Err(error) => return Some(error.to_string()),
        };
        let checkpoint = Known::from(head.checkpoint(record));
        if let Some(error) = self.refusal(&head, &checkpoint).await {
            return Some(error.to_string());
        }
        let reason = self.compute(move |_| Ok(turn::why_stuck::<C>(checkpoint.bytes()))).await;
        reason.unwrap_or_else(|error| Some(error.to_string()))
    }

    pub(super) async fn delete(&self, id: &str) -> Result<bool, Error> {
        let _lock = self.locks.acquire(id).await;
        if !C::TABLES.elements.is_empty()
            && let Some(record) = self.access.find(id).await?
        {
            self.erase(&record).await?;
        }
        lock(&self.missing_answers).remove(id);
        let was_there = self.access.ask(|store| store.delete(self.access.key(id))).await?;
        self.recent.take(id);
        self.watchers.tell(id, false);
        Ok(was_there)
    }

    /// It comes before the deletion, after which nothing would say what is left to erase.
    async fn erase(&self, record: &Record) -> Result<(), Error> {
        let (false, Ok(head)) = (C::TABLES.elements.is_empty(), Head::of(record)) else {
            return Ok(());
        };
        let checkpoint = head.checkpoint(record).to_vec();
        self.compute(move |agent| turn::erase(agent, &checkpoint)).await
    }

    pub(super) async fn prune(&self, before: SystemTime) -> Result<u64, Error> {
        let visit = |id: String| async move {
            let key = self.access.key(&id);
            match self.access.find(&id).await? {
                Some(record) if has_ended_before(&record, before) => {
                    self.erase(&record).await?;
                    self.recent.take(&id);
                    Ok(self
                        .access
                        .ask(|store| store.delete_version(key, record.version))
                        .await?
                        .then_some(()))
                }
                _ => self.access.ask(|store| store.trim(key, before)).await.map(|()| None),
            }
        };
        Ok(self.visit_all(visit).await?.len() as u64)
    }
}

/// It needs no chart, so it also judges a conversation that this one cannot restore.
fn has_ended_before(record: &Record, time: SystemTime) -> bool {
    let Ok(head) = Head::of(record) else { return false };
    checkpoint::read(head.checkpoint(record)).is_ok_and(|saved| {
        let last_turn = SystemTime::UNIX_EPOCH.checked_add(saved.now);
        saved.is_over() && head.header.ended.or(last_turn).is_some_and(|ended| ended < time)
    })
}
