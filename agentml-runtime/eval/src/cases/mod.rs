//! A file of cases.

mod admit;
mod read;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

pub(crate) use self::admit::admit;
use crate::expression::Expression;
use crate::trial::Prepared;
use crate::yaml::{Node, Place, Word};

pub(crate) const MAX_REPEATS: u32 = 1000;

#[derive(Debug)]
pub(crate) struct Suite {
    /// The document, which only the command line compiles.
    pub(crate) agent: Option<PathBuf>,
    pub(crate) models: Vec<String>,
    pub(crate) judge_model: Option<String>,
    pub(crate) persona_model: Option<String>,
    pub(crate) repeats: Option<u32>,
    pub(crate) k: Option<u32>,
    pub(crate) min_pass_rate: Option<f64>,
    pub(crate) prices: Vec<(Word, Price)>,
    /// What holds for each case, unless it says otherwise.
    pub(crate) shared: Scene,
    pub(crate) cases: Vec<Case>,
}

/// Money for a million tokens.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Price {
    pub(crate) input: f64,
    pub(crate) cached: f64,
    pub(crate) cache_written: f64,
    pub(crate) output: f64,
}

/// The circumstances of a conversation.
#[derive(Debug, Default)]
pub(crate) struct Scene {
    pub(crate) tools: Prepared,
    pub(crate) data: Vec<(Word, Node)>,
    /// The roles that answer every approval alike, each with whether it allows.
    pub(crate) approvals: Vec<(Word, bool)>,
    pub(crate) now: Option<SystemTime>,
    pub(crate) max_model_calls: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) name: Word,
    pub(crate) scene: Scene,
    pub(crate) steps: Vec<Step>,
    /// Who goes on after the steps.
    pub(crate) persona: Option<Persona>,
    pub(crate) expect: Expectations,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) place: Place,
    pub(crate) action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    Say {
        text: String,
        role: Option<Word>,
    },
    Send {
        event: Word,
        data: Option<Node>,
    },
    /// The role allows a call, unless there is a `denial`, which is the reason and may be empty.
    Judge {
        role: Word,
        denial: Option<String>,
    },
    Wait(Duration),
}

#[derive(Debug)]
pub(crate) struct Persona {
    pub(crate) description: Word,
    pub(crate) role: Option<Word>,
    pub(crate) turns: u32,
}

#[derive(Debug)]
pub(crate) struct Expectations {
    pub(crate) events: Vec<Sought>,
    pub(crate) never_events: Vec<Sought>,
    pub(crate) calls: Vec<Sought>,
    pub(crate) never_calls: Vec<Sought>,
    pub(crate) states: Vec<Word>,
    pub(crate) output: Option<Node>,
    pub(crate) conditions: Vec<Expression>,
    pub(crate) rubrics: Vec<Word>,
    pub(crate) max_stops: Option<u32>,
}

/// An event or a call, with a pattern for its data.
#[derive(Debug)]
pub(crate) struct Sought {
    pub(crate) name: Word,
    pub(crate) data: Option<Node>,
}

impl Scene {
    /// This, with what it leaves unsaid taken from the `shared` one.
    pub(crate) fn over(&self, shared: &Self) -> Self {
        Self {
            tools: self.tools.before(&shared.tools),
            data: merged(&self.data, &shared.data),
            approvals: merged(&self.approvals, &shared.approvals),
            now: self.now.or(shared.now),
            max_model_calls: self.max_model_calls.or(shared.max_model_calls),
        }
    }

    pub(crate) fn starting_data(&self) -> serde_json::Value {
        self.data.iter().map(|(name, value)| (&name.text, value.to_json())).collect()
    }
}

fn merged<T: Clone>(own: &[(Word, T)], shared: &[(Word, T)]) -> Vec<(Word, T)> {
    let unsaid = shared.iter().filter(|(key, _)| own.iter().all(|(said, _)| said.text != key.text));
    own.iter().chain(unsaid).cloned().collect()
}
