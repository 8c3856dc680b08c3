//! Passing a conversation's updates on to the front ends that read them.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::Stream;
use tokio::task::AbortHandle;

use super::lock;
use super::perform::{Readers, TextHandler};
use crate::protocol::Update;

/// How many updates a reader can be behind. Past that it loses the oldest.
const MAX_BACKLOG: usize = 4096;

/// What happens in a conversation from now on, for a front end. It is a [`Stream`], which ends with the
/// conversation, or with the session or the `Conversations` that it came from.
///
/// A reader that falls 4,096 updates behind loses the oldest, and gets [`Update::Missed`].
#[must_use]
pub struct Updates {
    backlog: Arc<Mutex<Backlog>>,
    /// The task that feeds it, if it has one of its own.
    feeder: Option<AbortHandle>,
}

#[derive(Default)]
struct Backlog {
    updates: VecDeque<Update>,
    missed: u64,
    has_ended: bool,
    reader: Option<Waker>,
}

/// The writing end of an [`Updates`], which ends when this is dropped.
pub(crate) struct Feed(Weak<Mutex<Backlog>>);

/// The readers of a session.
#[derive(Default)]
pub(crate) struct Audience(Mutex<Vec<Feed>>);

impl Updates {
    /// The next update, once there is one. This is cancel-safe.
    pub async fn next(&mut self) -> Option<Update> {
        futures_util::StreamExt::next(self).await
    }

    /// The next update, if there is one already.
    pub fn try_next(&mut self) -> Option<Update> {
        lock(&self.backlog).pop()
    }

    /// Runs `feed` in a task for as long as there is a reader.
    pub(crate) fn fed_by<F>(feed: impl FnOnce(Feed) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (writer, mut updates) = Feed::new();
        updates.feeder = Some(tokio::spawn(feed(writer)).abort_handle());
        updates
    }
}

impl Drop for Updates {
    fn drop(&mut self) {
        self.feeder.iter().for_each(AbortHandle::abort);
    }
}

impl Backlog {
    fn pop(&mut self) -> Option<Update> {
        match std::mem::take(&mut self.missed) {
            0 => self.updates.pop_front(),
            count => Some(Update::Missed { count }),
        }
    }
}

impl Stream for Updates {
    type Item = Update;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Update>> {
        let mut backlog = lock(&self.backlog);
        match backlog.pop() {
            None if !backlog.has_ended => {
                backlog.reader = Some(context.waker().clone());
                Poll::Pending
            }
            update => Poll::Ready(update),
        }
    }
}

impl fmt::Debug for Updates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Updates").finish_non_exhaustive()
    }
}

impl Feed {
    fn new() -> (Self, Updates) {
        let backlog = Arc::default();
        (Self(Arc::downgrade(&backlog)), Updates { backlog, feeder: None })
    }

    fn is_read(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Never waits for the reader.
    pub(crate) fn send(&self, update: Update) {
        self.change(|backlog| {
            if backlog.updates.len() == MAX_BACKLOG {
                backlog.updates.pop_front();
                backlog.missed += 1;
            }
            backlog.updates.push_back(update);
        });
    }

    fn change(&self, change: impl FnOnce(&mut Backlog)) {
        let Some(backlog) = self.0.upgrade() else { return };
        let reader = {
            let mut backlog = lock(&backlog);
            change(&mut backlog);
            backlog.reader.take()
        };
        reader.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.change(|backlog| backlog.has_ended = true);
    }
}

impl Audience {
    pub(crate) fn subscribe(&self) -> Updates {
        let ((feed, updates), mut feeds) = (Feed::new(), lock(&self.0));
        feeds.retain(Feed::is_read);
        feeds.push(feed);
        updates
    }

    pub(crate) fn is_there(&self) -> bool {
        lock(&self.0).iter().any(Feed::is_read)
    }

    pub(crate) fn send(&self, update: &Update) {
        lock(&self.0).iter().for_each(|feed| feed.send(update.clone()));
    }

    pub(crate) fn readers(self: &Arc<Self>) -> Readers {
        let this = Arc::clone(self);
        Box::new(move |chat| {
            this.is_there().then(|| -> TextHandler {
                Box::new(move |text| {
                    this.send(&Update::Text { chat: chat.label.into(), text: text.into() })
                })
            })
        })
    }

    pub(crate) fn end(&self) {
        lock(&self.0).clear();
    }
}
