//! Candidate sources: the peaks of the detection image's max-tree, and the evidence for each.
//!
//! The evidence is the likelihood ratio of "a source of some scale lies on this branch" to "only
//! noise does": the sum over the branch's pixels and the scales of `share * exp(z^2 / 2)`. By a change
//! of measure, noise makes `1 / (sqrt(2 pi) z evidence)` peaks per pixel that are as strong, whatever
//! its correlation and whatever the shares.

use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::TAU;

use super::scales::{BASE, SCALES, Scales, significance_of};
use crate::raster::for_each_where;
use crate::{Hierarchy, NO_NODE};

/// A peak that rises less than this above its saddle is part of its neighbour.
const LEAST_DYNAMICS: f32 = 0.75;
/// Terms this far below the largest add nothing to the evidence.
const NEGLIGIBLE: f32 = 6.0;
/// Above this significance, the likelihood is narrower than a pixel.
const SHARP: f32 = 7.0;

/// A saddle up to this high may be only the two peaks' own wings and noise.
const INNOCENT_SADDLE: f32 = 4.5;
/// A host is brighter under a peak than on the ring around it, by about this factor.
const SLOPE: f32 = 1.2;

/// A possible source.
#[derive(Debug, Clone)]
pub(super) struct Candidate {
    /// `[y, x]`.
    pub position: [f32; 2],
    /// A pixel at that position, or beside it.
    pub seed: [usize; 2],
    /// The filter that suits it best.
    pub scale: usize,
    /// Its significance in that filter, and the part of it that is due to what lies beneath.
    pub z: f32,
    pub pedestal: f32,
    /// Minus the logarithm of the number of noise peaks per pixel that are as strong.
    pub rarity: f64,
    /// The candidate on whose slope it stands, which comes before it.
    pub host: Option<usize>,
}

impl Candidate {
    /// Whether the halo beneath it is its own light: it outshines the halo, and stands at its top.
    pub fn owns_halo(&self, scales: &Scales) -> bool {
        const AROUND: usize = 40;
        let ([y, x], [height, width]) = (self.seed, scales.smooth.shape());
        let halo = scales.halo(y, x);
        let steps = |at: usize, extent: usize| {
            [at.saturating_sub(AROUND), at, (at + AROUND).min(extent - 1)]
        };
        let is_level = |y| {
            steps(x, width)
                .iter()
                .all(|&x| scales.halo(y, x) <= 1.2 * halo)
        };
        self.scale == 0 && self.z > 3.0 * halo && steps(y, height).into_iter().all(is_level)
    }
}

/// The max-tree cut into branches: each runs from a peak down to where it meets a higher one.
pub(super) struct Branches {
    /// Each node's branch, or [`NO_NODE`] for a root that only joins the islands.
    pub of_node: Vec<u32>,
    links: Vec<Link>,
}

/// Where a branch meets a higher one.
#[derive(Clone, Copy, Default)]
struct Link {
    host: Option<usize>,
    saddle: f32,
    /// The height of the branch's peak above the saddle.
    dynamics: f32,
}

impl Branches {
    pub fn new(Hierarchy { tree, level }: &Hierarchy<u16>) -> Self {
        let mut top = level.clone();
        let mut heir = vec![NO_NODE; tree.len()];
        for (node, up) in tree.links().rev() {
            if top[node] > top[up] {
                (top[up], heir[up]) = (top[node], node as u32);
            }
        }
        let mut of_node = vec![NO_NODE; tree.len()];
        let mut links = Vec::new();
        if !tree.in_pieces() {
            of_node[0] = 0;
            links.push(Link::default());
        }
        for (node, up) in tree.links() {
            let saddle = significance_of(level[up]);
            let dynamics = significance_of(top[node]) - saddle;
            let host = (of_node[up] != NO_NODE).then_some(of_node[up] as usize);
            if host.is_some() && (heir[up] == node as u32 || dynamics < LEAST_DYNAMICS) {
                of_node[node] = of_node[up];
            } else {
                of_node[node] = links.len() as u32;
                links.push(Link {
                    host,
                    saddle,
                    dynamics,
                });
            }
        }
        Self { of_node, links }
    }
}

/// Calls `visit(y, x, node)` on each block that is above the sky.
#[inline(always)]
fn for_each_lit(hierarchy: &Hierarchy<u16>, mut visit: impl FnMut(usize, usize, usize)) {
    let width = hierarchy.tree.grid().extents()[2];
    for_each_where(
        hierarchy.tree.node_map(),
        width,
        |node| node != NO_NODE,
        #[inline(always)]
        |y, x, node| visit(y, x, node as usize),
    );
}

/// What one filter sees on one branch.
#[derive(Clone, Copy, Default)]
struct Response {
    z: f32,
    peak: [u32; 2],
    /// The sum of `exp((z^2 - peak z^2) / 2)`, and its first moments about the peak.
    mass: f32,
    moments: [f32; 2],
}

impl Response {
    #[inline]
    fn add(&mut self, z: f32, point: [f32; 2], area: f32) {
        let term = area * libm::expf((0.5 * (z - self.z) * (z + self.z)).min(0.0));
        self.mass += term;
        self.moments =
            [0, 1].map(|axis| self.moments[axis] + term * (point[axis] - self.peak[axis] as f32));
    }

    fn log_evidence(&self) -> f64 {
        0.5 * f64::from(self.z).powi(2) + libm::log(f64::from(self.mass))
    }

    fn centroid(&self) -> [f32; 2] {
        [0, 1].map(|axis| self.peak[axis] as f32 + self.moments[axis] / self.mass)
    }
}

/// One candidate for each branch.
pub(super) fn candidates(
    hierarchy: &Hierarchy<u16>,
    branches: &Branches,
    scales: &Scales,
) -> Vec<Candidate> {
    let responses = responses(hierarchy, branches, scales);
    let shares = learn_shares(&responses);
    let candidate = |(
        responses,
        &Link {
            host,
            saddle,
            dynamics,
        },
    ): (&[Response; SCALES], &Link)| {
        let (log_evidence, chances) = weigh(responses, &shares);
        let scale = (0..SCALES)
            .max_by(|&a, &b| chances[a].total_cmp(&chances[b]))
            .unwrap_or(0);
        let best = responses[scale];
        let peak = best.peak.map(|at| at as usize);
        let position = if scale == 0 && best.z > SHARP {
            summit(peak, scales.smooth.shape(), |y, x| scales.smooth.at(y, x))
        } else {
            // Each scale's position counts by its chance and by its precision.
            let weights: [f32; SCALES] =
                std::array::from_fn(|s| chances[s] as f32 * 0.5_f32.powi(s as i32));
            let seen = || {
                responses
                    .iter()
                    .zip(weights)
                    .filter(|(_, weight)| *weight > 0.0)
            };
            let total: f32 = weights.iter().sum();
            [0, 1].map(|axis| {
                seen()
                    .map(|(r, weight)| weight / total * r.centroid()[axis])
                    .sum()
            })
        };
        let (pedestal, z) = match host {
            None => (0.0, best.z),
            Some(_) => {
                let (pedestal, contrast) = contrast(scales, scale, peak);
                // Two bounds on the light that is not its own: the ring around it, and its saddle.
                let borrowed = SLOPE * (saddle - INNOCENT_SADDLE).max(0.0);
                (
                    pedestal.min(borrowed),
                    contrast
                        .min(dynamics + BASE)
                        .max((best.z - borrowed) / clutter(borrowed)),
                )
            }
        };
        // The source of a halo is far brighter than it, and must keep its score.
        let z = (z / scales.halo_noise(scale, peak))
            .max(z - 0.5 * scales.halo(peak[0], peak[1]) * (1 << scale) as f32);
        let lost = 0.5 * (f64::from(best.z).powi(2) - f64::from(z.max(0.0)).powi(2));
        Candidate {
            position,
            seed: peak,
            scale,
            z: best.z,
            pedestal,
            rarity: log_evidence - lost + libm::log(TAU.sqrt() * f64::from(z.max(1.0))),
            host,
        }
    };
    responses
        .iter()
        .zip(&branches.links)
        .map(candidate)
        .collect()
}

fn responses(
    hierarchy: &Hierarchy<u16>,
    branches: &Branches,
    scales: &Scales,
) -> Vec<[Response; SCALES]> {
    let blocks = &scales.blocks;
    // Each scale's highest value on each branch, and its block.
    let mut summits = vec![([-1.0_f32; SCALES], [0_u32; SCALES]); branches.links.len()];
    let width = blocks.shape()[1];
    for_each_lit(
        hierarchy,
        #[inline(always)]
        |y, x, node| {
            let (highest, places) = &mut summits[branches.of_node[node] as usize];
            let z = blocks.all_at(y, x).map(|z| z.max(0.0));
            if (0..SCALES).fold(false, |any, scale| any | (z[scale] > highest[scale])) {
                for ((highest, place), z) in highest.iter_mut().zip(places).zip(z) {
                    *place = if z > *highest {
                        (y * width + x) as u32
                    } else {
                        *place
                    };
                    *highest = highest.max(z);
                }
            }
        },
    );
    let response = |z: f32, block: u32| Response {
        z,
        peak: [2 * (block / width as u32), 2 * (block % width as u32)],
        ..Response::default()
    };
    let mut responses: Vec<[Response; SCALES]> = (summits.into_iter())
        .map(|(z, blocks)| std::array::from_fn(|scale| response(z[scale], blocks[scale])))
        .collect();
    let mut floors = Vec::with_capacity(responses.len());
    for responses in &mut responses {
        let [y, x] = responses[0].peak.map(|at| at as usize / 2);
        let pixels = scales
            .pixels_of(y, x)
            .map(|[y, x]| (scales.at(0, y, x).max(0.0), [y as u32, x as u32]));
        (responses[0].z, responses[0].peak) = pixels
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default();
        let best = responses
            .iter()
            .fold(0.0, |best, response| response.z.max(best));
        floors.push(
            (best * best - 2.0 * NEGLIGIBLE)
                .max(0.0)
                .sqrt()
                .min(0.999 * best),
        );
    }
    for_each_lit(
        hierarchy,
        #[inline(always)]
        |y, x, node| {
            let branch = branches.of_node[node] as usize;
            let z = blocks.all_at(y, x);
            if z.iter().fold(true, |all, &z| all & (z < floors[branch])) {
                return;
            }
            for (scale, (response, z)) in responses[branch].iter_mut().zip(z).enumerate() {
                if z < floors[branch] {
                    continue;
                }
                if scale == 0 {
                    for [y, x] in scales.pixels_of(y, x) {
                        response.add(scales.at(0, y, x).max(0.0), [y as f32, x as f32], 1.0);
                    }
                } else {
                    response.add(z, [y, x].map(|at| 2.0 * at as f32 + 0.5), 4.0);
                }
            }
        },
    );
    responses
}

/// The logarithm of a branch's evidence, and the chance of each scale.
fn weigh(responses: &[Response; SCALES], shares: &[f64; SCALES]) -> (f64, [f64; SCALES]) {
    let logs = responses.map(|response| response.log_evidence());
    let top = logs.into_iter().fold(f64::MIN, f64::max);
    let terms: [f64; SCALES] = std::array::from_fn(|s| shares[s] * libm::exp(logs[s] - top));
    let total: f64 = terms.iter().sum();
    (top + libm::log(total), terms.map(|term| term / total))
}

/// The share of each scale among the frame's faint sources, by EM on those that are just certain.
fn learn_shares(responses: &[[Response; SCALES]]) -> [f64; SCALES] {
    const PRIOR_COUNTS: [f64; SCALES] = [8.0, 6.0, 4.0, 2.0];
    /// EM undercounts wide sources, since their neighbours' light and the sky's fit dim them.
    const TILT: [f64; SCALES] = [1.0, 1.5, 2.2, 3.3];
    const JUST_CERTAIN: std::ops::Range<f64> = 11.0..24.0;
    let normalised = |counts: [f64; SCALES]| counts.map(|count| count / counts.iter().sum::<f64>());
    let mut shares = normalised(PRIOR_COUNTS);
    let faint: Vec<_> = responses
        .iter()
        .filter(|r| JUST_CERTAIN.contains(&weigh(r, &shares).0))
        .collect();
    for _ in 0..5 {
        let mut counts = PRIOR_COUNTS;
        for responses in &faint {
            counts
                .iter_mut()
                .zip(weigh(responses, &shares).1)
                .for_each(|(count, chance)| *count += chance);
        }
        shares = normalised(counts);
    }
    normalised(std::array::from_fn(|scale| shares[scale] * TILT[scale]))
}

/// The level beneath a peak that stands on another source, and its significance above that.
pub(super) fn contrast(scales: &Scales, scale: usize, peak: [usize; 2]) -> (f32, f32) {
    let radius = 3.3 * scales.sigma * (1 << scale) as f32;
    let pedestal = ridge_level(peak, radius, |point| scales.near(scale, peak, point));
    (
        pedestal,
        (scales.at(scale, peak[0], peak[1]) - SLOPE * pedestal) / clutter(pedestal),
    )
}

/// The highest level that goes on at both ends of some line through `centre`, or 0. A neighbour on
/// one side doesn't count, but a halo, a spike or a trail does.
pub(super) fn ridge_level(centre: [usize; 2], radius: f32, value: impl Fn([f32; 2]) -> f32) -> f32 {
    const SINES: [f32; 12] = [
        0.0,
        0.382_68,
        FRAC_1_SQRT_2,
        0.923_88,
        1.0,
        0.923_88,
        FRAC_1_SQRT_2,
        0.382_68,
        0.0,
        -0.382_68,
        -FRAC_1_SQRT_2,
        -0.923_88,
    ];
    let [y, x] = centre.map(|at| at as f32);
    (0..8).fold(0.0, |highest, turn| {
        let (dy, dx) = (radius * SINES[turn], radius * SINES[turn + 4]);
        let end = value([y + dy, x + dx]);
        if end > highest {
            end.min(value([y - dy, x - dx])).max(highest)
        } else {
            highest
        }
    })
}

/// How much noisier than the sky a place of this significance is: light brings photon noise, and
/// neither optics nor galaxies are perfectly smooth.
pub(super) fn clutter(level: f32) -> f32 {
    let structure = 0.02 + 0.2 * level / (level + 400.0);
    (1.0 + 0.01 * level + (structure * level).powi(2)).sqrt()
}

/// The top of the parabolas through a pixel and its neighbours.
pub(super) fn summit(
    [y, x]: [usize; 2],
    shape: [usize; 2],
    value: impl Fn(usize, usize) -> f32,
) -> [f32; 2] {
    let vertex = |at: usize, extent: usize, value: &dyn Fn(usize) -> f32| {
        if at == 0 || at + 1 == extent {
            return at as f32;
        }
        let (before, centre, after) = (value(at - 1), value(at), value(at + 1));
        let bend = 2.0 * centre - before - after;
        at as f32
            + if bend > 0.0 {
                (0.5 * (after - before) / bend).clamp(-1.0, 1.0)
            } else {
                0.0
            }
    };
    [
        vertex(y, shape[0], &|y| value(y, x)),
        vertex(x, shape[1], &|x| value(y, x)),
    ]
}
