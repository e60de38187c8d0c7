//! Components that grow and merge until they are large enough for an area filter to keep.

use std::hint::select_unpredictable;

use super::sets::Sets;
use crate::Key;

/// The member that stands for all components that are large enough.
pub(super) const LARGE: u32 = 0;

/// Disjoint sets that know their history. Events must come in the order of their keys.
pub(super) struct Grains<K> {
    /// A set's head is its area.
    sets: Sets,
    pub fates: Vec<Fate<K>>,
    /// The least area of a large component.
    mesh: u32,
    /// Takes the writes to the area of `LARGE`, for which each turn would otherwise wait.
    spare: u32,
}

/// The last event of the time in which a member stood for its set.
#[derive(Clone, Copy)]
pub(super) struct Fate<K> {
    pub key: K,
    /// The member that took it in then, or else itself.
    pub heir: u32,
}

impl<K: Key> Grains<K> {
    /// Starts with [`LARGE`] alone.
    pub fn new(mesh: u32) -> Self {
        let mut grains = Self {
            sets: Sets::default(),
            fates: Vec::new(),
            mesh,
            spare: 0,
        };
        grains.add();
        grains
    }

    /// Adds a grain that has no pixel yet.
    #[inline(always)]
    pub fn add(&mut self) -> u32 {
        let heir = self.sets.add(0);
        self.fates.push(Fate {
            key: K::default(),
            heir,
        });
        heir
    }

    /// The grain that `member` is part of.
    #[inline(always)]
    pub fn find(&mut self, member: u32) -> u32 {
        self.sets.find(member)
    }

    #[inline(always)]
    pub fn grow(&mut self, grain: u32, pixels: u32, key: K) {
        self.fates[grain as usize].key = key;
        let (is_large, head) = (grain == LARGE, self.sets.head(grain));
        let area = select_unpredictable(is_large, 0, head.wrapping_add(pixels));
        *select_unpredictable(is_large, &mut self.spare, head) = area;
        if area >= self.mesh {
            self.sets.union(grain, LARGE);
            self.fates[grain as usize].heir = LARGE;
        }
    }

    /// Joins two grains, which may be one, and returns the union. Only [`Grains::grow`] finds out
    /// whether that is large.
    #[inline(always)]
    pub fn join(&mut self, one: u32, other: u32, key: K) -> u32 {
        let (heir, taken) = (self.sets.union(one, other), one.max(other));
        self.fates[taken as usize] = Fate { key, heir };
        let pixels = std::mem::take(self.sets.head(taken));
        *self.sets.head(heir) += pixels;
        heir
    }

    /// For each member, the one that stood for its set when that was last small. That one's fate has
    /// the least key that the member's pixels get.
    pub fn lasts(&mut self) -> Vec<u32> {
        self.fates[LARGE as usize].key = K::default();
        let mut lasts = Vec::from_iter(0..self.fates.len() as u32);
        for (member, fate) in self.fates.iter().enumerate() {
            lasts[member] =
                lasts[select_unpredictable(fate.heir == LARGE, member, fate.heir as usize)];
        }
        lasts
    }
}
