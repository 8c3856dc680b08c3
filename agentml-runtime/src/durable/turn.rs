//! One input to a stored conversation, as a function from checkpoint to checkpoint.
//!
//! Stores and Temporal both drive conversations with this. Its types are in Temporal's histories.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Entry;
use crate::chart::Chart;
use crate::chart::admit::encoded;
use crate::chart::envelope::Envelope;
use crate::chart::table::Tables;
use crate::checkpoint;
pub use crate::checkpoint::outcome::SavedOutcome;
use crate::checkpoint::values::is_shallow;
use crate::error::Error;
use crate::machine::{Machine, starting_data};
use crate::protocol::{Disposition, Effect, EffectId, EffectKind, Log};
use crate::services::{Agent, missing_answer};
use crate::work::{Conversation, Record};

/// What moves a conversation. Timers that are due fire before any of these.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants say what their fields are")]
pub enum Input {
    /// Its beginning. `data` is a serialised `Init`.
    Start { id: String, incarnation: String, data: Json },
    /// An event from the host.
    Event { name: String, data: Option<Json> },
    /// An effect's result.
    Outcome { effect: u64, outcome: SavedOutcome },
    /// Only the passing of time.
    Tick,
}

impl Input {
    /// The beginning of a conversation whose idempotency keys no other has had.
    pub fn start<C: Chart>(id: &str, data: &C::Init) -> Result<Self, Error> {
        let data = starting_data::<C>(data)?;
        let incarnation =
            format!("{:012x}", uuid::Uuid::new_v4().as_u64_pair().1 & 0xffff_ffff_ffff);
        Ok(Self::Start { id: id.to_owned(), incarnation, data })
    }

    /// A typed event.
    pub fn event<C: Chart>(event: &C::Event) -> Result<Self, Error> {
        let (name, data) = C::encode(event);
        Ok(Self::Event { name: name.to_owned(), data: encoded(name, data)? })
    }

    /// Checks what can be checked without the conversation, and that the host may give this at all.
    pub fn validate<C: Chart>(&self) -> Result<(), Error> {
        let too_deep = |what: &str| Error::Unsaveable {
            what: what.into(),
            reason: "it is nested too deep".into(),
        };
        match self {
            Self::Event { data: Some(data), .. } | Self::Start { data, .. }
                if !is_shallow(data) =>
            {
                Err(too_deep("the data"))
            }
            Self::Event { name, data } => Envelope::json(C::TABLES, name, data.clone()).map(drop),
            Self::Start { id, data, .. } => {
                Machine::<C>::builder(id).start_with(data.clone()).map(drop)
            }
            Self::Outcome { .. } | Self::Tick => Ok(()),
        }
    }
}

/// A conversation after an input.
pub struct Turn {
    /// What to store.
    pub checkpoint: String,
    /// Every effect that has no result yet.
    pub effects: Vec<Effect>,
    /// When the next timer falls due.
    pub deadline: Option<SystemTime>,
    /// The events that were taken, not yet numbered.
    pub entries: Vec<Entry>,
    /// The ids of the active states.
    pub states: Vec<&'static str>,
    /// Whether the chart has ended.
    pub is_done: bool,
    /// What became of an event.
    pub result: Result<Disposition, Error>,
    /// The name by which extensions know the conversation.
    conversation: String,
    /// What to log.
    pub logs: Vec<Log>,
    /// The errors that no caller is there to be given.
    pub errors: Vec<Error>,
}

/// The chart's name in checkpoints.
pub fn chart_name<C: Chart>() -> &'static str {
    C::TABLES.name
}

/// The ids of the active states in a checkpoint, as the chart that wrote it named them.
pub fn saved_states(checkpoint: &[u8]) -> Result<Vec<String>, Error> {
    let root = checkpoint::read(checkpoint)?.charts.into_iter().next();
    Ok(root.into_iter().flat_map(|root| root.active).map(String::from).collect())
}

/// The number that [`Input::Outcome`] knows an effect by.
pub fn number(effect: &Effect) -> u64 {
    effect.id.0
}

/// Gives a conversation an input. `fits` may refuse the checkpoint that comes of it.
pub fn take<C: Chart>(
    agent: &Agent<C>,
    checkpoint: &[u8],
    now: SystemTime,
    input: &Input,
    fits: fn(&str) -> Result<(), Error>,
) -> Result<Turn, Error> {
    let attempt = |input| {
        attempt(agent, checkpoint, now, input)
            .and_then(|turn| fits(&turn.checkpoint).map(|()| turn))
    };
    match (attempt(input), input) {
        // Trying again would fail again, so the chart gets the chance to deal with it.
        (Err(error @ Error::Unsaveable { .. }), Input::Outcome { effect, outcome })
            if !outcome.is_host_success() =>
        {
            attempt(&Input::Outcome { effect: *effect, outcome: outcome.failed(error.to_string()) })
        }
        (turn, _) => turn,
    }
}

fn attempt<C: Chart>(
    agent: &Agent<C>,
    checkpoint: &[u8],
    now: SystemTime,
    input: &Input,
) -> Result<Turn, Error> {
    let mut builder = Machine::<C>::builder("").now(now).record_steps();
    builder.settings.limits = agent.limits;
    let mut machine = match input {
        Input::Start { id, incarnation, data } => {
            builder.settings.id.clone_from(id);
            builder.settings.incarnation = Some(incarnation.clone());
            builder.start_with(data.clone())?
        }
        _ => builder.restore(checkpoint)?,
    };
    apply(C::TABLES, machine.conversation_mut(), now, input)
}

fn apply(
    tables: &Tables,
    conversation: &mut Conversation,
    now: SystemTime,
    input: &Input,
) -> Result<Turn, Error> {
    let elapsed = now.duration_since(conversation.now()).unwrap_or_default();
    let mut errors = Vec::from_iter(conversation.advance(elapsed).err());
    let mut result = Ok(Disposition::Ignored);
    match input {
        Input::Event { name, data } => {
            match conversation.submit(Envelope::json(tables, name, data.clone())) {
                // It was taken in part. With nothing stored, its sender can safely send it again.
                Err(error @ Error::Unsettled { .. }) => return Err(error),
                submitted => result = submitted,
            }
        }
        Input::Outcome { effect, outcome } => {
            let outcome = outcome.clone().into();
            errors.extend(missing_answer(&outcome));
            errors.extend(conversation.complete(EffectId(*effect), outcome).err())
        }
        Input::Start { .. } | Input::Tick => {}
    }

    let (mut effects, mut logs) = (Vec::new(), Vec::new());
    while let Some(effect) = conversation.world.poll_effect() {
        match effect.kind {
            EffectKind::Log(log) => logs.push(log),
            EffectKind::Unhandled(error) => errors.push(error),
            // Only a host call is ever cancelled after being seen here, and that runs to its end.
            EffectKind::Cancel(_) => {}
            _ => effects.push(effect),
        }
    }
    let steps = std::iter::from_fn(|| conversation.poll_step());
    Ok(Turn {
        entries: steps.map(|step| entry(tables, step)).collect(),
        checkpoint: conversation.checkpoint()?,
        deadline: conversation.next_deadline(),
        states: conversation.active_ids(),
        is_done: conversation.root.work().is_done(),
        conversation: conversation.world.conversation().to_owned(),
        effects,
        result,
        logs,
        errors,
    })
}

fn entry(tables: &Tables, step: Record) -> Entry {
    let is_private = tables.event(tables.code.event_id(&*step.event)).private;
    let data = tables.code.payload(&*step.event).filter(|data| !is_private && is_shallow(data));
    let entered = step.entered.iter().map(|&state| tables.state(state).id.to_owned());
    Entry {
        number: 0,
        name: step.name,
        sender: step.sender.into_owned(),
        time: step.time,
        data,
        entered: entered.collect(),
    }
}

/// Writes a turn's logs, and tells the extensions if it was the last.
pub fn publish<C: Chart>(agent: &Agent<C>, turn: &Turn) {
    turn.logs.iter().for_each(|log| agent.services.log(log));
    if turn.is_done {
        agent.services.end(&turn.conversation);
    }
}

/// Carries out one of a checkpoint's effects. There is no outcome if nothing waits for one.
pub async fn perform<C: Chart>(
    agent: &Agent<C>,
    checkpoint: &[u8],
    effect: u64,
) -> Result<Option<SavedOutcome>, Error> {
    let mut machine = Machine::<C>::restore(checkpoint)?;
    let span = agent.services.span(machine.id());
    let Some(effect) =
        std::iter::from_fn(|| machine.poll_effect()).find(|pending| pending.id.0 == effect)
    else {
        return Ok(None);
    };
    drop(machine);
    Ok(Some(SavedOutcome::from(&agent.services.perform(effect.kind, &span).await)))
}
