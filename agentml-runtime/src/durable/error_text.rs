//! An [`Error`] as text, for a driver whose worker is in another process than its caller.
//!
//! The text is the error's message and then a line of JSON. People read the first, and callers get the
//! error back from the second.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::Error;

/// The name of a chart or a state. Behind an alias, serde does not try to borrow it from the input.
type Name = &'static str;

/// serde checks this against [`Error`], so a new variant cannot be forgotten.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Error", rename_all = "snake_case")]
enum Mirror {
    InvalidPayload {
        event: String,
        reason: String,
    },
    ReservedEvent {
        event: String,
    },
    NoApproval {
        call: String,
        role: String,
    },
    InvalidData {
        reason: String,
    },
    Unhandled {
        event: String,
        message: String,
    },
    Unsettled {
        limit: u32,
        #[serde(deserialize_with = "names")]
        states: Vec<Name>,
    },
    WrongOutcome,
    QueueFull {
        limit: usize,
    },
    Ended,
    Unsaveable {
        what: String,
        reason: String,
    },
    DamagedCheckpoint {
        reason: String,
    },
    NewerCheckpoint {
        version: u32,
        supported: u32,
    },
    OtherChart {
        found: String,
        #[serde(deserialize_with = "name")]
        expected: Name,
    },
    IncompatibleCheckpoint {
        #[serde(deserialize_with = "name")]
        chart: Name,
        reason: String,
    },
    UnknownConversation {
        id: String,
    },
    ConversationExists {
        id: String,
    },
    NotRetried {
        reason: String,
    },
    ShutDown,
    Store(String),
    NotRecorded(String),
    Config(String),
}

/// The text that [`read_error`] reads.
pub fn write_error(error: &Error) -> String {
    let json = Mirror::serialize(error, serde_json::value::Serializer);
    format!("{error}\n{}", json.expect("every key is a string"))
}

/// The error in `text`, or else its message alone: the worker may be of another release, which writes
/// no JSON or has a kind of error that this one has not.
pub fn read_error(text: &str) -> Result<Error, &str> {
    let (message, json) = text.rsplit_once('\n').ok_or(text)?;
    let json: serde_json::Value = serde_json::from_str(json).map_err(|_| text)?;
    Mirror::deserialize(json).map_err(|_| message)
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Name, D::Error> {
    String::deserialize(deserializer).map(intern)
}

fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Name>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(intern).collect())
}

/// The worker's chart may have states that the caller's has not, so its names cannot be looked up here.
/// Each is kept once, and there are only as many as the workers' charts have.
fn intern(name: String) -> Name {
    static KNOWN: Mutex<BTreeSet<Name>> = Mutex::new(BTreeSet::new());

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = known.get(&*name).copied().unwrap_or_else(|| name.leak());
    known.insert(kept);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_comes_back_as_it_was() {
        for error in [
            Error::Unsettled { limit: 9, states: vec!["here", "there"] },
            Error::IncompatibleCheckpoint { chart: "desk", reason: "two\nlines".into() },
            Error::Ended,
        ] {
            let text = write_error(&error);
            assert!(text.starts_with(&error.to_string()));
            assert_eq!(read_error(&text), Ok(error));
        }
    }

    #[test]
    fn another_releases_error_keeps_its_message() {
        assert_eq!(read_error("one line"), Err("one line"));
        assert_eq!(read_error("two\nlines"), Err("two\nlines"));
        assert_eq!(read_error("a new kind\n{\"unheard_of\":{}}"), Err("a new kind"));
    }
}
