//! A set that lists its members, so that its cost follows a chart's depth and not its size.

use super::{Bits, Set};
use crate::table::StateId;

/// At most `N` states, in order, of a chart that has at most `64 * WORDS`.
#[derive(Clone, Copy)]
pub struct List<const N: usize, const WORDS: usize> {
    length: u16,
    states: [StateId; N],
}

impl<const N: usize, const WORDS: usize> List<N, WORDS> {
    /// The set of these states, which are in order.
    pub const fn of(states: &[StateId]) -> Self {
        let mut list = Self { length: states.len() as u16, states: [0; N] };
        list.states.split_at_mut(states.len()).0.copy_from_slice(states);
        list
    }

    #[inline]
    fn members(&self) -> &[StateId] {
        &self.states[..usize::from(self.length)]
    }

    #[inline]
    fn filter(&self, keep: impl Fn(StateId) -> bool) -> Self {
        let mut kept = Self::EMPTY;
        for &state in self.members().iter().filter(|&&state| keep(state)) {
            kept.states[usize::from(kept.length)] = state;
            kept.length += 1;
        }
        kept
    }
}

impl<const N: usize, const WORDS: usize> Set for List<N, WORDS> {
    type Mask = Bits<WORDS>;

    const EMPTY: Self = Self { length: 0, states: [0; N] };
    const CAPACITY: usize = N;

    #[inline]
    fn contains(&self, state: StateId) -> bool {
        self.members().contains(&state)
    }

    #[inline]
    fn insert(&mut self, state: StateId) {
        if self.contains(state) {
            return;
        }
        let mut position = usize::from(self.length);
        while position > 0 && self.states[position - 1] > state {
            self.states[position] = self.states[position - 1];
            position -= 1;
        }
        self.states[position] = state;
        self.length += 1;
    }

    #[inline]
    fn remove(&mut self, state: StateId) {
        let mut kept = 0;
        for position in 0..self.members().len() {
            self.states[kept] = self.states[position];
            kept += usize::from(self.states[position] != state);
        }
        self.length = kept as u16;
    }

    #[inline]
    fn add(&mut self, other: &Self) {
        other.members().iter().for_each(|&state| self.insert(state));
    }

    #[inline]
    fn and(&self, other: &Self::Mask) -> Self {
        self.filter(|state| other.contains(state))
    }

    #[inline]
    fn within(&self, start: StateId, end: StateId) -> Self {
        self.filter(|state| (start..end).contains(&state))
    }

    #[inline]
    fn first(&self) -> Option<StateId> {
        self.members().first().copied()
    }

    #[inline]
    fn last(&self) -> Option<StateId> {
        self.members().last().copied()
    }

    #[inline]
    fn pop_first(&mut self) -> Option<StateId> {
        self.first().inspect(|&state| self.remove(state))
    }

    #[inline]
    fn iter(self) -> impl Iterator<Item = StateId> {
        (0..self.members().len()).map(move |position| self.states[position])
    }
}
