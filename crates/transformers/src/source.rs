//! Where a network's tensors come from while it is assembled.

use crate::{Config, Result, tensor_file::TensorFile};
use burn::tensor::{Device, Tensor, TensorData};
use ue_kernels::{Dense, Engine, Norm};

/// Tensors by their Hugging Face names. Assembling a network is the one place that knows those names and their shapes.
pub(crate) trait Source: Sync {
    fn tensor<const D: usize>(&self, name: &str, shape: [usize; D]) -> Result<Tensor<D>>;
}

pub(crate) struct FileSource<'a> {
    pub file: &'a TensorFile,
    pub device: &'a Device,
}

impl Source for FileSource<'_> {
    fn tensor<const D: usize>(&self, name: &str, shape: [usize; D]) -> Result<Tensor<D>> {
        Ok(Tensor::from_data(TensorData::new(self.file.read(name, &shape)?, shape), self.device))
    }
}

/// Makes prepared layers from a source.
pub(crate) struct Parts<'a, S> {
    pub config: &'a Config,
    pub source: &'a S,
    pub engine: Engine,
}

impl<S: Source> Parts<'_, S> {
    /// A module's weight and its bias, which is zeros if it has none.
    pub fn affine<const D: usize>(&self, name: &str, shape: [usize; D], bias: bool) -> Result<(Tensor<D>, Tensor<1>)> {
        let weight = self.source.tensor(&format!("{name}.weight"), shape)?;
        let bias = if bias {
            self.source.tensor(&format!("{name}.bias"), [shape[0]])?
        } else {
            Tensor::zeros([shape[0]], &weight.device())
        };
        Ok((weight, bias))
    }

    pub fn dense(&self, name: &str, shape: [usize; 2], bias: bool) -> Result<Dense> {
        let (weight, bias) = self.affine(name, shape, bias)?;
        Ok(Dense::new(weight, bias, self.engine))
    }

    /// `N` layers of `[outputs, inputs]` that are stored one below the other.
    pub fn stacked<const N: usize>(&self, name: &str, [outputs, inputs]: [usize; 2], bias: bool) -> Result<[Dense; N]> {
        let (weight, bias) = self.affine(name, [N * outputs, inputs], bias)?;
        let part = |at: usize| {
            Dense::new(
                weight.clone().narrow(0, at * outputs, outputs),
                bias.clone().narrow(0, at * outputs, outputs),
                self.engine,
            )
        };
        Ok(std::array::from_fn(part))
    }

    pub fn norm(&self, name: &str, width: usize) -> Result<Norm> {
        let (weight, bias) = self.affine(name, [width], self.config.biases.norm)?;
        Ok(Norm::new(weight, bias, self.config.epsilon, self.engine))
    }
}
