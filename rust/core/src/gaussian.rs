//! The multivariate normal distribution, and the small linear algebra that it needs.
//!
//! Matrices are square, and stored row by row.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::Result;
use crate::error::ensure;

/// A normal distribution with a full covariance matrix.
#[derive(Debug, Clone, PartialEq)]
pub struct Gaussian {
    mean: Vec<f64>,
    covariance: Vec<f64>,
    /// The lower Cholesky factor of the covariance.
    factor: Vec<f64>,
    /// The inverse of `factor`.
    whitening: Vec<f64>,
    log_sqrt_determinant: f64,
}

impl Gaussian {
    /// Fails unless all values are finite, and `covariance` is symmetric and positive definite.
    pub fn new(mean: Vec<f64>, covariance: Vec<f64>) -> Result<Self> {
        let d = mean.len();
        ensure!(
            d > 0 && covariance.len() == d * d,
            "`covariance` must be {d} x {d}, to match a `mean` that is not empty"
        );
        ensure!(
            mean.iter().chain(&covariance).all(|v| v.is_finite()),
            "`mean` and `covariance` must be finite"
        );
        let mut factor = vec![0.0; d * d];
        for (i, j) in lower_triangle(d) {
            let known: f64 = (0..j).map(|k| factor[i * d + k] * factor[j * d + k]).sum();
            let rest = covariance[i * d + j] - known;
            let size = covariance[i * d + i].sqrt() * covariance[j * d + j].sqrt();
            let asymmetry = (covariance[i * d + j] - covariance[j * d + i]).abs();
            ensure!(
                (i != j || rest > 0.0) && asymmetry <= 1e-6 * size,
                "`covariance` must be symmetric and positive definite"
            );
            factor[i * d + j] = if i == j {
                rest.sqrt()
            } else {
                rest / factor[j * d + j]
            };
        }
        let mut whitening = vec![0.0; d * d];
        for (i, j) in lower_triangle(d) {
            let known: f64 = (j..i)
                .map(|k| factor[i * d + k] * whitening[k * d + j])
                .sum();
            whitening[i * d + j] = (f64::from(i == j) - known) / factor[i * d + i];
        }
        Ok(Self {
            log_sqrt_determinant: (0..d).map(|i| factor[i * d + i].ln()).sum(),
            mean,
            covariance,
            factor,
            whitening,
        })
    }

    /// The likeliest Gaussian for data of this mean and scatter, among those that are in no
    /// direction narrower than the diagonal covariance `floor`.
    ///
    /// Raising eigenvalues to the floor solves that problem exactly, so EM stays monotone; adding
    /// the floor to the diagonal would not.
    pub fn with_floor(mean: Vec<f64>, mut scatter: Vec<f64>, floor: &[f64]) -> Result<Self> {
        let d = mean.len();
        ensure!(
            scatter.len() == d * d && floor.len() == d && floor.iter().all(|&v| v > 0.0),
            "`scatter` must be {d} x {d}, and `floor` must hold {d} positive variances"
        );
        let mut excess = scatter.clone();
        (0..d).for_each(|i| excess[i * (d + 1)] -= floor[i].max(1e-12 * scatter[i * (d + 1)]));
        if Self::new(mean.clone(), excess).is_ok() {
            return Self::new(mean, scatter);
        }
        let unit = |index: usize| floor[index / d].sqrt() * floor[index % d].sqrt();
        let (values, vectors) = eigen((0..d * d).map(|i| scatter[i] / unit(i)).collect(), d);
        // Beyond this condition number, rounding could make the matrix indefinite.
        let least = values.iter().fold(1.0, |least, v| (v * 1e-13).max(least));
        for (value, vector) in values.iter().zip(vectors.chunks(d)) {
            let lack = (least - value).max(0.0);
            for (i, entry) in scatter.iter_mut().enumerate() {
                *entry += lack * (vector[i / d] * vector[i % d]) * unit(i);
            }
        }
        Self::new(mean, scatter)
    }

    /// The number of variables.
    pub fn dimension(&self) -> usize {
        self.mean.len()
    }

    /// The mean vector.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The covariance matrix.
    pub fn covariance(&self) -> &[f64] {
        &self.covariance
    }

    /// The distribution of one variable by itself.
    pub fn variable(&self, index: usize) -> Result<Self> {
        let d = self.dimension();
        ensure!(index < d, "`index` must be below {d}, got {index}");
        Self::new(
            vec![self.mean[index]],
            vec![self.covariance[index * (d + 1)]],
        )
    }

    /// The lower triangular matrix that turns deviations from the mean into white noise.
    pub fn whitening(&self) -> &[f64] {
        &self.whitening
    }

    /// The logarithm of the density at the mean.
    pub fn log_peak(&self) -> f64 {
        -0.5 * self.dimension() as f64 * TAU.ln() - self.log_sqrt_determinant
    }

    /// The logarithm of the density at one point, which must have one value per variable.
    pub fn log_density_at(&self, point: &[f64]) -> f64 {
        let squares = self.whitening.chunks(self.dimension()).map(|row| {
            let terms = row.iter().zip(point).zip(&self.mean);
            (terms.map(|((gain, x), mean)| gain * (x - mean)))
                .sum::<f64>()
                .powi(2)
        });
        self.log_peak() - 0.5 * squares.sum::<f64>()
    }

    /// Draws a deviation from the mean.
    pub fn draw_deviation(&self, random: &mut (impl Rng + ?Sized)) -> Vec<f64> {
        let d = self.dimension();
        let noise: Vec<f64> = (0..d).map(|_| random.sample(StandardNormal)).collect();
        self.factor
            .chunks(d)
            .map(|row| row.iter().zip(&noise).map(|(a, b)| a * b).sum())
            .collect()
    }
}

/// Every `(row, column)` on or below the diagonal, row by row.
pub(crate) fn lower_triangle(d: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..d).flat_map(|i| (0..=i).map(move |j| (i, j)))
}

/// The eigenvalues of a symmetric matrix, and its eigenvectors as rows, by Jacobi's rotations.
fn eigen(mut matrix: Vec<f64>, d: usize) -> (Vec<f64>, Vec<f64>) {
    const MAX_SWEEPS: usize = 30;
    let mut vectors: Vec<f64> = (0..d * d).map(|i| f64::from(i / d == i % d)).collect();
    for _ in 0..MAX_SWEEPS {
        let mut settled = true;
        for (p, q) in lower_triangle(d).filter(|(p, q)| p != q) {
            let (pp, qq, pq) = (matrix[p * d + p], matrix[q * d + q], matrix[p * d + q]);
            if pq.abs() <= 1e-15 * (pp.abs() + qq.abs()) {
                continue;
            }
            settled = false;
            let (sin, cos) = (0.5 * (2.0 * pq / (qq - pp)).atan()).sin_cos();
            let rotate = |m: &mut [f64], a: usize, b: usize| {
                (m[a], m[b]) = (cos * m[a] - sin * m[b], sin * m[a] + cos * m[b]);
            };
            for k in 0..d {
                rotate(&mut matrix, p * d + k, q * d + k);
                rotate(&mut vectors, p * d + k, q * d + k);
            }
            for k in 0..d {
                rotate(&mut matrix, k * d + p, k * d + q);
            }
        }
        if settled {
            break;
        }
    }
    ((0..d).map(|i| matrix[i * d + i]).collect(), vectors)
}
