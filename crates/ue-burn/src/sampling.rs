use crate::{Pass, RegressionSamples, Result, Samples, error::require, pass::Mode};
use burn::{Tensor, module::Module};
use ue_kernels::dropout::Key;

/// Runs a network several times with its dropout on.
///
/// The closure gets the model in inference mode, so batch norm uses its stored statistics and leaves them alone.
#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    passes: usize,
    key: Key,
}

impl Sampler {
    /// Makes `passes` passes whose masks follow from `seed`.
    pub fn new(passes: usize, seed: u64) -> Self {
        Self { passes, key: Key::new(seed) }
    }

    /// Samples a classifier; `forward` returns `[batch, classes]` logits.
    ///
    /// # Errors
    /// If no layer draws a mask, a masked layer is not fitted, an output is not finite, or with fewer than two passes.
    pub fn classify<M: Module>(&self, model: &M, forward: impl FnMut(&M, &mut Pass) -> Tensor<2>) -> Result<Samples> {
        let mut samples = Samples::default();
        self.run(model, 0, forward, |logits| samples.add(logits))?;
        Ok(samples)
    }

    /// Samples a regression network; `forward` returns `[batch, outputs]`.
    ///
    /// # Errors
    /// As for [`classify`](Self::classify).
    pub fn regress<M: Module>(
        &self,
        model: &M,
        forward: impl FnMut(&M, &mut Pass) -> Tensor<2>,
    ) -> Result<RegressionSamples> {
        let mut samples = RegressionSamples::default();
        self.run(model, 0, forward, |predictions| samples.add(predictions))?;
        Ok(samples)
    }

    /// Each `member` of an ensemble gets masks of its own.
    pub(crate) fn run<M: Module>(
        &self,
        model: &M,
        member: usize,
        mut forward: impl FnMut(&M, &mut Pass) -> Tensor<2>,
        mut add: impl FnMut(Tensor<2>) -> Result<()>,
    ) -> Result<()> {
        require(self.passes >= 2, || format!("sampling needs at least 2 passes, not {}", self.passes))?;
        let model = model.valid();
        (0..self.passes as u64).try_for_each(|number| {
            let mut pass = Pass::new(Mode::Sampling(self.key.with(member as u64).with(number)));
            let output = forward(&model, &mut pass);
            pass.check()?;
            add(output)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dropout, DropoutConfig, Error, scores::SampledScore};
    use burn::{
        nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig},
        tensor::Device,
    };

    #[derive(Module, Debug)]
    struct Net {
        linear: Linear,
        norm: BatchNorm,
        dropout: Dropout,
    }

    impl Net {
        fn new(prob: f64, device: &Device) -> Self {
            let (linear, norm) = (LinearConfig::new(3, 8).init(device), BatchNormConfig::new(8).init(device));
            Self { linear, norm, dropout: DropoutConfig::new(prob).init() }
        }

        fn forward(&self, x: Tensor<2>, pass: &mut Pass) -> Tensor<2> {
            self.dropout.forward(self.norm.forward(self.linear.forward(x)), pass)
        }
    }

    #[test]
    fn passes_differ_and_batch_norm_keeps_its_statistics() {
        for device in [Device::flex(), Device::flex().autodiff()] {
            let (net, x) = (Net::new(0.5, &device), Tensor::from_floats([[1.0, -2.0, 3.0]], &device));
            let plain = || net.valid().forward(x.clone().inner(), &mut Pass::deterministic()).into_data();
            let sample = |seed| {
                let samples = Sampler::new(20, seed).classify(&net, |net, pass| net.forward(x.clone(), pass));
                samples.unwrap().scores(SampledScore::Pv)[0]
            };
            let before = plain();
            // With the batch's own statistics a single row would be all zeros, and every pass the same.
            assert!(sample(0) > 0.0);
            assert_eq!(sample(0), sample(0));
            assert_ne!(sample(0), sample(1));
            assert_eq!(plain(), before);
            assert_eq!(net.norm.running_mean.value_sync().try_into_vec_as::<f32>().unwrap(), [0.0; 8]);
        }
    }

    #[test]
    fn sampling_without_dropout_is_refused() {
        let (net, x) = (Net::new(0.0, &Device::flex()), Tensor::ones([1, 3], &Device::flex()));
        let samples = Sampler::new(5, 0).classify(&net, |net, pass| net.forward(x.clone(), pass));
        assert_eq!(samples.unwrap_err(), Error::NoActiveDropout);
    }
}
