//! A priority queue that stays in the cache: only the lowest keys are kept in order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// Keys that agree above this bit share a bucket.
const BUCKET_SHIFT: u32 = 44;

/// A key, and the item that breaks its ties.
pub(super) type Entry = (u64, u32);

#[derive(Default)]
pub(super) struct Queue {
    /// The entries of every bucket below `opened`.
    front: BinaryHeap<Reverse<Entry>>,
    opened: u64,
    later: BTreeMap<u64, Vec<Reverse<Entry>>>,
}

impl Queue {
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        let bucket = entry.0 >> BUCKET_SHIFT;
        if bucket < self.opened {
            self.front.push(Reverse(entry));
        } else {
            self.later.entry(bucket).or_default().push(Reverse(entry));
        }
    }

    /// Removes the lowest entry that is still `wanted`, and discards those before it.
    #[inline]
    pub fn pop(&mut self, wanted: impl Fn(Entry) -> bool) -> Option<Entry> {
        loop {
            while let Some(Reverse(entry)) = self.front.pop() {
                if wanted(entry) {
                    return Some(entry);
                }
            }
            let (bucket, mut entries) = self.later.pop_first()?;
            entries.retain(|entry| wanted(entry.0));
            self.front = entries.into();
            self.opened = bucket + 1;
        }
    }
}
