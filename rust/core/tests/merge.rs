//! The merging engine as a library.

use treemorph::Grid;
use treemorph::merge::{
    Decision, FEATURES, Image, LearnedMerger, Network, Operator, Pair, Partition, RegionModel,
    Until, area_merge, merge_with, paint,
};

/// Merges regions whose means are close. It never rescores eagerly, the hardest case for the engine.
struct Threshold {
    means: Vec<f64>,
    judged: usize,
}

impl Operator for Threshold {
    type Boundary = u32;
    const EXACT_DEGREE: usize = 0;

    fn judge(&mut self, pair: Pair<u32>) -> Decision {
        self.judged += 1;
        Decision::by_odds(0.3 - (self.means[pair.regions[0]] - self.means[pair.regions[1]]).abs())
    }

    fn absorb(
        &mut self,
        Pair {
            regions: [kept, gone],
            areas,
            ..
        }: Pair<u32>,
    ) {
        self.means[kept] +=
            (self.means[gone] - self.means[kept]) * areas[1] / (areas[0] + areas[1]);
    }
}

fn noise(len: usize, seed: u64) -> impl Iterator<Item = f64> {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407),
        )
    };
    std::iter::successors(Some(seed), next)
        .skip(2)
        .take(len)
        .map(|state| (state >> 40) as f64 / f64::from(1 << 24))
}

fn square(pixels: &[f64]) -> Image<'_> {
    let grid = Grid::new(&[pixels.len().isqrt(); 2])
        .unwrap()
        .with_connectivity(1)
        .unwrap();
    Image::new(pixels, grid, 1, None).unwrap()
}

fn threshold(pixels: &[f64], sieve: usize) -> (Partition, usize) {
    let zones = Partition::flat_zones(&square(pixels)).unwrap();
    let mut operator = Threshold {
        means: vec![0.0; zones.areas().len()],
        judged: 0,
    };
    for (&label, &value) in zones.labels().iter().zip(pixels) {
        operator.means[label as usize] = value;
    }
    let result = merge_with(&mut operator, zones, sieve, Until::Rejection)
        .unwrap()
        .result();
    (result, operator.judged)
}

#[test]
fn merging_stops_only_when_every_pair_is_rejected() {
    const SIDE: usize = 60;
    for seed in 0..20 {
        let pixels: Vec<f64> = noise(SIDE * SIDE, seed).collect();
        let sieve = seed as usize % 3;
        let (result, _) = threshold(&pixels, sieve);
        assert!(
            result.areas().len() > 1 && result.areas().iter().all(|&area| area as usize >= sieve)
        );
        let mut painted = pixels.clone();
        paint(&mut painted, &square(&pixels), &result, RegionModel::Mean).unwrap();
        let across = (0..pixels.len())
            .filter(|at| (at + 1) % SIDE != 0)
            .map(|at| (at, at + 1));
        for (a, b) in across.chain((SIDE..pixels.len()).map(|at| (at - SIDE, at))) {
            let apart = (painted[a] - painted[b]).abs() > 0.3 - 1e-9;
            assert_eq!(result.labels()[a] != result.labels()[b], apart);
        }
    }
}

#[test]
fn a_ground_with_many_neighbours_is_not_judged_over_and_over() {
    let dot = |at: usize| at % 4 == 1 && at / 256 % 4 == 1;
    let pixels: Vec<f64> = noise(256 * 256, 1)
        .enumerate()
        .map(|(at, value)| if dot(at) { 0.1 + 0.1 * value } else { 0.0 })
        .collect();
    let (result, judged) = threshold(&pixels, 0);
    assert_eq!(result.areas(), [256 * 256]);
    assert!(judged < 4 * 4096, "{judged} judgements of 4096 pairs");
}

#[test]
fn bad_arguments_are_errors() {
    let line = Grid::new(&[4]).unwrap();
    assert!(Image::new(&[0u8; 5], line, 1, None).is_err());
    assert!(Image::new(&[0u8; 4], line, 0, None).is_err());
    assert!(Image::new(&[0u8; 4], line, 1, Some(&[true])).is_err());
    assert!(Network::<FEATURES>::new(&[0.0; 3]).is_err());
    assert!(Network::<FEATURES>::new(&[f32::NAN; FEATURES + 2]).is_err());

    let image = Image::new(&[0u8, 1, 2, 3], line, 1, None).unwrap();
    let other = area_merge(&square(&[0.0; 4]), 2).unwrap();
    assert!(paint(&mut [0u8; 4], &image, &other, RegionModel::Mean).is_err());
    let network = Network::new(&[0.0; FEATURES + 2]).unwrap();
    let merger = LearnedMerger {
        local: network.clone(),
        early: network.clone(),
        committee: vec![],
        late: network,
        object: None,
        min_area: None,
    };
    assert!(merger.merge(&image, Until::Root).is_err());
    assert!(
        merger
            .merge(&square(&[0.0, 1.0, 2.0, 3.0]), Until::Root)
            .is_ok()
    );
}
