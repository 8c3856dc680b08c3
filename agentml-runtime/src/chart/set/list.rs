//! A set that lists its members, so that its cost follows a chart's depth and not its size.

use std::array::from_fn;

use super::{Bits, Set};
use crate::chart::table::StateId;

/// Fills the places after the last member.
const VACANT: StateId = StateId::MAX;

/// At most `N` states, in order, of a chart that has at most `64 * WORDS`.
///
/// Each change makes a whole new array with no computed index, which lets a short one stay in registers.
#[derive(Clone, Copy)]
pub struct List<const N: usize, const WORDS: usize>([StateId; N]);

impl<const N: usize, const WORDS: usize> List<N, WORDS> {
    /// The set of these states, which are in order.
    pub const fn of(states: &[StateId]) -> Self {
        let mut places = [VACANT; N];
        places.split_at_mut(states.len()).0.copy_from_slice(states);
        Self(places)
    }

    #[inline]
    fn at(&self, position: usize) -> StateId {
        self.0.get(position).copied().unwrap_or(VACANT)
    }

    /// Without `member`, which must be one.
    #[inline]
    fn without(self, member: StateId) -> Self {
        Self(from_fn(|at| if self.0[at] < member { self.0[at] } else { self.at(at + 1) }))
    }

    #[inline]
    fn filter(&self, keep: impl Fn(StateId) -> bool) -> Self {
        let unwanted = self.0.into_iter().filter(|&state| state != VACANT && !keep(state));
        unwanted.fold(*self, Self::without)
    }
}

impl<const N: usize, const WORDS: usize> Set for List<N, WORDS> {
    type Mask = Bits<WORDS>;

    const EMPTY: Self = Self([VACANT; N]);
    const CAPACITY: usize = N;

    #[inline]
    fn contains(&self, state: StateId) -> bool {
        self.0.contains(&state)
    }

    #[inline]
    fn insert(&mut self, state: StateId) {
        if !self.contains(state) {
            debug_assert_eq!(self.0.last(), Some(&VACANT), "the compiler has counted the places");
            let before = |at: usize| at.checked_sub(1).map_or(0, |at| self.0[at]);
            self.0 = from_fn(|at| self.0[at].min(before(at).max(state)));
        }
    }

    #[inline]
    fn remove(&mut self, state: StateId) {
        if self.contains(state) {
            *self = self.without(state);
        }
    }

    #[inline]
    fn add(&mut self, other: &Self) {
        match self.first() {
            None => *self = *other,
            Some(_) => other.iter().for_each(|state| self.insert(state)),
        }
    }

    #[inline]
    fn subtract(&mut self, other: &Self) {
        *self = self.filter(|state| !other.contains(state));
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
        Some(self.at(0)).filter(|&state| state != VACANT)
    }

    #[inline]
    fn last(&self) -> Option<StateId> {
        self.0.into_iter().rfind(|&state| state != VACANT)
    }

    #[inline]
    fn pop_first(&mut self) -> Option<StateId> {
        self.first().inspect(|&state| *self = self.without(state))
    }
}
