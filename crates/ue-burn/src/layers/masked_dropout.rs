use crate::{
    Error, Pass, Result,
    error::require,
    masks::{Correlation, MaskConfig, MaskKind, MaskLaw},
    pass::Mode,
};
use burn::{
    config::Config,
    module::{Module, ModuleMapper, Param, ParamId, RunningState},
    tensor::{Device, Tensor, TensorData},
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};
use ue_kernels::dropout::{Key, Mask};

/// Configuration to create a [`MaskedDropout`] layer.
#[derive(Config, Debug)]
pub struct MaskedDropoutConfig {
    /// The number of units, or of channels.
    pub units: usize,
    /// The law of the masks, and the dropout probability of training.
    pub mask: MaskConfig,
    /// Mask whole channels of `[batch, channels, ...]` rather than the units of `[batch, ..., units]`.
    #[config(default = false)]
    pub per_channel: bool,
}

impl MaskedDropoutConfig {
    /// Creates the layer.
    ///
    /// # Panics
    /// If the dropout probability is not in `[0, 1)`.
    pub fn init(&self, device: &Device) -> MaskedDropout {
        super::dropout::check_prob(self.mask.prob);
        let id = ParamId::new();
        let correlation = RunningState::with_id(id, Tensor::zeros([self.units, self.units], device));
        MaskedDropout { correlation, id, config: self.clone(), law: Arc::default() }
    }
}

/// Dropout whose sampled masks keep diverse units (Tsymbalov et al., 2020).
///
/// In training it is ordinary dropout. After training, [`fit_masks`] measures how its units correlate, and a
/// [`Sampler`](crate::Sampler) then draws one mask for each pass, shared by all rows. [`MaskKind::Mc`] needs no fitting
/// and draws anew for each row.
#[derive(Module, Debug)]
pub struct MaskedDropout {
    /// All zeros until fitted.
    correlation: RunningState<Tensor<2>>,
    #[module(skip)]
    id: ParamId,
    #[module(skip)]
    config: MaskedDropoutConfig,
    #[module(skip)]
    law: LawCache,
}

/// The law, which costs an eigendecomposition, and the correlation that it is of: loading a record can change that.
type LawCache = Arc<Mutex<Option<(TensorData, Arc<MaskLaw>)>>>;

impl MaskedDropout {
    /// The same layer and correlation with masks of another law, to compare laws on one trained network.
    ///
    /// # Panics
    /// If the dropout probability is not in `[0, 1)`.
    #[must_use]
    pub fn with_mask(self, mask: MaskConfig) -> Self {
        super::dropout::check_prob(mask.prob);
        Self { config: MaskedDropoutConfig { mask, ..self.config }, law: Arc::default(), ..self }
    }

    /// The correlation of the units.
    ///
    /// # Errors
    /// Before [`fit_masks`].
    pub fn correlation(&self) -> Result<Correlation> {
        Correlation::new(self.correlation.value()).map_err(|_| Error::NotFitted("fit_masks"))
    }

    /// `[batch, ..., units]`, or `[batch, channels, ...]`, to the same shape.
    ///
    /// # Panics
    /// If that dimension is not the layer's size.
    pub fn forward<const D: usize>(&self, input: Tensor<D>, pass: &mut Pass) -> Tensor<D> {
        let (dims, units) = (input.dims(), self.config.units);
        let axis = if self.config.per_channel { 1 } else { D - 1 };
        assert!(D >= 2 && dims[axis] == units, "a layer of {units} units got the shape {dims:?}");
        let factors = match &mut pass.mode {
            Mode::Deterministic => Ok(None),
            Mode::Observing(fitters) => {
                let fitter = fitters.entry(self.id).or_insert_with(|| Correlation::fitter(units));
                fitter.add(input.clone().swap_dims(axis, D - 1).reshape([-1, units as isize])).map(|()| None)
            }
            Mode::Sampling(_) if self.config.mask.kind != MaskKind::Mc => {
                let shape = std::array::from_fn(|at| if at == axis { units } else { 1 });
                pass.draw().map(|key| self.shared_factors(key, shape, &input.device())).transpose()
            }
            _ if self.config.mask.prob == 0.0 => Ok(None),
            _ => Ok(pass.draw().map(|key| {
                let shape: [usize; D] = std::array::from_fn(|at| if at <= axis { dims[at] } else { 1 });
                let mask = Mask::new(self.config.mask.prob, (0..dims[0] as u64).map(|row| key.with(row)));
                mask.factors(0..shape[1..].iter().product::<usize>() as u32, &input.device()).reshape(shape)
            })),
        };
        match factors.map_err(|error| pass.fail(error)) {
            Ok(Some(factors)) => factors.cast(input.dtype()) * input,
            _ => input,
        }
    }

    fn shared_factors<const D: usize>(&self, key: Key, shape: [usize; D], device: &Device) -> Result<Tensor<D>> {
        Ok(Tensor::from_data(TensorData::new(self.law()?.draw(key.bits())?, shape), device))
    }

    fn law(&self) -> Result<Arc<MaskLaw>> {
        let (data, mut cache) =
            (self.correlation.value().into_data(), self.law.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, law)) = cache.as_ref().filter(|(known, _)| known.as_bytes() == data.as_bytes()) {
            return Ok(law.clone());
        }
        Ok(cache.insert((data, Arc::new(self.config.mask.init(&self.correlation()?)?))).1.clone())
    }
}

/// Measures the correlation in every [`MaskedDropout`] of a trained model, and returns the model, in inference mode,
/// with it. `forward` runs one batch of training inputs. Memory does not grow with the number of batches.
///
/// # Errors
/// If no masked layer gets the pass, or one sees fewer than two rows, only constant units, or a value that is not finite.
pub fn fit_masks<M: Module, B, T>(
    model: &M,
    batches: impl IntoIterator<Item = B>,
    mut forward: impl FnMut(&M, B, &mut Pass) -> T,
) -> Result<M> {
    struct Store(HashMap<ParamId, Correlation>);
    impl ModuleMapper for Store {
        fn map_float<const D: usize>(&mut self, state: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let Some(correlation) = self.0.get(&state.id) else { return state };
            state.map(|old| correlation.matrix().to_tensor(&old.device()).reshape(old.dims()))
        }
    }
    let (model, mut pass) = (model.valid(), Pass::new(Mode::Observing(HashMap::new())));
    for batch in batches {
        forward(&model, batch, &mut pass);
        pass.check()?;
    }
    let Mode::Observing(fitters) = pass.mode else { unreachable!("layers do not change the mode") };
    require(!fitters.is_empty(), || "no masked layer saw a batch; hand the pass to each of them".into())?;
    let correlations = fitters.into_iter().map(|(id, fitter)| Ok((id, fitter.finish()?))).collect::<Result<_>>()?;
    Ok(model.map(&mut Store(correlations)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Sampler, reloaded, values};

    type Net = (MaskedDropout, MaskedDropout);

    fn net(kind: MaskKind) -> Net {
        let layer = |units| MaskedDropoutConfig::new(units, MaskConfig::new(kind));
        (layer(6).with_per_channel(true).init(&Device::flex()), layer(24).init(&Device::flex()))
    }

    fn images(count: usize, power: f64) -> Tensor<4> {
        let pixels = (0..count * 24).map(|at| (at as f64).powf(power).sin() + 2.0).collect();
        Tensor::from_data(TensorData::new::<f64, _>(pixels, [count, 6, 2, 2]), &Device::flex())
    }

    fn forward(net: &Net, images: Tensor<4>, pass: &mut Pass) -> Tensor<2> {
        net.1.forward(net.0.forward(images, pass).flatten(1, 3), pass)
    }

    fn spread(net: &Net) -> Result<Vec<f64>> {
        Ok(Sampler::new(8, 0).regress(net, |net, pass| forward(net, images(2, 2.0), pass))?.std())
    }

    #[test]
    fn several_layers_fit_sample_and_survive_saving() {
        for kind in [MaskKind::Decorrelation, MaskKind::Dpp, MaskKind::KDpp] {
            let unfitted = net(kind);
            let fitted = fit_masks(&unfitted, [images(30, 2.0), images(9, 1.5)], forward).unwrap();
            assert_eq!(spread(&unfitted), Err(Error::NotFitted("fit_masks")));
            let expected = spread(&fitted).unwrap();
            assert!(expected.iter().any(|&std| std > 0.0));

            // This one has sampled from another correlation, which it must forget.
            let other = fit_masks(&net(kind), [images(5, 1.7)], forward).unwrap();
            assert_ne!(spread(&other).unwrap(), expected);
            let loaded = reloaded(fitted, other);
            assert_eq!(spread(&loaded).unwrap(), expected);
            assert_ne!(spread(&fit_masks(&loaded, [images(5, 1.7)], forward).unwrap()).unwrap(), expected);
        }
    }

    #[test]
    fn a_channel_goes_as_a_whole_and_only_mc_differs_between_rows() {
        for kind in [MaskKind::Mc, MaskKind::KDpp] {
            let layer = fit_masks(&net(kind), [images(30, 2.0)], forward).unwrap().0;
            let factors =
                values(layer.forward(images(2, 2.0).ones_like(), &mut Pass::new(Mode::Sampling(Key::new(1)))));
            assert!(factors.contains(&0.0) && factors.chunks(4).all(|channel| channel == [channel[0]; 4]));
            assert_eq!(factors[..24] == factors[24..], kind != MaskKind::Mc);
        }
    }

    #[test]
    fn fitting_refuses_what_it_cannot_use() {
        let nan = images(3, 2.0) * f32::NAN;
        assert_eq!(fit_masks(&net(MaskKind::Dpp), [nan], forward).unwrap_err(), Error::NotFinite { row: 0 });
        assert!(fit_masks(&net(MaskKind::Dpp), [()], |_, (), _| ()).is_err());
    }
}
