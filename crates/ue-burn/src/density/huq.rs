use crate::{
    Result,
    error::{all_finite, enough_rows, require, same_count},
    metrics::{Ranking, whole_share},
};
use serde::{Deserialize, Serialize};

/// The three parameters of a [`Huq`], each from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HuqSettings {
    /// Rows up to this quantile of the epistemic score count as familiar.
    pub epistemic_quantile: f64,
    /// Rows past this quantile of the aleatoric score count as ambiguous.
    pub aleatoric_quantile: f64,
    /// The weight of the aleatoric rank for unfamiliar rows.
    pub alpha: f64,
}

/// Hybrid uncertainty (Vazhentsev et al., 2023): an epistemic score, such as a density's, and an aleatoric one, such as
/// the softmax response, combined by rank. A familiar row is ranked by the aleatoric score, an unfamiliar one by a mix.
///
/// Ranks are taken among the held-out rows, not within the batch as in the authors' code, so a row can be scored alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Huq {
    settings: HuqSettings,
    /// The held-out scores, sorted.
    epistemic: Vec<f64>,
    aleatoric: Vec<f64>,
    familiar_aleatoric: Vec<f64>,
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    whole_share(share, sorted.len()).checked_sub(1).map_or(f64::NEG_INFINITY, |at| sorted[at])
}

fn check(epistemic: &[f64], aleatoric: &[f64]) -> Result<()> {
    same_count("aleatoric scores", epistemic.len(), aleatoric.len())?;
    all_finite(epistemic).and(all_finite(aleatoric))
}

impl Huq {
    /// Ranks against the held-out rows' scores, with the given settings.
    ///
    /// # Errors
    /// With no rows, a score that is not finite, lengths that differ, or a setting out of range.
    pub fn new(epistemic: &[f64], aleatoric: &[f64], settings: HuqSettings) -> Result<Self> {
        check(epistemic, aleatoric).and(enough_rows(1, epistemic.len()))?;
        let parameters = [settings.epistemic_quantile, settings.aleatoric_quantile, settings.alpha];
        require(parameters.iter().all(|value| (0.0..=1.0).contains(value)), || {
            format!("{settings:?} must lie in [0, 1]")
        })?;
        let sorted_epistemic = sorted(epistemic.iter().copied());
        let limit = quantile(&sorted_epistemic, settings.epistemic_quantile);
        let familiar_aleatoric = sorted(epistemic.iter().zip(aleatoric).filter(|&(&e, _)| e <= limit).map(|(_, &a)| a));
        Ok(Self {
            settings,
            epistemic: sorted_epistemic,
            aleatoric: sorted(aleatoric.iter().copied()),
            familiar_aleatoric,
        })
    }

    /// Picks the settings with the lowest RCC-AUC on the held-out rows, over the paper's grid.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn fit(epistemic: &[f64], aleatoric: &[f64], wrong: &[bool]) -> Result<Self> {
        let mut best: Option<(f64, Self)> = None;
        // From the aleatoric score alone downward, so that a tie keeps the plainest.
        for cell in 0..11 * 5 * 5 {
            let (alpha, aleatoric_quantile) = (f64::from(10 - cell / 25) / 10.0, f64::from(20 - cell % 5) / 20.0);
            let settings =
                HuqSettings { epistemic_quantile: f64::from(cell / 5 % 5) / 20.0, aleatoric_quantile, alpha };
            let candidate = Self::new(epistemic, aleatoric, settings)?;
            let area = Ranking::new(&candidate.scores(epistemic, aleatoric)?, wrong)?.rcc_auc();
            best = best.filter(|(lowest, _)| *lowest <= area).or(Some((area, candidate)));
        }
        Ok(best.expect("the grid is not empty").1)
    }

    /// The settings in use.
    pub fn settings(&self) -> HuqSettings {
        self.settings
    }

    /// Each row's score, from 0 to the number of held-out rows.
    ///
    /// # Errors
    /// With a score that is not finite, or lengths that differ.
    pub fn scores(&self, epistemic: &[f64], aleatoric: &[f64]) -> Result<Vec<f64>> {
        check(epistemic, aleatoric)?;
        let HuqSettings { epistemic_quantile, aleatoric_quantile, alpha } = self.settings;
        let (familiar, clear) =
            (quantile(&self.epistemic, epistemic_quantile), quantile(&self.aleatoric, aleatoric_quantile));
        let rank = |sorted: &[f64], score: f64| sorted.partition_point(|&other| other <= score) as f64;
        let score = |(&e, &a): (&f64, &f64)| match (e <= familiar, a <= clear) {
            (true, true) => rank(&self.familiar_aleatoric, a),
            (true, false) => rank(&self.aleatoric, a),
            (false, _) => (1.0 - alpha) * rank(&self.epistemic, e) + alpha * rank(&self.aleatoric, a),
        };
        Ok(epistemic.iter().zip(aleatoric).map(score).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EPISTEMIC: [f64; 5] = [1.0, 2.0, 3.0, 4.0, 5.0];
    const ALEATORIC: [f64; 5] = [0.9, 0.1, 0.3, 0.2, 0.5];

    #[test]
    fn worked_example() {
        let settings = HuqSettings { epistemic_quantile: 0.4, aleatoric_quantile: 0.8, alpha: 0.3 };
        let huq = Huq::new(&EPISTEMIC, &ALEATORIC, settings).unwrap();
        crate::assert_near(&huq.scores(&EPISTEMIC, &ALEATORIC).unwrap(), &[5.0, 1.0, 3.0, 3.4, 4.7]);
    }

    #[test]
    fn fitting_finds_a_ranking_that_neither_score_gives_alone() {
        let wrong = [true, false, false, true, true];
        let scores = Huq::fit(&EPISTEMIC, &ALEATORIC, &wrong).unwrap().scores(&EPISTEMIC, &ALEATORIC).unwrap();
        assert_eq!(Ranking::new(&scores, &wrong).unwrap().roc_auc(), Some(1.0));
    }
}
