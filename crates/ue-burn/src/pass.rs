use ue_kernels::dropout::Key;

/// What the dropout layers do during one forward pass. A network takes `&mut Pass` and hands it to each of them.
///
/// Burn's own dropout follows autodiff; this makes the choice an argument instead. A mask follows from the seed, the
/// pass's number, the layer's turn and the row's number in the batch, so it is the same on every device.
#[derive(Debug)]
pub struct Pass {
    pub(crate) mode: Mode,
    draws: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    Deterministic,
    Training(Key),
    Sampling(Key),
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
        Self { mode, draws: 0 }
    }

    /// The key of the next mask, if this pass draws any.
    pub(crate) fn draw(&mut self) -> Option<Key> {
        let (Mode::Training(key) | Mode::Sampling(key)) = self.mode else { return None };
        self.draws += 1;
        Some(key.with(self.draws))
    }

    pub(crate) fn drew(&self) -> bool {
        self.draws > 0
    }
}
