//! Time-outs of invocations, and making a host call again under its key.

use std::time::Duration;

use super::calls::Purpose;
use super::invoke::{Invocation, Owner};
use super::{Arrival, Work, Worker};
use crate::checkpoint::format::Ending;
use crate::protocol::{Fate, HostCall, HostError};

/// The pause before the second attempt. It doubles with each after that.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A host call that may be made again.
pub(super) struct Attempts {
    pub(super) call: HostCall,
    pub(super) made: u32,
    /// An attempt that has timed out may still do its work, whatever the later ones say.
    pub(super) has_timed_out: bool,
}

impl Work {
    /// Whether a call, here or in a child, is between two attempts.
    #[cfg(feature = "session")]
    pub(super) fn is_pausing(&self, calls: &super::calls::Calls) -> bool {
        let pauses = |Invocation { serial, attempts, .. }: &Invocation| {
            attempts.is_some()
                && self.has_alarm(*serial)
                && calls.find(self.address(), |purpose| purpose.is_invocation(*serial)).is_none()
        };
        self.invocations.iter().any(pauses)
            || self.children().any(|child| child.work().is_pausing(calls))
    }
}

impl Worker<'_> {
    /// Starts the time of the attempt that an invocation has just begun.
    pub(super) fn start_timeout(&mut self, serial: u64) {
        if let Some(timeout) = self.work.invocation(serial).and_then(|own| own.invoke.timeout) {
            self.set_alarm(serial, timeout);
        }
    }

    /// Has a call that has failed made again after a pause, or else says how it has ended.
    pub(super) fn fail_attempt(&mut self, serial: u64, error: &HostError) -> Option<Ending> {
        self.work.cancel_alarm(serial);
        let attempts = self.work.invocation(serial).and_then(|own| own.attempts.as_ref());
        let is_in_doubt =
            attempts.is_some_and(|own| own.has_timed_out) || self.work.chats.is_repeat(serial);
        match error.1 {
            Fate::Transient if self.pause(serial) => {
                if let Some(audit) = self.audit() {
                    audit.is_retrying = true;
                }
                None
            }
            Fate::Failed | Fate::Unserved | Fate::Transient if !is_in_doubt => {
                Some(Ending::Failed(error.to_string()))
            }
            _ => Some(Ending::Unknown(error.to_string())),
        }
    }

    /// Starts the pause before the next attempt, and says whether there is to be one.
    fn pause(&mut self, serial: u64) -> bool {
        let Some(Invocation { invoke, attempts: Some(attempts), .. }) =
            self.work.invocation(serial)
        else {
            return false;
        };
        if attempts.made >= invoke.attempts {
            return false;
        }
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(attempts.made - 1));
        self.forget_failed_invocation(serial);
        self.set_alarm(serial, pause.min(LONGEST_PAUSE));
        true
    }

    /// Ends an invocation's pause, or else its time.
    pub(super) fn wake_invocation(&mut self, serial: u64) -> Arrival {
        let is_its = |purpose: &Purpose| purpose.is_invocation(serial);
        let is_calling = self.world.calls().find(self.work.address(), is_its).is_some();
        let Some(invocation) = self.work.invocation_mut(serial) else { return Arrival::Nothing };
        let (state, timeout) = (invocation.state, invocation.invoke.timeout.unwrap_or_default());
        if let (false, Some(attempts)) = (is_calling, &mut invocation.attempts) {
            attempts.made += 1;
            let call = attempts.call.clone();
            return match self.call_host_again(call, state, Purpose::Invocation(serial)) {
                Ok(()) => {
                    self.start_timeout(serial);
                    Arrival::Nothing
                }
                Err(refusal) => self.end_invocation(serial, Ending::Unknown(refusal.message)),
            };
        }
        let again = invocation.attempts.as_mut().map(|attempts| {
            attempts.has_timed_out = true;
            attempts.call.clone()
        });
        let again = again.filter(|_| invocation.owner == Owner::State);
        self.stop_invocation(serial);
        if self.pause(serial) {
            return Arrival::Nothing;
        }
        if let Some(call) = again {
            self.keep_failed_host_call(state, serial, Box::new(call));
        }
        self.end_invocation(
            serial,
            Ending::Unknown(format!("it gave no result within {timeout:?}")),
        )
    }
}
