use crate::{
    Error, IntoRows, Result, Rows,
    error::{enough_rows, same_count},
    scatter::{Scatter, eigen},
};
use burn::{
    config::Config,
    module::{Module, Param, RunningState},
    nn::{LayerNorm, LayerNormConfig, Linear},
    tensor::{Device, Distribution, Tensor},
};
use faer::Mat;
use std::f64::consts::{FRAC_PI_8, TAU};
use ue_kernels::dropout::Key;

/// Configuration to create a [`RandomFeatureGp`] layer. The defaults are those of Vazhentsev et al. (2022).
#[derive(Config, Debug)]
pub struct RandomFeatureGpConfig {
    /// The width of the input.
    pub d_input: usize,
    /// The number of classes.
    pub d_output: usize,
    /// The number `D` of random features.
    #[config(default = 2048)]
    pub features: usize,
    /// The length scale of the Gaussian kernel that they approximate; by default `√d_input + √D`.
    pub length_scale: Option<f64>,
    /// The prior standard deviation of a logit.
    #[config(default = 2.0)]
    pub amplitude: f64,
    /// Whether a layer norm comes first. Turn it off for narrow inputs, whose length it would erase.
    #[config(default = true)]
    pub normalize_input: bool,
    /// The ridge penalty `s`.
    #[config(default = 1e-3)]
    pub ridge: f64,
    /// How much of the precision each training pass keeps. At 1 training leaves it alone, to be refitted after.
    #[config(default = 0.999)]
    pub momentum: f64,
    /// Seeds the random features and the first weights, which otherwise come from the device's generator.
    pub seed: Option<u64>,
}

impl RandomFeatureGpConfig {
    /// Creates the layer.
    ///
    /// # Panics
    /// If the ridge or the length scale is not above 0, or the momentum is not in `[0, 1]`.
    pub fn init(&self, device: &Device) -> RandomFeatureGp {
        let length_scale = self.length_scale.unwrap_or((self.d_input as f64).sqrt() + (self.features as f64).sqrt());
        assert!(
            self.ridge > 0.0 && length_scale > 0.0 && (0.0..=1.0).contains(&self.momentum),
            "{self:?} is out of range"
        );
        let random = |stream: u64, shape, law| {
            super::seeded(shape, law, self.seed.map(|seed| Key::new(seed).with(stream).bits()), device)
        };
        let frequencies = random(0, [self.d_input, self.features], Distribution::Normal(0.0, 1.0 / length_scale));
        let reach = (self.features as f64).sqrt().recip();
        let weight =
            Param::from_tensor(random(2, [self.features, self.d_output], Distribution::Uniform(-reach, reach)));
        RandomFeatureGp {
            norm: self.normalize_input.then(|| LayerNormConfig::new(self.d_input).init(device)),
            frequencies: RunningState::new(frequencies),
            phases: RunningState::new(random(1, [1, self.features], Distribution::Uniform(0.0, TAU))),
            output: Linear { weight, bias: None },
            products: RunningState::new(Tensor::zeros([self.features, self.features], device)),
            scale: self.amplitude * (2.0 / self.features as f64).sqrt(),
            ridge: self.ridge,
            momentum: self.momentum,
        }
    }
}

/// The output layer of SNGP (Liu et al., 2020): a Gaussian process through random features
/// `φ = amplitude · √(2/D) · cos(Ωh + β)`, with `Ω` and `β` frozen and logits `Bφ`.
///
/// The precision is `P = sI + S`. Each training pass moves `S` toward its batch's `Σ φφᵀ`, or [`refit`](Self::refit) sets
/// it to the sum over all rows. In the authors' code the `sI` decays too, which leaves `P` singular after a long run.
#[derive(Module, Debug)]
pub struct RandomFeatureGp {
    norm: Option<LayerNorm>,
    frequencies: RunningState<Tensor<2>>,
    phases: RunningState<Tensor<2>>,
    output: Linear,
    /// `S`.
    products: RunningState<Tensor<2>>,
    scale: f64,
    ridge: f64,
    momentum: f64,
}

impl RandomFeatureGp {
    /// `[batch, d_input]` to `[batch, d_output]` logits. A pass that tracks gradients also updates the precision.
    pub fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        let features = self.features(input);
        let logits = self.output.forward(features.clone());
        if self.output.weight.is_require_grad() && self.momentum < 1.0 {
            let (features, before) = (features.detach(), self.products.value_sync());
            let batch =
                (features.clone().transpose() * (1.0 - self.momentum)).matmul(features).to_device(&before.device());
            self.products.update((before * self.momentum + batch).detach());
            self.products.value_sync();
        }
        logits
    }

    fn features(&self, input: Tensor<2>) -> Tensor<2> {
        let device = input.device();
        let input = self.norm.iter().fold(input, |input, norm| norm.forward(input));
        (input.matmul(self.frequencies.value().to_device(&device)) + self.phases.value().to_device(&device)).cos()
            * self.scale
    }

    fn checked_features(&self, input: Tensor<2>) -> Result<Tensor<2>> {
        same_count("features in a row", self.frequencies.value().dims()[0], input.dims()[1])?;
        Ok(self.features(input))
    }

    /// Sets the precision exactly from this layer's inputs over the training rows, batch by batch.
    ///
    /// # Errors
    /// With no rows, a width that does not fit, or an input that is not finite.
    pub fn refit(self, batches: impl IntoIterator<Item = Tensor<2>>) -> Result<Self> {
        let before = self.products.value();
        let mut scatter = Scatter::new(before.dims()[0], 1);
        for batch in batches {
            scatter.add(self.checked_features(batch)?.into_rows()?.iter().map(|row| (row, 0)));
        }
        enough_rows(1, scatter.rows())?;
        let mean = scatter.means()?;
        let products = (scatter.covariance() + &mean * mean.transpose()) * scatter.rows() as f64;
        Ok(Self {
            products: RunningState::new(Rows::from_columns(products.as_ref())?.to_tensor(&before.device())),
            ..self
        })
    }

    /// Inverts the precision. Make this once after training, and score any number of batches with it.
    ///
    /// # Errors
    /// If the layer has been neither trained nor refitted.
    pub fn posterior(&self) -> Result<GpPosterior> {
        let layer = self.valid();
        let products = layer.products.value().into_rows()?;
        if products.values().iter().all(|&value| value == 0.0) {
            return Err(Error::NotFitted("RandomFeatureGp::refit"));
        }
        // Eigenvalues are clamped at 0, where a Cholesky factorisation would fail on the rounding of `S` to f32.
        let (values, vectors) = eigen(&products.columns().to_owned())?;
        let root = Mat::from_fn(values.len(), values.len(), |axis, i| {
            vectors[(i, axis)] * (self.ridge / (self.ridge + values[axis])).sqrt()
        });
        Ok(GpPosterior { root: Rows::from_columns(root.as_ref())?.to_tensor(&layer.products.value().device()), layer })
    }
}

/// A fitted [`RandomFeatureGp`], ready to score.
#[derive(Clone, Debug)]
pub struct GpPosterior {
    layer: RandomFeatureGp,
    /// `root rootᵀ = s P⁻¹`.
    root: Tensor<2>,
}

impl GpPosterior {
    /// The layer, in inference mode.
    pub fn layer(&self) -> &RandomFeatureGp {
        &self.layer
    }

    /// The logits and their `[batch, 1]` variance `s φᵀP⁻¹φ`.
    fn moments(&self, input: Tensor<2>) -> Result<(Tensor<2>, Tensor<2>)> {
        let features = self.layer.checked_features(input)?;
        Ok((self.layer.output.forward(features.clone()), features.matmul(self.root.clone()).square().sum_dim(1)))
    }

    /// The standard deviation of the logits of each row of `[batch, d_input]`: SNGP's score.
    ///
    /// # Errors
    /// If the width does not fit or an input is not finite.
    pub fn scores(&self, input: Tensor<2>) -> Result<Vec<f64>> {
        Ok(self.moments(input)?.1.sqrt().into_rows()?.values().to_vec())
    }

    /// `logits / √(1 + π/8 · variance)`, whose softmax is the mean-field probabilities.
    ///
    /// # Errors
    /// As for [`scores`](Self::scores).
    pub fn mean_field_logits(&self, input: Tensor<2>) -> Result<Rows> {
        let (logits, variance) = self.moments(input)?;
        Ok((logits / (variance * FRAC_PI_8 + 1.0).sqrt()).into_rows()?.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{reloaded, values};

    fn config() -> RandomFeatureGpConfig {
        RandomFeatureGpConfig::new(2, 3)
            .with_features(256)
            .with_length_scale(Some(1.0))
            .with_normalize_input(false)
            .with_ridge(0.5)
    }

    #[test]
    fn features_approximate_the_gaussian_kernel() {
        let layer = config().with_features(1500).with_amplitude(1.0).with_seed(Some(0)).init(&Device::flex());
        let features = layer.features(Tensor::from_floats([[0.0, 0.0], [1.0, 0.0], [3.0, 4.0]], &Device::flex()));
        let kernel = values(features.clone().matmul(features.transpose()));
        assert!(
            kernel.iter().zip([1.0, (-0.5f64).exp(), 0.0]).all(|(got, exact)| (got - exact).abs() < 0.08),
            "{kernel:?}"
        );
    }

    #[test]
    fn the_variance_is_the_closed_form_by_momentum_or_refit_and_survives_saving() {
        let device = Device::flex().autodiff();
        let (seen, queries) = (
            Tensor::from_floats([[0.5, 0.0]], &device),
            Tensor::from_floats([[0.5, 0.0], [1.0, 1.0], [9.0, 9.0]], &Device::flex()),
        );
        let layer = config().with_momentum(0.75).init(&device);
        assert_eq!(layer.posterior().unwrap_err(), Error::NotFitted("RandomFeatureGp::refit"));
        layer.forward(seen.clone());
        layer.forward(seen.clone());
        let logits = values(layer.valid().forward(queries.clone()));
        let features = layer.valid().features(queries.clone());
        let kernel = values(features.clone().matmul(features.transpose()));
        let refitted = layer.valid().refit(vec![seen.inner(); 3]).unwrap();

        for (layer, weight) in [(layer, 1.0 - 0.75 * 0.75), (refitted, 3.0)] {
            let posterior = reloaded(layer, config().init(&Device::flex())).posterior().unwrap();
            let (scores, adjusted) =
                (posterior.scores(queries.clone()).unwrap(), posterior.mean_field_logits(queries.clone()).unwrap());
            for row in 0..3 {
                // Sherman and Morrison's inverse of `sI + weight · φ₀φ₀ᵀ`.
                let variance = kernel[4 * row] - weight * kernel[row].powi(2) / (0.5 + weight * kernel[0]);
                assert!((scores[row].powi(2) - variance).abs() < 1e-4);
                assert!((adjusted.row(row)[0] - logits[3 * row] / (1.0 + FRAC_PI_8 * variance).sqrt()).abs() < 1e-4);
            }
        }
    }
}
