//! Scores of how far a row's features lie from those of the training rows. Each has a fitter that takes batches, whose
//! `finish` returns the scorer, so nothing can be scored before it is fitted. All algebra is in f64 on the host.

mod mahalanobis;
mod scatter;

pub use mahalanobis::{Mahalanobis, MahalanobisFitter, Ridge};
