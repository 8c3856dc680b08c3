//! A Chat Completions server that gives the recorded replies in order, and checks each request.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::{mem, process, thread};

use axum::body::Bytes;
use axum::extract::{ConnectInfo, State};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::corpus::{Corpus, content};

pub struct Server {
    corpus: Corpus,
    /// The conversation and the position of each of the agent's messages.
    turns: Vec<(usize, usize)>,
    traffic: Mutex<Traffic>,
}

#[derive(Default)]
pub struct Traffic {
    pub requests: usize,
    pub bytes: usize,
    pub connections: HashSet<SocketAddr>,
}

impl Server {
    pub fn new(corpus: Corpus) -> Arc<Self> {
        let mut turns = Vec::new();
        for (conversation, messages) in corpus.conversations.iter().enumerate() {
            let positions = (0..messages.len()).filter(|&at| messages[at]["role"] == "assistant");
            turns.extend(positions.map(|position| (conversation, position)));
        }
        Arc::new(Self { corpus, turns, traffic: Mutex::default() })
    }

    pub fn corpus(&self) -> &Corpus {
        &self.corpus
    }

    pub fn turns(&self) -> usize {
        self.turns.len()
    }

    /// Serves on a thread of its own, and gives the base URL.
    pub fn start(self: &Arc<Self>) -> String {
        let runtime = crate::runtime();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
        let routes = Router::new().route("/v1/chat/completions", post(answer));
        let service =
            routes.with_state(self.clone()).into_make_service_with_connect_info::<SocketAddr>();
        thread::spawn(move || runtime.block_on(async { axum::serve(listener, service).await }));
        base_url
    }

    /// Goes back to the first conversation, and gives the traffic since the last time.
    pub fn rewind(&self) -> Traffic {
        mem::take(&mut self.traffic.lock().unwrap())
    }

    /// How a request differs from that which follows `history` in the recording.
    fn fault(&self, request: &Value, history: &[Value]) -> Option<String> {
        let Corpus { system, tools, .. } = &self.corpus;
        let sent_tools = request["tools"].as_array().map_or(&[][..], Vec::as_slice);
        let is_sent = |tool: &Value| sent_tools.iter().any(|it| is_same(&it["function"], tool));
        if sent_tools.len() != tools.len() || !tools.iter().all(is_sent) {
            return Some(format!("it has other tools: {}", request["tools"]));
        }
        let Some([first, rest @ ..]) = request["messages"].as_array().map(Vec::as_slice) else {
            return Some("it has no messages".into());
        };
        if text(first).trim() != system.trim() {
            return Some(format!("it has another system text: {first}"));
        }
        if rest.len() != history.len() {
            return Some(format!("it has {} messages for {}", rest.len(), history.len()));
        }
        // Each contender has its own words for an error and for an empty result.
        let differs = |(sent, recorded): &(&Value, &Value)| {
            let words = content(recorded).trim_start_matches("Error: ");
            sent["role"] != recorded["role"] || !text(sent).contains(words)
        };
        let (sent, recorded) = rest.iter().zip(history).find(differs)?;
        Some(format!("it has {sent} for {recorded}"))
    }
}

fn is_same(sent: &Value, tool: &Value) -> bool {
    ["name", "description", "parameters"].iter().all(|key| holds(&sent[key], &tool[key]))
}

/// Whether `sent` has all that `recorded` has. Pydantic AI adds keywords to schemas.
fn holds(sent: &Value, recorded: &Value) -> bool {
    match recorded.as_object() {
        Some(fields) => fields.iter().all(|(key, field)| holds(&sent[key], field)),
        None => sent == recorded,
    }
}

/// A message's content, which may be a list of one part.
fn text(message: &Value) -> &str {
    message["content"][0]["text"].as_str().unwrap_or(content(message))
}

async fn answer(
    State(server): State<Arc<Server>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    body: Bytes,
) -> Json<Value> {
    let mut traffic = server.traffic.lock().unwrap();
    let (conversation, position) = server.turns[traffic.requests];
    traffic.requests += 1;
    traffic.bytes += body.len();
    traffic.connections.insert(peer);

    let messages = &server.corpus.conversations[conversation];
    let request: Value = serde_json::from_slice(&body).unwrap();
    assert_ne!(request["stream"], true);
    if let Some(fault) = server.fault(&request, &messages[..position]) {
        // A panic would only end this connection, and the client would try again.
        eprintln!("The request for message {position} of conversation {conversation}: {fault}");
        process::exit(1);
    }
    let message = &messages[position];
    let reason = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
    Json(json!({
        "id": format!("chatcmpl-{}", traffic.requests), "object": "chat.completion",
        "created": 1_715_785_200, "model": "gpt-4o",
        "choices": [{"index": 0, "finish_reason": reason, "message": message}],
        "usage": {"prompt_tokens": 4000, "completion_tokens": 50, "total_tokens": 4050},
    }))
}
