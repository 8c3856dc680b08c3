//! Waiting until a conversation waits for no call.

use std::time::Instant;

use super::driver::{Driver, Phase};
use super::watchers::Interest;
use crate::chart::Chart;
use crate::error::Error;
use crate::machine::Machine;
use crate::services::lock;

impl<C: Chart> Driver<C> {
    pub(super) async fn settled(&self, id: &str) -> Result<Machine<C>, Error> {
        let (watcher, began, mut seen) =
            (self.watchers.add(id, Interest::Rest), Instant::now(), None);
        // This process is making its calls, and so will hear of their end.
        if self.recent.get(id).is_some_and(|copy| copy.is_busy)
            && lock(&self.running).contains_key(id)
            && !lock(&self.missing_answers).contains_key(id)
        {
            self.wait_for(&watcher).await;
        }
        loop {
            // What was committed after this began is as good as a load.
            let (phase, copy) = (
                self.phase(),
                self.recent.get(id).filter(|copy| !copy.is_busy && copy.since > began),
            );
            let (head, mut checkpoint) = match copy {
                Some(copy) => (copy.head, copy.checkpoint),
                None => self.access.load_checkpoint(id).await?,
            };
            if let Some(error) = lock(&self.missing_answers).remove(id) {
                return Err(error);
            }
            if seen.replace(head.version) != Some(head.version) {
                let machine = Machine::builder("").restore_from(checkpoint.read()?)?;
                if !machine.conversation().awaits_call() {
                    return Ok(machine);
                }
                if let Some(error) = self.refusal(&head, &checkpoint).await {
                    return Err(error);
                }
            }
            if phase == Phase::Stopped {
                return Err(Error::ShutDown);
            }
            self.wait_for(&watcher).await;
        }
    }
}
