//! The routes, as each role and as nobody.

use std::time::Duration;

use agentml_runtime::durable::Conversations;
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{ScriptedModel, Session};
use agentml_serve::axum::body::Body;
use agentml_serve::axum::http::Request;
use futures_util::{StreamExt, stream};
use tower::ServiceExt;

use crate::guarantees::Driver;
use crate::lobby::{Chart, Events, Lobby, Porter, Server, answer, by_role, service};
use crate::store::desk;
use crate::{fresh, refund, until};

agentml_runtime::agentml!("roleless.aml");
agentml_runtime::agentml!("roleless_computed.aml");

/// Bo is another conversation's customer. The last four have names that the runtime uses for senders.
const CALLERS: [&str; 10] =
    ["ada", "staff", "auditor", "bo", "", "guest", "model", "host", "chart", "platform"];

/// Each thing in a conversation, and the callers who may see it.
const AUDIENCES: [(&str, &[&str]); 10] = [
    ("words-of-ada", &["ada", "staff"]),
    ("ticket-7", &["ada", "staff"]),
    ("question-for-staff", &["staff"]),
    ("question-for-the-customer", &["ada"]),
    ("words-of-the-expert", &["staff"]),
    ("private-account", &[]),
    ("note-for-the-model", &[]),
    ("result-for-the-chart", &[]),
    ("memo-of-staff", &[]),
    ("words-of-the-provider", &[]),
];

/// All that the routes give a caller of a conversation. It checks the statuses too.
async fn all_given_to(server: &Server, caller: &str, id: &str) -> String {
    let has_role = !matches!(caller, "bo" | "");
    let mut text = String::new();
    for (route, is_open) in [
        (&*format!("GET /conversations/{id}"), has_role),
        (&format!("PUT /conversations/{id}"), has_role),
        ("GET /approvals", caller == "staff"),
        ("GET /openapi.json", !caller.is_empty()),
    ] {
        let (status, body) = server.ask(caller, route).await;
        assert_eq!(status, if is_open { 200 } else { 403 }, "{route} as {caller:?}");
        text += &body.to_string();
    }
    for request in [
        server.request(caller, &format!("GET /conversations/{id}/updates")),
        server
            .request(caller, "POST /ag-ui")
            .json(&json!({"threadId": id, "runId": "r", "messages": []})),
    ] {
        match has_role {
            true => {
                text += &format!(
                    "{:?}",
                    Events::new(request.send().await.unwrap())
                        .until(|event| event.name == "state")
                        .await
                )
            }
            false => assert_eq!(answer(request).await.0, 403),
        }
    }
    text
}

pub(crate) async fn a_role_sees_its_own_part_over_http(driver: impl Driver) {
    let (porter, id) = (Porter::new(), &fresh("ada"));
    let work = async |all: Conversations<Chart>| {
        let server = Server::new(service(&all)).await;
        let create = server.request("ada", &format!("PUT /conversations/{id}"));
        assert_eq!(answer(create.json(&json!({"account": "of-another"}))).await.0, 201);
        let say = async |text: &str| {
            assert_eq!(
                server.send("ada", id, "customer.message", json!({"text": text})).await.0,
                200
            );
            all.settled(id).await.unwrap()
        };
        for text in ["fail", "words-of-ada", "consult", "pay"] {
            say(text).await;
        }
        assert_eq!(
            server.send("staff", id, "staff.memo", json!({"text": "memo-of-staff"})).await.0,
            200
        );
        let waiting = say("cancel").await.approvals();
        until(async || server.ask("staff", "GET /approvals").await.1.to_string().contains(id))
            .await;
        let mut given = Vec::new();
        for caller in CALLERS {
            given.push(all_given_to(&server, caller, id).await);
        }

        // Nobody can answer another role's question, even with its id and in their own name.
        for (caller, role, approval) in [("ada", "customer", 0), ("staff", "staff", 1)] {
            let call = json!({"call": waiting[approval].call});
            assert_eq!(server.send(caller, id, &format!("{role}.allow"), call).await.0, 409);
        }
        assert_eq!(
            server.send("ada", id, "customer.deny", json!({"call": waiting[1].call})).await.0,
            200
        );
        assert_eq!(
            server.send("staff", id, "staff.allow", json!({"call": waiting[0].call})).await.0,
            200
        );
        all.settled(id).await.unwrap();
        assert!(say("close").await.is_done());
        for (caller, earlier) in CALLERS.into_iter().zip(given) {
            let text = earlier + &all_given_to(&server, caller, id).await;
            for (words, audience) in AUDIENCES {
                assert_eq!(
                    text.contains(words),
                    audience.contains(&caller),
                    "{words} for {caller:?}"
                );
            }
        }
        let output = json!({"closed": {"ticket": "ticket-7", "account": "<private>"}});
        assert_eq!(
            server.ask("ada", &format!("GET /conversations/{id}")).await.1["output"],
            output
        );
    };
    driver.serve(porter.agent(), work).await;
    assert_eq!(*porter.calls.lock().unwrap(), ["pay private-account-of-ada"]);
}

#[tokio::test]
async fn a_role_sends_only_its_own_events() {
    let Lobby { server, all, .. } = &Lobby::new(|service| service).await;
    let owners = [
        ("customer.message", "ada"),
        ("customer.message.more", "ada"),
        ("staff.memo", "staff"),
        ("audit", "auditor"),
    ];
    let nobodys = [
        "reset",
        "close",
        "chat.reply",
        "chat.approval",
        "done.tool.pay",
        "error.policy",
        "unheard.of",
        "*",
        "",
    ];
    for (name, owner) in owners.into_iter().chain(nobodys.map(|name| (name, "none"))) {
        for caller in CALLERS {
            let before = all.settled("ada").await.unwrap().checkpoint();
            let status = server.send(caller, "ada", name, json!({"text": "Hello"})).await.0;
            assert_eq!(status, if caller == owner { 200 } else { 403 }, "{name} as {caller:?}");
            assert!(caller == owner || all.settled("ada").await.unwrap().checkpoint() == before);
        }
    }
    // A stranger cannot tell which conversations exist, and the host decides who starts one.
    for (caller, route, status) in [
        ("bo", "GET /conversations/ada-2", 403),
        ("ada", "GET /conversations/ada-2", 404),
        ("staff", "PUT /conversations/ada-2", 403),
    ] {
        assert_eq!(server.ask(caller, route).await.0, status);
    }
    assert_eq!(all.list(None).await.unwrap(), ["ada"]);
}

#[tokio::test]
async fn an_idempotency_key_counts_once_for_each_role() {
    let Lobby { server, all, .. } = &Lobby::new(|service| service).await;
    for (caller, name) in [("ada", "customer.message"), ("staff", "staff.memo")].repeat(2) {
        let request = server
            .request(caller, "POST /conversations/ada/events")
            .header("idempotency-key", "same");
        let answer = answer(request.json(&json!({"name": name, "data": {"text": "Hello"}}))).await;
        assert_eq!(answer, (200, json!({"disposition": "taken"})));
    }
    let history = all.history("ada", 0).await.unwrap();
    let senders = history.iter().map(|entry| &*entry.sender).filter(|sender| *sender != "model");
    assert_eq!(senders.collect::<Vec<_>>(), ["customer", "staff"]);
}

#[tokio::test]
async fn bad_input_is_refused_with_its_reason() {
    let Lobby { server, all, .. } = &Lobby::new(|service| service.body_limit(1 << 20)).await;
    let post = |body: &str| {
        let request = server.request("ada", "POST /conversations/ada/events");
        request.header("content-type", "application/JSON; charset=utf-8").body(body.to_owned())
    };
    let message = |data: Value| json!({"name": "customer.message", "data": data}).to_string();
    let hello = message(json!({"text": "Hello"}));
    for (request, status, words) in [
        (post("{\"name\":"), 400, "line 1 column 8"),
        (post(&"[".repeat(1000)), 422, "does not fit"),
        (post(r#"{"name": "customer.message", "role": "staff"}"#), 422, "`role`"),
        (post(&message(json!({"text": 7}))), 422, "/text"),
        (post(&message(json!({"text": "x".repeat(300 << 10)}))), 422, "bytes"),
        (post(r#" ["customer.message", {"text": "Hello"}]"#), 422, "an object"),
        (
            post(&message(json!({"text": "\\", "more": vec![[0]; 50_000]}))),
            413,
            "100000 JSON values",
        ),
        (post(&" ".repeat((1 << 20) + 1)), 413, "1048576"),
        (post(&hello).header("idempotency-key", "k".repeat(129)), 400, "Idempotency-Key"),
        (
            server.request("ada", "POST /conversations/ada/events").body(hello.clone()),
            415,
            "application/json",
        ),
        (server.request("ada", "DELETE /conversations/ada"), 405, "method"),
        (server.request("ada", "GET /conversations/ada%00"), 400, "control"),
        (server.request("ada", "GET /conversations/ada%ff"), 400, "UTF-8"),
        (
            server.request("ada", &format!("PUT /conversations/{}", "ada".repeat(67))),
            400,
            "200 bytes",
        ),
        (
            server.request("ada", "GET /conversations/ada/updates").header("last-event-id", "x"),
            400,
            "number",
        ),
        (
            server.request("ada", "GET /conversations/ada/updates").header("last-event-id", "99"),
            409,
            "no event",
        ),
        (server.request("staff", "GET /approvals?after=x"), 400, "`next`"),
    ] {
        let (given, problem) = answer(request).await;
        assert!(
            given == status && problem["detail"].as_str().unwrap().contains(words),
            "{words}: {problem}"
        );
    }
    assert_eq!(all.history("ada", 0).await.unwrap(), []);
    assert_eq!(answer(post(&format!("\u{feff}{hello}\r\n"))).await.0, 200);
    let only_text = message(json!({"text": format!("\"{}", ",[{".repeat(50_000))}));
    assert_eq!(answer(post(&only_text)).await.0, 200);
    all.shutdown(Duration::ZERO).await;
    assert_eq!(answer(post(&hello)).await.0, 503);
}

/// None of these bodies gives its length, and each starts with a whole event.
#[tokio::test(start_paused = true)]
async fn a_body_that_stalls_breaks_off_or_never_ends_sends_nothing() {
    let (all, service) = by_role(Porter::new().agent());
    let router = service.body_limit(1000).router();
    all.create("c", Default::default()).await.unwrap();
    for (rest, status) in [
        (stream::pending().boxed(), 408),
        (stream::iter([Err("reset")]).boxed(), 400),
        (stream::repeat(Ok(" ")).boxed(), 413),
        (stream::empty().boxed(), 200),
    ] {
        assert_eq!(all.history("c", 0).await.unwrap(), [], "before {status}");
        let event = r#"{"name": "customer.message", "data": {"text": "Hello"}}"#;
        let request = Request::post("/conversations/c/events")
            .header("authorization", "Bearer customer")
            .header("content-type", "application/json")
            .body(Body::from_stream(stream::iter([Ok(event)]).chain(rest)));
        assert_eq!(router.clone().oneshot(request.unwrap()).await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn a_flood_shuts_out_no_other_role_or_conversation() {
    let Lobby { server, .. } = &Lobby::new(|service| service.messages_per_minute(2)).await;
    server.ask("ada", "PUT /conversations/ada-2").await;
    for (caller, id, name, status) in [
        ("bo", "ada", "customer.message", 403),
        ("ada", "ada", "customer.message", 200),
        ("ada", "ada", "customer.message", 200),
        ("ada", "ada", "customer.message", 429),
        ("ada", "ada-2", "customer.message", 200),
        ("staff", "ada", "staff.memo", 200),
    ] {
        assert_eq!(server.send(caller, id, name, json!({"text": "Hello"})).await.0, status);
    }
}

#[tokio::test]
async fn the_description_has_a_roles_own_schemas_and_fits_the_answers() {
    let lobby = Lobby::new(|service| service).await;
    lobby.say("pay").await;
    let fits = async |caller, pointer: &str, value: Value| {
        let mut document = lobby.server.ask(caller, "GET /openapi.json").await.1;
        document["$ref"] = format!("#/components/{pointer}").into();
        jsonschema::draft202012::new(&document).unwrap().is_valid(&value)
    };
    let memo = |name: Value| json!({"name": "staff.memo", "data": {"text": "", "about": {"parent": {"name": name}}}});
    assert!(fits("staff", "schemas/Event", memo(json!("money"))).await);
    assert!(!fits("staff", "schemas/Event", memo(json!(7))).await);
    assert!(!fits("ada", "schemas/Event", memo(json!("money"))).await);
    let conversation = lobby.server.ask("staff", "GET /conversations/ada").await.1;
    assert!(
        fits("staff", "responses/Conversation/content/application~1json/schema", conversation)
            .await
    );
}

#[tokio::test]
async fn a_chart_with_no_chat_shows_only_what_the_host_names() {
    let model = ScriptedModel::new().event("reply", json!({"text": "Which order?"}));
    let agent =
        Session::<refund::Chart>::builder().host(desk(false).0).model(model).into_agent().unwrap();
    let (all, service) = by_role(agent);
    let server = Server::new(service.show_events_to("customer", ["reply"])).await;
    server.ask("customer", "PUT /conversations/c").await;
    server.send("customer", "c", "customer.message", json!({"text": "Hello"})).await;
    all.settled("c").await.unwrap();
    let reply =
        json!({"number": 2, "type": "event", "name": "reply", "data": {"text": "Which order?"}});
    for (role, messages) in [("customer", json!([reply])), ("staff", json!([]))] {
        assert_eq!(server.ask(role, "GET /conversations/c").await.1["messages"], messages);
        assert_eq!(server.ask(role, "GET /approvals").await.0, 403);
    }
    for role in ["customer", "model"] {
        assert_eq!(
            server.send(role, "c", "intent.refund", json!({"order_id": "A-17"})).await.0,
            403
        );
    }
}

#[tokio::test]
async fn a_chart_with_no_roles_takes_nothing_that_it_may_send_itself() {
    let fixed = Server::new(by_role(roleless::Session::builder().into_agent().unwrap()).1).await;
    let computed =
        Server::new(by_role(roleless_computed::Session::builder().into_agent().unwrap()).1).await;
    for (server, name, status) in
        [(&fixed, "poke", 200), (&fixed, "granted", 403), (&computed, "granted", 403)]
    {
        server.ask("anyone", "PUT /conversations/c").await;
        assert_eq!(server.send("anyone", "c", name, Value::Null).await.0, status);
    }
}
