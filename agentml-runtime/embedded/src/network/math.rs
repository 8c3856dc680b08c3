//! The arithmetic between matrix products, written so that the compiler can vectorise it.

use pulp::Arch;

/// How many partial sums are kept, since the compiler may not reorder additions itself.
const LANES: usize = 32;
/// Adding this rounds a small float to an integer, and leaves that integer in its low bits.
const ROUNDER: f32 = 12_582_912.0;

/// Runs `work` compiled for the vector instructions of this CPU. That reaches only what is inlined into it.
#[inline(always)]
pub(super) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

/// Scales each row of `rows` to a root mean square of 1, and then by `weights`.
pub(super) fn normalise(rows: &mut [f32], weights: &[f32], epsilon: f32) {
    for row in rows.chunks_exact_mut(weights.len()) {
        let mean_square = fold(row, 0.0, |sum, x| sum + x * x, |a, b| a + b) / row.len() as f32;
        let scale = (mean_square + epsilon).sqrt().recip();
        row.iter_mut().zip(weights).for_each(|(x, weight)| *x *= scale * weight);
    }
}

pub(super) fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Turns scores into shares that add up to 1.
#[inline(always)]
pub(super) fn softmax(scores: &mut [f32]) {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let highest = fold(scores, f32::MIN, larger, larger);
    for score in &mut *scores {
        *score = exp(*score - highest);
    }
    let scale = fold(scores, 0.0, |a, b| a + b, |a, b| a + b).recip();
    for score in scores {
        *score *= scale;
    }
}

/// Multiplies each value by the SiLU of its gate.
pub(super) fn gate_by_silu(values: &mut [f32], gates: &[f32]) {
    gate(values, gates, |x| x);
}

/// Multiplies each value by the GELU of its gate, in the approximation that Gemma was trained with.
pub(super) fn gate_by_gelu(values: &mut [f32], gates: &[f32]) {
    gate(values, gates, |x| 1.595_769_2 * (x + 0.044_715 * x * x * x));
}

/// Both activations are `x * sigmoid(steepness(x))`.
fn gate(values: &mut [f32], gates: &[f32], steepness: impl Fn(f32) -> f32) {
    vectorised(
        #[inline(always)]
        || {
            for (value, &x) in values.iter_mut().zip(gates) {
                *value *= x / (1.0 + exp(-steepness(x)));
            }
        },
    );
}

/// Adds to `sums` each of `rows` times its weight. A row is as long as `sums`.
#[inline(always)]
pub(super) fn add_weighted(sums: &mut [f32], weights: &[f32], rows: &[f32]) {
    let width = sums.len();
    let (chunks, rest) = sums.as_chunks_mut::<LANES>();
    for (index, chunk) in chunks.iter_mut().enumerate() {
        // A copy stays in registers.
        let mut lanes = *chunk;
        for (weight, row) in weights.iter().zip(rows.chunks_exact(width)) {
            for (sum, x) in lanes.iter_mut().zip(&row.as_chunks::<LANES>().0[index]) {
                *sum += weight * x;
            }
        }
        *chunk = lanes;
    }
    if !rest.is_empty() {
        for (weight, row) in weights.iter().zip(rows.chunks_exact(width)) {
            let tail = row.as_chunks::<LANES>().1;
            rest.iter_mut().zip(tail).for_each(|(sum, x)| *sum += weight * x);
        }
    }
}

#[inline(always)]
fn fold(
    numbers: &[f32],
    start: f32,
    step: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (chunks, rest) = numbers.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for (lane, &x) in lanes.iter_mut().zip(chunk) {
            *lane = step(*lane, x);
        }
    }
    rest.iter().fold(lanes.into_iter().fold(start, join), |sum, &x| step(sum, x))
}

/// `x.exp()` to about five digits. The standard one is a call, which keeps a loop from being vectorised.
#[inline(always)]
fn exp(x: f32) -> f32 {
    let x = x.clamp(-80.0, 80.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r / 120.0))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_close_to_the_standard_one() {
        for x in (-800..=800).map(|tenths| tenths as f32 / 10.0) {
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 2e-5, "{x}");
        }
    }
}
