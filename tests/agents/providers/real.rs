//! The same client against real servers, which `.ci/models` starts.

use std::sync::Mutex;

use agentml_runtime::model::{Api, HttpModel, Model, ModelError, ModelErrorKind, Reply, Request};
use agentml_runtime::serde_json::{Value, json};

use super::server::client;
use super::{request, tea, wire};
use crate::{flight_search, model_call};

const ON_LLAMA: [Api; 3] = [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic];

fn url(api: Api) -> String {
    let name = if api == Api::Ollama { "TEST_OLLAMA_URL" } else { "TEST_LLAMA_URL" };
    std::env::var(name).expect(name)
}

fn model(api: Api) -> HttpModel {
    client(api, &url(api)).model("smollm2").timeout(std::time::Duration::from_secs(600))
}

/// llama-server lets prose come before a forced call, and a small model may never get to the call
/// unless it is told to start there.
fn flight_wish(api: Api) -> Value {
    let is_offered_tools = matches!(api, Api::OpenAiResponses | Api::Anthropic);
    let hint = if is_offered_tools { "\nStart your answer with <tool_call>" } else { "" };
    json!({"text": format!("I need a flight from Boston to Paris{hint}")})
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

#[tokio::test]
#[ignore = "needs llama-server and Ollama"]
async fn each_api_decides_repairs_and_streams() {
    for api in ON_LLAMA.into_iter().chain([Api::Ollama]) {
        let (model, mut session) = (
            model(api),
            flight_search::Session::builder().model(model(api)).start().await.unwrap(),
        );
        let message = flight_wish(api);
        session.send_json("traveller.message", message.clone()).await.unwrap();
        session.next().await.unwrap();
        let step = session.next().await.unwrap().unwrap();
        println!("{api:?}: {:?}, {:?}", step.event(), step.usage());
        assert!(
            step.name().starts_with("intent")
                && step.usage().input > 100
                && step.usage().output > 0
        );

        // The server must take back a turn of its own, with the answer to any call in it.
        let mut machine = flight_search::Machine::builder("c").start().unwrap();
        machine.send_json("traveller.message", message).unwrap();
        let (id, first) = model_call(&mut machine);
        let mut reply = model.generate(&first).await.unwrap();
        let asked = reply.usage.input;
        reply.text = "spoilt".into();
        machine.complete(id, reply).unwrap();
        let (_, mut repair) = model_call(&mut machine);
        repair.max_output_tokens = Some(8);
        assert!(input_and_cached(model.generate(&repair).await).0 > asked);

        let (pieces, mut content) = (Mutex::new(Vec::new()), request("write"));
        let streamed =
            model.stream(&content, &|text| pieces.lock().unwrap().push(text.to_owned())).await;
        let pieces = pieces.into_inner().unwrap();
        assert!(pieces.len() > 1, "{api:?}: {streamed:?}");
        match streamed {
            Ok(reply) => assert_eq!(reply.text, pieces.concat()),
            Err(error) => assert_eq!(error.kind(), ModelErrorKind::Truncated),
        }

        // llama-server's Responses API calls a truncated reply complete.
        content.max_output_tokens = Some(2);
        let cut = model.generate(&content).await.map_err(|error| error.kind());
        assert!(
            api == Api::OpenAiResponses || cut == Err(ModelErrorKind::Truncated),
            "{api:?}: {cut:?}"
        );
    }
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
