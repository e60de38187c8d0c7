//! Compact sources on the slopes of others, where the detection image has no peak for them.
//!
//! They still bend the light: each is a peak of the Laplacian, and becomes a new leaf of the tree.

use std::f64::consts::TAU;

use super::peaks::{Branches, Candidate, clutter, contrast, ridge_level, summit};
use super::pixels::around;
use super::psf::FWHM_PER_SIGMA;
use super::scales::{BASE, Scales, laplacian};
use crate::Hierarchy;
use crate::raster::for_each_where;
use crate::simd::dispatch;

/// Weaker peaks of the Laplacian are not looked at.
const LEAST_CURVATURE: f32 = 2.2;
/// A host this significant has spikes, rings or a saturated core.
const GLARING: f32 = 100.0;

/// The wide filters, being clipped, can hide no peak that stands higher than this.
const HIDING: f32 = 20.0;
/// A candidate of this rarity needs no second opinion.
const CERTAIN: f64 = 30.0;

/// A peak of the Laplacian.
struct Knot {
    pixel: [usize; 2],
    position: [f32; 2],
    z: f32,
    branch: usize,
}

/// Adds the companions to `candidates`, which holds one candidate for each branch.
pub(super) fn add(
    candidates: &mut Vec<Candidate>,
    hierarchy: &Hierarchy<u16>,
    branches: &Branches,
    scales: &Scales,
) {
    let knots = knots(hierarchy, branches, scales);
    let fwhm = FWHM_PER_SIGMA * scales.sigma;
    // The knot nearest to a candidate is that candidate itself.
    let mut cores = vec![(f32::MAX, usize::MAX); candidates.len()];
    for (index, knot) in knots.iter().enumerate() {
        let candidate = &candidates[knot.branch];
        let [dy, dx] = [0, 1].map(|axis| knot.position[axis] - candidate.position[axis]);
        let distance = dy.hypot(dx);
        if distance < fwhm * (1.0 + 0.5 * candidate.scale as f32) && distance < cores[knot.branch].0
        {
            cores[knot.branch] = (distance, index);
        }
    }
    for (candidate, &(distance, index)) in candidates.iter_mut().zip(&cores) {
        let Some(knot) = knots.get(index) else {
            continue;
        };
        // A close neighbour pulls the smooth peak aside, but hardly the Laplacian's.
        let starlike = candidate.z < GLARING
            && knot.z > 5.0_f32.max(0.4 * scales.at(0, knot.pixel[0], knot.pixel[1]));
        if starlike && distance > 0.2 * fwhm {
            candidate.position = knot.position;
        }
        if candidate.host.is_some() && candidate.rarity < CERTAIN {
            let core = companion(knot, None, scales);
            if core.rarity > candidate.rarity {
                *candidate = Candidate {
                    host: candidate.host,
                    ..core
                };
            }
        }
    }
    for (index, knot) in knots.iter().enumerate() {
        if cores[knot.branch].1 != index {
            candidates.push(companion(knot, Some(&candidates[knot.branch]), scales));
        }
    }
    // A galaxy's nucleus can rise above the wide filters as a branch of its own.
    for index in 0..candidates.len() {
        let Some(host) = candidates[index].host else {
            continue;
        };
        let [dy, dx] =
            [0, 1].map(|axis| candidates[host].position[axis] - candidates[index].position[axis]);
        if dy.hypot(dx) < 0.8 * fwhm && candidates[host].rarity > candidates[index].rarity {
            candidates[index].rarity = 0.0;
        }
    }
}

fn knots(hierarchy: &Hierarchy<u16>, branches: &Branches, scales: &Scales) -> Vec<Knot> {
    let image = &scales.smooth;
    let shape @ [height, width] = image.shape();
    let curvature = |y, x| laplacian(image, y, x);
    let mut knots = Vec::new();
    let (mut line, mut bends) = (Vec::new(), vec![f32::MIN; width]);
    for y in 1..height - 1 {
        // Few pixels pass this first test, which takes a whole row at once.
        dispatch(
            #[inline(always)]
            || {
                let vertical = image.row(y - 1)[1..].iter().zip(&image.row(y + 1)[1..]);
                for ((bend, (above, below)), (left, centre, right)) in bends[1..]
                    .iter_mut()
                    .zip(vertical)
                    .zip(triples(image.row(y)))
                {
                    *bend = 4.0 * centre - (above + below) - (left + right);
                }
                scales.sensitivity_row(y, &mut line);
                for (z, (left, centre, right)) in line[1..].iter_mut().zip(triples(&bends)) {
                    *z *= if (centre > left) & (centre >= right) {
                        centre
                    } else {
                        0.0
                    };
                }
            },
        );
        let least = LEAST_CURVATURE * scales.curvature_sigma;
        for_each_where(
            &line[1..width - 1],
            width,
            |value| value > least,
            |_, x, _| {
                let x = x + 1;
                let node = hierarchy.tree.node_map()[y / 2 * width.div_ceil(2) + x / 2];
                let Some(&branch) = branches.of_node.get(node as usize) else {
                    return;
                };
                let z = curvature(y, x) * scales.gain(y, x) / scales.curvature_sigma;
                if (z > BASE || scales.at(0, y, x) > BASE) && is_peak([y, x], shape, curvature) {
                    knots.push(Knot {
                        pixel: [y, x],
                        position: summit([y, x], shape, curvature),
                        z,
                        branch: branch as usize,
                    });
                }
            },
        );
    }
    knots
}

/// Each value that has two neighbours, between them.
#[inline(always)]
fn triples(row: &[f32]) -> impl Iterator<Item = (f32, f32, f32)> {
    let triples = row.iter().zip(&row[1..]).zip(&row[2..]);
    triples.map(|((&left, &centre), &right)| (left, centre, right))
}

/// Whether no neighbour is higher. Of equal neighbours, the first is the peak.
fn is_peak(
    [y, x]: [usize; 2],
    [height, width]: [usize; 2],
    value: impl Fn(usize, usize) -> f32,
) -> bool {
    let centre = value(y, x);
    around([y, x], [height, width]).all(|[v, u]| {
        let other = value(v, u);
        other < centre || (other == centre && [v, u] >= [y, x])
    })
}

fn companion(knot: &Knot, host: Option<&Candidate>, scales: &Scales) -> Candidate {
    let curvature = |point| scales.curvature_near(knot.pixel, point);
    let mut ridge = ridge_level(knot.pixel, 2.6 * scales.sigma, curvature);
    if let Some(host) = host.filter(|host| host.z > GLARING) {
        // What shows on both sides of a bright source belongs to it.
        let mirror = [0, 1].map(|axis| 2.0 * host.position[axis] - knot.position[axis]);
        ridge = ridge.max(1.5 * (curvature(mirror) - 2.0));
    }
    let (pedestal, raised) = contrast(scales, 0, knot.pixel);
    // Peaks per pixel of a Gaussian field: roughness * z * exp(-z^2 / 2) / (2 pi)^(3/2).
    let rarity = |z: f32, roughness: f32| {
        let (z, roughness) = (
            f64::from(z.max(1.0)),
            f64::from(roughness / scales.noise_width.powi(2)),
        );
        0.5 * z * z - libm::log(roughness * z / TAU.powf(1.5))
    };
    let mut best = rarity(
        (knot.z - ridge) / clutter(pedestal + 0.5 * scales.halo(knot.pixel[0], knot.pixel[1])),
        1.5,
    );
    let shape = scales.smooth.shape();
    // A wide filter can hide a true peak of the stars' filter, which is the more sensitive test.
    if pedestal < HIDING
        && around(knot.pixel, shape)
            .any(|pixel| is_peak(pixel, shape, |y, x| scales.smooth.at(y, x)))
    {
        best = best.max(rarity(raised / scales.halo_noise(0, knot.pixel), 0.5));
    }
    Candidate {
        position: knot.position,
        seed: knot.pixel,
        scale: 0,
        z: scales.at(0, knot.pixel[0], knot.pixel[1]),
        pedestal,
        rarity: best,
        host: Some(knot.branch),
    }
}
