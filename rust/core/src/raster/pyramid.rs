//! Quick changes of resolution by a whole factor, and values between pixels.

use super::Plane;

impl Plane {
    /// The means of blocks of `N` by `N` pixels. The last row and column fill partial blocks.
    pub fn block_means<const N: usize>(&self) -> Self {
        self.block_means_of::<N>(|value| value)
    }

    /// The same for `term` of each pixel.
    pub fn block_means_of<const N: usize>(&self, term: impl Fn(f32) -> f32 + Sync) -> Self {
        Self::from_rows(
            self.shape().map(|extent| extent.div_ceil(N)),
            #[inline(always)]
            |y, row, sums| {
                sums.clear();
                sums.resize(N * row.len(), 0.0);
                for step in 0..N {
                    let line = self.row((N * y + step).min(self.height - 1));
                    sums.iter_mut()
                        .zip(line)
                        .for_each(|(sum, &v)| *sum += term(v));
                }
                let last = sums[self.width - 1];
                sums[self.width..].fill(last);
                for (out, block) in row.iter_mut().zip(sums.as_chunks::<N>().0) {
                    *out = block.iter().sum::<f32>() / (N * N) as f32;
                }
            },
        )
    }

    /// Undoes [`Plane::block_means`] by linear interpolation.
    pub fn enlarge<const N: usize>(&self, shape: [usize; 2]) -> Self {
        Self::from_rows(
            shape,
            #[inline(always)]
            |y, row, scratch| row.copy_from_slice(&self.enlarged_row::<N>(y, scratch)[..shape[1]]),
        )
    }

    /// One row of [`Plane::enlarge`], `N` times as long as this plane's, in `scratch`.
    #[inline(always)]
    pub fn enlarged_row<'a, const N: usize>(
        &self,
        y: usize,
        scratch: &'a mut Vec<f32>,
    ) -> &'a [f32] {
        let width = self.width;
        scratch.resize((N + 1) * width + 2, 0.0);
        let (line, row) = scratch.split_at_mut(width + 2);
        let (top, bottom, share) = bracket((y as f32 + 0.5) / N as f32 - 0.5, self.height);
        for ((out, a), b) in line[1..]
            .iter_mut()
            .zip(self.row(top))
            .zip(self.row(bottom))
        {
            *out = a + share * (b - a);
        }
        (line[0], line[width + 1]) = (line[1], line[width]);
        let triples = line.iter().zip(&line[1..]).zip(&line[2..]);
        for (block, ((&left, &centre), &right)) in
            row.as_chunks_mut::<N>().0.iter_mut().zip(triples)
        {
            for (step, out) in block.iter_mut().enumerate() {
                let offset = (step as f32 + 0.5) / N as f32 - 0.5;
                let side = if offset < 0.0 { left } else { right };
                *out = centre + offset.abs() * (side - centre);
            }
        }
        row
    }
}

/// Linear interpolation of `value(y, x)`, which is continued as a constant past the borders.
#[inline(always)]
pub(crate) fn interpolate(
    [y, x]: [f32; 2],
    [height, width]: [usize; 2],
    value: impl Fn(usize, usize) -> f32,
) -> f32 {
    let (top, bottom, down) = bracket(y, height);
    let (left, right, across) = bracket(x, width);
    let line = |y| (1.0 - across) * value(y, left) + across * value(y, right);
    (1.0 - down) * line(top) + down * line(bottom)
}

/// The indices on either side of `at`, and the share of the second.
#[inline(always)]
fn bracket(at: f32, extent: usize) -> (usize, usize, f32) {
    let at = at.max(0.0);
    // Signed integers convert to and from floats in one instruction.
    let low = (at as i64).min(extent as i64 - 1);
    (
        low as usize,
        (low as usize + 1).min(extent - 1),
        (at - low as f32).min(1.0),
    )
}
