//! A conversation as a person reads it.

use std::collections::BTreeMap;
use std::fmt;

use agentml_runtime::__private::trial::{Exchange, Moment, News};
use agentml_runtime::Update;
use serde::Serialize;
use serde_json::Value as Json;

/// One thing that has happened. It holds nothing private.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Line {
    Message {
        role: String,
        text: String,
    },
    /// What the agent said. A model's words have come in pieces before.
    Said {
        text: String,
        was_streamed: bool,
        /// The role of the person in its chat.
        #[serde(skip)]
        to: Option<String>,
    },
    Call {
        tool: String,
        args: Json,
    },
    Result {
        text: String,
        is_error: bool,
    },
    Approval {
        ask: String,
        by: Vec<String>,
    },
    Event {
        name: String,
        sender: String,
        data: Option<Json>,
    },
    Entered {
        states: Vec<String>,
    },
    Log {
        text: String,
    },
    Refused {
        reason: String,
    },
    Error {
        text: String,
    },
    Ignored {
        name: String,
    },
    Ended {
        output: String,
    },
}

/// What is said comes without its speaker.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message { text, .. } | Self::Said { text, .. } => f.write_str(text),
            Self::Call { tool, args } => write!(f, "call {tool} {args}"),
            Self::Result { text, .. } => write!(f, "result: {text}"),
            Self::Approval { ask, by } => write!(f, "asks {}: {ask}", by.join(" or ")),
            Self::Event { name, sender, data: Some(data) } => {
                write!(f, "{sender} sent {name} {data}")
            }
            Self::Event { name, sender, data: None } => write!(f, "{sender} sent {name}"),
            Self::Entered { states } => write!(f, "entered {}", states.join(", ")),
            Self::Log { text } => write!(f, "log: {text}"),
            Self::Refused { reason } => write!(f, "the model's reply was sent back: {reason}"),
            Self::Error { text } => write!(f, "error: {text}"),
            Self::Ignored { name } => write!(f, "no active state takes {name}"),
            Self::Ended { output } if output.is_empty() => f.write_str("ended"),
            Self::Ended { output } => write!(f, "ended: {output}"),
        }
    }
}

/// Text from a model or a tool must not move the cursor, or pass for a line of its own.
pub fn harmless(text: &str) -> String {
    let shown = |character: char| match character {
        '\n' => "\n    ".to_owned(),
        '\t' => character.into(),
        _ if character.is_control() => character.escape_default().collect(),
        _ => character.into(),
    };
    text.chars().map(shown).collect()
}

/// Takes a moment's news. `people` has the role of the person in each chat.
pub(super) fn take(moment: &mut Moment, people: &BTreeMap<String, String>) -> Vec<Line> {
    let speeches = moment.exchanges.iter().filter(|exchange| !exchange.said.is_empty());
    let said = |own: &Exchange| Line::Said {
        text: own.said.clone(),
        was_streamed: true,
        to: own.said_to.clone(),
    };
    let mut lines: Vec<_> = speeches.map(said).collect();
    for news in std::mem::take(&mut moment.news) {
        lines.push(match news {
            News::Chat(Update::Message { chat, text, .. }) => Line::Message {
                role: people.get(&chat).map_or("person", String::as_str).to_owned(),
                text,
            },
            News::Chat(Update::Text { chat, text }) => {
                Line::Said { text, was_streamed: false, to: people.get(&chat).cloned() }
            }
            News::Chat(Update::Call { tool, args, .. }) => Line::Call { tool, args },
            News::Chat(Update::Result { text, is_error, .. }) => Line::Result { text, is_error },
            News::Chat(Update::Approval(approval)) => {
                Line::Approval { ask: approval.ask, by: approval.by }
            }
            News::Chat(_) => continue,
            News::Event { name, sender, data } => Line::Event { name, sender, data },
            News::Entered(states) => Line::Entered { states },
            News::Log(text) => Line::Log { text },
            News::Refused(reason) => Line::Refused { reason },
            News::Error(text) => Line::Error { text },
            News::Ignored(name) => Line::Ignored { name },
        });
    }
    lines
}
