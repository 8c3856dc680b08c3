//! Setting up the serving of conversations from a store.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::pace::DEFAULT_CATCH_UP_RATE;
use super::stored::{Settings, Stored};
use super::{Conversations, Store};
use crate::chart::Chart;
use crate::error::Error;
use crate::services::{Agent, to_stderr};

/// Sets up [`Conversations`].
#[must_use]
pub struct ConversationsBuilder<C: Chart> {
    agent: Agent<C>,
    store: Box<dyn Store>,
    settings: Settings,
}

impl<C: Chart> ConversationsBuilder<C> {
    pub(super) fn new(agent: Agent<C>, store: Box<dyn Store>) -> Self {
        let settings = Settings {
            lease: Duration::from_secs(30),
            poll_interval: None,
            catch_up_rate: DEFAULT_CATCH_UP_RATE,
            clock: None,
            on_error: Box::new(|id, error| {
                to_stderr(format_args!("{}: {error}", id.unwrap_or(C::TABLES.name)))
            }),
        };
        Self { agent, store, settings }
    }

    /// Sets how long after a process's last sign of life its calls are made again. The default is 30 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease.clamp(Duration::from_millis(3), Duration::from_secs(86_400));
        self
    }

    /// Sets how often the store is asked what is due and what other processes have done. The default is 250 ms, which
    /// is how late a timer can be. With a store that sends word of both, as Postgres does, it is five seconds.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = Some(interval);
        self
    }

    /// Sets how many overdue calls this process starts in a second: those of timers that fell due during
    /// downtime, and those that it takes over from a process that has died. The default is 100.
    pub fn catch_up_rate(mut self, calls_per_second: u32) -> Self {
        self.settings.catch_up_rate = calls_per_second;
        self
    }

    /// Reads the time from `clock` in place of the store's, so that a test can let days pass.
    pub fn clock(mut self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.settings.clock = Some(Box::new(clock));
        self
    }

    /// Takes the errors of background work, and error events that no transition took, each with its
    /// conversation's id if it has one. They otherwise go to standard error.
    pub fn on_error(
        mut self,
        on_error: impl Fn(Option<&str>, &Error) + Send + Sync + 'static,
    ) -> Self {
        self.settings.on_error = Box::new(on_error);
        self
    }

    /// Starts the background work.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn start(self) -> Conversations<C> {
        Conversations::on(Stored::start(self.agent, self.store, self.settings))
    }
}

impl<C: Chart> fmt::Debug for ConversationsBuilder<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConversationsBuilder")
            .field("chart", &C::TABLES.name)
            .finish_non_exhaustive()
    }
}
