//! The microstep of transitions whose entries the compiler has worked out.
//!
//! It does what `microstep.rs` does, less all that the table rules out: default entry, history states as
//! targets, final states, and stopping midway.

use super::Engine;
use super::select::Selection;
use crate::chart::Chart;
use crate::chart::set::Set;
use crate::work::{Flow, World};

impl<C: Chart> Engine<C> {
    /// Every transition must be direct, and no journal may be kept.
    #[inline(always)]
    pub(super) fn take_directly(&mut self, selection: &Selection<C>, world: &mut World) -> Flow {
        let mut exit = self.begin_microstep(selection, world);
        // `active` is worked out apart from the loops, so that the processor need not wait for them.
        let mut active = self.typed.context.active;
        active.subtract(&exit);
        if C::CODE.uses.on_exit || C::CODE.uses.activities {
            self.leave_all(&mut exit, world)?;
        }
        self.typed.context.active = active;

        let mut enter = C::Set::EMPTY;
        for &id in selection.ids() {
            let transition = C::CODE.transition(id);
            self.run(transition.node.actions, world)?;
            enter.add(&transition.route.enter);
        }

        active.add(&enter);
        if C::CODE.uses.on_entry || C::CODE.uses.activities {
            for state in enter.iter() {
                self.activate(state, world);
                self.run_on_entry(state, world)?;
            }
        }
        self.typed.context.active = active;
        Ok(())
    }
}
