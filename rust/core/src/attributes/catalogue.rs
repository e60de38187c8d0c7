//! Every attribute's name, where it has a meaning, and how it is measured.

use super::accumulate::{self, Extreme};
use super::{Attributes, contour, entropy, levels, scan, shape};
use crate::error::ensure;
use crate::{Error, Result};

type Measure = fn(&Attributes) -> Result<Vec<f64>>;

const ANY: &[usize] = &[1, 2, 3];
const PLANE: &[usize] = &[2];
const SOLID: &[usize] = &[3];
const PLANE_OR_SOLID: &[usize] = &[2, 3];

const CATALOGUE: &[(&str, &[usize], Measure)] = &[
    ("area", ANY, |a| a.area()),
    ("level", ANY, |a| Ok(a.levels.values(a.original))),
    ("highest", ANY, |a| Ok(levels::highest(a))),
    ("height", ANY, |a| Ok(levels::height(a))),
    ("contrast", ANY, |a| Ok(levels::contrast(a))),
    ("volume", ANY, levels::volume),
    ("mean", ANY, |a| {
        accumulate::accumulate_mean(a.tree, a.grey())
    }),
    ("std", ANY, |a| {
        let variances = match a.image {
            Some(image) => accumulate::accumulate_variance(a.tree, image)?,
            None => a.select(accumulate::level_variance(a.full, &a.levels.values(None))?),
        };
        Ok(variances.into_iter().map(f64::sqrt).collect())
    }),
    ("min", ANY, |a| {
        accumulate::accumulate_extreme(a.tree, a.grey(), Extreme::Min)
    }),
    ("max", ANY, |a| {
        accumulate::accumulate_extreme(a.tree, a.grey(), Extreme::Max)
    }),
    ("entropy", ANY, |a| entropy::entropy(a.tree, a.grey())),
    ("boundary_contrast", ANY, |a| {
        contour::boundary_contrast(a.tree, a.grey())
    }),
    ("bounding_box", ANY, |a| {
        let axes = 3 - a.ndim()..3;
        let boxes = scan::bounding_box(a.tree)?;
        Ok(boxes
            .iter()
            .flatten()
            .flat_map(|corner| &corner[axes.clone()])
            .map(|&at| at.into())
            .collect())
    }),
    ("diameter", ANY, shape::diameter),
    ("centroid", ANY, shape::centroid),
    ("perimeter", ANY, shape::perimeter),
    ("contour_length", ANY, |a| {
        contour::contour_length(a.tree, a.spacing)
    }),
    ("circularity", PLANE, shape::circularity),
    ("compactness", PLANE_OR_SOLID, shape::compactness),
    ("elongation", PLANE_OR_SOLID, |a| shape::axis_ratio(a, 0)),
    ("flatness", SOLID, |a| shape::axis_ratio(a, 1)),
    ("sparseness", PLANE_OR_SOLID, shape::sparseness),
    ("eccentricity", PLANE, shape::eccentricity),
    ("orientation", PLANE, shape::orientation),
    ("axes", ANY, |a| shape::axes(a, 0..a.ndim())),
    ("major_axis", ANY, |a| shape::axes(a, 0..1)),
    ("minor_axis", PLANE_OR_SOLID, |a| {
        shape::axes(a, a.ndim() - 1..a.ndim())
    }),
    ("hu1", ANY, shape::hu1),
    ("hu2", PLANE, |a| shape::hu(a, 2)),
    ("hu3", PLANE, |a| shape::hu(a, 3)),
    ("hu4", PLANE, |a| shape::hu(a, 4)),
    ("hu5", PLANE, |a| shape::hu(a, 5)),
    ("hu6", PLANE, |a| shape::hu(a, 6)),
    ("hu7", PLANE, |a| shape::hu(a, 7)),
    ("depth", ANY, |a| {
        let mut depth = vec![0.0; a.tree.len()];
        a.tree
            .links()
            .for_each(|(node, up)| depth[node] = depth[up] + 1.0);
        Ok(depth)
    }),
    ("children", ANY, |a| {
        let mut children = vec![0.0; a.tree.len()];
        a.tree.links().for_each(|(_, up)| children[up] += 1.0);
        Ok(children)
    }),
];

/// The attributes that have a meaning in an image of `ndim` dimensions.
pub fn names(ndim: usize) -> Vec<&'static str> {
    CATALOGUE
        .iter()
        .filter(|(_, dims, _)| dims.contains(&ndim))
        .map(|&(name, ..)| name)
        .collect()
}

pub(super) fn find(name: &str, ndim: usize) -> Result<Measure> {
    let known = || names(ndim).join(", ");
    let Some(&(_, dims, measure)) = CATALOGUE.iter().find(|entry| entry.0 == name) else {
        let mut near = names(ndim);
        near.retain(|known| strsim::jaro_winkler(known, &name.to_lowercase()) > 0.8);
        let hint = if near.is_empty() {
            String::new()
        } else {
            format!("did you mean {}? ", near.join(" or "))
        };
        return Err(Error::Invalid(format!(
            "unknown attribute '{name}': {hint}the names are {}",
            known()
        )));
    };
    ensure!(
        dims.contains(&ndim),
        "the attribute '{name}' has no meaning in {ndim}-D: use one of {}",
        known()
    );
    Ok(measure)
}
