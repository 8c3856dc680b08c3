//! Where each call's result comes from: a prepared one, the real thing, or the person.

use std::collections::BTreeMap;

use agentml_runtime::__private::trial::{Callee, Pending, Ticket};
use serde::Serialize;
use serde_json::Value as Json;

use super::prepared::Prepared;
use super::typed;

#[derive(Default)]
pub struct Routing {
    pub prepared: Prepared,
    /// Whether the calls of built-in namespaces that may change something are made.
    pub is_live: bool,
    /// For each host function, the arguments that a question must not show, besides those that its call names.
    pub private_arguments: BTreeMap<String, Vec<String>>,
}

pub(super) enum Route {
    Make,
    Answer(Result<Json, String>),
    Ask(Box<Question>),
}

/// A call whose result the person gives.
#[derive(Debug, Clone, Serialize)]
pub struct Question {
    pub ticket: Ticket,
    pub name: String,
    /// Without private values.
    pub args: Json,
    /// The names of the arguments that `args` masks.
    #[serde(skip)]
    pub hidden: Vec<String>,
    #[serde(skip)]
    pub schema: Option<Json>,
    /// A result of the right form, to be filled in.
    pub blank: Option<Json>,
    /// Whether it asks for a line of standard input.
    pub wants_line: bool,
    /// Whether it would have been made under `--live`.
    pub is_held_back: bool,
    /// What is wrong with its prepared result.
    pub fault: Option<String>,
}

impl Routing {
    pub(super) fn route(&self, call: &Pending, has_host: bool) -> Route {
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
            (None, Callee::Host) if has_host => return Route::Make,
            (None, Callee::Writer | Callee::Host | Callee::Fetcher | Callee::Keyboard) => None,
        };
        let mut args = call.args.clone();
        let private = self.private_arguments.get(&call.name).into_iter().flatten();
        let hidden: Vec<_> = call.hidden.iter().chain(private).cloned().collect();
        for name in &hidden {
            if let Some(value) = args.get_mut(name) {
                *value = "<private>".into();
            }
        }
        Route::Ask(Box::new(Question {
            ticket: call.ticket,
            name: call.name.clone(),
            args,
            hidden,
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
    pub fn read(&self, text: &str) -> Result<Json, String> {
        if self.wants_line { Ok(text.into()) } else { typed::read_json(text, self.schema.as_ref()) }
    }
}
