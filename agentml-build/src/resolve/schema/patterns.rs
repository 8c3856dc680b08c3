//! Patterns are JavaScript's. Where the validator's engine would read one in another way, it is given a
//! translation.
//!
//! A pattern is read as with the `u` flag. What only JavaScript without that flag allows is read as it is
//! there. What no JavaScript allows, such as `(?i)`, is left to the engine.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Map, Value as Json};

use super::walk;

const NOT_A_LINE_END: &str = r"[^\n\r\u2028\u2029]";
const BOUNDARY: &str = r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))";
const NO_BOUNDARY: &str = r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))";

/// Each pattern of a bundle that needs a translation, with that.
pub(crate) fn translations(bundle: &Json) -> BTreeMap<&str, String> {
    let all = walk::subschemas(bundle).into_iter().flat_map(|(_, schema)| {
        let of_keys = schema["patternProperties"].as_object().into_iter().flat_map(Map::keys);
        schema["pattern"].as_str().into_iter().chain(of_keys.map(String::as_str))
    });
    let all: Vec<_> = all.collect();
    // One such pattern puts the whole schema on an engine that has no boundary of ASCII words.
    let may_look = all.iter().any(|pattern| Translator::run(pattern, false).backtracks);
    let pairs =
        all.into_iter().map(|pattern| (pattern, Translator::run(pattern, may_look).written));
    pairs.filter(|(pattern, written)| pattern != written).collect()
}

/// The bundle as a validator must be given it.
pub(super) fn translated(bundle: &Json) -> Cow<'_, Json> {
    let translations = translations(bundle);
    if translations.is_empty() {
        return Cow::Borrowed(bundle);
    }
    let translate = |pattern: String| translations.get(&*pattern).cloned().unwrap_or(pattern);
    let mut bundle = bundle.clone();
    walk::change_each(&mut bundle, &mut |schema| {
        if let Some(Json::String(pattern)) = schema.get_mut("pattern") {
            *pattern = translate(std::mem::take(pattern));
        }
        if let Some(Json::Object(named)) = schema.get_mut("patternProperties") {
            *named =
                std::mem::take(named).into_iter().map(|(key, it)| (translate(key), it)).collect();
        }
    });
    Cow::Owned(bundle)
}

struct Translator<'a> {
    rest: &'a str,
    written: String,
    may_look: bool,
    /// It has a look-around or a back-reference.
    backtracks: bool,
}

impl<'a> Translator<'a> {
    fn run(pattern: &'a str, may_look: bool) -> Self {
        let mut this = Self { rest: pattern, written: String::new(), may_look, backtracks: false };
        let has_flag_s = pattern.split("(?").skip(1).any(|group| {
            group.chars().take_while(char::is_ascii_lowercase).any(|flag| flag == 's')
        });
        while let Some(next) = this.next() {
            match next {
                '\\' => this.escape(false),
                '.' if !has_flag_s => this.written.push_str(NOT_A_LINE_END),
                '[' if this.eat("]") => this.written.push_str(r"[^\s\S]"),
                '[' if this.eat("^]") => this.written.push_str(r"[\s\S]"),
                '[' => this.class(),
                // `{,3}` is text in JavaScript and a count in Python, so it is left for the engine to refuse.
                '{' if !this.rest.split_once('}').is_some_and(|(count, _)| is_count(count)) => {
                    this.literal(next);
                }
                _ => {
                    let looks =
                        ["?=", "?!", "?<=", "?<!"].iter().any(|it| this.rest.starts_with(it));
                    this.backtracks |= next == '(' && looks;
                    this.written.push(next);
                }
            }
        }
        this
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn literal(&mut self, char: char) {
        _ = write!(self.written, r"\u{{{:x}}}", u32::from(char));
    }

    fn class(&mut self) {
        self.written.push('[');
        let mut follows_set = false;
        while let Some(next) = self.next() {
            // No range starts or ends at the likes of `\w`, so a dash beside one is a dash.
            match next {
                '\\' => {
                    follows_set = starts_with_set(self.rest);
                    self.escape(true);
                    continue;
                }
                '-' if follows_set || self.rest.strip_prefix('\\').is_some_and(starts_with_set) => {
                    self.written.push_str(r"\-");
                }
                ']' => return self.written.push(next),
                _ => self.written.push(next),
            }
            follows_set = false;
        }
    }

    fn escape(&mut self, is_in_class: bool) {
        let units = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
        let pair =
            units(self.rest).zip(self.rest.get(5..).and_then(|it| units(it.strip_prefix('\\')?)));
        if let Some((high @ 0xd800..0xdc00, low)) = pair
            && let Some(Ok(whole)) = char::decode_utf16([high, low]).next()
        {
            self.rest = &self.rest[11..];
            return self.literal(whole);
        }
        match (self.next(), self.may_look) {
            (Some('b'), true) if !is_in_class => self.written.push_str(BOUNDARY),
            (Some('B'), true) if !is_in_class => self.written.push_str(NO_BOUNDARY),
            (Some(kind @ ('b' | 'B')), _) if !is_in_class => {
                _ = write!(self.written, r"(?-u:\{kind})")
            }
            (Some(next @ ('<' | '>')), _) => self.literal(next),
            (Some(next), _) if !next.is_ascii() => self.literal(next),
            (next, _) => {
                self.backtracks |= !is_in_class && matches!(next, Some('1'..='9' | 'k'));
                self.written.extend(std::iter::once('\\').chain(next));
                // What stands in these braces is no count, and no class either.
                if matches!(next, Some('p' | 'P' | 'u' | 'x')) && self.rest.starts_with('{') {
                    let end = self.rest.find('}').map_or(self.rest.len(), |at| at + 1);
                    self.written.push_str(&self.rest[..end]);
                    self.rest = &self.rest[end..];
                }
            }
        }
    }
}

/// Whether the text after a backslash stands for a set of characters.
fn starts_with_set(text: &str) -> bool {
    text.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P'])
}

fn is_count(text: &str) -> bool {
    text.contains(|it: char| it.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_digit() || matches!(it, ',' | ' '))
}
