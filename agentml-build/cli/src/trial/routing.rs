//! Where each call's result comes from: a prepared one, the real thing, or the person.

use std::collections::HashMap;
use std::path::Path;

use agentml_build::__private::TrialProgram;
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
    /// By the function that takes them.
    private_args: HashMap<String, Vec<String>>,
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
        let is_unknown = |name: &&str| !program.calls.contains_key(*name) && !name.contains("://");
        if let Some((name, file)) = prepared.names().find(is_unknown).zip(file) {
            let mut known: Vec<_> = program.calls.keys().map(|name| format!("`{name}`")).collect();
            known.sort();
            let known = if known.is_empty() { "nothing".to_owned() } else { known.join(", ") };
            bail!("{} has results for `{name}`, but the agent calls {known}", file.display());
        }
        Ok(Self { prepared, is_live, private_args: program.calls.clone() })
    }

    pub(super) fn route(&self, call: &Pending) -> Route {
        let prepared =
            self.prepared.answer(&call.name, &call.args).filter(|_| call.callee != Callee::Model);
        let fault = match (prepared, call.callee) {
            (Some(Ok(result)), _)
                if let Err(reason) = typed::check(result, call.schema.as_ref()) =>
            {
                Some(format!(
                    "the prepared result of `{}` does not fit its schema: {reason}",
                    call.name
                ))
            }
            (Some(outcome), _) => return Route::Answer(outcome.clone()),
            (None, Callee::Model | Callee::Reader) => return Route::Make,
            (None, Callee::Writer) if self.is_live => return Route::Make,
            (None, Callee::Writer | Callee::Host | Callee::Keyboard) => None,
        };
        let mut args = call.args.clone();
        for name in
            call.hidden.iter().chain(self.private_args.get(&call.name).into_iter().flatten())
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

impl Question {
    /// The result that the person has typed.
    pub(crate) fn read(&self, text: &str) -> Result<Json, String> {
        if self.wants_line { Ok(text.into()) } else { typed::read_json(text, self.schema.as_ref()) }
    }
}
