//! An attribute that suits an image of which nothing is known.
//!
//! A node's relief is its level less that of the background around it, in units of the noise, and
//! compressed by `asinh`. So uneven lighting, the image's unit and offset, and a few very bright
//! objects all drop out.

use crate::attributes::{Attributes, bounding_box};
use crate::{Result, Tree};

/// Relief is linear up to about so many times the noise, and logarithmic beyond.
const KNEE: f64 = 3.0;

/// A node with this share of the image is background if it reaches the border on two sides.
const LARGE_SHARE: f64 = 0.1;

pub(super) struct Relief {
    /// The nodes that are background.
    pub ground: Vec<bool>,
    rise: Vec<f64>,
    unit: f64,
}

impl Relief {
    /// `pixels` is each node's area, and a node of fewer than `small` is taken for noise.
    pub fn new(tree: &Tree, attributes: &Attributes, pixels: &[u32], small: u32) -> Result<Self> {
        let level = attributes.get("level")?.values;
        let heights = attributes.get("height")?.values;
        let twigs =
            (tree.links()).filter(|&(node, up)| pixels[node] < small && pixels[up] >= small);
        let noise = median(twigs.map(|(node, _)| heights[node]));

        let boxes = bounding_box(tree)?;
        let sides = |node: usize| {
            let ends = (3 - tree.grid().ndim()..3).flat_map(|axis| [(0, axis), (1, axis)]);
            let [start, end] = boxes[0];
            ends.filter(|&(_, axis)| end[axis] - start[axis] > 1)
                .filter(|&(corner, axis)| boxes[node][corner][axis] == boxes[0][corner][axis])
                .count()
        };
        let (mut ground, mut rise) = (vec![true; tree.len()], vec![0.0; tree.len()]);
        for (node, up) in tree.links() {
            let (share, step) = (
                f64::from(pixels[node]) / f64::from(pixels[0]),
                level[node] - level[up],
            );
            // Lighting changes gradually, so a sudden step is the edge of an object, however large.
            let large = share > 0.5 || (share > LARGE_SHARE && step.abs() <= KNEE * noise);
            ground[node] = tree.is_base(node)
                || (ground[up] && (level[up].is_infinite() || (large && sides(node) >= 2)));
            if !ground[node] {
                rise[node] = rise[up] + step;
            }
        }
        // Without noise, any unit does that keeps the relief near linear.
        let unit = if noise > 0.0 {
            KNEE * noise
        } else {
            median(rise.iter().map(|rise| rise.abs()))
        };
        let sign = if rise.iter().any(|&rise| rise > 0.0) {
            1.0
        } else {
            -1.0
        };
        let unit = sign * if unit > 0.0 { unit } else { 1.0 };
        Ok(Self { ground, rise, unit })
    }

    /// The relief of some nodes. It is positive on a min-tree too.
    pub fn of(&self, nodes: &[u32]) -> Vec<f64> {
        let relief = |&node: &u32| libm::asinh(self.rise[node as usize] / self.unit) + 0.0;
        nodes.iter().map(relief).collect()
    }
}

/// The median of the positive, finite values, or 0 without any.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.filter(|&v| v > 0.0 && v.is_finite()).collect();
    match values.len() {
        0 => 0.0,
        len => *values.select_nth_unstable_by(len / 2, f64::total_cmp).1,
    }
}
