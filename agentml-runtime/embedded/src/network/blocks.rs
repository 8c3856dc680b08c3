//! Rounding 32 floats to integers that share a scale, with AVX2.

use std::arch::x86_64::{__m128i, __m256, __m256i};

use half::f16;
use half::slice::HalfFloatSliceExt;
use pulp::cast;
use pulp::x86::V3;

/// As in GGUF's `Q8_0`.
pub(super) const BLOCK: usize = 32;
/// A weight is multiplied as the high byte of an `i16`. With inputs up to this, a block's sum fits an `i32`.
const MAX_INPUT: f32 = 2047.0;

/// One block of a row of a matrix.
pub(super) struct Weights {
    pub(super) scale: f32,
    pub(super) weights: [i8; BLOCK],
}

/// One block of a token's numbers.
pub(super) struct Input {
    /// Of each four columns, the even two and then the odd two, as pairs of `i16`.
    pub(super) pairs: [[i32; 2]; BLOCK / 4],
    pub(super) scale: f32,
}

impl Input {
    #[inline(always)]
    pub(super) fn new(simd: V3, numbers: &[f32; BLOCK]) -> Self {
        /// Of four things, swaps the middle two.
        const SWAP: i32 = 0b11_01_10_00;

        let (avx2, (scale, rounded)) = (simd.avx2, round(simd, cast(*numbers), MAX_INPUT));
        let mut pairs = [rounded[0]; 2];
        for (pairs, &[a, b]) in pairs.iter_mut().zip(rounded.as_chunks().0) {
            let (a, b) =
                (avx2._mm256_shuffle_epi32::<SWAP>(a), avx2._mm256_shuffle_epi32::<SWAP>(b));
            *pairs = avx2._mm256_permute4x64_epi64::<SWAP>(avx2._mm256_packs_epi32(a, b));
        }
        // This also undoes the weights' shift into the high byte.
        Self { pairs: cast(pairs), scale: scale / 256.0 }
    }
}

#[inline(always)]
pub(super) fn from_q8_0(_: V3, bytes: &[u8; 2 + BLOCK]) -> Weights {
    let [low, high, weights @ ..] = *bytes;
    Weights { scale: f16::from_le_bytes([low, high]).to_f32_const(), weights: cast(weights) }
}

#[inline(always)]
pub(super) fn from_bf16(simd: V3, bytes: &[u8; 2 * BLOCK]) -> Weights {
    let mut widened = [simd.avx._mm256_setzero_si256(); 4];
    for (bits, halves) in widened.iter_mut().zip(cast::<_, [__m128i; 4]>(*bytes)) {
        *bits = simd.avx2._mm256_slli_epi32::<16>(simd.avx2._mm256_cvtepu16_epi32(halves));
    }
    from_f32(simd, &cast(widened))
}

#[inline(always)]
pub(super) fn from_f16(simd: V3, bytes: &[u8; 2 * BLOCK]) -> Weights {
    let mut widened = [0.0; BLOCK];
    cast::<_, [u16; BLOCK]>(*bytes).map(f16::from_bits).convert_to_f32_slice(&mut widened);
    from_f32(simd, &cast(widened))
}

#[inline(always)]
pub(super) fn from_f32(simd: V3, bytes: &[u8; 4 * BLOCK]) -> Weights {
    let (avx2, (scale, [a, b, c, d])) = (simd.avx2, round(simd, cast(*bytes), f32::from(i8::MAX)));
    let packed =
        avx2._mm256_packs_epi16(avx2._mm256_packs_epi32(a, b), avx2._mm256_packs_epi32(c, d));
    // Packing works on each half of a register alone, which leaves the fours out of order.
    let ordered = avx2._mm256_permutevar8x32_epi32(packed, cast([0, 4, 1, 5, 2, 6, 3, 7]));
    Weights { scale, weights: cast(ordered) }
}

#[inline(always)]
pub(super) fn from_numbers(simd: V3, numbers: &[f32; BLOCK]) -> Weights {
    from_f32(simd, &cast(*numbers))
}

/// A scale, and the multiples of it up to `limit` that are nearest to `numbers`.
#[inline(always)]
fn round(V3 { avx, .. }: V3, numbers: [__m256; 4], limit: f32) -> (f32, [__m256i; 4]) {
    // A block of zeros still needs a scale that can be divided by.
    let mut largest = avx._mm256_set1_ps(f32::MIN_POSITIVE.sqrt());
    for eight in numbers {
        largest = avx._mm256_max_ps(largest, avx._mm256_andnot_ps(avx._mm256_set1_ps(-0.0), eight));
    }
    largest = avx._mm256_max_ps(largest, avx._mm256_permute2f128_ps::<1>(largest, largest));
    largest = avx._mm256_max_ps(largest, avx._mm256_permute_ps::<0b01_00_11_10>(largest));
    largest = avx._mm256_max_ps(largest, avx._mm256_permute_ps::<0b10_11_00_01>(largest));

    let scale = avx._mm256_cvtss_f32(largest) / limit;
    let (inverse, mut rounded) =
        (avx._mm256_set1_ps(scale.recip()), [avx._mm256_setzero_si256(); 4]);
    for (rounded, eight) in rounded.iter_mut().zip(numbers) {
        *rounded = avx._mm256_cvtps_epi32(avx._mm256_mul_ps(eight, inverse));
    }
    (scale, rounded)
}
