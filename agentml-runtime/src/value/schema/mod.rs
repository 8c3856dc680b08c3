//! Validation against the schemas that a chart embeds.

mod effort;
mod patterns;
mod unions;

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, ValidationOptions, Validator};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use self::patterns::Translations;
use crate::value::js::{Eval, Fault, MAX_SAFE_INTEGER, Value, exact_integer};
use crate::value::payload;

/// A reason names this many faults at most, since a model pays to read it.
const MAX_FAULTS: usize = 5;
/// A longer message is given without the value that it quotes.
const MAX_MESSAGE_BYTES: usize = 240;
const MAX_QUOTED_BYTES: usize = 2 << 10;
/// These two bound the time that a pattern which backtracks can take.
const MAX_BACKTRACKS: usize = 10_000;
const MAX_BACKTRACKED_BYTES: usize = 64 << 10;

/// A self-contained JSON Schema. Its validator is built on first use.
pub struct Schema {
    text: &'static str,
    translations: Translations,
    compiled: OnceLock<Compiled>,
}

struct Compiled {
    json: Json,
    validator: Validator,
    /// Some pattern has a look-around or a back-reference, and so cannot be matched in linear time.
    backtracks: bool,
    surely_modest_size: usize,
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Schema {}

impl Schema {
    /// `text` must be a schema that the compiler has checked.
    pub const fn new(text: &'static str) -> Self {
        Self::with_patterns(text, &[])
    }

    /// As [`Self::new`], with the engine's form of each pattern that it would misread.
    pub const fn with_patterns(text: &'static str, translations: Translations) -> Self {
        Self { text, translations, compiled: OnceLock::new() }
    }

    pub(crate) fn text(&self) -> &'static str {
        self.text
    }

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            let json: Json =
                serde_json::from_str(self.text).expect("the compiler emits valid JSON");
            let mut given = Cow::Borrowed(&json);
            if !self.translations.is_empty() {
                patterns::translate(given.to_mut(), self.translations);
            }
            let linear = linear_validator(&given);
            let backtracks = linear.is_err();
            let validator = linear.or_else(|_| validator(&given));
            let validator = validator.expect("the compiler built this validator too");
            let surely_modest_size = effort::surely_modest_size(self.text);
            Compiled { json, validator, backtracks, surely_modest_size }
        })
    }

    pub(crate) fn json(&self) -> &Json {
        &self.compiled().json
    }

    pub(crate) fn accepts(&self, value: &Json) -> bool {
        self.can_check(value) && self.compiled().validator.is_valid(value)
    }

    /// How many of the keys in `value`, at any depth, the schema has `properties` for.
    pub(crate) fn named_keys(&self, value: &Json) -> usize {
        let mut named = HashSet::new();
        for (schema, part) in effort::meetings(self.json(), value) {
            let keys =
                schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
            named.extend(keys.filter_map(|key| part.get(key)).map(std::ptr::from_ref));
        }
        named.len()
    }

    fn can_check(&self, value: &Json) -> bool {
        let Compiled { json, backtracks, .. } = self.compiled();
        !backtracks
            || payload::size(value) <= MAX_BACKTRACKED_BYTES
            || effort::backtracks_within(json, value, MAX_BACKTRACKED_BYTES)
    }

    fn can_list_faults(&self, value: &Json) -> bool {
        let Compiled { json, surely_modest_size, .. } = self.compiled();
        payload::size(value) < *surely_modest_size || effort::is_modest(json, value)
    }

    /// Why `value` does not fit, in words for a model or a developer.
    pub(crate) fn explain(&self, value: &Json) -> String {
        self.faults(value, &|pointer| pointer.into(), &|error| {
            let message = Some(self.as_written(error, error.to_string()));
            let message = message.filter(|text| text.len() <= MAX_MESSAGE_BYTES);
            message.unwrap_or_else(|| self.masked(error))
        })
    }

    /// As [`Self::explain`], but quoting no value.
    pub(crate) fn explain_masked(&self, value: &Json) -> String {
        self.faults(value, &|pointer| pointer.into(), &|error| self.masked(error))
    }

    /// As [`Self::explain_masked`], but quoting no key either, unless the schema names it.
    pub(crate) fn explain_privately(&self, value: &Json) -> String {
        let place: Place<'_> = &|pointer| self.without_own_keys(pointer, value).into();
        self.faults(value, place, &|error| match error.kind() {
            ValidationErrorKind::AdditionalProperties { .. }
            | ValidationErrorKind::UnevaluatedProperties { .. }
            | ValidationErrorKind::PropertyNames { .. } => {
                "it has a key that is not allowed".to_owned()
            }
            _ => self.masked(error),
        })
    }

    fn masked(&self, error: &ValidationError<'_>) -> String {
        self.as_written(error, error.masked().to_string())
    }

    /// `message` with the author's pattern in place of its translation.
    fn as_written(&self, error: &ValidationError<'_>, message: String) -> String {
        let kind = match error.kind() {
            ValidationErrorKind::PropertyNames { error } => error.kind(),
            kind => kind,
        };
        let ValidationErrorKind::Pattern { pattern } = kind else { return message };
        let translation = self.translations.iter().find(|(_, translated)| translated == pattern);
        translation.map_or(message.clone(), |(written, _)| message.replace(pattern, written))
    }

    /// A pointer into `value`, with `*` for each key that the schema does not name.
    fn without_own_keys(&self, pointer: &str, mut value: &Json) -> String {
        let mut shown = String::new();
        for segment in pointer.split('/').skip(1) {
            let is_known = value.is_array() || self.text.contains(&format!("\"{segment}\":"));
            shown.extend(["/", if is_known { segment } else { "*" }]);
            value = value.pointer(&format!("/{segment}")).unwrap_or(&Json::Null);
        }
        shown
    }

    /// `place` shows a pointer, and `describe` an error.
    fn faults(&self, value: &Json, place: Place<'_>, describe: Describe<'_>) -> String {
        if !self.can_check(value) {
            return format!(
                "it has more than {MAX_BACKTRACKED_BYTES} bytes of text that must match a pattern that backtracks"
            );
        }
        if !self.can_list_faults(value) {
            return "it is invalid, and too large or too deep to say where".to_owned();
        }
        let errors: Vec<_> =
            self.compiled().validator.iter_errors(value).take(MAX_FAULTS).collect();
        in_words(&unions::faults(&errors), place, describe, &mut { MAX_FAULTS })
    }

    /// The pointers to the parts of `value` that are at fault.
    #[cfg(feature = "inbox")]
    pub(crate) fn refused_parts(&self, value: &Json) -> Vec<String> {
        let is_quick = self.can_check(value) && self.can_list_faults(value);
        let errors = is_quick.then(|| self.compiled().validator.iter_errors(value));
        errors
            .into_iter()
            .flatten()
            .map(|error| error.instance_path().as_str().to_owned())
            .collect()
    }

    /// Checks a value that is about to be stored in `variable`, and gives it its Rust type.
    pub fn admit<T: DeserializeOwned>(&self, variable: &str, value: &Value) -> Eval<T> {
        let refuse = |reason: &str| {
            Fault::new(format!("the value does not fit the schema of `{variable}`: {reason}"))
        };
        let mut json = value.to_json()?;
        payload::normalize_variable(&mut json).map_err(|reason| refuse(&reason))?;
        if !self.accepts(&json) {
            return Err(refuse(&self.explain_privately(&json)));
        }
        serde_json::from_value(json).map_err(|_| refuse("it is out of range for its Rust type"))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

type Place<'a> = &'a dyn Fn(&str) -> Cow<'_, str>;
type Describe<'a> = &'a dyn Fn(&ValidationError<'_>) -> String;

/// `room` is how many more faults may be named.
fn in_words(
    faults: &[unions::Fault<'_>],
    place: Place<'_>,
    describe: Describe<'_>,
    room: &mut usize,
) -> String {
    let mut texts = Vec::new();
    for fault in faults {
        let (error, message) = match fault {
            _ if *room == 0 => break,
            unions::Fault::Plain(error) => (error, describe(error)),
            unions::Fault::NoneOf(error, wanted) => {
                (error, format!("it must be {}", wanted.join(" or ")))
            }
            unions::Fault::Either(alternatives) => {
                let each =
                    alternatives.iter().map(|faults| in_words(faults, place, describe, room));
                texts.push(join_distinct(
                    each.filter(|text| !text.is_empty()).collect(),
                    "; or else ",
                ));
                continue;
            }
        };
        *room -= 1;
        texts.push(at(&place(error.instance_path().as_str()), &message));
    }
    join_distinct(texts, "; ")
}

/// There are only a few texts, and most often one, which is then not copied.
fn join_distinct(mut texts: Vec<String>, separator: &str) -> String {
    for position in (1..texts.len()).rev() {
        if texts[..position].contains(&texts[position]) {
            texts.remove(position);
        }
    }
    texts.into_iter().reduce(|all, text| all + separator + &text).unwrap_or_default()
}

pub(crate) fn validator(schema: &Json) -> Result<Validator, ValidationError<'static>> {
    let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS);
    options().with_pattern_options(patterns).build(schema)
}

fn linear_validator(schema: &Json) -> Result<Validator, ValidationError<'static>> {
    options().with_pattern_options(PatternOptions::regex()).build(schema)
}

/// A test that fails a value which breaks this small part of a schema. One whose pattern backtracks fails none.
pub(crate) fn test_of(part: &Json) -> impl Fn(&Json) -> bool + use<> {
    let validator = linear_validator(part).ok();
    move |value| validator.as_ref().is_none_or(|validator| validator.is_valid(value))
}

fn options() -> ValidationOptions<'static> {
    jsonschema::options().offline().should_validate_formats(true)
}

pub(crate) fn at(pointer: &str, message: &str) -> String {
    if pointer.is_empty() {
        return shortened(message).into_owned();
    }
    ["at ", &shortened(pointer), ": ", &shortened(message)].concat()
}

/// A payload's keys can be of any length, and show in both pointers and messages.
fn shortened(text: &str) -> Cow<'_, str> {
    let end = text.floor_char_boundary(MAX_QUOTED_BYTES);
    if end < text.len() { format!("{}...", &text[..end]).into() } else { text.into() }
}

/// Whether an expression can hold `integer` exactly.
#[inline]
pub fn is_safe_integer(integer: i64) -> bool {
    (-MAX_SAFE_INTEGER..=MAX_SAFE_INTEGER).contains(&integer)
}

/// The value for an integer variable whose schema has no other constraint.
#[inline]
pub fn admit_integer(variable: &str, number: f64) -> Eval<i64> {
    exact_integer(number).ok_or_else(|| {
        Fault::new(format!("the value for `{variable}` is not an integer below 2^53"))
    })
}
