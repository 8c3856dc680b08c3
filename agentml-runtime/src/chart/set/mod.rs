//! Fixed-size collections, sized per chart so that taking a transition allocates nothing.

mod bits;
mod list;

use std::collections::BTreeSet;

pub use self::bits::Bits;
pub use self::list::List;
use crate::chart::Chart;
use crate::chart::table::StateId;

/// A set that can hold any of a chart's states, where its `Set` holds only those that can be active together.
pub(crate) type Mask<C> = <<C as Chart>::Set as Set>::Mask;

/// A set of any chart's states, for code that is compiled once and is off the path of an event.
pub(crate) type States = BTreeSet<StateId>;

/// A set of states. States are numbered in document order, so a subtree is a range.
pub trait Set: Copy + Send + Sync + 'static {
    /// A set with room for every state.
    type Mask: Set<Mask = Self::Mask>;

    /// The set with no members.
    const EMPTY: Self;
    /// How many members it can have.
    const CAPACITY: usize;

    /// Whether `state` is a member.
    fn contains(&self, state: StateId) -> bool;
    /// Adds `state`.
    fn insert(&mut self, state: StateId);
    /// Removes `state`.
    fn remove(&mut self, state: StateId);
    /// Adds every member of `other`.
    fn add(&mut self, other: &Self);
    /// Removes every member of `other`.
    fn subtract(&mut self, other: &Self);
    /// The members that are also in `other`.
    fn and(&self, other: &Self::Mask) -> Self;
    /// The members in `start..end`.
    fn within(&self, start: StateId, end: StateId) -> Self;
    /// The first member in document order.
    fn first(&self) -> Option<StateId>;
    /// The last member in document order.
    fn last(&self) -> Option<StateId>;
    /// Removes and returns the first member.
    fn pop_first(&mut self) -> Option<StateId>;

    /// The members in document order.
    #[inline]
    fn iter(mut self) -> impl Iterator<Item = StateId> {
        std::iter::from_fn(move || self.pop_first())
    }

    /// The same members, in the form that is the same for every chart.
    fn to_states(self) -> States {
        let mut states = States::new();
        states.extend(self.iter());
        states
    }

    /// The set of these states, for which it must have room.
    fn from_states(states: &States) -> Self {
        let mut set = Self::EMPTY;
        for &state in states {
            set.insert(state);
        }
        set
    }
}

/// An array whose length the compiler has worked out.
pub trait Array<T>: Copy + AsRef<[T]> + AsMut<[T]> + Send + Sync + 'static {
    /// How many places it has.
    const LENGTH: usize;

    /// The array with `value` in every place.
    fn filled(value: T) -> Self;
}

impl<T: Copy + Send + Sync + 'static, const N: usize> Array<T> for [T; N] {
    const LENGTH: usize = N;

    #[inline]
    fn filled(value: T) -> Self {
        [value; N]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMBERS: [StateId; 7] = [0, 5, 63, 64, 127, 128, 191];

    fn check<S: Set<Mask = Bits<3>>>(set: S) {
        let members = |set: S| set.iter().collect::<Vec<_>>();
        for start in 0..=192 {
            for end in start..=192 {
                let expected: Vec<_> =
                    MEMBERS.into_iter().filter(|member| (start..end).contains(member)).collect();
                let mut found = set.within(start, end);
                assert_eq!(members(found), expected);
                assert_eq!(found.last(), expected.last().copied());
                assert_eq!(found.pop_first(), expected.first().copied());
                let mut others = set;
                others.subtract(&found);
                assert_eq!(members(others).len() + members(found).len(), MEMBERS.len());
                found.add(&others);
                assert_eq!(members(found), MEMBERS);
            }
        }
        let mut rest = set.and(&Bits::of(&[5, 6, 64, 191]));
        rest.remove(64);
        rest.remove(65);
        assert_eq!(members(rest), [5, 191]);
    }

    #[test]
    fn both_kinds_of_set_agree_across_word_boundaries() {
        check(Bits::<3>::of(&MEMBERS));
        check(List::<7, 3>::of(&MEMBERS));
    }
}
