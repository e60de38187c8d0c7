//! The plain union-find. The tree builders have their own, which carry more.

use crate::NO_NODE;

/// Disjoint sets, in which no item has a parent after itself.
pub(crate) struct Sets(Vec<u32>);

impl Sets {
    pub fn new(len: usize) -> Self {
        Self((0..len as u32).collect())
    }

    #[inline]
    fn root(&mut self, mut item: usize) -> usize {
        loop {
            let parent = self.0[item] as usize;
            let grandparent = self.0[parent];
            self.0[item] = grandparent;
            if grandparent as usize == parent {
                return parent;
            }
            item = grandparent as usize;
        }
    }

    #[inline]
    pub fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }

    /// Unites the items `first + i` and `first + i + offset` for each `i` that is `chosen`.
    pub fn unite_along(&mut self, first: usize, offset: usize, chosen: &[bool]) {
        for (first, block) in (first..).step_by(64).zip(chosen.chunks(64)) {
            let mut bits = block
                .iter()
                .rfold(0, |bits, &bit| bits << 1 | u64::from(bit));
            while bits != 0 {
                let item = first + bits.trailing_zeros() as usize;
                self.unite(item, item + offset);
                bits &= bits - 1;
            }
        }
    }

    /// Numbers the sets in the order of their first items, and counts them.
    pub fn into_labels(self, valid: Option<&[bool]>) -> (Vec<u32>, usize) {
        let mut labels = self.0;
        let mut count = 0;
        for item in 0..labels.len() {
            let parent = labels[item] as usize;
            let counted = valid.is_none_or(|valid| valid[item]);
            labels[item] = if counted { count } else { NO_NODE };
            labels[item] = labels[parent];
            count += u32::from(counted & (parent == item));
        }
        (labels, count as usize)
    }
}
