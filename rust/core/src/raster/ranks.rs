//! Medians and quantiles, of lists and of windows.

use super::Plane;
use crate::Pixel;

/// Windows that are sorted side by side.
const LANES: usize = 32;

impl Plane {
    /// The median of the numbers within `reach` of each value.
    pub fn median_filter(&self, reach: usize) -> Self {
        self.window_medians(2 * reach + 1, 1)
    }

    /// The median of the numbers in each block of `side` by `side` values.
    pub fn block_medians(&self, side: usize) -> Self {
        self.window_medians(side, side)
    }

    /// For square windows that lie `step` apart. NaN values are left out, and a window that has
    /// nothing else gives NaN.
    fn window_medians(&self, side: usize, step: usize) -> Self {
        let (network, margin) = (sorting_network(side * side), (side - step) / 2);
        Self::from_rows(
            self.shape().map(|extent| extent.div_ceil(step)),
            #[inline(always)]
            |y, row, scratch| {
                scratch.resize(side * side * LANES, 0.0);
                let places = scratch.as_chunks_mut::<LANES>().0;
                for (first, medians) in (0..).step_by(LANES).zip(row.chunks_mut(LANES)) {
                    let mut counts = [0_u32; LANES];
                    for (place, lanes) in places.iter_mut().enumerate() {
                        let y = (step * y + place / side).wrapping_sub(margin);
                        let line = self.row(y.min(self.height - 1));
                        let left = (step * first + place % side).wrapping_sub(margin);
                        for lane in 0..LANES {
                            let x = left.wrapping_add(step * lane);
                            let value = line[x.min(line.len() - 1)];
                            let is_number = (y < self.height) & (x < line.len()) & !value.is_nan();
                            lanes[lane] = if is_number { value } else { f32::INFINITY };
                            counts[lane] += u32::from(is_number);
                        }
                    }
                    for &[low, high] in &network {
                        let (a, b) = (places[low], places[high]);
                        places[low] =
                            std::array::from_fn(|k| if a[k] < b[k] { a[k] } else { b[k] });
                        places[high] =
                            std::array::from_fn(|k| if a[k] > b[k] { a[k] } else { b[k] });
                    }
                    for (lane, median) in medians.iter_mut().enumerate() {
                        *median = match counts[lane] as usize {
                            0 => f32::NAN,
                            count => {
                                places[(count - 1) / 2][lane].midpoint(places[count / 2][lane])
                            }
                        };
                    }
                }
            },
        )
    }
}

/// The pairs of places to put in order, one after another, that sort any `len` values: Batcher's
/// merge exchange. It has no branches, so vectors can follow it.
fn sorting_network(len: usize) -> Vec<[usize; 2]> {
    let halvings = |from: usize| {
        std::iter::successors(Some(from), |bit| Some(bit / 2)).take_while(|&bit| bit > 0)
    };
    let top = len.next_power_of_two() / 2;
    let mut pairs = Vec::new();
    for bit in halvings(top) {
        let later = halvings(top)
            .take_while(|&span| span > bit)
            .map(|span| (span - bit, bit));
        for (gap, phase) in [(bit, 0)].into_iter().chain(later) {
            let lows = (0..len - gap).filter(|low| low & bit == phase);
            pairs.extend(lows.map(|low| [low, low + gap]));
        }
    }
    pairs
}

/// The median, or 0 of nothing.
pub(crate) fn median(values: &[f32]) -> f32 {
    if values.is_empty() {
        return 0.0;
    }
    // Integers compare much faster than floats in their total order.
    let mut keys = Vec::from_iter(values.iter().map(|value| value.key()));
    let (below, &mut upper, _) = keys.select_nth_unstable(values.len() / 2);
    let lower = match below.iter().max() {
        Some(&lower) if values.len().is_multiple_of(2) => lower,
        _ => upper,
    };
    f32::from_key(lower).midpoint(f32::from_key(upper))
}

/// The median of the values that are numbers.
pub(crate) fn median_of(values: impl Iterator<Item = f32>) -> f32 {
    median(&values.filter(|value| value.is_finite()).collect::<Vec<_>>())
}

/// The value that this share of `values` lies under; 0 if there are none.
pub(crate) fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    let Some(last) = values.len().checked_sub(1) else {
        return 0.0;
    };
    let rank = ((last as f32 * share) as usize).min(last);
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}

#[cfg(test)]
mod tests {
    use super::{Plane, median};

    #[test]
    fn a_windows_median_is_that_of_its_numbers() {
        let value = |k: usize| match k * k % 1009 {
            ..200 => f32::NAN,
            number => (number % 97) as f32 - 40.0,
        };
        let values: Vec<f32> = (0..19 * 277).map(value).collect();
        let plane = Plane::new("values", &values, [19, 277]).unwrap();
        for (side, step) in [(1, 1), (3, 1), (5, 1), (8, 8)] {
            let medians = plane.window_medians(side, step);
            let span = |at: usize, extent: usize| {
                let margin = (side - step) / 2;
                (step * at).saturating_sub(margin)..extent.min(step * at + side - margin)
            };
            for (at, &found) in medians.values.iter().enumerate() {
                let rows = span(at / medians.width, plane.height);
                let window =
                    rows.flat_map(|y| &plane.row(y)[span(at % medians.width, plane.width)]);
                let numbers: Vec<f32> = window.copied().filter(|v| !v.is_nan()).collect();
                assert!(if numbers.is_empty() {
                    found.is_nan()
                } else {
                    found == median(&numbers)
                });
            }
        }
    }
}
