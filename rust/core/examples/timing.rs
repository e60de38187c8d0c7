//! Prints the best time of one job, in seconds: `timing JOB THREADS WIDTH < 8-bit pixels`.

use std::io::Read;
use std::time::Instant;

use treemorph::batch::{Classifier, Image};
use treemorph::pool::Pool;
use treemorph::{Grid, build, filter};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, job, threads, width] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: timing JOB THREADS WIDTH < pixels".into());
    };
    let (mut pixels, width) = (Vec::new(), width.parse::<usize>()?);
    std::io::stdin().read_to_end(&mut pixels)?;
    let grid = Grid::new(&[pixels.len() / width.max(1), width])?;
    let classifier = Classifier::new(&["level", "elongation"], 2);
    let run = || match job.as_str() {
        "max_tree" => build::max_tree(&pixels, grid, None).map(drop),
        "tree_of_shapes" => build::tree_of_shapes(&pixels, grid, None).map(drop),
        "area_opening" => filter::area_opening(&pixels, grid, None, 64).map(drop),
        "classify" => classifier.classify(&Image::new(&pixels, grid)).map(drop),
        _ => Err(treemorph::Error::Invalid(format!("unknown job {job}"))),
    };
    let pool = Pool::new(threads.parse()?)?;
    let mut best = f64::INFINITY;
    for _ in 0..7 {
        let start = Instant::now();
        pool.threads().install(run)?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{best}");
    Ok(())
}
