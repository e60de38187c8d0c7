//! The boundaries that wait for the front, by level.

use super::canvas::{Cell, UNSEEN};

/// The end of a linked list.
const END: u32 = UNSEEN - 1;

/// A list for each level, and two tiers of bits that tell which lists are in use.
///
/// Two tiers are enough to search: the front turns round only as often as bright and dark shapes
/// lie within one another, which is at most half the image's shortest side.
pub(super) struct Queue {
    lists: Lists,
    waiting: Vec<u64>,
    summary: Vec<u64>,
}

enum Lists {
    /// The heads of lists that run through the cells, and so need no allocation.
    Linked(Vec<u32>),
    /// For long lists in a large image, where each link would be a cache miss.
    Arrays(Vec<Vec<u32>>),
}

impl Queue {
    pub fn new(levels: usize, long_lists: bool) -> Self {
        let words = levels.div_ceil(64);
        let lists = if long_lists {
            Lists::Arrays(vec![Vec::new(); levels])
        } else {
            Lists::Linked(vec![END; levels])
        };
        Self {
            lists,
            waiting: vec![0; words],
            summary: vec![0; words.div_ceil(64)],
        }
    }

    /// Queues each boundary at its level.
    #[inline(always)]
    pub fn put<const D: usize>(&mut self, boundaries: &[[u32; 2]], cells: &mut [Cell<D>]) {
        for &[boundary, level] in boundaries {
            let level = level as usize;
            let word = &mut self.waiting[level / 64];
            if *word == 0 {
                self.summary[level / 4096] |= 1 << (level / 64 % 64);
            }
            *word |= 1 << (level % 64);
            match &mut self.lists {
                Lists::Linked(heads) => {
                    *link(cells, boundary) = std::mem::replace(&mut heads[level], boundary)
                }
                Lists::Arrays(arrays) => arrays[level].push(boundary),
            }
        }
    }

    /// Moves a level's boundaries to `taken`.
    #[inline(always)]
    pub fn take<const D: usize>(
        &mut self,
        level: usize,
        cells: &mut [Cell<D>],
        taken: &mut Vec<u32>,
    ) {
        self.waiting[level / 64] &= !(1 << (level % 64));
        self.summary[level / 4096] &=
            !(u64::from(self.waiting[level / 64] == 0) << (level / 64 % 64));
        taken.clear();
        match &mut self.lists {
            Lists::Linked(heads) => {
                let mut boundary = std::mem::replace(&mut heads[level], END);
                while boundary != END {
                    taken.push(boundary);
                    boundary = *link(cells, boundary);
                }
            }
            Lists::Arrays(arrays) => std::mem::swap(&mut arrays[level], taken),
        }
    }

    /// Where a level's list starts, for a prefetch.
    #[inline(always)]
    pub fn address(&self, level: usize) -> *const u32 {
        match &self.lists {
            Lists::Linked(heads) => heads.as_ptr().wrapping_add(level),
            Lists::Arrays(arrays) => arrays[level].as_ptr(),
        }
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
            match &self.lists {
                Lists::Linked(heads) => Some(heads[word * 64 + bit]),
                Lists::Arrays(_) => None,
            }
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

#[inline(always)]
fn link<const D: usize>(cells: &mut [Cell<D>], boundary: u32) -> &mut u32 {
    &mut cells[boundary as usize / D].boundaries[boundary as usize % D]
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
