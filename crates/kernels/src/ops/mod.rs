//! The fused operations. Each file holds an operation's portable definition and its hand-over to the tuned kernel.

mod adamw;
pub(crate) mod attention;
mod dense;
mod embedding;
mod engine;
mod feed_forward;
mod norm;
mod packing;
mod positions;
mod residual;
#[cfg(test)]
mod tests;

pub use adamw::{AdamWStep, Moments, squared_norm};
pub use attention::{Attention, Queries};
pub use dense::Dense;
pub use embedding::Embedding;
pub use engine::{Engine, Precision};
pub use feed_forward::{Activation, FeedForward};
pub use norm::Norm;
pub use packing::{Dropout, Packing};
pub use positions::{Positions, Rotations};
pub use residual::Residual;

use burn::tensor::{Device, Int, Tensor, TensorData};

/// Row numbers as a tensor for `select`.
pub fn indices(rows: impl IntoIterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let rows: Vec<i64> = rows.into_iter().map(|row| row as i64).collect();
    let shape = [rows.len()];
    Tensor::from_data(TensorData::new(rows, shape), device)
}
