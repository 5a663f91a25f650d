//! Where a network's tensors come from while it is assembled.

use crate::{Result, tensor_file::TensorFile};
use burn::tensor::{Device, Tensor, TensorData};
use ue_kernels::{Dense, Engine, Norm};

/// Tensors by their Hugging Face names. Assembling a network is the one place that knows those names and their shapes.
pub(crate) trait Source: Sync {
    fn tensor<const D: usize>(&self, name: &str, shape: [usize; D]) -> Result<Tensor<D>>;

    fn dense(&self, name: &str, shape: [usize; 2], engine: Engine) -> Result<Dense> {
        let weight = self.tensor(&format!("{name}.weight"), shape)?;
        Ok(Dense::new(weight, self.tensor(&format!("{name}.bias"), [shape[0]])?, engine))
    }

    fn norm(&self, name: &str, width: usize, epsilon: f64, engine: Engine) -> Result<Norm> {
        let weight = self.tensor(&format!("{name}.weight"), [width])?;
        Ok(Norm::new(weight, self.tensor(&format!("{name}.bias"), [width])?, epsilon, engine))
    }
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
