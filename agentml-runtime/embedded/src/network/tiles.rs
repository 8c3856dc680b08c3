//! Matrix products of 8-bit weights with AVX2.
//!
//! Candle multiplies such weights one row by one token. Here a tile of 16 rows is loaded once for
//! several tokens, which reads a prompt several times as fast.

use std::arch::x86_64::{__m256, __m256i};
use std::io::{self, Read};

use candle_core::quantized::GgmlDType;
use half::f16;
use pulp::cast;
use pulp::x86::V3;
use rayon::prelude::*;

use super::math::ROUNDER;

/// The weights of a row that share a scale, as in GGUF's `Q8_0`.
const BLOCK: usize = 32;
const ROWS: usize = 16;
/// The sums of this many tokens fit in the registers.
const TOKENS: usize = 4;
/// A weight is multiplied as the high byte of an `i16`. With inputs up to this, a block's sum fits an `i32`.
const MAX_INPUT: f32 = 2047.0;

/// One block of each of 16 rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Tile {
    /// Four columns of each row, then the next four.
    weights: [[[i8; 4]; ROWS]; BLOCK / 4],
    scales: [f32; ROWS],
}

/// One block of a token's numbers.
struct Input {
    /// Of each four columns, the even two and then the odd two.
    pairs: [[i32; 2]; BLOCK / 4],
    scale: f32,
}

pub(super) struct Tiles {
    simd: V3,
    rows: usize,
    /// The tiles in a strip of 16 rows.
    blocks: usize,
    tiles: Vec<Tile>,
}

impl Tiles {
    /// Reads `Q8_0` as it is, and rounds floats to it. Gives `None` for any other kind, or without AVX2.
    pub(super) fn read(
        file: impl Read,
        kind: GgmlDType,
        [rows, columns]: [usize; 2],
    ) -> io::Result<Option<Self>> {
        let Some(simd) = V3::try_new().filter(|_| columns.is_multiple_of(BLOCK)) else {
            return Ok(None);
        };
        let mut this = Self { simd, rows, blocks: columns / BLOCK, tiles: Vec::new() };
        match kind {
            GgmlDType::Q8_0 => this.fill(file, q8_0_block)?,
            GgmlDType::BF16 => this.fill(file, bf16_block)?,
            GgmlDType::F16 => this.fill(file, f16_block)?,
            GgmlDType::F32 => this.fill(file, f32_block)?,
            _ => return Ok(None),
        }
        Ok(Some(this))
    }

    /// A strip at a time, so that the file's own form never has to fit in memory.
    fn fill<const BYTES: usize>(
        &mut self,
        mut file: impl Read,
        decode: impl Fn(&[u8; BYTES]) -> (f32, [i8; BLOCK]),
    ) -> io::Result<()> {
        let Self { simd, rows, blocks, ref mut tiles } = *self;
        tiles.reserve_exact(rows.div_ceil(ROWS) * blocks);
        let mut buffer = vec![[0; BYTES]; ROWS * blocks];
        for first in (0..rows).step_by(ROWS) {
            let strip = &mut buffer[..ROWS.min(rows - first) * blocks];
            file.read_exact(strip.as_flattened_mut())?;
            simd.vectorize(
                #[inline(always)]
                || {
                    for block in 0..blocks {
                        let tile = tiles.push_mut(Tile::default());
                        for (row, stored) in (0..ROWS).zip(strip.chunks_exact(blocks)) {
                            let (scale, weights) = decode(&stored[block]);
                            tile.scales[row] = scale;
                            for (group, four) in tile.weights.iter_mut().zip(weights.as_chunks().0)
                            {
                                group[row] = *four;
                            }
                        }
                    }
                },
            );
        }
        Ok(())
    }

    pub(super) fn row(&self, row: usize) -> Vec<f32> {
        let (strip, row) = (&self.tiles[row / ROWS * self.blocks..][..self.blocks], row % ROWS);
        let numbers = strip.iter().flat_map(|tile| {
            let weights = tile.weights.iter().flat_map(|group| group[row]);
            weights.map(|weight| f32::from(weight) * tile.scales[row])
        });
        numbers.collect()
    }

    /// The product with each token's numbers, one token after another.
    pub(super) fn apply(&self, numbers: &[f32]) -> Vec<f32> {
        let Self { simd, rows, blocks, .. } = *self;
        let mut inputs = Vec::with_capacity(numbers.len() / BLOCK);
        simd.vectorize(
            #[inline(always)]
            || {
                for block in numbers.as_chunks().0 {
                    inputs.push(Input::new(block));
                }
            },
        );

        let tokens = inputs.len() / blocks;
        let mut by_strip = vec![[0.0; ROWS]; rows.div_ceil(ROWS) * tokens];
        let strips = self.tiles.par_chunks(blocks).zip(by_strip.par_chunks_mut(tokens));
        strips.for_each(|(strip, sums)| {
            for (inputs, sums) in inputs.chunks(TOKENS * blocks).zip(sums.chunks_mut(TOKENS)) {
                match sums.len() {
                    1 => multiply::<1>(simd, strip, inputs, sums),
                    2 => multiply::<2>(simd, strip, inputs, sums),
                    3 => multiply::<3>(simd, strip, inputs, sums),
                    _ => multiply::<TOKENS>(simd, strip, inputs, sums),
                }
            }
        });

        let mut by_token = Vec::with_capacity(tokens * rows + ROWS);
        for token in 0..tokens {
            by_strip[token..].iter().step_by(tokens).for_each(|sums| by_token.extend(sums));
            // The last strip may be padded.
            by_token.truncate((token + 1) * rows);
        }
        by_token
    }
}

/// Multiplies a strip by `N` tokens.
fn multiply<const N: usize>(simd: V3, strip: &[Tile], inputs: &[Input], sums: &mut [[f32; ROWS]]) {
    let V3 { avx, avx2, fma, .. } = simd;
    let inputs: [&[Input]; N] =
        std::array::from_fn(|token| &inputs[token * strip.len()..][..strip.len()]);
    simd.vectorize(
        #[inline(always)]
        || {
            let high_bytes = avx._mm256_set1_epi16(!0xff);
            let mut totals = [[avx._mm256_setzero_ps(); 2]; N];
            for (block, tile) in strip.iter().enumerate() {
                let mut dots = [[avx._mm256_setzero_si256(); 2]; N];
                for (group, weights) in tile.weights.iter().enumerate() {
                    let [upper, lower]: [__m256i; 2] = cast(*weights);
                    let even =
                        [avx2._mm256_slli_epi16::<8>(upper), avx2._mm256_slli_epi16::<8>(lower)];
                    let odd = [
                        avx2._mm256_and_si256(upper, high_bytes),
                        avx2._mm256_and_si256(lower, high_bytes),
                    ];
                    for (parity, weights) in [even, odd].into_iter().enumerate() {
                        for (dots, input) in dots.iter_mut().zip(inputs) {
                            let pair = avx._mm256_set1_epi32(input[block].pairs[group][parity]);
                            for (dot, weights) in dots.iter_mut().zip(weights) {
                                let products = avx2._mm256_madd_epi16(weights, pair);
                                *dot = avx2._mm256_add_epi32(*dot, products);
                            }
                        }
                    }
                }
                let scales: [__m256; 2] = cast(tile.scales);
                for ((totals, dots), input) in totals.iter_mut().zip(dots).zip(inputs) {
                    let input_scale = avx._mm256_set1_ps(input[block].scale);
                    for ((total, dot), scales) in totals.iter_mut().zip(dots).zip(scales) {
                        let scale = avx._mm256_mul_ps(scales, input_scale);
                        *total = fma._mm256_fmadd_ps(avx._mm256_cvtepi32_ps(dot), scale, *total);
                    }
                }
            }
            for (sums, totals) in sums.iter_mut().zip(totals) {
                *sums = cast(totals);
            }
        },
    );
}

impl Input {
    #[inline(always)]
    fn new(numbers: &[f32; BLOCK]) -> Self {
        let (scale, rounded) = round(numbers, MAX_INPUT);
        let mut pairs = [[0; 2]; BLOCK / 4];
        for (pairs, [a, b, c, d]) in pairs.iter_mut().zip(rounded.as_chunks().0) {
            *pairs = [a & 0xffff | c << 16, b & 0xffff | d << 16];
        }
        // This also undoes the weights' shift into the high byte.
        Self { pairs, scale: scale / 256.0 }
    }
}

/// A scale, and the multiples of it up to `limit` that are nearest to `numbers`.
#[inline(always)]
fn round(numbers: &[f32; BLOCK], limit: f32) -> (f32, [i32; BLOCK]) {
    let mut largest = f32::MIN_POSITIVE.sqrt().to_bits();
    for number in numbers {
        // The bits of positive floats are in the same order as the floats.
        largest = largest.max(number.abs().to_bits());
    }
    let scale = f32::from_bits(largest) / limit;
    let (inverse, mut rounded) = (scale.recip(), [0; BLOCK]);
    for (rounded, number) in rounded.iter_mut().zip(numbers) {
        *rounded = (number * inverse + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    }
    (scale, rounded)
}

#[inline(always)]
fn q8_0_block(bytes: &[u8; 2 + BLOCK]) -> (f32, [i8; BLOCK]) {
    let [low, high, weights @ ..] = *bytes;
    (f16::from_le_bytes([low, high]).to_f32_const(), cast(weights))
}

#[inline(always)]
fn bf16_block(bytes: &[u8; 2 * BLOCK]) -> (f32, [i8; BLOCK]) {
    let mut widened = [0; BLOCK];
    for (bits, half) in widened.iter_mut().zip(cast::<_, [u16; BLOCK]>(*bytes)) {
        *bits = u32::from(half) << 16;
    }
    f32_block(&cast(widened))
}

#[inline(always)]
fn f16_block(bytes: &[u8; 2 * BLOCK]) -> (f32, [i8; BLOCK]) {
    let numbers = cast::<_, [u16; BLOCK]>(*bytes).map(|bits| f16::from_bits(bits).to_f32());
    f32_block(&cast(numbers))
}

#[inline(always)]
fn f32_block(bytes: &[u8; 4 * BLOCK]) -> (f32, [i8; BLOCK]) {
    let (scale, rounded) = round(&cast(*bytes), f32::from(i8::MAX));
    let mut weights = [0; BLOCK];
    for (weight, rounded) in weights.iter_mut().zip(rounded) {
        *weight = rounded as i8;
    }
    (scale, weights)
}
