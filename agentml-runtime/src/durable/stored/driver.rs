//! Changing a stored conversation.
//!
//! A change is loaded, applied and committed only if no one else has committed meanwhile, so there is
//! one history however many processes write. Whoever commits an effect runs it, under a lease that it
//! keeps renewing. When a lease runs out, the next writer runs the effect again.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use super::access::Access;
use super::agenda::Agenda;
use super::alarm::Alarm;
use super::calls::{Claim, Running};
use super::hearing::listener;
use super::locks::Locks;
use super::recent::{Committed, Recent};
use super::record::{Head, Header};
use super::watchers::Watchers;
use crate::chart::Chart;
use crate::durable::pace::Pace;
use crate::durable::turn::{self, Held, Input, Known, Turn};
use crate::durable::{Commit, Record, Store, TranscriptBytes};
use crate::error::Error;
use crate::protocol::Disposition;
use crate::services::{Agent, lock};

/// How often a store is polled, unless it sends word of what happens.
pub(super) const QUICK_POLL: Duration = Duration::from_millis(250);
/// How often one that does is polled, in case its word has been lost.
const SLOW_POLL: Duration = Duration::from_secs(5);

type ErrorHandler = Box<dyn Fn(Option<&str>, &Error) + Send + Sync>;

pub(in crate::durable) struct Settings {
    pub(in crate::durable) lease: Duration,
    pub(in crate::durable) poll_interval: Option<Duration>,
    pub(in crate::durable) catch_up_rate: u32,
    pub(in crate::durable) clock: Option<Box<dyn Fn() -> SystemTime + Send + Sync>>,
    pub(in crate::durable) on_error: ErrorHandler,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Serving,
    /// It records the results of its calls, and leaves the calls that follow to another process.
    Draining,
    /// It runs no chart any more.
    Stopped,
}

pub(super) struct Driver<C: Chart> {
    pub(super) agent: Agent<C>,
    pub(super) access: Access,
    pub(super) settings: Settings,
    started: SystemTime,
    pub(super) phase: watch::Sender<Phase>,
    /// Each task that a shutdown waits for holds a receiver.
    pub(super) tasks: watch::Sender<()>,
    pub(super) poll_interval: Duration,
    /// Whether the store sends word of what other processes do.
    pub(super) is_notified: bool,
    pub(super) alarm: Arc<Alarm>,
    pub(super) recent: Arc<Recent>,
    pub(super) watchers: Arc<Watchers>,
    pub(super) locks: Locks,
    pub(super) agenda: Mutex<Agenda>,
    pub(super) pace: Pace,
    pub(super) running: Mutex<HashMap<String, Running>>,
    /// For each conversation, the first request that a test's model had no answer to, until `settled` returns it.
    pub(super) missing_answers: Mutex<HashMap<String, Error>>,
}

pub(super) enum Change {
    Create(Input),
    /// An event, and its message id.
    Send(Input, Option<String>),
    /// A call's result, in the conversation of this incarnation.
    Complete(String, Held),
    Retry,
    /// Is `Ignored` if nothing was due, and `Queued` if the conversation is due and stays as it is.
    Wake,
}

/// A conversation as it was read.
struct Loaded {
    expected: Option<i64>,
    header: Header,
    checkpoint: Known,
}

impl<C: Chart> Driver<C> {
    pub(super) fn new(agent: Agent<C>, store: Box<dyn Store>, settings: Settings) -> Self {
        let started = settings.clock.as_ref().map_or_else(|| store.now(), |clock| clock());
        let (alarm, recent, watchers) = Default::default();
        let is_notified = store.listen(listener(C::TABLES.name, &alarm, &recent, &watchers));
        let usual_poll = if is_notified { SLOW_POLL } else { QUICK_POLL };
        Self {
            agent,
            access: Access { store, chart: C::TABLES.name },
            pace: Pace::new(settings.catch_up_rate),
            poll_interval: settings.poll_interval.unwrap_or(usual_poll),
            settings,
            started,
            phase: watch::Sender::new(Phase::Serving),
            tasks: watch::Sender::new(()),
            is_notified,
            alarm,
            recent,
            watchers,
            locks: Locks::default(),
            agenda: Mutex::new(Agenda::new(started)),
            running: Mutex::default(),
            missing_answers: Mutex::default(),
        }
    }

    pub(super) fn now(&self) -> SystemTime {
        self.settings.clock.as_ref().map_or_else(|| self.access.store.now(), |clock| clock())
    }

    pub(super) fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    pub(super) fn stop(&self) {
        self.phase.send_replace(Phase::Stopped);
    }

    /// Waits until it has got at least as far as `phase`.
    pub(super) async fn reaches(&self, phase: Phase) {
        _ = self.phase.subscribe().wait_for(|own| *own >= phase).await;
    }

    pub(super) fn report(&self, id: Option<&str>, error: &Error) {
        _ = catch_unwind(AssertUnwindSafe(|| (self.settings.on_error)(id, error)));
    }

    /// Has the conversation passed over for a while, and reports its error unless that has been done.
    pub(super) fn note_trouble(&self, id: &str, error: &Error) {
        let is_new = lock(&self.agenda).note_trouble(id, Some(error));
        if is_new {
            self.report(Some(id), error);
        }
    }

    /// Runs work on a thread of its own, so that a slow chart holds up no other conversation.
    pub(super) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Agent<C>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let agent = self.agent.clone();
        tokio::task::spawn_blocking(move || work(&agent)).await.map_err(|error| {
            match error.is_panic() {
                true => Error::Unsaveable {
                    what: "the conversation".into(),
                    reason: "its code panicked".into(),
                },
                false => Error::Store("the runtime is shutting down".into()),
            }
        })?
    }

    pub(super) async fn take(
        &self,
        checkpoint: &Known,
        now: SystemTime,
        input: Input,
    ) -> Result<Turn, Error> {
        let checkpoint = checkpoint.clone();
        self.compute(move |agent| turn::take(agent, &checkpoint, now, &input, |_| Ok(()))).await
    }

    pub(super) async fn apply(
        self: &Arc<Self>,
        id: &str,
        change: &Change,
    ) -> Result<Disposition, Error> {
        let _lock = self.locks.acquire(id).await;
        loop {
            if let Some(disposition) = self.try_apply(id, change).await? {
                return Ok(disposition);
            }
        }
    }

    /// Gives nothing if the change has yet to be made: another writer came first, or a held result did.
    async fn try_apply(
        self: &Arc<Self>,
        id: &str,
        change: &Change,
    ) -> Result<Option<Disposition>, Error> {
        if let Change::Create(input @ Input::Start { incarnation, .. }) = change {
            let header = Header { incarnation: incarnation.clone(), ..Header::default() };
            let blank = Loaded { expected: None, header, checkpoint: Known::default() };
            let created = self.advance(id, blank, input.clone(), None).await?;
            return created
                .map(Some)
                .ok_or_else(|| Error::ConversationExists { id: id.to_owned() });
        }
        if let Some(disposition) = self.try_from_copy(id, change).await? {
            return Ok(Some(disposition));
        }
        let (head, checkpoint) = self.access.load_checkpoint(id).await?;
        let mut loaded = Loaded { expected: Some(head.version), header: head.header, checkpoint };
        let (input, message_id) = match change {
            Change::Complete(incarnation, result) => {
                return self.complete(id, loaded, incarnation, result).await;
            }
            Change::Wake if loaded.header.wake_at().is_none_or(|time| time > self.now()) => {
                return Ok(Some(Disposition::Ignored));
            }
            Change::Wake => (Input::Tick, None),
            Change::Retry => {
                let first = loaded
                    .header
                    .held
                    .first()
                    .filter(|held| held.outcome.why_oversized().is_some());
                if let Some(effect) = first.map(|held| held.effect) {
                    loaded.header.held.remove(0);
                    return self
                        .advance(id, loaded, Input::Retry { oversized: Some(effect) }, None)
                        .await;
                }
                (Input::Retry { oversized: None }, None)
            }
            Change::Create(input) => (input.clone(), None),
            Change::Send(input, message_id) => (input.clone(), message_id.clone()),
        };
        if let Some(first) = self.receipt(id, message_id.as_ref()).await? {
            return Ok(Some(first));
        }
        if loaded.header.held.is_empty() {
            return self.advance(id, loaded, input, message_id).await;
        }
        let held = Input::Held(loaded.header.held.remove(0));
        let taken = self.advance(id, loaded, held, None).await?;
        Ok(taken.filter(|_| matches!(change, Change::Retry)))
    }

    /// Makes an ordinary step without a load. It gives nothing where that fails, since the failure
    /// could rest on an outdated copy.
    async fn try_from_copy(
        self: &Arc<Self>,
        id: &str,
        change: &Change,
    ) -> Result<Option<Disposition>, Error> {
        let Some(Committed { mut head, checkpoint, .. }) = self.recent.take(id) else {
            return Ok(None);
        };
        let (input, message_id) = match change {
            Change::Send(input, message_id) => (input.clone(), message_id.clone()),
            Change::Complete(incarnation, Held { effect, outcome })
                if head.header.incarnation == *incarnation
                    && head.header.lease(*effect).is_some()
                    && self.phase() != Phase::Stopped =>
            {
                (Input::Outcome { effect: *effect, outcome: outcome.clone() }, None)
            }
            _ => return Ok(None),
        };
        if let Some(first) = self.receipt(id, message_id.as_ref()).await? {
            return Ok(Some(first));
        }
        let now = self.now();
        let Ok(turn) = self.take(&checkpoint, now, input).await else { return Ok(None) };
        let loaded = Loaded { expected: Some(head.version), header: head.header, checkpoint };
        self.commit_turn(id, loaded, turn, now, message_id).await
    }

    /// A receipt that is committed after this look makes the commit that follows it fail.
    async fn receipt(
        &self,
        id: &str,
        message_id: Option<&String>,
    ) -> Result<Option<Disposition>, Error> {
        let Some(message_id) = message_id.cloned() else { return Ok(None) };
        self.access.ask(|store| store.receipt(self.access.key(id), message_id)).await
    }

    /// A result that the chart cannot take is held, since its call may have moved money.
    async fn complete(
        self: &Arc<Self>,
        id: &str,
        mut loaded: Loaded,
        incarnation: &str,
        result: &Held,
    ) -> Result<Option<Disposition>, Error> {
        if loaded.header.incarnation != incarnation || loaded.header.lease(result.effect).is_none()
        {
            return Ok(Some(Disposition::Ignored));
        }
        let (now, mut refusal) = (self.now(), None);
        if loaded.header.held.is_empty() && self.phase() != Phase::Stopped {
            let input = Input::Outcome { effect: result.effect, outcome: result.outcome.clone() };
            match self.take(&loaded.checkpoint, now, input).await {
                Ok(turn) => return self.commit_turn(id, loaded, turn, now, None).await,
                Err(error) => refusal = Some(error),
            }
        }
        loaded.header.hold(result.clone(), now);
        let (head, record) = loaded.header.write(loaded.checkpoint.bytes());
        let commit = self.plain_commit(id, loaded.expected, &head, record);
        if !self.commit(id, head, commit).await? {
            return Ok(None);
        }
        self.watchers.tell(id, false);
        refusal.inspect(|error| self.note_trouble(id, error));
        Ok(Some(Disposition::Queued))
    }

    async fn advance(
        self: &Arc<Self>,
        id: &str,
        loaded: Loaded,
        input: Input,
        message_id: Option<String>,
    ) -> Result<Option<Disposition>, Error> {
        let now = self.now();
        let only_looks = matches!(input, Input::Tick) && loaded.header.next_due().is_none();
        let turn = self.take(&loaded.checkpoint, now, input).await?;
        // It was woken to see whether this chart takes its error, and it does not.
        if only_looks
            && turn.has_untaken_error
            && turn.entries.is_empty()
            && turn.effects.is_empty()
            && turn.deadline.is_none()
        {
            return Ok(Some(Disposition::Queued));
        }
        self.commit_turn(id, loaded, turn, now, message_id).await
    }

    async fn commit_turn(
        self: &Arc<Self>,
        id: &str,
        Loaded { expected, mut header, checkpoint: before }: Loaded,
        mut turn: Turn,
        now: SystemTime,
        message_id: Option<String>,
    ) -> Result<Option<Disposition>, Error> {
        let (is_serving, lease) = (self.phase() == Phase::Serving, self.settings.lease);
        let was_overdue =
            header.deadline.is_some_and(|due| due < self.started || due + lease < now);
        let has_approvals = header.has_approvals || !turn.approvals.is_empty();
        // A lease that has run out already leaves the call to another process.
        let claimed = header.follow(&mut turn, now, if is_serving { now + lease } else { now });
        let (head, record) = header.write(turn.checkpoint.as_bytes());
        let log = turn::log_of(turn.checkpoint.as_bytes(), before.bytes());
        let commit = Commit {
            transcript: TranscriptBytes { start: head.bytes + 1 + log.start, ..log },
            states: Some(std::mem::take(&mut turn.states)),
            approvals: has_approvals.then(|| std::mem::take(&mut turn.approvals)),
            entries: std::mem::take(&mut turn.entries),
            receipt: message_id.zip(turn.result.clone().ok()),
            ..self.plain_commit(id, expected, &head, record)
        };
        let (since, is_busy) = (Instant::now(), turn.awaits_call && head.header.held.is_empty());
        if !self.commit(id, head.clone(), commit).await? {
            return Ok(None);
        }
        if head.header.held.is_empty() {
            self.recent.put(
                id,
                Committed { head: head.clone(), checkpoint: turn.known.clone(), is_busy, since },
            );
        }
        self.stop_unwanted(id, &head);
        self.watchers.tell(id, is_busy);
        for (effect, is_taken_over) in claimed.into_iter().filter(|_| is_serving) {
            let claim = Claim { incarnation: head.header.incarnation.clone(), effect: effect.id.0 };
            self.run(id, &head, claim, effect.kind, was_overdue || is_taken_over);
        }
        turn::publish(&self.agent, &turn);
        turn.errors.iter().for_each(|error| self.report(Some(id), error));
        turn.result.map(Some)
    }

    /// A commit of a record alone, whose checkpoint stays as it is.
    pub(super) fn plain_commit(
        &self,
        id: &str,
        expected: Option<i64>,
        head: &Head,
        record: Record,
    ) -> Commit {
        let start = head.bytes + 1 + crate::checkpoint::log_start(head.checkpoint(&record));
        Commit {
            transcript: TranscriptBytes { start, unchanged: record.bytes.len() - start },
            ..Commit::of_record(
                self.access.key(id),
                expected,
                record,
                head.header.wake_at(),
                self.now(),
            )
        }
    }

    /// Says whether `head` is now the conversation's.
    pub(super) async fn commit(&self, id: &str, head: Head, commit: Commit) -> Result<bool, Error> {
        let is_stored = self.access.ask(|store| store.commit(commit)).await?;
        if is_stored {
            lock(&self.agenda).note_progress(id, head.header.wake_at());
            self.alarm.bring_forward(head.header.wake_at());
            self.recent.take(id);
            self.remember_head(id, head);
        }
        Ok(is_stored)
    }
}
