//! The partitions that merging starts from, and which of their regions touch.

use super::image::{Image, runs};
use crate::error::ensure;
use crate::sets::Sets;
use crate::sort::counts_to_starts;
use crate::{Grid, NO_NODE, Result, pool};

/// A division of the valid pixels into connected regions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub(super) labels: Vec<u32>,
    pub(super) areas: Vec<u32>,
    pub(super) grid: Grid,
}

/// Which regions touch.
pub(super) struct Contacts {
    /// Each adjacent pair, once, lower label first.
    pub ends: Vec<[u32; 2]>,
    /// The index in `ends` of each crack, in the order of [`Partition::for_each_crack`].
    pub of_crack: Vec<u32>,
}

impl Partition {
    /// The connected sets of equal pixels.
    pub fn flat_zones(image: &Image) -> Result<Self> {
        let grid = *image.grid();
        let mut sets = Sets::new(grid.size());
        let mut flat = vec![false; grid.extents()[2]];
        for run in runs(&grid) {
            pool::checkpoint()?;
            image.mark_flat(run, &mut flat);
            sets.unite_along(run.first, run.offset, &flat[..run.len]);
        }
        let (labels, count) = sets.into_labels(image.valid());
        Ok(Self::new(labels, count, grid))
    }

    pub(super) fn new(labels: Vec<u32>, count: usize, grid: Grid) -> Self {
        let mut areas = vec![0; count];
        for run in labels.chunk_by(|a, b| a == b) {
            if let Some(area) = areas.get_mut(run[0] as usize) {
                *area += run.len() as u32;
            }
        }
        Self {
            labels,
            areas,
            grid,
        }
    }

    /// Each pixel's region, or [`NO_NODE`]. Regions count from 0 in the order of their first pixels.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// The [`labels`](Self::labels), without a copy.
    pub fn into_labels(self) -> Vec<u32> {
        self.labels
    }

    /// The number of pixels in each region.
    pub fn areas(&self) -> &[u32] {
        &self.areas
    }

    /// Visits each crack, a pair of neighbours in different regions: the two pixels and their labels.
    #[inline]
    pub(super) fn for_each_crack(&self, mut visit: impl FnMut([usize; 2], [u32; 2])) {
        let mut found = vec![0; self.grid.extents()[2]];
        for run in runs(&self.grid) {
            let here = &self.labels[run.first..][..run.len];
            let there = &self.labels[run.first + run.offset..][..run.len];
            // Listing the cracks first spares a branch that no processor could predict.
            let mut count = 0;
            for (at, (&a, &b)) in here.iter().zip(there).enumerate() {
                found[count] = at;
                count += usize::from((a != b) & (a.max(b) != NO_NODE));
            }
            for &at in &found[..count] {
                let pixel = run.first + at;
                visit([pixel, pixel + run.offset], [here[at], there[at]]);
            }
        }
    }

    /// The region adjacency graph, found by a counting sort of the cracks.
    pub(super) fn contacts(&self) -> Result<Contacts> {
        let mut cracks = Vec::new();
        self.for_each_crack(|_, [a, b]| cracks.push([a.min(b), a.max(b)]));
        ensure!(
            cracks.len() < NO_NODE as usize / 2,
            "`image` has too many pairs of unequal neighbours to merge: {}; process it in chunks",
            cracks.len()
        );
        pool::checkpoint()?;
        let mut starts = vec![0; self.areas.len()];
        for &[low, _] in &cracks {
            starts[low as usize] += 1;
        }
        counts_to_starts(&mut starts);
        let mut order = vec![0u32; cracks.len()];
        for (&[low, _], crack) in cracks.iter().zip(0..) {
            order[starts[low as usize] as usize] = crack;
            starts[low as usize] += 1;
        }
        let mut ends: Vec<[u32; 2]> = Vec::new();
        let mut of_crack = vec![0; cracks.len()];
        let mut latest = vec![NO_NODE; self.areas.len()];
        for crack in order {
            let pair = cracks[crack as usize];
            let contact = &mut latest[pair[1] as usize];
            if ends.get(*contact as usize) != Some(&pair) {
                *contact = ends.len() as u32;
                ends.push(pair);
            }
            of_crack[crack as usize] = *contact;
        }
        Ok(Contacts { ends, of_crack })
    }
}

/// Replaces each label by its entry in `renamed`.
pub(super) fn rename(labels: &mut [u32], renamed: &[u32]) {
    for label in labels {
        *label = renamed.get(*label as usize).copied().unwrap_or(NO_NODE);
    }
}
