//! What the APIs have in common: a request as a call, and an answer as a reply.

use std::sync::Arc;

use serde_json::Value as Json;

use super::plan::{Plan, Tool};
use super::{HttpModel, Offering};
use crate::protocol::{ModelError, ModelErrorKind, Repair, Reply, Request, Usage, json_in};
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
    fn path(&self, call: &Call<'_>) -> Vec<String>;
    /// The field of the body that holds the conversation.
    fn turns(&self, call: &Call<'_>) -> (&'static str, Vec<Json>);
    /// The other fields. They are kept in the call's plan, so they read only what that depends on.
    fn settings(&self, call: &Call<'_>) -> Json;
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
    /// Each with the words by which an error names it.
    pub(super) const NAMED: [(Self, &str); 4] = [
        (Self::ForcedTool, "tool_choice"),
        (Self::Temperature, "temperature"),
        (Self::CacheBreakpoint, "prompt_cache"),
        (Self::EncryptedReasoning, "encrypted"),
    ];
}

pub(super) struct Call<'a> {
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
    /// The first tool call's name and arguments. Any others are answered in a repair, and never fire.
    pub(super) tool_call: Option<(String, Json)>,
    /// The model's turn as it must be sent back.
    pub(super) turn: Json,
    pub(super) usage: Usage,
    pub(super) stop: Stop,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        settings: &'a HttpModel,
        request: &'a Request,
        is_streamed: bool,
    ) -> Result<Self, ModelError> {
        let unnamed = || {
            ModelError::new(
                ModelErrorKind::Unsupported,
                "no model is named: set `model` on `generate`, or AGENTML_MODEL",
            )
        };
        let model = settings.model.as_ref().or(request.model.as_ref()).ok_or_else(unnamed)?;
        let refused = settings.server.refused(settings.api, model);
        let plan = Plan::of(settings, request, model, is_streamed, &refused);
        Ok(Self { client: settings, request, model, plan, is_streamed, refused })
    }

    pub(super) fn leave_out(&mut self, extras: &[Extra]) {
        let known = &self.refused;
        let all = Extra::NAMED.iter().map(|(extra, _)| *extra);
        self.refused = all.filter(|it| known.contains(it) || extras.contains(it)).collect();
        self.plan =
            Plan::of(self.client, self.request, self.model, self.is_streamed, &self.refused);
    }

    pub(super) fn tools(&self) -> &[Tool] {
        &self.plan.tools
    }

    pub(super) fn format(&self) -> Option<&StrictSchema> {
        self.plan.format.as_ref()
    }

    pub(super) fn body(&self) -> Vec<u8> {
        let wire = self.client.api.wire();
        let (settings, (key, turns)) =
            (self.plan.settings.get_or_init(|| wire.settings(self).to_string()), wire.turns(self));
        let mut body = Vec::with_capacity(settings.len() + 2 * self.request.prefix.len());
        let fields = settings.strip_suffix('}').expect("the settings are an object");
        [fields, ",\"", key, "\":"].iter().for_each(|text| body.extend_from_slice(text.as_bytes()));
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

    /// The turn of a repair, if this API made it.
    pub(super) fn native<'r>(&self, repair: &'r Repair) -> Option<&'r Json> {
        repair.native.as_ref()?.get(format!("{:?}", self.client.api)).filter(|turn| !turn.is_null())
    }

    /// `quote` makes a server's words safe to show.
    pub(super) fn reply(
        &self,
        answer: Answer,
        quote: impl Fn(&str) -> String,
    ) -> Result<Reply, ModelError> {
        let Answer { text, tool_call, turn, usage, stop } = answer;
        let fail = |kind, message: String| Err(ModelError::new(kind, message).with_usage(usage));
        let text = match (stop, tool_call.filter(|_| !self.request.offered().is_empty())) {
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
            (Stop::Done, Some((name, arguments))) => self.event_of(&name, arguments),
            (Stop::Done, None) if text.trim().is_empty() => {
                return fail(ModelErrorKind::Empty, "the reply has no text".into());
            }
            (Stop::Done, None) => match self.format() {
                Some(format) => format.restore(text),
                None => text,
            },
        };
        Ok(Reply {
            text,
            usage,
            native: Some(Json::from_iter([(format!("{:?}", self.client.api), turn)])),
        })
    }

    /// A tool call as the reply that it stands for. One that is wrong stays wrong, for the machine to send back.
    fn event_of(&self, name: &str, arguments: Json) -> String {
        let arguments = match arguments {
            Json::String(text) if text.trim().is_empty() => Json::Null,
            Json::String(text) => match json_in(&text) {
                Ok(json) => json,
                Err(_) => return text,
            },
            json => json,
        };
        match self.tools().iter().find(|tool| tool.name == name) {
            Some(tool) => Reply::event(tool.event, tool.schema.restore_json(arguments)).text,
            None => Reply::event(name, arguments).text,
        }
    }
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

/// Every schema in a strict one, each with the number of objects that it is or lies in.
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
