//! Regression on a ring with a gap (Tsymbalov et al., 2020): one trained network under each of the four masks.

use anyhow::Result;
use burn::{
    module::Module,
    nn::{Linear, LinearConfig},
    optim::{AdamConfig, GradientsParams},
    tensor::{Device, Tensor, activation::celu},
};
use plotters::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::{f32::consts::TAU, ops::Range};
use ue_burn::{
    MaskedDropout, MaskedDropoutConfig, Pass, Sampler, fit_masks,
    masks::{MaskConfig, MaskKind},
    metrics::RegressionErrors,
};
use ue_examples::{draw_map, grid, picture_path, tensor, training_device};

#[derive(Module, Debug)]
struct Net {
    layers: [Linear; 4],
    masks: [MaskedDropout; 2],
}

impl Net {
    fn new(device: &Device) -> Self {
        Self {
            layers: [(2, 128), (128, 128), (128, 256), (256, 1)]
                .map(|(from, to)| LinearConfig::new(from, to).init(device)),
            masks: [128, 256].map(|units| MaskedDropoutConfig::new(units, MaskConfig::new(MaskKind::Mc)).init(device)),
        }
    }

    fn forward(&self, x: Tensor<2>, pass: &mut Pass) -> Tensor<2> {
        let hidden = |layer: usize, x| celu(self.layers[layer].forward(x), 1.0);
        let x = self.masks[0].forward(hidden(1, hidden(0, x)), pass);
        self.layers[3].forward(self.masks[1].forward(hidden(2, x), pass))
    }
}

fn target([x, y]: [f32; 2]) -> [f32; 1] {
    [((x * y).sin() + (x + y).sin() + x - y + (x * y.cos()).abs() * (y.signum() * y.abs().sqrt()).exp()).cos()]
}

fn ring(count: usize, radii: Range<f32>, angles: Range<f32>, rng: &mut ChaCha8Rng) -> Vec<[f32; 2]> {
    let point = |(radius, angle): (f32, f32)| [radius * angle.sin(), radius * angle.cos()];
    (0..count).map(|_| point((rng.random_range(radii.clone()), rng.random_range(angles.clone())))).collect()
}

fn main() -> Result<()> {
    let (device, mut rng) = (training_device(), ChaCha8Rng::seed_from_u64(0));
    let residuals = |net: &Net, points: &[[f32; 2]], device: &Device, pass: &mut Pass| {
        net.forward(tensor(points, device), pass)
            - tensor(&points.iter().copied().map(target).collect::<Vec<_>>(), device)
    };
    let train = ring(1200, 0.8..1.2, 2.1..1.1 + TAU, &mut rng);
    let (mut net, mut optimiser) = (Net::new(&device), AdamConfig::new().init());
    for (batch, step) in train.chunks(200).cycle().zip(0..1500) {
        let gradients = residuals(&net, batch, &device, &mut Pass::training(0, step)).square().mean().backward();
        let gradients = GradientsParams::from_grads(gradients, &net);
        net = optimiser.step(2e-3, net, gradients);
    }

    let device = device.inner();
    let mut net = fit_masks(&net, train.chunks(200), |net, batch, pass| net.forward(tensor(batch, &device), pass))?;
    let unseen = [(0.8..1.2, 1.1..2.1), (0.2..0.4, 0.0..TAU), (1.75..2.25, 0.0..TAU)];
    let unseen: Vec<_> = unseen.into_iter().flat_map(|(radii, angles)| ring(300, radii, angles, &mut rng)).collect();
    let errors: Vec<f64> = residuals(&net, &unseen, &device, &mut Pass::deterministic()).try_into_vec_as()?;

    let path = picture_path("rings.svg");
    let picture = SVGBackend::new(&path, (1000, 280)).into_drawing_area();
    picture.fill(&WHITE)?;
    println!("In the gap and on the inner and outer rings:\nMask           Log-likelihood  NAE@10%");
    let kinds = [MaskKind::Mc, MaskKind::Decorrelation, MaskKind::Dpp, MaskKind::KDpp];
    for (kind, area) in kinds.into_iter().zip(picture.split_evenly((1, 4))) {
        net.masks = net.masks.map(|layer| layer.with_mask(MaskConfig::new(kind)));
        let std = |points: &[[f32; 2]]| {
            Sampler::new(100, 0)
                .regress(&net, |net, pass| net.forward(tensor(points, &device), pass))
                .map(|samples| samples.std())
        };
        let (name, quality) = (format!("{kind:?}"), RegressionErrors::new(&errors, &std(&unseen)?)?);
        println!("{name:<14} {:>14.2} {:>8.2}", quality.log_likelihood(), quality.normalised_absolute_error(0.1)?);
        draw_map(&area, &name, 3.0, &std(&grid(3.0))?, &train)?;
    }
    picture.present()?;
    println!("Wrote {}", path.display());
    Ok(())
}

#[test]
fn the_target_has_the_papers_values() {
    assert!((target([1.0, 0.0])[0] + 0.955301).abs() < 1e-6 && (target([0.5, -1.0])[0] - 0.801778).abs() < 1e-6);
}
