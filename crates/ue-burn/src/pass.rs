use crate::{Error, Result, masks::CorrelationFitter};
use burn::module::ParamId;
use std::collections::HashMap;
use ue_kernels::dropout::Key;

/// What the dropout layers do during one forward pass. A network takes `&mut Pass` and hands it to each of them.
///
/// Burn's own dropout follows autodiff; this makes the choice an argument instead. A mask follows from the seed, the
/// pass's number, the layer's turn and the row's number in the batch, so it is the same on every device.
#[derive(Debug)]
pub struct Pass {
    pub(crate) mode: Mode,
    draws: u64,
    /// A layer's `forward` returns a tensor, so whoever made the pass reports what went wrong in it.
    failure: Option<Error>,
}

#[derive(Debug)]
pub(crate) enum Mode {
    Deterministic,
    Training(Key),
    Sampling(Key),
    /// Masked layers add their inputs here, under the id of the state that is to hold their correlation.
    Observing(HashMap<ParamId, CorrelationFitter>),
}

impl Pass {
    /// No dropout: an ordinary prediction.
    pub fn deterministic() -> Self {
        Self::new(Mode::Deterministic)
    }

    /// Ordinary dropout for training. Give each step its own number, or all steps draw the same masks.
    pub fn training(seed: u64, step: u64) -> Self {
        Self::new(Mode::Training(Key::new(seed).with(step)))
    }

    pub(crate) fn new(mode: Mode) -> Self {
        Self { mode, draws: 0, failure: None }
    }

    /// The key of the next mask, if this pass draws any.
    pub(crate) fn draw(&mut self) -> Option<Key> {
        let (Mode::Training(key) | Mode::Sampling(key)) = self.mode else { return None };
        self.draws += 1;
        Some(key.with(self.draws))
    }

    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// The first failure of a layer, or that a sampling pass drew nothing.
    pub(crate) fn check(&mut self) -> Result<()> {
        let idle = matches!(self.mode, Mode::Sampling(_)) && self.draws == 0;
        self.failure.take().or(idle.then_some(Error::NoActiveDropout)).map_or(Ok(()), Err)
    }
}
