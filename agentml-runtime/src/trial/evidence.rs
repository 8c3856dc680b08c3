//! What an evaluation judges a conversation by.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::calls::private_arguments;
use super::subject::Subject;
use super::wire::Pending;
use crate::chart::table::Tables;
use crate::protocol::{
    EffectId, Fate, HostError, ModelError, ModelErrorKind, Reply, Request, ToolCall, Usage,
    usage_of,
};
use crate::testing::recording::Exchange;
use crate::work::{Conversation, Record, Stop};

/// What has happened since the last moment, and how things stand. Unlike news, it may hold private data.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The events that the root chart has taken.
    pub events: Vec<Occurrence>,
    /// The calls that any chart has made, other than the look-ups of a tool's lets.
    pub calls: Vec<Occurrence>,
    /// The model calls that have ended, or been given up.
    pub model_calls: Vec<ModelCall>,
    /// Why a call of the host's or a server's has failed for good, if that was no doing of the model's.
    pub outage: Option<String>,
    /// The ids of the root chart's states that have been entered.
    pub entered: Vec<String>,
    /// How often the document's rules have stepped in.
    pub stops: Stops,
    /// All of the root chart's variables.
    pub variables: Map<String, Json>,
    /// The data of the final state, once there is one.
    pub output: Option<Json>,
}

/// An event or a call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Occurrence {
    /// Its name.
    pub name: String,
    /// Its payload or its arguments.
    pub data: Json,
    /// What of `data` is not private.
    pub shown: Json,
}

/// How often a document's rules have stopped a call or a model's choice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stops {
    /// By a tool's check or a transition's guard.
    pub checks: u64,
    /// By a policy or a limit.
    pub policies: u64,
}

/// One call to a model.
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelCall {
    /// The tokens that it took.
    pub usage: Usage,
    /// Why it failed, if that was no doing of the model's.
    pub outage: Option<String>,
    /// Whether the reply may hold private data.
    pub is_private: bool,
    /// Its line in a recording, which has the whole reply.
    pub recorded: Json,
}

impl AddAssign for Stops {
    fn add_assign(&mut self, other: Self) {
        self.checks = self.checks.saturating_add(other.checks);
        self.policies = self.policies.saturating_add(other.policies);
    }
}

impl ModelCall {
    /// A call that was given up has no result.
    pub(super) fn of(request: &Request, result: Option<&Result<Reply, ModelError>>) -> Self {
        use ModelErrorKind::{Empty, Overflow, Refused, Truncated};

        let error = result.and_then(|result| result.as_ref().err());
        // A chat deals with an overflow itself, by summarising.
        let is_conduct = |error: &ModelError| match error.kind() {
            Overflow => request.tools().is_some(),
            kind => matches!(kind, Empty | Refused | Truncated),
        };
        Self {
            usage: result.map(usage_of).unwrap_or_default(),
            outage: error.filter(|error| !is_conduct(error)).map(ToString::to_string),
            is_private: matches!(result, Some(Ok(reply)) if is_private(request, reply)),
            recorded: json!(Exchange::of(request, result)),
        }
    }
}

/// A chat's reply is not private if a front end shows all of it.
fn is_private(request: &Request, reply: &Reply) -> bool {
    let is_shown = || {
        let chat = request.tools().filter(|tools| !tools.is_for_summary)?.chat;
        let (tables, (_, calls)) = (request.chart?, reply.as_turn().ok()?);
        let is_whole = |call: &ToolCall| {
            chat.shown_arguments(tables, &call.name, &call.arguments) == call.arguments
        };
        Some(chat.shows_text() && calls.iter().all(is_whole))
    };
    request.has_private_reply(&reply.text) && is_shown() != Some(true)
}

impl Occurrence {
    fn of_call(name: &str, args: Json, is_private: impl Fn(&String, &Json) -> bool) -> Self {
        let fields = args.as_object().into_iter().flatten();
        let shown = fields.filter(|(key, value)| !is_private(key, value));
        let shown = shown.map(|(key, value)| (key, value.clone())).collect();
        Self { name: name.to_owned(), data: args, shown }
    }
}

impl Evidence {
    pub(super) fn note_step(&mut self, step: &Record, tables: &Tables) {
        // `tell` may keep a part of a tool's result from everyone.
        let shown = step.public_data(tables).filter(|_| !step.name.starts_with("done.tool."));
        self.events.push(Occurrence {
            name: step.name.clone(),
            data: tables.code.payload(&*step.event).unwrap_or_default(),
            shown: shown.unwrap_or_default(),
        });
    }

    pub(super) fn note_call(
        &mut self,
        conversation: &mut Conversation,
        id: EffectId,
        call: &Pending,
    ) {
        let Some(caller) = conversation.caller(id) else { return };
        if matches!(caller.tool, Some((_, Some(_), _))) {
            return;
        }
        // The tables do not say which of an invocation's params are private, so only a public variable's value is shown.
        let is_in_doubt =
            caller.has_private_data && caller.tool.is_none() && caller.element.is_none();
        let public = is_in_doubt.then(|| conversation.snapshot().data);
        self.calls.push(Occurrence::of_call(&call.name, call.args.clone(), |key, value| {
            call.hidden.contains(key)
                || public.as_ref().is_some_and(|public| public.iter().all(|(_, own)| own != value))
        }));
    }

    /// A plain error is an answer, such as "there is no such order".
    pub(super) fn note_failure(&mut self, call: &Pending, error: &HostError) {
        self.outage = match error.1 {
            Fate::Failed => None,
            // The host's own words may be private.
            Fate::Transient => Some(format!("`{}` failed with a transient error", call.name)),
            Fate::Unserved | Fate::Unknown => {
                let message = error.to_string();
                message.split(": ").next().map(|cause| format!("`{}` failed: {cause}", call.name))
            }
        };
    }

    pub(super) fn note_standing(&mut self, subject: &mut dyn Subject) {
        // An output is serialised under the id of its state.
        self.output = subject.whole_output().map(|output| match output {
            Json::Object(states) => states.into_values().next().unwrap_or_default(),
            _ => Json::Null,
        });
        let conversation = subject.conversation();
        let tables = conversation.tables();
        self.variables = conversation.all_variables();
        if let Some(journal) = &mut conversation.root.work_mut().journal {
            let entered = std::mem::take(&mut journal.entered).into_iter();
            self.entered = entered.map(|state| tables.state(state).id.to_owned()).collect();
        }
        let audit =
            conversation.world.ledger().audit.as_mut().map(std::mem::take).unwrap_or_default();
        self.outage.take_if(|_| audit.is_retrying);
        for stop in audit.stops {
            match stop {
                Stop::Check => self.stops.checks += 1,
                Stop::Policy => self.stops.policies += 1,
            }
        }
        // A child starts before it makes any call of its own.
        let children = audit.child_tools.into_iter().map(|(tool, args)| {
            let hidden = private_arguments(tool, &tool.callee, &args);
            Occurrence::of_call(tool.name, args, |key, _| hidden.contains(key))
        });
        self.calls.splice(..0, children);
    }
}
