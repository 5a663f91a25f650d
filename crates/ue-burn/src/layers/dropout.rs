use crate::Pass;
use burn::{Tensor, config::Config, module::Module};
use ue_kernels::dropout::Mask;

/// Configuration to create a [`Dropout`] layer.
#[derive(Config, Debug)]
pub struct DropoutConfig {
    /// The probability that an element is zeroed.
    pub prob: f64,
}

impl DropoutConfig {
    /// Creates the layer.
    ///
    /// # Panics
    /// If `prob` is not in `[0, 1)`.
    pub fn init(&self) -> Dropout {
        check_prob(self.prob);
        Dropout { prob: self.prob }
    }
}

pub(super) fn check_prob(prob: f64) {
    assert!((0.0..1.0).contains(&prob), "a dropout probability must be in [0, 1), not {prob}");
}

/// Seeded dropout that can stay on at inference, for MC dropout (Gal and Ghahramani, 2016).
///
/// Each element is zeroed with probability `prob` and otherwise scaled by `1 / (1 − prob)`.
#[derive(Module, Debug)]
pub struct Dropout {
    prob: f64,
}

impl Dropout {
    /// `[batch, ...]` to the same shape.
    pub fn forward<const D: usize>(&self, input: Tensor<D>, pass: &mut Pass) -> Tensor<D> {
        let Some(key) = (self.prob > 0.0).then(|| pass.draw()).flatten() else { return input };
        let dims = input.dims();
        let mask = Mask::new(self.prob, (0..dims[0] as u64).map(|row| key.with(row)));
        mask.apply(input.reshape([dims[0], dims[1..].iter().product()])).reshape(dims)
    }
}
