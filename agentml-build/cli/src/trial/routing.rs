//! Where each call's result comes from: a prepared one, the real thing, or the person.

use std::collections::BTreeMap;
use std::path::Path;

use agentml_build::__private::{TrialArguments, TrialProgram};
use agentml_runtime::__private::trial::{Callee, Pending, Ticket};
use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value as Json;

use super::prepared::Prepared;
use super::typed;

pub(crate) struct Routing {
    prepared: Prepared,
    /// Whether calls that may change something are made.
    is_live: bool,
    calls: BTreeMap<String, TrialArguments>,
}

pub(super) enum Route {
    Make,
    Answer(Result<Json, String>),
    Ask(Box<Question>),
}

/// A call whose result the person gives.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Question {
    pub(crate) ticket: Ticket,
    pub(crate) name: String,
    /// Without private values.
    pub(crate) args: Json,
    #[serde(skip)]
    pub(crate) schema: Option<Json>,
    /// A result of the right form, to be filled in.
    pub(crate) blank: Option<Json>,
    /// Whether it asks for a line of standard input.
    pub(crate) wants_line: bool,
    /// Whether it would have been made under `--live`.
    pub(crate) is_held_back: bool,
    /// What is wrong with its prepared result.
    pub(crate) fault: Option<String>,
}

impl Routing {
    pub(crate) fn new(program: &TrialProgram, file: Option<&Path>, is_live: bool) -> Result<Self> {
        let prepared = file.map(Prepared::read).transpose()?.unwrap_or_default();
        for (name, mut wanted) in prepared.names().filter(|(name, _)| !name.contains("://")) {
            let file = file.unwrap_or(Path::new("")).display();
            let Some(arguments) = program.calls.get(name) else {
                bail!(
                    "{file} has results for `{name}`, but the agent calls {}",
                    listed(program.calls.keys())
                );
            };
            if let Some(all) = &arguments.all
                && let Some(stray) = wanted.find(|argument| !all.contains(argument))
            {
                bail!(
                    "{file} asks for the argument `{stray}`, but `{name}` takes {}",
                    listed(all.iter())
                );
            }
        }
        Ok(Self { prepared, is_live, calls: program.calls.clone() })
    }

    pub(super) fn route(&self, call: &Pending) -> Route {
        let prepared = self
            .prepared
            .answer(&call.name, &call.args, call.schema.as_ref())
            .filter(|_| call.callee != Callee::Model);
        let fault = match (prepared, call.callee) {
            (Some(Ok(result)), _)
                if let Err(reason) = typed::check(&result, call.schema.as_ref()) =>
            {
                Some(format!(
                    "the prepared result of `{}` does not fit its schema: {reason}",
                    call.name
                ))
            }
            (Some(outcome), _) => return Route::Answer(outcome),
            (None, Callee::Model | Callee::Reader) => return Route::Make,
            (None, Callee::Writer) if self.is_live => return Route::Make,
            (None, Callee::Writer | Callee::Host | Callee::Keyboard) => None,
        };
        let mut args = call.args.clone();
        for name in call
            .hidden
            .iter()
            .chain(self.calls.get(&call.name).into_iter().flat_map(|own| &own.private))
        {
            if let Some(value) = args.get_mut(name) {
                *value = "<private>".into();
            }
        }
        Route::Ask(Box::new(Question {
            ticket: call.ticket,
            name: call.name.clone(),
            args,
            schema: call.schema.clone(),
            blank: call.schema.as_ref().map(typed::blank),
            wants_line: call.callee == Callee::Keyboard,
            is_held_back: call.callee == Callee::Writer && !self.is_live,
            fault,
        }))
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "nothing".to_owned() } else { names.join(", ") }
}

impl Question {
    /// The result that the person has typed.
    pub(crate) fn read(&self, text: &str) -> Result<Json, String> {
        if self.wants_line { Ok(text.into()) } else { typed::read_json(text, self.schema.as_ref()) }
    }
}
