//! Events over HTTP, out and in.

use agentml_runtime::__private::client_builder;
use agentml_runtime::extension::{Http, Inbox};
use agentml_runtime::serde_json::json;
use axum::Router;
use axum::http::{StatusCode, Uri};

use self::courier::Session;
use crate::{Heard, expect};

agentml_runtime::agentml!("courier.aml");
agentml_runtime::agentml!("patient.aml");

pub(crate) async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

async fn receiver() -> (Heard<courier::Chart>, String) {
    let inbox = Inbox::bind("127.0.0.1:0", "peer").await.unwrap();
    let url = inbox.url();
    (Heard::start(Session::builder().inbox(inbox)).await, url)
}

fn client() -> reqwest::Client {
    client_builder().unwrap().build().unwrap()
}

#[tokio::test]
async fn a_computed_target_and_each_redirect_must_be_allowed() {
    let (mut receiver, inbox) = receiver().await;
    let onwards = inbox.clone();
    let redirect = async move |uri: Uri| {
        (
            if uri.path().ends_with("302") {
                StatusCode::FOUND
            } else {
                StatusCode::TEMPORARY_REDIRECT
            },
            [("location", onwards)],
        )
    };
    let relay = serve(Router::new().fallback(redirect)).await;
    let sender = |urls: &[&str]| {
        Heard::start(
            Session::builder()
                .extension("http", urls.iter().fold(Http::new(), |it, url| it.allow(url).unwrap())),
        )
    };

    let mut wary = sender(&[&format!("{relay}/ok")]).await;
    let disguised = relay.replace("//", &format!("//{}@", &relay[7..])) + "/other";
    for target in [
        inbox.clone(),
        format!("{relay}/okay"),
        format!("{relay}/ok/../other"),
        format!("{relay}/ok/..%2Fother"),
        disguised,
    ] {
        expect(wary.send_with("post", target).await, &["went on", "does not allow"]);
    }
    expect(wary.send_with("post", format!("{relay}/ok/307")).await, &["went on", "answered 307"]);
    assert!(receiver.settle().await.is_empty());

    let mut trusting = sender(&[&relay, &inbox]).await;
    expect(trusting.send_with("post", format!("{relay}/302")).await, &["went on", "answered 302"]);
    assert_eq!(trusting.send_with("post", format!("{relay}/307")).await, ["went on"]);
    assert_eq!(receiver.session.next().await.unwrap().unwrap().sender(), "peer");
    assert_eq!(receiver.settle().await, ["20"]);
}

#[tokio::test]
async fn an_inbox_takes_only_valid_events_of_its_role_at_its_secret_url() {
    let (mut receiver, url) = receiver().await;
    let parcel = json!({"name": "parcel", "data": {"grams": 5}});
    let cases = [
        (&url[..url.len() - 1], parcel.clone(), 404),
        (&url, json!({"name": "boss.says"}), 403),
        (&url, json!({"name": "post", "data": "a roleless event"}), 403),
        (&url, json!({"name": "error.execution"}), 403),
        (&url, json!({"name": "parcel", "data": {"grams": "many"}}), 422),
        (&url, json!({"event": "parcel"}), 400),
        (&url, parcel, 202),
    ];
    for (url, body, status) in cases {
        assert_eq!(client().post(url).json(&body).send().await.unwrap().status(), status, "{body}");
    }
    assert_eq!(receiver.settle().await, ["5"]);
}

#[tokio::test]
async fn a_forms_text_takes_the_types_in_the_schema() {
    let (mut receiver, url) = receiver().await;
    for (grams, status) in [("many", 422), ("7", 202)] {
        let post = client().post(&url).body(format!("_scxmleventname=parcel&grams={grams}"));
        assert_eq!(post.send().await.unwrap().status(), status);
    }
    assert_eq!(receiver.settle().await, ["7"]);
}

#[tokio::test]
async fn an_inbox_needs_one_of_the_charts_roles() {
    let inbox = Inbox::bind("127.0.0.1:0", "per").await.unwrap();
    let error = Session::builder().inbox(inbox).start().await.unwrap_err().to_string();
    assert!(error.contains("`per`") && error.contains("peer"), "{error}");
}

#[tokio::test]
async fn an_inbox_never_takes_an_event_that_the_chart_sends_itself() {
    let inbox = Inbox::bind("127.0.0.1:0", "peer").await.unwrap();
    let url = inbox.url();
    let mut heard = Heard::start(patient::Session::builder().inbox(inbox)).await;
    let post = async |name: &str| {
        client().post(&url).body(format!("_scxmleventname={name}")).send().await.unwrap().status()
    };
    for name in ["timer.late", "timer.late.again", "timer", "timer.early", "helped"] {
        assert_eq!(post(name).await, StatusCode::FORBIDDEN, "{name}");
    }
    // A computed name is known only once it is on a timer.
    assert_eq!([post("nudged").await, post("hello").await], [StatusCode::ACCEPTED; 2]);
    assert_eq!(heard.settle().await, ["hello"]);
}
