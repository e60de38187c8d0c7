//! Source detection through the crate's own interface.

use treemorph::sources::{Frame, Settings, detect, measure};

const SHAPE: [usize; 2] = [75, 101];
const STARS: [[f64; 2]; 2] = [[20.0, 30.4], [50.5, 77.0]];

fn sky() -> Vec<f64> {
    let mut state = 7_u64;
    let pixel = |index: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let (y, x) = ((index / SHAPE[1]) as f64, (index % SHAPE[1]) as f64);
        let light = |[v, u]: [f64; 2]| 20.0 * (-(y - v).hypot(x - u).powi(2) / 4.0).exp();
        (state >> 40) as f64 / f64::from(1 << 24) + STARS.map(light).iter().sum::<f64>()
    };
    (0..SHAPE[0] * SHAPE[1]).map(pixel).collect()
}

#[test]
fn stars_are_found_and_measure_the_same_again() {
    let pixels = sky();
    let frame = Frame::new(&pixels, SHAPE);
    let found = detect(&frame, &Settings::default()).unwrap();
    assert_eq!(found.sources.len(), STARS.len());
    for [y, x] in STARS {
        let mut positions = found.sources.iter().map(|source| source.position);
        assert!(positions.any(|[v, u]| (y - v).hypot(x - u) < 0.1));
    }
    let again = measure(&frame, &found.segmentation).unwrap();
    for (first, second) in found.sources.iter().zip(&again.sources) {
        assert_eq!((first.area, first.flux), (second.area, second.flux));
        let total = 20.0 * 4.0 * std::f64::consts::PI;
        assert!((first.flux * found.unit / total - 1.0).abs() < 0.1);
    }
}

#[test]
fn bad_arguments_are_errors() {
    let pixels = sky();
    let frame = Frame::new(&pixels, SHAPE);
    let (settings, negative) = (Settings::default(), vec![-1.0; pixels.len()]);
    assert!(detect(&Frame::new(&pixels, [75, 100]), &settings).is_err());
    assert!(
        detect(
            &Frame {
                valid: Some(&[true]),
                ..frame
            },
            &settings
        )
        .is_err()
    );
    assert!(
        detect(
            &Frame {
                weight: Some(&negative),
                ..frame
            },
            &settings
        )
        .is_err()
    );
    assert!(
        detect(
            &frame,
            &Settings {
                max_false: Some(f64::NAN),
                ..settings
            }
        )
        .is_err()
    );
    for label in [-1, 2, i32::MAX] {
        assert!(measure(&frame, &vec![label; pixels.len()]).is_err());
    }
}
