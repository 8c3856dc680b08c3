//! What a chart makes of the odd things that servers answer.

use std::sync::{Arc, Mutex};

use agentml_runtime::Error;
use agentml_runtime::model::{Api, Offering};
use agentml_runtime::serde_json::{Value, json};

use super::answers::{self, End};
use super::server::{Say, Server};
use super::{APIS, rules};
use crate::data;

agentml_runtime::agentml!("../charts/replies.aml");

const SHIP: &str = r#"{"event": "ship", "data": {"city": "Oslo"}}"#;
const HOLD: &str = r#"{"event": "hold", "data": {}}"#;

#[derive(Debug)]
struct Run {
    /// The model's event, or the error's event and its message.
    outcome: String,
    data: Value,
    shown: String,
    requests: Vec<Value>,
    tokens: u64,
}

/// Sends `event`. A name that ends in `…` has the text streamed.
async fn run(api: Api, event: &str, script: impl IntoIterator<Item = Say>) -> Run {
    let server = Server::start(api, script).await;
    let model = server.client().retries(1);
    let model = if event == "decide by tool" { model.offering(Offering::Tools) } else { model };
    let shown = Arc::new(Mutex::new(String::new()));
    let mut builder = replies::Session::builder().model(model);
    if event.ends_with('…') {
        let shown = Arc::clone(&shown);
        builder = builder.on_text(move |text| shown.lock().unwrap().push_str(text));
    }
    let mut session = builder.start().await.unwrap();
    session.send_json(event.split([' ', '…']).next().unwrap(), Value::Null).await.unwrap();
    let mut outcome = String::new();
    loop {
        outcome = match session.next().await {
            Ok(Some(step)) => step.name().to_owned(),
            Ok(None) => break,
            Err(error @ Error::Unhandled { .. }) => error.to_string(),
            Err(other) => panic!("{other}"),
        };
    }
    let requests = server.seen().into_iter().map(|it| it.body).collect();
    let (shown, tokens) = (shown.lock().unwrap().clone(), session.machine().usage().total());
    Run { outcome, data: data(session.machine()), shown, requests, tokens }
}

impl Run {
    #[track_caller]
    fn assert_failed(&self, words: &[&str]) {
        assert!(words.iter().all(|it| self.outcome.contains(it)), "{}", self.outcome);
        assert_eq!(self.data["letter"], "");
    }
}

fn said(text: impl Into<Value>) -> Say {
    chat(json!({"content": text.into()}), "stop")
}

fn chat(message: Value, reason: &str) -> Say {
    Say::json(200, json!({"choices": [{"message": message, "finish_reason": reason}]}))
}

fn events(events: &[Value]) -> Say {
    let events: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Say::Raw(200, vec![], events + "data: [DONE]")
}

fn delta(text: &str, reason: Value) -> Value {
    json!({"choices": [{"delta": {"content": text}, "finish_reason": reason}]})
}

#[tokio::test]
async fn a_draft_in_the_reasoning_never_fires() {
    let draft = format!("<think>First try:\n```json\n{SHIP}\n```\nNo, it is unpaid.</think>");
    let script = [said(format!("{draft}My answer: {HOLD}")), said(format!("{draft}{HOLD}"))];
    assert_eq!(run(Api::OpenAiChat, "decide", script).await.outcome, "hold");
}

#[tokio::test]
async fn reasoning_that_mentions_its_closing_tag_goes_on() {
    let unclosed = format!("<think>I end with `</think>`. So:\n```json\n{SHIP}\n```");
    assert_eq!(run(Api::OpenAiChat, "decide", [said(unclosed), said(HOLD)]).await.outcome, "hold");

    let quoted = &["<think>I end with `</think>", "`. Draft: no.</think>Dear Bo"];
    let streamed = run(Api::OpenAiChat, "write…", [Say::Stream(quoted, Some(Ok(())))]).await;
    assert_eq!((&streamed.data["letter"], &*streamed.shown), (&json!("Dear Bo"), "Dear Bo"));

    let script = ["<thinking>Done.</thinking>Draft: no.</thinking>Hi", "Dear Bo"].map(said);
    assert_eq!(run(Api::OpenAiChat, "write", script).await.data["letter"], "Dear Bo");
}

#[tokio::test]
async fn a_call_in_a_thought_never_fires() {
    let parts = json!([
        {"thought": true, "functionCall": {"name": "ship", "args": {"city": "Oslo"}}},
        {"functionCall": {"name": "hold", "args": {}}},
    ]);
    let whole = json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
    assert_eq!(run(Api::Gemini, "decide", [Say::json(200, whole)]).await.outcome, "hold");
}

#[tokio::test]
async fn the_models_own_reason_outweighs_a_gateways() {
    let ended = async |native: &str| {
        let choice = json!({"message": {"content": "Hi"}, "finish_reason": "stop", "native_finish_reason": native});
        run(Api::OpenAiChat, "write", [Say::json(200, json!({"choices": [choice]}))]).await
    };
    ended("MAX_TOKENS").await.assert_failed(&["truncated"]);
    ended("RECITATION").await.assert_failed(&["refused"]);
    assert_eq!(ended("completed").await.data["letter"], "Hi");
}

#[tokio::test]
async fn an_answer_is_read_after_all_reasoning_and_from_a_list_of_parts() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": HOLD}]});
    for content in [
        json!(format!("<think>Paid?</think><think>Yes.</think>{SHIP}")),
        json!([thought, {"type": "text", "text": SHIP}]),
    ] {
        let run = run(Api::OpenAiChat, "decide", [said(content)]).await;
        assert_eq!((&*run.outcome, run.requests.len()), ("ship", 1));
    }
}

#[tokio::test]
async fn an_answer_that_is_all_reasoning_is_an_error_that_says_so() {
    let say = chat(json!({"content": "", "reasoning_content": SHIP}), "stop");
    let run = run(Api::OpenAiChat, "decide", [say]).await;
    run.assert_failed(&["error.communication.empty", "in its reasoning"]);
}

#[tokio::test]
async fn reasoning_is_neither_stored_nor_shown() {
    for api in APIS {
        let script = [
            Say::Stream(&["<think>Dear thief"], Some(Ok(()))),
            Say::Stream(&["<th", "ink>Rude?</thi", "nk>\n\nDear ", "Ada"], Some(Ok(()))),
        ];
        let run = run(api, "write…", script).await;
        assert_eq!((&run.data["letter"], &*run.shown), (&json!("Dear Ada"), "Dear Ada"));
    }
}

#[tokio::test]
async fn commentary_is_not_the_answer() {
    let message = |phase, text| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let output = [
        message("commentary", "A first guess:\n```json\n{\"boxes\": 2}\n```"),
        message("final_answer", "{\"boxes\": 7}"),
    ];
    let whole = json!({"status": "completed", "output": output});
    let counted = run(Api::OpenAiResponses, "count", [Say::json(200, whole.clone())]).await;
    assert_eq!(counted.data["count"], json!({"boxes": 7}));

    let mut stream = Vec::new();
    for item in output {
        stream.push(json!({"type": "response.output_item.added", "item": item}));
        stream.push(
            json!({"type": "response.output_text.delta", "delta": item["content"][0]["text"]}),
        );
    }
    stream.push(json!({"type": "response.completed", "response": whole}));
    let run = run(Api::OpenAiResponses, "write…", [events(&stream)]).await;
    assert_eq!((&run.data["letter"], &*run.shown), (&json!("{\"boxes\": 7}"), "{\"boxes\": 7}"));
}

#[tokio::test]
async fn a_reply_that_the_server_does_not_call_whole_is_not_stored() {
    let half = "Your refund is";
    let with = |api, pointer, value: Value| {
        let mut whole = answers::whole(api, half, &[], End::Done);
        *whole.pointer_mut(pointer).unwrap() = value;
        (api, Say::json(200, whole))
    };
    let cases = [
        (
            with(
                Api::OpenAiChat,
                "/choices/0/finish_reason",
                json!("insufficient_system_resource"),
            ),
            "insufficient_system",
        ),
        (with(Api::OpenAiChat, "/choices/0/finish_reason", json!("error")), "`error`"),
        (with(Api::OpenAiChat, "/choices/0/finish_reason", json!("model_length")), "truncated"),
        (with(Api::OpenAiChat, "/choices/0/finish_reason", json!(2)), "`2`"),
        (with(Api::OpenAiChat, "/choices/0/finish_reason", json!("tool_calls")), "a tool call"),
        (with(Api::OpenAiResponses, "/status", json!("in_progress")), "in_progress"),
        (with(Api::Anthropic, "/stop_reason", json!("pause_turn")), "pause_turn"),
        (with(Api::Anthropic, "/stop_reason", Value::Null), "did not finish"),
        (with(Api::Gemini, "/candidates/0/finishReason", json!("CONTINUATION")), "truncated"),
        (with(Api::Gemini, "/candidates/0/finishReason", json!("NEW_REASON")), "NEW_REASON"),
        (with(Api::Gemini, "/candidates/0/finishReason", Value::Null), "did not finish"),
        (with(Api::Ollama, "/done", json!(false)), "did not finish"),
        (with(Api::Ollama, "/done_reason", json!("unload")), "unload"),
    ];
    for ((api, say), words) in cases {
        run(api, "write", [say]).await.assert_failed(&["error.communication", words]);
    }
    for api in APIS {
        let announced = answers::whole(api, "Let me look.", &[("ship", json!({}))], End::Done);
        run(api, "write", [Say::json(200, announced)]).await.assert_failed(&["a tool call"]);
    }
}

#[tokio::test]
async fn a_blank_reason_is_none_and_a_stream_that_is_closed_needs_none() {
    let cut = [
        delta("We will not ", json!("")),
        delta("be able to", json!("")),
        delta("", json!("length")),
    ];
    run(Api::OpenAiChat, "write…", [events(&cut)]).await.assert_failed(&["truncated"]);
    let closed = [delta("It has ", Value::Null), delta("shipped.", Value::Null)];
    let run = run(Api::OpenAiChat, "write…", [events(&closed)]).await;
    assert_eq!(run.data["letter"], "It has shipped.");
}

#[tokio::test]
async fn closing_a_stream_does_not_undo_its_error() {
    for (failure, words) in [
        (r#"data: {"object": "error", "message": "engine dead"}"#, "engine dead"),
        ("event: error\ndata: upstream died", "upstream died"),
        (r#"error: {"message": "context full"}"#, "context full"),
        (r#"data: {"choices": [], "x_groq": {"error": "over capacity"}}"#, "over capacity"),
        (r#"data: {"detail": "Internal error"}"#, "ended before"),
    ] {
        let body = format!(
            "data: {}\n\n{failure}\n\ndata: [DONE]\n\n",
            delta("Your refund is", Value::Null)
        );
        let run = run(Api::OpenAiChat, "write…", [Say::Raw(200, vec![], body)]).await;
        run.assert_failed(&["error.communication.stream", words]);
    }
}

#[tokio::test]
async fn a_stream_may_hold_messages_in_place_of_deltas() {
    let message = |text| json!({"choices": [{"delta": {}, "message": {"content": text}}]});
    for texts in [["Dear ", "Bo", ""], ["Dear ", "Dear Bo", "Dear Bo"]] {
        let run = run(Api::OpenAiChat, "write…", [events(&texts.map(message))]).await;
        assert_eq!((&run.data["letter"], &*run.shown), (&json!("Dear Bo"), "Dear Bo"));
    }
}

#[tokio::test]
async fn an_error_under_the_status_200_counts_as_the_status_that_it_names() {
    let failed = || {
        let error = json!({"code": 502, "message": "the upstream hung up"});
        let choice = json!({"message": {"content": "Your refund is"}, "finish_reason": "error", "error": error});
        Say::json(200, json!({"choices": [choice], "usage": {"prompt_tokens": 5}}))
    };
    let twice = run(Api::OpenAiChat, "write", [failed(), failed()]).await;
    twice.assert_failed(&["the upstream hung up"]);
    assert_eq!(twice.tokens, 10);

    let busy = Say::json(200, json!({"error": {"code": 429, "message": "too many calls"}}));
    assert_eq!(run(Api::OpenAiChat, "decide", [busy, said(SHIP)]).await.outcome, "ship");

    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error"}});
    let script = [events(&[overloaded]), Say::Stream(&["Hi"], Some(Ok(())))];
    assert_eq!(run(Api::Anthropic, "write…", script).await.shown, "Hi");
}

#[tokio::test]
async fn plain_json_is_read_where_a_stream_was_asked_for() {
    for api in APIS {
        let error = Say::json(200, json!({"error": {"message": "no model is loaded"}}));
        run(api, "write…", [error]).await.assert_failed(&["no model is loaded"]);
        let run = run(api, "write…", [Say::Text("Hi", End::Done)]).await;
        assert_eq!((&run.data["letter"], &*run.shown), (&json!("Hi"), "Hi"));
    }
}

#[tokio::test]
async fn an_error_keeps_its_cause_wherever_the_server_puts_it() {
    let cause = "the prompt is too long";
    for body in [
        json!({"error": {"code": 400, "message": "the upstream failed", "metadata": {"raw": cause}}}),
        json!([{"error": {"message": cause}}]),
        json!({"error": "Bad Request", "message": cause}),
        json!({"detail": [{"msg": cause}]}),
    ] {
        run(Api::OpenAiChat, "decide", [Say::json(400, body)]).await.assert_failed(&[cause]);
    }
}

#[tokio::test]
async fn broken_json_around_a_string_is_sent_back() {
    for (event, variable) in [("line", "line"), ("write", "letter")] {
        let script =
            [said("{\"reply\": \"Dear buyer,\nit has shipped.\"}"), said("It has shipped.")];
        assert_eq!(run(Api::OpenAiChat, event, script).await.data[variable], "It has shipped.");
    }
}

#[tokio::test]
async fn arguments_that_are_encoded_twice_are_decoded_and_their_fields_are_not() {
    let arguments = json!({"city": "{\"name\": \"Oslo\"}"});
    let twice = json!(arguments.to_string()).to_string();
    let call =
        json!({"id": "c", "type": "function", "function": {"name": "ship", "arguments": twice}});
    let say = chat(json!({"content": null, "tool_calls": [call]}), "tool_calls");
    assert_eq!(run(Api::OpenAiChat, "decide by tool", [say]).await.data["chosen"], arguments);
    let say = said(json!({"event": "ship", "data": arguments.to_string()}).to_string());
    assert_eq!(run(Api::OpenAiChat, "decide", [say]).await.data["chosen"], arguments);
}

#[tokio::test]
async fn a_null_in_a_union_is_dropped_only_where_the_chosen_alternative_has_no_place_for_it() {
    for (kind, kept) in
        [("close", json!({"kind": "close"})), ("edit", json!({"kind": "edit", "note": null}))]
    {
        let reply = json!({"event": "filed", "data": {"act": {"kind": kind, "note": null}}});
        let run = run(Api::OpenAiChat, "decide", [said(reply.to_string())]).await;
        assert_eq!(run.data["chosen"]["act"], kept);
    }
}

#[tokio::test]
async fn a_server_without_output_schemas_is_asked_without_one_and_the_reply_is_still_checked() {
    let error = json!({"message": "response_format json_schema is not offered here"});
    let script = [
        Say::json(400, json!({"error": error})),
        said(r#"{"event": "ship", "data": {}}"#),
        said(SHIP),
    ];
    let run = run(Api::OpenAiChat, "decide", script).await;
    let has_schema = run.requests.iter().map(|it| rules::format(Api::OpenAiChat, it).is_some());
    assert_eq!((&*run.outcome, has_schema.collect()), ("ship", vec![true, false, false]));
}

#[tokio::test]
async fn a_400_that_is_about_the_reply_is_treated_as_one() {
    let error = |code| Say::json(400, json!({"error": {"code": code, "message": "No."}}));
    let filtered = run(Api::OpenAiChat, "decide", [error("content_filter")]).await;
    filtered.assert_failed(&["error.communication.refused"]);
    let repaired = run(Api::OpenAiChat, "decide", [error("tool_use_failed"), said(SHIP)]).await;
    assert_eq!(repaired.outcome, "ship");
}

#[tokio::test]
async fn a_nullable_enum_is_taken_by_every_api() {
    for api in APIS {
        let ship = json!({"city": "Oslo", "speed": "fast"});
        let run = run(api, "decide", [Say::Events(vec![("ship", ship.clone())])]).await;
        assert_eq!((&run.data["chosen"], run.requests.len()), (&ship, 1), "{}", run.outcome);
    }
}

#[tokio::test]
async fn reasoning_that_is_counted_only_in_the_total_is_charged() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 907});
    let say = Say::json(200, json!({"choices": [{"message": {"content": "Hi"}}], "usage": usage}));
    assert_eq!(run(Api::OpenAiChat, "write", [say]).await.tokens, 907);
}

#[tokio::test]
async fn an_answer_with_no_choice_is_the_servers_failure_and_no_empty_reply() {
    for (mode, body, words) in [
        ("write", r#"{"choices": []}"#, "did not finish"),
        ("write…", "data: [DONE]\n\n", "ended before"),
    ] {
        let run = run(Api::OpenAiChat, mode, [Say::Raw(200, vec![], body.into())]).await;
        run.assert_failed(&["error.communication", words]);
    }
}
