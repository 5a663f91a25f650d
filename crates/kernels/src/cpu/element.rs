//! The number formats of a matrix product's operands. Sums are always f32.

use super::{
    Isa, ROW_BLOCK, for_each,
    isa::vectorized,
    matrix::{Matrix, View, ViewMut},
    vector::{LANES, lanes, load, store},
};
use fearless_simd::{f32x16, prelude::*, u16x16, u32x16};

/// The upper half of an f32.
pub type Bf16 = u16;

/// A format of which a whole number fit in a 32-bit word, the unit that matrix kernels move.
pub trait Element: bytemuck::Pod + Send + Sync {
    const PER_WORD: usize = 4 / size_of::<Self>();
    /// Whether it keeps so few digits that a function stored in it need only be right to about 1e-4.
    const IS_COARSE: bool = Self::PER_WORD > 1;

    fn widen<S: Simd>(simd: S, values: &[Self; LANES]) -> f32x16<S>;

    fn narrow<S: Simd>(values: f32x16<S>) -> [Self; LANES];
}

impl Element for f32 {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, values: &[Self; LANES]) -> f32x16<S> {
        f32x16::load_array_ref(simd, values)
    }

    #[inline(always)]
    fn narrow<S: Simd>(values: f32x16<S>) -> [Self; LANES] {
        values.to_array()
    }
}

impl Element for Bf16 {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, values: &[Self; LANES]) -> f32x16<S> {
        let (low, high) = u16x16::load_array_ref(simd, values).widen();
        f32x16::from_bits(low.combine(high) << 16)
    }

    /// Rounds to nearest. Ties go away from zero, which takes half the instructions of going to even.
    #[inline(always)]
    fn narrow<S: Simd>(values: f32x16<S>) -> [Self; LANES] {
        let bits: u32x16<S> = values.to_bits();
        let (low, high) = ((bits + 0x8000) >> 16).split();
        low.relaxed_narrow(high).to_array()
    }
}

/// Writes `from` into `to`, each row times its scale.
pub fn convert_scaled<E: Element>(isa: Isa, from: View<f32>, scale: impl Fn(usize) -> f32, mut to: ViewMut<E>) {
    vectorized!(isa, |simd| for row in 0..from.rows() {
        let (from, to, scale) = (from.row(row), &mut to.row(row)[..from.cols()], scale(row));
        for at in lanes(from.len()) {
            store(load(simd, from, at) * scale, to, at);
        }
    })
}

/// Writes `from` into `to`.
pub fn convert<E: Element>(isa: Isa, from: View<f32>, to: ViewMut<E>) {
    convert_scaled(isa, from, |_| 1.0, to);
}

/// A copy of `from` as an operand.
pub fn converted<E: Element>(isa: Isa, from: View<f32>) -> Matrix<E> {
    let mut to = Matrix::new(from.rows(), from.cols());
    for_each(to.view_mut().row_blocks(2 * ROW_BLOCK), |to| convert(isa, from.row_block(to.rows()), to));
    to
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bf16_rounds_as_the_half_crate_does() {
        let edges = [0x3f80_7fff, 0x3f81_8000, 0x3f80_8001, 0xbf81_8000, 0x7f80_0000, 0];
        let values: Vec<f32> = edges.map(f32::from_bits).into_iter().chain((1..99).map(|i| (i as f32).tan())).collect();
        let expected: Vec<u16> = values.iter().map(|&x| burn::tensor::bf16::from_f32(x).to_bits()).collect();
        for &isa in Isa::available() {
            let rounded = converted::<Bf16>(isa, View::new(&values, 1, values.len()));
            assert_eq!(rounded.view().row(0), expected, "{}", isa.name());
        }
    }
}
