use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use treemorph::raster::{
    Interpolation, dilation, erosion, gaussian_blur, gaussian_kernel, resize, separable,
};

const SHAPES: [[usize; 2]; 6] = [[1, 1], [1, 9], [5, 1], [3, 7], [20, 64], [35, 150]];

fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..len).map(|_| rng.random()).collect()
}

/// The pixel at `(y, x)`, found by bouncing off the borders.
fn at(image: &[f32], shape: [usize; 2], y: isize, x: isize) -> f32 {
    let bounce = |mut index: isize, len: isize| {
        while !(0..len).contains(&index) {
            index = if index < 0 { -1 } else { 2 * len - 1 } - index;
        }
        index as usize
    };
    image[bounce(y, shape[0] as isize) * shape[1] + bounce(x, shape[1] as isize)]
}

#[test]
fn separable_equals_the_double_sum() {
    let (down, across) = (noise(9, 1), noise(5, 2));
    for shape in SHAPES {
        let image = noise(shape[0] * shape[1], 3);
        let filtered = separable(&image, shape, &down, &across).unwrap();
        for (pixel, found) in filtered.iter().enumerate() {
            let (y, x) = ((pixel / shape[1]) as isize, (pixel % shape[1]) as isize);
            let mut expected = 0.0;
            for (dy, a) in (-4..).zip(&down) {
                for (dx, b) in (-2..).zip(&across) {
                    expected += a * b * at(&image, shape, y + dy, x + dx);
                }
            }
            assert!((found - expected).abs() < 1e-4, "{shape:?} at {pixel}");
        }
    }
}

#[test]
fn the_kernel_has_unit_mass_and_the_asked_variance() {
    assert_eq!(gaussian_kernel(0.0).unwrap(), [1.0]);
    let kernel = gaussian_kernel(2.5).unwrap();
    let variance: f32 = (-10..).zip(&kernel).map(|(x, w)| (x * x) as f32 * w).sum();
    assert!((kernel.iter().sum::<f32>() - 1.0).abs() < 1e-6);
    assert!((variance - 6.25).abs() < 0.01);
}

#[test]
fn bad_arguments_are_errors() {
    assert!(gaussian_blur(&[0.0; 5], [2, 3], 1.0).is_err());
    assert!(gaussian_blur(&[], [0, 3], 1.0).is_err());
    assert!(gaussian_blur(&[0.0], [1, 1], f32::NAN).is_err());
    assert!(separable(&[0.0], [1, 1], &[0.5, 0.5], &[1.0]).is_err());
}

#[test]
fn dilation_and_erosion_equal_a_search_of_the_disc() {
    for shape in SHAPES {
        let image = noise(shape[0] * shape[1], 4);
        for radius in [0.0, 1.0, 1.5, 3.2, 6.5] {
            let highest = dilation(&image, shape, radius).unwrap();
            let lowest = erosion(&image, shape, radius).unwrap();
            for pixel in 0..image.len() {
                let (y, x) = ((pixel / shape[1]) as isize, (pixel % shape[1]) as isize);
                let disc: Vec<f32> = (-7..=7)
                    .flat_map(|dy| (-7..=7).map(move |dx| (dy, dx)))
                    .filter(|(dy, dx)| (dy * dy + dx * dx) as f32 <= radius * radius)
                    .map(|(dy, dx)| at(&image, shape, y + dy, x + dx))
                    .collect();
                assert_eq!(highest[pixel], disc.iter().copied().fold(0.0, f32::max));
                assert_eq!(lowest[pixel], disc.iter().copied().fold(1.0, f32::min));
            }
        }
    }
}

#[test]
fn resizing_keeps_a_ramp_in_place() {
    let ramp = |[height, width]: [usize; 2], pixel: usize| {
        let (y, x) = ((pixel / width) as f32, (pixel % width) as f32);
        (y + 0.5) / height as f32 + 2.0 * (x + 0.5) / width as f32
    };
    let shape = [60, 90];
    let image: Vec<f32> = (0..60 * 90).map(|pixel| ramp(shape, pixel)).collect();
    for interpolation in [Interpolation::Linear, Interpolation::Lanczos] {
        for target in [[20, 31], [130, 200], [25, 180]] {
            let resized = resize(&image, shape, target, interpolation).unwrap();
            for y in target[0] / 4..3 * target[0] / 4 {
                for pixel in (target[1] / 4..3 * target[1] / 4).map(|x| y * target[1] + x) {
                    assert!((resized[pixel] - ramp(target, pixel)).abs() < 2e-3);
                }
            }
        }
    }
}
