//! Tokens that have been through the network, with the keys and values that later ones attend to.

use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::design::Sizes;

/// The positions in a page.
pub(super) const PAGE: usize = 32;

/// A clone shares its pages with the original, so going on from a common start is cheap.
#[derive(Clone, Default)]
pub(crate) struct Sequence {
    pub(super) tokens: Vec<u32>,
    /// Each holds, for every layer and every head in it, the keys and then the values.
    pages: Vec<Arc<[f16]>>,
}

/// One head of keys and values in one layer.
#[derive(Clone, Copy)]
pub(super) struct Head {
    start: usize,
    width: usize,
}

impl Head {
    pub(super) fn new(sizes: &Sizes, layer: usize, head: usize) -> Self {
        let width = sizes.head_width;
        Self { start: (layer * sizes.key_heads + head) * 2 * PAGE * width, width }
    }
}

impl Sequence {
    pub(crate) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.pages.truncate(length.div_ceil(PAGE));
    }

    /// The address and the size in bytes of each page, by which shared ones can be counted once.
    pub(crate) fn memory(&self) -> impl Iterator<Item = (usize, usize)> {
        self.pages.iter().map(|page| (page.as_ptr().addr(), size_of_val(&**page)))
    }

    /// Makes room for the keys and values of `more` tokens.
    pub(super) fn reserve(&mut self, more: usize, sizes: &Sizes) {
        let length = Head::new(sizes, sizes.layers, 0).start;
        let page = || std::iter::repeat_n(f16::ZERO, length).collect();
        self.pages.resize_with((self.tokens.len() + more).div_ceil(PAGE), page);
    }

    pub(super) fn store(&mut self, head: Head, position: usize, key: &[f32], value: &[f32]) {
        let page = &mut Arc::make_mut(&mut self.pages[position / PAGE])[head.start..];
        let (keys, values) = page.split_at_mut(PAGE * head.width);
        for (row, &number) in keys.chunks_exact_mut(PAGE).zip(key) {
            row[position % PAGE] = f16::from_f32(number);
        }
        values[position % PAGE * head.width..][..head.width].convert_from_f32_slice(value);
    }

    /// A page's keys, with a column for each position. So all their scores are summed side by side.
    pub(super) fn keys(&self, head: Head, page: usize) -> &[f16] {
        &self.pages[page][head.start..][..PAGE * head.width]
    }

    /// A page's values, with a row for each position.
    pub(super) fn values(&self, head: Head, page: usize) -> &[f16] {
        &self.pages[page][head.start + PAGE * head.width..][..PAGE * head.width]
    }
}
