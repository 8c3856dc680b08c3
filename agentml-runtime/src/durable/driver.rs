//! Advancing stored conversations.
//!
//! A change is loaded, applied and committed only if no one else has committed meanwhile, so there is
//! one history however many processes write. Whoever commits an effect runs it, under a lease that it
//! keeps renewing. When a lease runs out, the next writer runs the effect again.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::record::Header;
use super::turn::{self, Input, SavedOutcome, Turn};
use super::{Commit, Filter, Key, Query, Record, Store, StoreError};
use crate::chart::Chart;
use crate::error::Error;
use crate::protocol::Disposition;
use crate::protocol::{Effect, EffectKind};
use crate::services::{Agent, missing_answer};

/// How many locks conversations are spread over. A writer holds one, so that writers in the same process
/// do not make each other's commits fail.
const LOCKS: usize = 1024;
/// How many conversations that are due are woken at once.
const WAKE_BATCH: u32 = 64;

pub(super) type ErrorHandler = Box<dyn Fn(Option<&str>, &Error) + Send + Sync>;

pub(super) struct Settings {
    pub(super) lease: Duration,
    pub(super) poll_interval: Duration,
    pub(super) on_error: ErrorHandler,
}

pub(super) struct Driver<C: Chart> {
    agent: Agent<C>,
    pub(super) store: Box<dyn Store>,
    pub(super) settings: Settings,
    pub(super) committed: Notify,
    locks: (RandomState, Box<[tokio::sync::Mutex<()>]>),
    running: Mutex<HashSet<Claim>>,
    /// For each conversation, the first request that a test's model had no answer to, until `settled` returns it.
    missing_answers: Mutex<HashMap<String, Error>>,
}

/// An effect of one incarnation of a conversation.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    incarnation: String,
    effect: u64,
}

pub(super) enum Change {
    Create(Input),
    /// An event, and its message id.
    Send(Input, Option<String>),
    Complete(Claim, Input),
    /// Is `Ignored` if the effect is no longer wanted.
    Renew(Claim),
    Wake,
}

pub(super) fn key<C: Chart>(id: &str) -> Key {
    Key { chart: C::TABLES.name, id: id.to_owned() }
}

pub(super) fn failed(error: StoreError) -> Error {
    Error::Store(error.to_string())
}

impl<C: Chart> Driver<C> {
    pub(super) fn start(agent: Agent<C>, store: Box<dyn Store>, settings: Settings) -> Arc<Self> {
        let locks = (RandomState::new(), (0..LOCKS).map(|_| Default::default()).collect());
        let driver = Arc::new(Self {
            agent,
            store,
            settings,
            committed: Notify::new(),
            locks,
            running: Mutex::default(),
            missing_answers: Mutex::default(),
        });
        tokio::spawn(Self::watch(Arc::downgrade(&driver)));
        driver
    }

    pub(super) async fn load(&self, id: &str) -> Result<Record, Error> {
        let record = self.store.load(key::<C>(id)).await.map_err(failed)?;
        record.ok_or_else(|| Error::UnknownConversation { id: id.to_owned() })
    }

    pub(super) async fn apply(
        self: &Arc<Self>,
        id: &str,
        change: &Change,
    ) -> Result<Disposition, Error> {
        let _turn = self.locks.1[self.locks.0.hash_one(id) as usize % LOCKS].lock().await;
        loop {
            if let Some(disposition) = self.try_apply(id, change).await? {
                return Ok(disposition);
            }
            if let Change::Create(_) = change {
                return Err(Error::ConversationExists { id: id.to_owned() });
            }
        }
    }

    /// Gives nothing if another writer came first.
    async fn try_apply(
        self: &Arc<Self>,
        id: &str,
        change: &Change,
    ) -> Result<Option<Disposition>, Error> {
        let record = if let Change::Create(_) = change { None } else { Some(self.load(id).await?) };
        let (mut header, checkpoint) =
            record.as_ref().map(Header::read).transpose()?.unwrap_or_default();
        let (now, expected) = (SystemTime::now(), record.as_ref().map(|record| record.version));
        let commit = |header: &Header, checkpoint: &[u8]| Commit {
            key: key::<C>(id),
            expected,
            record: header.write(checkpoint),
            wake_at: header.wake_at(),
            states: None,
            entries: Vec::new(),
            receipt: None,
        };
        let (input, message_id) = match change {
            Change::Complete(claim, _) | Change::Renew(claim)
                if header.incarnation != claim.incarnation
                    || header.lease(claim.effect).is_none() =>
            {
                return Ok(Some(Disposition::Ignored));
            }
            Change::Renew(claim) => {
                if let Some(until) = header.lease(claim.effect) {
                    *until = now + self.settings.lease;
                }
                let is_stored =
                    self.store.commit(commit(&header, checkpoint)).await.map_err(failed)?;
                return Ok(is_stored.then_some(Disposition::Taken));
            }
            Change::Wake if header.wake_at().is_none_or(|time| time > now) => {
                return Ok(Some(Disposition::Ignored));
            }
            Change::Wake => (&Input::Tick, None),
            Change::Create(input) | Change::Complete(_, input) => (input, None),
            Change::Send(input, message_id) => (input, message_id.clone()),
        };
        // A receipt that is committed after this look makes the commit below fail.
        if let Some(message_id) = message_id.clone()
            && let Some(first) =
                self.store.receipt(key::<C>(id), message_id).await.map_err(failed)?
        {
            return Ok(Some(first));
        }

        let mut turn = turn::take(&self.agent, checkpoint, now, input, |_| Ok(()))?;
        if let Input::Start { incarnation, .. } = input {
            header.incarnation.clone_from(incarnation);
        }
        let claimed = self.record_turn(&mut header, &mut turn, now);
        let commit = Commit {
            states: Some(std::mem::take(&mut turn.states)),
            entries: std::mem::take(&mut turn.entries),
            receipt: message_id.zip(turn.result.clone().ok()),
            ..commit(&header, turn.checkpoint.as_bytes())
        };
        if !self.store.commit(commit).await.map_err(failed)? {
            return Ok(None);
        }
        for effect in claimed {
            self.run(
                id,
                Claim { incarnation: header.incarnation.clone(), effect: effect.id.0 },
                effect.kind,
            );
        }
        turn::publish(&self.agent, &turn);
        turn.errors.iter().for_each(|error| (self.settings.on_error)(Some(id), error));
        self.committed.notify_waiters();
        turn.result.map(Some)
    }

    /// Brings `header` up to `turn`, and gives the effects that no living process is running.
    fn record_turn(&self, header: &mut Header, turn: &mut Turn, now: SystemTime) -> Vec<Effect> {
        for entry in &mut turn.entries {
            header.entries += 1;
            entry.number = header.entries;
        }
        header.deadline = turn.deadline;
        header.leases.retain(|(effect, until)| {
            *until > now && turn.effects.iter().any(|pending| pending.id.0 == *effect)
        });
        let claimed: Vec<_> =
            turn.effects.drain(..).filter(|effect| header.lease(effect.id.0).is_none()).collect();
        header.leases.extend(claimed.iter().map(|effect| (effect.id.0, now + self.settings.lease)));
        claimed
    }

    fn running(&self) -> MutexGuard<'_, HashSet<Claim>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn missing_answers(&self) -> MutexGuard<'_, HashMap<String, Error>> {
        self.missing_answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(self: &Arc<Self>, id: &str, claim: Claim, call: EffectKind) {
        // Its lease can run out while it is still running here, if the store has been out of reach.
        if !self.running().insert(claim.clone()) {
            return;
        }
        let (this, id) = (Arc::clone(self), id.to_owned());
        tokio::spawn(async move {
            this.see_through(&id, &claim, call).await;
            this.running().remove(&claim);
        });
    }

    async fn see_through(self: &Arc<Self>, id: &str, claim: &Claim, call: EffectKind) {
        let (renewal, pause) = (Change::Renew(claim.clone()), self.settings.lease / 3);
        let mut work = pin!(self.agent.services.perform(call, &self.agent.services.span(id)));
        let outcome = loop {
            match timeout(pause, &mut work).await {
                Ok(outcome) => {
                    if let Some(error) = missing_answer(&outcome) {
                        self.missing_answers().entry(id.to_owned()).or_insert(error);
                    }
                    break SavedOutcome::from(&outcome);
                }
                Err(_) => match self.apply(id, &renewal).await {
                    Ok(Disposition::Ignored) | Err(Error::UnknownConversation { .. }) => return,
                    Ok(_) => {}
                    Err(error) => (self.settings.on_error)(Some(id), &error),
                },
            }
        };
        // The result is held until it is stored, so that a full disk does not cost a second call.
        let completion =
            Change::Complete(claim.clone(), Input::Outcome { effect: claim.effect, outcome });
        loop {
            match self.apply(id, &completion).await {
                Ok(_) | Err(Error::UnknownConversation { .. }) => return,
                Err(error @ Error::Store(_)) => (self.settings.on_error)(Some(id), &error),
                Err(error) => return (self.settings.on_error)(Some(id), &error),
            }
            sleep(pause.min(Duration::from_secs(1))).await;
        }
    }

    /// Wakes the conversations whose timer is due or whose lease has run out, while the driver lives.
    async fn watch(driver: Weak<Self>) {
        let mut failures = HashMap::new();
        while let Some(this) = driver.upgrade() {
            failures.retain(|_, failed_at: &mut Instant| failed_at.elapsed() < this.settings.lease);
            if let Err(error) = this.wake_due(&mut failures).await {
                (this.settings.on_error)(None, &error);
            }
            let interval = this.settings.poll_interval;
            drop(this);
            sleep(interval).await;
        }
    }

    /// Passes over recent `failures`, such as conversations that only another release can carry on.
    async fn wake_due(
        self: &Arc<Self>,
        failures: &mut HashMap<String, Instant>,
    ) -> Result<(), Error> {
        let (filter, mut after) = (Filter::Due(SystemTime::now()), None);
        loop {
            let query =
                Query { chart: C::TABLES.name, filter: filter.clone(), after, limit: WAKE_BATCH };
            let ids = self.store.list(query).await.map_err(failed)?;
            let due = ids.iter().filter(|id| !failures.contains_key(*id));
            for (id, result) in
                join_all(due.map(|id| async move { (id, self.apply(id, &Change::Wake).await) }))
                    .await
            {
                if let Err(error) = result {
                    (self.settings.on_error)(Some(id), &error);
                    failures.insert(id.clone(), Instant::now());
                }
            }
            if ids.len() < WAKE_BATCH as usize {
                return Ok(());
            }
            after = ids.last().cloned();
        }
    }
}
