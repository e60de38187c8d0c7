//! Attributes of a node's shape. Those of Perret and Collet are from their section 2.2.

use std::f64::consts::PI;
use std::ops::Range;

use super::moments::{Moments, third_moments};
use super::{Attributes, contour, scan};
use crate::Result;

/// The longest side of the bounding box.
pub(super) fn diameter(a: &Attributes) -> Result<Vec<f64>> {
    let longest = |[start, end]: &[[u32; 3]; 2]| {
        let side = |axis: usize| f64::from(end[axis] - start[axis]) * a.spacing[axis];
        (3 - a.ndim()..3).map(side).fold(0.0, f64::max)
    };
    Ok(scan::bounding_box(a.tree)?.iter().map(longest).collect())
}

pub(super) fn centroid(a: &Attributes) -> Result<Vec<f64>> {
    Ok(match a.moments()? {
        Moments::Plane(nodes) => nodes
            .iter()
            .flat_map(|node| &node.0[2 - a.ndim()..])
            .copied()
            .collect(),
        Moments::Solid(nodes) => nodes.iter().flat_map(|node| node.0).collect(),
    })
}

/// The number of outside pixels that touch the node, each standing for one face of a cube of its size.
pub(super) fn perimeter(a: &Attributes) -> Result<Vec<f64>> {
    let face = a.cell().powf(1.0 - 1.0 / a.ndim() as f64);
    Ok(contour::outer_pixels(a.tree)?
        .into_iter()
        .map(|pixels| pixels as f64 * face)
        .collect())
}

/// Area over the square of the perimeter.
pub(super) fn circularity(a: &Attributes) -> Result<Vec<f64>> {
    Ok(combine(a.area()?, perimeter(a)?, |area, perimeter| {
        area / (perimeter * perimeter)
    }))
}

/// The isoperimetric quotient: about 1 for a disc or a ball.
pub(super) fn compactness(a: &Attributes) -> Result<Vec<f64>> {
    let quotient = match a.ndim() {
        2 => |area: f64, boundary: f64| 4.0 * PI * area / boundary.powi(2),
        _ => |area: f64, boundary: f64| 36.0 * PI * area * area / boundary.powi(3),
    };
    Ok(combine(
        a.area()?,
        contour::crofton(a.tree, a.spacing)?,
        quotient,
    ))
}

/// The length of the principal axis after axis `longer`, over that one's. It is 1 if both are 0.
pub(super) fn axis_ratio(a: &Attributes, longer: usize) -> Result<Vec<f64>> {
    principal(a, |variance| {
        [if variance[longer] > 0.0 {
            (variance[longer + 1] / variance[longer]).sqrt()
        } else {
            1.0
        }]
    })
}

pub(super) fn eccentricity(a: &Attributes) -> Result<Vec<f64>> {
    Ok(axis_ratio(a, 0)?
        .into_iter()
        .map(|ratio| (1.0 - ratio * ratio).sqrt())
        .collect())
}

/// The lengths of the axes of the ellipse or ellipsoid that has the same moments, longest first.
pub(super) fn axes(a: &Attributes, which: Range<usize>) -> Result<Vec<f64>> {
    let scale = squared_axis_per_variance(a.ndim());
    principal(a, |variance| {
        which
            .clone()
            .map(move |axis| (scale * variance[axis]).sqrt())
    })
}

/// The size of that ellipse or ellipsoid over the node's: 1 if it is one, more if it is hollow or
/// branched. Pixels count as boxes here, so that a line has a width.
pub(super) fn sparseness(a: &Attributes) -> Result<Vec<f64>> {
    let [zz, yy, xx] = a.spacing.map(|size| size * size / 12.0);
    let determinants: Vec<f64> = match a.moments()? {
        Moments::Plane(nodes) => nodes
            .iter()
            .map(|(_, c)| (c[0] + yy) * (c[2] + xx) - c[1] * c[1])
            .collect(),
        Moments::Solid(nodes) => nodes
            .iter()
            .map(|(_, c)| determinant([c[0] + zz, c[1], c[2], c[3] + yy, c[4], c[5] + xx]))
            .collect(),
    };
    let of_box = if a.ndim() == 2 { PI / 4.0 } else { PI / 6.0 };
    let scale = of_box * squared_axis_per_variance(a.ndim()).powf(a.ndim() as f64 / 2.0);
    Ok(combine(determinants, a.area()?, |determinant, area| {
        scale * determinant.sqrt() / area
    }))
}

/// The angle from the rows' axis (axis 0) to the major axis, in `(-pi/2, pi/2]`.
pub(super) fn orientation(a: &Attributes) -> Result<Vec<f64>> {
    Ok(plane(a)?
        .map(|[yy, yx, xx]| 0.5 * (2.0 * yx).atan2(yy - xx))
        .collect())
}

/// The moment of inertia, made independent of scale.
pub(super) fn hu1(a: &Attributes) -> Result<Vec<f64>> {
    let areas = a.area()?.into_iter();
    Ok(match a.moments()? {
        Moments::Plane(nodes) => {
            let squared_size = |area: f64| if a.ndim() == 2 { area } else { area * area };
            areas
                .zip(nodes)
                .map(|(area, (_, c))| (c[0] + c[2]) / squared_size(area))
                .collect()
        }
        Moments::Solid(nodes) => areas
            .zip(nodes)
            .map(|(area, (_, c))| (c[0] + c[3] + c[5]) / area.cbrt().powi(2))
            .collect(),
    })
}

/// Hu's invariant of this `number`, from 2 to 7, with rows as the first coordinate.
pub(super) fn hu(a: &Attributes, number: usize) -> Result<Vec<f64>> {
    let c20 = |[yy, yx, xx]: [f64; 3], area: f64| [(yy - xx) / area, 2.0 * yx / area];
    if number == 2 {
        let seconds = plane(a)?.zip(a.area()?).map(|(cov, area)| c20(cov, area));
        return Ok(seconds.map(|c20| dot(c20, c20)).collect());
    }
    let ([_, dy, dx], cell) = (a.spacing, a.cell());
    third_moments(
        a.tree,
        #[inline(always)]
        |[pixels, _, _, yy, yx, xx, yyy, yyx, yxx, xxx]| {
            let area = pixels * cell;
            let scale = cell / (area * area * area.sqrt());
            let [n30, n21, n12, n03] = [
                yyy * (dy * dy * dy),
                yyx * (dy * dy * dx),
                yxx * (dy * dx * dx),
                xxx * (dx * dx * dx),
            ]
            .map(|moment| moment * scale);
            // The invariants are products of complex moments.
            let (c30, c21) = ([n30 - 3.0 * n12, 3.0 * n21 - n03], [n30 + n12, n21 + n03]);
            let squared = times(c21, c21);
            let cubed = times(squared, c21);
            match number {
                3 => dot(c30, c30),
                4 => dot(c21, c21),
                5 => dot(c30, cubed),
                6 => dot(
                    c20([yy * dy * dy, yx * dy * dx, xx * dx * dx], area * pixels),
                    squared,
                ),
                _ => c30[1] * cubed[0] - c30[0] * cubed[1],
            }
        },
    )
}

fn dot(one: [f64; 2], other: [f64; 2]) -> f64 {
    one[0] * other[0] + one[1] * other[1]
}

fn times(one: [f64; 2], other: [f64; 2]) -> [f64; 2] {
    [
        one[0] * other[0] - one[1] * other[1],
        one[0] * other[1] + one[1] * other[0],
    ]
}

fn combine(one: Vec<f64>, other: Vec<f64>, rule: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    one.into_iter()
        .zip(other)
        .map(|(one, other)| rule(one, other))
        .collect()
}

fn squared_axis_per_variance(ndim: usize) -> f64 {
    4.0 * (ndim + 2) as f64
}

/// The covariances of a plane's nodes.
fn plane<'a>(a: &'a Attributes) -> Result<impl Iterator<Item = [f64; 3]> + 'a> {
    let Moments::Plane(nodes) = a.moments()? else {
        unreachable!("the catalogue offers these attributes in 2-D only")
    };
    Ok(nodes.iter().map(|node| node.1))
}

/// Applies `rule` to each node's variances along its principal axes, largest first.
fn principal<I: IntoIterator<Item = f64>>(
    a: &Attributes,
    rule: impl Fn([f64; 3]) -> I,
) -> Result<Vec<f64>> {
    // What rounding leaves of a variance that is 0 would show after a square root.
    let clean = |all: [f64; 3]| rule(all.map(|one| if one > 1e-15 * all[0] { one } else { 0.0 }));
    Ok(match a.moments()? {
        Moments::Plane(nodes) => nodes
            .iter()
            .flat_map(|node| clean(plane_eigenvalues(node.1)))
            .collect(),
        Moments::Solid(nodes) => nodes
            .iter()
            .flat_map(|node| clean(solid_eigenvalues(node.1)))
            .collect(),
    })
}

fn plane_eigenvalues([yy, yx, xx]: [f64; 3]) -> [f64; 3] {
    let gap = (4.0 * yx * yx + (yy - xx) * (yy - xx)).sqrt();
    [(yy + xx + gap) / 2.0, (yy + xx - gap) / 2.0, 0.0]
}

/// By Jacobi rotations, which stay accurate for lines and sheets, where the cubic's roots don't.
fn solid_eigenvalues([zz, zy, zx, yy, yx, xx]: [f64; 6]) -> [f64; 3] {
    // `off[i]` couples the two axes other than `i`.
    let (mut diagonal, mut off) = ([zz, yy, xx], [yx, zx, zy]);
    let negligible = 1e-17 * (zz + yy + xx);
    while off.iter().any(|value| value.abs() > negligible) {
        for (fixed, p, q) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
            if off[fixed].abs() > negligible {
                let ratio = (diagonal[q] - diagonal[p]) / (2.0 * off[fixed]);
                let tan = 1f64.copysign(ratio) / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
                let cos = (tan * tan + 1.0).sqrt().recip();
                diagonal[p] -= tan * off[fixed];
                diagonal[q] += tan * off[fixed];
                (off[q], off[p]) = (cos * (off[q] - tan * off[p]), cos * (tan * off[q] + off[p]));
                off[fixed] = 0.0;
            }
        }
    }
    diagonal.sort_by(|one, other| other.total_cmp(one));
    diagonal
}

fn determinant([zz, zy, zx, yy, yx, xx]: [f64; 6]) -> f64 {
    zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
}
