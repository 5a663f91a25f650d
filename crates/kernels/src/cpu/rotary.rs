//! Rotary position embedding of one head's queries or keys.

use super::{
    Element, Isa,
    isa::vectorized,
    matrix::{Matrix, View},
    vector::{lanes, load, store},
};
use crate::Rotations;

/// Turns row `i` by `direction` (1 or −1) times the angles of position `i`.
pub fn rotated<E: Element>(isa: Isa, rotations: &Rotations, x: View<E>, direction: f32) -> Matrix<E> {
    let (mut out, half) = (Matrix::new(x.rows(), x.cols()), x.cols() / 2);
    let mut rows = out.view_mut();
    vectorized!(isa, |simd| for row in 0..x.rows() {
        let ((first, second), (cosines, sines)) = (x.row(row).split_at(half), rotations.at(row));
        let (first_out, second_out) = rows.row(row).split_at_mut(half);
        for at in lanes(half) {
            let (first, second) = (load(simd, first, at), load(simd, second, at));
            let (cosine, sine) = (load(simd, cosines, at), load(simd, sines, at) * direction);
            store(first * cosine - second * sine, first_out, at);
            store(second * cosine + first * sine, second_out, at);
        }
    });
    out
}
