//! What this CPU can multiply: the rate that every job is measured against.

use crate::seconds;
use burn::tensor::{Device, Distribution, Tensor};
use ue_kernels::{Dense, Engine, Precision};

/// Rows, inputs and outputs of a layer that is wide enough for the product to be all of its time.
const SHAPE: [usize; 3] = [96, 768, 3072];
const REPEATS: usize = 8;

/// Multiplications a second of a bare linear layer over weights packed once, with every thread running its own.
pub fn multiplications_per_second(precision: Precision) -> f64 {
    let ([rows, inputs, outputs], device) = (SHAPE, Device::flex());
    let [x, weight] = [rows, outputs].map(|rows| Tensor::random([rows, inputs], Distribution::Default, &device));
    let layer = Dense::new(weight, Tensor::zeros([outputs], &device), Engine::tuned(precision));
    let round = || seconds(|| rayon::broadcast(|_| (0..REPEATS).for_each(|_| drop(layer.forward(x.clone())))));
    (rows * inputs * outputs * REPEATS * rayon::current_num_threads()) as f64
        / (0..5).map(|_| round()).fold(f64::INFINITY, f64::min)
}
