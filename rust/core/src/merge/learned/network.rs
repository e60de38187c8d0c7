//! A small classifier that gives log-odds.

use crate::Result;
use crate::error::ensure;

/// Hidden units that are summed side by side.
const LANES: usize = 16;

/// A linear function of `N` inputs, plus one layer of rectified units.
#[derive(Debug, Clone, PartialEq)]
pub struct Network<const N: usize> {
    blocks: Vec<Block<N>>,
}

#[derive(Debug, Clone, PartialEq)]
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
            units.iter().all(|weight| weight.abs() < 1e12),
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

    #[inline(always)]
    pub(super) fn log_odds(&self, inputs: &[f32; N]) -> f64 {
        const { assert!(N.is_multiple_of(4)) };
        let mut total = [0.0; LANES];
        for block in &self.blocks {
            // Four partial sums, so that no addition waits for the one before it.
            let mut sums = [block.bias, [0.0; LANES], [0.0; LANES], [0.0; LANES]];
            for (inputs, weights) in inputs
                .as_chunks::<4>()
                .0
                .iter()
                .zip(block.weights.as_chunks::<4>().0)
            {
                for part in 0..4 {
                    for lane in 0..LANES {
                        sums[part][lane] += inputs[part] * weights[part][lane];
                    }
                }
            }
            for lane in 0..LANES {
                let unit = (sums[0][lane] + sums[1][lane]) + (sums[2][lane] + sums[3][lane]);
                let floor = block.floor[lane];
                total[lane] += block.output[lane] * if unit > floor { unit } else { floor };
            }
        }
        f64::from(sum_lanes(total))
    }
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
