//! The steps of the conversation so far.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agentml_eval::trial::{Line, Step, Verdict, span};
use agentml_runtime::__private::trial::{Details, Moment, Occurrence};
use agentml_runtime::model::Usage;
use serde::Serialize;
use serde_json::{Value as Json, json};

/// Each step holds the whole transcript again. Past this many bytes, the oldest keep only their summaries.
const MAX_BYTES: usize = 256 << 20;
const FORGOTTEN: &str = "that step is too far back in a long conversation, and was not kept";

/// Names a step. None is given out twice.
pub(super) type Serial = u64;

/// What caused a step.
#[derive(Debug, Clone)]
pub(super) enum Cause {
    Start,
    Edit,
    Sent {
        name: String,
        data: Json,
        is_private: bool,
        /// The role and the text, if saying that would send the same.
        said: Option<(String, String)>,
    },
    /// `position` is among the approvals that waited.
    Judged {
        position: usize,
        verdict: Verdict,
    },
    Waited(Duration),
    /// The end of the pause between two attempts at a call.
    Retried,
    /// A line for `<stdin:read>`.
    Typed(String),
    /// A result that the person has given. `args` are the call's, without the private ones.
    Answered {
        name: String,
        args: Json,
        outcome: Result<Json, String>,
    },
    /// Any other result of the call of this name.
    Returned(String),
}

/// What the page has of every step.
#[derive(Serialize)]
pub(super) struct Summary {
    pub(super) serial: Serial,
    title: String,
    is_edit: bool,
    lines: Vec<Line>,
    pub(super) states: Vec<String>,
    /// Positions among the transitions of this `version` of the document.
    taken: Vec<u16>,
    pub(super) version: u64,
    /// The time on the chart's clock, since the start.
    clock: String,
    usage: Usage,
}

pub(super) struct Entry {
    pub(super) summary: Arc<Summary>,
    pub(super) cause: Cause,
    /// Whether a call was under way when the person caused it.
    pub(super) has_interrupted: bool,
    /// The calls that it made.
    pub(super) calls: Vec<Occurrence>,
    /// The events that a model chose in it.
    pub(super) choices: Vec<String>,
    pub(super) kept: Option<Kept>,
}

pub(super) struct Kept {
    pub(super) checkpoint: Result<String, String>,
    pub(super) exchanges: Vec<Details>,
    data: Json,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) entries: Vec<Entry>,
    serials: Serial,
    started: Option<SystemTime>,
}

/// The circumstances of a step.
pub(super) struct Occasion {
    pub(super) cause: Cause,
    pub(super) version: u64,
    pub(super) has_interrupted: bool,
}

impl Cause {
    fn title(&self) -> String {
        match self {
            Self::Start => "start".into(),
            Self::Edit => "edit".into(),
            Self::Sent { name, .. } | Self::Answered { name, .. } | Self::Returned(name) => {
                name.clone()
            }
            Self::Judged { verdict, .. } => verdict.event.clone(),
            Self::Waited(time) => format!("wait {}", span(*time)),
            Self::Retried => "retry".into(),
            Self::Typed(_) => "stdin:read".into(),
        }
    }
}

impl Kept {
    fn size(&self) -> usize {
        // A request is held as its messages, its body and its line in a recording.
        let requests = self.exchanges.iter().map(|details| 3 * details.recorded.len());
        2 * self.checkpoint.as_ref().map_or(0, String::len) + requests.sum::<usize>()
    }
}

impl History {
    pub(super) fn push(&mut self, step: Step, moment: &Moment, occasion: Occasion) {
        let Occasion { cause, version, has_interrupted } = occasion;
        if let Cause::Start = cause {
            (self.entries, self.started) = (Vec::new(), Some(moment.now));
        }
        let exchanges: Vec<_> =
            step.exchanges.into_iter().filter_map(|exchange| exchange.details).collect();
        let mut usage = Usage::default();
        exchanges.iter().for_each(|details| usage += details.usage);
        let choices = step.lines.iter().filter_map(|line| match line {
            Line::Event { name, sender, .. } if sender == "model" => Some(name.clone()),
            _ => None,
        });
        let (calls, choices) = (step.evidence.calls, choices.collect());
        self.serials += 1;
        let summary = Summary {
            serial: self.serials,
            title: cause.title(),
            is_edit: matches!(cause, Cause::Edit),
            lines: step.lines,
            states: moment.states.clone(),
            taken: moment.taken.clone(),
            version,
            clock: span(
                self.started
                    .and_then(|start| moment.now.duration_since(start).ok())
                    .unwrap_or_default(),
            ),
            usage,
        };
        let checkpoint = step.checkpoint.unwrap_or_else(|| Err(FORGOTTEN.into()));
        let kept = Some(Kept { checkpoint, exchanges, data: json!(moment.data) });
        self.entries.push(Entry {
            summary: summary.into(),
            cause,
            has_interrupted,
            calls,
            choices,
            kept,
        });
        self.forget_the_oldest();
    }

    fn forget_the_oldest(&mut self) {
        let mut bytes = 0;
        for entry in self.entries.iter_mut().rev().skip(1).take_while(|entry| entry.kept.is_some())
        {
            bytes += entry.kept.as_ref().map_or(0, Kept::size);
            entry.kept.take_if(|_| bytes > MAX_BYTES);
        }
    }

    pub(super) fn position(&self, step: Serial) -> Result<usize, String> {
        let found = self.entries.binary_search_by_key(&step, |entry| entry.summary.serial);
        found.map_err(|_| "that step is no longer part of the conversation".into())
    }

    pub(super) fn checkpoint(&self, position: usize) -> Result<String, String> {
        self.entries[position].kept.as_ref().ok_or(FORGOTTEN)?.checkpoint.clone()
    }

    /// The data after a step, and its calls to models.
    pub(super) fn inspect(&self, step: Serial) -> Result<Json, String> {
        let kept = self.entries[self.position(step)?].kept.as_ref().ok_or(FORGOTTEN)?;
        Ok(
            json!({"data": kept.data, "exchanges": kept.exchanges.iter().map(shown).collect::<Json>()}),
        )
    }
}

/// The line for a recording is left out, since it has even a private reply.
fn shown(Details { messages, offered, body, reply, is_private, usage, .. }: &Details) -> Json {
    // The browser would round large numbers, and reorder keys.
    let body = body.as_ref().and_then(|body| serde_json::from_str::<Json>(body).ok());
    let body = body.map(|json| format!("{json:#}"));
    let (reply, error) = (reply.as_ref().ok(), reply.as_ref().err());
    json!({
        "messages": messages, "offered": offered, "body": body, "reply": reply, "error": error,
        "is_private": is_private, "usage": usage,
    })
}
