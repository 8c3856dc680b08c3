//! Lengths of time, as a person reads and types them.

use std::time::Duration;

use agentml_runtime::__private::trial::read_delay;

/// A time in its two largest units, such as `2d 5h`.
pub fn span(time: Duration) -> String {
    const UNITS: [(&str, u128); 5] =
        [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
    let mut rest = time.as_millis();
    let counts = UNITS.map(|(unit, size)| {
        let count = rest / size;
        rest %= size;
        (count, unit)
    });
    let largest = counts
        .into_iter()
        .skip_while(|(count, _)| *count == 0)
        .take(2)
        .filter(|(count, _)| *count > 0);
    let words: Vec<_> = largest.map(|(count, unit)| format!("{count}{unit}")).collect();
    if words.is_empty() { "0s".to_owned() } else { words.join(" ") }
}

/// Reads a time in one unit or several, such as `90s` or `1h 30m`.
pub fn read_span(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let is_start = |&at: &usize| at == 0 || text[..at].trim_end().ends_with(char::is_alphabetic);
    let starts: Vec<_> = text
        .match_indices(|own: char| own.is_ascii_digit())
        .map(|(at, _)| at)
        .filter(is_start)
        .collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let mut parts = starts.iter().zip(ends).map(|(&start, end)| read_delay(&text[start..end]));
    let sum = parts.try_fold(Duration::ZERO, |sum, part| sum.checked_add(part?));
    sum.filter(|_| starts.first() == Some(&0))
        .ok_or_else(|| "give a time such as 500ms, 90s, 1h 30m or 3d".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_printed_can_be_typed() {
        for text in ["0s", "500ms", "1s 500ms", "1h 30m", "2d 23h"] {
            assert_eq!(read_span(text).map(span).as_deref(), Ok(text));
        }
        assert_eq!(read_span(" 1h30m"), read_span("1.5h"));
        for text in ["", "5", "-1s", "1h 30", "soon", "in 1h", "1h x"] {
            assert!(read_span(text).is_err(), "{text}");
        }
    }
}
