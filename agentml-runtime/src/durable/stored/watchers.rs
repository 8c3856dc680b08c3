//! Those in this process who wait for a conversation to change.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::durable::follow::Piece;
use crate::durable::standing::Standing;
use crate::services::{Readers, lock};

/// A watcher that has this many pieces waiting, or this many bytes in them, gets the rest with the whole reply.
const MAX_PIECES: usize = 1024;
const MAX_PIECE_BYTES: usize = 64 << 10;

type Versioned = (i64, Arc<Standing>);

#[derive(Default)]
pub(super) struct Watchers(Mutex<HashMap<String, Vec<Arc<Mailbox>>>>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    /// Every change, and the text of replies.
    All,
    /// Only a change after which the conversation may wait for no call.
    Rest,
}

pub(super) struct Mailbox {
    interest: Interest,
    pub(super) has_changed: AtomicBool,
    /// With the bytes that they have in all.
    pieces: Mutex<(Vec<Piece>, usize)>,
    pub(super) bell: Notify,
    /// The conversation's latest version that any of its watchers has read. They share it, so that one load serves all.
    pub(super) standing: Arc<tokio::sync::Mutex<Option<Versioned>>>,
}

/// It is told of changes for as long as it lives.
pub(super) struct Watcher {
    all: Arc<Watchers>,
    pub(super) id: String,
    pub(super) mailbox: Arc<Mailbox>,
}

impl Watchers {
    pub(super) fn add(self: &Arc<Self>, id: &str, interest: Interest) -> Watcher {
        let (has_changed, pieces, bell) = Default::default();
        let mut all = lock(&self.0);
        let others = all.entry(id.to_owned()).or_default();
        let standing = others.first().map(|other| Arc::clone(&other.standing)).unwrap_or_default();
        let mailbox = Arc::new(Mailbox { interest, has_changed, pieces, bell, standing });
        others.push(Arc::clone(&mailbox));
        Watcher { all: Arc::clone(self), id: id.to_owned(), mailbox }
    }

    /// `is_busy` if the conversation is known to wait for a call now.
    pub(super) fn tell(&self, id: &str, is_busy: bool) {
        let all = lock(&self.0);
        let interested = all.get(id).into_iter().flatten();
        interested
            .filter(|own| !is_busy || own.interest == Interest::All)
            .for_each(|own| own.note_change());
    }

    pub(super) fn tell_all(&self) {
        lock(&self.0).values().flatten().for_each(|mailbox| mailbox.note_change());
    }

    fn each_reader(&self, id: &str, visit: impl Fn(&Mailbox)) -> usize {
        let all = lock(&self.0);
        let readers = all.get(id).into_iter().flatten().filter(|own| own.interest == Interest::All);
        readers.inspect(|mailbox| visit(mailbox)).count()
    }

    /// For a call that starts when the conversation's history has this many entries.
    pub(super) fn readers(self: &Arc<Self>, id: &str, asked_after: u64) -> Readers {
        let (this, id, written) = (Arc::clone(self), id.to_owned(), AtomicUsize::new(0));
        Box::new(move |chat| {
            let is_read = this.each_reader(&id, |_| {}) > 0;
            let show = move |text: &str| {
                let offset = written.fetch_add(text.len(), Ordering::Relaxed);
                this.each_reader(&id, |own| {
                    own.add(Piece { chat, asked_after, offset, text: text.into() })
                });
            };
            is_read.then(|| Box::new(show) as _)
        })
    }
}

impl Mailbox {
    fn note_change(&self) {
        self.has_changed.store(true, Ordering::SeqCst);
        self.bell.notify_one();
    }

    fn add(&self, piece: Piece) {
        let (pieces, bytes) = &mut *lock(&self.pieces);
        if pieces.len() < MAX_PIECES && *bytes < MAX_PIECE_BYTES {
            *bytes += piece.text.len();
            pieces.push(piece);
            self.bell.notify_one();
        }
    }

    pub(super) fn take_pieces(&self, entries: u64) -> Vec<Piece> {
        let (pieces, bytes) = &mut *lock(&self.pieces);
        let taken = pieces.extract_if(.., |piece| piece.asked_after <= entries);
        taken.inspect(|piece| *bytes -= piece.text.len()).collect()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut all = lock(&self.all.0);
        if let Some(mailboxes) = all.get_mut(&self.id) {
            mailboxes.retain(|own| !Arc::ptr_eq(own, &self.mailbox));
            if mailboxes.is_empty() {
                all.remove(&self.id);
            }
        }
    }
}
