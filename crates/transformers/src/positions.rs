//! How each family tells attention where tokens stand.

use crate::{Family, fields::Fields};
use serde_json::Value;
use ue_kernels::Activation;

#[derive(Clone, Debug)]
pub(crate) enum Positioning {
    Absolute,
    Relative(Relative),
    /// Each layer's base of the angles, and its window if it has one.
    Rotary(Vec<(f64, Option<usize>)>),
}

/// DeBERTa's settings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relative {
    /// Offsets past this share the table's end rows.
    reach: usize,
    /// If set, far offsets share rows on a logarithmic scale.
    buckets: Option<usize>,
    pub normalised: bool,
    /// Whether the tokens' own key and query layers also project the positions.
    pub shared_projections: bool,
    /// Whether absolute positions are added to the embeddings as well.
    pub also_absolute: bool,
    /// The width and activation of a convolution beside the first layer.
    pub convolution: Option<(usize, Activation)>,
}

impl Positioning {
    pub fn read(fields: &Fields, family: Family, layers: usize, positions: usize) -> Result<Self, String> {
        let kind: Option<String> = fields.get(&["position_embedding_type"])?;
        match family {
            Family::ModernBert => rotary(fields, layers).map(Self::Rotary),
            Family::Deberta | Family::DebertaV2 => Relative::read(fields, positions).map(Self::Relative),
            _ if fields.flag("is_decoder", false)? || kind.is_some_and(|kind| kind != "absolute") => {
                Err("decoders and relative positions are not supported for this family. Choose another model.".into())
            }
            _ => Ok(Self::Absolute),
        }
    }

    pub fn has_table(&self) -> bool {
        matches!(self, Self::Absolute | Self::Relative(Relative { also_absolute: true, .. }))
    }
}

fn rotary(fields: &Fields, layers: usize) -> Result<Vec<(f64, Option<usize>)>, String> {
    let every = fields.optional_size(&["global_attn_every_n_layers"])?.unwrap_or(3);
    let kinds: Vec<String> = fields.get(&["layer_types"])?.unwrap_or_default();
    let window = fields.optional_size(&["local_attention"])?.unwrap_or(128) / 2;
    let parameters: Value = fields.get(&["rope_parameters"])?.unwrap_or_default();
    let layer = |number: usize| {
        let global = kinds.get(number).map_or(number.is_multiple_of(every), |kind| kind == "full_attention");
        let (kind, older_name, usual) = if global {
            ("full_attention", "global_rope_theta", 160_000.0)
        } else {
            ("sliding_attention", "local_rope_theta", 10_000.0)
        };
        let theta = parameters[kind]["rope_theta"].as_f64().or(fields.get(&[older_name])?).unwrap_or(usual);
        if theta < 1.0 || parameters[kind]["rope_type"].as_str().is_some_and(|kind| kind != "default") {
            return Err("scaled rotary positions are not supported. Choose another model.".into());
        }
        Ok((theta, (!global).then_some(window)))
    };
    (0..layers).map(layer).collect()
}

impl Relative {
    fn read(fields: &Fields, positions: usize) -> Result<Self, String> {
        // A list, or one string joined by bars.
        let terms = fields.get::<Value>(&["pos_att_type"])?.unwrap_or_default().to_string().to_lowercase();
        let usual = fields.flag("relative_attention", false)? && terms.contains("c2p") && terms.contains("p2c");
        if !usual || fields.flag("talking_head", false)? || fields.optional_size(&["conv_groups"])? > Some(1) {
            return Err("only DeBERTa's usual attention, with c2p and p2c, is supported. Choose another model.".into());
        }
        let activation = fields.activation(&["conv_act"])?.unwrap_or(Activation::Tanh);
        Ok(Self {
            reach: fields.optional_size(&["max_relative_positions"])?.unwrap_or(positions),
            buckets: fields.optional_size(&["position_buckets"])?,
            normalised: fields
                .get::<String>(&["norm_rel_ebd"])?
                .is_some_and(|kinds| kinds.to_lowercase().contains("layer_norm")),
            shared_projections: fields.flag("share_att_key", false)?,
            also_absolute: fields.flag("position_biased_input", true)?,
            convolution: fields.optional_size(&["conv_kernel_size"])?.map(|width| (width, activation)),
        })
    }

    pub fn table_rows(&self) -> usize {
        2 * self.buckets.unwrap_or(self.reach)
    }

    /// The table's row for each offset of a key from its query, from `1 − longest` to `longest − 1`.
    pub fn rows(&self, longest: usize) -> impl Iterator<Item = usize> {
        let middle = (self.table_rows() / 2) as i64;
        (1 - longest as i64..longest as i64)
            .map(move |offset| (middle + self.bucket(-offset)).clamp(0, 2 * middle - 1) as usize)
    }

    /// In f32, as PyTorch has it: rounding decides the bucket at an edge.
    fn bucket(&self, distance: i64) -> i64 {
        let Some(exact) = self.buckets.map(|buckets| buckets as i64 / 2).filter(|&exact| distance.abs() > exact) else {
            return distance;
        };
        let share =
            (distance.abs() as f32 / exact as f32).ln() / (((self.reach as f64 - 1.0) / exact as f64) as f32).ln();
        ((share * (exact - 1) as f32).ceil() as i32 as i64 + exact) * distance.signum()
    }
}
