//! Whatever fits a schema comes back whole: through its Rust type, and through each API's form of the schema.

use std::sync::Mutex;

use agentml_runtime::model::{Api, HttpModel, Model, Offering};
use agentml_runtime::{Chart, EffectKind};
use serde_json::{Value as Json, json};

use crate::schema::samples;

agentml_runtime::include_agent!("typed");

/// A machine whose model is asked for a value of this schema.
fn asking(number: usize) -> typed::Machine {
    let mut machine = typed::Machine::builder("c").record_steps().start().unwrap();
    machine.send_json(&format!("ask{number}"), Json::Null).unwrap();
    machine.poll_step().unwrap();
    machine
}

fn payload(event: &typed::Event) -> Json {
    typed::Chart::encode(event).1.unwrap().unwrap()
}

/// Equal as JSON Schema has it, where `1.0` is `1`.
fn assert_same(found: &Json, value: &Json, context: impl std::fmt::Display) {
    assert!(
        jsonschema::is_valid(&json!({"const": value}), found),
        "{context}\n{value} became {found}"
    );
}

#[test]
fn a_value_comes_back_whole_through_its_type() {
    for (number, (schema, values)) in samples().into_iter().enumerate() {
        for value in values {
            let mut machine = asking(number);
            let sent = machine.send_json(&format!("value{number}"), value.clone());
            sent.unwrap_or_else(|error| panic!("{error}\n{schema}\n{value}"));
            let event = machine.poll_step().unwrap().into_event();
            assert_same(&payload(&event), &value, &schema);
            asking(number).send(event).unwrap();
        }
    }
}

/// `value` as a server that enforces `schema` would have to write it, if it can.
fn written(schema: &Json, root: &Json, value: &Json) -> Option<Json> {
    if let Some(reference) = schema["$ref"].as_str() {
        return written(root.pointer(&reference[1..])?, root, value);
    }
    if let Some(branches) = schema["anyOf"].as_array() {
        return branches
            .iter()
            .filter_map(|it| written(it, root, value))
            .min_by_key(|it| it.to_string().len());
    }
    let written = match value {
        Json::Array(items) => items.iter().map(|it| written(&schema["items"], root, it)).collect(),
        Json::Object(fields) => {
            let required =
                schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str);
            let absent =
                required.filter(|key| !fields.contains_key(*key)).map(|key| (key, &Json::Null));
            let field = |(key, field): (&str, _)| {
                let own = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                Some((key.to_owned(), written(own, root, field)?))
            };
            fields.iter().map(|(key, it)| (key.as_str(), it)).chain(absent).map(field).collect()
        }
        scalar => Some(scalar.clone()),
    };
    let kind = match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number)
            if number.is_i64() && schema["type"].to_string().contains("integer") =>
        {
            "integer"
        }
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    };
    let fits = *schema != false
        && schema.get("type").is_none_or(|types| types.to_string().contains(kind))
        && schema["enum"].as_array().is_none_or(|values| values.contains(value))
        && (schema["format"] != "date" || value.as_str().is_some_and(|it| it.starts_with("2030")));
    written.filter(|_| fits)
}

static ANSWER: Mutex<String> = Mutex::new(String::new());

/// A server that answers with [`ANSWER`].
async fn echo() -> String {
    let answer = async |_: String| ANSWER.lock().unwrap().clone();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

/// Where each API has its output schema, and its response with this text.
fn wire(api: Api, text: &str) -> (&'static str, Json) {
    match api {
        Api::OpenAiChat => (
            "/response_format/json_schema/schema",
            json!({"choices": [{"message": {"content": text}}]}),
        ),
        Api::OpenAiResponses => (
            "/text/format/schema",
            json!({"output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}]}),
        ),
        Api::Anthropic => (
            "/output_config/format/schema",
            json!({"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}),
        ),
        Api::Gemini => (
            "/generationConfig/responseJsonSchema",
            json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]}),
        ),
        _ => ("/format", json!({"message": {"content": text}, "done": true})),
    }
}

#[tokio::test]
async fn some_reply_under_each_apis_schema_is_restored_to_the_value() {
    let url = echo().await;
    for api in [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic, Api::Gemini, Api::Ollama] {
        let model =
            HttpModel::new(api).unwrap().base_url(&url).unwrap().offering(Offering::StateSchema);
        let mut enforced = 0;
        for (number, (schema, values)) in samples().into_iter().enumerate() {
            let mut known = None;
            for value in values {
                let mut machine = asking(number);
                let effect = machine.poll_effect().unwrap();
                let EffectKind::Model(request) = effect.kind else { panic!("no model is asked") };
                // Anthropic is sent no schema that it cannot enforce, and then any reply is possible.
                let (sent, validator) = known.get_or_insert_with(|| {
                    let sent = model.body(&request).unwrap().pointer(wire(api, "").0).cloned();
                    enforced += usize::from(sent.is_some());
                    let sent = sent.unwrap_or(json!({}));
                    (sent.clone(), jsonschema::validator_for(&sent).unwrap())
                });
                let reply = json!({"event": format!("value{number}"), "data": value});
                let reply = written(sent, sent, &reply).filter(|it| validator.is_valid(it));
                let reply =
                    reply.unwrap_or_else(|| panic!("{api:?}: {sent}\nhas no room for {value}"));
                *ANSWER.lock().unwrap() = wire(api, &reply.to_string()).1.to_string();
                machine.complete(effect.id, model.generate(&request).await.unwrap()).unwrap();
                let step = machine
                    .poll_step()
                    .unwrap_or_else(|| panic!("{api:?}: {schema}\nrefuses {reply}"));
                assert_same(
                    &payload(&step.into_event()),
                    &value,
                    format_args!("{api:?}: {schema}"),
                );
            }
        }
        assert!(enforced >= 20, "{api:?} was sent only {enforced} schemas");
    }
}
