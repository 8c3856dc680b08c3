//! A root chart with what it shares with its children: all of a `Machine` that needs none of its types.

use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

use super::incidents::late_call;
use super::raise::Holdings;
use super::{Actor, Journal, Limits, Record, World, persist};
use crate::checkpoint::{self, format::Left};
use crate::error::Error;
use crate::protocol::{Approval, EffectId, Outcome, Snapshot, Turn, usage_of};
use crate::value::js::Value;
use crate::value::payload;

/// The clock stops here, in the year 9999, which every platform's `SystemTime` can hold.
const END_OF_TIME: Duration = Duration::from_secs(253_402_300_799);

/// A machine holds one with its own engine as the root, and lends it out with that type erased.
pub(crate) struct Conversation<A: ?Sized = dyn Actor> {
    pub(crate) world: World,
    pub(crate) root: A,
}

/// How a conversation is to be started or restored.
pub(crate) struct Settings {
    pub(crate) id: String,
    pub(crate) now: SystemTime,
    pub(crate) limits: Limits,
    pub(crate) record_steps: bool,
    /// Whether a driver passes updates on to front ends.
    pub(crate) is_watched: bool,
    pub(crate) is_audited: bool,
    pub(crate) http_location: Option<String>,
    /// Tells a stored conversation from an earlier one of the same id.
    pub(crate) incarnation: Option<String>,
}

impl Settings {
    pub(crate) fn new(id: String) -> Self {
        Self {
            id,
            now: SystemTime::UNIX_EPOCH,
            limits: Limits::default(),
            record_steps: false,
            is_watched: false,
            is_audited: false,
            http_location: None,
            incarnation: None,
        }
    }
}

impl Conversation {
    /// Starts a new conversation with `data`, which is a serialised `Init`.
    pub(crate) fn start(&mut self, settings: Settings, mut data: Json) -> Result<(), Error> {
        payload::normalize(&mut data).map_err(|reason| Error::InvalidData { reason })?;
        let now = settings.now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.root.system_mut().begin(settings.id.into(), now.min(END_OF_TIME));
        if let Some(location) = &settings.http_location {
            self.root.system_mut().set_http_location(location);
        }
        self.world.set_limits(settings.limits);
        if settings.incarnation.is_some() {
            self.world.ledger().incarnation = settings.incarnation;
        }
        self.root.work_mut().journal = settings.record_steps.then(Box::<Journal>::default);
        self.watch(settings.is_watched, settings.is_audited);
        let mut worker = self.root.worker(&mut self.world);
        worker.preset(&Value::from(&data))?;
        worker.name_conversation();
        self.root.start(&mut self.world)
    }

    /// Makes this conversation, which has not been started, the one in `checkpoint`.
    pub(crate) fn restore(
        &mut self,
        settings: Settings,
        mut saved: checkpoint::format::Conversation,
    ) -> Result<(), Error> {
        saved.now = saved.now.min(END_OF_TIME);
        saved.http_location = settings.http_location.or(saved.http_location);
        self.root.work_mut().journal = settings.record_steps.then(Box::<Journal>::default);
        persist::restore(self.root.worker(&mut self.world), saved)?;
        self.world.set_limits(settings.limits);
        self.watch(settings.is_watched, settings.is_audited);
        Ok(())
    }

    fn watch(&mut self, is_watched: bool, is_audited: bool) {
        if is_audited {
            self.world.ledger().audit.get_or_insert_default();
        }
        if is_watched && self.root.work().tables.has_chats {
            self.world.ledger().is_watched = true;
        }
    }

    pub(crate) fn checkpoint(&self) -> Result<String, Error> {
        Ok(checkpoint::write(&self.save()?))
    }

    pub(crate) fn save(&self) -> Result<checkpoint::format::Conversation, Error> {
        persist::save(self.root.view(&self.world))
    }

    /// Takes an event from the host, or hears that one was refused.
    #[cfg(feature = "session")]
    pub(crate) fn submit(
        &mut self,
        admitted: Result<crate::chart::envelope::Envelope, Error>,
    ) -> Result<crate::protocol::Disposition, Error> {
        self.world.take_input();
        match admitted {
            Ok(envelope) => self.root.take(envelope, &mut self.world),
            Err(error) => Err(self.refuse(error)),
        }
    }

    /// Tells a state that asked to know that the host's event was refused, and gives the error for the host.
    #[cold]
    pub(crate) fn refuse(&mut self, error: Error) -> Error {
        if self.root.worker(&mut self.world).notice_refusal(&error)
            && let Err(unsettled) = self.root.drain(&mut self.world)
        {
            return unsettled;
        }
        error
    }

    pub(crate) fn complete(&mut self, id: EffectId, mut outcome: Outcome) -> Result<(), Error> {
        let Self { world, root } = self;
        // A reply that comes too late was still paid for.
        if let Outcome::Model(result) = &outcome {
            world.ledger().account.usage += usage_of(result);
            if let Some(journal) = &mut root.work_mut().journal {
                journal.usage += usage_of(result);
            }
        }
        world.refill();
        let is_failure = matches!(outcome, Outcome::Host(Err(_)));
        let holdings = if is_failure { Holdings::of(root, world) } else { None };
        let mut chart = match world.calls().waiter(id) {
            Some(waiter) if !waiter.purpose.expects(&outcome) => return Err(Error::WrongOutcome),
            Some(waiter) => root.descendant(&waiter.chart),
            None => None,
        };
        if let (Some(chart), Some(holdings), Outcome::Host(Err(error))) =
            (&mut chart, &holdings, &mut outcome)
        {
            chart.worker(world).mask_host_error(id, holdings, error);
        }
        let (left, is_awaited) = (world.calls().left(id).cloned(), chart.is_some());
        let call = world.strike_off(id);
        if call.as_ref().is_some_and(|call| call.listens()) && !is_failure {
            // A line of standard input is as much a person's as an event is.
            world.take_input();
        }
        let late = match (call, &outcome, &mut chart) {
            (Some(call), Outcome::Host(Err(_)), Some(chart)) => {
                chart.worker(world).keep_failed_invocation(id, call);
                None
            }
            (Some(call), Outcome::Host(result), _) if !is_awaited => Some(match left {
                // Another chart's private value may be quoted too.
                Some(left) => Left { shows_error: left.shows_error && holdings.is_none(), ..left }
                    .late(call.call.idempotency_key().into(), result),
                None => late_call(&call, result),
            }),
            _ => None,
        };
        if let Some(chart) = chart
            && chart.worker(world).receive(id, outcome)
        {
            chart.resume(world)?;
        }
        if let Some(late) = late {
            root.worker(world).note(late);
        }
        root.drain(world)?;
        root.worker(world).end_if_over();
        Ok(())
    }

    /// Moves the clock on, stopping at each timer on the way.
    pub(crate) fn advance(&mut self, by: Duration) -> Result<(), Error> {
        let until = self.root.system().now.saturating_add(by).min(END_OF_TIME);
        self.fire_timers(until)?;
        self.root.set_now(until);
        Ok(())
    }

    /// Sets the clock to the present, unless it is later than that, and fires no timer.
    #[cfg(feature = "session")]
    pub(crate) fn set_clock(&mut self, present: SystemTime) {
        let present = present.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.root.set_now(present.clamp(self.root.system().now, END_OF_TIME));
    }

    /// Fires the timers that are overdue. One that is set meanwhile counts from the present, so a timer that
    /// sets itself again does not fire for each period that was missed.
    #[cfg(feature = "session")]
    pub(crate) fn catch_up(&mut self, present: SystemTime) -> Result<(), Error> {
        self.set_clock(present);
        self.fire_timers(self.root.system().now)
    }

    fn fire_timers(&mut self, until: Duration) -> Result<(), Error> {
        let Self { world, root } = self;
        while let Some(deadline) = root.work().next_deadline().filter(|(due, _)| *due <= until) {
            root.set_now(deadline.0.max(root.system().now));
            root.work_mut().fire(deadline);
            world.take_input();
            root.drain(world)?;
        }
        Ok(())
    }

    /// Whether a chart waits for this effect's result.
    #[cfg(feature = "session")]
    pub(crate) fn awaits(&self, id: EffectId) -> bool {
        self.world.calls().waiter(id).is_some()
    }

    /// Whether the result of this effect goes to a chat, which can go on without it.
    #[cfg(feature = "session")]
    pub(crate) fn is_for_tool(&mut self, id: EffectId) -> bool {
        let Some(waiter) = self.world.calls().waiter(id) else { return false };
        self.root.descendant(&waiter.chart).is_some_and(|chart| {
            let mut invocations = chart.work().invocations.iter();
            invocations.any(|own| {
                own.owner == super::invoke::Owner::Tool && waiter.purpose.is_invocation(own.serial)
            })
        })
    }

    pub(crate) fn poll_step(&mut self) -> Option<Record> {
        self.root.work_mut().journal.as_mut()?.poll_step()
    }

    pub(crate) fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.root.system().now
    }

    pub(crate) fn next_deadline(&self) -> Option<SystemTime> {
        let (due, _) = self.root.work().next_deadline().filter(|(due, _)| *due <= END_OF_TIME)?;
        Some(SystemTime::UNIX_EPOCH + due)
    }

    /// The ids of the root's active states, in document order.
    #[cfg(feature = "session")]
    pub(crate) fn active_ids(&self) -> Vec<&'static str> {
        self.root.view(&self.world).active_ids()
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let view = self.root.view(&self.world);
        view.snapshot(&view.all_offers(), None)
    }

    pub(crate) fn transcript(&self, chat: &str) -> Vec<&Turn> {
        self.root.work().transcript(chat).map(|own| own.turns().collect()).unwrap_or_default()
    }

    pub(crate) fn approvals(&self) -> Vec<Approval> {
        let mut approvals: Vec<_> = self.root.work().approvals().into_iter().cloned().collect();
        approvals.sort_by_key(|approval| approval.since);
        approvals
    }
}
