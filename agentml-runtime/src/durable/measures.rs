//! What a stored turn adds to the metrics.

use std::time::Duration;

use super::{Entry, EntryKind};
use crate::services::meter;

pub(super) fn count(
    chart: &'static str,
    is_for_event: bool,
    entries: &[Entry],
    lateness: Option<Duration>,
) {
    if is_for_event {
        meter::turn(chart);
    }
    entries.iter().filter_map(refusal_in).for_each(|kind| meter::refusal(chart, kind));
    lateness.into_iter().for_each(|lateness| meter::timer(chart, lateness));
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
