//! The internal and the external queue, and the limits that keep a chart from filling them for ever.

use super::{ChatChoice, Choice, ToolEnding, Work, Worker};
use crate::chart::envelope::{Envelope, Parcel, Source};
use crate::chart::set::States;
use crate::error::Error;
use crate::protocol::{Disposition, EffectId, Outcome};
use crate::value::js::{Eval, Fault};

/// How many events may wait for a conversation that cannot take them yet.
pub(crate) const MAX_QUEUED_EVENTS: usize = 10_000;
/// How many events, delayed or not, a chart may have sent without their having been taken.
const MAX_OWN_EVENTS: usize = 100_000;
/// A chart that does not settle is blamed on the states that it was in during this many last steps.
const BLAMED_STEPS: u32 = 256;

pub(super) enum Queued {
    Event(Envelope),
    /// Becomes an event when its turn comes, if its state is still active by then.
    Outcome(EffectId, Box<Outcome>),
    /// The time is up for the invocation or the approval with this serial number.
    Alarm(u64),
}

/// What has come to the front of the external queue, for the engine to take.
pub(crate) enum Arrival {
    Event(Envelope),
    /// A model's event, which goes back to the model unless the chart takes it.
    Choice(Envelope, Choice),
    /// The same, from a chat.
    ChatChoice(Envelope, ChatChoice),
    ToolResult(Envelope, ToolEnding),
    /// The error that ends a decision, or a chat's own event. No child or `<finalize>` hears of it.
    Internal(Envelope),
    /// A result that makes no event of its own.
    Nothing,
}

impl Work {
    #[inline]
    pub(crate) fn has_queued(&self) -> bool {
        !self.internal.is_empty() || !self.external.is_empty()
    }

    #[inline]
    pub(crate) fn internal_len(&self) -> usize {
        self.internal.len()
    }

    pub(crate) fn truncate_internal(&mut self, length: usize) {
        self.internal.truncate(length);
    }

    pub(crate) fn pop_internal(&mut self) -> Option<Envelope> {
        self.internal.pop_front()
    }

    /// Keeps an event from the host that the chart cannot take yet.
    pub(crate) fn hold(&mut self, envelope: Envelope) -> Result<Disposition, Error> {
        if self.is_done() {
            return Ok(Disposition::Ignored);
        }
        if self.external.len() >= MAX_QUEUED_EVENTS {
            return Err(Error::QueueFull { limit: MAX_QUEUED_EVENTS });
        }
        self.external.push_back(Queued::Event(envelope));
        Ok(Disposition::Queued)
    }

    pub(super) fn enqueue(&mut self, envelope: Envelope) {
        if !self.is_done() {
            self.external.push_back(Queued::Event(envelope));
        }
    }

    pub(super) fn enqueue_parcel(&mut self, parcel: Parcel) {
        let admitted = Envelope::from_parcel(self.tables, parcel);
        self.enqueue(admitted.unwrap_or_else(|error| self.refusal(&error)));
    }

    pub(super) fn check_room_for_event(&self) -> Eval<()> {
        let to_parent = self.parent.as_ref().map_or(0, |parent| parent.outbox.len());
        if self.internal.len() + self.external.len() + self.timers.len() + to_parent
            < MAX_OWN_EVENTS
        {
            return Ok(());
        }
        Err(Fault::new(format!("{MAX_OWN_EVENTS} events and timers are waiting already")))
    }
}

impl Worker<'_> {
    /// Runs the children, and then gives what is next in the external queue, if the chart can take it.
    pub(crate) fn next_arrival(&mut self, blamed: &mut States) -> Result<Option<Arrival>, Error> {
        self.end_saying();
        loop {
            self.run_children()?;
            self.work.collect_incidents(self.world);
            if !self.work.is_running() {
                return Ok(None);
            }
            #[cfg(feature = "testing")]
            if !self.work.external.is_empty() && self.world.must_pause() {
                return Ok(None);
            }
            match self.work.external.pop_front() {
                None => match self.advance_activities()? {
                    Some(Arrival::Nothing) => {}
                    Some(arrival) => return self.spend_step(blamed).map(|()| Some(arrival)),
                    None if self.work.parent.is_none() && self.world.take_news_for_children() => {}
                    None => return Ok(None),
                },
                Some(Queued::Alarm(serial)) if self.work.invocation(serial).is_some() => {
                    return Ok(Some(self.wake_invocation(serial)));
                }
                Some(Queued::Alarm(serial)) => self.expire_approval(serial),
                Some(Queued::Event(envelope)) if self.work.is_from_replaced_child(&envelope) => {}
                Some(Queued::Event(envelope)) if let Err(error) = self.screen(&envelope) => {
                    // A child hears the answers to its siblings too.
                    if self.work.parent.is_none() {
                        self.work.report(error, self.world);
                    }
                }
                Some(Queued::Event(envelope)) => {
                    if envelope.source == Source::Host {
                        self.world.refill();
                    }
                    self.spend_step(blamed)?;
                    return Ok(Some(Arrival::Event(envelope)));
                }
                Some(Queued::Outcome(id, outcome)) => {
                    return Ok(Some(self.take_queued(id, *outcome)));
                }
            }
        }
    }

    /// Does what waits for the chart to have no event left. It gives nothing if nothing was due.
    fn advance_activities(&mut self) -> Result<Option<Arrival>, Error> {
        match self.advance_batches()? {
            None => self.advance_chats(),
            arrival => Ok(arrival),
        }
    }

    /// Counts a step against the limit. Past it, the chart's own events are dropped, and the error names
    /// the states that have been gathered in `blamed`.
    pub(crate) fn spend_step(&mut self, blamed: &mut States) -> Result<(), Error> {
        let tables = self.work.tables;
        if self.world.steps_left < BLAMED_STEPS {
            let active = self.scope.active().into_iter();
            blamed.extend(active.filter(|&state| tables.state(state).is_leaf()));
        }
        if let Some(left) = self.world.steps_left.checked_sub(1) {
            self.world.steps_left = left;
            return Ok(());
        }
        self.work.internal.clear();
        self.work.external.retain(|queued| match queued {
            Queued::Event(envelope) => envelope.source == Source::Host,
            Queued::Outcome(..) | Queued::Alarm(_) => true,
        });
        self.break_off_macrostep();
        let states = blamed.iter().map(|&state| tables.state(state).id).collect();
        Err(Error::Unsettled { limit: self.world.step_limit, states })
    }

    /// Ends a macrostep that the engine will not bring to its end.
    pub(super) fn break_off_macrostep(&mut self) {
        if let Some(journal) = &mut self.work.journal {
            journal.close_step();
        }
        self.scope.set_event(None);
    }
}
