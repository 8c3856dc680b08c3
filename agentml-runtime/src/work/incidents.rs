//! What a history or a front end shows of a conversation besides the events that were taken.

use serde_json::Value as Json;

use super::{Work, Worker, World};
use crate::chart::chat::Chat;
use crate::checkpoint::format::Left;
use crate::protocol::{HostCall, HostError, Update};

/// What stands in for the text of an error that may quote private data.
pub(super) const WITHHELD: &str = "<private>";

#[cfg_attr(not(feature = "session"), expect(dead_code))]
pub(crate) enum Incident {
    /// An error event that no transition took.
    Untaken { event: String, message: String },
    /// A model's reply that could not be used.
    Refused { reason: String },
    /// The result of a host call whose state had been left. A result that may be private is `null`.
    Late { name: String, key: String, result: Result<Json, String> },
    /// An operator has had a failed call made again.
    Retried { name: String },
    /// What front ends show of a chat.
    Update(&'static Chat, Update),
    /// All the text of a model's reply, for the front ends that have not seen it being written.
    Replied(&'static Chat, String),
}

impl Left {
    pub(super) fn late(&self, key: String, result: &Result<Json, HostError>) -> Incident {
        let name = format!("{}.invoke.{}", if result.is_ok() { "done" } else { "error" }, self.id);
        let result = match result {
            Ok(json) => Ok(if self.shows_result { json.clone() } else { Json::Null }),
            Err(error) => Err(if self.shows_error { error.to_string() } else { WITHHELD.into() }),
        };
        Incident::Late { name, key, result }
    }
}

/// The late result of a call of which only the function is known, as with an element.
pub(super) fn late_call(call: &HostCall, result: &Result<Json, HostError>) -> Incident {
    let result = result.as_ref().map(|_| Json::Null).map_err(|_| WITHHELD.into());
    Incident::Late { name: call.function.into(), key: call.call.idempotency_key().into(), result }
}

impl Work {
    pub(super) fn note(&mut self, incident: Incident, world: &mut World) {
        if world.is_stored() || matches!(incident, Incident::Update(..)) {
            world.ledger().incidents.push(incident);
            self.collect_incidents(world);
        }
    }

    /// Gives what has happened in any chart its place among the root's steps. Only the root has a journal.
    pub(super) fn collect_incidents(&mut self, world: &mut World) {
        if let (Some(journal), Some(ledger)) = (&mut self.journal, &mut world.ledger) {
            journal.add_incidents(ledger.incidents.drain(..));
        }
    }
}

impl Worker<'_> {
    pub(super) fn note(&mut self, incident: Incident) {
        self.work.note(incident, self.world);
    }
}
