//! The features of a pair of regions, the smaller of which always comes first.

use std::hint::select_unpredictable;

use pulp::{Arch, Simd, WithSimd};

use super::boundary::Boundary;
use super::network::{LANES, sum_lanes, take_logarithms, vector};
use super::region::{HISTOGRAMS, Region};

/// The number of features of a pair.
///
/// The first is the logarithm of Ward's cost, and the second that of the smaller region's share of
/// the image, both in base 2. The last is the committee's log-odds of a contour.
pub const FEATURES: usize = 56;
/// The leading features, which span orders of magnitude.
const LOGARITHMIC: usize = 38;

/// What is known of the whole image.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub pixels: f32,
    /// The mean contrast between fine regions.
    pub contrast: f32,
    /// How much its colours vary.
    pub chroma: f32,
}

/// Two regions, the boundary that they share, and the image that they lie in.
#[derive(Clone, Copy)]
pub(super) struct Neighbours<'a>(pub [&'a Region; 2], pub &'a Boundary, pub &'a Context);

impl Neighbours<'_> {
    pub fn features(self) -> [f32; FEATURES] {
        let mut values = [0.0; FEATURES];
        self.write_features(&mut values);
        values
    }

    pub fn write_features(self, values: &mut [f32; FEATURES]) {
        Arch::new().dispatch(Writing(self, values));
    }
}

struct Writing<'a>(Neighbours<'a>, &'a mut [f32; FEATURES]);

impl WithSimd for Writing<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        write(simd, self.0, self.1);
    }
}

/// The constants that are added stand for what is too small to matter.
#[inline(always)]
fn write<S: Simd>(
    simd: S,
    Neighbours([a, b], shared, context): Neighbours,
    values: &mut [f32; FEATURES],
) {
    let (small, large) = select_unpredictable(a.area <= b.area, (a, b), (b, a));
    let mut len = 0;
    macro_rules! push {
        ($($value:expr),+ $(,)?) => {{ $(values[len] = $value; len += 1;)+ }};
    }

    let (per_pixel, per_length) = (1.0 / context.pixels, 1.0 / shared.length);
    let gap = |plane: usize| (small.colour[plane].mean - large.colour[plane].mean).powi(2);
    let fisher = |plane: usize| {
        gap(plane) / (small.colour[plane].variance + large.colour[plane].variance + 2.0)
    };
    let (small_hue, large_hue) = (small.hue(), large.hue());
    let harmonic = small.area * large.area / (small.area + large.area);
    push!(
        harmonic * per_pixel * (gap(0) + gap(1) + gap(2) + 0.1),
        small.area * per_pixel,
        large.area * per_pixel,
        shared.length * per_pixel.sqrt(),
        context.contrast + 0.1,
        context.chroma + 1.0,
        gap(0) + 1.0,
        gap(1) + gap(2) + 1.0,
        fisher(0) + 0.05,
        fisher(1) + fisher(2) + 0.05,
        (small_hue[0] - large_hue[0]).powi(2) + (small_hue[1] - large_hue[1]).powi(2) + 3e-4,
        (small.texture - large.texture).abs() + 0.03,
        shared.salience * per_length + 0.05,
        shared.contrast * per_length + 0.05,
    );
    for step in shared.steps {
        push!(step * per_length + 0.05);
    }
    for lanes in chi_squares(simd, [small, large]) {
        push!(sum_lanes(lanes) + 0.01);
    }
    let sides = [
        Side::new(small, shared, context),
        Side::new(large, shared, context),
    ];
    for side in &sides {
        let [l, a, b] = side.region.colour;
        push!(
            side.enclosure,
            side.along_rest(side.rest.contrast) + 0.1,
            l.variance + 1.0,
            a.variance + b.variance + 1.0,
            side.region.texture + 0.1,
        );
    }
    debug_assert_eq!(len, LOGARITHMIC);
    for side in &sides {
        let [l, a, b] = side.region.colour;
        push!(
            side.enclosure,
            side.along_rest(side.rest.local.probability),
            side.along_rest(side.rest.committee.probability),
            l.mean,
            (a.mean * a.mean + b.mean * b.mean).sqrt().sqrt(),
            (side.region.area * per_pixel).sqrt(),
        );
    }
    push!(
        harmonic * per_pixel,
        shared.horizontal * per_length,
        shared.local.probability * per_length,
        shared.local.log_odds * per_length,
        shared.committee.probability * per_length,
        shared.committee.log_odds * per_length,
    );
    debug_assert_eq!(len, FEATURES);
    take_logarithms(&mut values[..LOGARITHMIC]);
}

/// One region of a pair, with the part of its outline that the other doesn't share.
struct Side<'a> {
    region: &'a Region,
    rest: Boundary,
    per_rest: f32,
    /// The shared part of the outline.
    enclosure: f32,
}

impl<'a> Side<'a> {
    #[inline(always)]
    fn new(region: &'a Region, shared: &Boundary, context: &Context) -> Self {
        let rest = region.outline.without(shared);
        let length = rest.length.max(0.0);
        Self {
            region,
            rest,
            per_rest: 1.0 / (length + 0.01 * context.pixels.sqrt()),
            enclosure: shared.length / (shared.length + length),
        }
    }

    #[inline(always)]
    fn along_rest(&self, sum: f32) -> f32 {
        sum.max(0.0) * self.per_rest
    }
}

/// For each histogram, the lanes of the chi-square distance between two regions' shares of its bins.
/// Their sum is 0 if the shares are equal, and 2 if they are disjoint.
#[inline(always)]
fn chi_squares<S: Simd>(simd: S, [a, b]: [&Region; 2]) -> [[f32; LANES]; HISTOGRAMS.len() - 1] {
    let (per_a, per_b) = (simd.splat_f32s(1.0 / a.area), simd.splat_f32s(1.0 / b.area));
    let (a, b) = (a.counts.as_chunks().0, b.counts.as_chunks().0);
    let mut distances = [[0.0; LANES]; HISTOGRAMS.len() - 1];
    for (histogram, lanes) in distances.iter_mut().enumerate() {
        for (at, sum) in S::as_mut_simd_f32s(lanes).0.iter_mut().enumerate() {
            for chunk in HISTOGRAMS[histogram] / LANES..HISTOGRAMS[histogram + 1] / LANES {
                let p = simd.mul_f32s(vector::<S>(&a[chunk], at), per_a);
                let q = simd.mul_f32s(vector::<S>(&b[chunk], at), per_b);
                let gap = simd.sub_f32s(p, q);
                let both = simd.add_f32s(simd.add_f32s(p, q), simd.splat_f32s(1e-6));
                *sum = simd.add_f32s(*sum, simd.div_f32s(simd.mul_f32s(gap, gap), both));
            }
        }
    }
    distances
}
