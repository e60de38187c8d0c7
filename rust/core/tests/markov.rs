//! The hidden Markov tree through the crate's public interface.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use treemorph::gaussian::Gaussian;
use treemorph::markov::{Family, Model, Observations, Settings, fit, refine, select_attributes};
use treemorph::{Result, Tree};

fn random_tree(len: u32, seed: u64) -> Result<Tree> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let parent = (0..len).map(|node| random.random_range(node.saturating_sub(20)..node.max(1)));
    Tree::from_parent(parent.collect())
}

/// Three classes `gap` apart in the second of two attributes.
fn three_classes(gap: f64) -> Result<Model> {
    let class = |k: i32| {
        let core = Gaussian::new(vec![0.0, gap * f64::from(k)], vec![1.0, 0.0, 0.0, 1.0])?;
        Family::Gaussian.density(core, &[])
    };
    let transition = vec![0.7, 0.2, 0.1, 0.1, 0.7, 0.2, 0.2, 0.1, 0.7];
    let classes = (0..3).map(class).collect::<Result<_>>()?;
    Model::new(classes, vec![0.5, 0.3, 0.2], transition)
}

#[test]
fn posteriors_equal_enumeration() -> Result<()> {
    let (model, len) = (three_classes(1.5)?, 6);
    for seed in 0..10 {
        let tree = random_tree(len as u32, seed)?;
        let (values, _) = model.sample(&tree, seed)?;
        let mut joint = vec![0.0; 3 * len];
        for code in 0..3usize.pow(len as u32) {
            let class = |node: usize| code / 3usize.pow(node as u32) % 3;
            let mut chance = model.root_prior()[class(0)];
            for (node, parent) in tree.links() {
                chance *= model.transition()[3 * class(parent) + class(node)];
            }
            for (node, row) in values.chunks(2).enumerate() {
                chance *= model.classes()[class(node)]
                    .core()
                    .log_density_at(row)
                    .exp();
            }
            (0..len).for_each(|node| joint[3 * node + class(node)] += chance);
        }
        let total: f64 = joint[..3].iter().sum();
        let data = Observations::new(&tree, &values, 2, None)?;
        assert!((model.score(&data)? - total.ln()).abs() < 1e-10);
        for (found, joint) in model.posteriors(&data)?.iter().zip(joint) {
            assert!((found - joint / total).abs() < 1e-10);
        }
    }
    Ok(())
}

#[test]
fn a_fit_finds_the_attribute_the_classes_and_the_transitions() -> Result<()> {
    let (truth, tree) = (three_classes(6.0)?, random_tree(5000, 0)?);
    let (values, labels) = truth.sample(&tree, 0)?;
    let trees = [Observations::new(&tree, &values, 2, None)?];
    let settings = Settings {
        choose_classes: true,
        ..Settings::new(8)
    };
    assert_eq!(select_attributes(&trees, None, &settings)?, [1]);
    let trees = [trees[0].select(&[1])?];
    let model = fit(&trees, &settings)?.model;
    assert_eq!(model.n_classes(), 3);
    for (found, wanted) in model.transition().iter().zip(truth.transition()) {
        assert!((found - wanted).abs() < 0.04);
    }
    let found = model.predict(&trees[0])?;
    assert!(found.iter().zip(labels).filter(|(a, b)| **a != *b).count() < 25);
    Ok(())
}

#[test]
fn the_floor_raises_only_the_narrow_direction() -> Result<()> {
    let floored = Gaussian::with_floor(vec![0.0; 2], vec![1.0; 4], &[0.5, 0.5])?;
    for (found, wanted) in floored.covariance().iter().zip([1.25, 0.75, 0.75, 1.25]) {
        assert!((found - wanted).abs() < 1e-12);
    }
    Ok(())
}

#[test]
fn bad_input_is_an_error() -> Result<()> {
    let (model, tree) = (three_classes(1.0)?, random_tree(2, 0)?);
    assert!(Observations::new(&tree, &[0.0; 3], 2, None).is_err());
    assert!(Observations::new(&tree, &[0.0, f64::NAN], 1, None).is_err());
    assert!(Gaussian::new(vec![0.0; 2], vec![1.0, 2.0, 2.0, 1.0]).is_err());
    assert!(fit(&[], &Settings::new(2)).is_err());
    let narrow = [Observations::new(&tree, &[0.0, 1.0], 1, None)?];
    assert!(fit(&narrow, &Settings::new(0)).is_err());
    assert!(refine(model, &narrow, &Settings::new(3)).is_err());
    Ok(())
}
