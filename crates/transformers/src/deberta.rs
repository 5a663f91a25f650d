//! DeBERTa's parts outside its layers: the table of relative positions, and v2's convolution.

use crate::{
    Result,
    layer::Layer,
    positions::Relative,
    source::{Parts, Source},
};
use burn::Tensor;
use ue_kernels::{Activation, Dense, Dropout, Norm, Packing, Positions, indices};

/// PyTorch also drops out of this table, with one mask for a whole batch. That would tie a text's result to its
/// neighbours, so it is left out.
pub(crate) struct PositionTable {
    settings: Relative,
    table: Tensor<2>,
    /// Each layer's keys and queries of the whole table. Training projects only the rows that a batch needs.
    projected: Option<Vec<[Tensor<2>; 2]>>,
}

fn project(layer: &Layer, rows: &Tensor<2>) -> [Tensor<2>; 2] {
    let projections = layer.position_projections.as_ref().expect("every DeBERTa layer has them");
    projections.each_ref().map(|projection| projection.forward(rows.clone()))
}

impl PositionTable {
    pub fn assemble(parts: &Parts<impl Source>, settings: Relative, layers: &[Layer]) -> Result<Self> {
        let hidden = parts.config.hidden;
        let mut table =
            parts.source.tensor("deberta.encoder.rel_embeddings.weight", [settings.table_rows(), hidden])?;
        if settings.normalised {
            table = parts.norm("deberta.encoder.LayerNorm", hidden)?.forward(table);
        }
        let projected = (!table.is_autodiff()).then(|| layers.iter().map(|layer| project(layer, &table)).collect());
        Ok(Self { settings, table, projected })
    }

    pub fn positions(&self, number: usize, layer: &Layer, longest: usize) -> Positions {
        let rows = indices(self.settings.rows(longest), &self.table.device());
        let [keys, queries] = match &self.projected {
            Some(projected) => projected[number].clone().map(|table| table.select(0, rows.clone())),
            None => project(layer, &self.table.clone().select(0, rows)),
        };
        Positions::Relative { keys, queries }
    }
}

/// A convolution over the embeddings, added to the first layer's output.
pub(crate) struct Convolution {
    width: usize,
    dense: Dense,
    dropout: Dropout,
    activation: Activation,
    norm: Norm,
}

impl Convolution {
    pub fn assemble(parts: &Parts<impl Source>, (width, activation): (usize, Activation)) -> Result<Self> {
        let hidden = parts.config.hidden;
        let (weight, bias) = parts.affine("deberta.encoder.conv.conv", [hidden, hidden, width], true)?;
        Ok(Self {
            width,
            dense: Dense::new(weight.swap_dims(1, 2).reshape([hidden, width * hidden]), bias, parts.engine),
            dropout: Dropout { rate: parts.config.dropout.feed_forward, site: u64::MAX - 3 },
            activation,
            norm: parts.norm("deberta.encoder.conv.LayerNorm", hidden)?,
        })
    }

    pub fn forward(&self, embeddings: Tensor<2>, layer_output: Tensor<2>, packing: &Packing) -> Tensor<2> {
        let ([rows, hidden], device) = (embeddings.dims(), embeddings.device());
        // Past either end of a text lies this one row of zeros.
        let padded = Tensor::cat(vec![embeddings, Tensor::zeros([1, hidden], &device)], 0);
        let neighbours = (0..packing.texts()).map(|text| packing.text(text)).flat_map(|text| {
            let around =
                text.clone().flat_map(|row| (row..row + self.width).map(|at| at.wrapping_sub((self.width - 1) / 2)));
            around.map(move |row| if text.contains(&row) { row } else { rows })
        });
        let windows = padded.select(0, indices(neighbours, &device)).reshape([rows, self.width * hidden]);
        self.norm.forward(
            layer_output + self.activation.forward(packing.drop_out(self.dense.forward(windows), self.dropout)),
        )
    }
}
