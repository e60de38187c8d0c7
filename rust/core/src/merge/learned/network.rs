//! A small classifier that gives log-odds.

use pulp::{Arch, Simd, WithSimd};

use crate::Result;
use crate::error::ensure;

/// Hidden units that are summed side by side.
pub(super) const LANES: usize = 16;

/// A linear function of `N` inputs, plus one layer of rectified units.
#[derive(Debug, Clone, PartialEq)]
pub struct Network<const N: usize> {
    blocks: Vec<Block<N>>,
}

#[derive(Debug, Clone, PartialEq)]
#[repr(C, align(64))]
struct Block<const N: usize> {
    weights: [[f32; LANES]; N],
    bias: [f32; LANES],
    floor: [f32; LANES],
    output: [f32; LANES],
}

impl<const N: usize> Network<N> {
    /// `units` has one row per unit: `N` weights, a bias, and the unit's weight in the sum.
    /// The first unit is linear, and the others are cut off below 0.
    pub fn new(units: &[f32]) -> Result<Self> {
        ensure!(
            !units.is_empty() && units.len().is_multiple_of(N + 2),
            "`units` must have rows of {} values, got {} values",
            N + 2,
            units.len()
        );
        ensure!(
            units
                .iter()
                .fold(true, |all, weight| all & (weight.abs() < 1e12)),
            "`units` has a weight that is NaN or huge"
        );
        let block = |rows: &[f32]| {
            let column = |at: usize| {
                std::array::from_fn(|unit| rows.get(unit * (N + 2) + at).map_or(0.0, |&w| w))
            };
            Block {
                weights: std::array::from_fn(column),
                bias: column(N),
                floor: [0.0; LANES],
                output: column(N + 1),
            }
        };
        let mut blocks: Vec<_> = units.chunks(LANES * (N + 2)).map(block).collect();
        blocks[0].floor[0] = f32::NEG_INFINITY;
        Ok(Self { blocks })
    }

    pub(super) fn log_odds(&self, inputs: &[f32; N]) -> f64 {
        f64::from(Arch::new().dispatch(Forward(self, inputs)))
    }
}

/// A pass through a network. Lanes never mix, so the result is the same for any width of vector.
struct Forward<'a, const N: usize>(&'a Network<N>, &'a [f32; N]);

impl<const N: usize> WithSimd for Forward<'_, N> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        const { assert!(N.is_multiple_of(4)) };
        let mut total = [0.0; LANES];
        for (at, total) in S::as_mut_simd_f32s(&mut total).0.iter_mut().enumerate() {
            for block in &self.0.blocks {
                // Four partial sums, so that no addition waits for the one before it.
                let mut sums = [simd.splat_f32s(0.0); 4];
                sums[0] = vector::<S>(&block.bias, at);
                let rows = block.weights.as_chunks::<4>().0;
                for (inputs, weights) in self.1.as_chunks::<4>().0.iter().zip(rows) {
                    for part in 0..4 {
                        let term = simd.mul_f32s(
                            simd.splat_f32s(inputs[part]),
                            vector::<S>(&weights[part], at),
                        );
                        sums[part] = simd.add_f32s(sums[part], term);
                    }
                }
                let units = simd.add_f32s(
                    simd.add_f32s(sums[0], sums[1]),
                    simd.add_f32s(sums[2], sums[3]),
                );
                let active = simd.max_f32s(units, vector::<S>(&block.floor, at));
                *total = simd.add_f32s(
                    *total,
                    simd.mul_f32s(active, vector::<S>(&block.output, at)),
                );
            }
        }
        sum_lanes(total)
    }
}

/// One of the vectors that make up some lanes.
#[inline(always)]
pub(super) fn vector<S: Simd>(lanes: &[f32; LANES], at: usize) -> S::f32s {
    S::as_simd_f32s(lanes).0[at]
}

/// A sum in a fixed order that vectors can follow.
#[inline(always)]
pub(super) fn sum_lanes(lanes: [f32; LANES]) -> f32 {
    let eight: [f32; 8] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 8]);
    let four: [f32; 4] = std::array::from_fn(|lane| eight[lane] + eight[lane + 4]);
    (four[0] + four[2]) + (four[1] + four[3])
}

/// Replaces each positive value by its logarithm in base 2, to about 0.01, the same on any processor.
#[inline(always)]
pub(super) fn take_logarithms(values: &mut [f32]) {
    for value in values {
        let bits = value.to_bits();
        let fraction = f32::from_bits(bits & 0x007F_FFFF | 0x3F80_0000) - 1.0;
        *value = ((bits >> 23) as i32 - 127) as f32 + fraction * (1.3466 - 0.3466 * fraction);
    }
}
