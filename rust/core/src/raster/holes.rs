//! Filling the small holes of a mask.

use super::{ensure_plane, for_each_contact, runs};
use crate::Result;
use crate::sets::Sets;

/// Sets the 4-connected groups of false pixels that have fewer than `area` pixels.
///
/// This is an area closing, but it works on runs and needs no tree.
pub fn fill_holes(mask: &[bool], shape: [usize; 2], area: usize) -> Result<Vec<bool>> {
    ensure_plane("mask", mask, shape)?;
    let gaps = runs(mask, shape[1], |set| !set);
    let mut holes = Sets::new(gaps.len());
    for_each_contact(&gaps, |[a, b]| holes.unite(a, b));
    let (holes, count) = holes.into_labels(None);
    let mut areas = vec![0; count];
    for (gap, &hole) in gaps.iter().zip(&holes) {
        areas[hole as usize] += gap.columns.len();
    }
    let mut filled = mask.to_vec();
    for (gap, hole) in gaps.into_iter().zip(holes) {
        if areas[hole as usize] < area {
            filled[gap.y * shape[1]..][gap.columns].fill(true);
        }
    }
    Ok(filled)
}
