//! YAML as a tree in which each value has its line, and each number its spelling, since `007` and `1.10` may be codes.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value as Json};
use serde_saphyr::granit_parser::Parser;
use serde_saphyr::{Spanned, UserMessageFormatter};

use crate::file::read_text;

pub(crate) const MAX_FILE_MIB: u64 = 16;
/// With more names than this to choose from, an error lists none.
const MAX_LISTED: usize = 20;

#[derive(Debug, Clone)]
pub(crate) struct Place {
    file: Arc<str>,
    pub(crate) line: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub(crate) place: Place,
    pub(crate) value: Value,
}

#[derive(Debug, Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// With its spelling.
    Number(Number, String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Word, Node)>),
}

/// A piece of text, with where it stands.
#[derive(Debug, Clone)]
pub(crate) struct Word {
    pub(crate) place: Place,
    pub(crate) text: String,
}

/// A map, all of whose keys are known.
pub(crate) struct Fields<'a>(&'a [(Word, Node)]);

impl Place {
    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        anyhow!("{}:{}: {message}", self.file, self.line)
    }

    pub(crate) fn file(&self) -> &Path {
        Path::new(&*self.file)
    }
}

impl Word {
    /// The error for a name that is not among the `known` ones. `what` it is not is like "a state".
    pub(crate) fn unknown(&self, what: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Error {
        self.place.error(unknown(&self.text, what, known))
    }
}

/// Says that `name` is not `what`, and what may have been meant.
pub(crate) fn unknown(
    name: &str,
    what: &str,
    known: impl IntoIterator<Item: AsRef<str>>,
) -> String {
    let known: Vec<_> = known.into_iter().map(|own| own.as_ref().to_owned()).collect();
    let tolerance = (name.len() / 3).max(1);
    let alike = known.iter().filter(|own| own.len().abs_diff(name.len()) <= tolerance);
    let closest =
        alike.map(|own| (strsim::osa_distance(&name.to_lowercase(), &own.to_lowercase()), own));
    let help = match closest.min().filter(|(distance, _)| *distance <= tolerance) {
        Some((_, closest)) => format!(". Did you mean `{closest}`?"),
        None if known.is_empty() => ": there are none".to_owned(),
        None if known.len() > MAX_LISTED => String::new(),
        None => format!(". Choose from `{}`", known.join("`, `")),
    };
    format!("`{name}` is not {what}{help}")
}

impl Node {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path, MAX_FILE_MIB)?, &path.display().to_string())
    }

    pub(crate) fn parse(text: &str, file: &str) -> Result<Self> {
        // As in YAML 1.2, `no` and `on` are words. Hundreds of cases may well use one anchor.
        let budget = serde_saphyr::budget! { enforce_alias_anchor_ratio: false };
        let options =
            serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
        let place = |line| Place { file: file.into(), line };
        if let Some(line) = first_tag(text) {
            return Err(place(line).error("put this in quotes, since it starts with `!`"));
        }
        match serde_saphyr::from_str_with_options::<Option<Spanned<Raw>>>(text, options) {
            Ok(Some(raw)) => Ok(Self::of(raw, text, &file.into())),
            Ok(None) => Ok(Self { place: place(1), value: Value::Null }),
            Err(error) => {
                let place = place(error.location().map_or(1, |at| at.line()));
                Err(place.error(error.render_with_formatter(&UserMessageFormatter)))
            }
        }
    }

    fn of(raw: Spanned<Raw>, source: &str, file: &Arc<str>) -> Self {
        let place = |line| Place { file: Arc::clone(file), line };
        let value = match raw.value {
            Raw::Plain(value) => value,
            Raw::Number(number) => {
                let span = raw.defined.span();
                let bytes = span.byte_offset().zip(span.byte_len());
                let typed = bytes.and_then(|(start, length)| {
                    source.get(start as usize..)?.get(..length as usize)
                });
                match typed.map_or_else(|| number.to_string(), Into::into) {
                    typed if typed.parse::<Number>().is_ok() => Value::Number(number, typed),
                    // What JSON could not spell that way, such as `01234` or `0x1F`, is a code.
                    code => Value::Text(code),
                }
            }
            Raw::List(items) => {
                Value::List(items.into_iter().map(|item| Self::of(item, source, file)).collect())
            }
            Raw::Map(entries) => Value::Map(
                (entries.into_iter())
                    .map(|(key, value)| {
                        let key = Word { place: place(key.defined.line()), text: key.value };
                        (key, Self::of(value, source, file))
                    })
                    .collect(),
            ),
        };
        Self { place: place(raw.referenced.line()), value }
    }

    pub(crate) fn to_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Bool(value) => (*value).into(),
            Value::Number(number, _) => number.clone().into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|(key, value)| (&key.text, value.to_json())).collect()
            }
        }
    }

    /// A number needs no quotes where text is wanted.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Number(_, text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn word(&self) -> Result<Word> {
        let text = self.as_text().filter(|text| !text.trim().is_empty());
        let text = text.ok_or_else(|| self.must_be("text"))?.to_owned();
        Ok(Word { place: self.place.clone(), text })
    }

    pub(crate) fn number(&self) -> Option<f64> {
        if let Value::Number(number, _) = &self.value { number.as_f64() } else { None }
    }

    /// The items of a list. Anything else is the only one.
    pub(crate) fn each(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    /// `what` says what is wanted, if this is no map.
    pub(crate) fn entries(&self, what: &str) -> Result<&[(Word, Self)]> {
        if let Value::Map(entries) = &self.value { Ok(entries) } else { Err(self.must_be(what)) }
    }

    /// This as a map with no other `keys`. `what` it is is like "a case".
    pub(crate) fn fields(&self, what: &str, keys: &[&str]) -> Result<Fields<'_>> {
        let entries = self.entries(&format!("{what}, with keys from `{}`", keys.join("`, `")))?;
        match entries.iter().find(|(key, _)| !keys.contains(&&*key.text)) {
            Some((stray, _)) => Err(stray.unknown(&format!("a key of {what}"), keys)),
            None => Ok(Fields(entries)),
        }
    }

    pub(crate) fn must_be(&self, what: &str) -> Error {
        self.place.error(format_args!("this must be {what}"))
    }
}

impl<'a> Fields<'a> {
    pub(crate) fn get(&self, key: &str) -> Option<&'a Node> {
        self.0.iter().find(|(own, _)| own.text == key).map(|(_, value)| value)
    }

    pub(crate) fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Reads one value or a list of them, which may not be empty.
    pub(crate) fn read_each<T>(
        &self,
        key: &str,
        read: impl FnMut(&'a Node) -> Result<T>,
    ) -> Result<Vec<T>> {
        match self.get(key) {
            Some(node) if node.each().is_empty() || matches!(node.value, Value::Null) => {
                Err(node.place.error(format_args!("`{key}` is empty: fill it, or leave it out")))
            }
            node => node.map_or(&[][..], Node::each).iter().map(read).collect(),
        }
    }
}

/// The line of the first tag. YAML would read `!paid && late` as the tag `paid`, an anchor, and the text `late`.
fn first_tag(text: &str) -> Option<u64> {
    let line = Parser::new_from_str(text).find_map(|event| match event {
        Ok((event, span)) => event.tag().map(|_| span.start.line()),
        Err(error) => error.to_string().contains(" tag").then(|| error.marker().line()),
    });
    line.map(|line| line as u64)
}

enum Raw {
    Plain(Value),
    Number(Number),
    List(Vec<Spanned<Self>>),
    Map(Vec<(Spanned<String>, Spanned<Self>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON has too")
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Plain(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Raw, E> {
        Ok(Raw::Plain(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Raw, E> {
        Ok(Raw::Plain(Value::Bool(value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Raw, E> {
        Ok(Raw::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Raw, E> {
        Ok(Raw::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Raw, E> {
        Number::from_f64(value).map(Raw::Number).ok_or_else(|| E::custom("a number must be finite"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Plain(Value::Text(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}
