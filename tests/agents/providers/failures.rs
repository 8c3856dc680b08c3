//! Calls that fail.

use std::time::Duration;

use agentml_runtime::Error;
use agentml_runtime::model::{Api, Fallback, Model, ModelErrorKind as Kind};
use agentml_runtime::serde_json::{Value, json};

use super::answers::End;
use super::server::{KEY, Say, Server};
use super::{APIS, CONFIRM, confirm, request, started, tea};
use crate::taken;

fn error(status: u16, error: Value) -> Say {
    Say::json(status, json!({"error": error}))
}

#[tokio::test]
async fn each_kind_of_failure_is_named_and_never_shows_the_key() {
    for api in APIS {
        let cases = [
            (
                error(401, json!({"message": format!("Wrong key {KEY}")})),
                Kind::Status(401),
                "Wrong key",
            ),
            (error(404, json!("no such model")), Kind::Status(404), "no such model"),
            (
                Say::Raw(307, vec![("location", "/elsewhere")], String::new()),
                Kind::Status(307),
                "307",
            ),
            (Say::Raw(200, vec![], format!("<html>{KEY}")), Kind::Transport, "<html>"),
            (Say::Raw(200, vec![], " ".repeat(9 << 20)), Kind::Transport, "larger than"),
            (Say::Text("{\"ev", End::Truncated), Kind::Truncated, "limit"),
            (Say::Text(" \n", End::Done), Kind::Empty, "no text"),
            (Say::Text("", End::Refused), Kind::Refused, "refused"),
        ];
        // Ollama has no way to say that a model refused.
        for (say, kind, words) in
            cases.into_iter().filter(|it| (api, it.1) != (Api::Ollama, Kind::Refused))
        {
            let server = Server::start(api, [say]).await;
            let error = server.client().generate(&request("start")).await.unwrap_err();
            let seen = server.seen();
            assert!(
                error.kind() == kind && error.to_string().contains(words),
                "{api:?}: {error:?}"
            );
            assert!(
                seen.len() == 1
                    && !format!("{error:?} {:?} {}", server.client(), seen[0].uri).contains(KEY)
            );
        }
    }
}

#[tokio::test]
async fn a_chart_can_tell_failures_apart() {
    for (text, end, name) in [
        ("", End::Refused, "refused"),
        ("{", End::Truncated, "truncated"),
        ("", End::Done, "empty"),
    ] {
        let server = Server::start(Api::Anthropic, [Say::Text(text, end)]).await;
        let mut session = started(server.client()).await;
        session.next().await.unwrap();
        let Err(Error::Unhandled { event, .. }) = session.next().await else { panic!("{name}") };
        assert_eq!(
            (event, session.machine().usage().total()),
            (format!("error.communication.{name}"), 107)
        );
    }
}

#[tokio::test]
async fn a_stream_that_fails_or_breaks_off_is_an_error_and_is_not_tried_again() {
    for api in APIS {
        for (end, words) in [(Some(Err("overloaded")), "overloaded"), (None, "ended before")] {
            let server = Server::start(api, [Say::Stream(&["Hel"], end)]).await;
            let error = server.client().stream(&request("write"), &|_| {}).await.unwrap_err();
            assert!(
                error.kind() == Kind::Stream && error.to_string().contains(words),
                "{api:?}: {error}"
            );
            assert_eq!(server.seen().len(), 1);
        }
    }
}

#[tokio::test]
async fn a_passing_failure_is_tried_again_up_to_the_limit() {
    let run = async |api| {
        let busy = || Say::Raw(429, vec![("retry-after", "0")], String::new());
        let script =
            [error(500, json!("oops")), Say::Text("Hi", End::Done), busy(), busy(), Say::Nothing];
        let client = Server::start(api, script).await.client().retries(1);
        assert_eq!(client.generate(&request("write")).await.unwrap().text, "Hi");
        assert_eq!(client.generate(&request("write")).await.unwrap_err().kind(), Kind::Status(429));
    };
    let [a, b, c, d, e] = APIS.map(&run);
    tokio::join!(a, b, c, d, e);
}

#[tokio::test]
async fn a_spent_quota_or_a_wait_past_the_deadline_is_not_tried_again() {
    let later = |name, value| Say::Raw(429, vec![(name, value)], String::new());
    let cases = [
        (
            Api::Gemini,
            error(429, json!({"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]})),
            Kind::Quota,
        ),
        (Api::OpenAiChat, error(402, json!({"message": "Insufficient credits"})), Kind::Quota),
        (Api::Anthropic, error(402, json!({"type": "billing_error"})), Kind::Quota),
        (
            Api::Anthropic,
            error(400, json!({"message": "Your credit balance is too low"})),
            Kind::Quota,
        ),
        (Api::OpenAiResponses, error(429, json!({"type": "insufficient_quota"})), Kind::Quota),
        (Api::OpenAiChat, error(429, json!({"code": "project_spend_limit_exceeded"})), Kind::Quota),
        (Api::Anthropic, error(429, json!({"message": "spend cap"})), Kind::Quota),
        (
            Api::Anthropic,
            Say::Raw(529, vec![("x-should-retry", "false")], String::new()),
            Kind::Status(529),
        ),
        (Api::Anthropic, later("retry-after", "600"), Kind::Status(429)),
        (Api::OpenAiChat, later("retry-after-ms", "600000"), Kind::Status(429)),
        (Api::OpenAiChat, later("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"), Kind::Status(429)),
        (Api::Gemini, error(429, json!({"details": [{"retryDelay": "600s"}]})), Kind::Status(429)),
    ];
    for (api, say, kind) in cases {
        let server = Server::start(api, [say]).await;
        assert_eq!(server.client().generate(&request("write")).await.unwrap_err().kind(), kind);
        assert_eq!(server.seen().len(), 1);
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let client = Server::start(Api::Gemini, [Say::Nothing])
        .await
        .client()
        .timeout(Duration::from_millis(20));
    assert_eq!(client.generate(&request("start")).await.unwrap_err().kind(), Kind::Timeout);
}

#[tokio::test]
async fn a_fallback_takes_over_in_an_outage_even_in_the_middle_of_a_repair() {
    let first = [confirm(), error(503, json!("down")), error(401, json!("bad key"))];
    let first = Server::start(Api::Anthropic, first).await;
    let second = Server::start(Api::Gemini, [Say::Events(vec![tea()])]).await;
    let mut session = started(Fallback::new(first.client().retries(0), second.client())).await;
    session.next().await.unwrap();
    assert_eq!(session.next().await.unwrap().unwrap().name(), "order.place");
    assert!(session.next().await.unwrap_err().to_string().contains("bad key"));
    assert!(matches!(&second.seen()[..], [only] if only.body.to_string().contains(CONFIRM)));
    assert!(taken(&mut session).await.is_empty());
}

#[tokio::test]
async fn a_call_past_the_limit_waits_for_its_turn_and_then_has_its_whole_deadline() {
    let server = Server::start(Api::OpenAiChat, [Say::Nothing, Say::Events(vec![tea()])]).await;
    let model = server.client().max_in_flight(1).timeout(Duration::from_secs(2));
    let (request, order) = (request("start"), std::sync::Mutex::new(Vec::new()));
    let call = async || {
        let kind = model.generate(&request).await.err().map(|error| error.kind());
        order.lock().unwrap().push(kind);
    };
    tokio::join!(call(), call());
    assert_eq!(order.into_inner().unwrap(), [Some(Kind::Timeout), None]);
}
