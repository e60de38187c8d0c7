//! Values gathered up the tree, and handed down it.
//!
//! The statistics of a band skip its NaN pixels, and are NaN for a node that has no other.

use super::scan::own_area;
use crate::{Pixel, Result, Tree};

/// Which end of the order to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    /// The smallest value.
    Min,
    /// The largest value.
    Max,
}

impl Extreme {
    #[inline(always)]
    fn of<T: Pixel>(self, one: T, other: T) -> T {
        // The test for NaN stands apart, so that the comparison needs no branch.
        if one.is_nan() {
            return other;
        }
        let (least, most) = (if other < one { other } else { one }, if other > one { other } else { one });
        if self == Self::Max { most } else { least }
    }

    /// [`accumulate`] with this extreme: the extreme of each node's value and its descendants'.
    pub fn of_branches<T: Pixel>(self, tree: &Tree, values: Vec<T>) -> Result<Vec<T>> {
        accumulate(tree, values, |parent, child| self.of(parent, child))
    }
}

/// Goes up from the leaves, replacing each parent's value by `merge(parent's, child's)`.
pub fn accumulate<A: Copy>(
    tree: &Tree,
    values: Vec<A>,
    merge: impl Fn(A, A) -> A,
) -> Result<Vec<A>> {
    tree.ensure_per_node("values", &values)?;
    Ok(upward(tree, values, merge))
}

/// Goes down from the root, replacing each child's value by `merge(parent's, child's)`.
pub fn propagate<A: Copy>(
    tree: &Tree,
    mut values: Vec<A>,
    merge: impl Fn(A, A) -> A,
) -> Result<Vec<A>> {
    tree.ensure_per_node("values", &values)?;
    tree.links()
        .for_each(|(node, up)| values[node] = merge(values[up], values[node]));
    Ok(values)
}

/// The extreme of each node's value and its ancestors'.
pub fn propagate_extreme<T: Pixel>(tree: &Tree, values: Vec<T>, which: Extreme) -> Result<Vec<T>> {
    propagate(tree, values, |parent, child| which.of(parent, child))
}

/// The sum of `band` over each node's pixels.
pub fn accumulate_sum<T: Pixel>(tree: &Tree, band: &[T]) -> Result<Vec<f64>> {
    let own = per_owner(tree, band, 0.0, |sum, value| *sum += value.to_f64())?;
    Ok(upward(tree, own, |one, other| one + other))
}

/// The mean of `band` over each node's pixels.
pub fn accumulate_mean<T: Pixel>(tree: &Tree, band: &[T]) -> Result<Vec<f64>> {
    let own = per_owner(tree, band, [0.0; 2], |[sum, count], value| {
        *sum += value.to_f64();
        *count += 1.0;
    })?;
    let totals = upward(tree, own, |one, other| {
        [one[0] + other[0], one[1] + other[1]]
    });
    Ok(totals.iter().map(|[sum, count]| sum / count).collect())
}

/// The variance of `band` over each node's pixels.
pub fn accumulate_variance<T: Pixel>(tree: &Tree, band: &[T]) -> Result<Vec<f64>> {
    let own = per_owner(tree, band, Spread::default(), |spread, value| {
        *spread = spread.merge(Spread::flat(1, value.to_f64()));
    })?;
    Ok(Spread::variances(tree, own))
}

/// The same for the image whose pixels have their node's level, which needs only their number.
pub(super) fn level_variance(tree: &Tree, levels: &[f64]) -> Result<Vec<f64>> {
    let own = own_area(tree)?
        .into_iter()
        .zip(levels)
        .map(|(count, &level)| Spread::flat(count, level));
    Ok(Spread::variances(tree, own.collect()))
}

/// The smallest or largest value of `band` among each node's pixels.
pub fn accumulate_extreme<T: Pixel>(tree: &Tree, band: &[T], which: Extreme) -> Result<Vec<T>> {
    let loses_to_all = match (T::FLOAT, which) {
        (true, _) => f64::NAN,
        (false, Extreme::Min) => f64::INFINITY,
        (false, Extreme::Max) => f64::NEG_INFINITY,
    };
    let own = per_owner(tree, band, T::from_f64(loses_to_all), |best, value| {
        *best = which.of(*best, value)
    })?;
    which.of_branches(tree, own)
}

pub(super) fn upward<A: Copy>(
    tree: &Tree,
    mut values: Vec<A>,
    merge: impl Fn(A, A) -> A,
) -> Vec<A> {
    tree.links()
        .rev()
        .for_each(|(node, up)| values[up] = merge(values[up], values[node]));
    values
}

/// Adds each pixel of `band` to the state of the node that owns it.
fn per_owner<T: Pixel, A: Copy>(
    tree: &Tree,
    band: &[T],
    empty: A,
    add: impl Fn(&mut A, T),
) -> Result<Vec<A>> {
    tree.grid().ensure_per_pixel("values", band)?;
    let mut states = vec![empty; tree.len()];
    for (&node, &value) in tree
        .node_map()
        .iter()
        .zip(band)
        .filter(|(_, value)| !value.is_nan())
    {
        if let Some(state) = states.get_mut(node as usize) {
            add(state, value);
        }
    }
    Ok(states)
}

/// Sums of differences from one of the values: a large offset then costs no precision.
#[derive(Clone, Copy, Default)]
struct Spread {
    count: f64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl Spread {
    fn flat(count: u32, origin: f64) -> Self {
        Self {
            count: count.into(),
            origin,
            ..Self::default()
        }
    }

    fn variances(tree: &Tree, own: Vec<Self>) -> Vec<f64> {
        upward(tree, own, Self::merge)
            .iter()
            .map(Self::variance)
            .collect()
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let shift = other.origin.minus(self.origin);
        Self {
            count: self.count + other.count,
            origin: self.origin,
            sum: self.sum + other.sum + shift * other.count,
            squares: self.squares + other.squares + shift * (2.0 * other.sum + shift * other.count),
        }
    }

    fn variance(&self) -> f64 {
        if !self.squares.is_finite() {
            return f64::INFINITY;
        }
        (self.squares - self.sum * self.sum / self.count).max(0.0) / self.count
    }
}
