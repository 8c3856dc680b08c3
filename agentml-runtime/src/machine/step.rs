//! What a driver is told of each event that a chart takes.

use std::borrow::Cow;
use std::fmt;
use std::time::SystemTime;

use crate::chart::Chart;
use crate::chart::envelope::downcast;
use crate::chart::table::StateId;
use crate::protocol::Usage;
use crate::work::Record;

/// One event that was taken, with the states left and entered up to the next event.
pub struct Step<C: Chart> {
    event: C::Event,
    name: String,
    sender: Cow<'static, str>,
    time: SystemTime,
    exited: Vec<C::State>,
    entered: Vec<C::State>,
    usage: Usage,
}

impl<C: Chart> Step<C> {
    pub(crate) fn of(record: Record) -> Self {
        let typed = |ids: &[StateId]| {
            let mut states = Vec::with_capacity(ids.len());
            for &id in ids {
                states.push(C::CODE.state(id));
            }
            states
        };
        Self {
            event: downcast(record.event),
            name: record.name,
            sender: record.sender,
            time: record.time,
            exited: typed(&record.exited),
            entered: typed(&record.entered),
            usage: record.usage,
        }
    }

    /// The event.
    pub fn event(&self) -> &C::Event {
        &self.event
    }

    /// The event, by value.
    pub fn into_event(self) -> C::Event {
        self.event
    }

    /// The event's whole name, which may be longer than the one that the chart knows it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Who sent the event: its role if the host sent one that has a role, and else `host`, `model`,
    /// `chart` or `platform`.
    pub fn sender(&self) -> &str {
        &self.sender
    }

    /// The time on the machine's clock when the event was taken.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The states that were left, in order.
    pub fn exited(&self) -> &[C::State] {
        &self.exited
    }

    /// The states that were entered, in order.
    pub fn entered(&self) -> &[C::State] {
        &self.entered
    }

    /// The tokens of the model calls that chose this event, repairs included, plus those of any content
    /// generated before the next event. Children's calls count too.
    pub fn usage(&self) -> Usage {
        self.usage
    }
}

impl<C: Chart> Clone for Step<C> {
    fn clone(&self) -> Self {
        Self {
            event: self.event.clone(),
            name: self.name.clone(),
            sender: self.sender.clone(),
            time: self.time,
            exited: self.exited.clone(),
            entered: self.entered.clone(),
            usage: self.usage,
        }
    }
}

impl<C: Chart> fmt::Debug for Step<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step")
            .field("name", &self.name)
            .field("event", &self.event)
            .field("exited", &self.exited)
            .field("entered", &self.entered)
            .field("usage", &self.usage)
            .finish()
    }
}
