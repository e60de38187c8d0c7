//! Picks the squares out of a row of squares and bars: `cargo run --example classify`.

use treemorph::Grid;
use treemorph::batch::{Classifier, Image};

fn main() -> treemorph::Result<()> {
    let mut pixels = [0u8; 9 * 64];
    for (i, left) in (1..60).step_by(8).enumerate() {
        let (rows, columns) = [(1..8, 1 + i / 4), (2..7, 5 + i / 4)][i % 2].clone();
        rows.for_each(|row| pixels[row * 64 + left..][..columns].fill(200));
    }

    let mut classifier = Classifier::new(&["elongation"], 2);
    classifier.recipe.min_area = Some(5.0);
    let result = classifier.classify(&Image::new(&pixels, Grid::new(&[9, 64])?))?;

    for row in result.labels.pixels.chunks(64) {
        println!("{}", String::from_iter(row.iter().map(i16::to_string)));
    }
    Ok(())
}
