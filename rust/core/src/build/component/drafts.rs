//! The union-find pass over one block's pixels, where most of a tree's time goes.
//!
//! A *draft* is a node, or part of one: two drafts of one key that turn out to be connected become
//! child and parent. Drafts come before their parents, and a root is its own.

use std::hint::select_unpredictable;
use std::ops::{Index, IndexMut};

use bytemuck::Zeroable;

use super::neighbours::{Mask, Neighbours};
use crate::Key;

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

#[derive(Zeroable)]
pub(super) struct Drafts {
    /// By pixel, the draft that owns it.
    pub owner: Table<u16>,
    /// By draft, its parent and one of its pixels.
    pub parent: Table<u16>,
    pub pixel: Table<u16>,
    /// By pixel, a leaf of its component. The leaves are the members of the disjoint sets.
    leaf: Table<u16>,
    /// By leaf, the next on the way to the one that stands for its set.
    up: Table<u16>,
    /// By set, its latest draft.
    head: Table<u16>,
}

impl Drafts {
    /// Adds the pixels in `order`, and returns the number of drafts.
    #[inline(never)]
    pub fn grow<K: Key, M: Mask>(
        &mut self,
        order: &[u32],
        keys: &[K],
        masks: &Table<M>,
        neighbours: &Neighbours,
    ) -> usize {
        let (mut drafts, mut leaves) = (0u16, 0u16);
        let (mut first_of_key, mut last_key) = (0, K::default());
        for pixel in order.iter().map(|&pixel| pixel as u16) {
            let (key, mut bits) = (keys[usize::from(pixel)], masks[pixel].into());
            first_of_key = select_unpredictable(key == last_key, first_of_key, drafts);
            last_key = key;
            self.pixel[drafts] = pixel;
            if bits == 0 {
                (self.leaf[pixel], self.owner[pixel]) = (leaves, drafts);
                (self.up[leaves], self.head[leaves]) = (leaves, drafts);
                (leaves, drafts) = (leaves + 1, drafts + 1);
                continue;
            }
            let neighbour = |bits: u32| {
                pixel.wrapping_add(neighbours.offsets[bits.trailing_zeros() as usize % 32])
            };
            let leaf = self.leaf[neighbour(bits)];
            let mut set = self.find(leaf);
            // The leaf, not its set: the next pixel then need not wait for this search.
            self.leaf[pixel] = leaf;
            let head = self.head[set];
            let is_new = head < first_of_key;
            let mut draft = select_unpredictable(is_new, drafts, head);
            drafts += u16::from(is_new);
            self.parent[head] = draft;
            self.head[set] = draft;
            bits = M::advance(bits, neighbours);
            while bits != 0 {
                // No test for a set that is already ours: these steps then change nothing.
                let other = self.find(self.leaf[neighbour(bits)]);

                let head = self.head[other];
                self.parent[head.min(draft)] = head.max(draft);
                self.up[set.max(other)] = set.min(other);
                (set, draft) = (set.min(other), head.max(draft));
                self.head[set] = draft;
                bits = M::advance(bits, neighbours);
            }
            self.owner[pixel] = draft;
        }
        for set in 0..leaves {
            if self.up[set] == set {
                let root = self.head[set];
                self.parent[root] = root;
            }
        }
        drafts.into()
    }

    #[inline(always)]
    fn find(&mut self, leaf: u16) -> u16 {
        // Nearly every way is this short, so the branch is easy to predict.
        let near = self.up[self.up[leaf]];
        if self.up[near] == near {
            near
        } else {
            self.find_far(leaf)
        }
    }

    #[inline(always)]
    fn find_far(&mut self, leaf: u16) -> u16 {
        let mut walker = leaf;
        while self.up[walker] != walker {
            self.up[walker] = self.up[self.up[walker]];
            walker = self.up[walker];
        }
        self.up[leaf] = walker;
        walker
    }
}
