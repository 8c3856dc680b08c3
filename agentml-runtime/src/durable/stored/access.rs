//! One chart's part of a store. Its failures are errors here, and so are its panics.

use std::panic::AssertUnwindSafe;
use std::time::SystemTime;

use futures_util::FutureExt;

use super::record::Head;
use crate::checkpoint::Known;
use crate::durable::{Filter, Key, Query, Record, Store, StoreFuture};
use crate::error::Error;

/// How many ids are asked for at once.
pub(super) const PAGE: usize = 1000;

pub(super) struct Access {
    pub(super) store: Box<dyn Store>,
    pub(super) chart: &'static str,
}

impl Access {
    pub(super) fn key(&self, id: &str) -> Key {
        Key { chart: self.chart, id: id.to_owned() }
    }

    pub(super) async fn ask<'a, T>(
        &'a self,
        question: impl FnOnce(&'a dyn Store) -> StoreFuture<'a, T>,
    ) -> Result<T, Error> {
        // A panic's text may quote a record.
        let answer = AssertUnwindSafe(async { question(&*self.store).await }).catch_unwind().await;
        answer
            .unwrap_or_else(|_| Err("it panicked".into()))
            .map_err(|error| Error::Store(error.to_string()))
    }

    pub(super) async fn find(&self, id: &str) -> Result<Option<Record>, Error> {
        self.ask(|store| store.load(self.key(id))).await
    }

    pub(super) async fn require(&self, id: &str) -> Result<Record, Error> {
        self.find(id).await?.ok_or_else(|| Error::UnknownConversation { id: id.to_owned() })
    }

    pub(super) async fn load(&self, id: &str) -> Result<(Head, Record), Error> {
        let record = self.require(id).await?;
        Ok((Head::of(&record)?, record))
    }

    pub(super) async fn load_checkpoint(&self, id: &str) -> Result<(Head, Known), Error> {
        let (head, record) = self.load(id).await?;
        let checkpoint = head.checkpoint(&record).into();
        Ok((head, checkpoint))
    }

    pub(super) fn pages(&self, filter: Filter, since: Option<SystemTime>) -> Pages<'_> {
        let query = Query { chart: self.chart, filter, since, after: None, limit: PAGE as u32 };
        Pages { access: self, query: Some(query) }
    }
}

/// The ids that a query finds, a page at a time.
pub(super) struct Pages<'a> {
    access: &'a Access,
    /// There is none after the last page.
    query: Option<Query>,
}

impl Pages<'_> {
    pub(super) async fn next(&mut self) -> Result<Option<Vec<String>>, Error> {
        let Some(query) = self.query.take() else { return Ok(None) };
        let ids = self.access.ask(|store| store.list(query.clone())).await?;
        self.query = (ids.len() >= PAGE).then(|| Query { after: ids.last().cloned(), ..query });
        Ok(Some(ids))
    }
}
