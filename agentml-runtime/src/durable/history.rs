//! A conversation's history: the events that it took, and what else an operator needs to see.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::chart::envelope::MODEL_ROLE;
use crate::chart::table::Tables;
use crate::protocol::Update;
use crate::work::{Conversation, Incident, News, Record};

/// Something that happened in a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its place in the conversation, from 1.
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
}

impl EntryKind {
    /// Whether the chart took the event.
    pub fn is_taken(&self) -> bool {
        *self == Self::Taken
    }
}

/// What has happened since `conversation` was started or restored: its entries, not yet numbered, and its updates.
pub(super) fn take_news(conversation: &mut Conversation) -> (Vec<Entry>, Vec<Update>) {
    let (tables, now) = (conversation.tables(), conversation.now());
    let (mut entries, mut updates) = (Vec::new(), Vec::new());
    for news in conversation.take_news() {
        match news {
            News::Step(step) => {
                updates.push(step_update(entries.push_mut(of_step(tables, step)).clone()))
            }
            News::Incident(Incident::Update(update)) => updates.push(update),
            News::Incident(incident) => entries.extend(of_incident(incident, now)),
        }
    }
    (entries, updates)
}

/// The update for the entry of an event that was taken.
pub fn step_update(entry: Entry) -> Update {
    Update::step(&entry.name, &entry.sender, entry.data, entry.entered)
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

fn of_incident(incident: Incident, time: SystemTime) -> Option<Entry> {
    let error = |message: String| json!({"message": message});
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
        Incident::Update(_) => return None,
    };
    let data = Some(data).filter(|data| !data.is_null());
    Some(Entry { number: 0, kind, name, sender: sender.into(), time, data, entered: Vec::new() })
}
