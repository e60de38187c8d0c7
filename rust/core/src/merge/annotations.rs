//! What annotators say about pairs of regions.

use super::partition::Partition;
use crate::error::ensure;
use crate::{NO_NODE, Result};

/// How many of a region's pixels lie in each segment, in the order of the segments.
type Tally = Vec<(u32, u32)>;

/// For each annotator, each region's tally.
pub(super) struct Overlaps(Vec<Vec<Tally>>);

impl Overlaps {
    /// `annotations` holds one label image after another; [`NO_NODE`] is unlabelled.
    pub fn new(partition: &Partition, annotations: &[u32]) -> Result<Self> {
        let size = partition.labels.len();
        ensure!(
            !annotations.is_empty() && annotations.len().is_multiple_of(size),
            "`annotations` must hold whole label images of {size} pixels, got {} values",
            annotations.len()
        );
        let tallies = |segments: &[u32]| {
            let mut tallies = vec![Tally::new(); partition.areas.len()];
            let mut labels = &partition.labels[..];
            for run in segments.chunk_by(|a, b| a == b) {
                let covered;
                (covered, labels) = labels.split_at(run.len());
                for part in covered
                    .chunk_by(|a, b| a == b)
                    .filter(|_| run[0] != NO_NODE)
                {
                    if let Some(tally) = tallies.get_mut(part[0] as usize) {
                        match tally.last_mut() {
                            Some((segment, count)) if *segment == run[0] => {
                                *count += part.len() as u32
                            }
                            _ => tally.push((run[0], part.len() as u32)),
                        }
                    }
                }
            }
            tallies.iter_mut().for_each(tidy);
            tallies
        };
        Ok(Self(annotations.chunks(size).map(tallies).collect()))
    }

    pub fn absorb(&mut self, [kept, gone]: [usize; 2]) {
        for tallies in &mut self.0 {
            let mut other = std::mem::take(&mut tallies[gone]);
            tallies[kept].append(&mut other);
            tidy(&mut tallies[kept]);
        }
    }

    /// Keeps these regions alone, in this order.
    pub fn select(&mut self, regions: &[u32]) {
        for tallies in &mut self.0 {
            *tallies = regions
                .iter()
                .map(|&region| std::mem::take(&mut tallies[region as usize]))
                .collect();
        }
    }

    /// Of the annotators who labelled both regions, the share for whom most of each is one segment.
    pub fn together(&self, regions: [usize; 2]) -> Option<f32> {
        let (mut votes, mut voters) = (0.0, 0.0);
        for tallies in &self.0 {
            let majority = |region: usize| tallies[region].iter().max_by_key(|entry| entry.1);
            if let [Some(a), Some(b)] = regions.map(majority) {
                voters += 1.0;
                votes += f32::from(a.0 == b.0);
            }
        }
        (voters > 0.0).then(|| votes / voters)
    }
}

/// Sorts a tally and adds up the entries of each segment.
fn tidy(tally: &mut Tally) {
    tally.sort_by_key(|entry| entry.0);
    tally.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        if same {
            kept.1 += next.1;
        }
        same
    });
}
