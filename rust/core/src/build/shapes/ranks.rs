//! Grey levels as small integers.

use crate::Key;
use crate::build::domain::Domain;
use crate::sort::{argsort, extremes};

/// The rank of a pixel that is not valid. Ranks leave two bits free for flags.
pub(super) const INVALID: u32 = u32::MAX >> 2;

pub(super) struct Ranks<K> {
    pub of_pixel: Vec<u32>,
    /// The key of each rank, in rising order. Not all need occur.
    pub keys: Vec<K>,
}

impl<K: Key> Ranks<K> {
    pub fn new(keys: &[K], domain: &Domain) -> Self {
        let (low, high) = extremes(keys);
        let mut ranks = if high - low < u64::from(INVALID).min(2 * keys.len() as u64) {
            Self {
                of_pixel: keys.iter().map(|&key| (key.into() - low) as u32).collect(),
                keys: (low..=high).map(K::truncate).collect(),
            }
        } else {
            Self::by_sorting(keys)
        };
        for (rank, &ok) in ranks
            .of_pixel
            .iter_mut()
            .zip(domain.flags().unwrap_or_default())
        {
            *rank = if ok { *rank } else { INVALID };
        }
        ranks
    }

    fn by_sorting(keys: &[K]) -> Self {
        let order = argsort(keys);
        let mut sorted: Vec<K> = order.iter().map(|&pixel| keys[pixel as usize]).collect();
        let (mut of_pixel, mut rank, mut last) = (vec![0; keys.len()], 0, sorted[0]);
        for (index, &pixel) in order.iter().enumerate() {
            let key = sorted[index];
            rank += usize::from(key != last);
            (sorted[rank], last, of_pixel[pixel as usize]) = (key, key, rank as u32);
        }
        sorted.truncate(rank + 1);
        Self {
            of_pixel,
            keys: sorted,
        }
    }
}
