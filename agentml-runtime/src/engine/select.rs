//! Choosing the transitions of one microstep.

use super::Engine;
use crate::chart::set::{Array, Set};
use crate::chart::table::{EventId, TransitionId};
use crate::chart::{Chart, Transition};

/// Transitions that do not conflict, in the order that their content runs.
pub(super) struct Selection<C: Chart> {
    slots: C::Slots,
    length: u16,
}

impl<C: Chart> Clone for Selection<C> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<C: Chart> Selection<C> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { slots: Array::filled(0), length: 0 }
    }

    /// There is none if the chart cannot take so many at once.
    pub(super) fn of(ids: &[TransitionId]) -> Option<Self> {
        let mut slots = C::Slots::filled(0);
        slots.as_mut().get_mut(..ids.len())?.copy_from_slice(ids);
        Some(Self { slots, length: ids.len() as u16 })
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline(always)]
    pub(super) fn ids(&self) -> &[TransitionId] {
        &self.slots.as_ref()[..usize::from(self.length)]
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = &'static Transition<C>> {
        self.ids().iter().map(|&id| C::TABLES.transition(id))
    }

    /// Adds a transition, unless an earlier one pre-empts it. It displaces its ancestors'.
    #[inline(always)]
    fn offer(&mut self, id: TransitionId) {
        let new = C::TABLES.transition(id);
        if self.iter().any(|earlier| std::ptr::eq(earlier, new) || conflict(earlier, new)) {
            self.contest(id);
        } else {
            self.push(id);
        }
    }

    fn contest(&mut self, id: TransitionId) {
        let new = C::TABLES.transition(id);
        let mut kept = Self::new();
        for &earlier_id in self.ids() {
            let earlier = C::TABLES.transition(earlier_id);
            if earlier_id == id {
                return;
            } else if !conflict(earlier, new) {
                kept.push(earlier_id);
            } else if earlier.source == new.source
                || !C::TABLES.contains(earlier.source, new.source)
            {
                return;
            }
        }
        kept.push(id);
        *self = kept;
    }

    #[inline(always)]
    fn push(&mut self, id: TransitionId) {
        self.slots.as_mut()[usize::from(self.length)] = id;
        self.length += 1;
    }
}

/// Every domain has an active descendant, so two exit sets meet just when the domains nest.
#[inline(always)]
fn conflict<C: Chart>(one: &Transition<C>, other: &Transition<C>) -> bool {
    one.exits.start < other.exits.end && other.exits.start < one.exits.end
}

impl<C: Chart> Engine<C> {
    /// The optimal enabled transition set for an event, or for none.
    #[inline(always)]
    pub(super) fn select(&mut self, event: Option<EventId>) -> Selection<C> {
        let mut selection = Selection::<C>::new();
        for leaf in self.context.active.and(&C::TABLES.leaves).iter() {
            let leaf = C::TABLES.state(leaf);
            let mut candidate = if event.is_some() { leaf.evented } else { leaf.eventless };
            while let Some(id) = candidate {
                let transition = C::TABLES.transition(id);
                if event.is_none_or(|event| transition.matches(event)) && self.allows(transition) {
                    selection.offer(id);
                    if selection.slots.as_ref().len() == 1 {
                        return selection;
                    }
                    break;
                }
                candidate = transition.next;
            }
        }
        selection
    }

    #[inline(always)]
    fn allows(&mut self, transition: &Transition<C>) -> bool {
        if let Some(schema) = transition.must_fit
            && !self.context.event.as_ref().is_some_and(|envelope| envelope.fits(schema))
        {
            return false;
        }
        transition.guard.is_none_or(|(test, _)| self.passes(test, transition.line))
    }

    /// The transitions of active states.
    pub(super) fn active_transitions(
        &self,
    ) -> impl Iterator<Item = &'static Transition<C>> + use<C> {
        let active = self.context.active;
        C::TABLES.transitions.iter().filter(move |transition| active.contains(transition.source))
    }
}
