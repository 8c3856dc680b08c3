//! Choosing the transitions of one microstep.

use super::{Engine, Typed};
use crate::chart::set::{Array, Set};
use crate::chart::table::{EventId, TransitionId};
use crate::chart::{Chart, Transition};
use crate::value::schema::Schema;

/// Transitions that do not conflict, in the order that their content runs.
pub(super) struct Selection<C: Chart> {
    slots: C::Slots,
    length: u16,
}

impl<C: Chart> Clone for Selection<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Chart> Copy for Selection<C> {}

impl<C: Chart> Selection<C> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { slots: Array::filled(0), length: 0 }
    }

    /// There must not be more than the chart can take at once.
    pub(super) fn of(ids: &[TransitionId]) -> Self {
        let mut selection = Self::new();
        for &id in ids {
            selection.push(id);
        }
        selection
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline(always)]
    pub(super) fn ids(&self) -> &[TransitionId] {
        &self.slots.as_ref()[..usize::from(self.length)]
    }

    /// Whether there are transitions, and all of them are direct.
    #[inline(always)]
    pub(super) fn is_direct(&self) -> bool {
        !self.is_empty() && self.ids().iter().all(|&id| C::CODE.transition(id).is_direct)
    }

    /// The first schema that one of the transitions asks the payload to fit.
    pub(super) fn first_schema(&self) -> Option<&'static Schema> {
        self.ids().iter().find_map(|&id| C::CODE.transition(id).must_fit)
    }

    /// Adds a transition, unless an earlier one pre-empts it. It displaces those of its source's ancestors.
    #[inline(always)]
    fn offer(&mut self, id: TransitionId) {
        let new = C::CODE.transition(id);
        for &earlier in self.ids() {
            if earlier == id || conflict(C::CODE.transition(earlier), new) {
                return self.contest(id);
            }
        }
        self.push(id);
    }

    /// The transition `first`, and those of these that it does not conflict with.
    pub(super) fn after(&self, first: TransitionId) -> Self {
        let mut all = Self::of(&[first]);
        for &id in self.ids() {
            if !conflict(C::CODE.transition(first), C::CODE.transition(id)) {
                all.push(id);
            }
        }
        all
    }

    fn contest(&mut self, id: TransitionId) {
        let new = C::CODE.transition(id);
        let mut kept = Self::new();
        for &earlier_id in self.ids() {
            let earlier = C::CODE.transition(earlier_id);
            if earlier_id == id {
                return;
            } else if !conflict(earlier, new) {
                kept.push(earlier_id);
            } else if earlier.node.source == new.node.source
                || !C::TABLES.contains(earlier.node.source, new.node.source)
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

/// Whether both would leave the same state. Every domain has an active descendant, so they would just when
/// one's domain contains the other's.
#[inline(always)]
fn conflict<C: Chart>(one: &Transition<C>, other: &Transition<C>) -> bool {
    one.exits.start < other.exits.end && other.exits.start < one.exits.end
}

impl<C: Chart> Engine<C> {
    /// Fills the empty `selection` with the optimal enabled transition set for an event, or for none. Returning
    /// it would be a copy, which stalls the processor so soon after the writes.
    #[inline(always)]
    pub(super) fn select(&mut self, event: Option<EventId>, selection: &mut Selection<C>) {
        for leaf in self.typed.context.active.and(&C::CODE.leaves).iter() {
            let leaf = C::TABLES.state(leaf);
            let mut candidate = if event.is_some() { leaf.evented } else { leaf.eventless };
            while let Some(id) = candidate {
                let transition = C::CODE.transition(id);
                if event.is_none_or(|event| transition.node.matches(event))
                    && (!C::CODE.uses.guards || self.allows(transition))
                {
                    selection.offer(id);
                    if C::Slots::LENGTH == 1 {
                        return;
                    }
                    break;
                }
                candidate = transition.next;
            }
        }
    }

    /// A guard that fails is false, and raises `error.execution`.
    #[inline(always)]
    fn allows(&mut self, transition: &Transition<C>) -> bool {
        let Typed { data, context, .. } = &mut self.typed;
        if let Some(schema) = transition.must_fit
            && !matches!(context.current_event(), Some(event) if event.fits(schema))
        {
            return false;
        }
        let Some(guard) = transition.guard else { return true };
        match guard(data, context) {
            Ok(passes) => passes,
            Err(fault) => {
                self.work.raise_fault(fault, transition.node.line);
                false
            }
        }
    }
}
