//! The tokio driver, which carries out a machine's effects.

mod builder;
#[cfg(feature = "inbox")]
mod inbox;
mod mailbox;

use std::collections::{HashMap, VecDeque};
use std::fmt;

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value as Json;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::Instant;
use tracing::Span;

pub use self::builder::{NoHost, SessionBuilder};
#[cfg(feature = "inbox")]
pub use self::inbox::Inbox;
use self::mailbox::Mailbox;
pub use self::mailbox::Sender;
use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::engine::Step;
use crate::error::Error;
use crate::protocol::{Effect, EffectId, EffectKind, ModelErrorKind, Outcome};

use crate::machine::Machine;
use crate::services::Agent;

/// A running conversation: a [`Machine`] with a model, a host and a clock.
pub struct Session<C: Chart> {
    machine: Machine<C>,
    agent: Agent<C>,
    mailbox: Arc<Mailbox<C>>,
    tasks: JoinSet<(EffectId, Outcome)>,
    running: HashMap<EffectId, AbortHandle>,
    errors: VecDeque<Error>,
    /// One moment on both clocks. Going by tokio's from there lets tests pause time.
    started: (SystemTime, Instant),
    span: Span,
}

impl<C: Chart> Session<C> {
    /// Starts to set up a conversation.
    pub fn builder() -> SessionBuilder<C> {
        SessionBuilder::new()
    }

    /// Validates an event from the trusted host, and queues it for [`Self::next`].
    ///
    /// # Errors
    ///
    /// If the payload breaks its schema, the event is `done.*` or `error.*`, the queue is full, or
    /// the conversation is done.
    pub async fn send(&mut self, event: impl Into<C::Event>) -> Result<(), Error> {
        self.mailbox.post(Envelope::typed(event.into()))
    }

    /// As [`Self::send`], by name.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub async fn send_json(&mut self, name: &str, data: Json) -> Result<(), Error> {
        self.mailbox.post(Envelope::json(name, Some(data)))
    }

    /// A handle through which other tasks can send events.
    pub fn sender(&self) -> Sender<C> {
        Sender::new(Arc::clone(&self.mailbox))
    }

    /// The machine, which has the state, the data and the output.
    pub fn machine(&self) -> &Machine<C> {
        &self.machine
    }

    /// As [`Machine::checkpoint`], after the machine has been given the events that have been sent.
    ///
    /// # Errors
    ///
    /// If a value cannot be saved.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>, Error> {
        while let Some((sent, admitted)) = self.mailbox.take() {
            self.deliver(sent, admitted);
        }
        self.machine.checkpoint()
    }

    /// The next event that the chart takes. `None` means that it is done, or that only input or a
    /// timer can move it. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// If the chart raises an error event that no transition takes, or does not settle. The
    /// conversation can go on afterwards.
    pub async fn next(&mut self) -> Result<Option<Step<C>>, Error> {
        self.step(false).await
    }

    /// As [`Self::next`], but it also sleeps for timers and [`Sender`]s. `None` means that the chart
    /// is done, or that no timer and no sender is left. This is cancel-safe.
    ///
    /// # Errors
    ///
    /// As for [`Self::next`].
    pub async fn wait(&mut self) -> Result<Option<Step<C>>, Error> {
        self.step(true).await
    }

    async fn step(&mut self, patient: bool) -> Result<Option<Step<C>>, Error> {
        loop {
            // A model that answers at once must not starve other tasks, or a `timeout` around this.
            task::coop::consume_budget().await;
            self.start_effects();
            if let Some(step) = self.machine.poll_step() {
                return Ok(Some(step));
            }
            if let Some(error) = self.errors.pop_front() {
                return Err(error);
            }
            if self.machine.is_done() {
                return Ok(None);
            }

            // Read before the mailbox is, so that a sender's last event is not missed.
            let has_senders = self.mailbox.has_senders();
            if let Some((sent, admitted)) = self.mailbox.take() {
                self.deliver(sent, admitted);
                continue;
            }
            let deadline =
                self.machine.next_deadline().and_then(|deadline| self.instant_of(deadline));
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.advance_to(Instant::now());
                continue;
            }
            if self.running.is_empty() && !(patient && (deadline.is_some() || has_senders)) {
                return Ok(None);
            }
            tokio::select! {
                biased;
                Some(joined) = self.tasks.join_next() => self.finish(joined),
                () = self.mailbox.changed() => {}
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            }
        }
    }

    /// Gives the machine an event at the time that it was sent, so that it beats a later timer.
    fn deliver(&mut self, sent: Instant, admitted: Result<Envelope<C>, Error>) {
        self.advance_to(sent);
        match self.machine.submit(admitted) {
            // The sender has been told already.
            Ok(_) | Err(Error::InvalidPayload { .. }) => {}
            Err(error) => self.errors.push_back(error),
        }
    }

    fn instant_of(&self, time: SystemTime) -> Option<Instant> {
        self.started.1.checked_add(time.duration_since(self.started.0).unwrap_or_default())
    }

    fn advance_to(&mut self, instant: Instant) {
        let time = self.started.0 + instant.saturating_duration_since(self.started.1);
        let result =
            self.machine.advance(time.duration_since(self.machine.now()).unwrap_or_default());
        self.errors.extend(result.err());
    }

    fn start_effects(&mut self) {
        while let Some(Effect { id, kind }) = self.machine.poll_effect() {
            match kind {
                EffectKind::Cancel(effect) => {
                    self.running.remove(&effect).iter().for_each(AbortHandle::abort)
                }
                EffectKind::Log(log) => self.agent.log(&log),
                EffectKind::Unhandled(error) => self.errors.push_back(error),
                call => {
                    let outcome = self.agent.perform(call, &self.span);
                    self.running.insert(id, self.tasks.spawn(async move { (id, outcome.await) }));
                }
            }
        }
        if self.machine.is_done() {
            self.close();
        }
    }

    fn close(&self) {
        if self.mailbox.close() {
            self.agent.end(self.machine.world.conversation());
        }
    }

    fn finish(&mut self, joined: Result<(EffectId, Outcome), JoinError>) {
        // A task fails only by being cancelled.
        let Ok((effect, outcome)) = joined else { return };
        self.running.remove(&effect);
        // A chart that recovers from failed calls must not hide a stale recording from its test.
        if let Outcome::Model(Err(error)) = &outcome
            && error.kind() == ModelErrorKind::NotRecorded
        {
            self.errors.push_back(Error::NotRecorded(error.to_string()));
        }
        self.advance_to(Instant::now());
        self.errors.extend(self.machine.complete(effect, outcome).err());
    }
}

impl<C: Chart> Drop for Session<C> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<C: Chart> fmt::Debug for Session<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("machine", &self.machine).finish_non_exhaustive()
    }
}
