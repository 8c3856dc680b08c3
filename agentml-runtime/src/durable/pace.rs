//! Spreading out the calls that are overdue after downtime, so that they do not all start at once.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::services::lock;

/// How many overdue calls a process starts in a second, unless it is told otherwise.
pub const DEFAULT_CATCH_UP_RATE: u32 = 100;

/// Hands out starting times, evenly spaced.
#[derive(Debug)]
pub struct Pace {
    gap: Duration,
    next: Mutex<Instant>,
}

impl Pace {
    /// A pace of this many starts a second.
    pub fn new(rate: u32) -> Self {
        Self { gap: Duration::from_secs(1) / rate.max(1), next: Mutex::new(Instant::now()) }
    }

    /// When one more call may start.
    pub fn reserve(&self) -> Instant {
        let mut next = lock(&self.next);
        let start = Instant::now().max(*next);
        *next = start + self.gap;
        start
    }

    /// How long the next call would have to wait.
    pub(super) fn backlog(&self) -> Duration {
        lock(&self.next).duration_since(Instant::now())
    }
}
