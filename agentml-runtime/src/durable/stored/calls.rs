//! Making the calls that this process has leased, renewing those leases, and recording the results.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::driver::{Change, Driver, Phase};
use super::record::Head;
use crate::chart::Chart;
use crate::durable::Amendment;
use crate::durable::turn::{Held, SavedOutcome, lasting_key};
use crate::error::Error;
use crate::protocol::{EffectKind, Outcome};
use crate::services::{Readers, lock, missing_answer};

/// An effect of one incarnation of a conversation.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub(super) incarnation: String,
    pub(super) effect: u64,
}

/// A conversation that has calls running here.
pub(super) struct Running {
    /// Each with what tells it that it is no longer wanted.
    claims: HashMap<Claim, Arc<Notify>>,
    /// As this process last saw it, so that a renewal need not read the conversation either.
    head: Head,
}

impl<C: Chart> Driver<C> {
    pub(super) fn remember_head(&self, id: &str, head: Head) {
        if let Some(running) = lock(&self.running).get_mut(id) {
            running.head = head;
        }
    }

    /// Ends the calls that `head` no longer leases, so that a model which was interrupted writes no more.
    pub(super) fn stop_unwanted(&self, id: &str, head: &Head) {
        for (claim, unwanted) in lock(&self.running).get(id).into_iter().flat_map(|own| &own.claims)
        {
            if head.header.leases.iter().all(|(effect, _)| *effect != claim.effect) {
                unwanted.notify_one();
            }
        }
    }

    pub(super) fn run(
        self: &Arc<Self>,
        id: &str,
        head: &Head,
        claim: Claim,
        call: EffectKind,
        is_overdue: bool,
    ) {
        let fresh = || Running { claims: HashMap::new(), head: head.clone() };
        // Its lease can run out while it is still running here, if the store has been out of reach.
        let unwanted = match lock(&self.running)
            .entry(id.to_owned())
            .or_insert_with(fresh)
            .claims
            .entry(claim.clone())
        {
            Entry::Occupied(_) => return,
            Entry::Vacant(place) => Arc::clone(place.insert(Arc::default())),
        };
        let (this, id, task) = (Arc::clone(self), id.to_owned(), self.tasks.subscribe());
        let start = is_overdue.then(|| self.pace.reserve());
        let readers = self.watchers.readers(&id, head.header.entries);
        tokio::spawn(async move {
            let outcome = tokio::select! {
                biased;
                () = unwanted.notified() => None,
                outcome = this.see_through(&id, &claim, call, readers, start) => outcome,
            };
            if let Some(outcome) = outcome {
                this.record(&id, &claim, &outcome).await;
            }
            let mut running = lock(&this.running);
            if running
                .get_mut(&id)
                .is_some_and(|own| own.claims.remove(&claim).is_some() && own.claims.is_empty())
            {
                running.remove(&id);
            }
            drop(task);
        });
    }

    /// Gives nothing if the call is no longer this process's to make.
    async fn see_through(
        &self,
        id: &str,
        claim: &Claim,
        call: EffectKind,
        readers: Readers,
        start: Option<Instant>,
    ) -> Option<Outcome> {
        let mut lease = Box::pin(self.keep_lease(id, claim));
        if let Some(start) = start {
            tokio::select! {
                () = sleep_until(start) => {}
                () = self.reaches(Phase::Draining) => {
                    drop(lease);
                    return self.give_up(id, claim).await;
                }
                () = &mut lease => return None,
            }
        }
        let runs_to_its_end = lasting_key(&call).is_some();
        let mut work =
            self.agent.services.perform(call, &self.agent.services.span(id), Some(readers));
        tokio::select! {
            outcome = &mut work => return Some(outcome),
            () = self.reaches(Phase::Stopped) => {}
            () = &mut lease => return None,
        }
        drop(lease);
        if !runs_to_its_end {
            drop(work);
            return self.give_up(id, claim).await;
        }
        // Until the lease has run out, its result still saves another process from making the call again.
        tokio::time::timeout(self.settings.lease, work).await.ok()
    }

    /// Ends a lease early. If that fails, it runs out by itself.
    async fn give_up(&self, id: &str, claim: &Claim) -> Option<Outcome> {
        _ = self.renew(id, claim, Duration::ZERO).await;
        None
    }

    /// Returns once the effect is no longer wanted.
    async fn keep_lease(&self, id: &str, claim: &Claim) {
        let mut pause = self.settings.lease / 3;
        loop {
            sleep(pause).await;
            pause = match self.renew(id, claim, self.settings.lease).await {
                Ok(true) => self.settings.lease / 3,
                Ok(false) | Err(Error::UnknownConversation { .. }) => return,
                Err(error) => {
                    self.note_trouble(id, &error);
                    self.pause_after_failure()
                }
            };
        }
    }

    fn pause_after_failure(&self) -> Duration {
        (self.settings.lease / 3).min(Duration::from_secs(1))
    }

    /// Says whether the effect is still wanted.
    async fn renew(&self, id: &str, claim: &Claim, lease: Duration) -> Result<bool, Error> {
        let _lock = self.locks.acquire(id).await;
        let mut known = lock(&self.running).get(id).map(|running| running.head.clone());
        loop {
            let (mut head, record) = match known.take() {
                Some(head) => (head, None),
                None => self.access.load(id).await.map(|(head, record)| (head, Some(record)))?,
            };
            let is_same = head.header.incarnation == claim.incarnation;
            let Some(until) = head.header.lease(claim.effect).filter(|_| is_same) else {
                return Ok(false);
            };
            *until = self.now() + lease;
            match (head.rewritten(), record) {
                (Some(line), _) => {
                    let expected = std::mem::replace(&mut head.version, line.version);
                    let amendment = Amendment::new(
                        self.access.key(id),
                        expected,
                        line,
                        head.header.wake_at(),
                        self.now(),
                    );
                    if self.access.ask(|store| store.amend(amendment)).await? {
                        self.recent.take(id);
                        self.remember_head(id, head);
                        return Ok(true);
                    }
                }
                // Its writer left no room in the line.
                (None, Some(record)) => {
                    let (written, whole) = head.header.clone().write(head.checkpoint(&record));
                    let commit = self.plain_commit(id, Some(head.version), &written, whole);
                    if self.commit(id, written, commit).await? {
                        return Ok(true);
                    }
                }
                (None, None) => {}
            }
        }
    }

    /// Keeps trying while the store fails, so that a full disk does not cost a second call.
    async fn record(self: &Arc<Self>, id: &str, claim: &Claim, outcome: &Outcome) {
        if let Some(error) = missing_answer(outcome) {
            lock(&self.missing_answers).entry(id.to_owned()).or_insert(error);
        }
        let result = Held { effect: claim.effect, outcome: SavedOutcome::from(outcome) };
        let completion = Change::Complete(claim.incarnation.clone(), result);
        loop {
            match self.apply(id, &completion).await {
                Ok(_) | Err(Error::UnknownConversation { .. }) => return,
                Err(error @ Error::Store(_)) if self.phase() != Phase::Stopped => {
                    self.note_trouble(id, &error)
                }
                Err(error) => return self.report(Some(id), &error),
            }
            sleep(self.pause_after_failure()).await;
        }
    }
}
