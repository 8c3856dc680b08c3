//! Anthropic's Messages API.

use serde_json::{Value as Json, json};

use super::Offering;
use super::answer::{Answer, Stop, append, append_fields};
use super::call::ApiCall;
use super::cloud::{Cloud, Method};
use super::effort::Effort;
use super::extra::Extra;
use super::json::{count, items, object, of_type, parts, text};
use super::wire::{Wire, arguments_object, call_places, tool_call, user_content};
use crate::protocol::{
    ApiTurn, AssistantTurn, Attachment, AttachmentContent, ToolCall, ToolResult, Usage,
};
use crate::services::model::StrictSchema;
use crate::services::model::strict::Subset;

pub(super) const VERSION: &str = "2026-10-21";
/// The API demands a limit, and has no default of its own. Thinking counts towards it.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
/// What every model can write.
const SHORT_MAX_TOKENS: u32 = 4096;
const MIN_THINKING_TOKENS: u32 = 1024;

pub(super) struct Anthropic;

/// What is left of one request's limits on strict schemas.
struct Allowance {
    schemas: usize,
    optional: usize,
    unions: usize,
}

impl Allowance {
    fn admits(&mut self, schema: &StrictSchema) -> bool {
        let parts = parts(schema.json());
        let optional = |part: &Json| {
            part["properties"].as_object().map_or(0, |fields| fields.len())
                - items(&part["required"]).count()
        };
        let optional: usize = parts.iter().map(|(part, _)| optional(part)).sum();
        let unions = parts
            .iter()
            .filter(|(part, _)| part.get("anyOf").is_some() || part["type"].is_array())
            .count();
        let fits = schema.is_exact()
            && self.schemas > 0
            && optional <= self.optional
            && unions <= self.unions;
        if fits {
            *self = Self {
                schemas: self.schemas - 1,
                optional: self.optional - optional,
                unions: self.unions - unions,
            };
        }
        fits
    }
}

impl Wire for Anthropic {
    fn provider(&self) -> &'static str {
        "anthropic"
    }

    fn default_base(&self) -> &'static str {
        "https://api.anthropic.com"
    }

    fn default_offering(&self) -> Offering {
        Offering::Tools
    }

    fn subset(&self) -> Subset {
        Subset::Anthropic
    }

    fn path(&self, _: &str, _: Method) -> Vec<String> {
        vec!["v1".into(), "messages".into()]
    }

    fn turns_field(&self) -> &'static str {
        "messages"
    }

    fn system_message(&self, _: &ApiCall<'_>) -> Option<Json> {
        None
    }

    fn encode(&self, turn: &ApiTurn<'_>, messages: &mut Vec<Json>) {
        let (role, content) = match turn {
            ApiTurn::User(text, attachments) => {
                ("user", user_content(text, attachments, "text", attachment_block))
            }
            ApiTurn::Assistant(turn) => ("assistant", assistant_content(turn)),
            ApiTurn::Results(results) => ("user", results.iter().map(result_block).collect()),
        };
        messages.push(Json::from_iter([("role", json!(role)), ("content", content)]));
    }

    fn calls(&self, content: &Json) -> Vec<ToolCall> {
        of_type(content, "tool_use")
            .map(|block| tool_call(&block["id"], &block["name"], &block["input"]))
            .collect()
    }

    fn rewrite_calls(&self, content: &mut Json, calls: &[ToolCall]) {
        for (block, call) in call_places(Some(content), |block| block["type"] == "tool_use", calls)
        {
            *block = call_block(call);
        }
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let mut allowance = Allowance { schemas: 20, optional: 24, unions: 16 };
        let tools = call.tools().iter().map(|tool| {
            let strict = (call.may_use(Extra::Strict)
                && tool.strict_schema().is_some_and(|schema| allowance.admits(schema)))
            .then_some(true);
            object([
                ("name", json!(tool.name)),
                ("description", json!(tool.description)),
                ("input_schema", tool.parameters.clone()),
                ("strict", json!(strict)),
            ])
        });
        let tools: Json = tools.collect();
        let effort = call.effort();
        // A model that is forced to call a tool does not think.
        let may_force =
            call.may_use(Extra::ForcedTool) && matches!(effort, None | Some(Effort::Off));
        // There is no list of allowed tools, so one that is not offered is left to repair.
        let choice = match call.offered_tools()[..] {
            _ if call.tools().is_empty() => Json::Null,
            // Changing the choice would cost a chat its cache.
            _ if call.is_turn() => Json::Null,
            [] => json!({"type": "none"}),
            _ if !may_force => {
                json!({"type": "auto", "disable_parallel_tool_use": true})
            }
            [only] if call.tools().len() > 1 => {
                json!({"type": "tool", "name": only, "disable_parallel_tool_use": true})
            }
            _ => json!({"type": "any", "disable_parallel_tool_use": true}),
        };
        let format = call
            .format()
            .filter(|schema| allowance.admits(schema))
            .map(|schema| json!({"type": "json_schema", "schema": schema.json()}));
        let room =
            if call.may_use(Extra::LongReply) { DEFAULT_MAX_TOKENS } else { SHORT_MAX_TOKENS };
        let max_tokens = request.max_output_tokens.unwrap_or(room);
        let (thinking, level) = match effort {
            None => (Json::Null, None),
            Some(Effort::Off) => (json!({"type": "disabled"}), None),
            Some(effort) if !call.may_use(Extra::ReasoningLevel) => {
                let budget = effort.budget().min(max_tokens / 4 * 3).max(MIN_THINKING_TOKENS);
                (json!({"type": "enabled", "budget_tokens": budget}), None)
            }
            Some(Effort::On) => (json!({"type": "adaptive"}), None),
            Some(Effort::Level("minimal")) => (json!({"type": "adaptive"}), Some("low")),
            Some(Effort::Level(level)) => (json!({"type": "adaptive"}), Some(level)),
        };
        // The clouds have the model in the URL, and Bedrock also has there whether to stream.
        let cloud = call.client.cloud.as_ref();
        let cache = json!({"type": "ephemeral"});
        let asks_for_stream = call.is_streamed && cloud != Some(&Cloud::Bedrock);
        object([
            ("model", json!(cloud.is_none().then_some(call.model))),
            ("anthropic_version", json!(cloud.map(|_| VERSION))),
            ("max_tokens", json!(max_tokens)),
            ("thinking", thinking),
            ("tools", tools),
            ("tool_choice", choice),
            (
                "system",
                json!((!request.prefix.is_empty()).then(
                    || json!([{"type": "text", "text": request.prefix, "cache_control": cache}])
                )),
            ),
            // It follows the last block, so that a chat's next request finds all of this one.
            (
                "cache_control",
                json!((call.is_turn() && call.may_use(Extra::CacheBreakpoint)).then_some(&cache)),
            ),
            ("output_config", object([("format", json!(format)), ("effort", json!(level))])),
            ("temperature", json!(call.temperature())),
            ("stream", json!(asks_for_stream.then_some(true))),
        ])
    }

    fn read(&self, json: &Json, answer: &mut Answer) -> bool {
        let delta = &json["delta"];
        match text(&json["type"]) {
            "message_start" => read_message(&json["message"], answer),
            "content_block_start" => read_block(&json["content_block"], answer),
            "content_block_delta" => {
                answer.push(&delta["text"]);
                if let Some(block) = last_block(answer) {
                    append_fields(block, delta, &["text", "thinking", "signature"]);
                    if let Some(piece) = delta.get("partial_json") {
                        append(&mut block["input"], piece);
                    }
                }
            }
            "content_block_stop" => last_block(answer).into_iter().for_each(close_block),
            "message_delta" => {
                answer.count(usage(&json["usage"]));
                end(&delta["stop_reason"], answer);
            }
            _ if json["content"].is_array() => read_message(json, answer),
            _ => return false,
        }
        true
    }
}

fn read_message(message: &Json, answer: &mut Answer) {
    for block in items(&message["content"]) {
        read_block(block, answer);
    }
    answer.count(usage(&message["usage"]));
    end(&message["stop_reason"], answer);
}

fn end(reason: &Json, answer: &mut Answer) {
    answer.wants_tool |= reason == "tool_use";
    answer.end(stop(text(reason)));
}

fn read_block(block: &Json, answer: &mut Answer) {
    match text(&block["type"]) {
        "text" => answer.push(&block["text"]),
        "thinking" => answer.has_aside |= !text(&block["thinking"]).is_empty(),
        _ => {}
    }
    append(&mut answer.turn, &json!([block]));
}

fn last_block(answer: &mut Answer) -> Option<&mut Json> {
    answer.turn.as_array_mut()?.last_mut()
}

/// A call's input is streamed as text, and must go back as an object.
fn close_block(block: &mut Json) {
    if let Some(Json::String(input)) = block.get("input") {
        block["input"] = match input.trim() {
            "" => json!({}),
            input => serde_json::from_str(input).unwrap_or_else(|_| input.into()),
        };
    }
}

fn assistant_content(turn: &AssistantTurn<'_>) -> Json {
    if let Some(content) = turn.native.as_deref() {
        // The API writes empty blocks of text, and refuses to be sent them.
        let is_blank =
            |block: &&Json| block["type"] == "text" && text(&block["text"]).trim().is_empty();
        return items(content).filter(|block| !is_blank(block)).cloned().collect();
    }
    if turn.calls.is_empty() {
        return json!(turn.text);
    }
    let text = turn.has_text().then(|| json!({"type": "text", "text": turn.text}));
    text.into_iter().chain(turn.calls.iter().map(call_block)).collect()
}

fn call_block(call: &ToolCall) -> Json {
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
}

fn attachment_block(attachment: &Attachment) -> Json {
    let source = match &attachment.content {
        AttachmentContent::Data(data) => {
            json!({"type": "base64", "media_type": attachment.media_type, "data": data})
        }
        AttachmentContent::Url(url) => json!({"type": "url", "url": url}),
    };
    json!({"type": if attachment.is_pdf() { "document" } else { "image" }, "source": source})
}

fn result_block(result: &ToolResult) -> Json {
    let ToolResult { call_id, is_error, content, .. } = result;
    json!({"type": "tool_result", "tool_use_id": call_id, "is_error": is_error, "content": content})
}

fn stop(reason: &str) -> Stop {
    match reason {
        "" => Stop::Unfinished,
        "end_turn" | "tool_use" | "stop_sequence" => Stop::Done,
        "refusal" => Stop::Refused("no reason was given".into()),
        "max_tokens" | "model_context_window_exceeded" => Stop::Truncated,
        "schema_enforcement_failed" => Stop::Malformed(reason.into()),
        _ => Stop::unknown(reason),
    }
}

/// Here `input_tokens` leaves out whatever touched the cache.
fn usage(usage: &Json) -> Usage {
    let (cached, cache_written) =
        (count(&usage["cache_read_input_tokens"]), count(&usage["cache_creation_input_tokens"]));
    let input = count(&usage["input_tokens"]).saturating_add(cached).saturating_add(cache_written);
    Usage { input, cached, cache_written, output: count(&usage["output_tokens"]) }
}
