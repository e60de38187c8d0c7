//! A priority queue that stays in the cache: only the lowest keys are kept in order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// Keys that agree above this bit share a bucket.
const BUCKET_SHIFT: u32 = 44;
/// Up to this many entries are quicker in one heap.
const FEW: usize = 1 << 14;

/// A key, and the item that breaks its ties.
pub(super) type Entry = (u64, u32);

/// An entry as one number, which compares without a branch.
type Packed = Reverse<u128>;

fn unpack(Reverse(bits): Packed) -> Entry {
    ((bits >> 64) as u64, bits as u32)
}

pub(super) struct Queue {
    /// The entries of every bucket below `opened`.
    front: BinaryHeap<Packed>,
    opened: u64,
    later: BTreeMap<u64, Vec<Packed>>,
}

impl Queue {
    /// A queue for about this many entries.
    pub fn new(entries: usize) -> Self {
        let few = entries <= FEW;
        Self {
            front: BinaryHeap::with_capacity(if few { 2 * entries } else { 0 }),
            opened: if few { u64::MAX } else { 0 },
            later: BTreeMap::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, entry: Entry) {
        let bucket = entry.0 >> BUCKET_SHIFT;
        let packed = Reverse(u128::from(entry.0) << 64 | u128::from(entry.1));
        if bucket < self.opened {
            self.front.push(packed);
        } else {
            self.later.entry(bucket).or_default().push(packed);
        }
    }

    /// Removes the lowest entry that is still `wanted`, and discards those before it.
    #[inline]
    pub fn pop(&mut self, wanted: impl Fn(Entry) -> bool) -> Option<Entry> {
        loop {
            while let Some(entry) = self.front.pop().map(unpack) {
                if wanted(entry) {
                    return Some(entry);
                }
            }
            let (bucket, mut entries) = self.later.pop_first()?;
            entries.retain(|&entry| wanted(unpack(entry)));
            self.front = entries.into();
            self.opened = bucket + 1;
        }
    }
}
