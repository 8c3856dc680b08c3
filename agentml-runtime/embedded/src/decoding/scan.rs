//! Finding the values in JSON that is still being written.

use std::ops::Range;

/// What comes next in a text.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// Only keys and punctuation.
    Nothing,
    /// A value or a key starts here, and more of it may follow.
    Unfinished(usize),
    /// A whole string, number, `true`, `false` or `null`.
    Value(Range<usize>),
}

/// `from` must be outside any string. The text is known to be the start of valid JSON, or with `is_whole` all of it.
pub(super) fn next_value(text: &[u8], mut from: usize, is_whole: bool) -> Next {
    let is_punctuation = |byte: &u8| b"{}[]:, ".contains(byte);
    while let Some(skipped) = text[from..].iter().position(|byte| !is_punctuation(byte)) {
        let start = from + skipped;
        let rest = &text[start..];
        let length = match rest[0] {
            b'"' => string_length(rest),
            _ => Some(rest.iter().position(is_punctuation).unwrap_or(rest.len())),
        };
        from = start + length.unwrap_or(rest.len());
        match text.get(from) {
            Some(b':') => {}
            None if !is_whole => return Next::Unfinished(start),
            _ => return Next::Value(start..from),
        }
    }
    Next::Nothing
}

fn string_length(text: &[u8]) -> Option<usize> {
    let mut position = 1;
    loop {
        match text.get(position)? {
            b'"' => return Some(position + 1),
            b'\\' => position += 2,
            _ => position += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_once_they_are_whole_and_keys_never() {
        let text = br#"{"a": "x\": \\", "b": [12.5, null], "c": {}}"#;
        let (mut from, mut found) = (0, Vec::new());
        for length in 0..=text.len() {
            if let Next::Value(value) = next_value(&text[..length], from, false) {
                assert_eq!(value.end + 1, length);
                from = value.end;
                found.push(str::from_utf8(&text[value]).unwrap());
            }
        }
        assert_eq!(found, [r#""x\": \\""#, "12.5", "null"]);
        assert_eq!(next_value(b"12", 0, false), Next::Unfinished(0));
        assert_eq!(next_value(b"12", 0, true), Next::Value(0..2));
    }
}
