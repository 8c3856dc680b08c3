//! How a store sends word of what other processes do.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

/// A conversation's id and its `wake_at`, or else word that any may have changed.
type Change<'a> = Option<(&'a str, Option<SystemTime>)>;

/// One chart's [`Conversations`](super::Conversations), to a store that [notifies](super::Store::listen) them.
///
/// Its methods never block. Each gives `false` once there is nobody left to tell.
#[derive(Clone)]
pub struct Listener {
    chart: &'static str,
    hear: Arc<dyn Fn(Change<'_>) -> bool + Send + Sync>,
}

impl Listener {
    pub(super) fn new(
        chart: &'static str,
        hear: impl Fn(Change<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { chart, hear: Arc::new(hear) }
    }

    /// The chart's name.
    pub fn chart(&self) -> &'static str {
        self.chart
    }

    /// Tells it that a conversation has been committed with this `wake_at`, or deleted.
    pub fn changed(&self, id: &str, wake_at: Option<SystemTime>) -> bool {
        (self.hear)(Some((id, wake_at)))
    }

    /// Tells it that changes may have gone untold, as when a connection was lost.
    pub fn missed(&self) -> bool {
        (self.hear)(None)
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("chart", &self.chart).finish_non_exhaustive()
    }
}
