//! Operators that need no training: two colour orders, and the area operator.

use super::engine::{Decision, Operator, Pair, Until, merge_with};
use super::image::Image;
use super::model::{Colours, RegionModel};
use super::partition::Partition;
use crate::{Hierarchy, Result};

/// The cost by which a [`binary_partition_tree`] orders its merges.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The rise in the sum of squared differences between pixels and their regions' means.
    Ward,
    /// Ward's cost per unit of contour that goes: the weight of contour length at which the merge
    /// starts to lower the piecewise-constant Mumford-Shah energy.
    MumfordShah,
}

/// The tree of merges from the flat zones to the whole image, cheapest first.
///
/// ```
/// use treemorph::Grid;
/// use treemorph::merge::{Image, Order, binary_partition_tree};
///
/// let image = Image::new(&[0u8, 2, 9], Grid::new(&[3])?, 1, None)?;
/// let merged = binary_partition_tree(&image, Order::Ward)?;
/// assert_eq!(merged.tree.parent(), [0, 0, 1, 1, 0]);
/// assert_eq!(merged.level[1], 2.0);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn binary_partition_tree(image: &Image, order: Order) -> Result<Hierarchy<f64>> {
    let zones = Partition::flat_zones(image)?;
    let colours = Colours::new(image, &zones, RegionModel::Mean);
    Ok(merge_with(&mut ByColour { colours, order }, zones, 0, Until::Root)?.tree())
}

/// Merges flat zones until every region has `area` pixels (section 3 of the paper).
///
/// The smallest region goes first, into the neighbour of the nearest mean colour.
pub fn area_merge(image: &Image, area: usize) -> Result<Partition> {
    let zones = Partition::flat_zones(image)?;
    let colours = Colours::new(image, &zones, RegionModel::Mean);
    let farthest = (0..zones.areas.len())
        .map(|zone| colours.squared_distance([0, zone]))
        .fold(f64::MIN_POSITIVE, f64::max);
    let mut operator = ByArea {
        colours,
        densities: AreaDensities::new(area as f64, image.grid().size() as f64),
        // No two means are more than twice as far apart as the farthest is from the first.
        reach: 2.5 * farthest.sqrt(),
    };
    Ok(merge_with(&mut operator, zones, 0, Until::Rejection)?.result())
}

/// Few regions ever have more neighbours, unless they are a flat ground.
const EXACT_DEGREE: usize = 128;

struct ByColour {
    colours: Colours,
    order: Order,
}

impl Operator for ByColour {
    type Boundary = u32;
    const EXACT_DEGREE: usize = EXACT_DEGREE;

    #[inline]
    fn judge(&mut self, pair: Pair<u32>) -> Decision {
        let [a, b] = pair.areas;
        let ward = a * b / (a + b) * self.colours.squared_distance(pair.regions);
        let cost = match self.order {
            Order::Ward => ward,
            Order::MumfordShah => ward / f64::from(*pair.boundary),
        };
        Decision {
            log_odds: f64::INFINITY,
            cost,
        }
    }

    #[inline]
    fn absorb(&mut self, pair: Pair<u32>) {
        self.colours.absorb(pair.regions, pair.areas);
    }
}

/// The densities of a pair's areas (equations 4 to 6), each uniform on its part of figure 2.
struct AreaDensities {
    threshold: f64,
    /// The log-density where both areas reach the threshold, given that the pair stays apart.
    apart: f64,
    /// The log-density elsewhere, given that it merges.
    merged: f64,
}

impl AreaDensities {
    fn new(threshold: f64, pixels: f64) -> Self {
        // Areas are whole numbers, so the two triangles are measured by their lattice points.
        let pairs_from = |least: f64| {
            let side = (pixels - 2.0 * least + 1.0).max(0.0);
            side * (side + 1.0) / 2.0
        };
        Self {
            threshold,
            apart: -pairs_from(threshold).ln(),
            merged: -(pairs_from(0.0) - pairs_from(threshold)).ln(),
        }
    }

    /// Under a uniform prior. The supports don't overlap, so the odds are 0 or infinite.
    fn log_odds(&self, smaller_area: f64) -> f64 {
        let (merged, apart) = if smaller_area < self.threshold {
            (self.merged, f64::NEG_INFINITY)
        } else {
            (f64::NEG_INFINITY, self.apart)
        };
        merged - apart
    }
}

struct ByArea {
    colours: Colours,
    densities: AreaDensities,
    /// More than any distance between colours, which so only break ties of area.
    reach: f64,
}

impl Operator for ByArea {
    type Boundary = u32;
    const EXACT_DEGREE: usize = EXACT_DEGREE;

    #[inline]
    fn judge(&mut self, pair: Pair<u32>) -> Decision {
        let smaller = pair.areas[0].min(pair.areas[1]);
        Decision {
            log_odds: self.densities.log_odds(smaller),
            cost: smaller + self.colours.squared_distance(pair.regions).sqrt() / self.reach,
        }
    }

    #[inline]
    fn absorb(&mut self, pair: Pair<u32>) {
        self.colours.absorb(pair.regions, pair.areas);
    }
}
