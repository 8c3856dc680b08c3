//! The queue between a session and those who send to it.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value as Json;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::engine::MAX_QUEUED_EVENTS;
use crate::error::Error;

/// A refused payload is queued too, since a state may be waiting to hear of one.
type Letter<C> = (Instant, Result<Envelope<C>, Error>);

/// Not a channel, because the session must post to it too and still learn when senders are gone.
pub(crate) struct Mailbox<C: Chart> {
    contents: Mutex<Contents<C>>,
    changed: Notify,
    closed: Notify,
}

struct Contents<C: Chart> {
    letters: VecDeque<Letter<C>>,
    senders: usize,
    closed: bool,
}

impl<C: Chart> Mailbox<C> {
    pub(super) fn new() -> Self {
        let contents = Contents { letters: VecDeque::new(), senders: 0, closed: false };
        Self { contents: Mutex::new(contents), changed: Notify::new(), closed: Notify::new() }
    }

    fn contents(&self) -> MutexGuard<'_, Contents<C>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn post(&self, admitted: Result<Envelope<C>, Error>) -> Result<(), Error> {
        let mut contents = self.contents();
        if contents.closed {
            return Err(Error::Ended);
        }
        if contents.letters.len() >= MAX_QUEUED_EVENTS {
            return Err(Error::QueueFull { limit: MAX_QUEUED_EVENTS });
        }
        let result = admitted.as_ref().map(|_| ()).map_err(Error::clone);
        if matches!(result, Ok(()) | Err(Error::InvalidPayload { .. })) {
            contents.letters.push_back((Instant::now(), admitted));
            self.changed.notify_one();
        }
        result
    }

    pub(super) fn take(&self) -> Option<Letter<C>> {
        self.contents().letters.pop_front()
    }

    pub(super) fn has_senders(&self) -> bool {
        self.contents().senders > 0
    }

    /// Says whether it was still open.
    pub(super) fn close(&self) -> bool {
        self.closed.notify_one();
        !std::mem::replace(&mut self.contents().closed, true)
    }

    #[cfg(feature = "inbox")]
    pub(crate) async fn closed(&self) {
        self.closed.notified().await;
    }

    /// Waits until something is posted or a sender is dropped.
    pub(super) async fn changed(&self) {
        self.changed.notified().await;
    }
}

/// Sends events to a [`Session`](super::Session) from any task, as the trusted host.
pub struct Sender<C: Chart>(Arc<Mailbox<C>>);

impl<C: Chart> Sender<C> {
    pub(crate) fn new(mailbox: Arc<Mailbox<C>>) -> Self {
        mailbox.contents().senders += 1;
        Self(mailbox)
    }

    /// Validates an event and queues it.
    ///
    /// # Errors
    ///
    /// As for [`Session::send`](super::Session::send), and if the session was dropped.
    pub async fn send(&self, event: impl Into<C::Event>) -> Result<(), Error> {
        self.0.post(Envelope::typed(event.into()))
    }

    /// As [`Self::send`], by name.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub async fn send_json(&self, name: &str, data: Json) -> Result<(), Error> {
        self.0.post(Envelope::json(name, Some(data)))
    }
}

impl<C: Chart> Clone for Sender<C> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.0))
    }
}

impl<C: Chart> Drop for Sender<C> {
    fn drop(&mut self) {
        self.0.contents().senders -= 1;
        self.0.changed.notify_one();
    }
}

impl<C: Chart> fmt::Debug for Sender<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}
