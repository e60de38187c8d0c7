//! A rough model of a source's light, by which neighbours share pixels.

use std::ops::Range;

use super::peaks::{Candidate, ridge_level};
use super::scales::Scales;

/// A Moffat profile with wings this shallow lies between a star and a galaxy.
const BETA: f32 = 1.5;
/// A source ends where its profile falls to this significance in the stars' filter.
const FAINTEST: f32 = 0.25;

/// A Moffat profile, kept as its power -1 / beta: a dimness that is quadratic in the distance.
#[derive(Clone, Copy)]
pub(super) struct Profile {
    pub centre: [f32; 2],
    floor: f32,
    steepness: f32,
    /// One over the dimness at which the source ends.
    per_limit: f32,
}

impl Profile {
    /// From the source's own peak, and the radius at which that has fallen to half.
    pub fn new(source: &Candidate, scales: &Scales) -> Self {
        let size = (1 << source.scale) as f32;
        let own = (source.z - source.pedestal).max(1.0);
        let mut radius = 1.6 * scales.sigma * size;
        if source.scale == 0 && source.pedestal < 0.5 * source.z {
            let level = |radius| {
                ridge_level(source.seed, radius, |point| {
                    scales.near(0, source.seed, point)
                })
            };
            while radius < 256.0 && level(1.2 * radius) > source.pedestal + 0.5 * own {
                radius *= 1.3;
            }
        }
        let dimness =
            |z: f32| libm::powf(z / scales.gain(source.seed[0], source.seed[1]), -1.0 / BETA);
        let floor = dimness(own / size);
        Self {
            centre: source.position,
            floor,
            steepness: (libm::exp2f(1.0 / BETA) - 1.0) * floor / (radius * radius),
            per_limit: dimness(FAINTEST.min(0.1 * own / size)).recip(),
        }
    }

    #[inline(always)]
    pub fn dimness(&self, [y, x]: [f32; 2]) -> f32 {
        self.at_offset(y - self.centre[0], x - self.centre[1])
    }

    #[inline(always)]
    fn at_offset(&self, dy: f32, dx: f32) -> f32 {
        self.floor + self.steepness * (dy * dy + dx * dx)
    }

    /// The least and the greatest dimness in a box.
    pub fn dimness_range(&self, spans: &[Range<usize>; 2]) -> [f32; 2] {
        let [[near_y, far_y], [near_x, far_x]] = [0, 1].map(|axis| {
            let before = spans[axis].start as f32 - self.centre[axis];
            let after = self.centre[axis] - (spans[axis].end - 1) as f32;
            [before.max(after).max(0.0), before.min(after)]
        });
        [self.at_offset(near_y, near_x), self.at_offset(far_y, far_x)]
    }

    /// The dimness at a point, as a share of that at which the source ends.
    #[inline(always)]
    pub fn fading(&self, point: [f32; 2]) -> f32 {
        self.dimness(point) * self.per_limit
    }

    /// The profile at a point, as a share of its peak.
    #[inline(always)]
    pub fn share(&self, point: [f32; 2]) -> f32 {
        let ratio = self.floor / self.dimness(point);
        ratio * ratio.sqrt()
    }

    /// Whether this one outshines `other` far from both.
    pub fn exceeds(&self, other: &Self) -> bool {
        self.steepness < other.steepness
    }
}
