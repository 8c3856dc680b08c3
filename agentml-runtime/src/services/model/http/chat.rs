//! OpenAI's Chat Completions, and what the Responses API and Ollama share with it.

use serde_json::{Value as Json, json};

use super::answer::{Answer, Stop, append, append_fields};
use super::call::ApiCall;
use super::cloud::{Cloud, Method};
use super::effort::Effort;
use super::extra::Extra;
use super::json::{count, items, object, of_type, parts, text};
use super::wire::{Wire, arguments_text, call_places, tool_call, url_of, user_content};
use super::{Offering, gemini};
use crate::protocol::{
    ApiTurn, AssistantTurn, Attachment, AttachmentContent, ToolCall, ToolResult, Usage,
};
use crate::services::model::StrictSchema;
use crate::services::model::strict::Subset;

pub(super) const BASE: &str = "https://api.openai.com/v1";
/// OpenAI demands a name for a file.
pub(super) const PDF_NAME: &str = "attachment.pdf";

pub(super) struct Chat;

impl Wire for Chat {
    fn provider(&self) -> &'static str {
        "openai"
    }

    fn default_base(&self) -> &'static str {
        BASE
    }

    /// The newest models, and many compatible servers, have no tools on this API.
    fn default_offering(&self) -> Offering {
        Offering::ChartSchema
    }

    fn subset(&self) -> Subset {
        Subset::OpenAi
    }

    fn path(&self, _: &str, method: Method) -> Vec<String> {
        match method {
            Method::Embed => vec!["embeddings".into()],
            _ => vec!["chat".into(), "completions".into()],
        }
    }

    fn turns_field(&self) -> &'static str {
        "messages"
    }

    fn system_message(&self, call: &ApiCall<'_>) -> Option<Json> {
        let prefix = if has_breakpoints(call) {
            prefix_block(call, "text")
        } else {
            json!(call.request.prefix)
        };
        Some(json!({"role": "system", "content": prefix}))
    }

    fn encode(&self, turn: &ApiTurn<'_>, messages: &mut Vec<Json>) {
        match turn {
            ApiTurn::User(text, attachments) => {
                messages.push(user_message(user_content(
                    text,
                    attachments,
                    "text",
                    attachment_part,
                )));
            }
            ApiTurn::Assistant(turn) => {
                messages.push(assistant_message(turn, |call| arguments_text(call).into()));
            }
            ApiTurn::Results(results) => messages.extend(results.iter().map(result_message)),
        }
    }

    fn calls(&self, message: &Json) -> Vec<ToolCall> {
        let read = |call: &Json| {
            let function = call.get("function")?;
            Some(tool_call(&call["id"], &function["name"], &function["arguments"]))
        };
        items(&message["tool_calls"]).filter_map(read).collect()
    }

    fn rewrite_calls(&self, message: &mut Json, calls: &[ToolCall]) {
        rewrite_calls(message, calls, |call| arguments_text(call).into());
    }

    /// This API has no field for the URL of a PDF.
    fn takes(&self, attachment: &Attachment) -> bool {
        attachment.is_image()
            || (attachment.is_pdf() && matches!(attachment.content, AttachmentContent::Data(_)))
    }

    fn settings(&self, call: &ApiCall<'_>) -> Json {
        let request = call.request;
        let tools = call.tools().iter().map(|tool| {
            let mut function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            if let Some(schema) = tool.strict_schema() {
                function["strict"] = is_strict(call, schema).into();
            }
            json!({"type": "function", "function": function})
        });
        let choice = tool_choice(call, |mode, names| {
            let tools: Vec<_> = names
                .iter()
                .map(|name| json!({"type": "function", "function": {"name": name}}))
                .collect();
            json!({"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": tools}})
        });
        // Compatible servers refuse a subset, or put it in the prompt, which would cost a chat its cache.
        let choice = if call.is_turn() { Json::Null } else { choice };
        let format = call.format().map(|schema| {
            let format =
                json!({"name": "reply", "strict": is_strict(call, schema), "schema": schema.json()});
            json!({"type": "json_schema", "json_schema": format})
        });
        let has_usage = call.is_streamed && call.may_use(Extra::StreamUsage);
        object([
            ("model", json!(call.model)),
            ("tools", tools.collect()),
            ("tool_choice", choice),
            ("parallel_tool_calls", parallel_calls(call)),
            ("response_format", json!(format)),
            ("prompt_cache_options", cache_options(call)),
            (limit_name(call), json!(request.max_output_tokens)),
            ("temperature", json!(call.temperature())),
            ("reasoning_effort", effort(call)),
            ("stream", json!(call.is_streamed.then_some(true))),
            ("stream_options", json!(has_usage.then(|| json!({"include_usage": true})))),
        ])
    }

    fn read(&self, json: &Json, answer: &mut Answer) -> bool {
        let (choice, usage) = (&json["choices"][0], &json["usage"]);
        answer.has_choice |= choice.is_object();
        answer.note_error(choice);
        answer.note_error(&json["x_groq"]);
        // Some servers send both, of which one is empty or repeats the other.
        let has_content = |part: &&Json| {
            part.as_object()
                .into_iter()
                .flatten()
                .any(|(key, it)| key != "role" && !it.is_null() && it != "")
        };
        let [delta, message] =
            ["delta", "message"].map(|name| choice.get(name).filter(has_content));
        match (delta, message) {
            (Some(delta), _) if answer.is_streamed || message.is_none() => {
                read_message(delta, true, answer)
            }
            (_, Some(message)) => {
                // In a stream it is all that has come so far, or else the next piece.
                if text(&message["content"]).starts_with(&answer.text) {
                    (answer.text, answer.turn) = Default::default();
                }
                read_message(message, false, answer);
            }
            _ => {}
        }
        let reason = choice.get("finish_reason").filter(|it| !it.is_null());
        let reason = reason.unwrap_or(&choice["finish_details"]["type"]);
        answer.wants_tool |= matches!(text(reason), "tool_calls" | "function_call" | "tool_use");
        answer.end(match reason {
            Json::Null | Json::String(_) => stop(text(reason)),
            other => Stop::unknown(&other.to_string()),
        });
        // A gateway may call an end proper, and give the model's own reason beside that.
        let native = text(&choice["native_finish_reason"]);
        for stop in [stop(native), gemini::stop(native)] {
            if matches!(stop, Stop::Truncated | Stop::Refused(_) | Stop::Malformed(_)) {
                answer.end(stop);
                break;
            }
        }
        // MiniMax reports a failure here alone.
        if count(&json["base_resp"]["status_code"]) != 0 {
            answer.end(Stop::Failed(json["base_resp"].clone()));
        }
        answer.count(read_usage(
            usage,
            ["prompt_tokens", "prompt_tokens_details", "completion_tokens"],
        ));
        json.get("choices").is_some() || (answer.is_streamed && usage.is_object())
    }
}

fn read_message(message: &Json, is_delta: bool, answer: &mut Answer) {
    let content = &message["content"];
    answer.push(content);
    for part in of_type(content, "text").filter(|part| part["thought"] != true) {
        answer.push(&part["text"]);
    }
    for holder in of_type(content, "refusal").chain([message]) {
        let refusal = text(&holder["refusal"]);
        if !refusal.is_empty() {
            answer.end(Stop::Refused(refusal.into()));
        }
    }
    answer.has_aside |= of_type(content, "thinking").next().is_some()
        || ["reasoning_content", "reasoning"].iter().any(|key| !text(&message[key]).is_empty());

    // Reasoning models behind compatible servers want their reasoning back, under whichever name.
    answer.turn["role"] = "assistant".into();
    append_fields(
        &mut answer.turn,
        message,
        &["content", "reasoning_content", "reasoning", "reasoning_details"],
    );
    for piece in items(&message["tool_calls"]).filter(|piece| piece.is_object()) {
        let calls = &mut answer.turn["tool_calls"];
        let place = piece["index"].as_u64().filter(|_| is_delta).and_then(|it| it.try_into().ok());
        let is_same = |call: &&mut Json| text(&piece["id"]).is_empty() || call["id"] == piece["id"];
        match place.and_then(|place: usize| calls.get_mut(place)).filter(is_same) {
            Some(call) => append_fields(&mut call["function"], &piece["function"], &["arguments"]),
            None => append(calls, &json!([piece])),
        }
    }
}

fn stop(reason: &str) -> Stop {
    match &*reason.to_ascii_lowercase() {
        "" => Stop::Unfinished,
        "stop" | "tool_calls" | "function_call" => Stop::Done,
        // Compatible servers pass on their models' own words for a proper end.
        "eos" | "eos_token" | "end_turn" | "stop_sequence" | "tool_use" => Stop::Done,
        "length" | "max_tokens" | "max_output_tokens" => Stop::Truncated,
        "model_length" | "model_context_window_exceeded" => Stop::Truncated,
        "content_filter" | "sensitive" | "refusal" => Stop::filtered(),
        _ => Stop::unknown(reason),
    }
}

/// OpenAI's reasoning models refuse `max_tokens`, and many other servers silently ignore the newer name.
fn limit_name(call: &ApiCall<'_>) -> &'static str {
    let is_openai = call.client.cloud == Some(Cloud::Azure)
        || call.client.base.host_str().is_some_and(|host| host.ends_with(".openai.com"));
    if is_openai == call.may_use(Extra::LimitName) { "max_completion_tokens" } else { "max_tokens" }
}

pub(super) fn effort(call: &ApiCall<'_>) -> Json {
    json!(call.effort().map(|effort| match effort {
        Effort::Off if call.may_use(Extra::ReasoningLevel) => "none",
        Effort::Off => "minimal",
        Effort::On => "medium",
        Effort::Level(level) => level,
    }))
}

pub(super) fn parallel_calls(call: &ApiCall<'_>) -> Json {
    let wants_one = !call.tools().is_empty() && call.request.tools().is_none();
    json!((wants_one && call.may_use(Extra::OneCall)).then_some(false))
}

/// `arguments` writes a call's arguments in the API's form.
pub(super) fn assistant_message(
    turn: &AssistantTurn<'_>,
    arguments: fn(&ToolCall) -> Json,
) -> Json {
    if let Some(message) = turn.native.as_deref() {
        return message.clone();
    }
    let calls = turn.calls.iter().map(|call| {
        let function = json!({"name": call.name, "arguments": arguments(call)});
        object([("id", json!(call.id)), ("type", json!("function")), ("function", function)])
    });
    object([
        ("role", json!("assistant")),
        ("content", json!(turn.text)),
        ("tool_calls", calls.collect()),
    ])
}

/// Keeps what else a call came with, such as a signature.
pub(super) fn rewrite_calls(
    message: &mut Json,
    calls: &[ToolCall],
    arguments: fn(&ToolCall) -> Json,
) {
    for (place, call) in
        call_places(message.get_mut("tool_calls"), |own| own.get("function").is_some(), calls)
    {
        place["function"] = json!({"name": call.name, "arguments": arguments(call)});
        if let Some(id) = &call.id {
            place["id"] = id.as_str().into();
        }
    }
}

pub(super) fn user_message(content: Json) -> Json {
    Json::from_iter([("role", "user".into()), ("content", content)])
}

fn attachment_part(attachment: &Attachment) -> Json {
    match attachment.is_pdf() {
        true => {
            json!({"type": "file", "file": {"filename": PDF_NAME, "file_data": url_of(attachment)}})
        }
        false => json!({"type": "image_url", "image_url": {"url": url_of(attachment)}}),
    }
}

fn result_message(result: &ToolResult) -> Json {
    json!({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
}

/// Reads `usage`, whose parts have these names.
pub(super) fn read_usage(usage: &Json, [input, details, output]: [&str; 3]) -> Usage {
    let (details, input) = (&usage[details], count(&usage[input]));
    Usage {
        input,
        cached: count(&details["cached_tokens"]),
        cache_written: count(&details["cache_write_tokens"]),
        // Some servers count reasoning only in the total.
        output: count(&usage[output]).max(count(&usage["total_tokens"]).saturating_sub(input)),
    }
}

/// `restrict` writes the API's form of a choice among some of the tools.
pub(super) fn tool_choice(call: &ApiCall<'_>, restrict: impl Fn(&str, &[&str]) -> Json) -> Json {
    let (offered, mode) =
        (call.offered_tools(), if call.may_use(Extra::ForcedTool) { "required" } else { "auto" });
    match offered.len() {
        _ if call.tools().is_empty() => Json::Null,
        0 => json!("none"),
        all if call.is_turn() && all == call.tools().len() => Json::Null,
        _ if call.is_turn() && mode != "auto" => restrict("auto", &offered),
        all if all == call.tools().len() || mode == "auto" => json!(mode),
        _ => restrict(mode, &offered),
    }
}

/// Whether a schema is within the limits of strict mode. Past them it is still sent, as a hint.
pub(super) fn is_strict(call: &ApiCall<'_>, schema: &StrictSchema) -> bool {
    let parts = parts(schema.json());
    let names = || {
        parts
            .iter()
            .filter_map(|(part, _)| part["properties"].as_object())
            .flat_map(|fields| fields.keys())
    };
    let values = || parts.iter().flat_map(|(part, _)| items(&part["enum"]));
    let is_long = |list: &Json| {
        items(list).count() > 250 && items(list).map(|it| text(it).len()).sum::<usize>() > 15_000
    };
    let mut literals = names().map(String::as_str).chain(values().map(text));
    call.may_use(Extra::Strict)
        && schema.is_exact()
        && !literals.any(|literal| literal.contains(['"', '\n']))
        && !parts.iter().any(|(part, _)| is_long(&part["enum"]))
        && parts.iter().all(|(part, depth)| *depth <= 10 || part.get("properties").is_none())
        && names().count() <= 5000
        && values().count() <= 1000
        && names()
            .map(String::len)
            .chain(values().map(|value| value.to_string().len()))
            .sum::<usize>()
            <= 120_000
}

/// From GPT-5.6, writing to the cache has a price, and the caller says where the prefix ends.
fn has_breakpoints(call: &ApiCall<'_>) -> bool {
    let version =
        call.model.strip_prefix("gpt-").and_then(|rest| rest.split('-').next()).unwrap_or_default();
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    call.may_use(Extra::CacheBreakpoint)
        && major
            .parse::<u8>()
            .ok()
            .zip(minor.parse::<u8>().ok())
            .is_some_and(|version| ((5, 6)..(20, 0)).contains(&version))
}

pub(super) fn prefix_block(call: &ApiCall<'_>, kind: &str) -> Json {
    let breakpoint = has_breakpoints(call).then(|| json!({"mode": "explicit"}));
    json!([object([
        ("type", json!(kind)),
        ("text", json!(call.request.prefix)),
        ("prompt_cache_breakpoint", json!(breakpoint))
    ])])
}

pub(super) fn cache_options(call: &ApiCall<'_>) -> Json {
    // The default mode also marks the last message, which is where a chat's next request picks up.
    json!(
        (has_breakpoints(call) && call.request.tools().is_none())
            .then(|| json!({"mode": "explicit"}))
    )
}
