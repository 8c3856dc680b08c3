//! Texts that hold schemas, and places in them.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value as Json;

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
        self.join(&super::walk::child_pointer("", key))
    }
}

/// The text of a schema file or of an attribute, and the value that it holds.
pub(super) struct SchemaText {
    pub(super) text: Text,
    pub(super) json: Json,
    pub(super) is_inline: bool,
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
        self.texts.push(SchemaText { text, json, is_inline: true });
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
            self.texts.push(SchemaText { text, json, is_inline: false });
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
        let text = &self.texts[origin.text].text;
        let keys =
            origin.pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        let Some(root) = syntax_tree(text) else {
            // YAML: each key is looked for after the one before it.
            let found = keys.fold(0..0, |last, key| {
                text.as_str()[last.end..]
                    .find(&format!("{key}:"))
                    .map_or(last.clone(), |at| last.end + at..last.end + at + key.len())
            });
            return (text.span_of(found.clone()), text.span_of(found));
        };
        let (mut name, mut value) = (None, &root);
        for key in keys {
            let inner = match value {
                ast::Value::Object(object) => object.get(&key).map(|property| &property.value),
                ast::Value::Array(array) => {
                    key.parse().ok().and_then(|index: usize| array.elements.get(index))
                }
                _ => None,
            };
            let Some(inner) = inner else { break };
            name = value
                .as_object()
                .and_then(|object| object.get(&key))
                .map(|it| it.name.start()..it.name.end());
            value = inner;
        }
        (
            text.span_of(name.unwrap_or(value.start()..value.start() + 1)),
            text.span_of(value.start()..value.end()),
        )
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
