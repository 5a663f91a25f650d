//! An exact draw from a projection DPP, the second stage of every DPP sampler.
//!
//! The textbook algorithm picks one item at a time in proportion to what is left of its squared length, then projects
//! that item out of all others: a matrix-vector product a step, bound by memory. Here a block of items is proposed from
//! the lengths at the block's start, and each is accepted with the chance `length now / length then`. That is rejection
//! sampling, so the law is the same, and the projections become matrix products (Epperly, Tropp and Webber, 2024).

use crate::{Error, Result};
use faer::{
    Accum, Mat, Par,
    linalg::{matmul::matmul, triangular_solve::solve_lower_triangular_in_place},
};
use rand::{Rng, RngExt, distr::weighted::WeightedIndex};

const PROPOSALS: usize = 48;
/// A squared length below this is rounding error: the item lies in the span of those already drawn.
const NEGLIGIBLE: f64 = 1e-12;

/// `basis` is `[items, size]` with orthonormal columns. Returns `size` distinct items.
pub(super) fn draw(basis: &Mat<f64>, rng: &mut impl Rng) -> Result<Vec<usize>> {
    let (items, size) = basis.shape();
    // With these columns of a Cholesky factor, what is left of the kernel is `basis basisᵀ − factor factorᵀ`.
    let mut factor = Mat::<f64>::zeros(items, size);
    let mut lengths = vec![0.0; items];
    for column in 0..size {
        lengths.iter_mut().zip(basis.col_as_slice(column)).for_each(|(length, value)| *length += value * value);
    }
    let mut drawn = Vec::with_capacity(size);
    while drawn.len() < size {
        let weights = lengths.iter().map(|&length| if length > 2.0 * NEGLIGIBLE { length } else { 0.0 });
        let law =
            WeightedIndex::new(weights).map_err(|_| Error::Invalid("the kernel is too close to singular".into()))?;
        let proposals: Vec<usize> = (0..PROPOSALS.min(2 * size)).map(|_| rng.sample(&law)).collect();
        let (done, mut free) = factor.as_mut().split_at_col_mut(drawn.len());
        let (done, basis) = (done.as_ref(), basis.as_ref());
        let rows_of = |chosen: &[usize]| {
            [basis, done].map(|all| Mat::from_fn(chosen.len(), all.ncols(), |i, j| all[(chosen[i], j)]))
        };

        let [own, projected] = rows_of(&proposals);
        let mut kernel = Mat::zeros(proposals.len(), proposals.len());
        matmul(&mut kernel, Accum::Replace, &own, own.transpose(), 1.0, Par::Seq);
        matmul(&mut kernel, Accum::Add, &projected, projected.transpose(), -1.0, Par::Seq);
        let places = accept(&mut kernel, free.ncols(), rng);
        let accepted: Vec<usize> = places.iter().map(|&place| proposals[place]).collect();

        let ([own, projected], mut new) = (rows_of(&accepted), free.as_mut().subcols_mut(0, accepted.len()));
        matmul(new.as_mut(), Accum::Replace, basis, own.transpose(), 1.0, Par::Seq);
        matmul(new.as_mut(), Accum::Add, done, projected.transpose(), -1.0, Par::Seq);
        let cholesky = Mat::from_fn(places.len(), places.len(), |i, j| kernel[(places[i], places[j])]);
        solve_lower_triangular_in_place(cholesky.as_ref(), new.transpose_mut(), Par::Seq);

        for column in drawn.len()..drawn.len() + accepted.len() {
            lengths.iter_mut().zip(factor.col_as_slice(column)).for_each(|(length, value)| *length -= value * value);
        }
        // The first proposal is refused only if nothing is left of it, so every round rules out an item.
        accepted.iter().chain(&proposals[..1]).for_each(|&item| lengths[item] = 0.0);
        drawn.extend(accepted);
    }
    Ok(drawn)
}

/// Goes through the proposals' kernel in order and accepts up to `wanted`, whose columns become its Cholesky factor.
fn accept(kernel: &mut Mat<f64>, wanted: usize, rng: &mut impl Rng) -> Vec<usize> {
    let at_first: Vec<f64> = kernel.diagonal().column_vector().iter().copied().collect();
    let mut places = Vec::new();
    for (place, at_first) in at_first.into_iter().enumerate() {
        let length = kernel[(place, place)];
        if places.len() < wanted && length > NEGLIGIBLE && rng.random::<f64>() * at_first < length {
            kernel.col_as_slice_mut(place).iter_mut().for_each(|value| *value /= length.sqrt());
            let column = kernel.col_as_slice(place).to_vec();
            for (later, &share) in column.iter().enumerate().skip(place + 1) {
                let below = kernel.col_as_slice_mut(later)[later..].iter_mut();
                below.zip(&column[later..]).for_each(|(value, along)| *value -= share * along);
            }
            places.push(place);
        }
    }
    places
}
