//! Following a conversation from any process.
//!
//! All that a front end shows is in the history, so a follower needs only its place there, and one that falls behind
//! costs nothing more. Only the pieces of a reply that this process is being given come another way.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::backend::Answered;
use super::standing::Standing;
use super::{Entry, EntryKind};
use crate::chart::chat::Chat;
use crate::error::Error;
use crate::protocol::Update;
use crate::services::Feed;

/// How long after a store's failure it is asked again.
const AFTER_FAILURE: Duration = Duration::from_millis(500);

/// A backend's eye on one conversation.
pub trait Watch: Send {
    /// The conversation, unless it is as this last gave it.
    fn look(&mut self) -> Answered<'_, Option<Arc<Standing>>>;

    /// The first of the entries whose number is above `after`.
    fn entries(&mut self, after: u64) -> Answered<'_, Vec<Entry>>;

    /// Waits for a reason to go on. This is cancel-safe.
    fn wait(&mut self) -> BoxFuture<'_, Cue>;

    /// Takes the pieces of the replies that were asked for when the history had at most this many entries.
    fn pieces(&mut self, _entries: u64) -> Vec<Piece> {
        Vec::new()
    }
}

/// What a [`Watch`] has waited for.
#[derive(PartialEq, Eq)]
pub enum Cue {
    /// The conversation may have changed.
    Look,
    /// There are pieces.
    Text,
    /// The backend has been shut down.
    Stop,
}

/// Some of a reply that is being written.
pub struct Piece {
    pub(super) chat: &'static Chat,
    /// How many entries the history had when the model was asked.
    pub(super) asked_after: u64,
    /// How many bytes of the reply came before.
    pub(super) offset: usize,
    pub(super) text: String,
}

/// The next thing that a [`Follower`] has seen. `with` is the role of the person in the chat that it is of.
#[expect(missing_docs, reason = "the variants say what their fields are")]
pub enum Sight {
    /// A piece of text, or word that the pieces so far are no reply.
    Draft { with: Option<String>, update: Update },
    /// The update in the entry with this number. A text is whole, and its first `drafted` bytes have come as pieces.
    Kept { number: u64, with: Option<String>, update: Update, drafted: usize },
    /// An error event that no transition took.
    Failure { number: u64 },
    /// So many entries are no longer kept.
    Missed { count: u64 },
    /// It has caught up with a new [`Follower::standing`].
    CaughtUp,
}

/// The reply that is being written in one chat, as far as it has been passed on.
#[derive(Default)]
struct Draft {
    text: String,
    /// The number of the last entry that ended one. The pieces of an earlier request are outdated.
    ended_at: u64,
}

/// Gives what happens in a conversation, in order and with no gap.
pub struct Follower {
    id: String,
    watch: Box<dyn Watch>,
    standing: Arc<Standing>,
    has_told_standing: bool,
    must_look: bool,
    /// The number of the last entry that it has read.
    seen: u64,
    /// By their chat.
    drafts: HashMap<String, Draft>,
    ready: VecDeque<Sight>,
}

impl Follower {
    pub(super) async fn new(
        id: &str,
        mut watch: Box<dyn Watch>,
        after: Option<u64>,
    ) -> Result<Self, Error> {
        let unknown = || Error::UnknownConversation { id: id.to_owned() };
        let first = watch.look().await?.ok_or_else(unknown)?;
        Ok(Self {
            id: id.to_owned(),
            watch,
            has_told_standing: false,
            must_look: false,
            seen: after.unwrap_or(first.entries),
            standing: first,
            drafts: HashMap::new(),
            ready: VecDeque::new(),
        })
    }

    /// The conversation as it was last looked at, which can be ahead of what [`Self::next`] has given.
    pub fn standing(&self) -> &Standing {
        &self.standing
    }

    /// Has it look again before it next says that it has caught up.
    pub fn refresh(&mut self) {
        (self.must_look, self.has_told_standing) = (true, false);
    }

    /// As [`Self::try_next`], but it waits for a store that fails to come back.
    pub async fn next(&mut self) -> Result<Option<Sight>, Error> {
        loop {
            match self.try_next().await {
                Err(Error::Store(_)) => {
                    let stopped = async { while self.watch.wait().await != Cue::Stop {} };
                    if timeout(AFTER_FAILURE, stopped).await.is_ok() {
                        return Err(Error::ShutDown);
                    }
                    self.must_look = true;
                }
                result => return result,
            }
        }
    }

    /// The next sight, once there is one. There is none after the conversation's end.
    pub async fn try_next(&mut self) -> Result<Option<Sight>, Error> {
        loop {
            if let Some(sight) = self.ready.pop_front() {
                return Ok(Some(sight));
            } else if self.must_look {
                self.look().await?;
            } else if self.seen < self.standing.entries {
                self.read_page().await?;
            } else if !std::mem::replace(&mut self.has_told_standing, true) {
                return Ok(Some(Sight::CaughtUp));
            } else if self.standing.is_done {
                return Ok(None);
            } else if !self.take_pieces() {
                match self.watch.wait().await {
                    Cue::Stop => return Err(Error::ShutDown),
                    cue => self.must_look = cue == Cue::Look,
                }
            }
        }
    }

    pub(super) async fn feed(mut self, feed: Feed) {
        while let Ok(Some(sight)) = self.next().await {
            match sight {
                Sight::Kept { update: Update::Text { chat, mut text }, drafted, .. } => {
                    text.drain(..drafted);
                    if !text.is_empty() {
                        feed.send(Update::Text { chat, text });
                    }
                }
                Sight::Draft { update, .. } | Sight::Kept { update, .. } => feed.send(update),
                Sight::Missed { count } => feed.send(Update::Missed { count }),
                Sight::Failure { .. } | Sight::CaughtUp => {}
            }
        }
    }

    async fn look(&mut self) -> Result<(), Error> {
        if let Some(standing) = self.watch.look().await? {
            if standing.incarnation != self.standing.incarnation {
                return Err(Error::UnknownConversation { id: self.id.clone() });
            }
            (self.standing, self.has_told_standing) = (standing, false);
        }
        self.must_look = false;
        Ok(())
    }

    async fn read_page(&mut self) -> Result<(), Error> {
        let (expected, page) = (self.standing.entries, self.watch.entries(self.seen).await?);
        // The entries could be those of someone else's conversation, which has taken this one's id.
        self.look().await?;
        if page.is_empty() {
            self.skip_to(expected);
        }
        for entry in page {
            self.skip_to(entry.number.saturating_sub(1));
            self.take_pieces();
            self.seen = entry.number;
            self.take_entry(entry);
        }
        Ok(())
    }

    fn skip_to(&mut self, number: u64) {
        if number > self.seen {
            self.ready.push_back(Sight::Missed { count: number - self.seen });
            self.seen = number;
        }
    }

    /// Says whether there were any.
    fn take_pieces(&mut self) -> bool {
        let pieces = self.watch.pieces(self.seen);
        let has_any = !pieces.is_empty();
        for Piece { chat, asked_after, offset, text } in pieces {
            let (chat, with) = (chat.label.to_owned(), chat.with().map(str::to_owned));
            let draft = self.drafts.entry(chat.clone()).or_default();
            if asked_after < draft.ended_at {
                continue;
            }
            if offset == 0 && !std::mem::take(&mut draft.text).is_empty() {
                let update = Update::Retracted { chat: chat.clone() };
                self.ready.push_back(Sight::Draft { with: with.clone(), update });
            }
            // One that has missed a piece gets the rest with the reply's entry.
            if offset == draft.text.len() {
                draft.text.push_str(&text);
                self.ready.push_back(Sight::Draft { with, update: Update::Text { chat, text } });
            }
        }
        has_any
    }

    fn take_entry(&mut self, Entry { number, kind, name, sender, data, entered, .. }: Entry) {
        match kind {
            EntryKind::Taken => {
                let update = Update::step(&name, &sender, data, entered);
                self.ready.push_back(Sight::Kept { number, with: None, update, drafted: 0 });
            }
            EntryKind::Untaken => self.ready.push_back(Sight::Failure { number }),
            // A later release may have written an update that this one does not know.
            EntryKind::Shown { with } => {
                if let Some(update) = data.and_then(|data| serde_json::from_value(data).ok()) {
                    self.take_update(number, name, with, update);
                }
            }
            EntryKind::Refused | EntryKind::Late { .. } | EntryKind::Retried => {}
        }
    }

    fn take_update(&mut self, number: u64, chat: String, with: Option<String>, update: Update) {
        let mut drafted = 0;
        if let Update::Text { .. } | Update::Call { .. } | Update::Retracted { .. } = update {
            let ended = Draft { text: String::new(), ended_at: number };
            let shown = self.drafts.insert(chat.clone(), ended).unwrap_or_default().text;
            match &update {
                _ if shown.is_empty() => {}
                Update::Text { text, .. } if text.starts_with(&shown) => drafted = shown.len(),
                Update::Text { text, .. } if text.trim() == shown.trim() => drafted = text.len(),
                _ => self.ready.push_back(Sight::Draft {
                    with: with.clone(),
                    update: Update::Retracted { chat },
                }),
            }
        }
        if !matches!(update, Update::Retracted { .. }) {
            self.ready.push_back(Sight::Kept { number, with, update, drafted });
        }
    }
}
