//! A record of the events taken, kept only for a driver that asks for one.

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::time::{Duration, SystemTime};

use super::Engine;
use super::select::Selection;
use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::chart::set::{Mask, Set};
use crate::chart::table::{StateId, TransitionId};
use crate::protocol::Usage;

/// One event that was taken, with the states left and entered up to the next event.
pub struct Step<C: Chart> {
    pub(super) event: C::Event,
    pub(super) name: String,
    pub(super) sender: Cow<'static, str>,
    pub(super) time: SystemTime,
    pub(super) exited: Vec<C::State>,
    pub(super) entered: Vec<C::State>,
    pub(super) usage: Usage,
}

impl<C: Chart> Step<C> {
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

    /// The tokens spent since the step before, children's included: on choosing this event, repairs and all,
    /// and on any content that it generated.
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

pub(super) struct Journal<C: Chart> {
    pub(super) open: Option<Step<C>>,
    pub(super) closed: VecDeque<Step<C>>,
    /// What has been spent since a step was last closed.
    pub(super) usage: Usage,
    pub(super) entered: Mask<C>,
    pub(super) taken: BTreeSet<TransitionId>,
}

impl<C: Chart> Engine<C> {
    pub(crate) fn keep_journal(&mut self) {
        self.journal = Some(Box::new(Journal {
            open: None,
            closed: VecDeque::new(),
            usage: Usage::default(),
            entered: Set::EMPTY,
            taken: BTreeSet::new(),
        }));
    }

    pub(crate) fn poll_step(&mut self) -> Option<Step<C>> {
        self.journal.as_mut()?.closed.pop_front()
    }

    pub(crate) fn note_usage(&mut self, usage: Usage) {
        if let Some(journal) = &mut self.journal {
            journal.usage += usage;
        }
    }

    /// Every state that has been entered, and every transition that has been taken.
    #[cfg(feature = "testing")]
    pub(crate) fn visited(&self) -> Option<(&Mask<C>, &BTreeSet<TransitionId>)> {
        self.journal.as_ref().map(|journal| (&journal.entered, &journal.taken))
    }

    #[inline]
    pub(super) fn open_step(&mut self, selection: &Selection<C>) {
        if let (Some(journal), Some(envelope)) = (&mut self.journal, &mut self.context.event) {
            if let Some(schema) = selection.iter().find_map(|transition| transition.must_fit) {
                envelope.retype(schema);
            }
            journal.open(Some(envelope), self.context.now);
        }
    }

    #[inline]
    pub(super) fn close_step(&mut self) {
        if let Some(journal) = &mut self.journal {
            journal.open(None, self.context.now);
        }
    }

    #[inline]
    pub(super) fn note_exits(&mut self, exit: C::Set, selection: &Selection<C>) {
        if let Some(journal) = &mut self.journal {
            journal.note_exits(exit, selection.clone());
        }
    }

    #[inline]
    pub(super) fn note_entry(&mut self, state: StateId) {
        if let Some(journal) = &mut self.journal {
            journal.note_entry(state);
        }
    }
}

impl<C: Chart> Journal<C> {
    /// Closes the open step, and opens one for `envelope` if it has an event.
    #[inline(never)]
    fn open(&mut self, envelope: Option<&Envelope<C>>, now: Duration) {
        let step = envelope.and_then(|envelope| Some((envelope, envelope.event.clone()?))).map(
            |(envelope, event)| Step {
                event,
                name: envelope.name().to_owned(),
                sender: envelope.sender().into(),
                time: SystemTime::UNIX_EPOCH + now,
                exited: Vec::new(),
                entered: Vec::new(),
                usage: Usage::default(),
            },
        );
        if let Some(closed) = std::mem::replace(&mut self.open, step) {
            self.closed.push_back(Step { usage: std::mem::take(&mut self.usage), ..closed });
        }
    }

    #[inline(never)]
    fn note_exits(&mut self, exit: C::Set, taken: Selection<C>) {
        self.taken.extend(taken.ids());
        if let Some(step) = &mut self.open {
            let start = step.exited.len();
            step.exited.extend(exit.iter().map(|state| C::TABLES.state(state).public()));
            step.exited[start..].reverse();
        }
    }

    #[inline(never)]
    fn note_entry(&mut self, state: StateId) {
        self.entered.insert(state);
        if let Some(step) = &mut self.open {
            step.entered.push(C::TABLES.state(state).public());
        }
    }
}
