//! Seeded dropout and the fused operations of a transformer encoder.
//!
//! Each operation is a function on [`Tensor`](burn::Tensor) with one output and f32 at its boundary. On Burn's Flex
//! device it runs a tuned kernel, forward and backward. On any other device it runs a portable definition in Burn's own
//! operations, which is also the oracle that the kernels are tested against. The operations need the `fused` feature.

pub mod dropout;

#[cfg(feature = "fused")]
#[allow(unsafe_code)]
mod cpu;
#[cfg(feature = "fused")]
mod ops;

#[cfg(feature = "fused")]
pub use {
    cpu::{release_scratch, with_threads_awake},
    ops::*,
};
