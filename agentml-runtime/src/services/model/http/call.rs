//! A request on its way to one model, and its answer as a reply.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value as Json;

use super::answer::{Answer, Stop};
use super::effort::Effort;
use super::extra::Extra;
use super::failure::words_of;
use super::plan::{Plan, Tool};
use super::server::Scope;
use super::{Api, HttpModel};
use crate::protocol::{
    Attachment, AttachmentContent, ModelError, ModelErrorKind, Recipient, Reply, Request, ToolCall,
    json_in,
};
use crate::services::model::StrictSchema;

pub(super) struct ApiCall<'a> {
    pub(super) client: &'a HttpModel,
    pub(super) request: &'a Request,
    pub(super) model: &'a str,
    pub(super) is_streamed: bool,
    scope: Scope,
    refused: BTreeSet<Extra>,
    plan: Arc<Plan>,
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
        if let Some(unfit) = request.attachments.iter().find(|own| !client.api.wire().takes(own)) {
            let form =
                if matches!(unfit.content, AttachmentContent::Url(_)) { " by its URL" } else { "" };
            let message = format!(
                "the API {:?} cannot take a file of the type {}{form}",
                client.api, unfit.media_type
            );
            return Err(ModelError::new(ModelErrorKind::Unsupported, message));
        }
        let scope = Scope::new(client, request, model, is_streamed);
        let refused = client.server.refused(&scope);
        let plan = client.server.plans.get(client, request, model, is_streamed, &refused);
        Ok(Self { client, request, model, is_streamed, scope, refused, plan })
    }

    /// Goes on without `extra`, unless that would change nothing.
    pub(super) fn leave_out(&mut self, extra: Extra) -> bool {
        let Self { client, request, model, is_streamed, .. } = *self;
        let refused = self.refused.iter().copied().chain([extra]).collect();
        let plan = client.server.plans.get(client, request, model, is_streamed, &refused);
        let without = Self { scope: self.scope.clone(), refused, plan, ..*self };
        let differs = without.body() != self.body();
        if differs {
            *self = without;
        }
        differs
    }

    /// Has later requests of this kind do without `extra` from the start.
    pub(super) fn remember(&self, extra: Extra) {
        self.client.server.note_refused(&self.scope, extra);
    }

    pub(super) fn may_use(&self, extra: Extra) -> bool {
        !self.refused.contains(&extra)
    }

    /// Whether it asks for a chat's next turn, in which the model may call tools or not.
    pub(super) fn is_turn(&self) -> bool {
        self.request.tools().is_some_and(|tools| !tools.is_for_summary)
    }

    pub(super) fn tools(&self) -> &[Tool] {
        &self.plan.tools
    }

    pub(super) fn offered_tools(&self) -> Vec<&str> {
        self.tools().iter().filter(|tool| tool.is_offered).map(|tool| &*tool.name).collect()
    }

    pub(super) fn format(&self) -> Option<&StrictSchema> {
        self.plan.format.as_ref().filter(|_| self.may_use(Extra::OutputSchema))
    }

    pub(super) fn temperature(&self) -> Option<f64> {
        self.request.temperature.filter(|_| self.may_use(Extra::Temperature))
    }

    pub(super) fn effort(&self) -> Option<Effort> {
        self.request.reasoning.filter(|_| self.may_use(Extra::Reasoning)).map(Effort::new)
    }

    pub(super) fn body(&self) -> Vec<u8> {
        let wire = self.client.api.wire();
        let opening = self.plan.opening.get_or_init(|| self.opening());
        let mut turns = Vec::new();
        for turn in self.request.turns(self) {
            wire.encode(&turn, &mut turns);
        }
        let mut body = Vec::with_capacity(2 * opening.len());
        body.extend_from_slice(opening.as_bytes());
        for turn in &turns {
            if !body.ends_with(b"[") {
                body.push(b',');
            }
            serde_json::to_writer(&mut body, turn).expect("a vector takes any JSON");
        }
        body.extend_from_slice(b"]}");
        body
    }

    /// The settings, and then the list of turns, left open after any system message.
    fn opening(&self) -> String {
        let wire = self.client.api.wire();
        let settings = wire.settings(self).to_string();
        let fields = settings.strip_suffix('}').expect("the settings are an object");
        let has_system = !self.request.prefix.is_empty();
        let system = has_system.then(|| wire.system_message(self)).flatten();
        let system = system.map(|message| message.to_string()).unwrap_or_default();
        format!(r#"{fields},"{}":[{system}"#, wire.turns_field())
    }

    /// The key of this API's turn in a [`Reply::native`]. Checkpoints hold it, so it cannot change.
    fn native_key(&self) -> &'static str {
        match self.client.api {
            Api::OpenAiResponses => "OpenAiResponses",
            Api::OpenAiChat => "OpenAiChat",
            Api::Anthropic => "Anthropic",
            Api::Gemini => "Gemini",
            Api::Ollama => "Ollama",
        }
    }

    /// `quote` makes a server's words safe to show.
    pub(super) fn reply(
        &self,
        answer: Answer,
        quote: impl Fn(&str) -> String,
    ) -> Result<Reply, ModelError> {
        use ModelErrorKind::{Empty, Refused, Stream, Transport, Truncated};

        let Answer { text, turn, usage, stop, has_aside, wants_tool, is_streamed, .. } = answer;
        let calls = self.client.api.wire().calls(&turn);
        let is_decision = !self.request.offered().is_empty();
        let broken = if self.is_streamed { Stream } else { Transport };
        // Only the first call can fire an event.
        let text = match (stop, calls.first()) {
            (Stop::Refused(why), _) => {
                Err((Refused, format!("the model refused: {}", quote(&why))))
            }
            (Stop::Truncated, _) => {
                Err((Truncated, "the reply ran into the limit on its tokens".into()))
            }
            (Stop::Unfinished, _) if is_streamed => {
                Err((broken, "the stream ended before the reply did".into()))
            }
            (Stop::Unfinished, _) => Err((broken, "the server did not finish the reply".into())),
            (Stop::Failed(error), _) => {
                let why = quote(&words_of(&error));
                Err((broken, format!("the server failed in the middle of the reply: {why}")))
            }
            // This is no event, so it goes back for repair.
            (Stop::Malformed(why), _) if is_decision => {
                let text = format!("(a malformed reply: {})", quote(&why).replace('`', "'"));
                return Ok(Reply::new(text).with_usage(usage));
            }
            // A chat refuses this call, and so the model hears of it and can try again.
            (Stop::Malformed(why), _) if self.is_turn() => {
                let call = ToolCall::new("malformed", quote(&why).into());
                return Ok(Reply::calling([call]).with_usage(usage));
            }
            (Stop::Done, Some(_)) if self.request.tools().is_some() => Ok(text),
            (Stop::Malformed(why), _) => {
                Err((Empty, format!("the reply was dropped: {}", quote(&why))))
            }
            (Stop::Done, Some(call)) if is_decision => Ok(self.event_of(call)),
            // What comes before a call only announces it.
            (Stop::Done, call) if call.is_some() || (wants_tool && !is_decision) => {
                Err((Empty, "the reply is a tool call, and no text".into()))
            }
            (Stop::Done, _) if !text.trim().is_empty() => Ok(match &self.plan.format {
                Some(format) => format.restore(text),
                None => text,
            }),
            (Stop::Done, _) if has_aside => Err((
                Empty,
                "the reply has no text: all that the model wrote is in its reasoning".into(),
            )),
            (Stop::Done, _) => Err((Empty, "the reply has no text".into())),
        };
        let text = text.map_err(|(kind, why)| ModelError::new(kind, why).with_usage(usage))?;
        let native = Some(Json::from_iter([(self.native_key(), turn)]));
        Ok(Reply { text, calls, usage, native })
    }

    /// The text of the event that a call stands for. A faulty call is passed on, so that the machine repairs it.
    fn event_of(&self, ToolCall { name, arguments, .. }: &ToolCall) -> String {
        let arguments = match arguments.clone() {
            Json::String(text) if text.trim().is_empty() => Json::Null,
            Json::String(text) => match json_in(&text) {
                // Arguments are an object, so a string that holds one has been encoded twice.
                Ok(Json::String(inner)) => {
                    serde_json::from_str(&inner).map_or(Json::String(inner), Json::Object)
                }
                Ok(json) => json,
                Err(_) => return text,
            },
            json => json,
        };
        match self
            .tools()
            .iter()
            .find(|tool| tool.name == *name)
            .and_then(|tool| tool.event.as_ref())
        {
            Some((event, schema)) => Reply::event(event, schema.restore_json(arguments)).text,
            None => Reply::event(name, arguments).text,
        }
    }
}

impl Recipient for ApiCall<'_> {
    fn own<'a>(&self, native: &'a Json) -> Option<&'a Json> {
        native.get(self.native_key())
    }

    fn calls(&self, turn: &Json) -> Vec<ToolCall> {
        self.client.api.wire().calls(turn)
    }

    fn rewrite_calls(&self, turn: &mut Json, calls: &[ToolCall]) {
        self.client.api.wire().rewrite_calls(turn, calls);
    }

    fn needs_ids(&self) -> bool {
        self.client.api.wire().needs_ids()
    }

    fn takes(&self, attachment: &Attachment) -> bool {
        self.client.api.wire().takes(attachment)
    }
}
