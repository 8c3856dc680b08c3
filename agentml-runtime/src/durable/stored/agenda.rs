//! Which due conversations to wake and which to pass over: what one process knows beyond the store's index.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::error::Error;

/// The first and the longest pause after a store's failure, which may be over at any moment.
const AFTER_STORE: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));
/// The same for a conversation that this chart cannot move. Only another process can change that.
const AFTER_CHART: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(3600));
/// A conversation that has only just fallen due has changed since it last failed, unless the store cannot tell.
const WHEN_NEWLY_DUE: Duration = Duration::from_secs(2);

pub(super) struct Agenda {
    /// Up to when the store has been asked for what is newly due.
    pub(super) asked_until: SystemTime,
    /// The conversations that were due by then, and are to be woken as if they had only just fallen due.
    pub(super) missed: HashSet<String>,
    waking: HashSet<String>,
    troubles: HashMap<String, Trouble>,
    /// The last error in asking the store, until it answers again.
    outage: Option<u64>,
}

struct Trouble {
    /// A hash of the error that has been reported.
    reported: Option<u64>,
    failed_at: Instant,
    pause: Duration,
    /// When it was last known to be due.
    seen_at: Instant,
}

fn hash(error: &Error) -> u64 {
    let mut hasher = DefaultHasher::new();
    error.to_string().hash(&mut hasher);
    hasher.finish()
}

impl Agenda {
    pub(super) fn new(asked_until: SystemTime) -> Self {
        let (missed, waking, troubles) = Default::default();
        Self { asked_until, missed, waking, troubles, outage: None }
    }

    /// Says whether to wake a due conversation now. If so, [`Self::finish`] must follow.
    pub(super) fn begin(&mut self, id: &str, is_newly_due: bool) -> bool {
        if let Some(trouble) = self.troubles.get_mut(id) {
            trouble.seen_at = Instant::now();
            let pause =
                if is_newly_due { trouble.pause.min(WHEN_NEWLY_DUE) } else { trouble.pause };
            if trouble.failed_at.elapsed() < pause {
                return false;
            }
        }
        self.waking.insert(id.to_owned())
    }

    pub(super) fn finish(&mut self, id: &str) {
        self.waking.remove(id);
    }

    /// Notes that a conversation has moved, and next needs attention at `wake_at`.
    pub(super) fn note_progress(&mut self, id: &str, wake_at: Option<SystemTime>) {
        self.troubles.remove(id);
        // A store may round to the millisecond.
        if wake_at.is_some_and(|time| time <= self.asked_until + Duration::from_millis(1)) {
            self.missed.insert(id.to_owned());
        }
    }

    /// Notes that a conversation is due and has not moved. Says whether its error has yet to be reported.
    pub(super) fn note_trouble(&mut self, id: &str, error: Option<&Error>) -> bool {
        let (first, longest) =
            if let Some(Error::Store(_)) = error { AFTER_STORE } else { AFTER_CHART };
        let (now, earlier) = (Instant::now(), self.troubles.get(id));
        let pause = earlier.map_or(first, |earlier| (earlier.pause * 2).clamp(first, longest));
        let (reported, error) = (earlier.and_then(|earlier| earlier.reported), error.map(hash));
        let trouble = Trouble { reported: error.or(reported), failed_at: now, pause, seen_at: now };
        self.troubles.insert(id.to_owned(), trouble);
        error.is_some() && error != reported
    }

    /// Notes whether the store has answered. Says whether its error has yet to be reported.
    pub(super) fn note_outage(&mut self, error: Option<&Error>) -> bool {
        let error = error.map(hash);
        std::mem::replace(&mut self.outage, error) != error && error.is_some()
    }

    /// Forgets the conversations that a whole pass over the due ones, begun at `start`, has not met.
    pub(super) fn forget_unseen(&mut self, start: Instant) {
        self.troubles.retain(|_, trouble| trouble.seen_at >= start);
    }
}
