//! Watching a conversation in a store: by word of its changes, and by polling.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use tokio::time::sleep;

use super::driver::{Driver, Phase};
use super::watchers::{Interest, Watcher};
use crate::chart::Chart;
use crate::durable::Entry;
use crate::durable::backend::Answered;
use crate::durable::follow::{Cue, Piece, Version, Watch};

pub(super) struct StoreWatch<C: Chart> {
    driver: Arc<Driver<C>>,
    watcher: Watcher,
    /// That of the record which it last gave.
    version: Option<i64>,
}

impl<C: Chart> StoreWatch<C> {
    pub(super) fn new(driver: Arc<Driver<C>>, id: &str) -> Self {
        Self { watcher: driver.watchers.add(id, Interest::All), driver, version: None }
    }
}

impl<C: Chart> Driver<C> {
    pub(super) async fn wait_for(&self, Watcher { mailbox, .. }: &Watcher) -> Cue {
        tokio::select! {
            biased;
            () = mailbox.bell.notified() => match mailbox.has_changed.swap(false, Ordering::SeqCst) {
                true => Cue::Look,
                false => Cue::Text,
            },
            () = self.reaches(Phase::Stopped) => Cue::Stop,
            () = sleep(self.poll_interval) => Cue::Look,
        }
    }
}

impl<C: Chart> Watch for StoreWatch<C> {
    fn look(&mut self) -> Answered<'_, Option<Version>> {
        Box::pin(async {
            let (access, id) = (&self.driver.access, &self.watcher.id);
            self.watcher.mailbox.has_changed.store(false, Ordering::SeqCst);
            if self.version.is_some()
                && access.ask(|store| store.version(access.key(id))).await? == self.version
            {
                return Ok(None);
            }
            let (head, record) = access.load(id).await?;
            self.version = Some(head.version);
            Ok(Some(Version {
                entries: head.header.entries,
                checkpoint: head.checkpoint(&record).into(),
            }))
        })
    }

    fn entries(&mut self, after: u64) -> Answered<'_, Vec<Entry>> {
        let (access, id) = (&self.driver.access, &self.watcher.id);
        Box::pin(access.ask(move |store| store.history_page(access.key(id), after)))
    }

    fn wait(&mut self) -> BoxFuture<'_, Cue> {
        Box::pin(self.driver.wait_for(&self.watcher))
    }

    fn pieces(&mut self, entries: u64) -> Vec<Piece> {
        self.watcher.mailbox.take_pieces(entries)
    }
}
