//! A set with a bit for every state.

use super::Set;
use crate::chart::table::StateId;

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
    type Mask = Self;

    const EMPTY: Self = Self([0; WORDS]);
    const CAPACITY: usize = 64 * WORDS;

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
    fn subtract(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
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
