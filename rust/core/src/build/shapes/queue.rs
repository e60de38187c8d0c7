//! The boundaries that wait for the front, by level.

/// The end of a linked list.
const END: u32 = u32::MAX;
/// The levels that one word of the summary covers.
const BAND: usize = 64 * 64;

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
    Linked(Linked),
    /// For few levels with long lists.
    Arrays(Vec<Vec<u32>>),
}

/// For many levels with short lists.
///
/// A boundary is put aside with the rest of its band, and only linked when the front gets there.
/// So heads and links are used while they are in the cache.
struct Linked {
    /// By band, boundaries with their levels.
    aside: Vec<Vec<[u32; 2]>>,
    heads: Vec<u32>,
    /// Each is a boundary and the next link.
    links: Vec<[u32; 2]>,
    /// The list of the links that are not in use.
    free: u32,
}

impl Linked {
    #[inline(always)]
    fn link_band_of(&mut self, level: usize) {
        for [boundary, level] in self.aside[level / BAND].drain(..) {
            let head = &mut self.heads[level as usize];
            if self.free == END {
                self.free = self.links.len() as u32;
                self.links.push([0, END]);
            }
            let link = self.free;
            self.free = std::mem::replace(&mut self.links[link as usize], [boundary, *head])[1];
            *head = link;
        }
    }
}

impl Queue {
    pub fn new(levels: usize, long_lists: bool) -> Self {
        let words = levels.div_ceil(64);
        let lists = if long_lists {
            Lists::Arrays(vec![Vec::new(); levels])
        } else {
            Lists::Linked(Linked {
                aside: vec![Vec::new(); levels.div_ceil(BAND)],
                heads: vec![END; levels],
                links: Vec::new(),
                free: END,
            })
        };
        Self {
            lists,
            waiting: vec![0; words],
            summary: vec![0; words.div_ceil(64)],
        }
    }

    /// Queues each boundary at its level.
    #[inline(always)]
    pub fn put(&mut self, boundaries: &[[u32; 2]]) {
        for &[boundary, level] in boundaries {
            let level = level as usize;
            let word = &mut self.waiting[level / 64];
            if *word == 0 {
                self.summary[level / BAND] |= 1 << (level / 64 % 64);
            }
            *word |= 1 << (level % 64);
            match &mut self.lists {
                Lists::Linked(linked) => linked.aside[level / BAND].push([boundary, level as u32]),
                Lists::Arrays(arrays) => arrays[level].push(boundary),
            }
        }
    }

    /// Moves a level's boundaries to `taken`.
    #[inline(always)]
    pub fn take(&mut self, level: usize, taken: &mut Vec<u32>) {
        self.waiting[level / 64] &= !(1 << (level % 64));
        self.summary[level / BAND] &=
            !(u64::from(self.waiting[level / 64] == 0) << (level / 64 % 64));
        taken.clear();
        match &mut self.lists {
            Lists::Linked(linked) => {
                linked.link_band_of(level);
                let mut link = std::mem::replace(&mut linked.heads[level], END);
                while let Some([boundary, next]) = linked.links.get_mut(link as usize) {
                    taken.push(*boundary);
                    (linked.free, link) = (link, std::mem::replace(next, linked.free));
                }
            }
            Lists::Arrays(arrays) => std::mem::swap(&mut arrays[level], taken),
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

    /// Visits the boundaries of the next 64 levels that are in use, after those around `level`.
    #[inline(always)]
    pub fn foresee(&mut self, level: usize, upward: bool, mut visit: impl FnMut(u32)) {
        let (Some(word), Lists::Linked(linked)) =
            (self.next_word(level / 64, upward), &mut self.lists)
        else {
            return;
        };
        linked.link_band_of(word * 64);
        let mut bits = self.waiting[word];
        while bits != 0 {
            let bit = first(bits, upward);
            bits ^= 1 << bit;
            let mut link = linked.heads[word * 64 + bit];
            while let Some(&[boundary, next]) = linked.links.get(link as usize) {
                visit(boundary);
                link = next;
            }
        }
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
