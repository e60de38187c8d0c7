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
        // A gradient comes in order, and would send each pass's writes to the same cache sets.
        let last = keys.len() as u32 - 1;
        let rising = keys.is_sorted();
        if rising || keys.is_sorted_by(|one, next| one > next) {
            for (slot, index) in self.order.iter_mut().zip(0..last + 1) {
                *slot = if rising { index } else { last - index };
            }
            return &self.order;
        }
        let (low, high) = extremes(keys);
        let range = high - low;
        let bits = u64::BITS - range.leading_zeros();
        if bits <= u8::BITS {
            self.count::<K, 4, 256>(keys, low, range as usize + 1);
        } else if bits <= COUNTING_BITS && range as usize <= 4 * keys.len() {
            self.count::<K, 1, { 1 << COUNTING_BITS }>(keys, low, range as usize + 1);
        } else {
            self.radix(keys, low, bits);
        }
        &self.order
    }

    /// Counts `STREAMS` parts of `keys` apart and in turn. Neighbours are often equal, and would
    /// otherwise wait for each other's counter.
    fn count<K: Key, const STREAMS: usize, const BUCKETS: usize>(
        &mut self,
        keys: &[K],
        low: u64,
        buckets: usize,
    ) {
        self.counts
            .resize(self.counts.len().max(STREAMS * BUCKETS), 0);
        let (counts, order) = (
            &mut self.counts.as_chunks_mut::<STREAMS>().0[..BUCKETS],
            &mut self.order[..],
        );
        counts[..buckets].fill([0; STREAMS]);
        let bucket = |key: K| (key.into() - low) as usize % BUCKETS;
        in_streams::<K, STREAMS>(keys, |stream, _, key| counts[bucket(key)][stream] += 1);
        counts_to_starts(counts[..buckets].as_flattened_mut());
        in_streams::<K, STREAMS>(keys, |stream, index, key| {
            let slot = &mut counts[bucket(key)][stream];
            order[*slot as usize] = index as u32;
            *slot += 1;
        });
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

/// The smallest and the largest of `keys`, which must not be empty.
#[inline]
pub(crate) fn extremes<K: Key>(keys: &[K]) -> (u64, u64) {
    let (low, high) = dispatch(
        #[inline(always)]
        || {
            keys.iter().fold((keys[0], keys[0]), |(low, high), &k| {
                (low.min(k), high.max(k))
            })
        },
    );
    (low.into(), high.into())
}

/// Replaces each count by the sum of those before it.
pub(crate) fn counts_to_starts(counts: &mut [u32]) {
    let mut start = 0;
    for count in counts {
        start += std::mem::replace(count, start);
    }
}

/// Visits every `(stream, index, key)`, taking one key from each of `STREAMS` equal parts in turn.
#[inline(always)]
fn in_streams<K: Key, const STREAMS: usize>(keys: &[K], mut visit: impl FnMut(usize, usize, K)) {
    let len = keys.len() / STREAMS;
    let parts: [&[K]; STREAMS] = std::array::from_fn(|stream| &keys[stream * len..][..len]);
    for index in 0..len {
        for (stream, part) in parts.iter().enumerate() {
            visit(stream, stream * len + index, part[index]);
        }
    }
    keys.iter()
        .enumerate()
        .skip(STREAMS * len)
        .for_each(|(index, &key)| visit(STREAMS - 1, index, key));
}
