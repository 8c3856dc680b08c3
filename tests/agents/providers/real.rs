//! The same client against real servers, which `.ci/models` starts.
//!
//! What a small model writes differs between CPUs, so no test here needs one reply to be right.

use std::sync::Mutex;

use agentml_runtime::EffectId;
use agentml_runtime::model::{
    Api, HttpModel, Model, ModelError, ModelErrorKind, Reply, Request, ToolCall, Usage,
};
use agentml_runtime::serde_json::{self, Value, json};

use super::server::client;
use super::{request, tea, wire};
use crate::accuracy::{self, REQUESTS, model_gave_up};
use crate::{flight_search, model_call};

const ON_LLAMA: [Api; 3] = [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic];
const ON_ANY_SERVER: [Api; 4] =
    [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic, Api::Ollama];

fn url(api: Api) -> String {
    let name = if api == Api::Ollama { "TEST_OLLAMA_URL" } else { "TEST_LLAMA_URL" };
    std::env::var(name).expect(name)
}

fn model(api: Api) -> HttpModel {
    client(api, &url(api)).model("smollm2").timeout(std::time::Duration::from_secs(600))
}

/// Messages to try in turn, until the model answers one with an event.
///
/// llama-server lets prose come before a forced call, and a small model may never get to the call
/// unless it is told to start there.
fn wishes(api: Api) -> impl Iterator<Item = Value> {
    let is_offered_tools = matches!(api, Api::OpenAiResponses | Api::Anthropic);
    let hint = if is_offered_tools { "\nStart your answer with <tool_call>" } else { "" };
    REQUESTS.iter().take(10).map(move |(text, _)| json!({"text": format!("{text}{hint}")}))
}

/// A request for plain text that no model ends within a few tokens.
fn story(max_output_tokens: u32) -> Request {
    let mut story = request("write");
    story.prompt = "Write a long story about a lighthouse.".into();
    story.max_output_tokens = Some(max_output_tokens);
    story
}

/// A small model may ramble, which is no fault of the wire.
fn input_and_cached(result: Result<Reply, ModelError>) -> (u64, u64) {
    let usage = match result {
        Ok(reply) => reply.usage,
        Err(error) if error.kind() == ModelErrorKind::Truncated => error.usage(),
        Err(error) => panic!("{error}"),
    };
    (usage.input, usage.cached)
}

fn names_event(text: &str) -> bool {
    serde_json::from_str(text).is_ok_and(|json: Value| json["event"].is_string())
}

/// The first reply that names an event, with the machine and the call that wait for it.
async fn first_event(api: Api) -> (flight_search::Machine, EffectId, Reply) {
    for wish in wishes(api) {
        let mut machine = flight_search::Machine::builder("c").start().unwrap();
        machine.send_json("traveller.message", wish).unwrap();
        let (id, request) = model_call(&mut machine);
        match model(api).generate(&request).await {
            Ok(reply) if names_event(&reply.text) => return (machine, id, reply),
            Ok(reply) => println!("{api:?}: no event is in {:?}", reply.text),
            Err(error) => assert_eq!(error.kind(), ModelErrorKind::Truncated, "{api:?}: {error}"),
        }
    }
    panic!("{api:?}: no reply named an event");
}

/// The name and the usage of the first event that a session takes from the model.
async fn first_decision(api: Api) -> (String, Usage) {
    for wish in wishes(api) {
        let builder = flight_search::Session::builder().model(model(api));
        let mut session = builder.start().await.unwrap();
        session.send_json("traveller.message", wish).await.unwrap();
        session.next().await.unwrap();
        match session.next().await.map(Option::unwrap) {
            Ok(step) => {
                println!("{api:?}: {:?}, {:?}", step.event(), step.usage());
                return (step.name().to_owned(), step.usage());
            }
            Err(error) if model_gave_up(&error) => println!("{api:?}: {error}"),
            Err(error) => panic!("{api:?}: {error}"),
        }
    }
    panic!("{api:?}: no request led to an event");
}

#[tokio::test]
#[ignore = "needs llama-server and Ollama"]
async fn each_api_decides_and_repairs() {
    for api in ON_ANY_SERVER {
        let (event, usage) = first_decision(api).await;
        assert!(event.starts_with("intent") && usage.input > 100 && usage.output > 0, "{api:?}");

        // The server must take back a turn of its own, with the answer to any call in it.
        let (mut machine, id, mut reply) = first_event(api).await;
        let asked = reply.usage.input;
        reply.text = "spoilt".into();
        machine.complete(id, reply).unwrap();
        let (_, mut repair) = model_call(&mut machine);
        repair.max_output_tokens = Some(8);
        assert!(input_and_cached(model(api).generate(&repair).await).0 > asked, "{api:?}");
    }
}

#[tokio::test]
#[ignore = "needs llama-server and Ollama"]
async fn each_api_takes_a_chat_with_its_calls_and_notes() {
    let mut machine = crate::chats::teller::Machine::builder("c").start().unwrap();
    machine.send_json("user.message", json!({"text": "Hello"})).unwrap();
    let (id, first) = model_call(&mut machine);
    machine.complete(id, Reply::calling([ToolCall::new("pay", json!({"cents": 0}))])).unwrap();
    let requests = [first, model_call(&mut machine).1];
    for api in ON_ANY_SERVER {
        let model = model(api).model(if api == Api::Ollama { "smollm2-tools" } else { "smollm2" });
        let mut inputs = Vec::new();
        for mut request in requests.clone() {
            request.max_output_tokens = Some(4);
            inputs.push(input_and_cached(model.generate(&request).await).0);
        }
        assert!(inputs[1] > inputs[0] + 20, "{api:?}: {inputs:?}");
    }
}

#[tokio::test]
#[ignore = "needs llama-server and Ollama"]
async fn each_api_streams() {
    for api in ON_ANY_SERVER {
        // The story runs into its limit, and the greeting should end before its own.
        for (request, least_pieces) in [(story(16), 2), (request("write"), 1)] {
            let pieces = Mutex::new(Vec::new());
            let keep = |text: &str| pieces.lock().unwrap().push(text.to_owned());
            let streamed = model(api).stream(&request, &keep).await;
            let pieces = pieces.into_inner().unwrap();
            assert!(pieces.len() >= least_pieces, "{api:?}: {streamed:?}");
            match streamed {
                Ok(reply) => assert_eq!(reply.text, pieces.concat(), "{api:?}"),
                Err(error) => assert_eq!(error.kind(), ModelErrorKind::Truncated, "{api:?}"),
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs llama-server and Ollama"]
async fn each_api_stops_at_the_limit_on_tokens() {
    for api in ON_ANY_SERVER {
        let (failure, usage) = match model(api).generate(&story(4)).await {
            Ok(reply) => (None, reply.usage),
            Err(error) => (Some(error.kind()), error.usage()),
        };
        // llama-server's Responses API calls a truncated reply complete, so there only the count shows the cut.
        let expected = (api != Api::OpenAiResponses).then_some(ModelErrorKind::Truncated);
        assert_eq!((failure, usage.output), (expected, 4), "{api:?}");
    }
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn the_model_on_llama_server_understands_enough_requests() {
    // Every other request is enough to show a broken conversion, in half the time.
    accuracy::measure(model(Api::OpenAiChat), REQUESTS.into_iter().step_by(2)).await;
}

/// The requests of two states in each of two conversations.
fn requests() -> Vec<Request> {
    let converse = |id| {
        let mut machine = wire::Machine::builder(id).start().unwrap();
        machine.send(wire::GuestEvent::Start).unwrap();
        let (effect, first) = model_call(&mut machine);
        machine.complete(effect, Reply::event(tea().0, tea().1)).unwrap();
        [first, model_call(&mut machine).1]
    };
    ["a", "b"].into_iter().flat_map(converse).collect()
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn llama_server_takes_the_prefix_from_its_cache_in_every_state() {
    for api in ON_LLAMA {
        for (number, mut request) in requests().into_iter().enumerate() {
            request.max_output_tokens = Some(8);
            let (input, cached) = input_and_cached(model(api).generate(&request).await);
            let tokenize = agentml_runtime::__private::client_builder()
                .unwrap()
                .build()
                .unwrap()
                .post(url(api) + "/tokenize")
                .json(&json!({"content": request.question()}));
            let question: Value = tokenize.send().await.unwrap().json().await.unwrap();
            // All but the question counts, the tools and the chat template's own tokens included.
            let prefix = input - question["tokens"].as_array().unwrap().len() as u64;
            println!("{api:?}, call {number}: {cached} tokens cached, of a prefix of {prefix}");
            assert!(number == 0 || cached * 100 >= prefix * 95);
        }
    }
}
