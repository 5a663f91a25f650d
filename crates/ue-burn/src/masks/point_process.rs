//! Determinantal point processes, by their eigendecomposition (Kulesza and Taskar, 2012).

use super::projection;
use crate::{Result, scatter::eigen, scores::log_add};
use faer::Mat;
use rand::{Rng, RngExt};

/// `P(S) ∝ det L_S`, over all sets or over those of one size.
#[derive(Clone, Debug)]
pub(crate) struct PointProcess {
    values: Vec<f64>,
    vectors: Mat<f64>,
    /// For a fixed size, the [`log_polynomials`] of `values`.
    polynomials: Option<Mat<f64>>,
}

/// Entry `(l, i)` is the logarithm of the elementary symmetric polynomial of degree `l` in the first `i` values.
fn log_polynomials(values: impl ExactSizeIterator<Item = f64>, degree: usize) -> Mat<f64> {
    let mut table = Mat::from_fn(degree + 1, values.len() + 1, |l, _| if l == 0 { 0.0 } else { f64::NEG_INFINITY });
    for (i, value) in values.map(f64::ln).enumerate() {
        (1..=degree).for_each(|l| table[(l, i + 1)] = log_add(table[(l, i)], value + table[(l - 1, i)]));
    }
    table
}

impl PointProcess {
    pub fn new(kernel: &Mat<f64>) -> Result<Self> {
        let (values, vectors) = eigen(kernel)?;
        Ok(Self { values, vectors, polynomials: None })
    }

    /// `size` must be at most the rank.
    pub fn of_size(self, size: usize) -> Self {
        Self { polynomials: Some(log_polynomials(self.values.iter().copied(), size)), ..self }
    }

    pub fn rank(&self, tolerance: f64) -> usize {
        let rounding = self.values.last().map_or(0.0, |largest| largest * self.values.len() as f64 * f64::EPSILON);
        self.values.iter().filter(|&&value| value > tolerance.max(rounding)).count()
    }

    pub fn chance_of_empty(&self) -> f64 {
        if self.polynomials.is_some() { 0.0 } else { self.values.iter().map(|value| 1.0 / (1.0 + value)).product() }
    }

    /// Each item's chance of being in the set.
    pub fn marginals(&self) -> Vec<f64> {
        let count = self.values.len();
        let chances: Vec<f64> = match &self.polynomials {
            None => self.values.iter().map(|value| value / (1.0 + value)).collect(),
            Some(before) => {
                let size = before.nrows() - 1;
                let after = log_polynomials(self.values.iter().rev().copied(), size);
                let others = |i: usize| {
                    (0..size)
                        .map(|l| before[(l, i)] + after[(size - 1 - l, count - 1 - i)])
                        .fold(f64::NEG_INFINITY, log_add)
                };
                (0..count).map(|i| (self.values[i].ln() + others(i) - before[(size, count)]).exp()).collect()
            }
        };
        (0..count).map(|item| (0..count).map(|i| self.vectors[(item, i)].powi(2) * chances[i]).sum()).collect()
    }

    /// An exact draw, which may be empty.
    pub fn draw(&self, rng: &mut impl Rng) -> Result<Vec<usize>> {
        let mut kept = Vec::new();
        for (i, value) in self.values.iter().enumerate().rev() {
            let chance = match self.polynomials.as_ref().map(|table| (table, table.nrows() - 1 - kept.len())) {
                None => value / (1.0 + value),
                Some((_, 0)) => break,
                Some((table, left)) => (value.ln() + table[(left - 1, i)] - table[(left, i + 1)]).exp(),
            };
            if rng.random::<f64>() < chance {
                kept.push(i);
            }
        }
        let mut basis = Mat::zeros(self.values.len(), kept.len());
        kept.iter()
            .enumerate()
            .for_each(|(to, &from)| basis.col_as_slice_mut(to).copy_from_slice(self.vectors.col_as_slice(from)));
        projection::draw(&basis, rng)
    }

    /// Draws again, at most 30 times, until the set has `least` items.
    pub fn draw_at_least(&self, least: usize, rng: &mut impl Rng) -> Result<Vec<usize>> {
        let found = (0..=30).map(|_| self.draw(rng)).find(|set| set.as_ref().map_or(true, |set| set.len() >= least));
        found.unwrap_or_else(|| {
            Err(crate::Error::Invalid(format!("31 draws gave fewer than {least} items; the kernel is too small")))
        })
    }
}
