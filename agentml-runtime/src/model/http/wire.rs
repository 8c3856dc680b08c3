//! What the APIs have in common: a request as a call, and an answer as a reply.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::{Api, HttpModel, Offering};
use crate::model::strict::Subset;
use crate::model::{
    Expects, ModelError, ModelErrorKind, Offer, Repair, Reply, Request, StrictSchema, Usage,
    json_in,
};

/// Leaves room for a number within the 64 characters that OpenAI and Anthropic allow.
const MAX_TOOL_NAME: usize = 56;

/// One API's format.
pub(super) trait Wire: Sync {
    /// Its `gen_ai.provider.name`.
    fn provider(&self) -> &'static str;
    fn default_base(&self) -> &'static str;
    fn default_offering(&self) -> Offering;
    fn subset(&self) -> Subset;
    /// The segments after the base URL.
    fn path(&self, call: &Call<'_>) -> Vec<String>;
    fn body(&self, call: &Call<'_>) -> Json;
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
    api: Api,
    pub(super) request: &'a Request,
    pub(super) model: &'a str,
    /// The same in every request of a chart, since providers cache them as part of the prefix.
    pub(super) tools: Vec<Tool>,
    pub(super) format: Option<StrictSchema>,
    pub(super) is_streamed: bool,
    pub(super) refused: HashSet<Extra>,
}

pub(super) struct Tool {
    pub(super) name: String,
    pub(super) event: &'static str,
    pub(super) schema: StrictSchema,
    pub(super) is_offered: bool,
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
        let (subset, events) = (settings.api.wire().subset(), request.chart_events());
        let format = match (&request.expects, settings.offering) {
            (Expects::Value(value), _) => Some(StrictSchema::of_value(value.json(), subset)),
            (Expects::Event(_), Offering::ChartSchema) => {
                Some(StrictSchema::of_events(&events, subset))
            }
            (Expects::Event(offers), Offering::StateSchema) => {
                Some(StrictSchema::of_events(offers, subset))
            }
            (Expects::Event(_), Offering::Tools) | (Expects::Text, _) => None,
        };
        let tools = if settings.offering == Offering::Tools {
            tools(&events, request.offered(), subset)
        } else {
            Vec::new()
        };
        // Only hosted APIs need an object at the root.
        let format = format
            .map(|schema| if settings.api == Api::Ollama { schema } else { schema.in_object() });
        Ok(Self {
            api: settings.api,
            request,
            model,
            tools,
            format,
            is_streamed,
            refused: HashSet::new(),
        })
    }

    pub(super) fn may_use(&self, extra: Extra) -> bool {
        !self.refused.contains(&extra)
    }

    pub(super) fn temperature(&self) -> Option<f64> {
        self.request.temperature.filter(|_| self.may_use(Extra::Temperature))
    }

    pub(super) fn offered_tools(&self) -> Vec<&str> {
        self.tools.iter().filter(|tool| tool.is_offered).map(|tool| &*tool.name).collect()
    }

    /// The turn of a repair, if this API made it.
    pub(super) fn native<'r>(&self, repair: &'r Repair) -> Option<&'r Json> {
        repair.native.as_ref()?.get(format!("{:?}", self.api)).filter(|turn| !turn.is_null())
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
            (Stop::Done, None) => match &self.format {
                Some(format) => format.restore(text),
                None => text,
            },
        };
        Ok(Reply { text, usage, native: Some(json!({format!("{:?}", self.api): turn})) })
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
        match self.tools.iter().find(|tool| tool.name == name) {
            Some(tool) => Reply::event(tool.event, tool.schema.restore_json(arguments)).text,
            None => Reply::event(name, arguments).text,
        }
    }
}

impl Tool {
    /// The prefix has the event's meaning and constraints, so they are not paid for twice.
    pub(super) fn description(&self) -> String {
        format!("The event {}", self.event)
    }
}

fn tools(events: &[Offer], offered: &[Offer], subset: Subset) -> Vec<Tool> {
    let legal = |event: &Offer| {
        let name: String = event
            .name()
            .chars()
            .map(|it| if it.is_ascii_alphanumeric() { it } else { '_' })
            .take(MAX_TOOL_NAME)
            .collect();
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            format!("_{name}")
        } else {
            name
        }
    };
    // An event whose name is legal keeps it, so no tool has another event's name.
    let mut taken: HashSet<_> = events.iter().map(|event| event.name().to_owned()).collect();
    let tool = |event: &Offer| {
        let plain = legal(event);
        let numbered = (2..).map(|number| format!("{plain}_{number}"));
        let name = std::iter::once(plain.clone())
            .chain(numbered)
            .find(|name| name == event.name() || taken.insert(name.clone()));
        Tool {
            name: name.unwrap_or_default(),
            event: event.name(),
            schema: StrictSchema::of_data(event, subset).in_object(),
            is_offered: offered.iter().any(|offer| offer.name() == event.name()),
        }
    };
    events.iter().map(tool).collect()
}

/// An object of the fields that have a value.
pub(super) fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    let has_value = |value: &Json| !value.is_null() && *value != json!([]) && *value != json!({});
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
