//! The Chat Completions client, against a server on loopback.

use std::time::Duration;

use agentml_runtime::model::{Model, ModelErrorKind, OpenAi, Request};
use agentml_runtime::serde_json::{self, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::{flight_search, model_call};

const KEY: &str = "sk-test-0123456789";

async fn listen() -> (OpenAi, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/", listener.local_addr().unwrap());
    (OpenAi::new(KEY).unwrap().base_url(&url).unwrap(), listener)
}

/// A client whose one call gets this answer, and the head and body that it sends.
async fn serve(status: u16, body: String) -> (OpenAi, JoinHandle<(String, Value)>) {
    let (client, listener) = listen().await;
    let server = tokio::spawn(async move {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).await.unwrap();
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut sent = vec![0; length.parse().unwrap()];
        stream.read_exact(&mut sent).await.unwrap();
        let response =
            format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        // A client that refuses a large body hangs up early.
        _ = stream.write_all(response.as_bytes()).await;
        (head, serde_json::from_slice(&sent).unwrap())
    });
    (client, server)
}

fn request() -> Request {
    let mut machine = flight_search::Machine::builder("c").start().unwrap();
    machine.send_json("traveller.message", json!({"text": "To Paris"})).unwrap();
    model_call(&mut machine).1
}

fn completion(message: Value, finish_reason: &str) -> String {
    json!({"choices": [{"message": message, "finish_reason": finish_reason}]}).to_string()
}

/// OpenAI's strict mode wants every object closed, with all of its fields required.
fn count_strict_objects(schema: &Value) -> usize {
    let inner: Vec<_> = match schema {
        Value::Object(object) => object.values().collect(),
        Value::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    };
    if schema["type"] == "object" {
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(
            schema["required"],
            json!(schema["properties"].as_object().unwrap().keys().collect::<Vec<_>>())
        );
    }
    usize::from(schema["type"] == "object")
        + inner.into_iter().map(count_strict_objects).sum::<usize>()
}

#[tokio::test]
async fn the_schema_is_strict_on_the_wire_and_its_nulls_are_dropped_again() {
    let data =
        json!({"category": "flight", "action": "search", "details": {"from": null, "to": "Paris"}});
    let content = json!({"reply": {"event": "intent.flight.search", "data": data}}).to_string();
    let (client, server) = serve(200, completion(json!({"content": content}), "stop")).await;
    let request = request();
    let reply: Value =
        serde_json::from_str(&client.generate(&request).await.unwrap().text).unwrap();
    assert_eq!(
        (&reply["event"], &reply["data"]["details"]),
        (&json!("intent.flight.search"), &json!({"to": "Paris"}))
    );

    let (head, body) = server.await.unwrap();
    assert!(
        head.starts_with("POST /v1/chat/completions ")
            && head.contains(&format!("authorization: Bearer {KEY}"))
    );
    assert_eq!(body["model"], "gpt-5-mini");
    assert_eq!(body["messages"][0], json!({"role": "system", "content": request.prefix}));
    assert!(
        body["messages"][1]["content"].as_str().unwrap().ends_with("The traveller says: To Paris")
    );
    let format = &body["response_format"]["json_schema"];
    assert_eq!((&format["strict"], &format["schema"]["type"]), (&json!(true), &json!("object")));
    assert_eq!(count_strict_objects(&format["schema"]), 8);
}

#[tokio::test]
async fn each_kind_of_failure_is_named_and_never_shows_the_key() {
    let cases = [
        (
            401,
            json!({"error": {"message": format!("Wrong key {KEY}")}}).to_string(),
            ModelErrorKind::Status(401),
            "Wrong key",
        ),
        (502, "<h1>Bad gateway</h1>".to_owned(), ModelErrorKind::Status(502), "Bad gateway"),
        (200, "<html>".to_owned(), ModelErrorKind::Transport, "chat completion"),
        (200, " ".repeat(9 << 20), ModelErrorKind::Transport, "larger than"),
        (
            200,
            completion(json!({"content": "{\"re"}), "length"),
            ModelErrorKind::Truncated,
            "limit",
        ),
        (
            200,
            completion(json!({"refusal": "I will not."}), "stop"),
            ModelErrorKind::Refused,
            "I will not.",
        ),
        (200, json!({"choices": []}).to_string(), ModelErrorKind::Empty, "no text"),
    ];
    for (status, body, kind, words) in cases {
        let error = serve(status, body).await.0.generate(&request()).await.unwrap_err();
        assert!(
            error.kind() == kind
                && error.to_string().contains(words)
                && !error.to_string().contains(KEY),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let (client, _listener) = listen().await;
    let error = client.timeout(Duration::from_millis(20)).generate(&request()).await.unwrap_err();
    assert_eq!(error.kind(), ModelErrorKind::Timeout);
}
