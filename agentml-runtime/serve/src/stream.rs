//! Server-sent events from a task of their own, which ends whatever the reader does.
//!
//! The task waits for its reader, so nothing piles up: what has yet to be sent stays in the store.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::limits::Slot;

const QUEUED_EVENTS: usize = 2;
/// A reader that takes nothing for this long is cut off.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Outlet(mpsc::Sender<Event>);

/// The reader has gone, or has stopped reading.
pub(crate) struct Gone;

impl Outlet {
    pub(crate) async fn send(&self, event: Event) -> Result<(), Gone> {
        self.0.send_timeout(event, PATIENCE).await.map_err(|_| Gone)
    }
}

pub(crate) fn with_json(event: Event, data: &impl Serialize) -> Event {
    event.json_data(data).expect("every key is a string")
}

/// Answers with what `write` sends. If it is not done within `lifetime`, the stream ends with `last_word`.
pub(crate) fn respond<F>(
    slot: Slot,
    lifetime: Duration,
    last_word: Option<Event>,
    write: impl FnOnce(Outlet) -> F,
) -> Response
where
    F: Future<Output = Result<(), Gone>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(QUEUED_EVENTS);
    let writing = write(Outlet(sender.clone()));
    tokio::spawn(async move {
        let is_late = tokio::select! {
            written = timeout(lifetime, writing) => written.is_err(),
            () = sender.closed() => false,
        };
        if let Some(event) = last_word.filter(|_| is_late) {
            _ = sender.send_timeout(event, PATIENCE).await;
        }
        drop(slot);
    });
    let events = stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|event| event.map(Ok::<_, Infallible>))
    });
    // nginx would otherwise hold the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
        .into_response()
}
