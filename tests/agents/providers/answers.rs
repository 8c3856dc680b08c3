//! Each API's responses. All of them count 100 tokens in, 80 of those cached, and 7 out.

use agentml_runtime::model::Api;
use agentml_runtime::serde_json::{Value, json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::rules::{self, items};

pub(super) const SIGNATURE: &str = "c2lnbmVk";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Done,
    Refused,
    Truncated,
}

/// Tool calls for `events` if the request has tools, and else the first as text in its output schema.
pub(super) fn choose(api: Api, request: &Value, events: &[(&str, Value)]) -> Value {
    let tools = rules::tools(api, request);
    if let Some(format) = rules::format(api, request) {
        let (event, data) = &events[0];
        let text = conform(format, &json!({"event": event, "data": data})).to_string();
        return whole(api, &text, &[], End::Done);
    }
    let call = |(event, data): &(&str, Value)| {
        let tool =
            tools.iter().find(|tool| tool.description.split(' ').any(|it| it == *event)).unwrap();
        (tool.name, conform(tool.schema, data))
    };
    whole(api, "", &events.iter().map(call).collect::<Vec<_>>(), End::Done)
}

/// `value` as a server that enforces `schema` would have to write it.
fn conform(schema: &Value, value: &Value) -> Value {
    let mut forms =
        [value.clone(), json!({"reply": value})].into_iter().flat_map(|it| filled(schema, &it));
    forms
        .find(|it| jsonschema::is_valid(schema, it))
        .unwrap_or_else(|| panic!("{schema} forbids {value}"))
}

/// The value with `null` for each required field that it lacks.
fn filled(schema: &Value, value: &Value) -> Option<Value> {
    if schema.get("anyOf").is_some() {
        let fitting = |branch| filled(branch, value).filter(|it| jsonschema::is_valid(branch, it));
        return items(&schema["anyOf"]).find_map(fitting);
    }
    let Some(mut fields) = value.as_object().cloned() else { return Some(value.clone()) };
    for (key, field) in &mut fields {
        *field = filled(schema["properties"].get(key)?, field)?;
    }
    for key in items(&schema["required"]) {
        fields.entry(key.as_str()?).or_insert(Value::Null);
    }
    Some(fields.into())
}

pub(super) fn whole(api: Api, text: &str, calls: &[(&str, Value)], end: End) -> Value {
    let ids: Vec<_> = (0..calls.len()).map(|number| format!("call_{number}")).collect();
    let calls = ids.iter().zip(calls).map(|(id, (name, args))| (&**id, *name, args.clone()));
    turn(api, text, &calls.collect::<Vec<_>>(), end)
}

pub(super) fn turn(api: Api, text: &str, calls: &[(&str, &str, Value)], end: End) -> Value {
    let calls = |write: fn(&str, &str, &Value) -> Value| {
        calls.iter().map(move |(id, name, args)| write(id, name, args))
    };
    let reason = |reasons: [&'static str; 3]| reasons[end as usize];
    match api {
        Api::OpenAiChat => {
            let calls: Vec<_> = calls(|id, name, args| json!({"id": id, "type": "function", "function": {"name": name, "arguments": args.to_string()}})).collect();
            let message = json!({"content": text, "tool_calls": calls, "refusal": (end == End::Refused).then_some("No.")});
            json!({
                "choices": [{"message": message, "finish_reason": reason(["stop", "stop", "length"])}],
                "usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 80}, "completion_tokens": 7},
            })
        }
        Api::OpenAiResponses => {
            let part = if end == End::Refused {
                json!({"type": "refusal", "refusal": "No."})
            } else {
                json!({"type": "output_text", "text": text})
            };
            let first = [
                json!({"type": "reasoning", "encrypted_content": SIGNATURE}),
                json!({"type": "message", "role": "assistant", "content": [part]}),
            ];
            let calls = calls(
                |id, name, args| json!({"type": "function_call", "id": "fc", "call_id": id, "name": name, "arguments": args.to_string()}),
            );
            json!({
                "status": reason(["completed", "completed", "incomplete"]), "error": null,
                "output": first.into_iter().chain(calls).collect::<Value>(),
                "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 80}, "output_tokens": 7},
            })
        }
        Api::Anthropic => {
            let first = [
                json!({"type": "thinking", "thinking": "", "signature": SIGNATURE}),
                json!({"type": "text", "text": text}),
            ];
            let calls = calls(
                |id, name, args| json!({"type": "tool_use", "id": id, "name": name, "input": args}),
            );
            json!({
                "content": first.into_iter().chain(calls).collect::<Value>(),
                "stop_reason": reason(["end_turn", "refusal", "max_tokens"]),
                "usage": {"input_tokens": 20, "cache_read_input_tokens": 80, "output_tokens": 7},
            })
        }
        Api::Gemini => {
            let first = [json!({"text": "Hmm.", "thought": true}), json!({"text": text})];
            let calls = calls(
                |id, name, args| json!({"functionCall": {"id": id, "name": name, "args": args}, "thoughtSignature": SIGNATURE}),
            );
            let content = json!({"parts": first.into_iter().chain(calls).collect::<Value>()});
            json!({
                "candidates": [{"content": content, "finishReason": reason(["STOP", "SAFETY", "MAX_TOKENS"])}],
                "usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 80, "candidatesTokenCount": 4, "thoughtsTokenCount": 3},
            })
        }
        _ => {
            let calls: Vec<_> = calls(|id, name, args| json!({"id": id, "type": "function", "function": {"name": name, "arguments": args}})).collect();
            json!({
                "message": {"role": "assistant", "content": text, "thinking": SIGNATURE, "tool_calls": calls},
                "done": true, "done_reason": reason(["stop", "stop", "length"]),
                "prompt_eval_count": 100, "prompt_eval_cached_count": 80, "eval_count": 7,
            })
        }
    }
}

/// A whole response as a stream, with each text, signature and call in the pieces that its API sends.
pub(super) fn in_pieces(api: Api, whole: &Value) -> String {
    let halves = |json: &Value| {
        let text = json.as_str().map_or_else(|| json.to_string(), str::to_owned);
        <[&str; 2]>::from(text.split_at(text.len() / 2)).map(str::to_owned)
    };
    let mut events = Vec::new();
    match api {
        Api::OpenAiChat => {
            let (message, delta) =
                (&whole["choices"][0]["message"], |it| json!({"choices": [{"delta": it}]}));
            events.extend(halves(&message["content"]).map(|text| delta(json!({"content": text}))));
            for (index, call) in items(&message["tool_calls"]).enumerate() {
                let [start, end] = halves(&call["function"]["arguments"]);
                let first = json!({"index": index, "id": call["id"], "type": "function", "function": {"name": call["function"]["name"], "arguments": start}});
                let pieces = [first, json!({"index": index, "function": {"arguments": end}})];
                events.extend(pieces.map(|piece| delta(json!({"tool_calls": [piece]}))));
            }
            events.extend(self::events(api, &[], Some(Ok(()))));
        }
        Api::OpenAiResponses => {
            let text = &whole["output"][1]["content"][0]["text"];
            events.extend(
                halves(text)
                    .map(|text| json!({"type": "response.output_text.delta", "delta": text})),
            );
            events.extend(
                items(&whole["output"])
                    .map(|item| json!({"type": "response.output_item.done", "item": item})),
            );
            events.push(json!({"type": "response.completed", "response": whole}));
        }
        Api::Anthropic => {
            events.push(json!({"type": "message_start", "message": {"usage": whole["usage"]}}));
            for (index, block) in items(&whole["content"]).enumerate() {
                let (field, blank, kind, key) = match block["type"].as_str().unwrap() {
                    "text" => ("text", json!(""), "text_delta", "text"),
                    "thinking" => ("signature", json!(""), "signature_delta", "signature"),
                    _ => ("input", json!({}), "input_json_delta", "partial_json"),
                };
                let mut start = block.clone();
                let pieces = halves(&std::mem::replace(&mut start[field], blank));
                events.push(
                    json!({"type": "content_block_start", "index": index, "content_block": start}),
                );
                events.extend(pieces.map(|piece| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}})));
                events.push(json!({"type": "content_block_stop", "index": index}));
            }
            events.extend(self::events(api, &[], Some(Ok(()))).split_off(2));
        }
        Api::Gemini => {
            for part in items(&whole["candidates"][0]["content"]["parts"]) {
                let is_text = part["text"].is_string() && part["thought"].is_null();
                let pieces = if is_text {
                    halves(&part["text"]).map(|text| json!({"text": text})).into()
                } else {
                    vec![part.clone()]
                };
                events.extend(
                    pieces
                        .iter()
                        .map(|part| json!({"candidates": [{"content": {"parts": [part]}}]})),
                );
            }
            events.push(json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": whole["usageMetadata"]}));
        }
        _ => {
            let (mut last, piece) =
                (whole.clone(), |message| json!({"message": message, "done": false}));
            let message = std::mem::replace(
                &mut last["message"],
                json!({"role": "assistant", "content": ""}),
            );
            events.push(piece(json!({"thinking": message["thinking"]})));
            events.extend(halves(&message["content"]).map(|text| piece(json!({"content": text}))));
            events.extend(
                items(&message["tool_calls"]).map(|call| piece(json!({"tool_calls": [call]}))),
            );
            events.push(last);
        }
    }
    let done = (api == Api::OpenAiChat).then(|| "data: [DONE]\n\n".to_owned());
    events.iter().map(|event| frame(api, event)).chain(done).collect()
}

/// A stream of `pieces` that ends well, or in an error, or not at all.
pub(super) fn stream(api: Api, pieces: &[&str], end: Option<Result<(), &str>>) -> String {
    let done =
        (api == Api::OpenAiChat && end == Some(Ok(()))).then(|| "data: [DONE]\n\n".to_owned());
    events(api, pieces, end).iter().map(|event| frame(api, event)).chain(done).collect()
}

pub(super) fn events(api: Api, pieces: &[&str], end: Option<Result<(), &str>>) -> Vec<Value> {
    let (mut events, last) = (Vec::new(), whole(api, "", &[], End::Done));
    events.extend(
        (api == Api::Anthropic)
            .then(|| json!({"type": "message_start", "message": {"usage": last["usage"]}})),
    );
    events.extend((api == Api::Anthropic).then(|| json!({"type": "ping"})));
    events.extend(pieces.iter().map(|text| match api {
        Api::OpenAiChat => json!({"choices": [{"delta": {"content": text}}]}),
        Api::OpenAiResponses => json!({"type": "response.output_text.delta", "delta": text}),
        Api::Anthropic => {
            json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}})
        }
        Api::Gemini => json!({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
        _ => json!({"message": {"content": text}, "done": false}),
    }));
    events.extend(match (end, api) {
        (None, _) => vec![],
        (Some(Err(why)), Api::Ollama) => vec![json!({"error": why})],
        (Some(Err(why)), Api::OpenAiResponses) => vec![json!({"type": "error", "message": why})],
        (Some(Err(why)), _) => vec![json!({"type": "error", "error": {"message": why}})],
        (_, Api::OpenAiChat) => vec![json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}), json!({"choices": [], "usage": last["usage"]})],
        (_, Api::OpenAiResponses) => vec![json!({"type": "response.completed", "response": last})],
        (_, Api::Anthropic) => vec![json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}), json!({"type": "message_stop"})],
        _ => vec![last],
    });
    events
}

pub(super) fn frame(api: Api, event: &Value) -> String {
    match (api, event["type"].as_str()) {
        (Api::Ollama, _) => format!("{event}\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\r\n\r\n"),
    }
}

/// One of Anthropic's events in a frame of Bedrock's stream.
pub(super) fn bedrock_frame(event: &Value) -> Vec<u8> {
    let (name, value, payload) = match event.get("error") {
        Some(error) => (":exception-type", "throttlingException", error.to_string()),
        None => (
            ":event-type",
            "chunk",
            json!({"bytes": STANDARD.encode(event.to_string())}).to_string(),
        ),
    };
    let header =
        [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()]
            .concat();
    let with_sum = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
    let lengths =
        [16 + header.len() + payload.len(), header.len()].map(|it| (it as u32).to_be_bytes());
    with_sum([with_sum(lengths.concat()), header, payload.into()].concat())
}
