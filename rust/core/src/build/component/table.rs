//! Storage for what a block has of each pixel.

use std::ops::{Index, IndexMut};

use bytemuck::Zeroable;

/// The index that stands for no item: it is the low half of [`NO_NODE`](crate::NO_NODE), and no
/// block has so many pixels.
pub(super) const NONE: u16 = u16::MAX;

/// An array that every `u16` indexes, so without a bounds check. The extra items keep the tables
/// from falling on the same cache sets.
#[derive(Zeroable)]
pub(super) struct Table<T>(pub [T; (1 << 16) + 320]);

impl<T> Index<u16> for Table<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u16) -> &T {
        &self.0[usize::from(index)]
    }
}

impl<T> IndexMut<u16> for Table<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u16) -> &mut T {
        &mut self.0[usize::from(index)]
    }
}
