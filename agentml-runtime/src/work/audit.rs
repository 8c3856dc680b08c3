//! What an evaluation has to know of a conversation, and no step or effect shows.

use serde_json::Value as Json;

use super::Worker;
use crate::chart::chat::Tool;

/// It is kept only for a driver that asks for it, and is no part of a checkpoint.
#[derive(Default)]
pub(crate) struct Audit {
    pub(crate) stops: Vec<Stop>,
    /// The calls of tools that are child charts, each with its arguments.
    pub(crate) child_tools: Vec<(&'static Tool, Json)>,
    /// Whether a call that has failed is to be made again.
    pub(crate) is_retrying: bool,
}

/// What has kept a call from being made, or a model's choice from being taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    /// An `<rs:check>`, or a transition's guard.
    Check,
    /// A policy or a limit.
    Policy,
}

impl Worker<'_> {
    pub(super) fn audit(&mut self) -> Option<&mut Audit> {
        self.world.ledger.as_mut()?.audit.as_mut()
    }

    pub(super) fn note_stop(&mut self, stop: Stop) {
        if let Some(audit) = self.audit() {
            audit.stops.push(stop);
        }
    }
}
