//! A Chat Completions server that answers a message with a call, and a call's result with text.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use agentml_runtime::serde_json::{self, Value, json};
use axum::body::Bytes;
use axum::{Json, Router};
use serde::Deserialize;

use crate::job::words;

pub const DELAY: Duration = Duration::from_millis(50);
/// How many requests there have been, and how many of the person's messages they have held in all.
pub static REQUESTS: AtomicUsize = AtomicUsize::new(0);
pub static MESSAGES: AtomicUsize = AtomicUsize::new(0);

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    messages: Vec<Message<'a>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: &'a str,
}

fn id(prefix: &str) -> String {
    prefix.chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(24)).collect()
}

async fn answer(body: Bytes) -> Json<Value> {
    let Request { messages } = serde_json::from_slice(&body).unwrap();
    REQUESTS.fetch_add(1, Relaxed);
    MESSAGES.fetch_add(messages.iter().filter(|own| own.role == "user").count(), Relaxed);
    let (reason, message) = if messages.last().unwrap().role == "tool" {
        ("stop", json!({"role": "assistant", "content": words(40)}))
    } else {
        let arguments = json!({"order_id": format!("A-{}", fastrand::u16(..))}).to_string();
        let call = json!({"id": id("call_"), "type": "function", "function": {"name": "get_order", "arguments": arguments}});
        ("tool_calls", json!({"role": "assistant", "content": null, "tool_calls": [call]}))
    };
    tokio::time::sleep(DELAY).await;
    Json(json!({
        "id": id("chatcmpl-"), "object": "chat.completion", "model": "bench",
        "choices": [{"index": 0, "finish_reason": reason, "message": message}],
        "usage": {"prompt_tokens": 255, "completion_tokens": 20, "total_tokens": 275},
    }))
}

/// Gives the base URL.
pub async fn start() -> String {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(2048).unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    url
}
