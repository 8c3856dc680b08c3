//! Stops a machine between macrosteps, so that the conformance tests can restore it there.
//! Nothing here is covered by semver.

use crate::engine::Actor;
use crate::{Chart, Error, Machine, MachineBuilder};

/// A machine from this builder takes a queued event only in [`take_one`].
pub fn paused<C: Chart>(mut builder: MachineBuilder<C>) -> MachineBuilder<C> {
    builder.limits.macrosteps = Some(0);
    builder
}

/// Takes one queued event, here or in a child, and says whether there was one.
pub fn take_one<C: Chart>(machine: &mut Machine<C>) -> Result<bool, Error> {
    machine.world.ledger().macrosteps_left = Some(1);
    Actor::drain(&mut machine.engine, &mut machine.world)?;
    Ok(machine.world.ledger().macrosteps_left.replace(0) == Some(0))
}
