//! Matrix products of 8-bit weights with AVX2.
//!
//! Candle multiplies such weights one row by one token. Here a tile of 16 rows is loaded once for
//! several tokens, which reads a prompt several times as fast.

use std::arch::x86_64::{__m256, __m256i};
use std::borrow::Cow;
use std::convert::Infallible;
use std::io::{self, Read};

use candle_core::quantized::GgmlDType;
use pulp::cast;
use pulp::x86::V3;
use rayon::prelude::*;

use super::blocks::{self, BLOCK, Input, Weights};

const ROWS: usize = 16;
/// The sums of this many tokens fit in the registers.
const TOKENS: usize = 4;

/// One block of each of 16 rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Tile {
    /// Four columns of each row, then the next four.
    weights: [[[i8; 4]; ROWS]; BLOCK / 4],
    scales: [f32; ROWS],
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
            GgmlDType::Q8_0 => this.fill(file, blocks::from_q8_0)?,
            GgmlDType::BF16 => this.fill(file, blocks::from_bf16)?,
            GgmlDType::F16 => this.fill(file, blocks::from_f16)?,
            GgmlDType::F32 => this.fill(file, blocks::from_f32)?,
            _ => return Ok(None),
        }
        Ok(Some(this))
    }

    /// A strip at a time, so that the file's own form never has to fit in memory.
    fn fill<const BYTES: usize>(
        &mut self,
        mut file: impl Read,
        decode: impl Fn(V3, &[u8; BYTES]) -> Weights + Copy,
    ) -> io::Result<()> {
        let Self { simd, rows, blocks, ref mut tiles } = *self;
        tiles.reserve_exact(rows.div_ceil(ROWS) * blocks);
        let mut buffer = vec![[0; BYTES]; ROWS * blocks];
        for first in (0..rows).step_by(ROWS) {
            let strip = &mut buffer[..ROWS.min(rows - first) * blocks];
            file.read_exact(strip.as_flattened_mut())?;
            add_strip(simd, strip, blocks, decode, tiles);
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
        let Self { simd, rows, blocks, ref tiles } = *self;
        let strip = |first: usize| Ok(Cow::from(&tiles[first / ROWS * blocks..][..blocks]));
        let Ok(products) = apply::<Infallible>(simd, [rows, blocks], strip, numbers);
        products
    }
}

/// As [`Tiles::apply`], for weights that stay in another form. `read` gives some of their rows, which are rounded to
/// tiles for the moment. Gives `None` without AVX2.
pub(super) fn apply_unpacking<E: Send>(
    [rows, columns]: [usize; 2],
    read: impl Fn(&[u32]) -> Result<Vec<f32>, E> + Sync,
    numbers: &[f32],
) -> Option<Result<Vec<f32>, E>> {
    let (simd, blocks) =
        (V3::try_new().filter(|_| columns.is_multiple_of(BLOCK))?, columns / BLOCK);
    let strip = |first: usize| {
        let wanted: Vec<_> = (first..rows).take(ROWS).map(|row| row as u32).collect();
        let (weights, mut tiles) = (read(&wanted)?, Vec::with_capacity(blocks));
        add_strip(simd, weights.as_chunks().0, blocks, blocks::from_numbers, &mut tiles);
        Ok(tiles.into())
    };
    Some(apply(simd, [rows, blocks], strip, numbers))
}

/// `stored` has up to 16 rows of `blocks` each.
fn add_strip<T>(
    simd: V3,
    stored: &[T],
    blocks: usize,
    decode: impl Fn(V3, &T) -> Weights,
    tiles: &mut Vec<Tile>,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for block in 0..blocks {
                let tile = tiles.push_mut(Tile::default());
                for (row, stored) in (0..ROWS).zip(stored.chunks_exact(blocks)) {
                    let Weights { scale, weights } = decode(simd, &stored[block]);
                    tile.scales[row] = scale;
                    for (group, four) in tile.weights.iter_mut().zip(weights.as_chunks().0) {
                        group[row] = *four;
                    }
                }
            }
        },
    );
}

/// `strip` gives the tiles that start at a row.
fn apply<'a, E: Send>(
    simd: V3,
    [rows, blocks]: [usize; 2],
    strip: impl Fn(usize) -> Result<Cow<'a, [Tile]>, E> + Sync,
    numbers: &[f32],
) -> Result<Vec<f32>, E> {
    let mut inputs = Vec::with_capacity(numbers.len() / BLOCK);
    simd.vectorize(
        #[inline(always)]
        || {
            for block in numbers.as_chunks().0 {
                inputs.push(Input::new(simd, block));
            }
        },
    );

    let tokens = inputs.len() / blocks;
    let mut by_strip = vec![[0.0; ROWS]; rows.div_ceil(ROWS) * tokens];
    by_strip.par_chunks_mut(tokens).enumerate().try_for_each(|(position, sums)| {
        let strip = &*strip(position * ROWS)?;
        for (inputs, sums) in inputs.chunks(TOKENS * blocks).zip(sums.chunks_mut(TOKENS)) {
            match sums.len() {
                1 => multiply::<1>(simd, strip, inputs, sums),
                2 => multiply::<2>(simd, strip, inputs, sums),
                3 => multiply::<3>(simd, strip, inputs, sums),
                _ => multiply::<TOKENS>(simd, strip, inputs, sums),
            }
        }
        Ok(())
    })?;

    let mut by_token = Vec::with_capacity(tokens * rows + ROWS);
    for token in 0..tokens {
        by_strip[token..].iter().step_by(tokens).for_each(|sums| by_token.extend(sums));
        // The last strip may be padded.
        by_token.truncate((token + 1) * rows);
    }
    Ok(by_token)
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
