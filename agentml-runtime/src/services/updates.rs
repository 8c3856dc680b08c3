//! Passing a conversation's updates on to the front ends that read them.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::Stream;

use super::lock;
use crate::protocol::Update;

/// How many updates a reader can be behind. Past that it loses the oldest.
const MAX_BACKLOG: usize = 4096;

/// What happens in a conversation from now on, for a front end. It is a [`Stream`], which ends with the
/// conversation, or with the session or the `Conversations` that it came from.
///
/// A reader that falls 4,096 updates behind loses the oldest, and gets [`Update::Missed`].
#[must_use]
pub struct Updates(Arc<Mutex<Backlog>>);

#[derive(Default)]
struct Backlog {
    updates: VecDeque<Update>,
    missed: u64,
    has_ended: bool,
    reader: Option<Waker>,
}

/// The writing end of an [`Updates`], which ends when this is dropped.
pub struct Feed(Weak<Mutex<Backlog>>);

/// The readers of each conversation, by its id.
#[derive(Default)]
pub(crate) struct Audience(Mutex<HashMap<String, Vec<Feed>>>);

impl Updates {
    /// The next update, once there is one. This is cancel-safe.
    pub async fn next(&mut self) -> Option<Update> {
        futures_util::StreamExt::next(self).await
    }

    /// The next update, if there is one already.
    pub fn try_next(&mut self) -> Option<Update> {
        lock(&self.0).pop()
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
        let mut backlog = lock(&self.0);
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
    /// A feed and its reader.
    pub fn new() -> (Self, Updates) {
        let backlog = Arc::default();
        (Self(Arc::downgrade(&backlog)), Updates(backlog))
    }

    /// Whether the reader is still there.
    pub fn is_read(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Never waits for the reader.
    pub fn send(&self, update: Update) {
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
    pub(crate) fn subscribe(&self, id: &str) -> Updates {
        let ((feed, updates), mut all) = (Feed::new(), lock(&self.0));
        // Before the map grows, it drops the conversations whose readers have gone.
        if all.len() == all.capacity() {
            all.retain(|_, feeds| feeds.iter().any(Feed::is_read));
        }
        let feeds = all.entry(id.to_owned()).or_default();
        feeds.retain(Feed::is_read);
        feeds.push(feed);
        updates
    }

    pub(crate) fn is_there(&self, id: &str) -> bool {
        lock(&self.0).get(id).is_some_and(|feeds| feeds.iter().any(Feed::is_read))
    }

    pub(crate) fn send(&self, id: &str, update: &Update) {
        for feed in lock(&self.0).get(id).into_iter().flatten() {
            feed.send(update.clone());
        }
    }

    pub(crate) fn end(&self, id: &str) {
        lock(&self.0).remove(id);
    }

    pub(crate) fn end_all(&self) {
        lock(&self.0).clear();
    }
}
