//! Texts that hold schemas, and places in them.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value as Json;

use super::walk::child_pointer;
use crate::diagnostic::{Code, Report};
use crate::source::{FileId, Sources, Span, Text, utf8};

/// Where a schema is written: a text, and a JSON pointer into it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(super) text: usize,
    pub(super) pointer: String,
}

impl Origin {
    pub(super) fn join(&self, pointer: &str) -> Self {
        Self { text: self.text, pointer: format!("{}{pointer}", self.pointer) }
    }

    pub(super) fn child(&self, key: &str) -> Self {
        self.join(&child_pointer("", key))
    }
}

/// The text of a schema file or of an attribute, and the value that it holds.
pub(super) struct SchemaText {
    pub(super) text: Text,
    pub(super) json: Json,
    pub(super) is_inline: bool,
    /// Made when a fault first needs a place. YAML has none.
    places: OnceCell<Option<Places>>,
    /// Made when a reference first needs a name.
    names: OnceCell<Names>,
}

/// For each JSON pointer, the bytes of its key and those of its value.
type Places = HashMap<String, [Range<usize>; 2]>;
/// For each `$id` and `$anchor` with its value, the pointers to the objects that have it, in the text's order.
type Names = HashMap<(&'static str, String), Vec<String>>;

impl SchemaText {
    fn new(text: Text, json: Json, is_inline: bool) -> Self {
        Self { text, json, is_inline, places: OnceCell::new(), names: OnceCell::new() }
    }

    /// The pointer to the first object at or under `within` whose `keyword` is `name`.
    pub(super) fn find(&self, keyword: &'static str, name: &str, within: &str) -> Option<String> {
        let names = self.names.get_or_init(|| {
            let mut names = Names::new();
            note_names(&self.json, "", &mut names);
            names
        });
        let is_within = |pointer: &&String| {
            pointer
                .strip_prefix(within)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        names.get(&(keyword, name.to_owned()))?.iter().find(is_within).cloned()
    }

    fn places(&self) -> Option<&Places> {
        let index = || {
            let mut places = Places::new();
            note_places(&syntax_tree(&self.text)?, String::new(), None, &mut places);
            Some(places)
        };
        self.places.get_or_init(index).as_ref()
    }
}

fn note_names(json: &Json, pointer: &str, names: &mut Names) {
    for keyword in ["$id", "$anchor"] {
        if let Some(name) = json[keyword].as_str() {
            names.entry((keyword, name.to_owned())).or_default().push(pointer.to_owned());
        }
    }
    for (key, inner) in json.as_object().into_iter().flatten() {
        note_names(inner, &child_pointer(pointer, key), names);
    }
    for (index, inner) in json.as_array().into_iter().flatten().enumerate() {
        note_names(inner, &format!("{pointer}/{index}"), names);
    }
}

fn note_places(
    value: &ast::Value<'_>,
    pointer: String,
    key: Option<Range<usize>>,
    places: &mut Places,
) {
    for ast::ObjectProp { name, value, .. } in
        value.as_object().iter().flat_map(|object| &object.properties)
    {
        note_places(
            value,
            child_pointer(&pointer, name.as_str()),
            Some(name.start()..name.end()),
            places,
        );
    }
    for (index, item) in value.as_array().iter().flat_map(|array| &array.elements).enumerate() {
        note_places(item, format!("{pointer}/{index}"), None, places);
    }
    let key = key.unwrap_or(value.start()..value.start() + 1);
    places.entry(pointer).or_insert([key, value.start()..value.end()]);
}

#[derive(Default)]
pub(super) struct Files {
    pub(super) texts: Vec<SchemaText>,
    /// A file that could not be parsed is remembered too, so that it is reported once.
    by_file: HashMap<FileId, Option<usize>>,
}

impl Files {
    pub(super) fn add_inline(&mut self, text: &Text, report: &mut Report) -> Option<usize> {
        let text = text.on_one_line();
        let json = parse_json(&text, report)?;
        self.texts.push(SchemaText::new(text, json, true));
        Some(self.texts.len() - 1)
    }

    pub(super) fn open(
        &mut self,
        path: &Path,
        reference: Span,
        sources: &mut Sources,
        report: &mut Report,
    ) -> Option<usize> {
        let file = sources
            .read(path, utf8)
            .inspect_err(|error| report.unreadable(reference, error))
            .ok()?;
        *self.by_file.entry(file).or_insert_with(|| {
            let text = sources.text(file);
            let is_yaml = path.extension().is_some_and(|it| {
                it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml")
            });
            let json = if is_yaml {
                parse_yaml(file, sources, report)?
            } else {
                parse_json(&text, report)?
            };
            self.texts.push(SchemaText::new(text, json, false));
            Some(self.texts.len() - 1)
        })
    }

    pub(super) fn get(&self, origin: &Origin) -> Option<&Json> {
        self.texts[origin.text].json.pointer(&origin.pointer)
    }

    /// The place of `origin`, or of the nearest value around it that exists.
    pub(super) fn span(&self, origin: &Origin) -> Span {
        self.spans(origin).1
    }

    /// The place of its key, or of its first character if it has none, and that of its value.
    pub(super) fn spans(&self, origin: &Origin) -> (Span, Span) {
        let schema_text = &self.texts[origin.text];
        let text = &schema_text.text;
        let mut pointers = std::iter::successors(Some(origin.pointer.as_str()), |pointer| {
            Some(pointer.rsplit_once('/')?.0)
        });
        if let Some([key, value]) = pointers.find_map(|pointer| schema_text.places()?.get(pointer))
        {
            return (text.span_of(key.clone()), text.span_of(value.clone()));
        }
        // YAML: each key is looked for after the one before it.
        let keys =
            origin.pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        let found = keys.fold(0..0, |last, key| {
            text.as_str()[last.end..]
                .find(&format!("{key}:"))
                .map_or(last.clone(), |at| last.end + at..last.end + at + key.len())
        });
        (text.span_of(found.clone()), text.span_of(found))
    }
}

fn syntax_tree(text: &Text) -> Option<ast::Value<'_>> {
    jsonc_parser::parse_to_ast(text.as_str(), &Default::default(), &Default::default()).ok()?.value
}

fn parse_json(text: &Text, report: &mut Report) -> Option<Json> {
    match serde_json::from_str(text.as_str()) {
        Ok(json) => {
            syntax_tree(text).inspect(|tree| report_repeated_keys(tree, text, report));
            Some(json)
        }
        Err(error) => {
            let line_start: usize = text
                .as_str()
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let at = (line_start + error.column()).saturating_sub(1);
            let message = error.to_string();
            let message =
                message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
            match text
                .as_str()
                .get(..at)
                .and_then(|before| before.rfind(','))
                .filter(|_| message == "trailing comma")
            {
                Some(comma) => report
                    .error(
                        Code::TrailingComma,
                        text.span_of(comma..comma + 1),
                        "JSON does not allow a trailing comma",
                    )
                    .help("remove it"),
                None => report.error(
                    Code::InvalidSchema,
                    text.span_of(at..at + 1),
                    format!("this schema is not valid JSON: {message}"),
                ),
            };
            None
        }
    }
}

/// JSON parsers keep the last of two equal keys, which would drop half a schema in silence.
fn report_repeated_keys(value: &ast::Value<'_>, text: &Text, report: &mut Report) {
    match value {
        ast::Value::Array(array) => {
            array.elements.iter().for_each(|item| report_repeated_keys(item, text, report))
        }
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            for ast::ObjectProp { name, value, .. } in &object.properties {
                if !seen.insert(name.as_str()) {
                    report.error(
                        Code::InvalidSchema,
                        text.span_of(name.start()..name.end()),
                        format!("the key `{}` is given twice", name.as_str()),
                    );
                }
                report_repeated_keys(value, text, report);
            }
        }
        _ => {}
    }
}

fn parse_yaml(file: FileId, sources: &Sources, report: &mut Report) -> Option<Json> {
    let mut options = serde_saphyr::Options::default();
    // As in YAML 1.2, so that `enum: [yes, no]` is two strings.
    options.strict_booleans = true;
    options.with_snippet = false;
    serde_saphyr::from_str_with_options(&sources[file].text, options)
        .inspect_err(|error| {
            let at = error.location().map_or(0, |it| {
                sources[file].offset(it.line() as usize, (it.column() as usize).saturating_sub(1))
            });
            report.error(
                Code::InvalidSchema,
                Span::new(file, at..at + 1),
                format!("this schema is not valid YAML: {error}"),
            );
        })
        .ok()
}
