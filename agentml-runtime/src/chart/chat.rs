//! The tables of a chart's chats and their tools.
#![expect(missing_docs, reason = "only generated code names these fields")]

use std::fmt;
use std::time::Duration;

use serde_json::Value as Json;

use super::program::{Expr, Generate, Invoke, Piece, Service, Store, Test};
use super::table::{EventId, StateId, Tables, TransitionId, VariableId};
use crate::value::mask::without_values;
use crate::value::schema::Schema;

pub struct Chat {
    pub id: &'static str,
    /// What updates call it: its id, which in a child follows the child's name and a slash.
    pub label: &'static str,
    pub state: StateId,
    /// Its model and its prompt.
    pub generate: Generate,
    pub system: &'static str,
    /// The role of the person in it, and the event of their messages.
    pub person: Option<(&'static str, EventId)>,
    /// The transitions on which a message fills a private variable, and so stays out of the transcript.
    pub withholding: &'static [TransitionId],
    pub shows: &'static [VariableId],
    pub instructions: &'static [(StateId, &'static str)],
    pub max_calls: u32,
    pub window: u32,
    /// All that the model can ever call.
    pub definitions: &'static [ToolDefinition],
    pub tools: &'static [Tool],
    pub events: &'static [ModelEvent],
    /// Whether something that the model writes fills a private variable.
    pub writes_private: bool,
    /// There is none unless a chart has `trusted` or calls `Untainted()`. With none, the chat counts as tainted.
    pub exposure: Option<Exposure>,
    pub line: u32,
}

/// What can bring untrusted text into a chat, besides attachments and what is marked where it stands.
pub struct Exposure {
    pub prompt: bool,
    /// Messages and denials.
    pub events: &'static [EventId],
    pub shows: &'static [VariableId],
    /// The transitions whose `rs:reason` can.
    pub reasons: &'static [TransitionId],
}

/// A tool as a model sees it.
pub struct ToolDefinition {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub description: &'static str,
    #[doc(hidden)]
    pub schema: &'static Schema,
}

impl ToolDefinition {
    /// The name by which it is called.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it is for.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// The JSON Schema of its arguments, without those that the chart supplies.
    pub fn schema(&self) -> &'static Json {
        self.schema.json()
    }
}

impl fmt::Debug for ToolDefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A transition from the model, which a chat offers as the tool `name`.
pub struct ModelEvent {
    pub name: &'static str,
    pub transition: TransitionId,
    pub event: EventId,
    pub schema: Option<&'static Schema>,
}

pub struct Tool {
    pub name: &'static str,
    pub state: StateId,
    pub callee: Callee,
    /// Where `_args` is kept while the tool's expressions run.
    pub args: Store,
    /// Its lets and checks, in order.
    pub conditions: &'static [Condition],
    pub approvals: &'static [Approve],
    /// The transition on its result.
    pub transition: TransitionId,
    pub tell: Option<Expr>,
    /// Whether what the model is told of its result can hold untrusted text.
    pub taints: bool,
    pub is_readonly: bool,
    /// Whether one of the arguments that the model writes fills a private variable.
    pub has_private_args: bool,
}

/// What a tool or a let calls.
pub struct Callee {
    pub invoke: Invoke,
    pub private_params: &'static [&'static str],
    /// The schema of its arguments, which the params that it names must fit too.
    pub arguments: Option<&'static Schema>,
    pub result: Option<&'static Schema>,
    /// Whether its errors can hold untrusted text.
    pub taints: bool,
}

pub enum Condition {
    Let { name: &'static str, store: Store, value: LetValue },
    Check { test: Test, reason: &'static [Piece], taints: bool },
}

pub enum LetValue {
    Computed(Expr),
    Fetched(&'static Callee),
}

pub struct Approve {
    pub by: &'static [&'static str],
    pub unless: Option<Test>,
    pub ask: &'static [Piece],
    pub on: Option<Test>,
    pub expires: Option<Duration>,
}

impl Chat {
    /// What a front end may show of the arguments with which the model has called `name`.
    pub(crate) fn shown_arguments(&self, tables: &Tables, name: &str, args: &Json) -> Json {
        // A name that is no tool's may be a slip for any tool's.
        let is_unknown = self.definitions.iter().all(|own| own.name != name);
        let may_mean = |own: &str| is_unknown || own == name;
        let is_private = self.tools.iter().any(|own| may_mean(own.name) && own.has_private_args)
            || self.events.iter().any(|own| may_mean(own.name) && tables.event(own.event).private);
        if is_private { without_values(args) } else { args.clone() }
    }

    /// The role of the person in it.
    pub(crate) fn with(&self) -> Option<&'static str> {
        self.person.map(|(role, _)| role)
    }

    /// Whether a front end may show what its model says. Words that are addressed to a person are no secret.
    pub(crate) fn shows_text(&self) -> bool {
        self.with().is_some() || !self.writes_private
    }

    pub(crate) fn is_exposed_by(&self, test: impl FnOnce(&Exposure) -> bool) -> bool {
        self.exposure.as_ref().is_some_and(test)
    }

    /// Whether the person in the chat is among those who can give this approval.
    pub(crate) fn asks_its_person(&self, by: &[impl AsRef<str>]) -> bool {
        self.person.is_some_and(|(role, _)| by.iter().any(|own| own.as_ref() == role))
    }
}

impl Tool {
    /// Whether it can be told that a call is one that it has had before.
    pub(crate) fn takes_key(&self) -> bool {
        matches!(self.callee.invoke.service, Service::Host(_))
    }

    pub(crate) fn lets(&self) -> impl Iterator<Item = (&'static str, Store, &'static LetValue)> {
        self.conditions.iter().filter_map(|condition| match condition {
            Condition::Let { name, store, value } => Some((*name, *store, value)),
            Condition::Check { .. } => None,
        })
    }

    /// What it calls itself, and then what each of its lets calls, with that let's name.
    pub(crate) fn callees(
        &'static self,
    ) -> impl Iterator<Item = (Option<&'static str>, &'static Callee)> {
        let fetched = self.lets().filter_map(|(name, _, value)| match value {
            LetValue::Fetched(callee) => Some((Some(name), *callee)),
            LetValue::Computed(_) => None,
        });
        std::iter::once((None, &self.callee)).chain(fetched)
    }
}
