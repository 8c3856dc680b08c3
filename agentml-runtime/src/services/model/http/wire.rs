//! What the APIs have in common: a request as a call, and an answer as a reply.

use std::sync::Arc;

use serde_json::Value as Json;

use super::plan::{Plan, Tool};
use super::{HttpModel, Offering};
use crate::protocol::{ModelError, ModelErrorKind, Reply, Request, ToolCall, Turn, Usage, json_in};
use crate::services::model::StrictSchema;
use crate::services::model::strict::Subset;

/// One API's format.
pub(super) trait Wire: Sync {
    /// Its `gen_ai.provider.name`.
    fn provider(&self) -> &'static str;
    fn default_base(&self) -> &'static str;
    fn default_offering(&self) -> Offering;
    fn subset(&self) -> Subset;
    /// The segments after the base URL.
    fn path(&self, call: &ApiCall<'_>) -> Vec<String>;
    /// The body's fields, other than its list of turns. They are kept in the call's plan, so they may read
    /// only what that depends on.
    fn settings(&self, call: &ApiCall<'_>) -> Json;
    /// The name of the body's list of turns.
    fn turns_field(&self) -> &'static str;
    /// The system text as the first item of that list, or `None` if the settings hold it.
    fn system_message(&self, call: &ApiCall<'_>) -> Option<Json>;
    /// Appends a turn to that list.
    fn encode(&self, turn: &Turn<'_>, list: &mut Vec<Json>);
    /// The tool calls in an [`Answer::turn`].
    fn calls(&self, turn: &Json) -> Vec<ToolCall>;
    /// Reads a whole response, unless it is not of this API.
    fn read(&self, response: &Json) -> Option<Answer>;
    /// Reads one event of a stream. Its text is only what is new, and its usage all that is known so far.
    fn read_event(&self, event: &Json) -> Answer;

    /// The header for the key, unless that is a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }
}

/// A part of a request that only some models take. One that is refused is left out from then on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Extra {
    ForcedTool,
    Temperature,
    CacheBreakpoint,
    EncryptedReasoning,
}

impl Extra {
    /// Every extra, with the text that a server's error has when it refuses that one.
    pub(super) const NAMED: [(Self, &str); 4] = [
        (Self::ForcedTool, "tool_choice"),
        (Self::Temperature, "temperature"),
        (Self::CacheBreakpoint, "prompt_cache"),
        (Self::EncryptedReasoning, "encrypted"),
    ];
}

/// A request on its way to one model.
pub(super) struct ApiCall<'a> {
    client: &'a HttpModel,
    pub(super) request: &'a Request,
    pub(super) model: &'a str,
    plan: Arc<Plan>,
    pub(super) is_streamed: bool,
    pub(super) refused: Vec<Extra>,
}

/// Why a model stopped.
#[derive(Default, PartialEq)]
pub(super) enum Stop {
    /// A stream has not ended yet.
    #[default]
    Unfinished,
    Done,
    Refused(String),
    Truncated,
    /// The server could not make a valid tool call or value of what the model wrote.
    Malformed(String),
    Failed(String),
}

#[derive(Default)]
pub(super) struct Answer {
    pub(super) text: String,
    /// The model's turn as it must be sent back, with any tool calls.
    pub(super) turn: Json,
    pub(super) usage: Usage,
    pub(super) stop: Stop,
}

impl<'a> ApiCall<'a> {
    pub(super) fn new(
        client: &'a HttpModel,
        request: &'a Request,
        is_streamed: bool,
    ) -> Result<Self, ModelError> {
        let unnamed = || {
            ModelError::new(
                ModelErrorKind::Unsupported,
                "no model is named: set `model` on `generate`, or AGENTML_MODEL",
            )
        };
        let model = client.model.as_ref().or(request.model.as_ref()).ok_or_else(unnamed)?;
        let refused = client.server.refused(client.api, model);
        let plan = client.server.plans.get(client, request, model, is_streamed, &refused);
        Ok(Self { client, request, model, plan, is_streamed, refused })
    }

    pub(super) fn leave_out(&mut self, extras: &[Extra]) {
        let known = &self.refused;
        let all = Extra::NAMED.iter().map(|(extra, _)| *extra);
        self.refused =
            all.filter(|extra| known.contains(extra) || extras.contains(extra)).collect();
        self.plan = self.client.server.plans.get(
            self.client,
            self.request,
            self.model,
            self.is_streamed,
            &self.refused,
        );
    }

    pub(super) fn tools(&self) -> &[Tool] {
        &self.plan.tools
    }

    pub(super) fn format(&self) -> Option<&StrictSchema> {
        self.plan.format.as_ref()
    }

    pub(super) fn body(&self) -> Vec<u8> {
        let wire = self.client.api.wire();
        let settings = self.plan.settings.get_or_init(|| wire.settings(self).to_string());
        let mut turns = Vec::from_iter(wire.system_message(self));
        for turn in self.request.turns(|native| self.read_native(native)) {
            wire.encode(&turn, &mut turns);
        }
        let mut body = Vec::with_capacity(settings.len() + 2 * self.request.prefix.len());
        let fields = settings.strip_suffix('}').expect("the settings are an object");
        for text in [fields, ",\"", wire.turns_field(), "\":"] {
            body.extend_from_slice(text.as_bytes());
        }
        serde_json::to_writer(&mut body, &turns).expect("a vector takes any JSON");
        body.push(b'}');
        body
    }

    pub(super) fn may_use(&self, extra: Extra) -> bool {
        !self.refused.contains(&extra)
    }

    pub(super) fn temperature(&self) -> Option<f64> {
        self.request.temperature.filter(|_| self.may_use(Extra::Temperature))
    }

    pub(super) fn offered_tools(&self) -> Vec<&str> {
        self.tools().iter().filter(|tool| tool.is_offered).map(|tool| &*tool.name).collect()
    }

    /// The key of this API's turn in a [`Reply::native`]. Checkpoints hold it, so it cannot change.
    fn native_key(&self) -> String {
        format!("{:?}", self.client.api)
    }

    /// The turn in a [`Reply::native`] and its calls, if this API made it.
    fn read_native<'n>(&self, native: &'n Json) -> Option<(&'n Json, Vec<ToolCall>)> {
        let turn = native.get(self.native_key()).filter(|turn| !turn.is_null())?;
        Some((turn, self.client.api.wire().calls(turn)))
    }

    /// `quote` makes a server's words safe to show.
    pub(super) fn reply(
        &self,
        answer: Answer,
        quote: impl Fn(&str) -> String,
    ) -> Result<Reply, ModelError> {
        let Answer { text, turn, usage, stop } = answer;
        let calls = self.client.api.wire().calls(&turn);
        let fail = |kind, message: String| Err(ModelError::new(kind, message).with_usage(usage));
        // Only the first call can fire an event.
        let text = match (stop, calls.first().filter(|_| !self.request.offered().is_empty())) {
            (Stop::Refused(why), _) => {
                return fail(
                    ModelErrorKind::Refused,
                    format!("the model refused: {}", quote(&why)),
                );
            }
            (Stop::Truncated, _) => {
                return fail(
                    ModelErrorKind::Truncated,
                    "the reply ran into the limit on its tokens".into(),
                );
            }
            (Stop::Unfinished, _) => {
                return fail(
                    ModelErrorKind::Stream,
                    "the stream ended before the reply did".into(),
                );
            }
            (Stop::Failed(why), _) => {
                let kind = if self.is_streamed {
                    ModelErrorKind::Stream
                } else {
                    ModelErrorKind::Transport
                };
                return fail(
                    kind,
                    format!("the server failed in the middle of the reply: {}", quote(&why)),
                );
            }
            (Stop::Malformed(why), _) if self.request.offered().is_empty() => {
                return fail(
                    ModelErrorKind::Empty,
                    format!("the reply was dropped: {}", quote(&why)),
                );
            }
            // This is no event, so it goes back for repair.
            (Stop::Malformed(why), _) => {
                return Ok(
                    Reply::new(format!("(a malformed reply: {})", quote(&why))).with_usage(usage)
                );
            }
            (Stop::Done, Some(call)) => self.event_of(call),
            (Stop::Done, None) if text.trim().is_empty() => {
                return fail(ModelErrorKind::Empty, "the reply has no text".into());
            }
            (Stop::Done, None) => match self.format() {
                Some(format) => format.restore(text),
                None => text,
            },
        };
        let native = Some(Json::from_iter([(self.native_key(), turn)]));
        Ok(Reply { text, calls, usage, native })
    }

    /// The text of the event that a call stands for. A faulty call is passed on, so that the machine repairs it.
    fn event_of(&self, ToolCall { name, arguments, .. }: &ToolCall) -> String {
        let arguments = match arguments.clone() {
            Json::String(text) if text.trim().is_empty() => Json::Null,
            Json::String(text) => match json_in(&text) {
                Ok(json) => json,
                Err(_) => return text,
            },
            json => json,
        };
        match self.tools().iter().find(|tool| tool.name == *name) {
            Some(tool) => Reply::event(tool.event, tool.schema.restore_json(arguments)).text,
            None => Reply::event(name, arguments).text,
        }
    }
}

/// Reads a call whose arguments are an object, or the text of one.
pub(super) fn tool_call(id: &Json, name: &Json, arguments: &Json) -> ToolCall {
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    ToolCall {
        id: id.as_str().map(str::to_owned),
        name: text(name),
        arguments: parsed.map_or_else(|| arguments.clone(), Json::Object),
    }
}

/// A call's arguments, for an API that takes nothing but an object.
pub(super) fn arguments_object(call: &ToolCall) -> Json {
    Json::Object(call.arguments.as_object().cloned().unwrap_or_default())
}

/// A call's arguments, for an API that takes them as text.
pub(super) fn arguments_text(call: &ToolCall) -> String {
    call.arguments.as_str().map_or_else(|| call.arguments.to_string(), str::to_owned)
}

/// An object of the fields that have a value.
pub(super) fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    let has_value = |value: &Json| match value {
        Json::Array(items) => !items.is_empty(),
        Json::Object(fields) => !fields.is_empty(),
        other => !other.is_null(),
    };
    fields.into_iter().filter(|(_, value)| has_value(value)).collect()
}

pub(super) fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

pub(super) fn text(value: &Json) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn count(value: &Json) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The message of an `error`, which may be an object or plain text.
pub(super) fn failure(response: &Json) -> Option<Stop> {
    let error = response.get("error").filter(|error| !error.is_null())?;
    Some(Stop::Failed(
        error["message"]
            .as_str()
            .or(error.as_str())
            .map_or_else(|| error.to_string(), str::to_owned),
    ))
}

/// A strict schema and all of its subschemas, each with its depth in nested objects. The root's is 1.
pub(super) fn parts(schema: &Json) -> Vec<(&Json, usize)> {
    let (mut all, mut next) = (vec![(schema, 1)], 0);
    while let Some(&(part, depth)) = all.get(next) {
        let named = ["properties", "$defs"]
            .into_iter()
            .filter_map(|key| part[key].as_object())
            .flat_map(|named| named.values());
        all.extend(
            named
                .map(|inner| (inner, depth + 1))
                .chain(items(&part["anyOf"]).chain(part.get("items")).map(|inner| (inner, depth))),
        );
        next += 1;
    }
    all
}
