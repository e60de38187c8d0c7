//! From candidates to the list of sources.

use rustc_hash::FxHashSet;

use super::exposure::Exposure;
use super::field::Field;
use super::peaks::Candidate;
use crate::Result;
use crate::error::ensure;

/// The candidates above `least_rarity`, most certain first, each on a valid pixel of its own.
pub(super) fn select(
    candidates: &[Candidate],
    least_rarity: f64,
    exposure: &Exposure,
    reach: usize,
) -> Vec<Candidate> {
    let mut order: Vec<usize> = (0..candidates.len())
        .filter(|&k| candidates[k].rarity > least_rarity)
        .collect();
    order.sort_by(|&a, &b| candidates[b].rarity.total_cmp(&candidates[a].rarity));
    let (mut sources, mut taken) = (Vec::new(), FxHashSet::default());
    for index in order {
        let mut source = candidates[index].clone();
        let Some((seed, is_hidden)) = nearest_valid(&source, exposure, reach) else {
            continue;
        };
        if is_hidden {
            // Its peak is in light that was only extrapolated.
            if source.rarity < 2.0 * least_rarity {
                continue;
            }
            source.position = seed.map(|at| at as f32);
        }
        if taken.insert(seed) {
            source.seed = seed;
            sources.push(source);
        }
    }
    sources
}

/// The valid pixel within `reach` that is nearest to a source, and whether the source's centre is
/// hidden. It isn't in a narrow gap, such as a bad column, across which the light is known.
fn nearest_valid(
    source: &Candidate,
    exposure: &Exposure,
    reach: usize,
) -> Option<([usize; 2], bool)> {
    let [height, width] = exposure.image.shape();
    let [y, x] = source.position.map(|at| (at + 0.5) as usize);
    let (y, x) = (y.min(height - 1), x.min(width - 1));
    if exposure.is_valid(y, x) {
        return Some(([y, x], false));
    }
    let (rows, columns) = (
        y.saturating_sub(reach)..height.min(y + reach + 1),
        x.saturating_sub(reach)..width.min(x + reach + 1),
    );
    let seed = (rows
        .clone()
        .flat_map(|v| columns.clone().map(move |u| [v, u])))
    .filter(|&[v, u]| exposure.is_valid(v, u))
    .min_by_key(|&[v, u]| v.abs_diff(y).pow(2) + u.abs_diff(x).pow(2))?;
    let between_rows = [rows.start..y, y..rows.end]
        .into_iter()
        .all(|mut side| side.any(|v| exposure.is_valid(v, x)));
    let between_columns = [columns.start..x, x..columns.end]
        .into_iter()
        .all(|mut side| side.any(|u| exposure.is_valid(y, u)));
    Some((seed, !(between_rows || between_columns)))
}

/// A candidate for each of the regions 1, 2, ... of a label image.
pub(super) fn regions(labels: &[i32], field: &Field) -> Result<Vec<Candidate>> {
    const NUMBERING: &str =
        "`labels` must be 0 for the sky, and number its regions from 1 without gaps";
    let count = labels.iter().fold(0, |most, &id| most.max(id as u32)) as usize;
    ensure!(count <= labels.len(), "{NUMBERING}");
    let width = field.exposure.image.width;
    let mut regions = vec![(0.0, [0.0; 2], f32::MIN, [0; 2]); count];
    for (index, &id) in labels.iter().enumerate().filter(|&(_, &id)| id > 0) {
        let (y, x) = (index / width, index % width);
        ensure!(
            field.exposure.is_valid(y, x),
            "`labels` must be 0 at invalid pixels"
        );
        let (area, sums, top, seed) = &mut regions[id as usize - 1];
        *area += 1.0;
        *sums = [sums[0] + y as f64, sums[1] + x as f64];
        let z = field.scales.at(0, y, x);
        if z > *top {
            (*top, *seed) = (z, [y, x]);
        }
    }
    ensure!(regions.iter().all(|region| region.0 > 0.0), "{NUMBERING}");
    let candidate = |(area, sums, z, seed): (f64, [f64; 2], f32, _)| Candidate {
        position: sums.map(|sum| (sum / area) as f32),
        seed,
        scale: 0,
        z,
        pedestal: 0.0,
        rarity: 0.5 * f64::from(z.max(0.0)).powi(2),
        host: None,
    };
    Ok(regions.into_iter().map(candidate).collect())
}
