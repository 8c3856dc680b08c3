//! What the client, the workflow and its activities pass to each other.
//!
//! All of it is in histories, so what a release has written, every later one must read.

use std::collections::VecDeque;
use std::time::SystemTime;

use agentml_runtime::__private::driver::Input;
use agentml_runtime::durable::Entry;
use agentml_runtime::{Disposition, Error};
use serde::{Deserialize, Serialize};

// Temporal refuses a payload of 2 MB. Quoting can double a checkpoint, and these still fit beside it.
pub(crate) const MAX_CHECKPOINT_BYTES: usize = 512 << 10;
pub(crate) const MAX_INPUT_BYTES: usize = 256 << 10;
pub(crate) const MAX_MESSAGE_ID_BYTES: usize = 200;
const MAX_RECENT_ENTRY_BYTES: usize = 256 << 10;
const MAX_RECENT_ENTRIES: usize = 200;
const MAX_RECEIPTS: usize = 1000;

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
}

impl Carried {
    pub(crate) fn receipt(&self, message_id: &str) -> Option<Disposition> {
        self.receipts.iter().find(|(id, _)| id == message_id).map(|(_, disposition)| *disposition)
    }

    pub(crate) fn add_receipt(&mut self, message_id: String, disposition: Disposition) {
        self.receipts.push_back((message_id, disposition));
        self.receipts.drain(..self.receipts.len().saturating_sub(MAX_RECEIPTS));
    }
}

/// The last events taken.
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

/// An event from the host, with its message id.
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
        if !matches!(self.input, Input::Event { .. }) {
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
    pub(crate) checkpoint: String,
    pub(crate) entries: u64,
    pub(crate) now: SystemTime,
    pub(crate) input: Input,
}

/// Its result.
#[derive(Serialize, Deserialize)]
pub struct Advanced {
    pub(crate) checkpoint: String,
    pub(crate) recent: Recent,
    pub(crate) effects: Vec<Pending>,
    pub(crate) deadline: Option<SystemTime>,
    pub(crate) is_done: bool,
    pub(crate) answer: Answer,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) effect: u64,
    /// What Temporal's own views call it.
    pub(crate) summary: String,
}

/// The input of the activity that makes a call.
#[derive(Serialize, Deserialize)]
pub struct Perform {
    pub(crate) checkpoint: String,
    pub(crate) effect: u64,
}

/// A query's result.
#[derive(Serialize, Deserialize)]
pub struct View {
    pub(crate) checkpoint: String,
    pub(crate) is_settled: bool,
}
