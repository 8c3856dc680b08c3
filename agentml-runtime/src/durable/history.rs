//! A conversation's history: the events that it took, and what else an operator needs to see.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::chart::envelope::MODEL_ROLE;
use crate::chart::table::Tables;
use crate::checkpoint::values::is_shallow;
use crate::work::{Conversation, Incident, Record};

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

/// What has happened since `conversation` was started or restored, in order and not yet numbered.
pub(super) fn take_entries(tables: &Tables, conversation: &mut Conversation) -> Vec<Entry> {
    let (mut incidents, now) = (conversation.take_incidents(), conversation.now());
    let mut entries = Vec::new();
    for (position, step) in std::iter::from_fn(|| conversation.poll_step()).enumerate() {
        while let Some((_, incident)) = incidents.pop_front_if(|(steps, _)| *steps <= position) {
            entries.push(of_incident(incident, now));
        }
        entries.push(of_step(tables, step));
    }
    entries.extend(incidents.into_iter().map(|(_, incident)| of_incident(incident, now)));
    entries
}

fn of_step(tables: &Tables, step: Record) -> Entry {
    let is_private = tables.event(tables.code.event_id(&*step.event)).private;
    let data = tables.code.payload(&*step.event).filter(|data| !is_private && is_shallow(data));
    let entered = step.entered.iter().map(|&state| tables.state(state).id.to_owned());
    Entry {
        number: 0,
        kind: EntryKind::Taken,
        name: step.name,
        sender: step.sender.into_owned(),
        time: step.time,
        data,
        entered: entered.collect(),
    }
}

fn of_incident(incident: Incident, time: SystemTime) -> Entry {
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
    };
    let data = Some(data).filter(|data| !data.is_null());
    Entry { number: 0, kind, name, sender: sender.into(), time, data, entered: Vec::new() }
}
