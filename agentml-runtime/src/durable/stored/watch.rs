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
use crate::durable::follow::{Cue, Piece, Watch};
use crate::durable::standing::Standing;
use crate::error::Error;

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
    /// That of this version, or of a later one.
    async fn standing(
        &self,
        id: &str,
        version: Option<i64>,
    ) -> Result<(i64, Arc<Standing>), Error> {
        let (head, checkpoint) =
            match self.recent.get(id).filter(|copy| Some(copy.head.version) == version) {
                Some(copy) => (copy.head, copy.checkpoint),
                None => self.access.load_checkpoint(id).await?,
            };
        let standing =
            self.compute(move |_| Standing::of::<C>(checkpoint, head.header.entries)).await?;
        Ok((head.version, Arc::new(standing)))
    }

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
    fn look(&mut self) -> Answered<'_, Option<Arc<Standing>>> {
        Box::pin(async {
            let (driver, Watcher { id, mailbox, .. }) = (&self.driver, &self.watcher);
            mailbox.has_changed.store(false, Ordering::SeqCst);
            let version = driver.access.ask(|store| store.version(driver.access.key(id))).await?;
            if version.is_some() && version == self.version {
                return Ok(None);
            }
            let mut shared = mailbox.standing.lock().await;
            let (version, standing) = match shared.clone().filter(|(own, _)| Some(*own) == version)
            {
                Some(known) => known,
                None => shared.insert(driver.standing(id, version).await?).clone(),
            };
            self.version = Some(version);
            Ok(Some(standing))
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
