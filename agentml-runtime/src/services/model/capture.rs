//! Prompts and replies in OpenTelemetry's form, for those who ask to have them in traces.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};
use tracing::Span;

use crate::protocol::{Reply, Request, ToolCall, Turn};

const SETTING: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

static IS_ASKED_FOR: LazyLock<bool> = LazyLock::new(|| {
    let value = std::env::var(SETTING).unwrap_or_default().trim().to_ascii_lowercase();
    matches!(&*value, "true" | "span_only" | "span_and_event")
});

/// No prompt holds a private value. A reply can, and then so can a later request that carries it back.
pub(super) fn record(span: &Span, request: &Request, reply: Option<&Reply>) {
    if !*IS_ASKED_FOR || span.is_disabled() {
        return;
    }
    span.record("gen_ai.system_instructions", json!([text_part(request.prefix)]).to_string());
    let is_public = |text: &str| !request.has_private_reply(text);
    if request.tools().is_some() && is_public("") {
        let turns = request.transcript.iter().map(|turn| of_turn(turn));
        span.record("gen_ai.input.messages", turns.collect::<Json>().to_string());
    } else if request.tools().is_none() {
        span.record(
            "gen_ai.input.messages",
            json!([message("user", &request.question(), &[])]).to_string(),
        );
    }
    if let Some(reply) = reply.filter(|reply| is_public(&reply.text)) {
        let calls = if request.tools().is_some() { &reply.calls[..] } else { &[] };
        let mut output = message("assistant", &reply.text, calls);
        output["finish_reason"] = if calls.is_empty() { "stop" } else { "tool_call" }.into();
        span.record("gen_ai.output.messages", json!([output]).to_string());
    }
}

fn of_turn(turn: &Turn) -> Json {
    match turn {
        Turn::Result(result) => {
            let part = json!({"type": "tool_call_response", "id": result.call_id, "response": result.content});
            json!({"role": "tool", "parts": [part]})
        }
        Turn::Note(text) => message("system", text, &[]),
        _ if turn.is_agents() => message("assistant", turn.text(), turn.calls()),
        _ => message("user", turn.text(), &[]),
    }
}

fn message(role: &str, text: &str, calls: &[ToolCall]) -> Json {
    let calls = calls.iter().map(|ToolCall { id, name, arguments }| {
        json!({"type": "tool_call", "id": id, "name": name, "arguments": arguments})
    });
    let parts: Json =
        (!text.is_empty()).then(|| text_part(text)).into_iter().chain(calls).collect();
    json!({"role": role, "parts": parts})
}

fn text_part(text: &str) -> Json {
    json!({"type": "text", "content": text})
}
