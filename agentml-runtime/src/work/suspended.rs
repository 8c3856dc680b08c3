//! A microstep that waits in the middle of a block.

use super::{Status, Work};
use crate::chart::program::Block;
use crate::chart::set::States;
use crate::chart::table::{StateId, Tables, TransitionId};
use crate::checkpoint::format::Stage;

/// What is left of a microstep that a blocking element has stopped.
pub(crate) struct Suspended {
    /// The states that are still to be left, last first.
    pub(crate) exit: States,
    /// The transitions whose content has not run to its end.
    pub(crate) transitions: Vec<TransitionId>,
    pub(crate) enter: States,
    /// The history states that had nothing to remember, by their own numbering.
    pub(crate) defaulted: States,
    /// How far the first state of `enter` has got.
    pub(crate) stage: Stage,
}

impl Suspended {
    /// The block that it waits in, and the state that has that block.
    pub(super) fn block(&self, tables: &Tables) -> Option<(StateId, Block)> {
        if let Some(&state) = self.exit.last() {
            return Some((state, tables.state(state).on_exit));
        }
        if let Some(&id) = self.transitions.first() {
            let transition = tables.transition(id);
            return Some((transition.source, transition.actions));
        }
        let state = *self.enter.first()?;
        let block = match self.stage {
            Stage::Outside => return None,
            Stage::OnEntry { .. } => tables.state(state).on_entry,
            Stage::Initial => tables.state(state).initial_actions,
            Stage::History => {
                let mut histories = self.defaulted.iter().map(|&id| tables.history(id));
                histories.find(|history| history.parent == state)?.default_actions
            }
            Stage::Finishing => tables.state(state).on_exit,
        };
        Some((state, block))
    }
}

impl Work {
    pub(crate) fn suspend(&mut self, microstep: Suspended) {
        self.status = Status::Blocked;
        self.suspended = Some(Box::new(microstep));
    }

    /// Gives the microstep that is to go on, if one has been waiting.
    pub(crate) fn wake(&mut self) -> Option<Box<Suspended>> {
        self.suspended.take().inspect(|_| self.status = Status::Running)
    }

    /// Whether the next block that runs is one that was stopped midway.
    #[inline]
    pub(crate) fn is_mid_block(&self) -> bool {
        self.cursor.is_some()
    }
}
