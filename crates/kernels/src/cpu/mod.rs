//! The tuned kernels. Only the inner loops are compiled once for each instruction set; the operations that arrange them
//! are generic over the operands' [`Element`] alone.

pub mod activation;
pub mod adamw;
pub mod attention;
pub mod dense;
mod element;
pub mod embedding;
pub mod feed_forward;
pub mod graph;
mod head;
mod int8;
mod isa;
mod matmul;
mod matrix;
pub mod norm;
mod panels;
mod relative;
pub mod residual;
mod rotary;
mod scratch;
mod softmax;
mod threads;
mod tile;
mod unit;
mod vector;

pub use element::{Bf16, Element};
pub use isa::Isa;
pub use scratch::release_scratch;

use threads::for_each;
pub use threads::with_threads_awake;

/// Rows in one task of a row-wise pass. It is fixed, so that sums over rows do not depend on the thread count.
const ROW_BLOCK: usize = 32;
