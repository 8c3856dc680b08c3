//! Taking private values out of a text that someone else wrote, such as a host function's error.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value as Json;

const PLACEHOLDER: &str = "<private>";
/// Fewer characters than this in common are put down to chance.
const RUN: usize = 4;
/// A secret this short, such as a card's security code, is looked for only as a word of its own.
const SHORTEST: usize = 3;

type Run = [char; RUN];

/// A text, and what has been found in it of some secrets.
pub(crate) struct Mask<'a> {
    text: &'a str,
    /// The words and the runs of characters that the text has, and that no secret has been seen to share.
    clear_words: HashSet<String>,
    clear_runs: HashSet<Run>,
    quotations: Vec<Range<usize>>,
}

impl<'a> Mask<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let clear_words: HashSet<_> = words(text).map(|(_, word)| word).collect();
        let clear_runs = clear_words.iter().flat_map(|word| runs(word)).collect();
        Self { text, clear_words, clear_runs, quotations: Vec::new() }
    }

    /// Hides `secret` where it is quoted whole.
    pub(crate) fn hide_whole(&mut self, secret: &str) {
        if secret.len() >= RUN {
            let starts = self.text.match_indices(secret).map(|(start, _)| start);
            self.quotations.extend(starts.map(|start| start..start + secret.len()));
        } else if secret.len() == SHORTEST {
            self.clear_words.remove(&secret.to_lowercase());
        }
    }

    /// Also hides each word that seems to be a piece of it, in any case and with any punctuation.
    pub(crate) fn hide_pieces(&mut self, secret: &str) {
        self.hide_whole(secret);
        let mut joined = String::new();
        for (_, word) in words(secret) {
            self.clear_words.remove(&word);
            joined.push_str(&word);
        }
        for run in runs(&joined) {
            self.clear_runs.remove(&run);
        }
    }

    pub(crate) fn finish(mut self) -> String {
        let pieces = words(self.text).filter(|(_, word)| self.is_piece(word));
        let pieces: Vec<_> = pieces.map(|(place, _)| place).collect();
        self.quotations.extend(pieces);
        self.quotations.sort_by_key(|place| place.start);
        let (mut masked, mut end) = (String::new(), 0);
        for place in self.quotations {
            // Pieces with one separator between them are one secret.
            if end == 0 || place.start > end + 1 {
                masked.extend([&self.text[end..place.start], PLACEHOLDER]);
            }
            end = end.max(place.end);
        }
        masked + &self.text[end..]
    }

    /// Ordinary words share four letters by chance, so it takes a digit among them, six letters, or the whole word.
    fn is_piece(&self, word: &str) -> bool {
        let runs = runs(word);
        let is_shared = |run: &Run| !self.clear_runs.contains(run);
        let has_digit = |run: &&Run| run.iter().any(|character| character.is_numeric());
        !self.clear_words.contains(word)
            || runs.iter().filter(has_digit).any(is_shared)
            || runs.windows(runs.len().clamp(1, 3)).any(|stretch| stretch.iter().all(is_shared))
    }
}

/// The names of these arguments, each with a mark in place of its value.
pub(crate) fn without_values(args: &Json) -> Json {
    args.as_object().into_iter().flatten().map(|(name, _)| (name, "<private>")).collect()
}

/// The strings and numbers in a value, and the keys that look like data and not like the names of fields.
pub(crate) fn texts_in(value: &Json) -> Vec<Cow<'_, str>> {
    let (mut texts, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        match value {
            Json::Null | Json::Bool(_) => {}
            Json::Number(number) => texts.push(number.to_string().into()),
            Json::String(text) => texts.push(text.into()),
            Json::Array(items) => pending.extend(items),
            Json::Object(fields) => {
                let is_name = |key: &str| key.chars().all(|c| c.is_alphabetic() || c == '_');
                texts.extend(fields.keys().filter(|key| !is_name(key)).map(Cow::from));
                pending.extend(fields.values());
            }
        }
    }
    texts
}

/// Each run of letters and digits in lower case, with its place.
fn words(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        (start..start + word.len(), word.to_lowercase())
    })
}

fn runs(word: &str) -> Vec<Run> {
    let characters: Vec<_> = word.chars().collect();
    characters.windows(RUN).filter_map(|run| run.try_into().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::Mask;

    #[test]
    fn a_secret_is_hidden_however_it_is_quoted_and_the_rest_is_kept() {
        for (secret, text, expected) in [
            ("4111 2222 3333", "card 4111 2222 3333 declined", "card <private> declined"),
            ("4111 2222 3333", "card 411122223333 declined", "card <private> declined"),
            ("4111 2222 3333", "near \"2222\": syntax error", "near \"<private>\": syntax error"),
            ("4111 2222 3333", "GET /?n=4111%202222 gave 404", "GET /?n=<private> gave 404"),
            ("correcthorse", "no user CORRECT...", "no user <private>..."),
            ("!?!?", "!?!? is weak", "<private> is weak"),
            ("17", "17 is not 170", "<private> is not 170"),
            ("李明", "找不到李明的账户", "找不到<private>的账户"),
            ("lotion", "no authentication", "no authentication"),
        ] {
            let mut mask = Mask::new(text);
            mask.hide_pieces(secret);
            assert_eq!(mask.finish(), expected);
        }
    }

    #[test]
    fn a_short_secret_is_hidden_only_as_a_word_of_its_own() {
        let mut mask = Mask::new("code 737 of order 17370 failed 2 times");
        mask.hide_whole("737");
        mask.hide_whole("2");
        assert_eq!(mask.finish(), "code <private> of order 17370 failed 2 times");
    }
}
