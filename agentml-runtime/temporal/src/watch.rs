//! Watching a conversation by asking its workflow again and again, since its worker may be anywhere.

use std::sync::Arc;

use agentml_runtime::__private::driver::{Answered, Backend, Cue, Standing, Watch};
use agentml_runtime::Chart;
use agentml_runtime::durable::Entry;
use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::POLL_INTERVAL;
use crate::backend::Temporal;

pub(crate) struct Polling<C> {
    backend: Temporal<C>,
    id: String,
    is_shut_down: watch::Receiver<bool>,
    /// The count of entries and the checkpoint's first line, which has its checksum, as they were last given.
    given: Option<(u64, String)>,
}

impl<C> Polling<C> {
    pub(crate) fn new(backend: Temporal<C>, id: &str, is_shut_down: watch::Receiver<bool>) -> Self {
        Self { backend, id: id.to_owned(), is_shut_down, given: None }
    }
}

impl<C: Chart> Watch for Polling<C> {
    fn look(&mut self) -> Answered<'_, Option<Arc<Standing>>> {
        Box::pin(async {
            let view = self.backend.started_view(&self.id).await?;
            let mark =
                (view.entries, view.checkpoint.lines().next().unwrap_or_default().to_owned());
            let is_new = self.given.replace(mark) != self.given;
            let standing =
                || Standing::of::<C>(view.checkpoint.as_bytes().into(), view.entries).map(Arc::new);
            is_new.then(standing).transpose()
        })
    }

    fn entries(&mut self, after: u64) -> Answered<'_, Vec<Entry>> {
        self.backend.history(&self.id, after)
    }

    fn wait(&mut self) -> BoxFuture<'_, Cue> {
        Box::pin(async {
            let stopped = self.is_shut_down.wait_for(|is_shut_down| *is_shut_down);
            timeout(POLL_INTERVAL, stopped).await.map_or(Cue::Look, |_| Cue::Stop)
        })
    }
}
