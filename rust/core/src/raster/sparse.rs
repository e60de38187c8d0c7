//! Finding the few pixels that matter, and runs of equal pixels, many at a time.

use std::ops::Range;

use crate::simd::dispatch;

/// Calls `visit(y, x, value)` on the few pixels of an image that are `wanted`.
#[inline(always)]
pub(crate) fn for_each_where<T: Copy>(
    values: &[T],
    width: usize,
    wanted: impl Fn(T) -> bool,
    mut visit: impl FnMut(usize, usize, T),
) {
    dispatch(
        #[inline(always)]
        || {
            for (y, row) in values.chunks(width).enumerate() {
                for_each_pair_where(
                    [row, row],
                    |value, _| wanted(value),
                    #[inline(always)]
                    |x| visit(y, x, row[x]),
                );
            }
        },
    );
}

/// Calls `visit(x)` at the few places where the items of two lines are `wanted`.
#[inline(always)]
fn for_each_pair_where<T: Copy>(
    [first, second]: [&[T]; 2],
    wanted: impl Fn(T, T) -> bool,
    mut visit: impl FnMut(usize),
) {
    const BLOCK: usize = 32;
    for (block, (first, second)) in first.chunks(BLOCK).zip(second.chunks(BLOCK)).enumerate() {
        let pairs = first.iter().zip(second).enumerate();
        let mut bits = pairs.fold(0_u32, |bits, (k, (&a, &b))| {
            bits | u32::from(wanted(a, b)) << k
        });
        while bits != 0 {
            visit(block * BLOCK + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}

/// Equal pixels side by side.
pub(crate) struct Run<T> {
    pub value: T,
    pub y: usize,
    pub columns: Range<usize>,
}

/// The runs of the values that are `wanted`, in raster order.
pub(crate) fn runs<T: Copy + PartialEq>(
    values: &[T],
    width: usize,
    wanted: impl Fn(T) -> bool,
) -> Vec<Run<T>> {
    let mut runs = Vec::new();
    dispatch(
        #[inline(always)]
        || {
            for (y, row) in values.chunks(width).enumerate() {
                let mut start = 0;
                let mut end_at = |end: usize| {
                    if wanted(row[start]) {
                        runs.push(Run {
                            value: row[start],
                            y,
                            columns: start..end,
                        });
                    }
                    start = end;
                };
                for_each_pair_where(
                    [&row[..width - 1], &row[1..]],
                    |a, b| a != b,
                    #[inline(always)]
                    |x| end_at(x + 1),
                );
                end_at(width);
            }
        },
    );
    runs
}

/// Visits the indices of each two of these [`runs`] that share a side.
pub(crate) fn for_each_contact<T>(runs: &[Run<T>], mut visit: impl FnMut([usize; 2])) {
    let start = |index: usize| runs.get(index).map(|run| (run.y, run.columns.start));
    let mut below = 0;
    for (index, Run { y, columns, .. }) in runs.iter().enumerate() {
        while runs
            .get(below)
            .is_some_and(|run| (run.y, run.columns.end) <= (y + 1, columns.start))
        {
            below += 1;
        }
        let under =
            (below..runs.len()).take_while(|&other| start(other) < Some((y + 1, columns.end)));
        let beside = (start(index + 1) == Some((*y, columns.end))).then_some(index + 1);
        under.chain(beside).for_each(|other| visit([index, other]));
    }
}
