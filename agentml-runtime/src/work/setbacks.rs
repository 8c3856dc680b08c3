//! The failures that a stored conversation keeps for as long as it stays in their state, so that a corrected
//! chart can take the error, or an operator can have the call made again.

use super::calls::Address;
use super::generate::Generation;
use super::{Work, Worker, World};
use crate::chart::envelope::EventView;
use crate::chart::table::{ROOT, StateId};
use crate::checkpoint::format::Raised;
use crate::protocol::HostCall;

pub(super) struct Setback {
    pub(super) chart: Box<Address>,
    /// It is the root for an error in a block, which belongs to no state that stays.
    pub(super) state: StateId,
    /// The serial number of the invocation that failed.
    pub(super) invocation: Option<u64>,
    pub(super) call: Option<FailedCall>,
    /// There is none while the result waits in the queue.
    pub(super) error: Option<Raised>,
    /// A checksum of the states that were active inside `state`, once its turn has ended.
    pub(super) substates: Option<u32>,
}

pub(super) enum FailedCall {
    Host(Box<HostCall>),
    Decision(Box<Generation>),
}

impl Work {
    /// Keeps an error event, or notes that the one which is kept already was not taken.
    pub(super) fn keep_error(&self, event: EventView<'_>, error: Raised, world: &mut World) {
        if !world.is_stored() {
            return;
        }
        let invocation = event.invocation().map(|(serial, _)| serial);
        let is_same = |kept: &&mut Setback| {
            let has_message = |kept: &Raised| kept.message == error.message;
            *kept.chart == *self.address()
                && kept.invocation == invocation
                && (invocation.is_some() || kept.error.as_ref().is_some_and(has_message))
        };
        let setbacks = &mut world.ledger().setbacks;
        if let Some(kept) = setbacks.iter_mut().find(is_same) {
            let takers = kept.error.take().map(|earlier| earlier.takers).unwrap_or_default();
            kept.error = Some(Raised { takers, ..error });
            return;
        }
        let running = invocation.and_then(|serial| self.invocation(serial));
        let (state, invocation) = running.map_or((ROOT, None), |own| (own.state, invocation));
        let chart = self.address().into();
        // A loop can fail without end, and the last error of a block is the one to keep.
        setbacks.retain(|kept| state != ROOT || kept.state != ROOT || kept.chart != chart);
        setbacks.push(Setback {
            chart,
            state,
            invocation,
            call: None,
            error: Some(error),
            substates: None,
        });
    }
}

impl Worker<'_> {
    pub(super) fn keep_failed_call(
        &mut self,
        state: StateId,
        invocation: Option<u64>,
        call: FailedCall,
        error: Option<Raised>,
    ) {
        if self.world.is_stored() {
            let chart = self.work.address().into();
            let setback =
                Setback { chart, state, invocation, call: Some(call), error, substates: None };
            self.world.ledger().setbacks.push(setback);
        }
    }

    pub(super) fn keep_failed_host_call(
        &mut self,
        state: StateId,
        serial: u64,
        call: Box<HostCall>,
    ) {
        self.keep_failed_call(state, Some(serial), FailedCall::Host(call), None);
    }

    /// Forgets the failure of an invocation that is making its call again by itself.
    pub(super) fn forget_failed_invocation(&mut self, serial: u64) {
        let address = self.work.address();
        self.world
            .ledger()
            .setbacks
            .retain(|kept| kept.invocation != Some(serial) || *kept.chart != *address);
    }

    pub(super) fn forget_setbacks(&mut self, state: StateId) {
        if let Some(ledger) = &mut self.world.ledger {
            ledger
                .setbacks
                .retain(|kept| kept.state != state || *kept.chart != *self.work.address());
        }
    }
}
