//! How long a trial waits for one call.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::trial::span;

/// The chart's clock stands still during a call, so none of its own time-outs can end one that hangs.
const PATIENCE: Duration = Duration::from_mins(15);

pub(super) async fn within_patience<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let result = tokio::time::timeout(PATIENCE, call).await.ok();
    result.with_context(|| format!("a call had no result after {}", span(PATIENCE)))?
}
