//! What is measured along the border between two regions.

use std::ops::AddAssign;

use super::planes::{Planes, SCALES};
use crate::merge::partition::{Contacts, Partition};
use crate::merge::sequence::logistic;

/// Sums along a border. Each term is weighted by its length.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Boundary {
    pub length: f32,
    /// The part of the length that runs across the image.
    pub horizontal: f32,
    /// The steps in lightness and in colour, at each scale.
    pub steps: [f32; 2 * SCALES],
    /// The fine step against the roughness around it.
    pub salience: f32,
    /// The root of the fine step, which a gap in the contour lowers more than it does the step.
    pub contrast: f32,
    /// Whether this is a contour, judged from the two fine regions at each place alone.
    pub local: Belief,
    /// The same, judged by how late the committee's members dissolved it.
    pub committee: Belief,
}

/// A probability and its log-odds, which average differently.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Belief {
    pub probability: f32,
    pub log_odds: f32,
}

impl Belief {
    pub fn add(&mut self, log_odds: f64, weight: f32) {
        self.probability += weight * logistic(log_odds) as f32;
        self.log_odds += weight * log_odds.clamp(-8.0, 8.0) as f32;
    }
}

/// Differences across a contact, summed with their signs, so that those of texture cancel.
#[derive(Clone, Copy, Default)]
struct Flux {
    colour: [f32; 3 * SCALES],
    roughness: f32,
    /// Cracks between rows, and between columns.
    cracks: [f32; 2],
}

impl Boundary {
    /// Measures each contact on planes that are `reduction` times smaller than the partition.
    pub fn measure(
        partition: &Partition,
        contacts: &Contacts,
        planes: &Planes,
        reduction: usize,
    ) -> Vec<Self> {
        let width = partition.grid.extents()[2];
        let len = planes.roughness.len();
        let colour: [&[f32]; 3 * SCALES] =
            std::array::from_fn(|at| &planes.colour[at / 3][at % 3][..len]);
        let mut fluxes = vec![Flux::default(); contacts.ends.len()];
        let mut crack = 0;
        partition.for_each_crack(|[mut before, mut after], [a, b]| {
            let flux = &mut fluxes[contacts.of_crack[crack] as usize];
            crack += 1;
            let axis = usize::from(after - before != width);
            if reduction > 1 {
                // The nearest crack of the reduced planes.
                let at = [after / width, after % width];
                let mut to = at.map(|at| at / reduction);
                to[axis] = ((at[axis] + reduction / 2) / reduction)
                    .max(1)
                    .min(planes.shape[axis] - 1);
                after = to[0] * planes.shape[1] + to[1];
                before = after - to[axis].min(1) * [planes.shape[1], 1][axis];
            }
            let sign = f32::from(2 * i8::from(a < b) - 1);
            let mut steps = [0.0; 3 * SCALES];
            for (step, plane) in steps.iter_mut().zip(&colour) {
                *step = plane[after] - plane[before];
            }
            flux.colour = std::array::from_fn(|at| flux.colour[at] + sign * steps[at]);
            flux.roughness += planes.roughness[before] + planes.roughness[after];
            flux.cracks[axis] += 1.0;
        });
        fluxes.into_iter().map(Self::from_flux).collect()
    }

    fn from_flux(flux: Flux) -> Self {
        let norm = |values: &[f32]| values.iter().map(|value| value * value).sum::<f32>().sqrt();
        let length = norm(&flux.cracks);
        let cracks = flux.cracks[0] + flux.cracks[1];
        let fine = norm(&flux.colour[3..6]);
        let roughness = 0.5 * flux.roughness / cracks;
        Self {
            length,
            horizontal: length * flux.cracks[0] / cracks,
            steps: std::array::from_fn(|at| {
                let colour = &flux.colour[at / 2 * 3..][..3];
                if at % 2 == 0 {
                    colour[0].abs()
                } else {
                    norm(&colour[1..])
                }
            }),
            salience: 4.0 * fine / (roughness * roughness + 0.5),
            contrast: (fine * length).sqrt(),
            ..Self::default()
        }
    }

    /// What is left of an outline without one of its parts.
    #[inline(always)]
    pub fn without(mut self, part: &Self) -> Self {
        self.add_times(part, -1.0);
        self
    }

    #[inline(always)]
    fn add_times(&mut self, other: &Self, sign: f32) {
        self.length += sign * other.length;
        self.horizontal += sign * other.horizontal;
        for (sum, term) in self.steps.iter_mut().zip(other.steps) {
            *sum += sign * term;
        }
        self.salience += sign * other.salience;
        self.contrast += sign * other.contrast;
        for (sum, term) in [
            (&mut self.local, other.local),
            (&mut self.committee, other.committee),
        ] {
            sum.probability += sign * term.probability;
            sum.log_odds += sign * term.log_odds;
        }
    }
}

impl AddAssign for Boundary {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.add_times(&other, 1.0);
    }
}
