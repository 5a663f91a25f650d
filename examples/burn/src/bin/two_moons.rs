//! SNGP on two moons, trained with Burn's own `Learner`. Softmax marks the border between the classes, and the GP's
//! deviation the distance from the data.

use anyhow::{Context, Result};
use burn::{
    data::{
        dataloader::{DataLoaderBuilder, batcher::Batcher},
        dataset::InMemDataset,
    },
    module::Module,
    nn::{Linear, LinearConfig, loss::CrossEntropyLossConfig},
    optim::AdamConfig,
    tensor::{Device, Int, Tensor, activation::relu},
    train::{ClassificationOutput, InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep},
};
use plotters::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::f32::consts::{PI, TAU};
use ue_burn::{
    IntoRows, RandomFeatureGp, RandomFeatureGpConfig, SpectralLinear, SpectralLinearConfig, metrics::Ranking,
    scores::softmax_response,
};
use ue_examples::{draw_map, grid, picture_path, tensor, training_device};

const WIDTH: usize = 32;

type Point = ([f32; 2], i32);
type Batch = (Tensor<2>, Tensor<1, Int>);

#[derive(Module, Debug)]
struct Sngp {
    input: Linear,
    blocks: [SpectralLinear; 3],
    output: RandomFeatureGp,
}

impl Sngp {
    fn new(device: &Device) -> Self {
        let output = RandomFeatureGpConfig::new(WIDTH, 2)
            .with_features(256)
            .with_length_scale(Some(2.0))
            .with_normalize_input(false);
        Self {
            input: LinearConfig::new(2, WIDTH).init(device),
            blocks: [(); 3]
                .map(|()| SpectralLinearConfig::new(LinearConfig::new(WIDTH, WIDTH)).with_bound(0.9).init(device)),
            output: output.with_ridge(1.0).with_momentum(1.0).init(device),
        }
    }

    fn hidden(&self, x: Tensor<2>) -> Tensor<2> {
        self.blocks.iter().fold(self.input.forward(x), |x, block| x.clone() + relu(block.forward(x)))
    }
}

impl InferenceStep for Sngp {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, (x, labels): Batch) -> ClassificationOutput {
        let logits = self.output.forward(self.hidden(x));
        let loss = CrossEntropyLossConfig::new().init(&logits.device()).forward(logits.clone(), labels.clone());
        ClassificationOutput::new(loss, logits, labels)
    }
}

impl TrainStep for Sngp {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> TrainOutput<ClassificationOutput> {
        let output = InferenceStep::step(self, batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

struct PointBatcher;

impl Batcher<Point, Batch> for PointBatcher {
    fn batch(&self, points: Vec<Point>, device: &Device) -> Batch {
        let (points, labels): (Vec<_>, Vec<_>) = points.into_iter().unzip();
        (tensor(&points, device), Tensor::from_ints(&labels[..], device))
    }
}

fn moons(count: i32, rng: &mut ChaCha8Rng) -> Vec<Point> {
    let point = |row| {
        let (angle, radius, side) =
            (rng.random_range(0.0..PI), rng.random_range(0.85..1.15), (1 - 2 * (row % 2)) as f32);
        ([side * (radius * angle.cos() - 0.5), side * (radius * angle.sin() - 0.25)], row % 2)
    };
    (0..count).map(point).collect()
}

fn main() -> Result<()> {
    let (device, mut rng, logs) = (training_device(), ChaCha8Rng::seed_from_u64(0), tempfile::tempdir()?);
    let [train, valid, test] = [1000, 100, 500].map(|count| moons(count, &mut rng));
    let loader = |points: &[Point], device: Device| {
        DataLoaderBuilder::new(PointBatcher)
            .batch_size(125)
            .shuffle(0)
            .set_device(device)
            .build(InMemDataset::new(points.to_vec()))
    };
    let training =
        SupervisedTraining::new(logs.path(), loader(&train, device.clone()), loader(&valid, device.clone().inner()));
    let mut model =
        training.num_epochs(10).launch(Learner::new(Sngp::new(&device), AdamConfig::new().init(), 3e-3)).model.valid();

    let [train, test] = [train, test].map(|points| points.into_iter().map(|(point, _)| point).collect::<Vec<_>>());
    let device = device.inner();
    model.output = model.output.clone().refit(train.chunks(125).map(|batch| model.hidden(tensor(batch, &device))))?;
    let posterior = model.output.posterior()?;
    let scores = |points: &[[f32; 2]]| -> Result<[Vec<f64>; 2]> {
        let hidden = model.hidden(tensor(points, &device));
        Ok([
            model.output.forward(hidden.clone()).into_rows()?.iter().map(softmax_response).collect(),
            posterior.scores(hidden)?,
        ])
    };

    let far = (0..500).map(|at| at as f32 * TAU / 500.0).map(|angle| [2.2 * angle.cos(), 1.6 * angle.sin()]);
    let (mixed, is_far): (Vec<_>, Vec<_>) =
        test.into_iter().map(|point| (point, false)).chain(far.map(|point| (point, true))).unzip();
    let path = picture_path("two_moons.svg");
    let picture = SVGBackend::new(&path, (640, 350)).into_drawing_area();
    picture.fill(&WHITE)?;
    let (on_points, on_grid, areas) = (scores(&mixed)?, scores(&grid(3.0))?, picture.split_evenly((1, 2)));
    for (at, name) in ["Softmax response", "SNGP deviation"].into_iter().enumerate() {
        let area = Ranking::new(&on_points[at], &is_far)?.roc_auc().context("one kind of point is missing")?;
        println!("{name}: ROC-AUC {area:.3} for points away from the moons");
        draw_map(&areas[at], name, 3.0, &on_grid[at], &train)?;
    }
    picture.present()?;
    println!("Wrote {}", path.display());
    Ok(())
}
