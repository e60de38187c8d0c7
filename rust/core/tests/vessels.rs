use treemorph::vessels::{evidence, field_of_view, segments, top_hat};

const SHAPE: [usize; 2] = [80, 100];

fn draw<T>(pixel: impl Fn(i32, i32) -> T) -> Vec<T> {
    (0..80 * 100).map(|at| pixel(at / 100, at % 100)).collect()
}

#[test]
fn a_dark_line_is_evidence_whatever_lies_outside_the_field() {
    let valid = draw(|_, x| x < 80);
    let with_outside = |outside: f32| {
        let inside = |y: i32| if (38..43).contains(&y) { 90.0 } else { 120.0 };
        let green = draw(|y, x| if x < 80 { inside(y) } else { outside });
        evidence(&green, &valid, SHAPE, false).unwrap()
    };
    let odds = with_outside(0.0);
    assert!(odds[40 * 100 + 40] > 2.0 && odds[15 * 100 + 40] < -2.0);
    assert_eq!(odds, with_outside(250.0));
}

#[test]
fn a_disc_is_a_field_of_view_and_a_flat_image_has_none() {
    let disc = draw(|y, x| (y - 40).pow(2) + (x - 50).pow(2) < 35 * 35);
    let brightness: Vec<f32> = disc
        .iter()
        .map(|&lit| 4.0 + 90.0 * f32::from(lit))
        .collect();
    let field = field_of_view(&brightness, SHAPE).unwrap().unwrap();
    assert!(field.iter().zip(&disc).filter(|(a, b)| a != b).count() < 220);
    assert_eq!(field_of_view(&draw(|_, _| 7.0), SHAPE), Ok(None));
}

#[test]
fn a_bar_is_one_straight_segment() {
    let depth = draw(|y, _| (3 - (y - 40).abs()).max(0) as f32);
    let found = segments(
        &depth,
        &draw(|y, x| y == 40 && (10..=90).contains(&x)),
        SHAPE,
    )
    .unwrap();
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].ends, [[40, 10], [40, 90]]);
    assert_eq!(
        [found[0].length, found[0].width, found[0].tortuosity],
        [80.0, 5.0, 1.0]
    );
}

#[test]
fn bad_arguments_are_errors() {
    assert!(evidence(&[1.0; 4], &[true; 3], [2, 2], false).is_err());
    assert!(top_hat(&[f32::NAN], &[true], [1, 1], false).is_err());
    assert!(field_of_view(&[], [0, 0]).is_err());
    assert!(segments(&[1.0], &[true; 2], [1, 2]).is_err());
}
