//! A collection that takes one word until it is first changed, which keeps an idle machine small.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

pub(crate) struct Lazy<T>(Option<Box<T>>);

pub(crate) trait Collection: Default + 'static {
    const EMPTY: &'static Self;
}

impl<T: 'static> Collection for Vec<T> {
    const EMPTY: &'static Self = &Self::new();
}

impl<T: 'static> Collection for VecDeque<T> {
    const EMPTY: &'static Self = &Self::new();
}

impl<T> Lazy<T> {
    pub(crate) const EMPTY: Self = Self(None);

    pub(crate) fn clear(&mut self) {
        self.0 = None;
    }
}

impl<T> Lazy<Vec<T>> {
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.as_deref_mut().into_iter().flatten()
    }
}

impl<T> Lazy<VecDeque<T>> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|queue| queue.is_empty())
    }

    pub(crate) fn pop_front(&mut self) -> Option<T> {
        self.0.as_mut()?.pop_front()
    }
}

impl<T: Collection> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::EMPTY)
    }
}

impl<T: Collection> DerefMut for Lazy<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}
