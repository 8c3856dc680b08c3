//! A reply's calls, and how a repair carries them back.

use agentml_runtime::model::{Api, Model, Offering, Reply, Request};
use agentml_runtime::serde_json::{Value, json};

use super::answers::{self, End, SIGNATURE};
use super::server::{Say, Server, client};
use super::{APIS, request, rules, wire};

const NO_SERVER: &str = "http://127.0.0.1:1";

/// A reply with two calls, of tools that the chart does not have.
async fn two_calls(api: Api) -> Reply {
    let calls = [("brew", json!({"cups": 2})), ("seat", json!({}))];
    let response = answers::whole(api, "", &calls, End::Done).to_string();
    let server = Server::start(api, [Say::Raw(200, vec![], response)]).await;
    server.client().offering(Offering::Tools).generate(&request("start")).await.unwrap()
}

/// The request that sends `reply` back.
fn repair_of(reply: Reply) -> Request {
    let mut machine = wire::Machine::builder("c").start().unwrap();
    machine.send(wire::GuestEvent::Start).unwrap();
    let (id, _) = crate::model_call(&mut machine);
    machine.complete(id, reply).unwrap();
    crate::model_call(&mut machine).1
}

#[tokio::test]
async fn a_reply_holds_every_call_and_its_text_is_the_first() {
    for api in APIS {
        let reply = two_calls(api).await;
        let calls: Value =
            reply.calls.iter().map(|call| json!([call.id, call.name, call.arguments])).collect();
        assert_eq!(
            calls,
            json!([["call_0", "brew", {"cups": 2}], ["call_1", "seat", {}]]),
            "{api:?}"
        );
        assert_eq!(reply.text, r#"{"event":"brew","data":{"cups":2}}"#);
    }
}

#[tokio::test]
async fn only_the_api_that_made_the_calls_gets_them_back() {
    for maker in APIS {
        let request = repair_of(two_calls(maker).await);
        for api in APIS {
            let body = client(api, NO_SERVER).body(&request).unwrap();
            rules::check(api, &body).unwrap();
            let (text, is_own) = (body.to_string(), api == maker);
            let refusals = text.matches("That reply cannot be used").count();
            assert_eq!(refusals, if is_own { 2 } else { 1 }, "{text}");
            assert_eq!(text.contains("call_1"), is_own, "{text}");
            assert_eq!(text.contains(SIGNATURE), is_own && api != Api::OpenAiChat, "{text}");
        }
    }
}

#[test]
fn charts_with_the_same_prefix_keep_their_own_tools() {
    let mut machine = crate::flight_search::Machine::builder("c").start().unwrap();
    machine.send_json("traveller.message", json!({"text": "Paris"})).unwrap();
    let model = client(Api::Anthropic, NO_SERVER).model("m");
    let [flights, orders] =
        [crate::model_call(&mut machine).1, request("start")].map(|mut request| {
            request.prefix = "The same";
            request.expects = agentml_runtime::model::Expects::Text;
            (request.temperature, request.max_output_tokens, request.reasoning) =
                (None, None, None);
            model.body(&request).unwrap()["tools"].to_string()
        });
    assert!(orders.contains("order_place") && !flights.contains("order_place"), "{flights}");
}
