use crate::{Error, Progress, Result};
use burn::{
    Tensor,
    module::{Module, ModuleVisitor, Param},
};

use ue_kernels::with_threads_awake;

/// The gradients of a module's parameters, flattened, in the order in which the module visits them. Unlike Burn's
/// parameter ids, that order survives a reload.
#[derive(Default)]
pub struct Gradients {
    pub(super) tensors: Vec<Option<Tensor<1>>>,
    loss: f64,
}

impl Gradients {
    /// The gradients, for an optimiser of one's own; `None` for a parameter that got none.
    pub fn into_tensors(self) -> Vec<Option<Tensor<1>>> {
        self.tensors
    }

    /// Back-propagates `loss` and adds to the gradients so far, so that a batch can be taken in parts. Returns those
    /// of any other tensors that asked for one.
    pub fn add(&mut self, model: &impl Module, loss: Tensor<1>) -> burn::tensor::Gradients {
        struct Collector<'a>(burn::tensor::Gradients, &'a mut Vec<Option<Tensor<1>>>, usize);
        impl ModuleVisitor for Collector<'_> {
            fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
                let Self(graph, sums, index) = self;
                sums.resize(sums.len().max(*index + 1), None);
                let gradient = parameter.val().grad_remove(graph).map(|gradient| gradient.reshape([-1]));
                sums[*index] = sums[*index].take().into_iter().chain(gradient).reduce(|sum, gradient| sum + gradient);
                *index += 1;
            }
        }
        let mut collector = Collector(loss.backward(), &mut self.tensors, 0);
        model.visit(&mut collector);
        self.loss += loss.into_scalar::<f64>();
        collector.0
    }
}

/// Trains `model`, a step for each batch. `differentiate` adds a batch's loss to the gradients, and `update` applies them.
///
/// # Errors
/// If the loss stops being finite, or `update` fails.
pub fn run_steps<M: Module, B: Send>(
    model: M,
    batches: impl IntoIterator<Item = B>,
    mut differentiate: impl FnMut(&M, B, &mut Gradients) + Send,
    mut update: impl FnMut(M, Gradients) -> Result<M> + Send,
    progress: &dyn Progress,
) -> Result<M> {
    let mut model = model.train();
    for (step, batch) in batches.into_iter().enumerate() {
        model = with_threads_awake(|| {
            let mut gradients = Gradients::default();
            differentiate(&model, batch, &mut gradients);
            if gradients.loss.is_finite() { update(model, gradients) } else { Err(Error::Diverged { step: step + 1 }) }
        })?;
        progress.advance(1)?;
    }
    Ok(model.valid())
}
