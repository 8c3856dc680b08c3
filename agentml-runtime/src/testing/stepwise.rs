//! Stops a machine between macrosteps, so that the conformance tests can restore it there.
//! Nothing here is covered by semver.

use crate::chart::Chart;
use crate::error::Error;
use crate::machine::{Machine, MachineBuilder};
use crate::work::Conversation;

/// A machine from this builder takes a queued event only in [`take_one`].
pub fn paused<C: Chart>(mut builder: MachineBuilder<C>) -> MachineBuilder<C> {
    builder.settings.limits.macrosteps = Some(0);
    builder
}

/// Takes one queued event, here or in a child, and says whether there was one.
pub fn take_one<C: Chart>(machine: &mut Machine<C>) -> Result<bool, Error> {
    let Conversation { world, root } = machine.conversation_mut();
    world.ledger().macrosteps_left = Some(1);
    root.drain(world)?;
    Ok(world.ledger().macrosteps_left.replace(0) == Some(0))
}
