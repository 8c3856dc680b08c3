//! What a stored turn adds to the metrics.

use std::time::Duration;

use super::{Entry, EntryKind};
use crate::services::meter;

/// It is worked out with its turn, whose entries go to the store, and counted once that has them.
pub(super) struct Measures {
    /// Whether the input was an event from the host.
    is_for_event: bool,
    refusals: Vec<&'static str>,
    /// How long after its time the first timer fired, if one did.
    lateness: Option<Duration>,
}

impl Measures {
    pub(super) fn new(is_for_event: bool, entries: &[Entry], lateness: Option<Duration>) -> Self {
        Self { is_for_event, refusals: entries.iter().filter_map(refusal_in).collect(), lateness }
    }

    pub(super) fn count(&self, chart: &'static str) {
        if self.is_for_event {
            meter::turn(chart);
        }
        self.refusals.iter().for_each(|kind| meter::refusal(chart, kind));
        self.lateness.into_iter().for_each(|lateness| meter::timer(chart, lateness));
    }
}

fn refusal_in(entry: &Entry) -> Option<&'static str> {
    match (&entry.kind, &entry.data) {
        (EntryKind::Refused, _) => Some("reply"),
        (EntryKind::Taken | EntryKind::Untaken, _) if entry.name == "error.policy" => {
            Some("policy")
        }
        (EntryKind::Shown { .. }, Some(update)) if update["is_error"] == true => {
            update["text"].as_str()?.starts_with("Refused").then_some("call")
        }
        _ => None,
    }
}
