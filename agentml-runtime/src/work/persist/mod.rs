//! Saving a running conversation by name, and restoring it into a chart that may have been edited since.
//!
//! Restoring either gives a conversation that the present chart can carry on, or says why it cannot.

mod chart;
mod chats;
mod conversation;
mod data;
mod events;
mod generations;
mod invocations;
mod loops;
mod names;
mod permits;
mod policies;
mod setbacks;
mod states;
mod suspended;

pub(super) use self::conversation::{restore, save};
use crate::checkpoint::format;
use crate::error::Error;

/// Why a stored conversation does not fit the present chart.
type Misfit = String;

/// A checkpoint's charts and their turns.
struct SavedCharts {
    /// Each is taken out when it is restored.
    charts: Vec<Option<format::Chart>>,
    log: Vec<crate::checkpoint::chat::Line>,
}

fn unsaveable(what: impl Into<String>) -> impl FnOnce(String) -> Error {
    move |reason| Error::Unsaveable { what: what.into(), reason }
}
