//! Running blocks. Most hold nothing but assignments, which need no worker.

use super::Engine;
use crate::chart::Chart;
use crate::chart::code::Unfinished;
use crate::chart::context::Context;
use crate::chart::program::{Block, Op};
use crate::chart::table::StateId;
use crate::value::js::Fault;
use crate::work::{Flow, Scope, World};

impl<C: Chart> Engine<C> {
    /// Runs `block`, or the rest of it if it is the one that was suspended.
    #[inline(always)]
    pub(super) fn run(&mut self, block: Block, world: &mut World) -> Flow {
        if C::CODE.uses.blocking && self.work.is_mid_block() {
            return self.hand_over(block, block.len(), None, world);
        }
        let mut rest = block;
        while let [(_, op), after @ ..] = rest {
            let Op::Run(action) = *op else {
                return self.hand_over(block, rest.len(), None, world);
            };
            if let Err(fault) = self.typed.run(action) {
                return self.hand_over(block, rest.len(), Some(fault), world);
            }
            rest = after;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn run_on_entry(&mut self, state: StateId, world: &mut World) -> Flow {
        self.run_handler(state, C::assign_on_entry, || C::TABLES.state(state).on_entry, world)
    }

    #[inline(always)]
    pub(super) fn run_on_exit(&mut self, state: StateId, world: &mut World) -> Flow {
        self.run_handler(state, C::assign_on_exit, || C::TABLES.state(state).on_exit, world)
    }

    /// As [`Self::run`], but it looks `block` up only if `assign` has not run all of it.
    #[inline(always)]
    fn run_handler(
        &mut self,
        state: StateId,
        assign: impl FnOnce(StateId, &mut C::Data, &Context<C>) -> Result<(), Unfinished>,
        block: impl FnOnce() -> Block,
        world: &mut World,
    ) -> Flow {
        if C::CODE.uses.blocking && self.work.is_mid_block() {
            return self.run(block(), world);
        }
        match assign(state, &mut self.typed.data, &self.typed.context) {
            Ok(()) => Ok(()),
            Err(Unfinished { done, fault }) => match block() {
                [] => Ok(()),
                block => self.hand_over(block, block.len() - done, fault, world),
            },
        }
    }

    /// Has the worker run the last `left` instructions of `block`, the first of which may have failed here.
    #[cold]
    #[inline(never)]
    fn hand_over(
        &mut self,
        block: Block,
        left: usize,
        fault: Option<Fault>,
        world: &mut World,
    ) -> Flow {
        self.worker(world).run_block(block, block.len() - left, fault)
    }
}
