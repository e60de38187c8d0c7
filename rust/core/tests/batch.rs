//! The whole job, from Rust.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use treemorph::batch::{Classes, Classifier, Image, Kind, NO_CLASS};
use treemorph::markov::{Settings, fit};
use treemorph::pool::Pool;
use treemorph::{Error, Grid, Result};

const SIDE: usize = 64;

fn is_object(pixel: usize) -> bool {
    (4..12).contains(&(pixel % 16)) && (4..12).contains(&(pixel / SIDE % 16))
}

/// Bright squares on a noisy ground.
fn scene(seed: u64) -> Vec<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let level = |pixel| if is_object(pixel) { 100.0 } else { 0.0 };
    (0..SIDE * SIDE)
        .map(|pixel| level(pixel) + random.random::<f32>())
        .collect()
}

fn truth(background: i16, object: i16) -> Vec<i16> {
    (0..SIDE * SIDE)
        .map(|pixel| if is_object(pixel) { object } else { background })
        .collect()
}

fn image(pixels: &[f32]) -> Image<'_, f32> {
    Image::new(pixels, Grid::new(&[SIDE, SIDE]).unwrap())
}

#[test]
fn relief_finds_the_objects_on_every_tree() -> Result<()> {
    for (kind, sign) in [(Kind::Max, 1.0), (Kind::Min, -1.0), (Kind::Shapes, 1.0)] {
        let pixels: Vec<f32> = scene(0).iter().map(|level| sign * level).collect();
        let classifier = Classifier {
            kind,
            ..Classifier::new(&["relief"], 2)
        };
        assert_eq!(
            classifier.classify(&image(&pixels))?.labels.pixels,
            truth(0, 1)
        );
    }
    Ok(())
}

#[test]
fn scribbles_number_the_classes_and_invalid_pixels_have_none() -> Result<()> {
    let (pixels, mut scribbles, mut valid) = (scene(0), [-1; SIDE * SIDE], [true; SIDE * SIDE]);
    (scribbles[1], scribbles[8 * SIDE + 8], valid[0]) = (1, 0, false);
    let known = Image {
        scribbles: Some(&scribbles),
        valid: Some(&valid),
        ..image(&pixels)
    };
    let mut expected = truth(1, 0);
    expected[0] = NO_CLASS;
    assert_eq!(
        Classifier::new(&["level"], 2)
            .classify(&known)?
            .labels
            .pixels,
        expected
    );
    Ok(())
}

#[test]
fn a_batch_equals_its_images_alone_and_outlives_a_bad_one() -> Result<()> {
    let scenes = [
        scene(1),
        vec![f32::NAN; SIDE * SIDE],
        scene(2),
        vec![0.0; 3],
    ];
    let images: Vec<_> = scenes.iter().map(|pixels| image(pixels)).collect();
    let (classifier, pool) = (Classifier::new(&["level", "log_area"], 3), Pool::new(3)?);
    let results = pool.threads().install(|| classifier.classify_many(&images));
    assert!(
        results
            .iter()
            .map(Result::is_ok)
            .eq([true, false, true, false])
    );
    for (image, result) in images.iter().zip(results) {
        let alone = classifier.classify(image).map(|found| found.labels.pixels);
        assert_eq!(result.map(|found| found.labels.pixels), alone);
    }
    pool.cancel();
    let results = pool.threads().install(|| classifier.classify_many(&images));
    assert!(
        results
            .iter()
            .all(|result| matches!(result, Err(Error::Cancelled)))
    );
    Ok(())
}

#[test]
fn a_shared_model_applies_to_a_new_image() -> Result<()> {
    let mut classifier = Classifier::new(&["level"], 2);
    let (_, one) = image(&scene(1)).nodes(Kind::Max, &classifier.recipe)?;
    let (_, other) = image(&scene(2)).nodes(Kind::Max, &classifier.recipe)?;
    let shared = fit(
        &[one.observations()?, other.observations()?],
        &Settings::new(2),
    )?;
    classifier.classes = Classes::Apply(shared.model);
    assert_eq!(
        classifier.classify(&image(&scene(3)))?.labels.pixels,
        truth(0, 1)
    );
    let blank = classifier.classify(&image(&[0.5; SIDE * SIDE]))?;
    assert_eq!(blank.labels.pixels, truth(0, 0));
    Ok(())
}
