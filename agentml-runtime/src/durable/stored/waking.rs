//! Waking the conversations whose timer is due or whose lease has run out.
//!
//! There are two lanes. One takes only what has fallen due since it last looked, so that no backlog stands
//! in front of a timer. The other works through all the rest.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::access::PAGE;
use super::driver::{Change, Driver, Phase, QUICK_POLL};
use crate::chart::Chart;
use crate::durable::Filter;
use crate::error::Error;
use crate::protocol::Disposition;
use crate::services::lock;

/// How many conversations of the backlog are woken at once.
const BACKLOG_AT_ONCE: usize = 64;
/// No more of the backlog is woken while overdue calls have this long to wait for their start.
const LONGEST_QUEUE: Duration = Duration::from_millis(500);
/// Timers that fall due close together are looked for together.
const LEAST_PAUSE: Duration = Duration::from_millis(20);
/// Listing the backlog again and again takes at most one part in this many of the time.
const LISTING_SHARE: u32 = 20;

impl<C: Chart> Driver<C> {
    pub(super) fn start_waking(self: &Arc<Self>) {
        let this = Arc::clone(self);
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = this.reaches(Phase::Draining) => {}
                () = this.serve_newly_due() => {}
                () = this.serve_backlog() => {}
            }
        });
    }

    async fn serve_newly_due(self: &Arc<Self>) {
        let room = Arc::new(Semaphore::new(PAGE));
        loop {
            self.until_next_look().await;
            // A store may round to the millisecond, and would then list what is not due yet.
            let until = self.now() - Duration::from_millis(1);
            let since = std::mem::replace(&mut lock(&self.agenda).asked_until, until);
            // After a step back of the clock, the backlog has whatever is missed here.
            let page = self.access.pages(Filter::Due(until), Some(since)).next().await;
            self.note_outage(page.as_ref().err());
            let missed = {
                let mut agenda = lock(&self.agenda);
                agenda.asked_until = if page.is_ok() { until } else { since };
                std::mem::take(&mut agenda.missed)
            };
            if page.as_ref().is_ok_and(|ids| ids.as_ref().is_some_and(|ids| ids.len() >= PAGE)) {
                self.alarm.backlog.notify_one();
            }
            for id in page.into_iter().flatten().flatten().chain(missed) {
                // What finds no room is part of the backlog.
                if let Ok(permit) = Arc::clone(&room).try_acquire_owned()
                    && lock(&self.agenda).begin(&id, true)
                {
                    self.wake(id, permit, true);
                } else {
                    self.alarm.backlog.notify_one();
                }
            }
        }
    }

    async fn until_next_look(&self) {
        if !self.is_notified {
            return sleep(self.poll_interval).await;
        }
        let asked_until = lock(&self.agenda).asked_until;
        let next = self.access.ask(|store| store.next_due(self.access.chart, asked_until)).await;
        self.alarm.bring_forward(next.unwrap_or_else(|_| Some(self.now() + QUICK_POLL)));
        sleep(LEAST_PAUSE.min(self.poll_interval)).await;
        let due = self.alarm.wait(|| self.now(), self.poll_interval).await;
        if due.is_some_and(|due| due <= asked_until) {
            self.alarm.backlog.notify_one();
        }
    }

    async fn serve_backlog(self: &Arc<Self>) {
        let room = Arc::new(Semaphore::new(BACKLOG_AT_ONCE));
        loop {
            let (start, mut listing) = (Instant::now(), Duration::ZERO);
            let was_empty = self.pass_over_backlog(&room, &mut listing).await;
            match &was_empty {
                Ok(_) => lock(&self.agenda).forget_unseen(start),
                Err(error) => self.note_outage(Some(error)),
            }
            let pause = (listing * LISTING_SHARE).min(Duration::from_secs(10));
            let quick = if self.is_notified {
                self.poll_interval.min(QUICK_POLL)
            } else {
                self.poll_interval
            };
            sleep(quick.max(pause)).await;
            if self.is_notified && was_empty == Ok(true) {
                _ = timeout(self.poll_interval - quick, self.alarm.backlog.notified()).await;
            }
        }
    }

    /// A large backlog is taken newest first, since those that nothing can move stay in it, and so are its oldest.
    /// It says whether there was none.
    async fn pass_over_backlog(
        self: &Arc<Self>,
        room: &Arc<Semaphore>,
        listing: &mut Duration,
    ) -> Result<bool, Error> {
        let now = self.now();
        let first = self.access.pages(Filter::Due(now), None).next().await?.unwrap_or_default();
        if first.len() < PAGE {
            let is_empty = first.is_empty();
            self.wake_in_turn(first, room).await;
            return Ok(is_empty);
        }
        let ages = (0..8).map(|power| Duration::from_secs(8_u64.pow(power)));
        let mut until = now;
        for since in ages.map(|age| now.checked_sub(age)).chain([None::<SystemTime>]) {
            let mut pages = self.access.pages(Filter::Due(until), since);
            loop {
                let asked = Instant::now();
                let Some(ids) = pages.next().await? else { break };
                *listing += asked.elapsed();
                self.wake_in_turn(ids, room).await;
            }
            until = since.unwrap_or(until);
        }
        Ok(false)
    }

    async fn wake_in_turn(self: &Arc<Self>, ids: Vec<String>, room: &Arc<Semaphore>) {
        for id in ids {
            let wait = self.pace.backlog().saturating_sub(LONGEST_QUEUE);
            if !wait.is_zero() {
                sleep(wait).await;
            }
            if let Ok(permit) = Arc::clone(room).acquire_owned().await
                && lock(&self.agenda).begin(&id, false)
            {
                self.wake(id, permit, false);
            }
        }
    }

    fn wake(self: &Arc<Self>, id: String, permit: OwnedSemaphorePermit, is_newly_due: bool) {
        let (this, task) = (Arc::clone(self), self.tasks.subscribe());
        tokio::spawn(async move {
            match this.apply(&id, &Change::Wake).await {
                Ok(Disposition::Queued) => _ = lock(&this.agenda).note_trouble(&id, None),
                Ok(_) | Err(Error::UnknownConversation { .. }) => {}
                Err(error) => {
                    this.note_trouble(&id, &error);
                    this.alarm.backlog.notify_one();
                    if is_newly_due && matches!(error, Error::Store(_)) {
                        lock(&this.agenda).missed.insert(id.clone());
                    }
                }
            }
            lock(&this.agenda).finish(&id);
            drop((permit, task));
        });
    }

    fn note_outage(&self, error: Option<&Error>) {
        let is_new = lock(&self.agenda).note_outage(error);
        if let Some(error) = error.filter(|_| is_new) {
            self.report(None, error);
        }
    }
}
