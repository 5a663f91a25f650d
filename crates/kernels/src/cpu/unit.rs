//! The arithmetic of a register tile, for each number format and instruction set.

use fearless_simd::prelude::*;

/// A vector unit that multiplies 32-bit words of operands and adds the products to 32-bit sums.
pub trait Unit: Copy {
    /// `LANES` words, whatever they hold.
    type Words: Copy;
    const LANES: usize;
    /// The most rows whose sums fit in the registers, at most six.
    const ROWS: usize = 6;
    /// How many multiplications a word takes.
    const PARTS: usize = 1;

    fn splat(self, word: u32) -> Self::Words;
    fn multiply_add(self, left: Self::Words, right: Self::Words, sums: Self::Words) -> Self::Words;

    #[inline(always)]
    fn part(self, words: Self::Words, _part: usize) -> Self::Words {
        words
    }

    /// For integer sums, `sums · row · columns + bias` in f32. Float units are never asked.
    #[inline(always)]
    fn rescale(self, sums: Self::Words, _row: f32, _columns: Self::Words, _bias: Self::Words) -> Self::Words {
        sums
    }
}

/// f32 arithmetic on words of `PER_WORD` floats.
#[derive(Clone, Copy)]
pub struct Widened<S, const PER_WORD: usize>(pub S);

impl<S: Simd, const PER_WORD: usize> Unit for Widened<S, PER_WORD> {
    type Words = S::f32s;
    const LANES: usize = S::f32s::LEN;
    const ROWS: usize = if PER_WORD == 2 && Self::LANES == 8 { 4 } else { 6 };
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
}

/// Signed bytes widened to 32 bits, for instruction sets that have no unit of their own here.
#[derive(Clone, Copy)]
pub struct WidenedBytes<S>(pub S);

impl<S: Simd> Unit for WidenedBytes<S> {
    type Words = S::i32s;
    const LANES: usize = S::i32s::LEN;
    const PARTS: usize = 4;

    #[inline(always)]
    fn splat(self, word: u32) -> S::i32s {
        S::i32s::splat(self.0, word as i32)
    }

    #[inline(always)]
    fn part(self, words: S::i32s, part: usize) -> S::i32s {
        (words << (8 * part as u32)) >> 24
    }

    #[inline(always)]
    fn multiply_add(self, left: S::i32s, right: S::i32s, sums: S::i32s) -> S::i32s {
        left * right + sums
    }

    #[inline(always)]
    fn rescale(self, sums: S::i32s, row: f32, columns: S::i32s, bias: S::i32s) -> S::i32s {
        (sums.to_float::<S::f32s>() * row).mul_add(columns.bitcast::<S::f32s>(), bias.bitcast::<S::f32s>()).bitcast()
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    //! Each unit is private, and exists only inside the one function that has its instructions enabled. That is why
    //! their intrinsics are sound to call.

    use super::Unit;
    use crate::cpu::tile::Strip;
    use std::{arch::x86_64::*, mem::transmute};

    #[derive(Clone, Copy)]
    struct Bf16;
    #[derive(Clone, Copy)]
    struct Vnni;
    #[derive(Clone, Copy)]
    struct Avx2Bytes;

    /// # Safety
    /// As for [`Strip::run`], on a CPU with these features.
    #[target_feature(enable = "avx512f,avx512bf16")]
    pub unsafe fn bf16(strip: Strip) {
        // SAFETY: the caller's promise.
        unsafe { strip.tiles(Bf16) }
    }

    /// The left operand's bytes are unsigned.
    ///
    /// # Safety
    /// As for [`Strip::run_int8`], on a CPU with these features.
    #[target_feature(enable = "avx512f,avx512vnni")]
    pub unsafe fn vnni(strip: Strip) {
        // SAFETY: the caller's promise.
        unsafe { strip.tiles(Vnni) }
    }

    /// # Safety
    /// As for [`Strip::run_int8`], on a CPU with these features.
    #[target_feature(enable = "avx2,fma")]
    pub unsafe fn avx2_bytes(strip: Strip) {
        // SAFETY: the caller's promise.
        unsafe { strip.tiles(Avx2Bytes) }
    }

    impl Unit for Bf16 {
        type Words = __m512;
        const LANES: usize = 16;

        #[inline(always)]
        fn splat(self, word: u32) -> __m512 {
            // SAFETY: see the module.
            unsafe { _mm512_set1_ps(f32::from_bits(word)) }
        }

        #[inline(always)]
        fn multiply_add(self, left: __m512, right: __m512, sums: __m512) -> __m512 {
            // SAFETY: see the module; both vector types are 512 plain bits.
            unsafe { _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(left), transmute::<__m512, __m512bh>(right)) }
        }
    }

    impl Unit for Vnni {
        type Words = __m512i;
        const LANES: usize = 16;

        #[inline(always)]
        fn splat(self, word: u32) -> __m512i {
            // SAFETY: see the module.
            unsafe { _mm512_set1_epi32(word as i32) }
        }

        #[inline(always)]
        fn multiply_add(self, left: __m512i, right: __m512i, sums: __m512i) -> __m512i {
            // SAFETY: see the module.
            unsafe { _mm512_dpbusd_epi32(sums, left, right) }
        }

        #[inline(always)]
        fn rescale(self, sums: __m512i, row: f32, columns: __m512i, bias: __m512i) -> __m512i {
            // SAFETY: see the module.
            unsafe {
                let scaled = _mm512_mul_ps(_mm512_cvtepi32_ps(sums), _mm512_set1_ps(row));
                _mm512_castps_si512(_mm512_fmadd_ps(scaled, _mm512_castsi512_ps(columns), _mm512_castsi512_ps(bias)))
            }
        }
    }

    impl Unit for Avx2Bytes {
        type Words = __m256i;
        const LANES: usize = 8;
        const ROWS: usize = 4;

        #[inline(always)]
        fn splat(self, word: u32) -> __m256i {
            // SAFETY: see the module.
            unsafe { _mm256_set1_epi32(word as i32) }
        }

        /// The instruction wants one side unsigned and saturates at 16 bits. Moving the signs to the other side, rather
        /// than adding 128, keeps a pair of products within `2 · 127²`, so the sums are exact.
        #[inline(always)]
        fn multiply_add(self, left: __m256i, right: __m256i, sums: __m256i) -> __m256i {
            // SAFETY: see the module.
            unsafe {
                let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(right), _mm256_sign_epi8(left, right));
                _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
            }
        }

        #[inline(always)]
        fn rescale(self, sums: __m256i, row: f32, columns: __m256i, bias: __m256i) -> __m256i {
            // SAFETY: see the module.
            unsafe {
                let scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(sums), _mm256_set1_ps(row));
                _mm256_castps_si256(_mm256_fmadd_ps(scaled, _mm256_castsi256_ps(columns), _mm256_castsi256_ps(bias)))
            }
        }
    }
}
