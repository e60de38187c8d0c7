//! What only a Rust caller can get wrong, and that the builders' arrays make a well-formed tree.

use treemorph::build::{Graph, Metric, alpha_tree, graph_max_tree, quadtree, tree_of_shapes};
use treemorph::pool::Pool;
use treemorph::{Error, Grid, Result, Tree};

/// The tree of each builder, with a path through the pixels for the graph.
fn trees(image: &[u8], grid: Grid, valid: Option<&[bool]>) -> [Result<Tree>; 4] {
    let starts: Vec<u32> = (0..=grid.size() as u32).collect();
    let next: Vec<u32> = (1..grid.size() as u32).chain([0]).collect();
    let ring = Graph::new(&starts, &next).unwrap();
    [
        tree_of_shapes(image, grid, valid).map(|built| built.tree),
        alpha_tree(image, 1, grid, valid, Metric::Euclidean).map(|built| built.tree),
        quadtree(image, grid, valid).map(|built| built.tree),
        graph_max_tree(ring, image, grid, valid).map(|built| built.tree),
    ]
}

fn scrambled(len: usize) -> impl Iterator<Item = u8> {
    (0..len as u64).map(|i| ((i * i).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8)
}

#[test]
fn trees_pass_the_checks_for_outside_arrays() {
    let shapes: [&[usize]; 8] = [
        &[1],
        &[2, 1, 2],
        &[33_000],
        &[257, 129],
        &[17_000, 2],
        &[2, 2, 9_000],
        &[9_000, 2, 2],
        &[33, 65, 17],
    ];
    for shape in shapes {
        let grid = Grid::new(shape).unwrap();
        let image: Vec<u8> = scrambled(grid.size()).map(|byte| byte % 7).collect();
        for most in [255, 200, 20] {
            let valid: Vec<bool> = scrambled(grid.size()).map(|byte| byte <= most).collect();
            for tree in trees(&image, grid, Some(&valid)).map(Result::unwrap) {
                let (parent, map) = (tree.parent().to_vec(), tree.node_map().to_vec());
                assert_eq!(Tree::new(parent, map, grid, tree.in_pieces()), Ok(tree));
            }
        }
    }
}

#[test]
fn wrong_lengths_are_errors() {
    let grid = Grid::new(&[2, 2]).unwrap();
    assert!(trees(&[0; 3], grid, None).iter().all(Result::is_err));
    assert!(
        trees(&[0; 4], grid, Some(&[true; 5]))
            .iter()
            .all(Result::is_err)
    );
    assert!(alpha_tree::<u8>(&[], 0, grid, None, Metric::Euclidean).is_err());
}

#[test]
fn broken_graphs_are_errors() {
    assert!(Graph::new(&[], &[]).is_err());
    assert!(Graph::new(&[0, 2, 1], &[0, 1]).is_err());
    assert!(Graph::new(&[0, 1, 3], &[0, 1]).is_err());
    assert!(Graph::new(&[0, 1, 2], &[0, 2]).is_err());
}

#[test]
fn a_size_past_the_limit_is_refused_before_the_pixels_are_read() {
    let error = tree_of_shapes::<u8>(&[], Grid::new(&[40_000, 40_000]).unwrap(), None).unwrap_err();
    assert!(error.to_string().contains("in chunks"));
}

#[test]
fn builders_can_be_cancelled() {
    let pool = Pool::new(1).unwrap();
    pool.cancel();
    let build = || trees(&[0; 4], Grid::new(&[4]).unwrap(), None);
    for results in [pool.threads().install(build), pool.assist(build)] {
        assert!(
            results
                .iter()
                .all(|result| *result == Err(Error::Cancelled))
        );
    }
    assert!(build().iter().all(Result::is_ok));
}
