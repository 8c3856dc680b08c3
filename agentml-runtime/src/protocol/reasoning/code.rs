//! Code in backticks, where a tag is only text.

use std::collections::HashMap;
use std::ops::Range;

/// `text` in lower case, with a blank for each byte of code and of the backticks around it.
pub(super) fn prose(text: &str) -> String {
    let (mut lower, mut end) = (text.to_ascii_lowercase(), 0);
    for span in spans(text) {
        if span.start >= end {
            end = span.end;
            lower.replace_range(span.clone(), &" ".repeat(span.len()));
        }
    }
    lower
}

/// From each run of backticks to the next as long, if that could be code. They overlap, and are in order.
fn spans(text: &str) -> Vec<Range<usize>> {
    let (mut spans, mut last, mut at, mut line) = (Vec::new(), HashMap::new(), 0, 0);
    for run in text.as_bytes().chunk_by(|a, b| (*a == b'`') == (*b == b'`')) {
        let end = at + run.len();
        if run[0] != b'`' {
            line += usize::from(run.contains(&b'\n'));
        } else if let Some((start, first_line)) = last.insert(run.len(), (at, line)) {
            let is_code = match line == first_line {
                // After a letter it is an apostrophe.
                true => !text[..start].ends_with(char::is_alphanumeric),
                false => run.len() >= 3 && is_fenced(&text[start + run.len()..at], &text[end..]),
            };
            spans.extend(is_code.then_some(start..end));
        }
        at = end;
    }
    spans.sort_unstable_by_key(|span| span.start);
    spans
}

/// A fence opens with at most a language's name on its line, and closes with none.
fn is_fenced(inside: &str, after: &str) -> bool {
    let line_end = inside.trim_start_matches(char::is_alphanumeric).trim_start_matches([' ', '\r']);
    line_end.starts_with('\n') && !after.starts_with(char::is_alphanumeric)
}
