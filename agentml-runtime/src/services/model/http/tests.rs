//! Each API's encoder, on a transcript that is longer than any that a repair makes.

use serde_json::{Value as Json, json};

use super::Api;
use crate::protocol::{ApiTurn, AssistantTurn, ToolCall, ToolResult};

const APIS: [Api; 5] =
    [Api::OpenAiResponses, Api::OpenAiChat, Api::Anthropic, Api::Gemini, Api::Ollama];

fn call(id: &str, name: &str, arguments: Json) -> ToolCall {
    ToolCall { id: Some(id.into()), name: name.into(), arguments }
}

fn two_calls() -> Vec<ToolCall> {
    vec![call("a", "find", json!({"order": 1})), call("b", "pay", json!({"cents": 5}))]
}

fn assistant(text: &str, calls: Vec<ToolCall>) -> ApiTurn<'_> {
    ApiTurn::Assistant(AssistantTurn { text: text.into(), calls: calls.into(), native: None })
}

fn encode(api: Api, turns: &[ApiTurn<'_>]) -> Json {
    let mut list = Vec::new();
    for turn in turns {
        api.wire().encode(turn, &mut list);
    }
    list.into()
}

/// Two calls of which one fails, then a call with broken arguments and no text, then an answer.
fn transcript(api: Api) -> Json {
    let (calls, broken) = (two_calls(), call("c", "pay", json!("{cents")));
    let found = ToolResult { is_error: false, ..ToolResult::error(&calls[0], "found".into()) };
    let results = vec![found, ToolResult::error(&calls[1], "denied".into())];
    let refusal = vec![ToolResult::error(&broken, "not JSON".into())];
    let turns = [
        ApiTurn::user("Refund me."),
        assistant("One moment.", calls),
        ApiTurn::Results(results),
        assistant("", vec![broken]),
        ApiTurn::Results(refusal),
        assistant("I cannot.", Vec::new()),
        ApiTurn::user("Why?"),
    ];
    encode(api, &turns)
}

#[test]
fn responses_has_a_flat_list_of_items() {
    let expected = json!([
        {"role": "user", "content": "Refund me."},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "One moment."}]},
        {"type": "function_call", "call_id": "a", "name": "find", "arguments": r#"{"order":1}"#},
        {"type": "function_call", "call_id": "b", "name": "pay", "arguments": r#"{"cents":5}"#},
        {"type": "function_call_output", "call_id": "a", "output": "found"},
        {"type": "function_call_output", "call_id": "b", "output": "denied"},
        {"type": "function_call", "call_id": "c", "name": "pay", "arguments": "{cents"},
        {"type": "function_call_output", "call_id": "c", "output": "not JSON"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "I cannot."}]},
        {"role": "user", "content": "Why?"},
    ]);
    assert_eq!(transcript(Api::OpenAiResponses), expected);
}

#[test]
fn chat_has_a_message_for_each_result() {
    let expected = json!([
        {"role": "user", "content": "Refund me."},
        {"role": "assistant", "content": "One moment.", "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "find", "arguments": r#"{"order":1}"#}},
            {"id": "b", "type": "function", "function": {"name": "pay", "arguments": r#"{"cents":5}"#}},
        ]},
        {"role": "tool", "tool_call_id": "a", "content": "found"},
        {"role": "tool", "tool_call_id": "b", "content": "denied"},
        {"role": "assistant", "content": "", "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "pay", "arguments": "{cents"}},
        ]},
        {"role": "tool", "tool_call_id": "c", "content": "not JSON"},
        {"role": "assistant", "content": "I cannot."},
        {"role": "user", "content": "Why?"},
    ]);
    assert_eq!(transcript(Api::OpenAiChat), expected);
}

#[test]
fn anthropic_has_all_results_in_one_message() {
    let expected = json!([
        {"role": "user", "content": "Refund me."},
        {"role": "assistant", "content": [
            {"type": "text", "text": "One moment."},
            {"type": "tool_use", "id": "a", "name": "find", "input": {"order": 1}},
            {"type": "tool_use", "id": "b", "name": "pay", "input": {"cents": 5}},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "is_error": false, "content": "found"},
            {"type": "tool_result", "tool_use_id": "b", "is_error": true, "content": "denied"},
        ]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "pay", "input": {}}]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "c", "is_error": true, "content": "not JSON"},
        ]},
        {"role": "assistant", "content": "I cannot."},
        {"role": "user", "content": "Why?"},
    ]);
    assert_eq!(transcript(Api::Anthropic), expected);
}

#[test]
fn gemini_has_a_signature_on_the_first_call_of_each_turn() {
    let signature = "skip_thought_signature_validator";
    let expected = json!([
        {"role": "user", "parts": [{"text": "Refund me."}]},
        {"role": "model", "parts": [
            {"text": "One moment."},
            {"functionCall": {"id": "a", "name": "find", "args": {"order": 1}}, "thoughtSignature": signature},
            {"functionCall": {"id": "b", "name": "pay", "args": {"cents": 5}}},
        ]},
        {"role": "user", "parts": [
            {"functionResponse": {"id": "a", "name": "find", "response": {"output": "found"}}},
            {"functionResponse": {"id": "b", "name": "pay", "response": {"error": "denied"}}},
        ]},
        {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "pay"}, "thoughtSignature": signature}]},
        {"role": "user", "parts": [
            {"functionResponse": {"id": "c", "name": "pay", "response": {"error": "not JSON"}}},
        ]},
        {"role": "model", "parts": [{"text": "I cannot."}]},
        {"role": "user", "parts": [{"text": "Why?"}]},
    ]);
    assert_eq!(transcript(Api::Gemini), expected);
}

#[test]
fn ollama_names_the_tool_of_each_result() {
    let expected = json!([
        {"role": "user", "content": "Refund me."},
        {"role": "assistant", "content": "One moment.", "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "find", "arguments": {"order": 1}}},
            {"id": "b", "type": "function", "function": {"name": "pay", "arguments": {"cents": 5}}},
        ]},
        {"role": "tool", "tool_name": "find", "tool_call_id": "a", "content": "found"},
        {"role": "tool", "tool_name": "pay", "tool_call_id": "b", "content": "denied"},
        {"role": "assistant", "content": "", "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "pay", "arguments": {}}},
        ]},
        {"role": "tool", "tool_name": "pay", "tool_call_id": "c", "content": "not JSON"},
        {"role": "assistant", "content": "I cannot."},
        {"role": "user", "content": "Why?"},
    ]);
    assert_eq!(transcript(Api::Ollama), expected);
}

#[test]
fn a_native_turn_is_sent_in_place_of_the_text_and_the_calls() {
    let (part, parts) = (json!({"signed": true}), json!([{"signed": true}]));
    for api in APIS {
        let (native, expected) = match api {
            Api::OpenAiChat | Api::Ollama => (&part, parts.clone()),
            Api::OpenAiResponses => (&parts, parts.clone()),
            Api::Anthropic => (&parts, json!([{"role": "assistant", "content": parts}])),
            Api::Gemini => (&parts, json!([{"role": "model", "parts": parts}])),
        };
        let turn = AssistantTurn {
            text: "Hello".into(),
            calls: two_calls().into(),
            native: Some(std::borrow::Cow::Borrowed(native)),
        };
        assert_eq!(encode(api, &[ApiTurn::Assistant(turn)]), expected, "{api:?}");
    }
}
