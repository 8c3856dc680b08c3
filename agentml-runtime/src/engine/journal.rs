//! A record of the events taken, kept only for a driver that asks for one.

use std::collections::VecDeque;
use std::fmt;

use super::Engine;
use super::select::Selection;
use crate::chart::Chart;
use crate::set::Set;
use crate::table::StateNode;

/// One event that was taken, with the states left and entered up to the next event.
pub struct Step<C: Chart> {
    event: C::Event,
    name: String,
    exited: Vec<C::State>,
    entered: Vec<C::State>,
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

    /// The states that were left, in order.
    pub fn exited(&self) -> &[C::State] {
        &self.exited
    }

    /// The states that were entered, in order.
    pub fn entered(&self) -> &[C::State] {
        &self.entered
    }
}

impl<C: Chart> Clone for Step<C> {
    fn clone(&self) -> Self {
        Self {
            event: self.event.clone(),
            name: self.name.clone(),
            exited: self.exited.clone(),
            entered: self.entered.clone(),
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
            .finish()
    }
}

pub(super) struct Journal<C: Chart> {
    open: Option<Step<C>>,
    closed: VecDeque<Step<C>>,
}

impl<C: Chart> Engine<C> {
    pub(crate) fn keep_journal(&mut self) {
        self.journal = Some(Box::new(Journal { open: None, closed: VecDeque::new() }));
    }

    pub(crate) fn poll_step(&mut self) -> Option<Step<C>> {
        self.journal.as_mut()?.closed.pop_front()
    }

    #[inline]
    pub(super) fn open_step(&mut self, selection: &Selection<C>) {
        if let (Some(journal), Some(envelope)) = (&mut self.journal, &mut self.context.event) {
            if let Some(schema) = selection.iter().find_map(|transition| transition.must_fit) {
                envelope.retype(schema);
            }
            journal.open(envelope.event.as_ref(), envelope.name());
        }
    }

    #[inline]
    pub(super) fn close_step(&mut self) {
        if let Some(journal) = &mut self.journal {
            journal.open(None, "");
        }
    }

    #[inline]
    pub(super) fn note_exits(&mut self, exit: C::Set) {
        if let Some(journal) = &mut self.journal {
            journal.note_exits(exit);
        }
    }

    #[inline]
    pub(super) fn note_entry(&mut self, node: &StateNode<C>) {
        if let Some(journal) = &mut self.journal {
            journal.note_entry(node);
        }
    }
}

impl<C: Chart> Journal<C> {
    /// Closes the open step, and opens one for `event` if there is one.
    #[inline(never)]
    fn open(&mut self, event: Option<&C::Event>, name: &str) {
        let step = event.map(|event| Step {
            event: event.clone(),
            name: name.to_owned(),
            exited: Vec::new(),
            entered: Vec::new(),
        });
        self.closed.extend(std::mem::replace(&mut self.open, step));
    }

    #[inline(never)]
    fn note_exits(&mut self, exit: C::Set) {
        if let Some(step) = &mut self.open {
            let start = step.exited.len();
            step.exited.extend(exit.iter().map(|state| C::TABLES.state(state).public()));
            step.exited[start..].reverse();
        }
    }

    #[inline(never)]
    fn note_entry(&mut self, node: &StateNode<C>) {
        if let Some(step) = &mut self.open {
            step.entered.push(node.public());
        }
    }
}
