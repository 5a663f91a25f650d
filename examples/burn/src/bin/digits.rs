//! Which of a small CNN's answers are wrong? The images are seven-segment digits, drawn here with noise and faded bars.

use anyhow::{Context, Result};
use burn::{
    module::Module,
    nn::{
        Linear, LinearConfig,
        conv::{Conv2d, Conv2dConfig},
        loss::CrossEntropyLossConfig,
    },
    optim::{AdamConfig, GradientsParams},
    tensor::{Device, Int, Tensor, activation::relu},
};
use plotters::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ue_burn::{
    IntoLabels, IntoRows, MaskedDropout, MaskedDropoutConfig, Pass, Sampler,
    density::Mahalanobis,
    fit_masks,
    masks::{MaskConfig, MaskKind},
    metrics::Ranking,
    scores::{SampledScore, argmax, softmax_response},
};
use ue_examples::{picture_path, tensor, training_device};

const SIDE: usize = 12;
const FEATURES: usize = 64;
/// Each bar's first row and column, and whether it lies flat.
const BARS: [(usize, usize, bool); 7] =
    [(0, 0, true), (0, 4, false), (4, 4, false), (8, 0, true), (4, 0, false), (0, 0, false), (4, 0, true)];
const LIT_BARS: [u8; 10] = [0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f];

#[derive(Module, Debug)]
struct Cnn {
    convolutions: [Conv2d; 2],
    hidden: Linear,
    dropout: MaskedDropout,
    output: Linear,
}

impl Cnn {
    fn new(device: &Device) -> Self {
        Self {
            convolutions: [[1, 8], [8, 16]].map(|channels| Conv2dConfig::new(channels, [3, 3]).init(device)),
            hidden: LinearConfig::new(16 * (SIDE - 4).pow(2), FEATURES).init(device),
            dropout: MaskedDropoutConfig::new(FEATURES, MaskConfig::new(MaskKind::Dpp).with_prob(0.2)).init(device),
            output: LinearConfig::new(FEATURES, 10).init(device),
        }
    }

    fn features(&self, images: Tensor<4>) -> Tensor<2> {
        relu(self.hidden.forward(self.convolutions.iter().fold(images, |x, conv| relu(conv.forward(x))).flatten(1, 3)))
    }

    fn logits(&self, features: Tensor<2>, pass: &mut Pass) -> Tensor<2> {
        self.output.forward(self.dropout.forward(features, pass))
    }
}

fn digits(count: usize, rng: &mut ChaCha8Rng, device: &Device) -> (Tensor<4>, Tensor<1, Int>) {
    let draw = |row: usize| {
        let mut pixels: [f32; SIDE * SIDE] = std::array::from_fn(|_| rng.random_range(-0.4..0.4));
        let (top, left) = (rng.random_range(0..4), rng.random_range(2..6));
        for (_, (y, x, flat)) in BARS.into_iter().enumerate().filter(|(bar, _)| LIT_BARS[row % 10] >> bar & 1 == 1) {
            let (light, start) = (rng.random_range(0.1..1.0), (top + y) * SIDE + left + x);
            (0..5).for_each(|along| pixels[start + along * if flat { 1 } else { SIDE }] += light);
        }
        (pixels, (row % 10) as i32)
    };
    let (images, labels): (Vec<_>, Vec<_>) = (0..count).map(draw).unzip();
    (tensor(&images, device).reshape([count, 1, SIDE, SIDE]), Tensor::from_ints(&labels[..], device))
}

fn main() -> Result<()> {
    let (device, mut rng) = (training_device(), ChaCha8Rng::seed_from_u64(0));
    let train: Vec<_> = (0..100).map(|_| digits(60, &mut rng, &device)).collect();
    let (mut cnn, mut optimiser, loss) =
        (Cnn::new(&device), AdamConfig::new().init(), CrossEntropyLossConfig::new().init(&device));
    for ((images, labels), step) in train.iter().cloned().cycle().zip(0..600) {
        let logits = cnn.logits(cnn.features(images), &mut Pass::training(0, step));
        let gradients = GradientsParams::from_grads(loss.forward(logits, labels).backward(), &cnn);
        cnn = optimiser.step(3e-3, cnn, gradients);
    }

    let cnn = fit_masks(&cnn, &train, |cnn, (images, _), pass| cnn.logits(cnn.features(images.clone().inner()), pass))?;
    let mut distance = Mahalanobis::fitter(FEATURES, 10);
    train.into_iter().try_for_each(|(images, labels)| distance.add(cnn.features(images.inner()), labels))?;

    let (images, labels) = digits(3000, &mut rng, &device.inner());
    let features = cnn.features(images);
    let logits = cnn.logits(features.clone(), &mut Pass::deterministic()).into_rows()?;
    let wrong: Vec<bool> =
        logits.iter().zip(labels.into_labels()?).map(|(logits, label)| argmax(logits) != label).collect();
    let samples = Sampler::new(50, 0).classify(&cnn, |cnn, pass| cnn.logits(features.clone(), pass))?;
    let scores = [
        ("Softmax response", logits.iter().map(softmax_response).collect()),
        ("DPP masks, SMP", samples.scores(SampledScore::Smp)),
        ("DPP masks, BALD", samples.scores(SampledScore::Bald)),
        ("Mahalanobis", distance.finish()?.scores(features)?),
    ];
    let error_rate = wrong.iter().filter(|&&wrong| wrong).count() as f64 / wrong.len() as f64;
    println!("{:.1}% of the answers are wrong", 100.0 * error_rate);

    let path = picture_path("digits.svg");
    let picture = SVGBackend::new(&path, (640, 400)).into_drawing_area();
    picture.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&picture)
        .margin(12)
        .set_left_and_bottom_label_area_size(50)
        .build_cartesian_2d(0.0..1.0, 0.0..1.3 * error_rate)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_desc("Share of images accepted")
        .y_desc("Share of those that are wrong")
        .draw()?;
    for ((name, scores), colour) in scores.into_iter().zip([BLACK, BLUE, GREEN, RED]) {
        let ranking = Ranking::new(&scores, &wrong)?;
        println!("{name}: ROC-AUC {:.3}", ranking.roc_auc().context("no answer is wrong")?);
        let line = chart.draw_series(LineSeries::new(ranking.risk_coverage().skip(149).step_by(10), colour))?;
        line.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::LowerRight).background_style(WHITE).draw()?;
    picture.present()?;
    println!("Wrote {}", path.display());
    Ok(())
}
