//! A loopback server that speaks one API from a script, and rejects what the real one rejects.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use agentml_runtime::model::{Api, HttpModel};
use agentml_runtime::serde_json::{Value, json};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Json, Router};
use tokio::net::TcpListener;

use super::answers::{self, End};
use super::rules;

pub(super) const KEY: &str = "sk-test-0123456789";

pub(super) enum Say {
    Events(Vec<(&'static str, Value)>),
    Text(&'static str, End),
    Stream(&'static [&'static str], Option<Result<(), &'static str>>),
    Raw(u16, Vec<(&'static str, &'static str)>, String),
    Nothing,
}

pub(super) struct Seen {
    pub(super) uri: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Value,
}

#[derive(Clone)]
pub(super) struct Server {
    api: Api,
    pub(super) url: String,
    script: Arc<Mutex<VecDeque<Say>>>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub(super) async fn start(api: Api, script: impl IntoIterator<Item = Say>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self {
            api,
            url,
            script: Arc::new(Mutex::new(script.into_iter().collect())),
            seen: Arc::default(),
        };
        let router = Router::new().fallback(answer).with_state(server.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    pub(super) fn client(&self) -> HttpModel {
        client(self.api, &self.url)
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

pub(super) fn client(api: Api, server: &str) -> HttpModel {
    let path = if matches!(api, Api::OpenAiChat | Api::OpenAiResponses) { "/v1/" } else { "" };
    HttpModel::new(api).unwrap().base_url(&format!("{server}{path}")).unwrap().key(KEY).unwrap()
}

async fn answer(
    State(server): State<Server>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let (api, bearer) = (server.api, format!("Bearer {KEY}"));
    let is_streamed = body["stream"] == true || uri.query() == Some("alt=sse");
    let (path, header, key) = match api {
        Api::OpenAiChat => ("/v1/chat/completions", "authorization", &*bearer),
        Api::OpenAiResponses => ("/v1/responses", "authorization", &*bearer),
        Api::Anthropic => ("/v1/messages", "x-api-key", KEY),
        Api::Gemini if is_streamed => {
            ("/v1beta/models/m:streamGenerateContent", "x-goog-api-key", KEY)
        }
        Api::Gemini => ("/v1beta/models/m:generateContent", "x-goog-api-key", KEY),
        _ => ("/api/chat", "authorization", &*bearer),
    };
    let has_version = api != Api::Anthropic || headers.contains_key("anthropic-version");
    let verdict = match () {
        _ if uri.path() != path => Err((StatusCode::NOT_FOUND, uri.to_string())),
        _ if headers.get(header).is_none_or(|it| it != key) || !has_version => {
            Err((StatusCode::UNAUTHORIZED, header.into()))
        }
        _ => rules::check(api, &body).map_err(|fault| (StatusCode::BAD_REQUEST, fault)),
    };
    server.seen.lock().unwrap().push(Seen { uri: uri.to_string(), headers, body: body.clone() });
    if let Err((status, message)) = verdict {
        return (status, Json(json!({"error": {"message": message}}))).into_response();
    }
    let next = server.script.lock().unwrap().pop_front();
    match next {
        Some(Say::Events(events)) => Json(answers::choose(api, &body, &events)).into_response(),
        Some(Say::Text(text, end)) => Json(answers::whole(api, text, &[], end)).into_response(),
        Some(Say::Stream(pieces, end)) if is_streamed => {
            answers::stream(api, pieces, end).into_response()
        }
        Some(Say::Raw(status, headers, body)) => {
            (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers), body).into_response()
        }
        Some(Say::Nothing) => std::future::pending().await,
        _ => (StatusCode::IM_A_TEAPOT, "the script did not expect this call").into_response(),
    }
}
