//! The queue between a session and those who send to it.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value as Json;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::error::Error;
use crate::work::MAX_QUEUED_EVENTS;

/// A refused payload is queued too, since a state may be waiting to hear of one.
type Letter = (Instant, Result<Envelope, Error>);

/// Not a channel, because the session must post to it too and still learn when senders are gone.
pub(super) struct Mailbox {
    contents: Mutex<Contents>,
    changed: Notify,
    closed: Notify,
}

struct Contents {
    letters: VecDeque<Letter>,
    senders: usize,
    closed: bool,
}

impl Mailbox {
    pub(super) fn new() -> Self {
        let contents = Contents { letters: VecDeque::new(), senders: 0, closed: false };
        Self { contents: Mutex::new(contents), changed: Notify::new(), closed: Notify::new() }
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn post(&self, admitted: Result<Envelope, Error>) -> Result<(), Error> {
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

    pub(super) fn post_typed<C: Chart>(&self, event: C::Event) -> Result<(), Error> {
        self.post(Envelope::typed::<C>(event).map(Envelope::erase))
    }

    pub(super) fn take(&self) -> Option<Letter> {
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
    pub(super) async fn closed(&self) {
        self.closed.notified().await;
    }

    /// Waits until something is posted or a sender is dropped.
    pub(super) async fn changed(&self) {
        self.changed.notified().await;
    }
}

/// Counts as a sender for as long as it lives, which keeps `Session::wait` waiting.
pub(super) struct Handle {
    mailbox: Arc<Mailbox>,
}

impl Handle {
    pub(super) fn new(mailbox: &Arc<Mailbox>) -> Self {
        mailbox.contents().senders += 1;
        Self { mailbox: Arc::clone(mailbox) }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.mailbox.contents().senders -= 1;
        self.mailbox.changed.notify_one();
    }
}

/// Sends events to a [`Session`](super::Session) from any task, as the trusted host.
pub struct Sender<C: Chart>(Handle, PhantomData<fn() -> C>);

impl<C: Chart> Sender<C> {
    pub(super) fn new(mailbox: &Arc<Mailbox>) -> Self {
        Self(Handle::new(mailbox), PhantomData)
    }

    /// Validates an event and queues it.
    ///
    /// # Errors
    ///
    /// As for [`Session::send`](super::Session::send), and if the session was dropped.
    pub async fn send(&self, event: impl Into<C::Event>) -> Result<(), Error> {
        self.0.mailbox.post_typed::<C>(event.into())
    }

    /// As [`Self::send`], by name.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub async fn send_json(&self, name: &str, data: Json) -> Result<(), Error> {
        self.0.mailbox.post(Envelope::json(C::TABLES, name, Some(data)))
    }
}

impl<C: Chart> Clone for Sender<C> {
    fn clone(&self) -> Self {
        Self::new(&self.0.mailbox)
    }
}

impl<C: Chart> fmt::Debug for Sender<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}
