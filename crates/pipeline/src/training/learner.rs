//! All that one training run updates, and its loss.

use super::{
    Example, Gradients, Recipe, Regularizer,
    adversary::{self, Probe},
    overlap,
};
use crate::{
    Task,
    text::{group_tokens, runs},
};
use burn::{
    module::{Module, ModuleVisitor, Param},
    tensor::{Int, Tensor, activation::log_softmax},
};
use std::{cell::Cell, convert::identity, rc::Rc};
use ue_burn::{
    RandomFeatureGp, SpectralBound,
    losses::{CerLoss, MetricLoss, MixUp, SelfEnsemblingLoss},
};
use ue_kernels::{Engine, dropout::Key, indices};
use ue_transformers::{Network, Tokens, Weights};

/// A batch with more tokens than this is taken in parts, which bounds the memory that its activations take. Losses that
/// compare rows take the batch whole.
const PART_TOKENS: usize = 2048;

#[derive(Module, Debug)]
pub(super) struct Learner {
    pub weights: Weights,
    /// In place of the output layer.
    pub gp: Option<RandomFeatureGp>,
    /// On the head's hidden layer.
    pub bound: Option<SpectralBound>,
    /// MSD's second network.
    pub partner: Option<Weights>,
}

struct Loss {
    whole: Tensor<1>,
    /// Its part that the labels make, outside the graph.
    cross_entropy: Tensor<1>,
}

impl Learner {
    /// The weights with the spectral bound applied.
    pub fn bounded(&self) -> Weights {
        let mut weights = self.weights.clone();
        if let Some((bound, weight)) = self.bound.as_ref().zip(weights.head_weight()) {
            *weight = bound.apply(weight);
        }
        weights
    }

    /// For the first parameters, in the order of a visit, whether they are of the output layer. No later one is.
    pub fn output_parameters(&self) -> Vec<bool> {
        struct Matrices(Vec<bool>);
        impl ModuleVisitor for Matrices {
            fn visit_float<const D: usize>(&mut self, _: &Param<Tensor<D>>) {
                self.0.push(D > 1);
            }
        }
        let mut flags = Matrices(self.weights.output_parameters());
        self.gp.visit(&mut flags);
        flags.0
    }

    /// Adds the gradient of one batch's loss. Each example comes with the key of its dropout.
    pub fn differentiate(&self, batch: &[(&Example, Key)], recipe: &Recipe, engine: Engine, gradients: &mut Gradients) {
        let (first, is_spent) = (Rc::new(self.bounded().prepare(engine)), Cell::new(false));
        // A spectral bound is part of the graph too, so it lasts for one backward pass.
        let lasts = self.bound.is_none() && self.weights.prepares_for_many_passes();
        let network = || if is_spent.replace(!lasts) { Rc::new(self.bounded().prepare(engine)) } else { first.clone() };
        let partner = self.partner.as_ref().map(|partner| partner.prepare(engine));
        let budget = if recipe.regularizer.is_some() || partner.is_some() {
            usize::MAX
        } else {
            PART_TOKENS.max(group_tokens(&first))
        };
        let items =
            |batch: &[(&Example, Key)]| batch.iter().map(|(example, _)| example.classes.len()).sum::<usize>() as f64;
        let entropy = adversary::entropy(batch.iter().flat_map(|(example, _)| example.classes.iter().copied()));
        for part in runs(batch, budget, |(example, _)| example.tokens.ids.len()) {
            let mut add = |loss: Tensor<1>| gradients.add(self, loss * (items(part) / items(batch)));
            match &partner {
                Some(partner) => _ = add(msd_loss([&network(), partner], part, recipe)),
                None if recipe.adversarial > 0.0 => self.add_with_adversary(network, part, recipe, entropy, add),
                None => _ = add(self.loss(&network(), part, recipe, identity).whole),
            }
        }
    }

    /// Adds the mean of the loss as it is and, under other dropout masks, against the adversary.
    fn add_with_adversary(
        &self,
        network: impl Fn() -> Rc<Network>,
        batch: &[(&Example, Key)],
        recipe: &Recipe,
        entropy: f64,
        mut add: impl FnMut(Tensor<1>) -> burn::tensor::Gradients,
    ) {
        let mut probe = None;
        let Loss { whole, cross_entropy } = self.loss(&network(), batch, recipe, |embeddings| {
            let (attached, embeddings) = Probe::attach(embeddings);
            probe = Some(attached);
            embeddings
        });
        let size = recipe.adversarial * adversary::skill(cross_entropy.into_scalar(), entropy);
        let tokens = batch.iter().map(|(example, _)| example.tokens.ids.len());
        let push = probe.expect("the encoder ran").push(&add(whole / 2.0), tokens, size);
        let again: Vec<_> = batch.iter().map(|&(example, key)| (example, key.with(1))).collect();
        add(self.loss(&network(), &again, recipe, |embeddings| embeddings + push).whole / 2.0);
    }

    /// The first layer reads what `alter` makes of the embeddings.
    fn loss(
        &self,
        network: &Network,
        batch: &[(&Example, Key)],
        recipe: &Recipe,
        alter: impl FnOnce(Tensor<2>) -> Tensor<2>,
    ) -> Loss {
        let (windows, keys) = inputs(batch);
        let encoded = network.encode_altered(&windows, Some(&keys), alter);
        let overlap = (recipe.overlap_weight > 0.0).then(|| overlap::loss(&windows, encoded.midway.clone())).flatten();
        let (vectors, output) = (encoded.vectors.clone(), network.head(encoded));
        let logits = output
            .logits
            .or_else(|| Some(self.gp.as_ref()?.forward(output.features)))
            .expect("there is a layer or a GP");
        let (labels, log_probs) = (labels(batch, &logits), log_softmax(logits.clone(), 1));
        let likelihood = log_probs.clone().gather(1, labels.clone().unsqueeze_dim(1)).mean();
        let mut loss = likelihood.clone() * (recipe.label_smoothing - 1.0);
        if recipe.label_smoothing > 0.0 {
            loss = loss - log_probs.mean() * recipe.label_smoothing;
        }
        if let Some(overlap) = overlap {
            loss = loss + overlap * recipe.overlap_weight;
        }
        let whole = match recipe.regularizer {
            None => loss,
            Some(Regularizer::Cer) => loss + CerLoss::new(recipe.regularizer_weight).forward(logits, labels),
            Some(Regularizer::Metric) => {
                let outside = (network.config().head.task == Task::Tokens).then_some(0);
                let metric = MetricLoss::new(recipe.regularizer_weight, recipe.inter_weight, recipe.margin);
                loss + metric.with_ignored_class(outside).forward(vectors, labels)
            }
        };
        Loss { whole, cross_entropy: -likelihood.inner() }
    }
}

fn inputs<'a>(batch: &[(&'a Example, Key)]) -> (Vec<&'a Tokens>, Vec<Key>) {
    batch.iter().map(|&(example, key)| (&example.tokens, key)).unzip()
}

fn labels(batch: &[(&Example, Key)], like: &Tensor<2>) -> Tensor<1, Int> {
    indices(batch.iter().flat_map(|(example, _)| example.classes.iter().copied()), &like.device())
}

/// Texts are mixed with others of the batch, and words with others of their sentence.
fn msd_loss(networks: [&Network; 2], batch: &[(&Example, Key)], recipe: &Recipe) -> Tensor<1> {
    let ((windows, keys), head) = (inputs(batch), &networks[0].config().head);
    let groups = if head.task == Task::Texts {
        vec![batch.len()]
    } else {
        windows.iter().map(|window| window.words.len()).collect()
    };
    let mix = MixUp::draw(&groups, recipe.mixup_least, keys[0].bits(), 0);
    let [logits, partner_logits] = [0, 1].map(|at| {
        let mut encoded =
            networks[at].encode(&windows, Some(&keys.iter().map(|key| key.with(at as u64)).collect::<Vec<_>>()));
        encoded.vectors = mix.forward(encoded.vectors);
        networks[at].head(encoded).logits.expect("MSD trains an output layer")
    });
    let smoothing = recipe.label_smoothing;
    let targets = labels(batch, &logits).one_hot::<2>(head.labels.len()).float() * (1.0 - smoothing)
        + smoothing / head.labels.len() as f64;
    SelfEnsemblingLoss::new(recipe.partner_weight, recipe.agreement_weight).forward(
        logits,
        partner_logits,
        mix.forward(targets),
    )
}
