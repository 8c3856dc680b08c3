//! Chats in each API's own tools and turns.

use std::sync::Mutex;

use agentml_runtime::model::{Api, Model, ModelErrorKind, Request};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Attachment, Outcome};

use super::answers::{End, SIGNATURE};
use super::server::{Say, Server};
use super::{APIS, rules};
use crate::chats::{misbehaviour, teller};
use crate::model_call;

fn asked(message: Value) -> (teller::Machine, agentml_runtime::EffectId, Request) {
    let mut machine = teller::Machine::builder("c").start().unwrap();
    machine.send_json("user.message", message).unwrap();
    let (id, request) = model_call(&mut machine);
    (machine, id, request)
}

#[tokio::test]
async fn calls_go_back_with_their_results_and_reasoning_streamed_or_not() {
    for (api, is_streamed) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let calls = ["a", "b"].map(|what| (what, "look", json!({"what": what})));
        let server = Server::start(
            api,
            [Say::Turn("One moment.", calls.into()), Say::Turn("Here it is.", vec![])],
        )
        .await;
        let (model, pieces) = (server.client().model("m"), Mutex::new(Vec::new()));
        let keep = |text: &str| pieces.lock().unwrap().push(text.to_owned());
        let ask = async |request| match is_streamed {
            true => model.stream(&request, &keep).await.unwrap(),
            false => model.generate(&request).await.unwrap(),
        };
        let (mut machine, id, request) = asked(json!({"text": "Hello"}));
        machine.complete(id, ask(request).await).unwrap();
        for effect in [(); 2].map(|()| machine.poll_effect().unwrap()) {
            let agentml_runtime::EffectKind::Host(call) = effect.kind else { panic!("{api:?}") };
            machine
                .complete(
                    effect.id,
                    Outcome::Host(Ok(
                        format!("found {}", call.args["what"].as_str().unwrap()).into()
                    )),
                )
                .unwrap();
        }
        let mut machine = teller::Machine::restore(&machine.checkpoint().unwrap()).unwrap();
        let reply = ask(model_call(&mut machine).1).await;
        assert_eq!((&*reply.text, reply.usage.input), ("Here it is.", 100), "{api:?}");

        let body = server.seen().pop().unwrap().body;
        let (turns, tools) = (json!(rules::turns(&body)).to_string(), rules::tools(api, &body));
        for words in ["oment.", "found a", "found b"] {
            assert_eq!(turns.matches(words).count(), 1, "{api:?}: {turns}");
        }
        assert!(turns.contains(SIGNATURE) || api == Api::OpenAiChat, "{api:?}: {turns}");
        assert_eq!(
            (tools[0].name, tools[0].description, tools.len()),
            ("look", "Look something up", 5)
        );
        assert!(!body.to_string().contains("account"));
        let pieces = pieces.into_inner().unwrap();
        assert!(
            !is_streamed || (pieces.len() >= 4 && pieces.concat() == "One moment.Here it is."),
            "{api:?}: {pieces:?}"
        );
    }
}

#[tokio::test]
async fn each_api_gets_the_files_that_it_takes_and_a_note_for_the_rest() {
    let files = [("image/png", "SU1BR0U="), ("application/pdf", "UERG"), ("audio/wav", "V0FW")];
    let attachments =
        files.map(|(media_type, data)| json!({"media_type": media_type, "data": data}));
    for api in APIS {
        let server = Server::start(api, [Say::Turn("I see.", vec![])]).await;
        let (_, _, request) = asked(json!({"text": "Look", "attachments": attachments}));
        server.client().model("m").generate(&request).await.unwrap();
        let body = server.seen().pop().unwrap().body.to_string();
        for ((media_type, data), is_taken) in
            files.into_iter().zip([true, api != Api::Ollama, false])
        {
            let has_note =
                body.contains(&format!("{media_type} was attached, and cannot be shown"));
            assert_eq!((body.contains(data), has_note), (is_taken, !is_taken), "{api:?}: {body}");
        }
    }
}

#[tokio::test]
async fn each_apis_word_for_too_long_is_understood() {
    let errors = [
        json!({"code": "context_length_exceeded", "message": "Too much."}),
        json!({"message": "This model's maximum context length is 4096 tokens."}),
        json!({"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"}),
        json!({"status": "INVALID_ARGUMENT", "message": "The input token count exceeds the maximum."}),
        json!("the input length exceeds the context length"),
    ];
    for (api, error) in APIS.into_iter().zip(errors) {
        // Ollama is first asked again, with a larger context.
        let server =
            Server::start(api, [(); 2].map(|()| Say::json(400, json!({"error": error})))).await;
        let result = server.client().model("m").generate(&asked(json!({"text": "Hello"})).2).await;
        assert_eq!(result.unwrap_err().kind(), ModelErrorKind::Overflow, "{api:?}");
    }
}

#[tokio::test]
async fn each_api_accepts_every_request_however_its_model_misbehaves() {
    let mut payments = 0;
    for (api, seeds) in APIS.into_iter().zip((0..).step_by(8)) {
        let server = Server::start(api, []).await;
        let model = server.client().model("m");
        for seed in seeds..seeds + 8 {
            println!("{api:?}, seed {seed}");
            payments += misbehaviour::play(seed, async |request, (text, calls)| {
                server.push(Say::Turn(text, calls));
                let reply = match seed % 2 {
                    0 => model.generate(request).await,
                    _ => model.stream(request, &|_| ()).await,
                };
                let body = server.seen().pop().unwrap().body;
                assert!(
                    reply.as_ref().err().is_none_or(|it| it.kind() == ModelErrorKind::Empty),
                    "{reply:?}: {}",
                    json!(rules::turns(&body))
                );
                reply
            })
            .await;
        }
    }
    assert!(payments > 40, "{payments}");
}

#[tokio::test]
async fn extract_sends_a_file_or_fails_where_the_api_takes_none() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Bill {
        cents: u32,
    }
    for api in APIS {
        let server = Server::start(api, [Say::Text(r#"{"cents": 7}"#, End::Done)]).await;
        let (model, file) =
            (server.client().model("m"), Attachment::base64("application/pdf", "UERG"));
        let result = agentml_runtime::extract_with::<Bill>(&model, "Read it", vec![file]).await;
        match server.seen().pop() {
            Some(seen) => {
                assert!(seen.body.to_string().contains("UERG") && result.unwrap().cents == 7)
            }
            None => assert!(
                api == Api::Ollama
                    && result.is_err_and(|it| it.to_string().contains("application/pdf"))
            ),
        }
    }
}
