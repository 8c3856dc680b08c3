//! A conversation as a value that does no I/O.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::chart::set::Set;
use crate::checkpoint;
use crate::engine::{Actor, Context, Engine, Step, World, persist};
use crate::error::Error;
use crate::protocol::{Budget, Effect, EffectId, Outcome, Snapshot, Usage, usage_of};
use crate::value::js::Value;
use crate::value::payload;

/// How many steps a chart may take on one input, unless [`MachineBuilder::step_limit`] says otherwise.
pub const DEFAULT_STEP_LIMIT: u32 = 100_000;

/// The clock stops here, in the year 9999, which every platform's `SystemTime` can hold.
const END_OF_TIME: Duration = Duration::from_secs(253_402_300_799);

/// One conversation with a chart.
///
/// Events, time and the results of effects go in, and effects come out. A machine reads no clock and
/// no random source, so the same inputs always give the same conversation.
pub struct Machine<C: Chart> {
    pub(crate) engine: Engine<C>,
    pub(crate) world: World,
}

/// What a machine did with an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    /// It enabled a transition.
    Taken,
    /// It waits, because the machine is in the middle of a block that needs an effect.
    Queued,
    /// No transition wanted it, or the machine is done.
    Ignored,
}

/// Sets up a [`Machine`].
#[must_use]
pub struct MachineBuilder<C: Chart> {
    pub(crate) id: String,
    now: SystemTime,
    data: C::Init,
    pub(crate) limits: Limits,
    record_steps: bool,
    http_location: Option<String>,
}

impl<C: Chart> MachineBuilder<C> {
    /// Sets the time at which the conversation starts. The default is the Unix epoch.
    pub fn now(self, now: SystemTime) -> Self {
        Self { now, ..self }
    }

    /// Gives variables starting values in place of the document's.
    pub fn data(self, data: C::Init) -> Self {
        Self { data, ..self }
    }

    /// Sets how many steps the chart may take on one input before [`Error::Unsettled`].
    pub fn step_limit(self, step_limit: u32) -> Self {
        Self { limits: Limits { steps: Some(step_limit), ..self.limits }, ..self }
    }

    /// Limits what the conversation may spend on models.
    pub fn budget(self, budget: Budget) -> Self {
        Self { limits: Limits { budget: Some(budget), ..self.limits }, ..self }
    }

    /// Sets the URL that the chart reads as `_ioprocessors.basichttp.location`.
    pub fn http_location(self, url: impl Into<String>) -> Self {
        Self { http_location: Some(url.into()), ..self }
    }

    /// Makes the machine keep each [`Step`] for [`Machine::poll_step`].
    pub fn record_steps(self) -> Self {
        Self { record_steps: true, ..self }
    }

    /// Enters the initial states and runs until the chart has to wait.
    ///
    /// # Errors
    ///
    /// If a starting value breaks its schema, or the chart does not settle.
    pub fn start(self) -> Result<Machine<C>, Error> {
        let data = serde_json::to_value(&self.data);
        self.start_with(
            data.map_err(|error| Error::InvalidData { reason: error.to_string() })?,
            None,
        )
    }

    /// Starts with `data`, which is a serialised `Init`.
    pub(crate) fn start_with(
        self,
        mut data: Json,
        incarnation: Option<String>,
    ) -> Result<Machine<C>, Error> {
        payload::normalize(&mut data).map_err(|reason| Error::InvalidData { reason })?;
        let now =
            self.now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().min(END_OF_TIME);
        let mut engine = Engine::new(Context::new(self.id.into(), now));
        self.http_location.iter().for_each(|location| engine.context.set_http_location(location));
        let mut world = World::new(DEFAULT_STEP_LIMIT);
        self.limits.apply(&mut world);
        if incarnation.is_some() {
            world.ledger().incarnation = incarnation;
        }
        engine.preset(&Value::from(&data))?;
        if self.record_steps {
            engine.keep_journal();
        }
        engine.start(&mut world)?;
        Ok(Machine { engine, world })
    }

    /// Carries a conversation on from its checkpoint, in place of starting one. It keeps its id, its clock
    /// and its data, and also its limits unless they are set here.
    ///
    /// # Errors
    ///
    /// As for [`Machine::restore`].
    pub fn restore(self, checkpoint: &[u8]) -> Result<Machine<C>, Error> {
        let mut saved = checkpoint::read(checkpoint)?;
        saved.now = saved.now.min(END_OF_TIME);
        saved.http_location = self.http_location.or(saved.http_location);
        let (engine, mut world) = persist::restore(saved, self.record_steps)?;
        self.limits.apply(&mut world);
        Ok(Machine { engine, world })
    }
}

/// The limits that have been set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    steps: Option<u32>,
    budget: Option<Budget>,
    #[cfg(feature = "testing")]
    pub(crate) macrosteps: Option<u32>,
}

impl Limits {
    fn apply(self, world: &mut World) {
        world.step_limit = self.steps.unwrap_or(world.step_limit);
        world.refill();
        #[cfg(feature = "testing")]
        if self.macrosteps.is_some() {
            world.ledger().macrosteps_left = self.macrosteps;
        }
        if let Some(budget) = self.budget {
            world.ledger().account.budget = budget;
        }
    }
}

impl<C: Chart> Machine<C> {
    /// Starts to set up the conversation with this id.
    pub fn builder(id: impl Into<String>) -> MachineBuilder<C> {
        MachineBuilder {
            id: id.into(),
            now: SystemTime::UNIX_EPOCH,
            data: C::Init::default(),
            limits: Limits::default(),
            record_steps: false,
            http_location: None,
        }
    }

    /// Carries a conversation on from [`Self::checkpoint`], with this chart or an edit of it.
    ///
    /// Each effect that had no result is there to be polled again, with its old id and idempotency key.
    /// The clock is where it stopped.
    ///
    /// # Errors
    ///
    /// If the checkpoint is damaged, newer than this release or of another chart, or if this chart has
    /// changed in a way that would strand the conversation.
    pub fn restore(checkpoint: &[u8]) -> Result<Self, Error> {
        Self::builder("").restore(checkpoint)
    }

    /// Everything that the conversation needs to go on, its private data included.
    ///
    /// # Errors
    ///
    /// If a value cannot be saved. The error names its variable.
    pub fn checkpoint(&self) -> Result<Vec<u8>, Error> {
        self.checkpoint_text().map(String::into_bytes)
    }

    pub(crate) fn checkpoint_text(&self) -> Result<String, Error> {
        Ok(checkpoint::write(&persist::save(&self.engine, &self.world)?))
    }

    /// Sends an event as the trusted host, and runs until the chart has to wait.
    ///
    /// # Errors
    ///
    /// If the payload breaks its schema, the event is `done.*` or `error.*`, or the chart does not settle.
    #[inline(always)]
    pub fn send(&mut self, event: impl Into<C::Event>) -> Result<Disposition, Error> {
        self.submit(Envelope::typed(event.into()))
    }

    /// As [`Self::send`], by name. A name that the chart does not know is ignored.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub fn send_json(&mut self, name: &str, data: Json) -> Result<Disposition, Error> {
        self.submit(Envelope::json(name, Some(data)))
    }

    #[inline(always)]
    pub(crate) fn submit(
        &mut self,
        admitted: Result<Envelope<C>, Error>,
    ) -> Result<Disposition, Error> {
        self.world.refill();
        match admitted {
            Ok(envelope) => self.engine.submit(envelope, &mut self.world),
            Err(error) => self.engine.notice_refusal(&error, &mut self.world).and(Err(error)),
        }
    }

    /// Moves the clock on, and fires the timers that fall due, in order.
    ///
    /// # Errors
    ///
    /// If the chart does not settle. The clock then stays at the timer that caused it.
    pub fn advance(&mut self, by: Duration) -> Result<(), Error> {
        let until = self.engine.context.now.saturating_add(by).min(END_OF_TIME);
        while let Some(deadline) = self.engine.next_deadline().filter(|(due, _)| *due <= until) {
            self.engine.set_now(deadline.0);
            self.engine.fire(deadline);
            self.world.refill();
            self.engine.drain(&mut self.world)?;
        }
        self.engine.set_now(until);
        Ok(())
    }

    /// The next thing that the driver has to do.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.world.poll_effect()
    }

    /// Gives an effect's result, and runs until the chart has to wait. A result that nothing waits
    /// for any more is dropped.
    ///
    /// # Errors
    ///
    /// If the outcome is of the wrong kind for the effect, or the chart does not settle.
    pub fn complete(&mut self, id: EffectId, outcome: impl Into<Outcome>) -> Result<(), Error> {
        let outcome = outcome.into();
        // A reply that comes too late was still paid for.
        if let Outcome::Model(result) = &outcome {
            self.world.ledger().account.usage += usage_of(result);
            self.engine.note_usage(usage_of(result));
        }
        self.world.refill();
        let result = self.engine.complete(id, &mut Some(outcome), &mut self.world);
        if result != Err(Error::WrongOutcome) {
            self.world.strike_off(id);
        }
        result?;
        self.engine.drain(&mut self.world)?;
        self.engine.end_if_over(&mut self.world);
        Ok(())
    }

    /// The oldest step that has not been polled. See [`MachineBuilder::record_steps`].
    pub fn poll_step(&mut self) -> Option<Step<C>> {
        self.engine.poll_step()
    }

    /// The conversation's id.
    pub fn id(&self) -> &str {
        self.engine.context.session_id()
    }

    /// The time on the machine's clock.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.engine.context.now
    }

    /// When the next timer falls due.
    pub fn next_deadline(&self) -> Option<SystemTime> {
        let (due, _) = self.engine.next_deadline().filter(|(due, _)| *due <= END_OF_TIME)?;
        Some(SystemTime::UNIX_EPOCH + due)
    }

    /// The active states in document order, ancestors included. Once done, it is the final state,
    /// or none if an extension ended the conversation.
    pub fn active(&self) -> impl Iterator<Item = C::State> + use<C> {
        self.engine.context.active.iter().map(|state| C::TABLES.state(state).public())
    }

    /// Whether `state` is active.
    pub fn is_active(&self, state: C::State) -> bool {
        self.active().any(|active| active == state)
    }

    /// Whether the chart has reached a top-level final state, or an extension has ended the conversation.
    pub fn is_done(&self) -> bool {
        self.engine.is_done()
    }

    /// The final answer, once there is one.
    pub fn output(&self) -> Option<&C::Output> {
        self.engine.output.as_deref()
    }

    /// The datamodel.
    pub fn data(&self) -> &C::Data {
        &self.engine.data
    }

    /// The tokens that the conversation has spent, its children included.
    pub fn usage(&self) -> Usage {
        self.world.ledger.as_ref().map(|ledger| ledger.account.usage).unwrap_or_default()
    }

    /// How many model calls it has made. Each repair is one.
    pub fn model_calls(&self) -> u64 {
        self.world.ledger.as_ref().map_or(0, |ledger| ledger.account.calls)
    }

    /// What a model would be shown now.
    pub fn snapshot(&self) -> Snapshot {
        self.engine.snapshot_offering(&self.engine.all_offers())
    }
}

impl<C: Chart> fmt::Debug for Machine<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine")
            .field("chart", &C::TABLES.name)
            .field("id", &self.id())
            .field("active", &self.active().collect::<Vec<_>>())
            .field("data", self.data())
            .finish_non_exhaustive()
    }
}

impl<C: Chart> fmt::Debug for MachineBuilder<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MachineBuilder")
            .field("chart", &C::TABLES.name)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
