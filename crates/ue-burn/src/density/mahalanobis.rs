use super::scatter::{Scatter, eigen};
use crate::{
    IntoLabels, IntoRows, Result, Rows,
    error::{all_finite, enough_rows, require, same_count},
    rows::checked_labels,
};
use faer::Mat;
use serde::{Deserialize, Serialize};

/// Eigenvalues below this share of the largest are rounding error, and their directions are dropped.
const RANK_TOLERANCE: f64 = 1e-12;

/// What is added to the diagonal of a covariance before it is inverted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ridge {
    /// Nothing when there are at least two rows for each feature, beyond one for each class. With fewer, a tenth of the
    /// mean variance: the small eigenvalues are then noise, or zero.
    #[default]
    Auto,
    /// This much, which may be 0.
    Fixed(f64),
}

/// Gathers what a [`Mahalanobis`] needs, in memory that does not grow with the rows.
#[derive(Clone, Debug)]
pub struct MahalanobisFitter {
    scatter: Scatter,
    ridge: Ridge,
}

impl MahalanobisFitter {
    /// Sets the ridge.
    #[must_use]
    pub fn with_ridge(self, ridge: Ridge) -> Self {
        Self { ridge, ..self }
    }

    /// Adds `[rows, width]` features of training rows, taken with dropout off, and their true classes.
    ///
    /// # Errors
    /// If a feature is not finite, or the width or the labels do not fit. Nothing is added then.
    pub fn add<'a>(&mut self, features: impl IntoRows<'a>, labels: impl IntoLabels) -> Result<()> {
        let features = features.into_rows()?;
        same_count("features in a row", self.scatter.width(), features.width())?;
        let labels = checked_labels(labels, features.len(), self.scatter.counts.len())?;
        self.scatter.add(features.iter().zip(labels));
        Ok(())
    }

    /// The fitted distance.
    ///
    /// # Errors
    /// If a class has no rows.
    pub fn finish(&self) -> Result<Mahalanobis> {
        enough_rows(1, self.scatter.rows())?;
        Mahalanobis::new(&self.scatter.means()?, &self.scatter.covariance(), self.scatter.rows(), self.ridge)
    }
}

/// The squared Mahalanobis distance to the nearest class (Lee et al., 2018): `min (g − μ)ᵀ Σ⁻¹ (g − μ)` over the class
/// means `μ`, with one pooled covariance `Σ` (divisor n). Directions in which the training rows do not vary are
/// ignored, unless there is a [`Ridge`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mahalanobis {
    whitening: Rows,
    centres: Rows,
    ridge: f64,
}

impl Mahalanobis {
    /// Starts fitting to features of `width` values and labels in `0..classes`.
    pub fn fitter(width: usize, classes: usize) -> MahalanobisFitter {
        MahalanobisFitter { scatter: Scatter::new(width, classes), ridge: Ridge::Auto }
    }

    fn new(means: &Mat<f64>, covariance: &Mat<f64>, rows: usize, ridge: Ridge) -> Result<Self> {
        let (width, classes) = means.shape();
        let (variances, directions) = eigen(covariance)?;
        let ridge = match (ridge, variances.iter().sum::<f64>() / width as f64) {
            (Ridge::Fixed(ridge), _) => ridge,
            (Ridge::Auto, 0.0) => 1.0,
            (Ridge::Auto, mean_variance) if rows < classes + 2 * width => 0.1 * mean_variance,
            (Ridge::Auto, _) => 0.0,
        };
        require(ridge >= 0.0 && ridge.is_finite(), || format!("a ridge must be at least 0, not {ridge}"))?;
        let floor = RANK_TOLERANCE * (variances[width - 1] + ridge);
        let kept: Vec<usize> = (0..width).filter(|&axis| variances[axis] + ridge > floor).collect();
        require(!kept.is_empty(), || "the features do not vary within any class; set a ridge".into())?;
        let whitening = Mat::from_fn(width, kept.len(), |i, axis| {
            directions[(i, kept[axis])] / (variances[kept[axis]] + ridge).sqrt()
        });
        let centres = whitening.transpose() * means;
        Self::from_parts(Rows::from_columns(whitening.as_ref())?, Rows::from_columns(centres.as_ref())?, ridge)
    }

    /// Rebuilds a distance from its [`whitening`](Self::whitening), [`centres`](Self::centres) and ridge.
    ///
    /// # Errors
    /// If their shapes disagree.
    pub fn from_parts(whitening: Rows, centres: Rows, ridge: f64) -> Result<Self> {
        same_count("whitened features", whitening.len(), centres.width())?;
        enough_rows(1, centres.len())?;
        Ok(Self { whitening, centres, ridge })
    }

    /// `[rank, width]`: the map under which the pooled covariance is the identity.
    pub fn whitening(&self) -> &Rows {
        &self.whitening
    }

    /// `[classes, rank]`: the class means under that map.
    pub fn centres(&self) -> &Rows {
        &self.centres
    }

    /// The ridge that was added.
    pub fn ridge(&self) -> f64 {
        self.ridge
    }

    /// For each row of `[rows, width]` features, the nearest class and the squared distance to it.
    ///
    /// # Errors
    /// If a feature is not finite or the width is not the fitted one.
    pub fn nearest<'a>(&self, features: impl IntoRows<'a>) -> Result<Vec<(usize, f64)>> {
        let features = features.into_rows()?;
        same_count("features in a row", self.whitening.width(), features.width())?;
        same_count("whitened features", self.whitening.len(), self.centres.width())?;
        let whitened = self.whitening.columns().transpose() * features.columns();
        let nearest = |row| {
            let distances = self.centres.iter().map(|centre| squared_distance(whitened.col_as_slice(row), centre));
            distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, f64::INFINITY))
        };
        let nearest: Vec<_> = (0..features.len()).map(nearest).collect();
        all_finite(&nearest.iter().map(|&(_, distance)| distance).collect::<Vec<_>>())?;
        Ok(nearest)
    }

    /// Each row's squared distance to the nearest class.
    ///
    /// # Errors
    /// As for [`nearest`](Self::nearest).
    pub fn scores<'a>(&self, features: impl IntoRows<'a>) -> Result<Vec<f64>> {
        Ok(self.nearest(features)?.into_iter().map(|(_, distance)| distance).collect())
    }
}

/// Eight running sums, so that the compiler may use vectors.
fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += (a[lane] - b[lane]).powi(2));
    }
    sums.iter().sum::<f64>() + a_tail.iter().zip(b_tail).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, assert_near};

    const QUERIES: [[f64; 2]; 3] = [[1.0, 1.0], [3.0, 2.0], [7.0, 0.0]];

    fn worked_fitter() -> MahalanobisFitter {
        let mut fitter = Mahalanobis::fitter(2, 2);
        fitter.add([[0.0, 0.0], [4.0, 4.0], [2.0, 0.0], [6.0, 5.0]], &[0, 1, 0, 1]).unwrap();
        fitter.add([[1.0, 3.0], [5.0, 3.0]], &[0, 1]).unwrap();
        fitter
    }

    #[test]
    fn worked_example_survives_saving() {
        let fitter = worked_fitter();
        let values = |matrix: Mat<f64>| Rows::from_columns(matrix.as_ref()).unwrap().values().to_vec();
        assert_near(&values(fitter.scatter.means().unwrap()), &[1.0, 1.0, 5.0, 4.0]);
        assert_near(&values(fitter.scatter.covariance()), &[2.0 / 3.0, 1.0 / 6.0, 1.0 / 6.0, 4.0 / 3.0]);
        let saved = serde_json::to_string(&fitter.finish().unwrap()).unwrap();
        let distance: Mahalanobis = serde_json::from_str(&saved).unwrap();
        assert_near(&distance.scores(QUERIES).unwrap(), &[0.0, 6.193548, 21.677419]);
    }

    #[test]
    fn six_rows_of_sixteen_features_get_a_ridge() {
        let feature = |row: usize, at: usize| if at == 0 { 1.0 } else { ((row * 16 + at.max(2)).pow(2) as f64).sin() };
        let rows: [[f64; 16]; 6] = std::array::from_fn(|row| std::array::from_fn(|at| feature(row, at)));
        let mut fitter = Mahalanobis::fitter(16, 2);
        fitter.add(rows, &[0, 0, 0, 1, 1, 1]).unwrap();
        let distance = fitter.finish().unwrap();
        let mut far = rows[0];
        far[0] = 9.0;
        let far = distance.scores([far]).unwrap()[0];
        assert!(distance.ridge() > 0.0 && far.is_finite());
        assert!(distance.scores(rows).unwrap().iter().all(|near| (0.0..far).contains(near)));
    }

    #[test]
    fn misuse_is_an_error() {
        let mut fitter = Mahalanobis::fitter(2, 3);
        assert!(matches!(fitter.finish(), Err(Error::TooFewRows { .. })));
        assert!(matches!(fitter.add([[1.0]], &[0]), Err(Error::Mismatch { expected: 2, got: 1, .. })));
        assert!(matches!(fitter.add([[1.0, 2.0]], &[3]), Err(Error::UnknownClass { label: 3, .. })));
        assert_eq!(fitter.add([[1.0, f64::NAN]], &[0]), Err(Error::NotFinite { row: 0 }));
        fitter.add(QUERIES, &[0, 2, 2]).unwrap();
        assert_eq!(fitter.finish(), Err(Error::EmptyClass { class: 1 }));
        assert!(matches!(worked_fitter().finish().unwrap().scores([[1.0]]), Err(Error::Mismatch { .. })));
    }
}
