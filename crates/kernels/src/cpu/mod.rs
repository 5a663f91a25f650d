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
mod tile;
mod vector;

pub use element::{Bf16, Element};
pub use isa::Isa;
pub use scratch::release_scratch;

use rayon::prelude::*;

/// Rows in one task of a row-wise pass. It is fixed, so that sums over rows do not depend on the thread count.
const ROW_BLOCK: usize = 32;

/// Runs tasks on whichever threads are idle. When all are busy with texts of their own, the caller runs them in order.
fn for_each<T: Send>(tasks: impl IntoIterator<Item = T>, run: impl Fn(T) + Send + Sync) {
    let tasks: Vec<T> = tasks.into_iter().collect();
    if tasks.len() == 1 { tasks.into_iter().for_each(run) } else { tasks.into_par_iter().for_each(run) }
}
