//! Arithmetic on one value of many nodes at once, written so that the compiler vectorises it.
//!
//! Sums have a fixed order and nothing is fused, so every instruction set gives the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// How many nodes form a block. A block's lanes for every class stay in the first-level cache.
pub const BLOCK: usize = 128;

/// One number for each node of a block.
pub type Lane = [f64; BLOCK];

/// [`exp`] gives 0 below this, about ln(1e-140), which keeps later products from going subnormal.
const EXP_CUTOFF: f64 = -322.0;

/// Adding it leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The sum of `term(i)` over a block.
#[inline(always)]
pub fn sum(term: impl Fn(usize) -> f64) -> f64 {
    let mut terms = [0.0; BLOCK];
    for (i, slot) in terms.iter_mut().enumerate() {
        *slot = term(i);
    }
    let mut partial = [0.0; 8];
    for chunk in terms.as_chunks::<8>().0 {
        for i in 0..8 {
            partial[i] += chunk[i];
        }
    }
    partial.iter().sum()
}

/// The larger of two numbers, in one instruction: `f64::max` spends more on NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// e^x for x <= 0, to 1e-13, without branches.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2;
    let mut coefficient = 1.0 / 39_916_800.0;
    let mut series = coefficient;
    for order in (1..12).rev() {
        coefficient *= f64::from(order);
        series = series * rest + coefficient;
    }
    let power_of_two = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    if x > EXP_CUTOFF {
        series * power_of_two
    } else {
        0.0
    }
}

/// The natural logarithm of a positive normal number, to 1e-15, without branches.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const ONE: u64 = 1f64.to_bits();
    let biased_exponent = x.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits()) >> 52;
    let exponent = f64::from_bits(ROUNDER.to_bits() + biased_exponent) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits(
        x.to_bits()
            .wrapping_sub(biased_exponent << 52)
            .wrapping_add(ONE),
    );
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 0.0;
    for order in (0..10).rev() {
        series = series * (ratio * ratio) + 2.0 / f64::from(2 * order + 1);
    }
    exponent * LN_2 + series * ratio
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        for step in 0..32_000 {
            let x = -0.01 * f64::from(step);
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-13);
            for y in [(2.0 * x).exp(), (-2.0 * x).exp()] {
                assert!((ln(y) - y.ln()).abs() <= 1e-15 * y.ln().abs());
            }
        }
        assert_eq!(exp(f64::NEG_INFINITY), 0.0);
        assert_eq!(exp(-1e200), 0.0);
    }
}
