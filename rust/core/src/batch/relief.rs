//! An attribute that suits an image of which nothing is known.
//!
//! A node's relief is its level less that of the background around it, in units of the noise, and
//! compressed by `asinh`. So uneven lighting, the image's unit and offset, and a few very bright
//! objects all drop out.

use super::recipe::small_area;
use crate::attributes::{Attributes, accumulate, bounding_box};
use crate::{NO_NODE, Result, Tree};

/// Relief is linear up to about so many times the noise, and logarithmic beyond.
const KNEE: f64 = 3.0;

/// A node with this share of the image is background if it reaches the border on two sides.
const LARGE_SHARE: f64 = 0.1;

/// A slope in the lighting is brightest in a corner, so there a smaller node is background too.
const CORNER_SHARE: f64 = 0.01;

/// White noise has a peak in every nine pixels. With fewer than this, there is no noise to measure.
const NOISY_SHARE: f64 = 1e-3;

pub(super) struct Relief {
    /// The nodes that are background.
    pub ground: Vec<bool>,
    rise: Vec<f64>,
    negligible: f64,
    unit: f64,
}

impl Relief {
    pub fn new(tree: &Tree, attributes: &Attributes) -> Result<Self> {
        let pixels = attributes.pixel_counts()?;
        let small = small_area(pixels[0]);
        let level = attributes.get("level")?.values;
        let heights = attributes.get("height")?.values;
        // A contrast is exact, where the difference of two 64-bit levels as floats is not.
        let contrast = attributes.get("contrast")?.values;
        let any_rise = tree.links().any(|(node, up)| level[node] > level[up]);
        let step = |(node, up): (usize, usize)| match any_rise && level[node] < level[up] {
            true => -contrast[node],
            false => contrast[node],
        };

        // Small branches on large nodes are noise if they are everywhere, and else small objects.
        let twigs =
            || (tree.links()).filter(|&(node, up)| pixels[node] < small && pixels[up] >= small);
        let noisy = twigs().count() as f64 >= NOISY_SHARE * f64::from(pixels[0]);
        let noise = if noisy {
            median(twigs().map(|(node, _)| heights[node]))
        } else {
            0.0
        };
        // Where levels are as coarse as the noise, as in a speckled mask, one step is already signal.
        let steps = tree
            .links()
            .filter(|&(node, _)| pixels[node] >= small)
            .map(step);
        let negligible = (noise - median(steps.map(f64::abs))).max(0.0);

        let mut ground = ground(tree, pixels, |link| step(link).abs(), KNEE * noise)?;
        let mut rise = vec![0.0; tree.len()];
        for (node, up) in tree.links() {
            // Nothing can be measured from an infinite level.
            ground[node] |= level[up].is_infinite();
            if !ground[node] {
                rise[node] = rise[up] + step((node, up));
            }
        }
        // Without noise, any unit does that keeps the relief near linear.
        let unit = if noise > 0.0 {
            KNEE * noise
        } else {
            median(rise.iter().map(|rise| rise.abs()))
        };
        let unit = if unit > 0.0 { unit } else { 1.0 };
        Ok(Self {
            ground,
            rise,
            negligible,
            unit,
        })
    }

    /// The relief of some nodes. It is positive on a min-tree too.
    pub fn of(&self, nodes: &[u32]) -> Vec<f64> {
        let relief = |&node: &u32| {
            let rise = self.rise[node as usize];
            // What the noise alone can reach is no relief, or the noise would get classes of its own.
            libm::asinh((rise - rise.clamp(-self.negligible, self.negligible)) / self.unit)
        };
        nodes.iter().map(relief).collect()
    }
}

/// The nodes that are background: those that the lighting, not an object, sets apart from the root.
fn ground(
    tree: &Tree,
    pixels: &[u32],
    step: impl Fn((usize, usize)) -> f64,
    gradual: f64,
) -> Result<Vec<bool>> {
    let boxes = bounding_box(tree)?;
    let [start, end] = boxes[0];
    let sides = |node: usize| {
        let axes = (0..3).filter(|&axis| end[axis] - start[axis] > 1);
        (axes.flat_map(|axis| [(0, axis), (1, axis)]))
            .filter(|&(corner, axis)| boxes[node][corner][axis] == boxes[0][corner][axis])
            .count()
    };
    // The very corner is often a dead pixel, so those a little way in count too.
    let corners = (tree.grid().shape().iter()).fold(vec![0], |corners: Vec<usize>, &len| {
        let ends = [0, len / 50, len - 1 - len / 50, len - 1];
        corners
            .iter()
            .flat_map(|corner| ends.map(|end| corner * len + end))
            .collect()
    });
    let mut in_corner = vec![false; tree.len()];
    for node in corners.into_iter().map(|pixel| tree.node_map()[pixel]) {
        if node != NO_NODE {
            in_corner[node as usize] = true;
        }
    }
    let in_corner = accumulate(tree, in_corner, |one, other| one | other)?;

    let mut ground = vec![true; tree.len()];
    for (node, up) in tree.links() {
        let (share, step) = (
            f64::from(pixels[node]) / f64::from(pixels[0]),
            step((node, up)),
        );
        let least = if in_corner[node] {
            CORNER_SHARE
        } else {
            LARGE_SHARE
        };
        // Lighting changes gradually, so a sudden step is an object's edge, unless nearly all the
        // image takes it: then the few pixels below are outliers.
        let is_lighting = share > least && (step <= gradual || share > 1.0 - LARGE_SHARE);
        ground[node] = tree.is_base(node) || (ground[up] && is_lighting && sides(node) >= 2);
    }
    Ok(ground)
}

/// The median of the positive, finite values, or 0 without any.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.filter(|&v| v > 0.0 && v.is_finite()).collect();
    match values.len() {
        0 => 0.0,
        len => *values.select_nth_unstable_by(len / 2, f64::total_cmp).1,
    }
}
