//! When to ask what is due, on a store that sends word of changes and so is seldom polled.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use tokio::sync::Notify;
use tokio::time::timeout;

use crate::services::lock;

/// A store may round to the millisecond, so it is asked a little after the time.
const SLACK: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Alarm {
    /// The first time at which something is known to fall due.
    due: Mutex<Option<SystemTime>>,
    moved: Notify,
    /// Says that something is due which the lane for new timers has passed over.
    pub(super) backlog: Notify,
}

impl Alarm {
    pub(super) fn bring_forward(&self, time: Option<SystemTime>) {
        let mut due = lock(&self.due);
        if time.is_some_and(|time| due.is_none_or(|due| time < due)) {
            *due = time;
            self.moved.notify_one();
        }
    }

    /// Waits until it is due, but no longer than `limit`, and gives the time that it was set for.
    pub(super) async fn wait(
        &self,
        now: impl Fn() -> SystemTime,
        limit: Duration,
    ) -> Option<SystemTime> {
        let until_due = async {
            loop {
                let due = *lock(&self.due);
                let left = due.map_or(limit, |due| due.duration_since(now()).unwrap_or_default());
                if timeout(left.saturating_add(SLACK), self.moved.notified()).await.is_err() {
                    break;
                }
            }
        };
        _ = timeout(limit, until_due).await;
        lock(&self.due).take()
    }
}
