//! The page's files, its stream of updates, and its actions, all under a secret path.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::stream;
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::sync::{mpsc, oneshot, watch};

use super::action::{Action, Asked};
use super::board::Board;

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: [(&str, &str); 10] = files!(
    "index.html",
    "style.css",
    "icon.svg",
    "main.js",
    "api.js",
    "dom.js",
    "chart.js",
    "conversation.js",
    "controls.js",
    "inspector.js"
);

/// The page loads nothing from elsewhere, and no markup that slips into it can run.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

#[derive(Clone)]
struct Site {
    actions: mpsc::Sender<Asked>,
    board: watch::Receiver<Board>,
}

pub(super) fn router(
    secret: String,
    actions: mpsc::Sender<Asked>,
    board: watch::Receiver<Board>,
) -> Router {
    Router::new()
        .route(
            "/{secret}",
            get(async |Path(secret): Path<String>| Redirect::temporary(&format!("/{secret}/"))),
        )
        .route("/{secret}/", get(async || file("index.html")))
        .route("/{secret}/{file}", get(async |Path((_, name)): Path<(String, String)>| file(&name)))
        .route("/{secret}/updates", get(updates))
        .route("/{secret}/act", post(act))
        .layer(middleware::from_fn_with_state(Arc::from(secret), guard))
        .with_state(Site { actions, board })
}

/// Any page in the browser and any user of this computer can reach the port, but none knows the secret.
async fn guard(State(secret): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !bool::from(given.as_bytes().ct_eq(secret.as_bytes())) {
        return (StatusCode::NOT_FOUND, "Open the whole address that `agentml dev` has printed.\n")
            .into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn file(name: &str) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    match FILES.into_iter().find(|(own, _)| *own == name) {
        Some((_, text)) => ([(header::CONTENT_TYPE, kind)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// Each event has what this reader has not seen. A slow one skips the boards between.
async fn updates(State(Site { mut board, .. }): State<Site>) -> impl IntoResponse {
    board.mark_changed();
    let events = stream::unfold((board, Board::default()), async |(mut board, seen)| {
        board.changed().await.ok()?;
        let now = board.borrow_and_update().clone();
        Some((Event::default().json_data(now.since(&seen)), (board, now)))
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

async fn act(State(site): State<Site>, Json(action): Json<Action>) -> Response {
    let (reply, replied) = oneshot::channel();
    _ = site.actions.send((action, reply)).await;
    match replied.await {
        Ok(Ok(value)) => Json(json!({"value": value})).into_response(),
        Ok(Err(reason)) => Json(json!({"refusal": reason})).into_response(),
        Err(_) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}
