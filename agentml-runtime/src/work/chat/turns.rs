//! A conversation runs one call that changes something at a time, over all of its chats and children.
//!
//! A child that is such a call holds the turn for all that it does, so its own calls take turns within it.

use crate::checkpoint::chat::ToolUse;
use crate::work::Worker;

impl Worker<'_> {
    fn path_of(&self, call: &ToolUse) -> Vec<u64> {
        [self.work.address(), &[call.serial]].concat()
    }

    /// Says whether `call` has the turn now.
    pub(super) fn take_write_turn(&mut self, call: &mut ToolUse) -> bool {
        let (path, ledger) = (self.path_of(call), self.world.ledger());
        if !call.has_turn
            && ledger.orphaned_writes.is_empty()
            && ledger.writers.iter().all(|writer| path.starts_with(writer))
        {
            ledger.writers.push(path);
            call.has_turn = true;
        }
        call.has_turn
    }

    pub(super) fn end_write_turn(&mut self, call: &mut ToolUse) {
        if std::mem::take(&mut call.has_turn) {
            let (path, ledger) = (self.path_of(call), self.world.ledger());
            ledger.writers.retain(|writer| *writer != path);
            ledger.has_news_for_children = true;
        }
    }

    pub(in crate::work) fn restore_write_turn(&mut self, call: &ToolUse) {
        let path = self.path_of(call);
        self.world.ledger().writers.extend(call.has_turn.then_some(path));
    }

    /// Keeps the next call waiting for this one's host function, whose child is being abandoned. With a
    /// time-out it does not, since nothing would be left to end the wait.
    pub(super) fn orphan_write(&mut self, call: &ToolUse) {
        let is_unlimited =
            self.work.invocation(call.serial).is_some_and(|own| own.invoke.timeout.is_none());
        let effect =
            self.world.calls().find(self.work.address(), |own| own.is_invocation(call.serial));
        if let Some(effect) =
            effect.filter(|_| call.has_turn && is_unlimited && self.work.parent.is_some())
            && self.world.calls_mut().host_call_mut(effect).is_some()
        {
            self.world.calls_mut().release(effect);
            self.world.ledger().orphaned_writes.push(effect);
        }
    }
}
