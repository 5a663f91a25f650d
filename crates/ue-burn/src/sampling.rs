use crate::{
    Error, IntoRows, Pass, Result,
    error::{require, same_count},
    pass::Mode,
    scores::{Passes, SampledScore},
};
use burn::{Tensor, module::Module};
use ue_kernels::dropout::Key;

/// Runs a network several times with its dropout on.
#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    passes: usize,
    seed: u64,
}

impl Sampler {
    /// Makes `passes` passes whose masks follow from `seed`.
    pub fn new(passes: usize, seed: u64) -> Self {
        Self { passes, seed }
    }

    /// Samples a classifier; `forward` returns `[batch, classes]` logits. It gets the model in inference mode, so batch
    /// norm uses its stored statistics and leaves them alone.
    ///
    /// # Errors
    /// If no layer draws a mask, if a logit is not finite, or with fewer than two passes.
    pub fn classify<M: Module>(
        &self,
        model: &M,
        mut forward: impl FnMut(&M, &mut Pass) -> Tensor<2>,
    ) -> Result<Samples> {
        require(self.passes >= 2, || format!("sampling needs at least 2 passes, not {}", self.passes))?;
        let (model, mut samples) = (model.valid(), Samples::default());
        for number in 0..self.passes as u64 {
            let mut pass = Pass::new(Mode::Sampling(Key::new(self.seed).with(number)));
            let logits = forward(&model, &mut pass);
            if !pass.drew() {
                return Err(Error::NoActiveDropout);
            }
            samples.add(logits)?;
        }
        Ok(samples)
    }
}

/// What several passes over a batch have said, in memory that does not grow with their number.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    rows: Vec<Passes>,
}

impl Samples {
    /// Adds the `[batch, classes]` logits of one pass.
    ///
    /// # Errors
    /// If a logit is not finite, or the shape is not that of the earlier passes.
    pub fn add<'a>(&mut self, logits: impl IntoRows<'a>) -> Result<()> {
        let logits = logits.into_rows()?;
        match self.rows.first() {
            Some(first) => same_count("classes", first.mean().len(), logits.width())?,
            None => self.rows.resize(logits.len(), Passes::default()),
        }
        same_count("rows", self.rows.len(), logits.len())?;
        self.rows.iter_mut().zip(logits.iter()).for_each(|(row, logits)| row.add(logits));
        Ok(())
    }

    /// Each row's passes.
    pub fn rows(&self) -> &[Passes] {
        &self.rows
    }

    /// Each row's score.
    pub fn scores(&self, score: SampledScore) -> Vec<f64> {
        self.rows.iter().map(|row| row.score(score)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dropout, DropoutConfig};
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
