//! What the client, the workflow and its activities pass to each other.
//!
//! All of it is in histories, so what a release has written, every later one must read.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use agentml_runtime::__private::driver::{Held, Input, SavedOutcome, log_of};
use agentml_runtime::durable::{Entry, TranscriptBytes};
use agentml_runtime::{Disposition, Error};
use serde::{Deserialize, Serialize};

// Temporal refuses a payload of 2 MB. Quoting can double a checkpoint, and these still fit beside it.
pub(crate) const MAX_CHECKPOINT_BYTES: usize = 512 << 10;
pub(crate) const MAX_INPUT_BYTES: usize = 256 << 10;
/// A chat is summarised here, which leaves room in a checkpoint for one more input.
pub(crate) const MAX_TRANSCRIPT_BYTES: usize = 192 << 10;
pub(crate) const MAX_MESSAGE_ID_BYTES: usize = 200;
const MAX_RECENT_ENTRY_BYTES: usize = 256 << 10;
const MAX_RECENT_ENTRIES: usize = 200;
const MAX_RECEIPTS: usize = 1000;
const MAX_HELD_BYTES: usize = 300 << 10;

/// How long after a worker's last sign of life its calls are made again.
pub(crate) const SILENCE: Duration = Duration::from_secs(30);
/// The type of the failure with which a worker refuses a timer or a result.
pub(crate) const REFUSED: &str = "agentml.refused";

/// The validator's answer while one run makes way for the next. The client sends the update again.
pub(crate) const CLOSING: &str = "agentml: this run is closing";

pub(crate) fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}

pub(crate) fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), Error> {
    match bytes > limit {
        true => Err(Error::Unsaveable {
            what: what.into(),
            reason: format!("it has {bytes} bytes, and on Temporal the limit is {limit}"),
        }),
        false => Ok(()),
    }
}

/// A run's input.
#[derive(Serialize, Deserialize)]
pub struct Beginning {
    pub(crate) input: Input,
    pub(crate) carried: Carried,
}

/// What one run hands to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Carried {
    /// It is empty until the conversation has started.
    pub(crate) checkpoint: String,
    pub(crate) recent: Recent,
    receipts: VecDeque<(String, Disposition)>,
    /// When each of the last receipts was given. An earlier release's have no time.
    #[serde(default)]
    arrivals: VecDeque<SystemTime>,
    /// The results that the chart has yet to take, oldest first.
    #[serde(default)]
    pub(crate) held: VecDeque<Held>,
    #[serde(default)]
    pub(crate) handed_over: Vec<HandedOver>,
}

/// A call that an earlier run started, and that its worker is still making.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HandedOver {
    pub(crate) effect: u64,
    pub(crate) key: String,
    pub(crate) heard_at: SystemTime,
}

impl Carried {
    /// The checkpoint for an activity's input, or nothing if it has turns and is to be asked for.
    pub(crate) fn inline_checkpoint(&self) -> String {
        let bytes = self.checkpoint.as_bytes();
        if log_of(bytes, &[]).start < bytes.len() { String::new() } else { self.checkpoint.clone() }
    }

    /// Takes the checkpoint of an [`Advanced`], and puts back the turns that it leaves out.
    pub(crate) fn adopt_checkpoint(
        &mut self,
        mut new: String,
        transcript: Option<TranscriptBytes>,
    ) {
        if let Some(TranscriptBytes { start, unchanged, .. }) = transcript {
            new.insert_str(start, &self.checkpoint[self.checkpoint.len() - unchanged..]);
        }
        self.checkpoint = new;
    }

    pub(crate) fn receipt(&self, message_id: &str) -> Option<Disposition> {
        self.receipts.iter().find(|(id, _)| id == message_id).map(|(_, disposition)| *disposition)
    }

    pub(crate) fn add_receipt(
        &mut self,
        message_id: String,
        disposition: Disposition,
        time: SystemTime,
    ) {
        self.receipts.push_back((message_id, disposition));
        self.arrivals.push_back(time);
        self.receipts.drain(..self.receipts.len().saturating_sub(MAX_RECEIPTS));
        self.arrivals.drain(..self.arrivals.len().saturating_sub(MAX_RECEIPTS));
    }

    /// Drops the entries and the receipts from before this time.
    pub(crate) fn trim(&mut self, before: SystemTime) {
        let last_entry = self.recent.entries.back().map(|entry| entry.time);
        let undated_are_old =
            self.arrivals.front().copied().or(last_entry).is_some_and(|time| time < before);
        self.arrivals.retain(|time| *time >= before);
        if undated_are_old {
            self.receipts.drain(..self.receipts.len() - self.arrivals.len());
        }
        self.recent.entries.retain(|entry| entry.time >= before);
    }

    /// Keeps a result, if a run can still hand all of them on. If not, its call will be made again.
    pub(crate) fn hold(&mut self, result: Held) {
        let is_new = self.held.iter().all(|held| held.effect != result.effect);
        if is_new && json_bytes(&self.held) + json_bytes(&result) <= MAX_HELD_BYTES {
            self.held.push_back(result);
        }
    }
}

/// The last entries of the history.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recent {
    /// How many there have been in all.
    pub(crate) count: u64,
    pub(crate) entries: VecDeque<Entry>,
}

impl Recent {
    pub(crate) fn extend(&mut self, count: u64, entries: impl IntoIterator<Item = Entry>) {
        self.count = count;
        self.entries.extend(entries);
        let sizes = self.entries.iter().rev().take(MAX_RECENT_ENTRIES).scan(
            0,
            |total: &mut usize, entry| {
                *total = total.saturating_add(json_bytes(entry));
                Some(*total)
            },
        );
        let kept = sizes.take_while(|total| *total <= MAX_RECENT_ENTRY_BYTES).count();
        self.entries.drain(..self.entries.len() - kept);
    }
}

/// An event from the host or an operator's retry, with its message id.
#[derive(Clone, Serialize, Deserialize)]
pub struct Update {
    pub(crate) id: String,
    pub(crate) input: Input,
}

impl Update {
    pub(crate) fn validate(
        &self,
        validate_input: fn(&Input) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !matches!(self.input, Input::Event { .. } | Input::Retry { oversized: None }) {
            return Err(Error::Config("only an event can be sent".into()));
        }
        check_size("the message id", json_bytes(&self.id) - 2, MAX_MESSAGE_ID_BYTES)?;
        check_size("the event", json_bytes(&self.input), MAX_INPUT_BYTES)?;
        validate_input(&self.input)
    }
}

/// What became of an update. An error is the text of `write_error`.
pub(crate) type Answer = Result<Disposition, String>;

/// The input of the activity that runs the chart.
#[derive(Serialize, Deserialize)]
pub struct Advance {
    /// If it is empty and the input is no start, the worker asks the workflow for it. That keeps a chat's
    /// turns from going into the history with every step.
    pub(crate) checkpoint: String,
    pub(crate) entries: u64,
    pub(crate) now: SystemTime,
    pub(crate) input: Input,
}

/// Its result.
#[derive(Serialize, Deserialize)]
pub struct Advanced {
    /// It leaves out the turns that the last checkpoint had, where `transcript` says that they are unchanged.
    pub(crate) checkpoint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) transcript: Option<TranscriptBytes>,
    /// Whether a call is between two of its attempts.
    #[serde(default)]
    pub(crate) is_pausing: bool,
    pub(crate) recent: Recent,
    pub(crate) effects: Vec<Pending>,
    pub(crate) deadline: Option<SystemTime>,
    pub(crate) is_done: bool,
    pub(crate) answer: Answer,
    /// Whether nothing waits for the effects, which are then all calls whose state has been left.
    #[serde(default)]
    pub(crate) awaits_none: bool,
    #[serde(default)]
    pub(crate) has_untaken_error: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) effect: u64,
    /// What Temporal's own views call it.
    pub(crate) summary: String,
    /// The idempotency key of a call that runs to its end, and so can be handed over to the next run.
    #[serde(default)]
    pub(crate) key: Option<String>,
}

/// The input of the activity that makes a call.
#[derive(Serialize, Deserialize)]
pub struct Perform {
    /// If it is empty, the worker asks the workflow for it.
    pub(crate) checkpoint: String,
    pub(crate) effect: u64,
    /// As in [`Pending`].
    #[serde(default)]
    pub(crate) key: Option<String>,
    /// Whether it follows from a timer that fired long after its time.
    #[serde(default)]
    pub(crate) is_overdue: bool,
}

/// A worker's signal about a call whose activity has been cancelled: its result, or else that it is still running.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub(crate) key: String,
    pub(crate) outcome: Option<SavedOutcome>,
}

/// A query's result.
#[derive(Serialize, Deserialize)]
pub struct View {
    pub(crate) checkpoint: String,
    pub(crate) is_settled: bool,
    /// Why the chart has not taken a timer or a result, as the text of `write_error`.
    #[serde(default)]
    pub(crate) refusal: Option<String>,
    /// How many entries its history has had.
    #[serde(default)]
    pub(crate) entries: u64,
}
