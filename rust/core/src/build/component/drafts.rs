//! The union-find pass over one block's pixels, where most of a tree's time goes.
//!
//! A *draft* is a node, or part of one: two drafts of one key that turn out to be connected become
//! child and parent. Drafts come before their parents, and a root is its own.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::neighbours::Mask;
use super::table::{NONE, Table};
use super::turns::{Turns, Walk};
use crate::Key;

#[derive(Zeroable)]
pub(super) struct Drafts {
    /// By pixel, the draft that owns it.
    pub owner: Table<u16>,
    /// By draft, its parent and one of its pixels.
    pub parent: Table<u16>,
    pixel: Table<u16>,
    /// By pixel, a leaf of its component. The leaves are the members of the disjoint sets.
    leaf: Table<u16>,
    /// By leaf, the next on the way to the one that stands for its set.
    up: Table<u16>,
    /// By set, its latest draft.
    head: Table<u16>,
}

impl<K: Key> Walk<K> for &mut Drafts {
    /// Each draft's key.
    type Output = Vec<K>;

    fn walk<M: Mask, const TWINS: bool>(self, turns: &Turns<K, M, TWINS>) -> Vec<K> {
        let drafts = self.grow(turns);
        turns.share_with_twins(&mut self.owner, NONE);
        let pixels = self.pixel.0[..drafts].iter();
        pixels.map(|&pixel| turns.key(pixel)).collect()
    }
}

impl Drafts {
    /// Returns the number of drafts.
    #[inline(never)]
    fn grow<K: Key, M: Mask, const TWINS: bool>(&mut self, turns: &Turns<K, M, TWINS>) -> usize {
        let (mut drafts, mut leaves) = (0u16, 0u16);
        let (mut first_of_key, mut last_key) = (0, K::default());
        for (pixel, key, mut around) in turns.iter() {
            first_of_key = select_unpredictable(key == last_key, first_of_key, drafts);
            last_key = key;
            self.pixel[drafts] = pixel;
            let Some(first) = around.next() else {
                (self.leaf[pixel], self.owner[pixel]) = (leaves, drafts);
                (self.up[leaves], self.head[leaves]) = (leaves, drafts);
                (leaves, drafts) = (leaves + 1, drafts + 1);
                continue;
            };
            let leaf = self.leaf[first];
            let mut set = self.find(leaf);
            // The leaf, not its set: the next pixel then need not wait for this search.
            self.leaf[pixel] = leaf;
            let head = self.head[set];
            let is_new = head < first_of_key;
            let mut draft = select_unpredictable(is_new, drafts, head);
            drafts += u16::from(is_new);
            self.parent[head] = draft;
            self.head[set] = draft;
            for neighbour in around {
                // No test for a set that is already ours: these steps then change nothing.
                let other = self.find(self.leaf[neighbour]);
                let head = self.head[other];
                self.parent[head.min(draft)] = head.max(draft);
                self.up[set.max(other)] = set.min(other);
                (set, draft) = (set.min(other), head.max(draft));
                self.head[set] = draft;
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
        let near = self.up[self.up[self.up[leaf]]];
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
