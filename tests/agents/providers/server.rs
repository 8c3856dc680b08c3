//! A loopback server that speaks one API from a script, and rejects what the real one rejects.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use agentml_runtime::model::{Api, HttpModel};
use agentml_runtime::serde_json::{Value, json};
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::StreamExt;
use tokio::net::TcpListener;

use super::answers::{self, End};
use super::{quirks, rules};

pub(super) const KEY: &str = "sk-test-0123456789";

pub(super) enum Say {
    Events(Vec<(&'static str, Value)>),
    Text(&'static str, End),
    /// Text, and calls with their ids, names and arguments. It is streamed if that is asked for.
    Turn(&'static str, Vec<(&'static str, &'static str, Value)>),
    Stream(&'static [&'static str], Option<Result<(), &'static str>>),
    Raw(u16, Vec<(&'static str, &'static str)>, String),
    /// A body that arrives in these pieces.
    Chunks(Vec<Vec<u8>>),
    Nothing,
}

impl Say {
    pub(super) fn json(status: u16, body: Value) -> Self {
        Self::Raw(status, vec![], body.to_string())
    }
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
    /// The path and the credential that a cloud wants, in place of the API's own.
    cloud: Arc<Mutex<Option<[String; 3]>>>,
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
            cloud: Arc::default(),
            script: Arc::new(Mutex::new(script.into_iter().collect())),
            seen: Arc::default(),
        };
        let router = Router::new().fallback(answer).with_state(server.clone());
        // Otherwise each chunk of a stream waits for the last one's acknowledgement.
        let listener = listener.tap_io(|connection| connection.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    pub(super) fn client(&self) -> HttpModel {
        client(self.api, &self.url)
    }

    pub(super) fn expect(&self, path: &str, header: &str, key: &str) {
        *self.cloud.lock().unwrap() = Some([path, header, key].map(str::to_owned));
    }

    pub(super) fn push(&self, say: Say) {
        self.script.lock().unwrap().push_back(say);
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
    let in_path = uri.path().rsplit('/').next().and_then(|it| it.split_once(':'));
    let model = body["model"].as_str().or(in_path.map(|it| it.0)).unwrap_or_default();
    let method = if is_streamed { "streamGenerateContent" } else { "generateContent" };
    let (gemini, cloud) =
        (format!("/v1beta/models/{model}:{method}"), server.cloud.lock().unwrap().clone());
    let (path, header, key) = match api {
        _ if let Some([path, header, key]) = &cloud => (&**path, &**header, &**key),
        Api::OpenAiChat => ("/v1/chat/completions", "authorization", &*bearer),
        Api::OpenAiResponses => ("/v1/responses", "authorization", &*bearer),
        Api::Anthropic => ("/v1/messages", "x-api-key", KEY),
        Api::Gemini => (&*gemini, "x-goog-api-key", KEY),
        _ => ("/api/chat", "authorization", &*bearer),
    };
    let has_version = api != Api::Anthropic || headers.contains_key("anthropic-version");
    let verdict = match () {
        _ if uri.path() != path => Err((StatusCode::NOT_FOUND, uri.to_string())),
        _ if headers.get(header).is_none_or(|it| it != key) || !has_version => {
            Err((StatusCode::UNAUTHORIZED, header.into()))
        }
        _ if api == Api::Anthropic && cloud.is_some() && body.get("model").is_some() => {
            Err((StatusCode::BAD_REQUEST, "model: Extra inputs are not permitted".into()))
        }
        _ if path.starts_with("/model/") && body.get("stream").is_some() => {
            Err((StatusCode::BAD_REQUEST, "stream: Extra inputs are not permitted".into()))
        }
        _ if api == Api::Anthropic && cloud.is_some() != body["anthropic_version"].is_string() => {
            Err((StatusCode::BAD_REQUEST, "anthropic_version".into()))
        }
        _ => rules::check(api, &body).map_err(|fault| (StatusCode::BAD_REQUEST, fault)),
    };
    server.seen.lock().unwrap().push(Seen { uri: uri.to_string(), headers, body: body.clone() });
    if let Err((status, message)) = verdict {
        return (status, Json(json!({"error": {"message": message}}))).into_response();
    }
    if let Some((status, refusal)) = quirks::refusal(api, model, &body) {
        return (StatusCode::from_u16(status).unwrap(), Json(refusal)).into_response();
    }
    let next = server.script.lock().unwrap().pop_front();
    match next {
        Some(Say::Events(events)) => Json(answers::choose(api, &body, &events)).into_response(),
        Some(Say::Text(text, end)) => Json(answers::whole(api, text, &[], end)).into_response(),
        Some(Say::Turn(text, calls)) => {
            let whole = answers::turn(api, text, &calls, End::Done);
            if is_streamed {
                answers::in_pieces(api, &whole).into_response()
            } else {
                Json(whole).into_response()
            }
        }
        Some(Say::Stream(pieces, end)) if is_streamed => {
            answers::stream(api, pieces, end).into_response()
        }
        Some(Say::Raw(status, headers, body)) => {
            (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers), body).into_response()
        }
        Some(Say::Chunks(chunks)) => {
            let chunks = futures_util::stream::iter(chunks).then(async |chunk| {
                tokio::task::yield_now().await;
                Ok::<_, Infallible>(chunk)
            });
            Body::from_stream(chunks).into_response()
        }
        Some(Say::Nothing) => std::future::pending().await,
        _ => (StatusCode::IM_A_TEAPOT, "the script did not expect this call").into_response(),
    }
}
