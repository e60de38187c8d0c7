//! The boundaries that wait for the front, by level.

use super::canvas::UNSEEN;

/// The end of a level's list of boundaries.
pub(super) const END: u32 = UNSEEN - 1;

/// The head of a list for each level, and two tiers of bits that tell which lists are in use.
///
/// Two tiers are enough to search: the front turns round only as often as bright and dark shapes
/// lie within one another, which is at most half the image's shortest side.
pub(super) struct Queue {
    heads: Vec<u32>,
    waiting: Vec<u64>,
    summary: Vec<u64>,
}

impl Queue {
    pub fn new(levels: usize) -> Self {
        let words = levels.div_ceil(64);
        Self {
            heads: vec![END; levels],
            waiting: vec![0; words],
            summary: vec![0; words.div_ceil(64)],
        }
    }

    /// Makes `boundary` the head of a list, and returns the one that it must link to.
    #[inline(always)]
    pub fn put(&mut self, level: usize, boundary: u32) -> u32 {
        self.waiting[level / 64] |= 1 << (level % 64);
        self.summary[level / 4096] |= 1 << (level / 64 % 64);
        std::mem::replace(&mut self.heads[level], boundary)
    }

    /// Empties a list, and returns its head.
    #[inline(always)]
    pub fn take(&mut self, level: usize) -> u32 {
        self.waiting[level / 64] &= !(1 << (level % 64));
        self.summary[level / 4096] &=
            !(u64::from(self.waiting[level / 64] == 0) << (level / 64 % 64));
        std::mem::replace(&mut self.heads[level], END)
    }

    /// The nearest level in use beyond `level`.
    #[inline(always)]
    pub fn next(&self, level: usize, upward: bool) -> Option<usize> {
        beyond(&self.waiting, level, upward).or_else(|| {
            let word = self.next_word(level / 64, upward)?;
            Some(word * 64 + first(self.waiting[word], upward))
        })
    }

    /// The heads in the next group of 64 levels that is in use, after the group of `level`.
    #[inline(always)]
    pub fn coming(&self, level: usize, upward: bool) -> impl Iterator<Item = u32> {
        let (word, mut bits) = self
            .next_word(level / 64, upward)
            .map_or((0, 0), |word| (word, self.waiting[word]));
        std::iter::from_fn(move || {
            let bit = (bits != 0).then(|| first(bits, upward))?;
            bits ^= 1 << bit;
            Some(self.heads[word * 64 + bit])
        })
    }

    #[inline(always)]
    fn next_word(&self, word: usize, upward: bool) -> Option<usize> {
        beyond(&self.summary, word, upward).or_else(|| {
            let in_use = |&index: &usize| self.summary[index] != 0;
            let index = if upward {
                (word / 64 + 1..self.summary.len()).find(in_use)
            } else {
                (0..word / 64).rfind(in_use)
            }?;
            Some(index * 64 + first(self.summary[index], upward))
        })
    }
}

/// The first bit of `word` that one meets on the way up or down.
#[inline(always)]
fn first(word: u64, upward: bool) -> usize {
    (if upward {
        word.trailing_zeros()
    } else {
        63 - word.leading_zeros()
    }) as usize
}

/// The nearest set bit beyond `bit` within its own word.
#[inline(always)]
fn beyond(words: &[u64], bit: usize, upward: bool) -> Option<usize> {
    let word = words[bit / 64]
        & if upward {
            !1 << (bit % 64)
        } else {
            !(!0 << (bit % 64))
        };
    (word != 0).then(|| bit / 64 * 64 + first(word, upward))
}
