//! Texts that hold schemas, and places in them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use indexmap::IndexSet;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use referencing::{SPECIFICATIONS, uri};
use serde_json::Value as Json;

use super::identifiers::{Identifiers, Resource, ancestors};
use super::walk::child_pointer;
use crate::diagnostic::{Code, Report};
use crate::source::{FileId, Sources, Span, Text, utf8};

/// Where a schema is written: a text, and a JSON pointer into it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(super) text: usize,
    pub(super) pointer: String,
    /// The dynamic anchors on the way to it, which can change its meaning. Zero stands for none.
    pub(super) scope: usize,
    /// Whether it is in one of the standard's meta-schemas.
    pub(crate) is_standard: bool,
}

impl Origin {
    pub(super) fn root(text: usize) -> Self {
        Self { text, pointer: String::new(), scope: 0, is_standard: false }
    }

    pub(crate) fn is_whole_text(&self) -> bool {
        self.pointer.is_empty()
    }

    pub(super) fn join(&self, pointer: &str) -> Self {
        Self { pointer: format!("{}{pointer}", self.pointer), ..*self }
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
    identifiers: OnceCell<Identifiers>,
    /// For one of the standard's meta-schemas, the first reference to it, which stands for all of its places.
    standard: Option<Span>,
}

/// For each JSON pointer, the bytes of its key and those of its value.
type Places = HashMap<String, [Range<usize>; 2]>;
/// For each dynamic anchor's name, the text and the pointer of the outermost schema that has it.
type Scope = BTreeMap<String, (usize, String)>;

impl SchemaText {
    fn new(text: Text, json: Json, is_inline: bool) -> Self {
        Self {
            text,
            json,
            is_inline,
            places: OnceCell::new(),
            identifiers: OnceCell::new(),
            standard: None,
        }
    }

    pub(super) fn identifiers(&self) -> &Identifiers {
        self.identifiers.get_or_init(|| Identifiers::of(&self.json))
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
    standard: HashMap<String, usize>,
    /// Each at its number less one.
    scopes: IndexSet<Scope>,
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

    /// The text of the standard's meta-schema at `address`, if that is one's.
    pub(super) fn standard(&mut self, address: &str, reference: Span) -> Option<usize> {
        if !address.contains("://json-schema.org/") {
            return None;
        }
        if !self.standard.contains_key(address) {
            let resolver = SPECIFICATIONS.resolver(uri::from_str(address).ok()?);
            let json = resolver.lookup("#").ok()?.contents().clone();
            let text = SchemaText::new(Text::verbatim("", reference.file, 0), json, false);
            self.standard.insert(address.to_owned(), self.texts.len());
            self.texts.push(SchemaText { standard: Some(reference), ..text });
        }
        self.standard.get(address).copied()
    }

    /// `origin`, as a reference reaches it from the dynamic scope `from`.
    pub(super) fn entered(&mut self, origin: Origin, from: usize) -> Origin {
        let text = &self.texts[origin.text];
        let resource = text.identifiers().around(&origin.pointer);
        let scope = widen(&mut self.scopes, from, origin.text, resource);
        Origin { scope, is_standard: text.standard.is_some(), ..origin }
    }

    /// `origin`, as it is reached from the schema that it is written in.
    pub(super) fn descended(&mut self, origin: &Origin) -> Origin {
        let resource = self.texts[origin.text].identifiers().at(&origin.pointer);
        let widened = resource.map(|it| widen(&mut self.scopes, origin.scope, origin.text, it));
        Origin { scope: widened.unwrap_or(origin.scope), ..origin.clone() }
    }

    /// The schema that the dynamic anchor `name` stands for in `scope`.
    pub(super) fn bound(&self, scope: usize, name: &str) -> Option<Origin> {
        let (text, pointer) = self.scopes[scope.checked_sub(1)?].get(name)?;
        Some(Origin::root(*text).join(pointer))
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
        if let Some(reference) = schema_text.standard {
            return (reference, reference);
        }
        let mut pointers = ancestors(&origin.pointer);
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

/// The number of the scope `from` once `resource`, which is in the text `text`, has been entered.
fn widen(scopes: &mut IndexSet<Scope>, from: usize, text: usize, resource: &Resource) -> usize {
    if resource.dynamic.is_empty() {
        return from;
    }
    let mut scope = from.checked_sub(1).map(|known| scopes[known].clone()).unwrap_or_default();
    for name in &resource.dynamic {
        scope.entry(name.clone()).or_insert_with(|| (text, resource.anchors[name].clone()));
    }
    scopes.insert_full(scope).0 + 1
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
