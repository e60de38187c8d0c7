//! How many classes the attributes tell apart.
//!
//! Real attributes are never quite Gaussian, so BIC alone keeps adding classes that only tile one
//! cloud of nodes. Such tiles overlap, and so BIC chooses only among mixtures of distinct classes.

use rayon::prelude::*;

use super::{Fit, Model, Observations, Sample, Settings};
use crate::Result;

/// BIC has turned if it prefers its choice to this many larger models.
const TURN: usize = 4;
/// How many times the usual confusion is tolerated then.
const TRUST: f64 = 1.7;

/// The share of a class that the attributes may hand to other classes. The more classes there are,
/// the more distinct they must be: 30% for three, 15% for six. A class with a neighbour 4 standard
/// deviations to either side loses 7%.
fn tolerated_confusion(n_classes: usize) -> f64 {
    (0.9 / n_classes as f64).max(0.1)
}

/// The class that loses most to the others in a second draw from the posteriors, and the share that
/// it loses.
pub(super) fn most_confused(mixture: &Model, data: &Observations) -> Result<(usize, f64)> {
    let (k, posteriors) = (mixture.n_classes(), mixture.posteriors(data)?);
    let of_class = |class: usize| {
        let chances = data.observed().map(|node| posteriors[node * k + class]);
        let (total, kept) = chances.fold((0.0, 0.0), |(a, b), p| (a + p, b + p * p));
        // A class of a node or two is an accident, however well it stands out.
        if total < 2.5 { 1.0 } else { 1.0 - kept / total }
    };
    let worst = (0..k)
        .map(of_class)
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1));
    Ok(worst.expect("a model has classes"))
}

impl Sample {
    /// The mixture with the best BIC among those of 2 to `settings.n_classes` distinct classes, or
    /// the smallest if none is distinct.
    pub(super) fn choose_mixture(&self, settings: &Settings) -> Result<Fit> {
        super::model::ensure_class_count(settings.n_classes)?;
        let most = settings.n_classes.min(self.n_distinct);
        let fewest = self.data.n_labelled_classes().max(2).min(most);
        let assess = |n_classes: usize| {
            let fit = self.mixture(&Settings {
                n_classes,
                ..settings.clone()
            })?;
            let bic = fit.model.bic(fit.log_likelihood, self.data.len());
            Ok((
                bic,
                most_confused(&fit.model, &self.data)?.1 / tolerated_confusion(n_classes),
                fit,
            ))
        };
        let mut fits: Vec<_> =
            ((fewest..=most).into_par_iter().map(assess)).collect::<Result<_>>()?;
        let mut order: Vec<usize> = (0..fits.len()).collect();
        order.sort_by(|&a, &b| fits[a].0.total_cmp(&fits[b].0));
        // If BIC turns well before the limit, the densities suit the data, and it can be trusted more.
        let has_turned = |i: usize| i == order[0] && i + TURN < fits.len();
        let is_distinct = |&i: &usize| fits[i].1 <= if has_turned(i) { TRUST } else { 1.0 };
        let best = order.iter().copied().find(is_distinct).unwrap_or(0);
        Ok(fits.swap_remove(best).2)
    }
}
