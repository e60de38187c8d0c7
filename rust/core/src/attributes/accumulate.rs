//! Values gathered up the tree, and handed down it.
//!
//! The statistics of a band skip its NaN pixels, and are NaN for a node that has no other.

use std::cell::Cell;

use super::scan::own_area;
use crate::simd::dispatch;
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
    /// A key that is highest at this extreme, and 0 at NaN. Keys compare faster than floats do.
    #[inline(always)]
    fn key<T: Pixel>(self, value: T) -> T::Key {
        let key = if self == Self::Max {
            value.key()
        } else {
            !value.key()
        };
        if value.is_nan() {
            T::Key::default()
        } else {
            key
        }
    }

    /// The value of a [`key`](Self::key).
    #[inline(always)]
    fn value<T: Pixel>(self, key: T::Key) -> T {
        let value = T::from_key(if self == Self::Max { key } else { !key });
        if T::FLOAT && key == T::Key::default() {
            T::from_f64(f64::NAN)
        } else {
            value
        }
    }

    /// Lets `pass` work on the keys of `values`.
    fn on_keys<T: Pixel>(
        self,
        mut values: Vec<T>,
        pass: impl FnOnce(Vec<T::Key>) -> Result<Vec<T::Key>>,
    ) -> Result<Vec<T>> {
        let mut keys = vec![T::Key::default(); values.len()];
        convert(
            &values,
            &mut keys,
            #[inline(always)]
            move |value| self.key(value),
        );
        convert(
            &pass(keys)?,
            &mut values,
            #[inline(always)]
            move |key| self.value(key),
        );
        Ok(values)
    }

    /// [`accumulate`] with this extreme: the extreme of each node's value and its descendants'.
    pub fn of_branches<T: Pixel>(self, tree: &Tree, values: Vec<T>) -> Result<Vec<T>> {
        self.on_keys(values, |keys| accumulate(tree, keys, Ord::max))
    }
}

fn convert<A: Copy, B>(from: &[A], to: &mut [B], rule: impl Fn(A) -> B) {
    dispatch(
        #[inline(always)]
        move || {
            for (to, &from) in to.iter_mut().zip(from) {
                *to = rule(from);
            }
        },
    );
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
    let cells = Cell::from_mut(&mut values[..]).as_slice_of_cells();
    for (own, &up) in cells[1..].iter().zip(&tree.parent()[1..]) {
        own.set(merge(cells[up as usize].get(), own.get()));
    }
    Ok(values)
}

/// The extreme of each node's value and its ancestors'.
pub fn propagate_extreme<T: Pixel>(tree: &Tree, values: Vec<T>, which: Extreme) -> Result<Vec<T>> {
    which.on_keys(values, |keys| propagate(tree, keys, Ord::max))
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
    let own = per_owner(tree, band, T::Key::default(), |best, value| {
        *best = which.key(value).max(*best)
    })?;
    Ok(upward(tree, own, Ord::max)
        .into_iter()
        .map(|key| which.value(key))
        .collect())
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
