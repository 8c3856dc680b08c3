//! How much one role may ask of one conversation. Each role is counted apart, so that none can shut another out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::problem::Problem;

const MINUTE: Duration = Duration::from_secs(60);
const STREAM_RETRY: Duration = Duration::from_secs(5);

/// A conversation's id, and a role in it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Seat {
    pub(crate) id: String,
    pub(crate) role: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Rate {
    per_minute: u32,
    /// When each seat will have all of its allowance again.
    rested_at: Mutex<HashMap<Seat, Instant>>,
}

impl Rate {
    pub(crate) fn new(per_minute: u32) -> Self {
        Self { per_minute: per_minute.max(1), rested_at: Mutex::default() }
    }

    pub(crate) fn charge(&self, seat: &Seat) -> Result<(), Problem> {
        let (now, mut all) = (Instant::now(), lock(&self.rested_at));
        if all.len() == all.capacity() {
            all.retain(|_, rested_at| *rested_at > now);
            // Or a map that stays nearly full would be gone through for each new seat.
            let kept = all.len();
            all.reserve(kept);
        }
        let rested_at = all.entry(seat.clone()).or_insert(now);
        let next = now.max(*rested_at) + MINUTE / self.per_minute;
        if next > now + MINUTE {
            let detail =
                format!("a conversation takes {} messages a minute from one role", self.per_minute);
            return Err(Problem::too_many(detail, next - (now + MINUTE)));
        }
        *rested_at = next;
        Ok(())
    }
}

pub(crate) struct Streams {
    per_seat: usize,
    total: usize,
    /// How many are open in all, and for each seat.
    open: Mutex<(usize, HashMap<Seat, usize>)>,
}

/// A stream's place in the count.
pub(crate) struct Slot(Arc<Streams>, Seat);

impl Streams {
    pub(crate) fn new(per_seat: usize, total: usize) -> Arc<Self> {
        Arc::new(Self { per_seat, total, open: Mutex::default() })
    }

    pub(crate) fn take_slot(self: &Arc<Self>, seat: &Seat) -> Result<Slot, Problem> {
        let (total, by_seat) = &mut *lock(&self.open);
        if *total >= self.total || by_seat.get(seat).copied().unwrap_or(0) >= self.per_seat {
            return Err(Problem::too_many("too many streams are open", STREAM_RETRY));
        }
        *total += 1;
        *by_seat.entry(seat.clone()).or_default() += 1;
        Ok(Slot(Arc::clone(self), seat.clone()))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let (total, by_seat) = &mut *lock(&self.0.open);
        *total -= 1;
        match by_seat.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(by_seat.remove(&self.1)),
        }
    }
}
