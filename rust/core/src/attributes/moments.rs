//! Moments of the pixels' coordinates.
//!
//! The raw sums are whole numbers and are centred as such, so a small node far from the origin
//! loses no precision, and a straight line has no width at all.

use std::array::from_fn;
use std::num::Wrapping;
use std::ops::{Add, Mul};

use super::accumulate::upward;
use super::scan::{Row, scan};
use crate::{Result, Tree};

/// The powers of `[z, y, x]` in each sum.
type Powers<const M: usize> = [[usize; 3]; M];

const PLANE: Powers<6> = [
    [0, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
    [0, 2, 0],
    [0, 1, 1],
    [0, 0, 2],
];
const SOLID: Powers<10> = [
    [0, 0, 0],
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
    [2, 0, 0],
    [1, 1, 0],
    [1, 0, 1],
    [0, 2, 0],
    [0, 1, 1],
    [0, 0, 2],
];
const PLANE_THIRD: Powers<10> = [
    [0, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
    [0, 2, 0],
    [0, 1, 1],
    [0, 0, 2],
    [0, 3, 0],
    [0, 2, 1],
    [0, 1, 2],
    [0, 0, 3],
];

/// The centroid and the covariance of each node's pixel centres, in physical units.
pub(super) enum Moments {
    /// For lines too: `[y, x]` and `[yy, yx, xx]`.
    Plane(Vec<([f64; 2], [f64; 3])>),
    /// `[z, y, x]` and `[zz, zy, zx, yy, yx, xx]`.
    Solid(Vec<([f64; 3], [f64; 6])>),
}

impl Moments {
    pub fn new(tree: &Tree, spacing: [f64; 3]) -> Result<Self> {
        if fits_64_bits(tree, 2) {
            Self::summed_in::<Wrapping<i64>>(tree, spacing)
        } else {
            Self::summed_in::<Wrapping<i128>>(tree, spacing)
        }
    }

    fn summed_in<S: Sum>(tree: &Tree, [dz, dy, dx]: [f64; 3]) -> Result<Self> {
        Ok(if tree.grid().ndim() < 3 {
            let sums = raw_sums(tree, |z, y, x| terms::<S, 6>(&PLANE, z, y, x))?;
            let centre = |[n, y, x, yy, yx, xx]: [S; 6]| {
                let share = 1.0 / n.real();
                let mean = |sum: S| sum.real() / n.real();
                let cov = |both, one, other| scatter(n, both, one, other) * share * share;
                let spread = [
                    cov(yy, y, y) * dy * dy,
                    cov(yx, y, x) * dy * dx,
                    cov(xx, x, x) * dx * dx,
                ];
                ([mean(y) * dy, mean(x) * dx], spread)
            };
            Self::Plane(sums.into_iter().map(centre).collect())
        } else {
            let sums = raw_sums(tree, |z, y, x| terms::<S, 10>(&SOLID, z, y, x))?;
            let centre = |sums: [S; 10]| {
                let (n, size) = (sums[0].real(), [dz, dy, dx]);
                let pairs = [[0, 0], [0, 1], [0, 2], [1, 1], [1, 2], [2, 2]];
                let spread = from_fn(|pair| {
                    let [i, j] = pairs[pair];
                    scatter(sums[0], sums[4 + pair], sums[1 + i], sums[1 + j]) / (n * n)
                        * size[i]
                        * size[j]
                });
                (
                    from_fn(|axis| sums[1 + axis].real() / n * size[axis]),
                    spread,
                )
            };
            Self::Solid(sums.into_iter().map(centre).collect())
        })
    }
}

/// For each node of a plane, the `rule` of its central moments in pixels, in the order of
/// [`PLANE_THIRD`].
pub(super) fn third_moments(tree: &Tree, rule: impl Fn([f64; 10]) -> f64) -> Result<Vec<f64>> {
    if fits_64_bits(tree, 3) {
        third_moments_in::<Wrapping<i64>>(tree, rule)
    } else {
        third_moments_in::<Wrapping<i128>>(tree, rule)
    }
}

fn third_moments_in<S: Sum>(tree: &Tree, rule: impl Fn([f64; 10]) -> f64) -> Result<Vec<f64>> {
    let sums = raw_sums(tree, |z, y, x| terms::<S, 10>(&PLANE_THIRD, z, y, x))?;
    let centre = |sums: [S; 10]| {
        // Moving to a pixel beside the centroid is exact; what is left of the move is small.
        let back = [1, 2].map(|axis| S::of(-(sums[axis].real() / sums[0].real()) as i64));
        let near = third_about(sums, back).map(S::real);
        rule(third_about(near, [-near[1] / near[0], -near[2] / near[0]]))
    };
    Ok(sums.iter().copied().map(centre).collect())
}

/// Whether the sums of products of `order` coordinates do.
fn fits_64_bits(tree: &Tree, order: u32) -> bool {
    let longest = tree.grid().extents().into_iter().max().unwrap_or(1) as u128;
    tree.grid().size() as u128 * longest.pow(order) < 1 << 62
}

/// The sums of [`PLANE_THIRD`] after `[dy, dx]` is added to every pixel.
#[inline(always)]
fn third_about<S: Copy + Add<Output = S> + Mul<Output = S>>(
    [n, y, x, yy, yx, xx, yyy, yyx, yxx, xxx]: [S; 10],
    [dy, dx]: [S; 2],
) -> [S; 10] {
    let ([_, y, yy, yyy], [_, yx, yyx], [_, yxx]) = (
        moved([n, y, yy, yyy], dy),
        moved([x, yx, yyx], dy),
        moved([xx, yxx], dy),
    );
    let ([_, x, xx, xxx], [_, yx, yxx], [_, yyx]) = (
        moved([n, x, xx, xxx], dx),
        moved([y, yx, yxx], dx),
        moved([yy, yyx], dx),
    );
    [n, y, x, yy, yx, xx, yyy, yyx, yxx, xxx]
}

/// The sums of one coordinate's rising powers after `by` is added to it: the binomial theorem, as
/// repeated steps of Pascal's triangle.
#[inline(always)]
fn moved<S: Copy + Add<Output = S> + Mul<Output = S>, const N: usize>(
    mut sums: [S; N],
    by: S,
) -> [S; N] {
    for done in 1..N {
        for power in (1..N).rev() {
            if power >= done {
                sums[power] = sums[power] + by * sums[power - 1];
            }
        }
    }
    sums
}

/// An integer wide enough for the sums. It wraps, since only the results have to fit.
trait Sum: Copy + Default + Send + Sync + Add<Output = Self> + Mul<Output = Self> {
    fn of(value: i64) -> Self;

    fn widen(self) -> i128;

    #[inline(always)]
    fn real(self) -> f64 {
        to_f64(self.widen())
    }
}

impl<I> Sum for Wrapping<I>
where
    I: From<i64> + Into<i128>,
    Self: Copy + Default + Send + Sync + Add<Output = Self> + Mul<Output = Self>,
{
    #[inline(always)]
    fn of(value: i64) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    fn widen(self) -> i128 {
        self.0.into()
    }
}

#[inline(always)]
fn terms<S: Sum, const M: usize>(powers: &Powers<M>, z: usize, y: usize, x: usize) -> [S; M] {
    let table = [z, y, x].map(|at| {
        let at = S::of(at as i64);
        [S::of(1), at, at * at]
    });
    let power = |axis: usize, power: usize| match power {
        0..=2 => table[axis][power],
        _ => table[axis][2] * table[axis][1],
    };
    from_fn(|term| {
        power(0, powers[term][0]) * power(1, powers[term][1]) * power(2, powers[term][2])
    })
}

fn raw_sums<S: Sum, const M: usize>(
    tree: &Tree,
    terms: impl Fn(usize, usize, usize) -> [S; M] + Sync,
) -> Result<Vec<[S; M]>> {
    let add = |one: [S; M], other: [S; M]| from_fn(|term| one[term] + other[term]);
    let visit = |sums: &mut [[S; M]], row: Row| {
        for (x, &node) in row.nodes.iter().enumerate() {
            if let Some(sum) = sums.get_mut(node as usize) {
                *sum = add(*sum, terms(row.z, row.y, x));
            }
        }
    };
    Ok(upward(
        tree,
        scan(tree, [S::default(); M], visit, add)?,
        add,
    ))
}

/// `n` squared times the covariance of two coordinates, from the sum of their products and their sums.
#[inline(always)]
fn scatter<S: Sum>(n: S, both: S, one: S, other: S) -> f64 {
    to_f64(
        n.widen()
            .wrapping_mul(both.widen())
            .wrapping_sub(one.widen().wrapping_mul(other.widen())),
    )
}

/// `value as f64`, which is a slow call unless the value is known to fit 64 bits.
#[inline(always)]
pub(super) fn to_f64(value: i128) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(value: i128) -> f64 {
        value as f64
    }
    i64::try_from(value).map_or_else(|_| wide(value), |narrow| narrow as f64)
}
