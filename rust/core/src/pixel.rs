//! Pixel types, and the unsigned keys that put them in order.
//!
//! Builders work on keys, so they compile four times and not once per pixel type.

use std::fmt::Debug;
use std::ops::Not;

use half::f16;

/// An unsigned integer that stands for a pixel value and sorts like it.
pub trait Key:
    Copy + Ord + Default + Debug + Send + Sync + Not<Output = Self> + Into<u64> + 'static
{
    /// The low bits of `wide`.
    fn truncate(wide: u64) -> Self;
}

/// A grey level.
pub trait Pixel: Copy + PartialOrd + Default + Debug + Send + Sync + 'static {
    /// The key of the same width.
    type Key: Key;

    /// Whether the type has NaN.
    const FLOAT: bool = false;

    /// A key that orders as the value does. `-0.0` and `0.0` share one.
    fn key(self) -> Self::Key;

    /// The value that has this key.
    fn from_key(key: Self::Key) -> Self;

    /// The nearest `f64`.
    fn to_f64(self) -> f64;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;

    /// `self - other`, taken before any rounding, so that close 64-bit levels stay apart.
    fn minus(self, other: Self) -> f64;

    /// Whether the value is NaN, and so belongs to no component.
    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {
            #[inline(always)]
            fn truncate(wide: u64) -> Self {
                wide as $key
            }
        }
    )*};
}
keys!(u8, u16, u32, u64);

macro_rules! integers {
    ($($pixel:ty => $key:ty),*) => {$(
        impl Pixel for $pixel {
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                (self ^ <$pixel>::MIN) as $key
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                key as $pixel ^ <$pixel>::MIN
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value.round_ties_even() as $pixel
            }

            #[inline(always)]
            fn minus(self, other: Self) -> f64 {
                if size_of::<Self>() < 8 {
                    return (self as i64 - other as i64) as f64;
                }
                let distance = self.abs_diff(other) as f64;
                if self < other { -distance } else { distance }
            }
        }
    )*};
}
integers!(u8 => u8, u16 => u16, u32 => u32, u64 => u64, i8 => u8, i16 => u16, i32 => u32, i64 => u64);

macro_rules! floats {
    ($($pixel:ty => $key:ty, $narrow:expr);*) => {$(
        impl Pixel for $pixel {
            type Key = $key;
            const FLOAT: bool = true;

            #[inline(always)]
            fn key(self) -> $key {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                let bits = self.to_bits();
                // Negating, where flipping the bits is usual, puts both zeros on one key.
                if bits & SIGN == 0 { bits | SIGN } else { bits.wrapping_neg() }
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                Self::from_bits(if key & SIGN == 0 { key.wrapping_neg() } else { key ^ SIGN })
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                $narrow(value)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> f64 {
                // Equal infinities are no distance apart.
                if self == other { 0.0 } else { f64::from(self) - f64::from(other) }
            }
        }
    )*};
}
floats!(f16 => u16, f16::from_f64; f32 => u32, |value| value as f32; f64 => u64, f64::from);
