//! Numbers to text and back.

use super::convert::is_space;

/// `Number.MAX_SAFE_INTEGER`: past it, two integers can be the same number.
pub(crate) const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;

/// `String(number)`
pub fn number_to_string(number: f64) -> String {
    ryu_js::Buffer::new().format(number).to_owned()
}

/// `Number(text)`
pub fn string_to_number(text: &str) -> f64 {
    let text = text.trim_matches(is_space);
    let radix = match text.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ if text.is_empty() => return 0.0,
        _ => {
            let whole = decimal_prefix(text).filter(|(_, length)| *length == text.len());
            return whole.map_or(f64::NAN, |(number, _)| number);
        }
    };
    let digits = &text[2..];
    if digits.chars().all(|digit| digit.is_digit(radix)) {
        integer_prefix(digits, radix)
    } else {
        f64::NAN
    }
}

/// The longest decimal literal that `text` starts with, and its length.
pub(super) fn decimal_prefix(text: &str) -> Option<(f64, usize)> {
    let after_sign = |at: usize| at + usize::from(text[at..].starts_with(['+', '-']));
    let after_digits = |at: usize| at + text[at..].bytes().take_while(u8::is_ascii_digit).count();

    let mut end = after_sign(0);
    if text[end..].starts_with("Infinity") {
        end += "Infinity".len();
    } else {
        end = after_digits(end);
        if text[end..].starts_with('.') {
            end = after_digits(end + 1);
        }
        if text[end..].starts_with(['e', 'E']) {
            let exponent = after_sign(end + 1);
            if after_digits(exponent) > exponent {
                end = after_digits(exponent);
            }
        }
    }
    Some((text[..end].parse().ok()?, end))
}

/// The value of the digits that `text` starts with, or NaN if there are none.
pub(super) fn integer_prefix(text: &str, radix: u32) -> f64 {
    let digits = &text[..text.find(|digit: char| !digit.is_digit(radix)).unwrap_or(text.len())];
    if radix == 10 || digits.is_empty() {
        return digits.parse().unwrap_or(f64::NAN);
    }
    u128::from_str_radix(digits, radix).map_or_else(
        |_| {
            let values = digits.chars().filter_map(|digit| digit.to_digit(radix));
            values.fold(0.0, |sum, digit| sum * f64::from(radix) + f64::from(digit))
        },
        |exact| exact as f64,
    )
}
