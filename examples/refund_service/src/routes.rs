//! The routes. Each takes only its own role's enum, so no customer can send an approval.

use std::sync::Arc;
use std::time::Duration;

use agentml_runtime::Error;
use agentml_runtime::durable::Conversations;
use agentml_runtime::serde_json::{Value, json};
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{TryStreamExt, stream};
use subtle::ConstantTimeEq;

use crate::refund::{Chart, CustomerEvent, Event, Init, StaffEvent};
use crate::shop::CUSTOMER;

const MAX_BODY_BYTES: usize = 16 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// They may be on SQLite or on Temporal.
type Refunds = Conversations<Chart>;

pub(crate) fn router(refunds: Refunds, staff_token: String) -> Router {
    let staff = Router::new()
        .route("/conversations/{id}", get(show))
        .route("/conversations/{id}/events", post(send::<StaffEvent>))
        .route_layer(middleware::from_fn_with_state(
            Arc::from(format!("Bearer {}", staff_token.trim())),
            authorize,
        ));
    Router::new()
        .route("/conversations", post(create))
        .route("/conversations/{id}/events", post(send::<CustomerEvent>))
        .route("/conversations/{id}/steps", get(steps))
        .nest("/staff", staff)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(refunds)
}

async fn authorize(State(expected): State<Arc<str>>, request: Request, next: Next) -> Response {
    match request.headers().get("authorization") {
        Some(given) if given.as_bytes().ct_eq(expected.as_bytes()).into() => {
            next.run(request).await
        }
        _ => StatusCode::UNAUTHORIZED.into_response(),
    }
}

/// The id is the customer's only credential, so it is random.
async fn create(State(refunds): State<Refunds>) -> Result<(StatusCode, Json<Value>), Failure> {
    let id = uuid::Uuid::new_v4().to_string();
    refunds.create(&id, Init { customer_id: Some(CUSTOMER.into()), ..Init::default() }).await?;
    Ok((StatusCode::CREATED, Json(json!({"id": id}))))
}

async fn send<E: Into<Event>>(
    State(refunds): State<Refunds>,
    Path(id): Path<String>,
    headers: HeaderMap,
    Json(event): Json<E>,
) -> Result<Json<Value>, Failure> {
    let disposition = match headers.get("idempotency-key") {
        // Each role has ids of its own, or a customer could use one up before the staff do.
        Some(key) => {
            let role = std::any::type_name::<E>().rsplit("::").next().unwrap_or_default();
            refunds
                .send_once(&id, &format!("{role} {}", key.as_bytes().escape_ascii()), event.into())
                .await?
        }
        None => refunds.send(&id, event.into()).await?,
    };
    Ok(Json(json!({"disposition": disposition})))
}

async fn show(
    State(refunds): State<Refunds>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Failure> {
    let machine = refunds.machine(&id).await?;
    let snapshot = machine.snapshot();
    Ok(Json(
        json!({"active": snapshot.active, "data": Value::from_iter(snapshot.data), "output": machine.output()}),
    ))
}

/// Streams the steps from the start, or after `Last-Event-ID`, until the conversation is done.
async fn steps(
    State(refunds): State<Refunds>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    let after: u64 =
        headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok()).unwrap_or(0);
    refunds.machine(&id).await?;
    let batches = stream::try_unfold((refunds, id, after), async |(refunds, id, after)| {
        loop {
            let is_done = refunds.machine(&id).await?.is_done();
            let entries = refunds.history(&id, after).await?;
            match entries.last().map(|last| last.number) {
                Some(last) => return Ok::<_, Error>(Some((entries, (refunds, id, last)))),
                None if is_done => return Ok(None),
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    });
    let events = batches.map_ok(|entries| stream::iter(entries.into_iter().map(Ok::<_, Error>))).try_flatten().map_ok(|entry| {
        // What the platform reports, such as an error's message, is not for customers.
        let data = entry.data.filter(|_| entry.sender != "platform");
        let step = json!({"name": entry.name, "sender": entry.sender, "data": data, "entered": entry.entered});
        sse::Event::default().id(entry.number.to_string()).data(step.to_string())
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self.0 {
            Error::UnknownConversation { .. } => StatusCode::NOT_FOUND.into_response(),
            error @ (Error::InvalidPayload { .. } | Error::Unsaveable { .. }) => {
                (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()).into_response()
            }
            error => {
                eprintln!("{error}");
                StatusCode::SERVICE_UNAVAILABLE.into_response()
            }
        }
    }
}
