//! The backend for conversations in a [`Store`](super::Store).

use std::sync::Arc;

use super::backend::{Answered, Backend};
use super::driver::{Change, Driver, failed, key};
use super::record::Header;
use super::turn::Input;
use super::{Entry, Filter, Query};
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::Disposition;

const LIST_PAGE: u32 = 1000;

pub(super) struct Stored<C: Chart>(pub(super) Arc<Driver<C>>);

impl<C: Chart> Stored<C> {
    /// In a task of its own, so that a caller who gives up cannot come between a commit and its effects.
    async fn apply(&self, id: &str, change: Change) -> Result<Disposition, Error> {
        let (driver, id) = (Arc::clone(&self.0), id.to_owned());
        tokio::spawn(async move { driver.apply(&id, &change).await })
            .await
            .map_err(|error| failed(error.into()))?
    }
}

impl<C: Chart> Backend<C> for Stored<C> {
    fn create<'a>(&'a self, id: &'a str, start: Input) -> Answered<'a, ()> {
        Box::pin(async { self.apply(id, Change::Create(start)).await.map(drop) })
    }

    fn send<'a>(
        &'a self,
        id: &'a str,
        message_id: Option<&'a str>,
        event: Input,
    ) -> Answered<'a, Disposition> {
        Box::pin(self.apply(id, Change::Send(event, message_id.map(str::to_owned))))
    }

    fn machine<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>> {
        Box::pin(async { Machine::restore(Header::read(&self.0.load(id).await?)?.1) })
    }

    fn settled<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>> {
        Box::pin(async {
            loop {
                let committed = self.0.committed.notified();
                let record = self.0.load(id).await?;
                if let Some(error) = self.0.missing_answers().remove(id) {
                    return Err(error);
                }
                let (header, checkpoint) = Header::read(&record)?;
                let machine = Machine::restore(checkpoint)?;
                if header.leases.is_empty() {
                    return Ok(machine);
                }
                _ = tokio::time::timeout(self.0.settings.poll_interval, committed).await;
            }
        })
    }

    fn history<'a>(&'a self, id: &'a str, after: u64) -> Answered<'a, Vec<Entry>> {
        Box::pin(async move {
            self.0.load(id).await?;
            self.0.store.history(key::<C>(id), after).await.map_err(failed)
        })
    }

    fn list(&self, state: Option<Vec<&'static str>>) -> Answered<'_, Vec<String>> {
        let filter = state.map_or(Filter::All, Filter::In);
        Box::pin(async move {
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
        })
    }

    fn delete<'a>(&'a self, id: &'a str) -> Answered<'a, bool> {
        Box::pin(async { self.0.store.delete(key::<C>(id)).await.map_err(failed) })
    }
}
