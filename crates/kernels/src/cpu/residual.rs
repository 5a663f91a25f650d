//! What surrounds a sublayer's branch: a norm before or after it, its dropout, and the residual sum.

use super::{
    Element, Isa,
    element::converted,
    matrix::{Matrix, View},
    norm::{NormKernel, Normalised, dropped},
};
use crate::dropout::Mask;

pub struct ResidualKernel {
    pub isa: Isa,
    pub before: Option<NormKernel>,
    pub after: Option<NormKernel>,
}

/// What the backward pass needs of the forward one.
pub(super) struct Joined {
    isa: Isa,
    before: Option<Normalised>,
    after: Option<Normalised>,
    mask: Option<Mask>,
    /// The number of input rows, and those that have outputs, if not all do.
    kept: Option<(usize, Vec<usize>)>,
}

impl ResidualKernel {
    /// Runs `branch` on its input. It gives outputs for the rows in `kept`, or for all, and what it saved.
    pub(super) fn forward<T>(
        &self,
        x: View<f32>,
        kept: Option<&[usize]>,
        mask: Option<Mask>,
        branch: impl FnOnce(View<f32>) -> (Matrix<f32>, T),
    ) -> (Matrix<f32>, Joined, T) {
        let (normal, before) =
            self.before.as_ref().map(|norm| norm.forward(converted(self.isa, x), None, None)).unzip();
        let (mut out, saved) = branch(normal.as_ref().map_or(x, Matrix::view));
        let kept_rows = kept.map(|rows| x.gather(rows));
        let (skip, mut after) = (kept_rows.as_ref().map_or(x, Matrix::view), None);
        if let Some(norm) = &self.after {
            let normalised;
            (out, normalised) = norm.forward(out, mask.as_ref(), Some(skip));
            after = Some(normalised);
        } else {
            if mask.is_some() {
                out = dropped(self.isa, out.view(), mask.as_ref());
            }
            out.view_mut().scatter_add(0..skip.rows(), skip);
        }
        (out, Joined { isa: self.isa, before, after, mask, kept: kept.map(|rows| (x.rows(), rows.to_vec())) }, saved)
    }
}

impl Joined {
    /// `branch` takes its output's gradient, adds its input's to the matrix, and returns its parameters'. The result is
    /// the gradient of `x`, those, and the norm's two.
    pub fn backward<E: Element>(
        self,
        gradient: View<f32>,
        branch: impl FnOnce(View<E>, &mut Matrix<f32>) -> Vec<Matrix<f32>>,
    ) -> Vec<Matrix<f32>> {
        let (d_sum, mut d_norm) = self.after.map(|norm| norm.backward(gradient)).unzip();
        let d_sum = d_sum.unwrap_or_else(|| converted(self.isa, gradient));
        let d_branch = dropped::<E>(self.isa, d_sum.view(), self.mask.as_ref());
        let (mut d_input, d_skip) = match (&self.kept, &self.before) {
            (None, None) => (d_sum, None),
            (kept, _) => (Matrix::zeros(kept.as_ref().map_or(d_sum.rows, |kept| kept.0), d_sum.cols), Some(d_sum)),
        };
        let d_parameters = branch(d_branch.view(), &mut d_input);
        if let Some(norm) = self.before {
            let (d_x, d_before) = norm.backward(d_input.view());
            (d_input, d_norm) = (d_x, Some(d_before));
        }
        if let Some(d_skip) = d_skip {
            let rows = (0..d_skip.rows).map(|row| self.kept.as_ref().map_or(row, |kept| kept.1[row]));
            d_input.view_mut().scatter_add(rows, d_skip.view());
        }
        [d_input].into_iter().chain(d_parameters).chain(d_norm.into_iter().flatten()).collect()
    }
}
