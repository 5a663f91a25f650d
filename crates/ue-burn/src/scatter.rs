//! Means and a pooled scatter matrix, gathered batch by batch.

use crate::{Error, Result, Rows};
use faer::{
    Accum, Mat, Side,
    linalg::matmul::triangular::{BlockStructure, matmul},
};

use std::{
    iter::Sum,
    ops::{AddAssign, Mul, Sub},
};

/// Rows centred at a time, which bounds the working memory whatever the batch.
const BLOCK: usize = 512;

#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    pub counts: Vec<usize>,
    /// Each class's first row. Sums are taken about it, so that no large terms cancel.
    origins: Mat<f64>,
    sums: Mat<f64>,
    /// The lower triangle of the sum of outer products.
    products: Mat<f64>,
}

impl Scatter {
    pub fn new(width: usize, classes: usize) -> Self {
        let by_class = Mat::zeros(width, classes);
        Self { counts: vec![0; classes], origins: by_class.clone(), sums: by_class, products: Mat::zeros(width, width) }
    }

    pub fn width(&self) -> usize {
        self.sums.nrows()
    }

    /// The covariance of all rows whatever their class, and their mean as a column.
    pub fn background(&self) -> Result<(Mat<f64>, Mat<f64>)> {
        let (means, rows) = (self.means()?, self.rows() as f64);
        let shares = Mat::from_fn(self.counts.len(), 1, |class, _| self.counts[class] as f64 / rows);
        let mean = &means * &shares;
        let spread = Mat::from_fn(self.width(), shares.nrows(), |i, class| {
            (means[(i, class)] - mean[(i, 0)]) * shares[(class, 0)].sqrt()
        });
        Ok((self.covariance() + &spread * spread.transpose(), mean))
    }

    pub fn rows(&self) -> usize {
        self.counts.iter().sum()
    }

    /// Adds rows of the right width, each with its class.
    pub fn add<'a>(&mut self, rows: impl Iterator<Item = (&'a [f64], usize)>) {
        let width = self.width();
        let mut block = Vec::new();
        for (row, class) in rows {
            if self.counts[class] == 0 {
                self.origins.col_as_slice_mut(class).copy_from_slice(row);
            }
            self.counts[class] += 1;
            block.extend(row.iter().zip(self.origins.col_as_slice(class)).map(|(value, origin)| value - origin));
            let centred = &block[block.len() - width..];
            self.sums.col_as_slice_mut(class).iter_mut().zip(centred).for_each(|(sum, value)| *sum += value);
            if block.len() == BLOCK * width {
                self.add_products(&block);
                block.clear();
            }
        }
        self.add_products(&block);
    }

    fn add_products(&mut self, block: &[f64]) {
        use BlockStructure::{Rectangular, TriangularLower};
        let block = faer::MatRef::from_column_major_slice(block, self.width(), block.len() / self.width());
        let (products, threads) = (&mut self.products, faer::get_global_parallelism());
        matmul(products, TriangularLower, Accum::Add, block, Rectangular, block.transpose(), Rectangular, 1.0, threads);
    }

    /// One column for each class.
    pub fn means(&self) -> Result<Mat<f64>> {
        if let Some(class) = self.counts.iter().position(|&count| count == 0) {
            return Err(Error::EmptyClass { class });
        }
        let mean = |i, class| self.origins[(i, class)] + self.sums[(i, class)] / self.counts[class] as f64;
        Ok(Mat::from_fn(self.width(), self.counts.len(), mean))
    }

    /// The pooled within-class covariance, with the number of rows as divisor.
    pub fn covariance(&self) -> Mat<f64> {
        let scaled = |i, class| self.sums[(i, class)] / (self.counts[class].max(1) as f64).sqrt();
        let offsets = Mat::from_fn(self.width(), self.counts.len(), scaled);
        let (excess, rows) = (&offsets * offsets.transpose(), self.rows() as f64);
        Mat::from_fn(self.width(), self.width(), |i, j| (self.products[(i.max(j), i.min(j))] - excess[(i, j)]) / rows)
    }
}

/// A symmetric matrix's eigenvalues, rising and clamped at 0, and its eigenvectors as columns.
pub(crate) fn eigen(matrix: &Mat<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let failed = || Error::Invalid("the features are too large for an eigendecomposition".into());
    Rows::from_columns(matrix.as_ref()).map_err(|_| failed())?;
    let eigen = matrix.self_adjoint_eigen(Side::Lower).map_err(|_| failed())?;
    Ok((eigen.S().column_vector().iter().map(|value| value.max(0.0)).collect(), eigen.U().to_owned()))
}

/// Eight running sums, so that the compiler may use vectors.
pub(crate) fn squared_distance<T>(a: &[T], b: &[T]) -> T
where
    T: Copy + Default + Sub<Output = T> + Mul<Output = T> + AddAssign + Sum,
{
    let ((a, a_tail), (b, b_tail), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [T::default(); 8]);
    let square = |(&a, &b): (&T, &T)| (a - b) * (a - b);
    for (a, b) in a.iter().zip(b) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, pair)| *sum += square(pair));
    }
    sums.into_iter().chain(a_tail.iter().zip(b_tail).map(square)).sum()
}
