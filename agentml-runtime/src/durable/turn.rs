//! One input to a stored conversation, as a function from checkpoint to checkpoint.
//!
//! Stores and Temporal both drive conversations with this. Its types are in Temporal's histories.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::measures::Measures;
use super::{Entry, TranscriptBytes, history};
use crate::chart::Chart;
use crate::chart::admit::encoded;
use crate::chart::envelope::Envelope;
use crate::chart::table::Tables;
use crate::checkpoint;
pub use crate::checkpoint::Known;
pub use crate::checkpoint::outcome::SavedOutcome;
use crate::checkpoint::values::is_shallow;
use crate::error::Error;
use crate::machine::{Machine, starting_data};
use crate::protocol::{
    Approval, Disposition, Effect, EffectId, EffectKind, Fate, HostError, Log, Outcome,
};
use crate::services::{Agent, missing_answer};
use crate::work::{Conversation, stored_name};

/// What moves a conversation. Timers that are due fire first.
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
    /// A result that came in earlier, and so goes before the timers.
    Held(Held),
    /// An operator's wish to have the failed calls made again, or else this one, whose result was too large.
    Retry { oversized: Option<u64> },
    /// Only the passing of time.
    Tick,
}

/// An effect's result that the chart could not take when it came in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    /// The effect's [`number`].
    pub effect: u64,
    /// Its result.
    pub outcome: SavedOutcome,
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
            Self::Outcome { .. } | Self::Held(_) | Self::Retry { .. } | Self::Tick => Ok(()),
        }
    }
}

/// A conversation after an input.
pub struct Turn {
    /// What to store.
    pub checkpoint: String,
    /// What the next turn starts from, once [`take`] has read the checkpoint back.
    pub(super) known: Known,
    /// Every effect that has no result yet.
    pub effects: Vec<Effect>,
    /// When the next timer falls due.
    pub deadline: Option<SystemTime>,
    /// What to add to the history, not yet numbered.
    pub entries: Vec<Entry>,
    /// The calls that wait for a person.
    pub approvals: Vec<Approval>,
    measures: Measures,
    /// The ids of the active states.
    pub states: Vec<&'static str>,
    /// Whether the chart has ended.
    pub is_done: bool,
    /// Whether a chart waits for one of the effects. The others are calls whose state has been left.
    pub awaits_call: bool,
    /// Whether a call is between two of its attempts.
    pub is_pausing: bool,
    /// Whether it keeps an error that a corrected chart would be offered.
    pub has_untaken_error: bool,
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

/// `agent`, with its chats summarised once a transcript takes about this many bytes.
pub fn with_transcript_limit<C: Chart>(mut agent: Agent<C>, bytes: usize) -> Agent<C> {
    agent.limits.transcript_bytes = Some(bytes);
    agent
}

/// Where the turns start in a checkpoint, and how many of their bytes are the same as in the one before it.
pub fn log_of(checkpoint: &[u8], before: &[u8]) -> TranscriptBytes {
    let start = checkpoint::log_start(checkpoint);
    let (log, earlier) = (&checkpoint[start..], &before[checkpoint::log_start(before)..]);
    TranscriptBytes { start, unchanged: if log.starts_with(earlier) { earlier.len() } else { 0 } }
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

/// The idempotency key of a call that runs to its end, whatever becomes of its state.
pub fn lasting_key(call: &EffectKind) -> Option<&str> {
    match call {
        EffectKind::Host(call) if !call.listens() => Some(call.call.idempotency_key()),
        _ => None,
    }
}

/// Why nothing will move the conversation in this checkpoint, if that is so.
pub fn why_stuck<C: Chart>(checkpoint: &[u8]) -> Option<String> {
    match Machine::<C>::restore(checkpoint) {
        Ok(machine) => machine.conversation().why_stuck(),
        Err(_) if checkpoint::read(checkpoint).is_ok_and(|saved| saved.is_over()) => None,
        Err(error) => Some(error.to_string()),
    }
}

/// Gives a conversation an input. `fits` may refuse the checkpoint that comes of it.
///
/// After an error nothing must be stored. An event is then refused, and any other input has to wait.
pub fn take<C: Chart>(
    agent: &Agent<C>,
    checkpoint: &Known,
    now: SystemTime,
    input: &Input,
    fits: fn(&str) -> Result<(), Error>,
) -> Result<Turn, Error> {
    let attempt = |input: &Input| {
        let mut turn = attempt(agent, checkpoint.clone(), now, input)?;
        fits(&turn.checkpoint)?;
        // Whatever is committed must be readable, for whichever reason it might not be.
        let saved = turn.known.read_next(turn.checkpoint.as_bytes());
        saved.and_then(|saved| Machine::<C>::builder("").restore_from(saved)).map_err(|error| {
            Error::Unsaveable {
                what: "the conversation".into(),
                reason: format!("it could not be restored, as {error}"),
            }
        })?;
        Ok(turn)
    };
    let error = match attempt(input) {
        Err(error @ Error::Unsaveable { .. }) => error,
        result => return result,
    };
    // Trying again would fail again, so the chart gets the chance to deal with it.
    let mut failure = input.clone();
    match &mut failure {
        Input::Outcome { outcome, .. } | Input::Held(Held { outcome, .. })
            if !outcome.is_host_success() =>
        {
            *outcome = outcome.discarded(error.to_string());
            attempt(&failure)
        }
        _ => Err(error),
    }
}

fn attempt<C: Chart>(
    agent: &Agent<C>,
    mut before: Known,
    now: SystemTime,
    input: &Input,
) -> Result<Turn, Error> {
    let mut builder = Machine::<C>::builder("").now(now).record_steps();
    (builder.settings.limits, builder.settings.is_watched) = (agent.limits, true);
    let mut machine = match input {
        Input::Start { id, incarnation, data } => {
            builder.settings.id.clone_from(id);
            builder.settings.incarnation = Some(incarnation.clone());
            builder.start_with(data.clone())?
        }
        _ => builder.restore_from(before.read()?)?,
    };
    apply(C::TABLES, machine.conversation_mut(), before, now, input)
}

fn apply(
    tables: &Tables,
    conversation: &mut Conversation,
    before: Known,
    now: SystemTime,
    input: &Input,
) -> Result<Turn, Error> {
    let (mut result, mut errors) = (Ok(Disposition::Ignored), Vec::new());
    if let Input::Retry { oversized: Some(effect) } = input {
        conversation.retry_oversized(EffectId(*effect), now)?;
    }
    conversation.set_clock(now);
    let has_offered = !matches!(input, Input::Start { .. }) && conversation.offer_errors_again()?;
    // More results may be held, which came before the timers too.
    let mut lateness = None;
    if !matches!(input, Input::Held(_)) {
        lateness = conversation.next_deadline().and_then(|due| now.duration_since(due).ok());
        conversation.catch_up(now)?;
    }
    match input {
        Input::Event { name, data } => {
            match conversation.submit(Envelope::json(tables, name, data.clone())) {
                // It was taken in part. With nothing stored, its sender can safely send it again.
                Err(error @ Error::Unsettled { .. }) => return Err(error),
                submitted => result = submitted,
            }
        }
        Input::Outcome { effect, outcome } | Input::Held(Held { effect, outcome }) => {
            errors.extend(complete(conversation, *effect, outcome)?)
        }
        // A corrected chart has just moved it on.
        Input::Retry { oversized: None } if has_offered && conversation.why_stuck().is_none() => {}
        Input::Retry { oversized: None } => conversation.retry()?,
        Input::Start { .. } | Input::Retry { .. } | Input::Tick => {}
    }
    conversation.review_setbacks();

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
    let entries = history::take_news(conversation);
    Ok(Turn {
        measures: Measures::new(matches!(input, Input::Event { .. }), &entries, lateness),
        entries,
        approvals: conversation.approvals(),
        is_pausing: conversation.is_pausing(),
        checkpoint: before.write_next(&conversation.save()?),
        known: before,
        deadline: conversation.next_deadline(),
        states: conversation.active_ids(),
        is_done: conversation.root.work().is_done(),
        awaits_call: conversation.awaits_call(),
        has_untaken_error: conversation.has_untaken_error(),
        conversation: conversation.world.conversation().to_owned(),
        effects,
        result,
        logs,
        errors,
    })
}

/// Gives the error to report, if a test's model had no answer.
fn complete(
    conversation: &mut Conversation,
    effect: u64,
    outcome: &SavedOutcome,
) -> Result<Option<Error>, Error> {
    let effect = EffectId(effect);
    if let Some(reason) = outcome.why_oversized().filter(|_| conversation.awaits(effect)) {
        if conversation.is_for_tool(effect) {
            let error = HostError::with_fate(
                format!("its result cannot be kept, as {reason}"),
                Fate::Unknown,
            );
            return conversation.complete(effect, Outcome::Host(Err(error))).map(|()| None);
        }
        return Err(Error::Unsaveable {
            what: "the result of a call that has done its work".into(),
            reason: reason.into(),
        });
    }
    let outcome = outcome.clone().into();
    let missing = missing_answer(&outcome);
    conversation.complete(effect, outcome).map(|()| missing)
}

/// Writes a turn's logs and metrics, and tells the extensions if it was the last. The turn stands even if they panic.
pub fn publish<C: Chart>(agent: &Agent<C>, turn: &Turn) {
    turn.measures.count(C::TABLES.name);
    for log in &turn.logs {
        _ = catch_unwind(AssertUnwindSafe(|| agent.services.log(log)));
    }
    if turn.is_done {
        _ = catch_unwind(AssertUnwindSafe(|| agent.services.end(&turn.conversation)));
    }
}

/// Has the extensions erase what they keep for the conversation in `checkpoint`. It may block.
pub(super) fn erase<C: Chart>(agent: &Agent<C>, checkpoint: &[u8]) -> Result<(), Error> {
    // A damaged conversation must still be deleted.
    let Ok(saved) = checkpoint::read(checkpoint) else { return Ok(()) };
    let (Some(root), Some(incarnation)) = (saved.charts.first(), &saved.incarnation) else {
        return Ok(());
    };
    let erased = agent.services.erase(&stored_name(&root.session, incarnation), &saved.extensions);
    erased.map_err(|error| Error::Store(format!("an extension could not erase its part: {error}")))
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
    Ok(Some(SavedOutcome::from(&agent.services.perform(effect.kind, &span, None).await)))
}
