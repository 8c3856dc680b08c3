//! How each token gathers from those before it.

use std::ops::Range;

use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use super::math::{add_weighted, softmax, vectorised};
use super::sequence::{Head, PAGE, Sequence};
use crate::design::Design;

/// This many tokens share the work of widening a page to `f32`.
const TOKENS_PER_TASK: usize = 16;

/// Turns every head of each token by the angles of its position. The first token is at `first`.
pub(super) fn rotate(
    design: &Design,
    layer: usize,
    tokens: &mut [f32],
    width: usize,
    first: usize,
) {
    let frequencies = &design.layers[layer].frequencies;
    let (stride, gap) = if design.rotates_neighbours { (2, 1) } else { (1, frequencies.len()) };
    for (position, token) in (first..).zip(tokens.chunks_exact_mut(width)) {
        let turns: Vec<_> =
            frequencies.iter().map(|own| (position as f32 * own).sin_cos()).collect();
        for head in token.chunks_exact_mut(design.sizes.head_width) {
            for (x, (sin, cos)) in (0..).step_by(stride).zip(&turns) {
                let (a, b) = (head[x], head[x + gap]);
                (head[x], head[x + gap]) = (a * cos - b * sin, a * sin + b * cos);
            }
        }
    }
}

/// What each query gathers, laid out as `queries` are. The first token is at `first`.
pub(super) fn attend(
    design: &Design,
    layer: usize,
    sequence: &Sequence,
    queries: &[f32],
    first: usize,
) -> Vec<f32> {
    let (sizes, window) = (&design.sizes, design.layers[layer].window);
    let mut gathered = vec![0.0; queries.len()];
    let mut by_key_head: Vec<Vec<Query<'_>>> = (0..sizes.key_heads).map(|_| Vec::new()).collect();
    let sharing = sizes.heads / sizes.key_heads;
    let heads =
        queries.chunks_exact(sizes.head_width).zip(gathered.chunks_exact_mut(sizes.head_width));
    for (index, (numbers, gathered)) in heads.enumerate() {
        let end = first + index / sizes.heads + 1;
        let query = Query { numbers, sees: end.saturating_sub(window)..end, gathered };
        by_key_head[index % sizes.heads / sharing].push(query);
    }
    by_key_head.par_iter_mut().enumerate().for_each(|(head, queries)| {
        let head = Head::new(sizes, layer, head);
        queries.par_chunks_mut(TOKENS_PER_TASK * sharing).for_each(|queries| {
            vectorised(
                #[inline(always)]
                || gather(sequence, head, queries, design.attention_scale),
            );
        });
    });
    gathered
}

/// One head of one token.
struct Query<'a> {
    numbers: &'a [f32],
    /// The positions that it attends to.
    sees: Range<usize>,
    gathered: &'a mut [f32],
}

/// `queries` are in the order of their positions.
#[inline(always)]
fn gather(sequence: &Sequence, head: Head, queries: &mut [Query<'_>], scale: f32) {
    let (first, last) = (&queries[0], &queries[queries.len() - 1]);
    let (width, pages) =
        (first.numbers.len(), first.sees.start / PAGE..last.sees.end.div_ceil(PAGE));
    let (origin, span) = (pages.start * PAGE, pages.len() * PAGE);
    let mut scores = vec![0.0; queries.len() * span];
    let mut widened = vec![0.0; PAGE * width];

    for page in pages.clone() {
        sequence.keys(head, page).convert_to_f32_slice(&mut widened);
        for (query, scores) in queries.iter().zip(scores.chunks_exact_mut(span)) {
            add_weighted(&mut scores[page * PAGE - origin..][..PAGE], query.numbers, &widened);
        }
    }
    for (query, scores) in queries.iter().zip(scores.chunks_exact_mut(span)) {
        let seen = &mut scores[query.sees.start - origin..query.sees.end - origin];
        for score in &mut *seen {
            *score *= scale;
        }
        softmax(seen);
    }
    for page in pages {
        sequence.values(head, page).convert_to_f32_slice(&mut widened);
        for (query, shares) in queries.iter_mut().zip(scores.chunks_exact(span)) {
            let start = query.sees.start.max(page * PAGE);
            let end = query.sees.end.min((page + 1) * PAGE);
            if start < end {
                let values = &widened[start % PAGE * width..];
                add_weighted(query.gathered, &shares[start - origin..end - origin], values);
            }
        }
    }
}
