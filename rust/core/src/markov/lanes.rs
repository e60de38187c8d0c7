//! Arithmetic on one value of many nodes at once, written so that the compiler vectorises it.
//!
//! Sums have a fixed order, whatever the width of the vectors.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::{Deref, DerefMut};

/// How many nodes form a block. A block's lanes for every class stay in the first-level cache.
pub const BLOCK: usize = 128;

/// One number for each node of a block.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct Lane(pub [f64; BLOCK]);

impl Lane {
    /// 0 at every node.
    pub const ZERO: Self = Self([0.0; BLOCK]);
}

impl Deref for Lane {
    type Target = [f64; BLOCK];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Lane {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Whether the processor multiplies and adds in one instruction. Inside [`dispatch_fused`] it is a
/// constant, which costs no branch.
#[derive(Clone, Copy)]
pub struct Fused(pub bool);

impl Fused {
    /// a * b + c. Without the instruction, `f64::mul_add` would be a slow library call.
    #[inline(always)]
    pub fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        if self.0 { a.mul_add(b, c) } else { a * b + c }
    }
}

/// Like [`crate::simd::dispatch`], for kernels that gain from [`Fused`].
#[inline(always)]
pub fn dispatch_fused<R>(kernel: impl FnOnce(Fused) -> R) -> R {
    struct Kernel<F>(F);
    impl<R, F: FnOnce(Fused) -> R> pulp::WithSimd for Kernel<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, _: S) -> R {
            self.0(Fused(S::F64_LANES > 1 && !cfg!(target_family = "wasm")))
        }
    }
    pulp::Arch::new().dispatch(Kernel(kernel))
}

/// [`exp`] gives 0 below this, about ln(1e-140), which keeps later products from going subnormal.
const EXP_CUTOFF: f64 = -322.0;

/// Adding it leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The sum of `term(i)` over a block.
#[inline(always)]
pub fn sum(term: impl Fn(usize) -> f64) -> f64 {
    let mut partial = [0.0; BLOCK / 4];
    for (i, slot) in partial.iter_mut().enumerate() {
        *slot = (term(i) + term(i + BLOCK / 4)) + (term(i + BLOCK / 2) + term(i + BLOCK / 4 * 3));
    }
    for half in [16, 8, 4, 2, 1] {
        for i in 0..half {
            partial[i] += partial[i + half];
        }
    }
    partial[0]
}

/// The larger of two numbers, in one instruction: `f64::max` spends more on NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// e^x for x <= 0, to 1e-13, without branches.
#[inline(always)]
pub fn exp(x: f64, fused: Fused) -> f64 {
    let rounded = fused.mul_add(x, LOG2_E, ROUNDER);
    let rest = fused.mul_add(rounded - ROUNDER, -LN_2, x);
    // Taylor's series. Its even and odd terms don't wait for each other.
    let mut coefficient = 1.0 / 39_916_800.0;
    let (mut odd, mut even) = (coefficient, 11.0 * coefficient);
    for order in [11.0, 9.0, 7.0, 5.0, 3.0] {
        coefficient *= order * (order - 1.0);
        odd = fused.mul_add(odd, rest * rest, coefficient);
        even = fused.mul_add(even, rest * rest, coefficient * (order - 2.0));
    }
    let series = fused.mul_add(odd, rest, even);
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
            for fused in [Fused(false), Fused(true)] {
                assert!((exp(x, fused) / x.exp() - 1.0).abs() < 1e-13);
            }
            for y in [(2.0 * x).exp(), (-2.0 * x).exp()] {
                assert!((ln(y) - y.ln()).abs() <= 1e-15 * y.ln().abs());
            }
        }
        assert_eq!(exp(f64::NEG_INFINITY, Fused(true)), 0.0);
        assert_eq!(exp(-1e200, Fused(false)), 0.0);
    }
}
