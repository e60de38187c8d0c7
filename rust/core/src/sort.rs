//! A stable radix sort of indices by key, whose work follows the keys' range and not their width.

use crate::Key;
use crate::simd::dispatch;

/// The widest digit: its counters still fit the first-level cache.
const DIGIT_BITS: u32 = 11;
/// Up to this many bits, one counting pass beats two narrower ones.
const COUNTING_BITS: u32 = 13;
/// Below this length, clearing the counters costs more than comparing.
const SHORT: usize = 128;

/// The indices of `keys` from the smallest key to the largest; equal keys keep their order.
pub(crate) fn argsort<K: Key>(keys: &[K]) -> Vec<u32> {
    let mut sorter = Sorter::default();
    sorter.argsort(keys);
    sorter.order
}

/// Buffers to sort many arrays without allocating.
#[derive(Default)]
pub(crate) struct Sorter {
    order: Vec<u32>,
    counts: Vec<u32>,
    items: Vec<u64>,
    spare: Vec<u64>,
}

impl Sorter {
    /// The result of the last sort.
    pub(crate) fn order(&self) -> &[u32] {
        &self.order
    }

    /// See [`argsort`].
    pub(crate) fn argsort<K: Key>(&mut self, keys: &[K]) -> &[u32] {
        self.order.resize(keys.len(), 0);
        if keys.len() < SHORT {
            self.order
                .iter_mut()
                .zip(0..)
                .for_each(|(slot, index)| *slot = index);
            self.order.sort_by_key(|&index| keys[index as usize]);
            return &self.order;
        }
        let (low, high) = dispatch(
            #[inline(always)]
            || {
                keys.iter().fold((keys[0], keys[0]), |(low, high), &k| {
                    (low.min(k), high.max(k))
                })
            },
        );
        let (low, range) = (low.into(), high.into() - low.into());
        let bits = u64::BITS - range.leading_zeros();
        if bits <= COUNTING_BITS && range as usize <= 4 * keys.len() {
            self.count(keys, low, range as usize + 1);
        } else {
            self.radix(keys, low, bits);
        }
        &self.order
    }

    fn count<K: Key>(&mut self, keys: &[K], low: u64, buckets: usize) {
        self.counts.clear();
        self.counts.resize(buckets, 0);
        let (counts, order) = (&mut self.counts[..], &mut self.order[..]);
        for &key in keys {
            counts[(key.into() - low) as usize] += 1;
        }
        counts_to_starts(counts);
        for (&key, index) in keys.iter().zip(0..) {
            let slot = &mut counts[(key.into() - low) as usize];
            order[*slot as usize] = index;
            *slot += 1;
        }
    }

    /// Sorts items that hold the key's leading 32 bits above the index, then settles what ties remain.
    fn radix<K: Key>(&mut self, keys: &[K], low: u64, bits: u32) {
        let dropped = bits.saturating_sub(32);
        self.items.clear();
        self.items.extend(
            keys.iter()
                .enumerate()
                .map(|(i, &key)| (key.into() - low) >> dropped << 32 | i as u64),
        );
        self.spare.resize(keys.len(), 0);
        match bits.div_ceil(DIGIT_BITS) {
            0..=2 => self.passes::<2>(bits),
            _ => self.passes::<3>(bits - dropped),
        }
        if dropped > 0 {
            for tie in self.items.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                if tie.len() > 1 {
                    tie.sort_by_key(|&item| keys[item as u32 as usize]);
                }
            }
        }
        self.order
            .iter_mut()
            .zip(&self.items)
            .for_each(|(slot, &item)| *slot = item as u32);
    }

    fn passes<const PASSES: usize>(&mut self, bits: u32) {
        const BUCKETS: usize = 1 << DIGIT_BITS;
        let width = bits.div_ceil(PASSES as u32);
        let mask = ((1 << width) - 1) & (BUCKETS - 1);
        let digit = |item: u64, pass: usize| (item >> (32 + width * pass as u32)) as usize & mask;
        self.counts.clear();
        self.counts.resize(PASSES * BUCKETS, 0);
        let counts = &mut self.counts.as_chunks_mut::<BUCKETS>().0[..PASSES];
        for &item in &self.items {
            for (pass, counts) in counts.iter_mut().enumerate() {
                counts[digit(item, pass)] += 1;
            }
        }
        for (pass, counts) in counts.iter_mut().enumerate() {
            counts_to_starts(&mut counts[..=mask]);
            let sorted = &mut self.spare[..];
            for &item in &self.items {
                let slot = &mut counts[digit(item, pass)];
                sorted[*slot as usize] = item;
                *slot += 1;
            }
            std::mem::swap(&mut self.items, &mut self.spare);
        }
    }
}

/// Replaces each count by the sum of those before it.
pub(crate) fn counts_to_starts(counts: &mut [u32]) {
    let mut start = 0;
    for count in counts {
        start += std::mem::replace(count, start);
    }
}
