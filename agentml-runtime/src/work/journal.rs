//! A record of the events taken, kept only for a driver that asks for one.

use std::borrow::Cow;
#[cfg(feature = "testing")]
use std::collections::BTreeSet;
use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use super::Incident;
use crate::chart::envelope::EventView;
use crate::chart::table::{AnyEvent, StateId, TransitionId};
use crate::protocol::Usage;

/// A [`Step`](crate::Step) with its chart's types erased.
pub(crate) struct Record {
    pub(crate) event: AnyEvent,
    pub(crate) name: String,
    pub(crate) sender: Cow<'static, str>,
    pub(crate) time: SystemTime,
    pub(crate) exited: Vec<StateId>,
    pub(crate) entered: Vec<StateId>,
    pub(crate) usage: Usage,
}

#[derive(Default)]
pub(crate) struct Journal {
    /// The step of the last event, which goes on until the next one or the end of the macrostep.
    pub(super) open: Option<Record>,
    closed: VecDeque<Record>,
    /// Each with the number of steps that came before it.
    pub(crate) incidents: VecDeque<(usize, Incident)>,
    /// What has been spent since a step was last closed.
    pub(super) usage: Usage,
    /// Every state that has been entered.
    #[cfg(feature = "testing")]
    pub(crate) entered: BTreeSet<StateId>,
    /// Every transition that has been taken.
    #[cfg(feature = "testing")]
    pub(crate) taken: BTreeSet<TransitionId>,
}

impl Journal {
    /// Opens the step for `typed`, which is a copy of the event in `event`.
    pub(crate) fn open_step(&mut self, typed: AnyEvent, event: EventView<'_>, now: Duration) {
        self.open = Some(Record {
            event: typed,
            name: event.name().to_owned(),
            sender: event.sender().into(),
            time: SystemTime::UNIX_EPOCH + now,
            exited: Vec::new(),
            entered: Vec::new(),
            usage: Usage::default(),
        });
    }

    pub(crate) fn close_step(&mut self) {
        if let Some(step) = self.open.take() {
            self.closed.push_back(Record { usage: std::mem::take(&mut self.usage), ..step });
        }
    }

    pub(super) fn add_incidents(&mut self, incidents: impl Iterator<Item = Incident>) {
        let steps = self.closed.len() + usize::from(self.open.is_some());
        self.incidents.extend(incidents.map(|incident| (steps, incident)));
    }

    pub(crate) fn poll_step(&mut self) -> Option<Record> {
        self.closed.pop_front()
    }

    /// `exit` is in document order, and states are left in the reverse of that.
    #[cfg_attr(not(feature = "testing"), expect(unused_variables))]
    pub(crate) fn note_microstep(
        &mut self,
        exit: &mut dyn Iterator<Item = StateId>,
        taken: &[TransitionId],
    ) {
        #[cfg(feature = "testing")]
        self.taken.extend(taken);
        if let Some(step) = &mut self.open {
            let start = step.exited.len();
            step.exited.extend(exit);
            step.exited[start..].reverse();
        }
    }

    pub(crate) fn note_entry(&mut self, state: StateId) {
        #[cfg(feature = "testing")]
        self.entered.insert(state);
        if let Some(step) = &mut self.open {
            step.entered.push(state);
        }
    }
}
