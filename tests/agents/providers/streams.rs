//! Streams that are cut short, and streams that hold tool calls.

use std::sync::Mutex;

use agentml_runtime::model::{Api, HttpModel, Model, Offering};
use agentml_runtime::serde_json::{Value, json};

use super::answers::{self, End};
use super::server::{KEY, Say, Server};
use super::{APIS, request};

const WORDS: [&str; 6] = ["Grüß ", "}\n\n", "data: [DONE]", "\"done\":true", "雪", "."];

/// A server with this script and its client. `None` stands for Bedrock.
async fn serve(api: Option<Api>, script: Vec<Say>) -> HttpModel {
    let server = Server::start(api.unwrap_or(Api::Anthropic), script).await;
    if api.is_some() {
        return server.client().retries(0);
    }
    let path = "/model/m/invoke-with-response-stream";
    server.expect(path, "authorization", &format!("Bearer {KEY}"));
    let bedrock = HttpModel::bedrock("us-east-1").unwrap().base_url(&server.url).unwrap();
    bedrock.key(KEY).unwrap().retries(0)
}

#[tokio::test]
async fn no_cut_is_taken_as_a_whole_reply() {
    let mut random = fastrand::Rng::with_seed(1);
    for api in APIS.map(Some).into_iter().chain([None]) {
        let pieces: Vec<_> = (0..4).map(|_| random.choice(WORDS).unwrap()).collect();
        let events = answers::events(api.unwrap_or(Api::Anthropic), &pieces, Some(Ok(())));
        let frame = |event| match api {
            Some(api) => answers::frame(api, event).into_bytes(),
            None => answers::bedrock_frame(event),
        };
        let body: Vec<u8> = events.iter().flat_map(frame).collect();
        // The server has said that the reply is whole once the JSON of this event has come.
        let says_so = |event: &Value| {
            ["stop\"", "STOP", "end_turn", "completed"]
                .iter()
                .any(|it| event.to_string().contains(it))
        };
        let last = events.iter().position(says_so).unwrap();
        let said: Vec<u8> = events[..=last].iter().flat_map(frame).collect();
        let whole_from = if api.is_some() { said.trim_ascii_end().len() } else { said.len() };

        let cut = |length: usize| {
            let chunks = body[..length].chunks(random.usize(1..200));
            Say::Chunks(chunks.map(<[u8]>::to_vec).collect())
        };
        let model = serve(api, (0..=body.len()).map(cut).collect()).await;
        let (request, text) = (request("write"), pieces.concat());
        for length in 0..=body.len() {
            let shown = Mutex::new(String::new());
            let result = model.stream(&request, &|it| shown.lock().unwrap().push_str(it)).await;
            assert!(text.starts_with(&*shown.lock().unwrap()));
            match result {
                Ok(reply) => {
                    assert!(length >= whole_from && reply.text == text, "{api:?} {length}")
                }
                Err(error) => assert!(length < body.len() && error.is_outage(), "{api:?} {error}"),
            }
        }
    }
}

#[tokio::test]
async fn bedrock_reports_an_exception_or_a_damaged_frame() {
    let frames = |end| answers::events(Api::Anthropic, &["Hel"], Some(end));
    let thrown = frames(Err("Slow down")).iter().map(answers::bedrock_frame).collect();
    let mut damaged: Vec<_> = frames(Ok(())).iter().map(answers::bedrock_frame).collect();
    damaged[2][50] ^= 1;
    let model = serve(None, vec![Say::Chunks(thrown), Say::Chunks(damaged)]).await;
    for words in ["Slow down", "damaged"] {
        let error = model.stream(&request("write"), &|_| {}).await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_streamed_call_is_read_as_a_whole_one_is() {
    let (start, end) = (r#"{"drink": "t"#, r#"ea", "cups": 2}"#);
    for api in APIS {
        let arguments = json!({"drink": "tea", "cups": 2});
        let whole = answers::whole(api, "", &[("brew", arguments)], End::Done);
        let chat = |call| json!({"choices": [{"delta": {"tool_calls": [call]}}]});
        let input = |text| json!({"type": "content_block_delta", "delta": {"partial_json": text}});
        let events = match api {
            Api::OpenAiChat => vec![
                chat(
                    json!({"index": 0, "id": "call_0", "function": {"name": "brew", "arguments": start}}),
                ),
                chat(json!({"index": 0, "function": {"arguments": end}})),
                json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
            ],
            Api::Anthropic => vec![
                json!({"type": "content_block_start", "content_block": {"type": "tool_use", "id": "call_0", "name": "brew", "input": {}}}),
                input(start),
                input(end),
                json!({"type": "content_block_stop"}),
                json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
            ],
            Api::OpenAiResponses => vec![json!({"type": "response.completed", "response": whole})],
            _ => vec![whole.clone()],
        };
        let chunks = events.iter().map(|it| answers::frame(api, it).into_bytes()).collect();
        let model = serve(Some(api), vec![Say::Chunks(chunks), Say::json(200, whole)]).await;
        let (model, request) = (model.offering(Offering::Tools), request("start"));
        let streamed = model.stream(&request, &|_| {}).await.unwrap();
        let whole = model.generate(&request).await.unwrap();
        assert_eq!((streamed.text, streamed.calls), (whole.text, whole.calls), "{api:?}");
    }
}
