//! Ways to go through some of an image's pixels.

/// About `count` pixels `[y, x]`, spread evenly and never in line with a periodic pattern.
pub(super) fn scatter(
    [height, width]: [usize; 2],
    count: usize,
) -> impl Iterator<Item = [usize; 2]> {
    let step = (height * width / count).isqrt().max(1);
    let (down, across) = (step.min(height), step.min(width));
    (0..height / down).flat_map(move |row| {
        let y = row * down + (row * 5 / 3) % down;
        (row * 7 / 4 % across..width)
            .step_by(across)
            .map(move |x| [y, x])
    })
}

/// A pixel and its neighbours.
pub(super) fn around(
    [y, x]: [usize; 2],
    [height, width]: [usize; 2],
) -> impl Iterator<Item = [usize; 2]> {
    (y.saturating_sub(1)..height.min(y + 2))
        .flat_map(move |v| (x.saturating_sub(1)..width.min(x + 2)).map(move |u| [v, u]))
}
