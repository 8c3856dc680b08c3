//! The database's time, so that processes agree on leases and timers whatever their own clocks say.

use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use tokio_postgres::Client;

use super::Result;
use crate::services::lock;

/// What the database's clock showed, and when that was on this machine's steady one.
pub(super) struct Clock(Mutex<Reading>);

struct Reading {
    time: SystemTime,
    asked: Instant,
    answered: Instant,
}

impl Reading {
    async fn take(client: &Client) -> Result<Self> {
        let asked = Instant::now();
        let time = client.query_typed_one("SELECT clock_timestamp()", &[]).await?.try_get(0)?;
        Ok(Self { time, asked, answered: Instant::now() })
    }
}

impl Clock {
    pub(super) async fn read(client: &Client) -> Result<Self> {
        Ok(Self(Mutex::new(Reading::take(client).await?)))
    }

    pub(super) fn now(&self) -> SystemTime {
        let reading = lock(&self.0);
        reading.time + reading.answered.elapsed()
    }

    /// Takes a new reading only if it shows this clock to be wrong, so that a slow answer does not set it back.
    pub(super) async fn correct(&self, client: &Client) -> Result<()> {
        let new = Reading::take(client).await?;
        let mut old = lock(&self.0);
        let at = |instant: Instant| old.time + instant.duration_since(old.answered);
        if !(at(new.asked)..=at(new.answered)).contains(&new.time) {
            *old = new;
        }
        Ok(())
    }
}
