//! A rough model of a source's light, by which neighbours share pixels.

use super::peaks::{Candidate, ridge_level};
use super::scales::{SCALES, Scales};

/// A Moffat profile with wings this shallow lies between a star and a galaxy.
const BETA: f32 = 1.5;
/// A source ends where its profile falls to this significance in the stars' filter.
const FAINTEST: f32 = 0.25;

/// It ends sooner if the light on a ring around it is less significant than this.
const NO_LIGHT: f32 = 2.0;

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
        let level = |radius| {
            ridge_level(source.seed, radius, |point| {
                scales.near(0, source.seed, point)
            })
        };
        if source.scale == 0 && source.pedestal < 0.5 * source.z {
            while radius < 256.0 && level(1.2 * radius) > source.pedestal + 0.5 * own {
                radius *= 1.3;
            }
        }
        let dimness =
            |z: f32| libm::powf(z / scales.gain(source.seed[0], source.seed[1]), -1.0 / BETA);
        let floor = dimness(own / size);
        let steepness = (libm::exp2f(1.0 / BETA) - 1.0) * floor / (radius * radius);
        let mut limit = dimness(FAINTEST.min(0.1 * own / size));
        // Most sources fade sooner than this profile, and their segments would gather only noise.
        let at_radius = |radius: f32| floor + steepness * radius * radius;
        let (mut reach, owns_halo) = (3.0 * radius, source.owns_halo(scales));
        while at_radius(reach) < limit && has_light_at(source, owns_halo, reach, scales) {
            reach *= 1.25;
        }
        limit = limit.min(at_radius(reach));
        Self {
            centre: source.position,
            floor,
            steepness,
            per_limit: limit.recip(),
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

    /// The least and the greatest dimness between a first and a last row and column.
    #[inline(always)]
    pub fn dimness_range(&self, [rows, columns]: [[f32; 2]; 2]) -> [f32; 2] {
        let offsets = |[first, last]: [f32; 2], centre: f32| {
            let (before, after) = (first - centre, centre - last);
            (before.max(after).max(0.0), before.min(after))
        };
        let (near_y, far_y) = offsets(rows, self.centre[0]);
        let (near_x, far_x) = offsets(columns, self.centre[1]);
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

/// Whether a source's light reaches this far, as seen by a filter much narrower than the radius.
fn has_light_at(source: &Candidate, owns_halo: bool, radius: f32, scales: &Scales) -> bool {
    let scale = ((radius / (5.0 * scales.sigma)) as usize)
        .max(1)
        .ilog2()
        .min(SCALES as u32 - 1) as usize;
    let halo_gain = (1 << scale) as f32;
    let [height, width] = scales.smooth.shape();
    let light = |point @ [y, x]: [f32; 2]| {
        let own = scales.near(scale.max(source.scale), source.seed, point);
        if owns_halo {
            own + halo_gain * scales.halo((y as usize).min(height - 1), (x as usize).min(width - 1))
        } else {
            own
        }
    };
    ridge_level(source.seed, radius, light) > NO_LIGHT
}
