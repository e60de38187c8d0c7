//! Random arguments for the crate's constructors: each call must succeed or return an error.
//!
//! `FUZZ_SECONDS=600 cargo test --test fuzz` keeps going after the usual seeds.

use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use treemorph::attributes::{Attributes, names};
use treemorph::batch::{Classifier, Image};
use treemorph::build::{self, Graph, Metric};
use treemorph::filter::{Rule, prune, reconstruct, subtractive_levels};
use treemorph::gaussian::Gaussian;
use treemorph::markov::{self, Family, Model, Observations, Settings};
use treemorph::merge::{self, Order};
use treemorph::{Grid, Hierarchy, NO_NODE, Result, Tree};

const FAMILIES: [Family; 3] = [Family::Gaussian, Family::Student, Family::Copula];

/// Draws arguments that are mostly sound, so that calls get past their first check.
struct Dice(Xoshiro256PlusPlus);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end.max(1))
    }

    fn rarely(&mut self) -> bool {
        self.below(25) == 0
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn many<T>(&mut self, len: usize, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let len = if self.rarely() {
            self.below(len + 3)
        } else {
            len
        };
        (0..len).map(|_| draw(self)).collect()
    }

    fn flags(&mut self, len: usize) -> Vec<bool> {
        self.many(len, |dice| dice.below(4) > 0)
    }

    fn reals(&mut self, len: usize) -> Vec<f64> {
        let odd = [
            f64::NAN,
            f64::INFINITY,
            -f64::INFINITY,
            f64::MAX,
            f64::MIN,
            1e-320,
            -0.0,
            1e150,
        ];
        let (wild, scale) = (
            self.below(4) == 0,
            self.pick(&[1.0, 1.0, 0.37, -1e-200, 1e200]),
        );
        self.many(len, |dice| {
            if wild && dice.below(6) == 0 {
                dice.pick(&odd)
            } else {
                dice.below(9) as f64 * scale
            }
        })
    }

    fn grid(&mut self) -> Result<Grid> {
        let ndim = self.below(3) + 1;
        let shape = self.many(ndim, |dice| {
            if dice.rarely() {
                dice.pick(&[0, usize::MAX])
            } else {
                dice.below(7) + 1
            }
        });
        let reach = if self.rarely() {
            self.below(5)
        } else {
            self.below(ndim) + 1
        };
        Grid::new(&shape)?.with_connectivity(reach)
    }

    fn indices(&mut self, len: usize, end: usize) -> Vec<u32> {
        self.many(len, |dice| {
            if dice.below(8 * len) == 0 {
                dice.pick(&[NO_NODE, end as u32])
            } else {
                dice.below(end) as u32
            }
        })
    }

    fn hierarchy(&mut self) -> Result<Hierarchy<f64>> {
        let grid = self.grid()?;
        let (size, bands) = (grid.size(), self.below(4));
        let (image, colours, flags) =
            (self.reals(size), self.reals(size * bands), self.flags(size));
        let valid = (self.below(3) == 0).then_some(&flags[..]);
        match self.below(8) {
            0 => build::max_tree(&image, grid, valid),
            1 => build::min_tree(&image, grid, valid),
            2 => build::tree_of_shapes(&image, grid, valid),
            3 => build::quadtree(&image, grid, valid),
            4 => {
                let metric = self.pick(&[Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev]);
                build::alpha_tree(&colours, bands, grid, valid, metric)
            }
            5 => {
                let order = self.pick(&[Order::Ward, Order::MumfordShah]);
                merge::binary_partition_tree(
                    &merge::Image::new(&colours, grid, bands, valid)?,
                    order,
                )
            }
            6 => {
                let mut starts = self.indices(size + 1, 2 * size);
                starts.sort_unstable();
                starts.iter_mut().take(1).for_each(|first| *first = 0);
                let neighbours =
                    self.indices(starts.last().map_or(0, |&end| end.min(999) as usize), size);
                build::graph_max_tree(Graph::new(&starts, &neighbours)?, &image, grid, valid)
            }
            _ => {
                let nodes = self.below(6);
                let parent = (0..nodes)
                    .map(|node| self.below(node + usize::from(node == 4)) as u32)
                    .collect();
                let tree = Tree::new(parent, self.indices(size, nodes), grid, self.rarely())?;
                Ok(Hierarchy {
                    level: self.reals(tree.len()),
                    tree,
                })
            }
        }
    }
}

fn measure_and_filter(dice: &mut Dice) -> Result<()> {
    let Hierarchy { tree, level } = dice.hierarchy()?;
    let arrays = (tree.parent().to_vec(), tree.node_map().to_vec());
    Tree::new(arrays.0, arrays.1, *tree.grid(), tree.in_pieces())
        .expect("builders make sound trees");
    let (keep, ndim) = (dice.flags(tree.len()), tree.grid().ndim());
    let pruned = prune(
        &tree,
        &dice
            .pick(&[Rule::Min, Rule::Max, Rule::Viterbi])
            .apply(&tree, &keep)?,
    )?;
    let mut attributes = Attributes::new(&tree, &level)?.pruned(&pruned)?;
    if dice.below(3) == 0 {
        attributes = attributes.with_spacing(&dice.reals(ndim))?;
    }
    attributes.features(&dice.many(4, |dice| dice.pick(&names(ndim))))?;
    reconstruct(
        &tree,
        &subtractive_levels(&tree, &level, &keep)?,
        Some(&keep),
        0.0,
    )
    .map(drop)
}

fn infer(dice: &mut Dice) -> Result<()> {
    let tree = dice.hierarchy()?.tree;
    let (width, classes, family) = (dice.below(4), dice.below(5), dice.pick(&FAMILIES));
    let (values, observed) = (dice.reals(tree.len() * width), dice.flags(tree.len()));
    let mut data = Observations::new(&tree, &values, width, dice.rarely().then_some(&observed))?;
    if dice.below(4) == 0 {
        let labels = dice.many(tree.len(), |dice| dice.pick(&[-1, -1, -1, -1, 0, 1]));
        data = data.with_labels(&labels, dice.pick(&[1.0, 20.0, 0.0, f64::NAN]))?;
    }
    let data = [data];
    let model = if dice.below(2) == 0 {
        let settings = Settings {
            family,
            max_iter: dice.below(4),
            choose_classes: dice.rarely(),
            ..Settings::new(classes)
        };
        markov::fit(&data, &settings)?.model
    } else {
        let densities = dice.many(classes, |dice| {
            let mut covariance = vec![0.0; width * width];
            covariance
                .iter_mut()
                .step_by(width + 1)
                .zip(dice.reals(width))
                .for_each(|(slot, value)| *slot = value + 0.5);
            let shape = dice.reals(if family == Family::Gaussian { 0 } else { width });
            family.density(Gaussian::new(dice.reals(width), covariance)?, &shape)
        });
        let row = |dice: &mut Dice| {
            let weights = dice.reals(classes);
            weights
                .iter()
                .map(|weight| weight / weights.iter().sum::<f64>())
                .collect::<Vec<_>>()
        };
        let transition = dice.many(classes, row).concat();
        Model::new(
            densities.into_iter().collect::<Result<_>>()?,
            row(dice),
            transition,
        )?
    };
    assert!(
        model
            .posteriors(&data[0])?
            .iter()
            .all(|p| (0.0..=1.0 + 1e-6).contains(p))
    );
    model.viterbi(&data[0])?;
    model.sample(&tree, 0).map(drop)
}

fn classify(dice: &mut Dice) -> Result<()> {
    let grid = dice.grid()?;
    let (pixels, attributes) = (
        dice.reals(grid.size()),
        dice.many(2, |dice| dice.pick(&names(grid.ndim()))),
    );
    let mut classifier = Classifier::new(&attributes, dice.below(4));
    classifier.recipe.min_area = dice.reals(1).first().copied();
    classifier.classify(&Image::new(&pixels, grid)).map(drop)
}

#[test]
fn no_arguments_cause_a_panic() {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let (mut successes, mut panics) = ([0; 3], Vec::new());
    for seed in (0..).take_while(|&seed| seed < 3000 || Instant::now() < end) {
        let target = seed as usize % 3;
        let run = [measure_and_filter, infer, classify][target];
        match catch_unwind(|| run(&mut Dice(Xoshiro256PlusPlus::seed_from_u64(seed)))) {
            Ok(result) => successes[target] += usize::from(result.is_ok()),
            Err(_) => panics.push(seed),
        }
        if panics.len() == 20 {
            break;
        }
    }
    assert!(panics.is_empty(), "these seeds panic: {panics:?}");
    assert!(
        successes.iter().all(|&count| count > 30),
        "too few calls succeed: {successes:?}"
    );
    println!("calls that succeeded: {successes:?}");
}
