//! A collection that takes one word until it is first changed, which keeps an idle machine small.

use std::collections::{BTreeSet, VecDeque};
use std::ops::{Deref, DerefMut};

pub(super) struct Lazy<T>(Option<Box<T>>);

/// What a [`Lazy`] reads as until it is changed.
pub(super) trait Empty: Default + 'static {
    const EMPTY: &'static Self;
}

impl<T: 'static> Empty for Vec<T> {
    const EMPTY: &'static Self = &Self::new();
}

impl<T: 'static> Empty for VecDeque<T> {
    const EMPTY: &'static Self = &Self::new();
}

impl<T: 'static> Empty for BTreeSet<T> {
    const EMPTY: &'static Self = &Self::new();
}

impl<T> Lazy<T> {
    pub(super) const EMPTY: Self = Self(None);

    pub(super) fn clear(&mut self) {
        self.0 = None;
    }
}

impl<T> Lazy<Vec<T>> {
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.as_deref_mut().into_iter().flatten()
    }
}

impl<T> Lazy<VecDeque<T>> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        let Some(queue) = &self.0 else { return true };
        // The engine asks after every event, and a chart that queues nothing then takes no jump.
        std::hint::cold_path();
        queue.is_empty()
    }

    pub(super) fn pop_front(&mut self) -> Option<T> {
        self.0.as_mut()?.pop_front()
    }
}

impl<T: Empty> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::EMPTY)
    }
}

impl<T: Empty> DerefMut for Lazy<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}
