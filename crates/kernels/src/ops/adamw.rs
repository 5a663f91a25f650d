use super::Engine;
use crate::cpu::{self, graph::Values};
use burn::Tensor;

/// The sum of the squares of all the elements of `tensors`.
pub fn squared_norm(tensors: &[Tensor<1>], engine: Engine) -> f64 {
    let values: Option<Vec<Values>> = tensors.iter().map(Values::of).collect();
    if let Some((isa, values)) = engine.isa.zip(values) {
        return values.iter().map(|values| cpu::adamw::sum_of_squares(isa, values)).sum();
    }
    let sums = tensors.iter().map(|tensor| tensor.clone().square().sum());
    sums.reduce(|total, sum| total + sum).map_or(0.0, Tensor::into_scalar)
}

/// The running means of a parameter's gradient and of its square.
#[derive(Clone, Debug)]
pub struct Moments<const D: usize> {
    /// The mean of the gradient.
    pub mean: Tensor<D>,
    /// The mean of its square.
    pub square: Tensor<D>,
}

impl<const D: usize> Moments<D> {
    /// The moments before the first step.
    pub fn zeros_like(parameter: &Tensor<D>) -> Self {
        Self { mean: parameter.zeros_like(), square: parameter.zeros_like() }
    }
}

/// One step of AdamW (Loshchilov and Hutter) as PyTorch takes it, with gradient clipping in the same pass.
#[derive(Clone, Copy, Debug)]
pub struct AdamWStep {
    /// The step's number, from 1.
    pub number: usize,
    /// The learning rate.
    pub rate: f64,
    /// The decay of the gradient's mean.
    pub beta_1: f64,
    /// The decay of its square's mean.
    pub beta_2: f64,
    /// Added to the root of the latter.
    pub epsilon: f64,
    /// Decoupled weight decay.
    pub weight_decay: f64,
    /// Multiplies the gradient first.
    pub gradient_scale: f64,
}

impl AdamWStep {
    /// The share of a weight that decay keeps, the bias-corrected rate, and the bias correction of the square.
    pub(crate) fn factors(&self) -> (f64, f64, f64) {
        let correction = |beta: f64| 1.0 / (1.0 - beta.powf(self.number as f64));
        (1.0 - self.rate * self.weight_decay, self.rate * correction(self.beta_1), correction(self.beta_2))
    }

    /// The parameter and its moments after the step. No tensor may be on an autodiff device.
    pub fn apply<const D: usize>(
        &self,
        parameter: Tensor<D>,
        gradient: Tensor<D>,
        Moments { mean, square }: Moments<D>,
        engine: Engine,
    ) -> (Tensor<D>, Moments<D>) {
        assert!([&parameter, &mean, &square].iter().all(|tensor| tensor.dims() == gradient.dims()));
        if let Some((isa, gradient)) = engine.isa.zip(Values::of(&gradient)) {
            let [parameter, mean, square] = cpu::adamw::update(isa, self, &gradient, [parameter, mean, square]);
            return (parameter, Moments { mean, square });
        }
        let (kept, rate, square_correction) = self.factors();
        let gradient = gradient * self.gradient_scale;
        let mean = mean * self.beta_1 + gradient.clone() * (1.0 - self.beta_1);
        let square = square * self.beta_2 + gradient.square() * (1.0 - self.beta_2);
        let change = mean.clone() / ((square.clone() * square_correction).sqrt() + self.epsilon);
        (parameter * kept - change * rate, Moments { mean, square })
    }
}
