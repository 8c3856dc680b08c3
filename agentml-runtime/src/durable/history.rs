//! A conversation's history: the events that it took, and what else an operator needs to see.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::chart::chat::Chat;
use crate::chart::envelope::MODEL_ROLE;
use crate::chart::table::Tables;
use crate::protocol::Update;
use crate::work::{Conversation, Incident, News, Record};

/// Something that happened in a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its place in the conversation, from 1. The numbers that a history skips are those of its chats' turns.
    pub number: u64,
    /// Whether it is an event that was taken, or what else.
    #[serde(default, skip_serializing_if = "EntryKind::is_taken")]
    pub kind: EntryKind,
    /// The event's name.
    pub name: String,
    /// As [`Step::sender`](crate::Step::sender).
    pub sender: String,
    /// When it happened.
    pub time: SystemTime,
    /// Its payload, unless it has none or that is private.
    pub data: Option<Json>,
    /// The ids of the states that were entered, up to the next event.
    pub entered: Vec<String>,
}

/// The kinds of [`Entry`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryKind {
    /// An event that a transition took.
    #[default]
    Taken,
    /// An error event that no transition took.
    Untaken,
    /// A model's reply that could not be used. Its name is `model.refused`, and its data has the reason as `message`.
    Refused,
    /// The result of a call whose state had been left. Its name is that of the event that it would have
    /// been, or of the extension's element.
    Late {
        /// The call's idempotency key.
        key: String,
    },
    /// A call that [`retry`](super::Conversations::retry) made again. Its name is the function's, or `model`.
    Retried,
    /// What a front end shows of the chat that it names, with an [`Update`] as its data. A [`Store`](super::Store)
    /// keeps these as it does the others, and [`history`](super::Conversations::history) leaves them out.
    Shown {
        /// The role of the chat's person.
        with: Option<String>,
    },
}

impl EntryKind {
    /// Whether the chart took the event.
    pub fn is_taken(&self) -> bool {
        *self == Self::Taken
    }
}

/// What has happened since `conversation` was started or restored. The entries are not yet numbered.
pub(super) fn take_news(conversation: &mut Conversation) -> Vec<Entry> {
    let (tables, now) = (conversation.tables(), conversation.now());
    let entry = |news| match news {
        News::Step(step) => of_step(tables, step),
        News::Incident(incident) => of_incident(incident, now),
    };
    conversation.take_news().into_iter().map(entry).collect()
}

fn of_step(tables: &Tables, step: Record) -> Entry {
    Entry {
        number: 0,
        kind: EntryKind::Taken,
        data: step.public_data(tables),
        entered: step.entered_ids(tables),
        name: step.name,
        sender: step.sender.into_owned(),
        time: step.time,
    }
}

fn of_incident(incident: Incident, time: SystemTime) -> Entry {
    let error = |message: String| json!({"message": message});
    let shown = |chat: &Chat, update: Update| {
        let kind = EntryKind::Shown { with: chat.with().map(Into::into) };
        (kind, chat.label.into(), "chart", json!(update))
    };
    let (kind, name, sender, data) = match incident {
        Incident::Untaken { event, message } => {
            (EntryKind::Untaken, event, "platform", error(message))
        }
        Incident::Refused { reason } => {
            (EntryKind::Refused, "model.refused".into(), MODEL_ROLE, error(reason))
        }
        Incident::Late { name, key, result } => {
            (EntryKind::Late { key }, name, "platform", result.unwrap_or_else(error))
        }
        Incident::Retried { name } => (EntryKind::Retried, name, "host", Json::Null),
        Incident::Update(chat, update) => shown(chat, update),
        Incident::Replied(chat, text) => {
            shown(chat, Update::Text { chat: chat.label.into(), text })
        }
    };
    let data = Some(data).filter(|data| !data.is_null());
    Entry { number: 0, kind, name, sender: sender.into(), time, data, entered: Vec::new() }
}
