//! The answer to the sender of an event.

use serde::{Deserialize, Serialize};

/// What a machine did with an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    /// It enabled a transition.
    Taken,
    /// It waits, because the machine is in the middle of a block that needs an effect.
    Queued,
    /// No transition wanted it, or the machine is done.
    Ignored,
}
