//! The backend for conversations in a [`Store`].

mod access;
mod agenda;
mod alarm;
mod calls;
mod driver;
mod hearing;
mod locks;
mod recent;
mod record;
mod settling;
mod upkeep;
mod waking;
mod watch;
mod watchers;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use tokio::time::timeout;

pub(super) use self::driver::Settings;
use self::driver::{Change, Driver, Phase};
use self::watch::StoreWatch;
use super::backend::{Answered, Backend};
use super::follow::Watch;
use super::turn::Input;
use super::{ApprovalQuery, Entry, Filter, Store, Stuck, Waiting};
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::Disposition;
use crate::services::Agent;

/// The driver serves for as long as this lives.
pub(super) struct Stored<C: Chart>(Arc<Driver<C>>);

impl<C: Chart> Stored<C> {
    pub(super) fn start(agent: Agent<C>, store: Box<dyn Store>, settings: Settings) -> Self {
        let driver = Arc::new(Driver::new(agent, store, settings));
        driver.start_waking();
        Self(driver)
    }

    /// In a task of its own, so that a caller who gives up cannot come between a commit and its effects.
    async fn apply(&self, id: &str, change: Change) -> Result<Disposition, Error> {
        let (driver, id, task) = (Arc::clone(&self.0), id.to_owned(), self.0.tasks.subscribe());
        if driver.phase() != Phase::Serving {
            return Err(Error::ShutDown);
        }
        let applied = tokio::spawn(async move {
            let _task = task;
            driver.apply(&id, &change).await
        });
        applied.await.map_err(|_| Error::Store("the change was broken off".into()))?
    }
}

impl<C: Chart> Drop for Stored<C> {
    fn drop(&mut self) {
        self.0.stop();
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
        Box::pin(async {
            let (head, record) = self.0.access.load(id).await?;
            Machine::restore(head.checkpoint(&record))
        })
    }

    fn settled<'a>(&'a self, id: &'a str) -> Answered<'a, Machine<C>> {
        Box::pin(self.0.settled(id))
    }

    fn history<'a>(&'a self, id: &'a str, after: u64) -> Answered<'a, Vec<Entry>> {
        Box::pin(async move {
            let access = &self.0.access;
            access.require(id).await?;
            access.ask(|store| store.history(access.key(id), after)).await
        })
    }

    fn watch(&self, id: &str) -> Box<dyn Watch> {
        Box::new(StoreWatch::new(Arc::clone(&self.0), id))
    }

    fn approvals(&self, query: ApprovalQuery) -> Answered<'_, Vec<Waiting>> {
        Box::pin(self.0.approvals(query))
    }

    fn list(&self, state: Option<Vec<&'static str>>) -> Answered<'_, Vec<String>> {
        Box::pin(async move {
            let mut pages = self.0.access.pages(state.map_or(Filter::All, Filter::In), None);
            let mut ids = Vec::new();
            while let Some(page) = pages.next().await? {
                ids.extend(page);
            }
            Ok(ids)
        })
    }

    fn delete<'a>(&'a self, id: &'a str) -> Answered<'a, bool> {
        Box::pin(self.0.delete(id))
    }

    fn stuck(&self) -> Answered<'_, Vec<Stuck>> {
        Box::pin(self.0.stuck())
    }

    fn retry<'a>(&'a self, id: &'a str) -> Answered<'a, ()> {
        Box::pin(async { self.apply(id, Change::Retry).await.map(drop) })
    }

    fn now(&self) -> SystemTime {
        self.0.now()
    }

    fn prune(&self, before: SystemTime) -> Answered<'_, u64> {
        Box::pin(self.0.prune(before))
    }

    fn shutdown(&self, grace: Duration) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            self.0.phase.send_modify(|phase| *phase = Phase::Draining.max(*phase));
            _ = timeout(grace, self.0.tasks.closed()).await;
            self.0.stop();
        })
    }
}
