//! Calls that the server answers.

use std::sync::{Arc, Mutex};

use agentml_runtime::model::{Api, Model, Offering, Usage};
use agentml_runtime::serde_json::{Value, json};

use super::answers::End;
use super::server::{Say, Server};
use super::{APIS, CONFIRM, confirm, request, rules, started, tea, wire};
use crate::{data, taken};

const OFFERINGS: [Offering; 3] = [Offering::Tools, Offering::ChartSchema, Offering::StateSchema];

#[tokio::test]
async fn what_was_adapted_for_the_wire_is_undone_on_the_reply() {
    for (api, offering) in APIS.into_iter().flat_map(|api| OFFERINGS.map(|it| (api, it))) {
        for (event, payload) in [tea(), ("order_place", json!("by the window"))] {
            let server =
                Server::start(api, [Say::Events(vec![(event, payload.clone())]), confirm()]).await;
            let mut session = started(server.client().offering(offering)).await;
            assert_eq!(
                taken(&mut session).await,
                ["start", event, CONFIRM],
                "{api:?} {offering:?}"
            );
            assert_eq!(data(session.machine())["order"], payload);
            assert_eq!(session.machine().usage(), Usage::new(200, 160, 14), "{api:?}");
        }
    }
}

#[tokio::test]
async fn the_prefix_is_the_same_bytes_in_every_state_and_conversation() {
    for api in APIS {
        let script = (0..2).flat_map(|_| [Say::Events(vec![tea()]), confirm()]);
        let server = Server::start(api, script).await;
        for _ in 0..2 {
            taken(&mut started(server.client()).await).await;
        }
        let prefix = |body: &Value| {
            let system = body
                .get("system")
                .or(body.get("systemInstruction"))
                .unwrap_or(&rules::turns(body)[0]);
            // Ollama alone keeps the output schema out of the prompt.
            let format = rules::format(api, body).filter(|_| api != Api::Ollama);
            json!([system, body["tools"], format, body["parallel_tool_calls"]]).to_string()
        };
        let prefixes: Vec<_> = server.seen().iter().map(|it| prefix(&it.body)).collect();
        assert!(
            prefixes.len() == 4 && prefixes.iter().all(|it| *it == prefixes[0]),
            "{prefixes:#?}"
        );
        assert!(prefixes[0].contains("Takes a café's orders"));
        assert_eq!(prefixes[0].contains("cache_control"), api == Api::Anthropic);
    }
}

#[tokio::test]
async fn only_new_openai_models_get_a_breakpoint() {
    for api in [Api::OpenAiChat, Api::OpenAiResponses] {
        let client = Server::start(api, []).await.client();
        let marks = |name| {
            client
                .clone()
                .model(name)
                .body(&request("start"))
                .unwrap()
                .to_string()
                .contains("prompt_cache_breakpoint")
        };
        assert_eq!(
            ["gpt-5-mini", "gpt-5.6", "gpt-6-astra", "llama"].map(marks),
            [false, true, true, false]
        );
    }
}

#[tokio::test]
async fn a_repair_answers_every_call_and_only_one_event_fires() {
    // No provider enforces `maxLength`, so only our own validation can catch this.
    let long = ("order.place", json!({"drink": "a very long drink indeed", "cups": 1}));
    for (api, offering) in APIS.into_iter().flat_map(|api| OFFERINGS.map(|it| (api, it))) {
        let script = [
            Say::Events(vec![long.clone(), tea()]),
            Say::Text("Certainly!", End::Done),
            Say::Events(vec![tea(), ("order_place", json!("outside"))]),
            confirm(),
        ];
        let server = Server::start(api, script).await;
        let mut session = started(server.client().offering(offering)).await;
        assert_eq!(
            taken(&mut session).await,
            ["start", "order.place", CONFIRM],
            "{api:?} {offering:?}"
        );
        let third = server.seen()[2].body.to_string();
        assert!(
            third.contains("longer than 12 characters") && third.contains("Certainly!"),
            "{third}"
        );
    }
}

#[tokio::test]
async fn an_event_of_another_state_is_sent_back() {
    for api in APIS {
        let server = Server::start(api, [confirm(), Say::Events(vec![tea()]), confirm()]).await;
        let mut session = started(server.client().offering(Offering::Tools)).await;
        assert_eq!(taken(&mut session).await, ["start", "order.place", CONFIRM]);
        assert!(server.seen()[1].body.to_string().contains("not an offered event"));
    }
}

#[tokio::test]
async fn json_is_read_from_a_fence_and_after_reasoning() {
    let replies = [
        "```\n{\"event\": \"order_place\", \"data\": \"</think>\"}```",
        "Here it is:\n```json\n{\"event\": \"order_place\", \"data\": \"in\"}\n```",
        "<think>Perhaps {\"event\": \"order.place\"}?</think>\n{\"event\": \"order_place\", \"data\": \"in\"}",
    ];
    for (api, reply) in APIS.into_iter().flat_map(|api| replies.map(|it| (api, it))) {
        let server = Server::start(api, [Say::Text(reply, End::Done), confirm()]).await;
        assert_eq!(
            taken(&mut started(server.client()).await).await,
            ["start", "order_place", CONFIRM]
        );
    }
}

#[tokio::test]
async fn a_model_that_refuses_a_forced_call_is_asked_without_one_from_then_on() {
    let refusal =
        json!({"error": {"message": "tool_choice of type any is not supported by this model"}});
    let script = [Say::Raw(400, vec![], refusal.to_string()), Say::Events(vec![tea()]), confirm()];
    let server = Server::start(Api::Anthropic, script).await;
    assert_eq!(taken(&mut started(server.client()).await).await.len(), 3);
    let choices: Vec<_> =
        server.seen().iter().map(|it| it.body["tool_choice"]["type"].clone()).collect();
    assert_eq!(choices, ["any", "auto", "auto"]);
}

#[tokio::test]
async fn an_error_that_only_mentions_a_setting_does_not_turn_it_off() {
    let fault = || Say::Raw(400, vec![], "the field `temperature` has a bad schema".into());
    let server =
        Server::start(Api::OpenAiChat, [fault(), fault(), Say::Text("Hi", End::Done)]).await;
    server.client().generate(&request("write")).await.unwrap_err();
    server.client().generate(&request("write")).await.unwrap();
    assert_eq!(server.seen()[2].body["temperature"], 0.0);
}

#[tokio::test]
async fn content_reaches_the_host_piece_by_piece() {
    for api in APIS {
        let server =
            Server::start(api, [Say::Stream(&["Grüß ", "dich,\n", " Ada"], Some(Ok(())))]).await;
        let (pieces, builder) =
            (Arc::new(Mutex::new(Vec::new())), wire::Session::builder().model(server.client()));
        let heard = Arc::clone(&pieces);
        let builder = builder.on_text(move |text| heard.lock().unwrap().push(text.to_owned()));
        let mut session = builder.start().await.unwrap();
        session.send(wire::GuestEvent::Write).await.unwrap();
        assert_eq!(
            session.next().await.unwrap().unwrap().usage(),
            Usage::new(100, 80, 7),
            "{api:?}"
        );
        assert_eq!(*pieces.lock().unwrap(), ["Grüß ", "dich,\n", " Ada"]);
        assert_eq!(data(session.machine())["letter"], "Grüß dich,\n Ada");
    }
}

#[tokio::test]
async fn a_call_goes_through_the_proxy_with_the_extra_headers() {
    for api in APIS {
        let (target, proxy) =
            (Server::start(api, []).await, Server::start(api, [Say::Text("Hi", End::Done)]).await);
        let client =
            target.client().proxy(&proxy.url).unwrap().header("x-team", "billing").unwrap();
        assert_eq!(client.generate(&request("write")).await.unwrap().text, "Hi");
        let seen = proxy.seen().remove(0);
        assert!(seen.uri.starts_with(&target.url) && seen.headers["x-team"] == "billing");
    }
}

#[test]
fn a_body_follows_every_change_to_its_request() {
    for api in APIS {
        let model = super::server::client(api, "http://127.0.0.1:1");
        let changes: [fn(&mut agentml_runtime::model::Request); 6] = [
            |_| {},
            |it| it.prefix = "Another",
            |it| it.prompt = "Another".into(),
            |it| it.temperature = Some(0.5),
            |it| it.max_output_tokens = Some(7),
            |it| it.reasoning = Some("low"),
        ];
        let bodies = changes.map(|change| {
            let mut request = request("start");
            change(&mut request);
            model.body(&request).unwrap().to_string()
        });
        assert_eq!(std::collections::HashSet::from(bodies).len(), changes.len(), "{api:?}");
    }
}
