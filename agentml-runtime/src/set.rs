//! Fixed-size collections, sized per chart so that taking a transition allocates nothing.

use crate::table::{StateId, TransitionId};

/// A set of states. States are numbered in document order, so a subtree is a range.
pub trait Set: Copy + Send + Sync + 'static {
    /// The set with no members.
    const EMPTY: Self;
    /// Whether `state` is a member.
    fn contains(&self, state: StateId) -> bool;
    /// Adds `state`.
    fn insert(&mut self, state: StateId);
    /// Removes `state`.
    fn remove(&mut self, state: StateId);
    /// Adds every member of `other`.
    fn add(&mut self, other: &Self);
    /// The members that are also in `other`.
    fn and(&self, other: &Self) -> Self;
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
}

/// A bit set of `64 * WORDS` states.
#[derive(Clone, Copy)]
pub struct Bits<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Bits<WORDS> {
    /// The set of these states.
    pub const fn of(mut states: &[StateId]) -> Self {
        let mut words = [0; WORDS];
        while let [state, rest @ ..] = states {
            words[*state as usize / 64] |= 1 << (*state % 64);
            states = rest;
        }
        Self(words)
    }

    /// Spelt out so that a one-word set needs no index and stays in a register.
    #[inline]
    fn word(state: StateId) -> usize {
        if WORDS == 1 { 0 } else { usize::from(state / 64) }
    }
}

impl<const WORDS: usize> Set for Bits<WORDS> {
    const EMPTY: Self = Self([0; WORDS]);

    #[inline]
    fn contains(&self, state: StateId) -> bool {
        self.0[Self::word(state)] & (1 << (state % 64)) != 0
    }

    #[inline]
    fn insert(&mut self, state: StateId) {
        self.0[Self::word(state)] |= 1 << (state % 64);
    }

    #[inline]
    fn remove(&mut self, state: StateId) {
        self.0[Self::word(state)] &= !(1 << (state % 64));
    }

    #[inline]
    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    #[inline]
    fn and(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }

    #[inline]
    fn within(&self, start: StateId, end: StateId) -> Self {
        Self(std::array::from_fn(|index| {
            let from = |bit: StateId| {
                u64::MAX.unbounded_shl(u32::from(bit).saturating_sub(index as u32 * 64))
            };
            self.0[index] & from(start) & !from(end)
        }))
    }

    #[inline]
    fn first(&self) -> Option<StateId> {
        let index = self.0.iter().position(|word| *word != 0)?;
        Some((index as u32 * 64 + self.0[index].trailing_zeros()) as StateId)
    }

    #[inline]
    fn last(&self) -> Option<StateId> {
        let index = self.0.iter().rposition(|word| *word != 0)?;
        Some((index as u32 * 64 + self.0[index].ilog2()) as StateId)
    }

    #[inline]
    fn pop_first(&mut self) -> Option<StateId> {
        let state = self.first()?;
        let word = &mut self.0[Self::word(state)];
        *word &= *word - 1;
        Some(state)
    }
}

/// Room for one transition from each atomic state that can be active at once.
pub trait Slots:
    Copy + AsRef<[TransitionId]> + AsMut<[TransitionId]> + Send + Sync + 'static
{
    /// Slots whose contents mean nothing yet.
    const BLANK: Self;
}

impl<const N: usize> Slots for [TransitionId; N] {
    const BLANK: Self = [0; N];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_cross_word_boundaries() {
        let members = [0, 5, 63, 64, 127, 128, 191];
        let set = Bits::<3>::of(&members);
        for start in 0..=192 {
            for end in start..=192 {
                let expected: Vec<_> =
                    members.into_iter().filter(|it| (start..end).contains(it)).collect();
                let found = set.within(start, end);
                assert_eq!(found.iter().collect::<Vec<_>>(), expected);
                assert_eq!(found.last(), expected.last().copied());
            }
        }
    }
}
