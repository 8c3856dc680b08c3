//! What has happened in a trial.

use std::fmt;

use agentml_runtime::__private::trial::{CallableKind, Catalog, ModelCall, Occurrence, Stops};
use serde_json::{Map, Value as Json};

use crate::report::{Entry, Voice};
use crate::trial::{Line, Step};

/// Why a trial cannot go on.
pub(super) enum Halt {
    /// The agent has done something wrong.
    Failed(String),
    /// Something else has gone wrong, which says nothing of the agent.
    Errored(String),
}

/// Only `lines` and `transcript` may be shown whole. The rest can hold private data.
#[derive(Default)]
pub(super) struct Record {
    pub(super) lines: Vec<Line>,
    pub(super) transcript: Vec<Entry>,
    pub(super) events: Vec<Occurrence>,
    pub(super) calls: Vec<Occurrence>,
    pub(super) model_calls: Vec<ModelCall>,
    pub(super) entered: Vec<String>,
    pub(super) stops: Stops,
    pub(super) active: Vec<String>,
    pub(super) variables: Map<String, Json>,
    pub(super) output: Option<Json>,
    /// Whether the persona has said something that the chart keeps private.
    pub(super) has_private_persona: bool,
}

impl Halt {
    pub(super) fn of_outage(reason: String) -> Self {
        Self::Errored(format!("the model gave no answer: {reason}"))
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Errored(format!("{error:#}"))
    }
}

impl Record {
    pub(super) fn write(&mut self, voice: Voice, text: impl fmt::Display) {
        // A stream and its replay may differ in the space around a reply.
        self.transcript.push(Entry { voice, text: text.to_string().trim().to_owned() });
    }

    /// Takes a step in, and says whether the trial has to end there.
    pub(super) fn absorb(&mut self, step: Step, catalog: &Catalog) -> Result<(), Halt> {
        let Step { lines, evidence, .. } = step;
        let outage = evidence.model_calls.iter().find_map(|call| call.outage.clone());
        let untaken = lines.iter().find_map(|line| match line {
            Line::Error { text } => {
                Some(format!("the agent had an error that it did not take: {text}"))
            }
            _ => None,
        });
        for line in &lines {
            let voice = match line {
                Line::Message { role, .. } => Voice::Person(role.clone()),
                Line::Said { .. } => Voice::Agent,
                _ => Voice::Chart,
            };
            self.write(voice, line);
        }
        // A chat tells of its own calls.
        for Occurrence { name, shown, .. } in &evidence.calls {
            if catalog.calls.get(name).is_some_and(|call| call.kind == CallableKind::Function) {
                self.write(Voice::Chart, format_args!("call {name} {shown}"));
            }
        }
        self.lines.extend(lines);
        self.model_calls.extend(evidence.model_calls);
        // What the chart makes of a server's failure is no doing of the model's.
        if let Some(reason) = outage {
            return Err(Halt::of_outage(reason));
        }
        if let Some(reason) = evidence.outage {
            return Err(Halt::Errored(reason));
        }
        self.events.extend(evidence.events);
        self.calls.extend(evidence.calls);
        self.entered.extend(evidence.entered);
        self.stops += evidence.stops;
        (self.variables, self.output) = (evidence.variables, evidence.output);
        untaken.map_or(Ok(()), |reason| Err(Halt::Failed(reason)))
    }

    /// The last thing that the agent has said.
    pub(super) fn reply(&self) -> &str {
        self.transcript
            .iter()
            .rfind(|entry| entry.voice == Voice::Agent)
            .map_or("", |entry| &entry.text)
    }
}
