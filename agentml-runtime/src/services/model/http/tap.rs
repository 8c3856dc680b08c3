//! Showing a developer the very bytes that a provider was sent.

use std::cell::Cell;

use bytes::Bytes;

tokio::task_local! {
    static LAST_BODY: Cell<Option<Bytes>>;
}

/// Runs `work`, and also gives the body of the last request that it made to a model's API.
pub(crate) async fn tapped<T>(work: impl Future<Output = T>) -> (T, Option<Bytes>) {
    LAST_BODY.scope(Cell::default(), async { (work.await, LAST_BODY.with(Cell::take)) }).await
}

pub(super) fn note(body: &Bytes) {
    _ = LAST_BODY.try_with(|last| last.set(Some(body.clone())));
}
