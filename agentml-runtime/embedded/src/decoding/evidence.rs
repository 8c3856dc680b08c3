//! Whether the text that a model was given bears out a value that it wrote.

use std::collections::HashSet;

use serde_json::Value as Json;
use unicode_normalization::UnicodeNormalization;

/// An email address may differ from one in the text in this share of its characters, and be a bad copy of it.
const MAX_MISCOPIED_EMAIL: f64 = 0.5;
/// With fewer digits than a phone number has, a dash or a slash may be part of the meaning, as in `1/2`.
const MIN_REPUNCTUATED: usize = 7;
/// Among shorter values, a near match is mostly chance. Longer ones are not names, addresses or numbers.
const CORRECTED_LENGTHS: std::ops::RangeInclusive<usize> = 5..=120;
/// A shorter word is part of another by chance.
const MIN_STEM: usize = 4;
/// These end a word wherever they stand. Others, such as `-`, `.` and `@`, can be part of one.
const SEPARATORS: &str = "\"'“”‘’«»<>()[]{},;:=|#\\*";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Support {
    /// The text has it, and no earlier value has used that up.
    Stated,
    /// The text has nearly that, which is this.
    Miscopied(String),
    /// No text is expected to have it: a sentence, a flag or one of the schema's own values.
    Composed,
    /// It was either worked out, as `USD` is from `$`, or made up.
    Unstated,
}

pub(super) struct Evidence {
    text: String,
    /// The values of the schema's `enum`s.
    listed: HashSet<Json>,
    /// The values that the reply has so far.
    used: String,
}

impl Evidence {
    pub(super) fn new(text: String, schema: &Json) -> Self {
        let (mut listed, mut unseen) = (HashSet::new(), vec![schema]);
        while let Some(schema) = unseen.pop() {
            listed.extend(schema["enum"].as_array().into_iter().flatten().cloned());
            unseen.extend(schema.as_object().into_iter().flat_map(|object| object.values()));
            unseen.extend(schema.as_array().into_iter().flatten());
        }
        Self { text, listed, used: String::new() }
    }

    pub(super) fn support(&self, value: &Json) -> Support {
        let is_fresh = |count: &dyn Fn(&str) -> usize| match count(&self.text) > count(&self.used) {
            true => Support::Stated,
            false => Support::Unstated,
        };
        match value {
            _ if self.listed.contains(value) => Support::Composed,
            Json::Number(number) => is_fresh(&|text| count_number(text, number.as_f64())),
            Json::String(value) => match self.correction(value) {
                Some(stated) => Support::Miscopied(stated.to_owned()),
                None if is_sentence(value) => Support::Composed,
                None => is_fresh(&|text| count_words(text, value)),
            },
            _ => Support::Composed,
        }
    }

    pub(super) fn has(&self, text: &str) -> bool {
        self.text.contains(text)
    }

    /// Whether the text has any of the words of `value`. One that is no code may be part of a word, as `tent` is of `tents`.
    pub(super) fn has_part_of(&self, value: &str) -> bool {
        let text = self.text.to_lowercase();
        value.to_lowercase().split_whitespace().any(|word| {
            occurrences(&text, word).next().is_some()
                || (word.len() >= MIN_STEM && !is_code(word) && text.contains(word))
        })
    }

    /// A text that names one city does not give both ends of a flight.
    pub(super) fn use_up(&mut self, value: &Json) {
        match value {
            _ if self.listed.contains(value) => {}
            Json::String(value) if !is_sentence(value) => self.used.extend([value, "\n"]),
            Json::Number(number) => self.used.extend([&number.to_string(), "\n"]),
            _ => {}
        }
    }

    /// The words of the text of which `value` is a bad copy, if it is one.
    ///
    /// Being near is not enough, since `Room 205` may be worked out from `Room 204`. Only an email
    /// address is mended in its letters and digits.
    fn correction(&self, value: &str) -> Option<&str> {
        let is_email = value.contains('@') && !value.contains(' ');
        let is_whole = |start: usize| !is_email || !self.text[..start].ends_with(['.', '+', '_']);
        if !CORRECTED_LENGTHS.contains(&value.chars().count())
            || !(is_code(value) || value.starts_with(char::is_uppercase))
            || is_sentence(value)
            || occurrences(&self.text, value).any(is_whole)
        {
            return None;
        }
        let (starts, ends) = word_boundaries(&self.text);
        let spans = starts.iter().flat_map(|&start| {
            let ends = &ends[ends.partition_point(|end| *end <= start)..];
            let spans = ends.iter().map(move |&end| &self.text[start..end]);
            spans.take_while(|span| span.len() <= 2 * value.len() && !span.contains('\n'))
        });
        let mut spans = spans.filter(|span| is_balanced(span));
        if !is_email {
            return spans.find(|span| is_respelt(span, value));
        }
        let emails = spans.filter(|span| span.contains('@') && !span.contains(' '));
        let likeness = |email: &str| {
            strsim::normalized_levenshtein(&email.to_lowercase(), &value.to_lowercase())
        };
        let nearest = emails.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
        (likeness(nearest) >= 1.0 - MAX_MISCOPIED_EMAIL).then_some(nearest)
    }
}

/// Whether it is something like an address, a phone number or an id, which cannot be worked out.
pub(super) fn is_code(value: &str) -> bool {
    (value.contains(|own: char| own.is_ascii_digit() || own == '@') || value.contains("://"))
        && !is_time(value)
}

/// Whether it starts as a date or a time of day does in JSON Schema.
fn is_time(value: &str) -> bool {
    let shape: String =
        value.chars().take(11).map(|own| if own.is_ascii_digit() { '0' } else { own }).collect();
    matches!(&*shape, "0000-00-00" | "0000-00-00T" | "0000-00-00 ") || shape.starts_with("00:00")
}

/// Names and addresses are short, and have at most a particle or two in lower case.
pub(super) fn is_sentence(value: &str) -> bool {
    let lower =
        value.split_whitespace().filter(|word| word.starts_with(char::is_lowercase)).count();
    let words = value.split_whitespace().count();
    // Some scripts have neither spaces nor capitals.
    let caseless = value
        .chars()
        .filter(|own| own.is_alphabetic() && !own.is_lowercase() && !own.is_uppercase());
    (words >= 3 && 2 * lower > words) || words > 12 || caseless.count() > 24
}

/// Where `value` stands in `text`, other than inside a longer word or number.
fn occurrences<'a>(text: &'a str, value: &'a str) -> impl Iterator<Item = usize> + 'a {
    let joins = |own: char| own.is_numeric() || own.is_lowercase() || own.is_uppercase();
    let found = text.match_indices(value).map(|(start, _)| start);
    found.filter(move |&start| {
        !value.is_empty()
            && !text[..start].ends_with(joins)
            && !text[start + value.len()..].starts_with(joins)
    })
}

fn count_words(text: &str, value: &str) -> usize {
    occurrences(&text.to_lowercase(), &value.to_lowercase()).count()
}

/// Either of `,` and `.` may mark the thousands, and the other the decimals.
fn count_number(text: &str, number: Option<f64>) -> usize {
    let runs = text.split(|own: char| !own.is_ascii_digit() && own != ',' && own != '.');
    let reads_as_number = |run: &&str| {
        let run = run.trim_matches([',', '.']);
        let readings = [run.replace(',', ""), run.replace('.', "").replace(',', ".")];
        readings.iter().any(|reading| reading.parse().ok() == number.map(f64::abs))
    };
    runs.filter(|run| !run.is_empty()).filter(reads_as_number).count()
}

/// The positions at which a copy could start, and those at which it could end.
fn word_boundaries(text: &str) -> (Vec<usize>, Vec<usize>) {
    let separates = |own: char| own.is_whitespace() || SEPARATORS.contains(own);
    let (mut starts, mut ends, mut is_after_separator) = (Vec::new(), Vec::new(), true);
    for (position, own) in text.char_indices() {
        if is_after_separator && (own == '(' || !separates(own)) {
            starts.push(position);
        }
        is_after_separator = separates(own);
        let end = position + own.len_utf8();
        // A full stop ends a sentence, unless more of a word follows it.
        let is_last =
            || text[end..].trim_start_matches(['.', '!', '?']).chars().next().is_none_or(separates);
        if (own.is_alphanumeric() || own == '/') && is_last() {
            ends.push(end);
        }
    }
    (starts, ends)
}

/// Whether `copy` differs from what is `stated` only in accents or lost capitals, or punctuates a long number otherwise.
fn is_respelt(stated: &str, copy: &str) -> bool {
    let is_kept = |(stated, copy): (char, char)| {
        let (stated, copy) = (without_accent(stated), without_accent(copy));
        stated == copy || stated.to_ascii_lowercase() == copy
    };
    let spelling = |text: &str| text.replace(|own: char| " -()+/".contains(own), "");
    let is_long =
        |code: String| code.matches(|own: char| own.is_ascii_digit()).count() >= MIN_REPUNCTUATED;
    let is_same_number =
        !is_time(copy) && spelling(stated) == spelling(copy) && is_long(spelling(copy));
    is_same_number
        || (stated.chars().count() == copy.chars().count()
            && stated.chars().zip(copy.chars()).all(is_kept))
}

fn without_accent(letter: char) -> char {
    // Unicode does not take a stroke for an accent.
    let mut stroked = "øØłŁđĐıħ".chars().zip("oOlLdDih".chars());
    let plain = stroked.find(|(own, _)| *own == letter).map(|(_, plain)| plain);
    plain.or_else(|| letter.nfd().next().filter(char::is_ascii)).unwrap_or(letter)
}

fn is_balanced(span: &str) -> bool {
    [('(', ')'), ('<', '>'), ('[', ']')]
        .iter()
        .all(|&(open, close)| span.matches(open).count() == span.matches(close).count())
        && !span.contains('"')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Support::{Composed, Stated, Unstated};
    use super::*;

    fn support(text: &str, value: impl Into<Json>) -> Support {
        Evidence::new(text.to_owned(), &json!({"items": {"enum": ["high"]}})).support(&value.into())
    }

    #[test]
    fn a_value_is_stated_only_as_whole_words_or_the_same_number() {
        assert_eq!(support("Boston-Paris, for Ada Smith's son", "Paris"), Stated);
        assert_eq!(support("Boston-Paris, for Ada Smith's son", "Ada Smith"), Stated);
        assert_eq!(support("Write to <ada@example.com>.", "ada@example.com"), Stated);
        assert_eq!(support("我要去北京出差", "北京"), Stated);
        assert_eq!(support("It is $12,400.00.", 12400), Stated);
        assert_eq!(support("Es sind 1.284,50 €", 1284.5), Stated);
        assert_eq!(support("Order 912345678", "1234"), Unstated);
        assert_eq!(support("Order 912345678", 1234), Unstated);
        assert_eq!(support("Anything at all", ""), Unstated);
    }

    #[test]
    fn a_bad_copy_is_mended_to_the_words_of_the_text() {
        for (text, copy, stated) in [
            (
                "Mail jm.okafor+shop@example.com.",
                "jm.okafor@example.com",
                "jm.okafor+shop@example.com",
            ),
            ("Mail jm.okafor@example.com!", "okafor@example.com", "jm.okafor@example.com"),
            ("Ring (415) 555-0173, please", "415-555-0173", "(415) 555-0173"),
            ("Fly to Zürich", "Zurich", "Zürich"),
            ("I am Hélène Dubois.", "Helene Dubois", "Hélène Dubois"),
            ("A hotel in São Paulo", "Sáo Paulo", "São Paulo"),
            ("Write to Søren Łuk", "Soren Luk", "Søren Łuk"),
            ("I am Jose Diaz", "José Díaz", "Jose Diaz"),
            ("Ask for Ann McDonald", "Ann Mcdonald", "Ann McDonald"),
        ] {
            assert_eq!(support(text, copy), Support::Miscopied(stated.to_owned()));
        }
    }

    #[test]
    fn what_is_worked_out_is_never_mended() {
        assert_eq!(support("Today is 2027-03-05. Book for tomorrow.", "2027-03-06"), Unstated);
        assert_eq!(support("Half an hour after 15:00", "15:30"), Unstated);
        assert_eq!(support("A Canadian passport", "Canada"), Unstated);
        assert_eq!(support("A flight to Londn", "London"), Unstated);
        assert_eq!(support("Spell recieve", "receive"), Unstated);
        assert_eq!(support("The zip has broken", "The zip is broken"), Composed);
        assert_eq!(support("At once!", "high"), Composed);
    }

    #[test]
    fn a_right_value_is_never_mended_into_one_that_is_merely_near() {
        for (text, value) in [
            ("The guests are Mary and Mark Jones.", "Mary Jones"),
            ("It starts at 9:15 AM, and takes half an hour.", "9:45 AM"),
            ("See example.com/docs for more", "https://example.com/docs"),
            ("The one after INV-2041", "INV-2042"),
            ("The day after 05/03/2027", "06/03/2027"),
            ("Due on 2027/03/05", "2027-03-05"),
            ("Tel.020 7946 0958", "020 7946 0958"),
            ("Email-ada@example.com", "ada@example.com"),
            ("It was $25.50", "25.50"),
            ("It was 12345.67", "1234567"),
            ("A North Korean passport", "North Korea"),
            ("Ask Herr Möller", "Miller"),
            ("a flight to paris", "Paris"),
        ] {
            assert!(!matches!(support(text, value), Support::Miscopied(_)), "{value}");
        }
    }

    #[test]
    fn one_mention_gives_one_value() {
        let mut evidence =
            Evidence::new("Ada Byron, 2 adults and 2 children".to_owned(), &json!({}));
        evidence.use_up(&json!("Ada Byron"));
        assert_eq!(evidence.support(&json!("Byron")), Unstated);
        for expected in [Stated, Stated, Unstated] {
            assert_eq!(evidence.support(&json!(2)), expected);
            evidence.use_up(&json!(2));
        }
    }
}
