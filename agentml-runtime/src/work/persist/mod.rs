//! Saving a running conversation by name, and restoring it into a chart that may have been edited since.
//!
//! Restoring either gives a conversation that the present chart can carry on, or says why it cannot.

mod chart;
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

/// A checkpoint's charts. Each is taken out when it is restored.
type SavedCharts = [Option<format::Chart>];

fn unsaveable(what: impl Into<String>) -> impl FnOnce(String) -> Error {
    move |reason| Error::Unsaveable { what: what.into(), reason }
}
