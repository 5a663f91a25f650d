//! The register tile: up to six rows by one panel of a matrix product. Rust's matrix crates repack the weights on every
//! call and have no bf16 kernel, which is why this one is ours.

use super::{Element, Isa, isa::vectorized};
use fearless_simd::prelude::*;

const TILE_ROWS: usize = 6;

/// `out = start + left × panel` for any number of rows. Distances are in elements, or in bytes for `left`.
#[derive(Clone, Copy)]
pub struct Strip {
    pub rows: usize,
    /// A multiple of sixteen, at most `width`.
    pub cols: usize,
    pub steps: usize,
    pub left: *const u8,
    pub left_row: usize,
    pub left_step: usize,
    pub panel: *const u32,
    pub width: usize,
    pub start: *const f32,
    pub start_row: usize,
    pub out: *mut f32,
    pub out_row: usize,
}

impl Strip {
    /// # Safety
    /// `left` must be readable for a word at each of `rows × steps` places, `panel` for `cols` words in each of `steps`
    /// steps, and `start` readable and `out` writable for `rows × cols` values. `width` is at most `isa`'s panel width.
    pub unsafe fn run<E: Element>(self, isa: Isa) {
        // SAFETY: the caller vouches for the pointers, and an `Isa` has native bf16 only if the CPU has.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if E::PER_WORD == 2 && isa.native_bf16() {
                return avx512_bf16::run(self);
            }
            if E::PER_WORD == 2 {
                vectorized!(isa, |simd| self.tiles(Widened::<_, 2>(simd)))
            } else {
                vectorized!(isa, |simd| self.tiles(Widened::<_, 1>(simd)))
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn tiles<U: Unit>(mut self, unit: U) {
        let tiles = self.rows.div_ceil(TILE_ROWS);
        // The tiles share the work of fetching what follows the panel, which is the next one to be used.
        let mut ahead = self.panel.wrapping_add(self.steps * self.width).cast::<u8>();
        let pace = (4 * self.width).div_ceil(tiles).min(64);
        for tiles_left in (1..=tiles).rev() {
            // Even heights: a tile of one or two rows would wait on the latency of its own sums.
            let rows = self.rows.div_ceil(tiles_left);
            macro_rules! shapes {
                ($($rows:literal)*) => {
                    match (rows, self.cols / U::LANES) {
                        $(
                            ($rows, 1) if U::LANES == 16 => self.tile::<U, $rows, 1>(unit, ahead, pace),
                            ($rows, 2) if U::LANES >= 8 => self.tile::<U, $rows, 2>(unit, ahead, pace),
                            ($rows, 3) if U::LANES == 16 => self.tile::<U, $rows, 3>(unit, ahead, pace),
                            ($rows, 4) if U::LANES != 8 => self.tile::<U, $rows, 4>(unit, ahead, pace),
                        )*
                        _ => unreachable!("a strip is at most one panel wide"),
                    }
                };
            }
            // SAFETY: the tile covers the first `rows` of the rows that are left.
            unsafe { shapes!(1 2 3 4 5 6) }
            self.rows -= rows;
            self.left = self.left.wrapping_add(rows * self.left_row);
            self.start = self.start.wrapping_add(rows * self.start_row);
            self.out = self.out.wrapping_add(rows * self.out_row);
            ahead = ahead.wrapping_add(pace * self.steps);
        }
    }

    /// # Safety
    /// As for [`Self::run`], with `ROWS <= rows` and `VECTORS * U::LANES == cols`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn tile<U: Unit, const ROWS: usize, const VECTORS: usize>(&self, unit: U, ahead: *const u8, pace: usize) {
        // SAFETY: every access is within the bounds that the caller vouches for.
        unsafe {
            let zero = unit.splat(0);
            let mut sums = [[zero; VECTORS]; ROWS];
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    sums[row][vector] = unit.load(self.start.add(row * self.start_row + vector * U::LANES).cast());
                }
            }
            for step in 0..self.steps {
                prefetch(ahead.wrapping_add(step * pace));
                for part in 0..U::PARTS {
                    let mut right = [zero; VECTORS];
                    for vector in 0..VECTORS {
                        right[vector] =
                            unit.part(unit.load(self.panel.add(step * self.width + vector * U::LANES)), part);
                    }
                    for row in 0..ROWS {
                        let word = self.left.add(row * self.left_row + step * self.left_step).cast::<u32>();
                        let left = unit.part(unit.splat(word.read_unaligned()), part);
                        for vector in 0..VECTORS {
                            sums[row][vector] = unit.multiply_add(left, right[vector], sums[row][vector]);
                        }
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    unit.store(sums[row][vector], self.out.add(row * self.out_row + vector * U::LANES));
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

/// A vector unit that multiplies words and adds the products to f32 sums.
trait Unit: Copy {
    type Words: Copy;
    const LANES: usize;
    /// How many multiplications a word takes.
    const PARTS: usize;

    fn splat(self, word: u32) -> Self::Words;
    fn part(self, words: Self::Words, part: usize) -> Self::Words;
    fn multiply_add(self, left: Self::Words, right: Self::Words, sums: Self::Words) -> Self::Words;

    /// # Safety
    /// `from` must be readable for `LANES` words.
    unsafe fn load(self, from: *const u32) -> Self::Words;

    /// # Safety
    /// `to` must be writable for `LANES` values.
    #[inline(always)]
    unsafe fn store(self, sums: Self::Words, to: *mut f32) {
        // SAFETY: `Words` is `LANES` 32-bit values, and the caller vouches for `to`.
        unsafe { to.cast::<Self::Words>().write_unaligned(sums) }
    }
}

/// f32 arithmetic on words of `PER_WORD` elements.
#[derive(Clone, Copy)]
struct Widened<S, const PER_WORD: usize>(S);

impl<S: Simd, const PER_WORD: usize> Unit for Widened<S, PER_WORD> {
    type Words = S::f32s;
    const LANES: usize = S::f32s::LEN;
    const PARTS: usize = PER_WORD;

    #[inline(always)]
    fn splat(self, word: u32) -> S::f32s {
        S::f32s::splat(self.0, f32::from_bits(word))
    }

    /// The upper half comes first, as in AVX-512's own bf16 product.
    #[inline(always)]
    fn part(self, words: S::f32s, part: usize) -> S::f32s {
        match (PER_WORD, part) {
            (1, _) => words,
            (_, 0) => S::f32s::from_bits(words.to_bits() & 0xffff_0000),
            _ => S::f32s::from_bits(words.to_bits() << 16),
        }
    }

    #[inline(always)]
    fn multiply_add(self, left: S::f32s, right: S::f32s, sums: S::f32s) -> S::f32s {
        left.mul_add(right, sums)
    }

    #[inline(always)]
    unsafe fn load(self, from: *const u32) -> S::f32s {
        // SAFETY: the caller vouches for `from`.
        S::f32s::from_slice(self.0, unsafe { std::slice::from_raw_parts(from.cast(), Self::LANES) })
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512_bf16 {
    use super::{Strip, Unit};
    use std::{arch::x86_64::*, mem::transmute};

    /// Exists only inside [`run`], and so only on a CPU with these instructions.
    #[derive(Clone, Copy)]
    struct Native;

    /// # Safety
    /// As for [`Strip::run`], on a CPU with AVX-512 BF16.
    #[target_feature(enable = "avx512f,avx512bf16")]
    pub unsafe fn run(strip: Strip) {
        // SAFETY: the caller's promise.
        unsafe { strip.tiles(Native) }
    }

    impl Unit for Native {
        type Words = __m512;
        const LANES: usize = 16;
        const PARTS: usize = 1;

        #[inline(always)]
        fn splat(self, word: u32) -> __m512 {
            // SAFETY: see `Native`.
            unsafe { _mm512_set1_ps(f32::from_bits(word)) }
        }

        #[inline(always)]
        fn part(self, words: __m512, _: usize) -> __m512 {
            words
        }

        #[inline(always)]
        fn multiply_add(self, left: __m512, right: __m512, sums: __m512) -> __m512 {
            // SAFETY: see `Native`; both vector types are 512 plain bits.
            unsafe { _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(left), transmute::<__m512, __m512bh>(right)) }
        }

        #[inline(always)]
        unsafe fn load(self, from: *const u32) -> __m512 {
            // SAFETY: see `Native`; the caller vouches for `from`.
            unsafe { _mm512_loadu_ps(from.cast()) }
        }
    }
}
