//! A conversation as a value that does no I/O.

mod builder;
mod step;
#[cfg(all(test, feature = "macros"))]
mod tests;

use std::fmt;
use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

pub use self::builder::MachineBuilder;
#[cfg(feature = "session")]
pub(crate) use self::builder::starting_data;
pub use self::step::Step;
use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::chart::set::Set;
use crate::engine::Engine;
use crate::error::Error;
use crate::protocol::{Approval, Disposition, Effect, EffectId, Outcome, Snapshot, Turn, Usage};
use crate::work::{Conversation, World};

/// One conversation with a chart.
///
/// Events, time and the results of effects go in, and effects come out. A machine reads no clock and
/// no random source, so the same inputs always give the same conversation.
///
/// ```
/// use agentml_runtime::model::Reply;
/// use agentml_runtime::{EffectKind, Error, serde_json::json};
/// use helpdesk::{Event, Machine, Question, State};
///
/// agentml_runtime::agentml!("doc/helpdesk.aml");
///
/// fn main() -> Result<(), Error> {
///     let mut machine = Machine::builder("c-1").start()?;
///     machine.send(Event::Question(Question { text: "When do you open?".into() }))?;
///
///     // It can be saved at any point, even while it waits for a model.
///     let mut machine = Machine::restore(&machine.checkpoint()?)?;
///     while let Some(effect) = machine.poll_effect() {
///         if let EffectKind::Model(request) = effect.kind {
///             assert_eq!(request.prompt, "When do you open?");
///             machine.complete(effect.id, Reply::event("answer", json!({"text": "At nine."})))?;
///         }
///     }
///     assert!(machine.is_active(State::Answered));
///     Ok(())
/// }
/// ```
///
/// The [crate's page](crate) shows `helpdesk.aml`.
pub struct Machine<C: Chart>(Conversation<Engine<C>>);

impl<C: Chart> Machine<C> {
    /// Starts to set up the conversation with this id.
    pub fn builder(id: impl Into<String>) -> MachineBuilder<C> {
        MachineBuilder::new(id.into())
    }

    /// A machine that has yet to be started or restored.
    fn blank() -> Self {
        Self(Conversation { world: World::new(), root: Engine::new() })
    }

    pub(crate) fn conversation(&self) -> &Conversation {
        &self.0
    }

    pub(crate) fn conversation_mut(&mut self) -> &mut Conversation {
        &mut self.0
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
        self.conversation().checkpoint().map(String::into_bytes)
    }

    /// Sends an event as the trusted host, and runs until the chart has to wait.
    ///
    /// # Errors
    ///
    /// If the payload breaks its schema, only the machine may send the event, it answers no approval, or the chart
    /// does not settle.
    #[inline(always)]
    pub fn send(&mut self, event: impl Into<C::Event>) -> Result<Disposition, Error> {
        self.submit(Envelope::typed::<C>(event.into()))
    }

    /// As [`Self::send`], by name. A name that the chart does not know is ignored.
    ///
    /// # Errors
    ///
    /// As for [`Self::send`].
    pub fn send_json(&mut self, name: &str, data: Json) -> Result<Disposition, Error> {
        self.submit(Envelope::typed_json::<C>(name, Some(data)))
    }

    #[inline(always)]
    fn submit(
        &mut self,
        admitted: Result<Envelope<C::Event>, Error>,
    ) -> Result<Disposition, Error> {
        self.0.world.take_input();
        match admitted {
            Ok(envelope) => self.0.root.submit(envelope, &mut self.0.world),
            Err(error) => Err(self.conversation_mut().refuse(error)),
        }
    }

    /// Moves the clock on, and fires the timers that fall due, in order.
    ///
    /// # Errors
    ///
    /// If the chart does not settle. The clock then stays at the timer that caused it.
    pub fn advance(&mut self, by: Duration) -> Result<(), Error> {
        self.conversation_mut().advance(by)
    }

    /// The next thing that the driver has to do.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.0.world.poll_effect()
    }

    /// Gives an effect's result, and runs until the chart has to wait. A result that nothing waits
    /// for any more is dropped.
    ///
    /// # Errors
    ///
    /// If the outcome is of the wrong kind for the effect, or the chart does not settle.
    pub fn complete(&mut self, id: EffectId, outcome: impl Into<Outcome>) -> Result<(), Error> {
        self.conversation_mut().complete(id, outcome.into())
    }

    /// The oldest step that has not been polled. See [`MachineBuilder::record_steps`].
    pub fn poll_step(&mut self) -> Option<Step<C>> {
        self.conversation_mut().poll_step().map(Step::of)
    }

    /// The conversation's id.
    pub fn id(&self) -> &str {
        self.0.root.typed.context.session_id()
    }

    /// The time on the machine's clock.
    pub fn now(&self) -> SystemTime {
        self.conversation().now()
    }

    /// When the next timer falls due.
    pub fn next_deadline(&self) -> Option<SystemTime> {
        self.conversation().next_deadline()
    }

    /// The active states in document order, ancestors included. Once done, it is the final state,
    /// or none if an extension ended the conversation.
    pub fn active(&self) -> impl Iterator<Item = C::State> + use<C> {
        self.0.root.typed.context.active.iter().map(|state| C::CODE.state(state))
    }

    /// Whether `state` is active.
    pub fn is_active(&self, state: C::State) -> bool {
        self.active().any(|active| active == state)
    }

    /// Whether the chart has reached a top-level final state, or an extension has ended the conversation.
    pub fn is_done(&self) -> bool {
        self.0.root.work.is_done()
    }

    /// The final answer, once there is one.
    pub fn output(&self) -> Option<&C::Output> {
        self.0.root.typed.output.as_deref()
    }

    /// The datamodel.
    pub fn data(&self) -> &C::Data {
        &self.0.root.typed.data
    }

    /// The tokens that the conversation has spent, its children included.
    pub fn usage(&self) -> Usage {
        self.0.world.ledger.as_ref().map(|ledger| ledger.account.usage).unwrap_or_default()
    }

    /// How many model calls it has made. Each repair is one.
    pub fn model_calls(&self) -> u64 {
        self.0.world.ledger.as_ref().map_or(0, |ledger| ledger.account.calls)
    }

    /// The turns of the chat with this id, which is `"chat"` unless the document names it. If the root chart has no
    /// such chat, they are those of a running child's.
    pub fn transcript(&self, chat: &str) -> Vec<&Turn> {
        self.conversation().transcript(chat)
    }

    /// The calls that wait for a person's approval, those of children included, oldest first.
    pub fn approvals(&self) -> Vec<Approval> {
        self.conversation().approvals()
    }

    /// What a model would be shown now.
    pub fn snapshot(&self) -> Snapshot {
        self.conversation().snapshot()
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
