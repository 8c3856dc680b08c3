//! Text to a tree of elements that know their places.
//!
//! Published documents are not quite XML: they use undeclared prefixes, and a raw `&&` or `<` in code.
//! This reader takes those and is strict about the rest.

mod salvage;

use std::ops::Range;

use encoding_rs::Encoding;
use quick_xml::Reader;
use quick_xml::events::attributes::AttrError;
use quick_xml::events::{BytesStart, Event};

pub(crate) use self::salvage::parse_half_typed;
use super::namespace::Namespace;
use crate::diagnostic::{Code, Report};
use crate::source::{FileId, Span, Text, offset_in};

const MAX_DEPTH: usize = 128;
const MAX_ELEMENTS: usize = 150_000;
const MAX_ATTRIBUTES: usize = 256;

pub(crate) struct Element {
    pub(crate) name: Name,
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) children: Vec<Element>,
    /// All the text directly inside it.
    pub(crate) text: Text,
    /// From its start tag to its end tag.
    pub(crate) span: Span,
    /// Where its start tag ends.
    pub(crate) tag_end: usize,
}

pub(crate) struct Attribute {
    pub(crate) name: Name,
    pub(crate) value: Text,
}

pub(crate) struct Name {
    pub(crate) written: Text,
    pub(crate) namespace: Namespace,
}

impl Name {
    pub(crate) fn prefix(&self) -> &str {
        self.written.as_str().split_once(':').map_or("", |(prefix, _)| prefix)
    }

    pub(crate) fn local(&self) -> &str {
        self.written.as_str().split_once(':').map_or(self.written.as_str(), |(_, local)| local)
    }

    pub(crate) fn span(&self) -> Span {
        self.written.span()
    }
}

/// The encoding in a document's XML declaration.
pub(crate) fn declared_encoding(bytes: &[u8]) -> &'static Encoding {
    match Reader::from_reader(bytes).read_event() {
        // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        Ok(Event::Decl(declaration)) => {
            declaration.encoder().map_or(encoding_rs::UTF_8, Encoding::output_encoding)
        }
        _ => encoding_rs::UTF_8,
    }
}

pub(crate) fn parse(text: &str, file: FileId, report: &mut Report) -> Option<Element> {
    match Parser::new(text, file).document() {
        Ok(root) => Some(root),
        Err(Fault { code, range, message }) => {
            report.error(code, Span::new(file, range), message);
            None
        }
    }
}

/// Whether an attribute whose name starts with `declarer` binds a prefix. Otherwise it may import a schema file.
pub(crate) fn binds(declarer: &str, namespace: &Namespace) -> bool {
    declarer == "xmlns"
        || (matches!(declarer, "use" | "import") && !matches!(namespace, Namespace::Foreign(_)))
}

struct Fault {
    code: Code,
    range: Range<usize>,
    message: String,
}

fn fault<T>(range: Range<usize>, message: impl Into<String>) -> Result<T, Fault> {
    Err(Fault { code: Code::Xml, range, message: message.into() })
}

struct Parser<'a> {
    text: &'a str,
    file: FileId,
    position: usize,
    /// The elements that are not closed yet, each with the number of prefixes bound outside it.
    open: Vec<(Element, usize)>,
    prefixes: Vec<(String, Namespace)>,
    root: Option<Element>,
    elements: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, file: FileId) -> Self {
        let (open, prefixes) = Default::default();
        Self { text, file, position: 0, open, prefixes, root: None, elements: 0 }
    }

    fn document(&mut self) -> Result<Element, Fault> {
        if let Some(at) = self.text.find('\0') {
            let message = "XML cannot hold a NUL; a file in UTF-32, or in UTF-16 with no byte-order mark, must be saved as UTF-8";
            return fault(at..at + 1, message);
        }
        while self.position < self.text.len() {
            match self.next_markup() - self.position {
                0 => self.markup()?,
                length => self.characters(self.position..self.position + length)?,
            }
        }
        if let Some((element, _)) = self.open.last() {
            let Span { start, end, .. } = element.name.span();
            return fault(start..end, format!("<{}> is never closed", element.name.written));
        }
        self.root.take().map_or_else(|| fault(0..0, "the file has no root element"), Ok)
    }

    fn in_script(&self) -> bool {
        self.open.last().is_some_and(|(element, _)| element.name.local() == "script")
    }

    /// In a script, only these start markup. Any other `<` is an operator or part of a string.
    fn next_markup(&self) -> usize {
        let rest = &self.text[self.position..];
        let closing = self
            .open
            .last()
            .filter(|_| self.in_script())
            .map(|(script, _)| format!("</{}", script.name.written));
        let is_markup = |at: &usize| {
            closing.as_ref().is_none_or(|closing| {
                ["<![CDATA[", "<!--", closing].iter().any(|it| rest[*at..].starts_with(it))
            })
        };
        self.position
            + rest.match_indices('<').map(|(at, _)| at).find(is_markup).unwrap_or(rest.len())
    }

    fn characters(&mut self, range: Range<usize>) -> Result<(), Fault> {
        self.position = range.end;
        let in_script = self.in_script();
        if let Some((element, _)) = self.open.last_mut() {
            return unescape(self.text, range, in_script, &mut element.text);
        }
        match self.text[range].trim() {
            "" => Ok(()),
            stray => fault(
                offset_in(self.text, stray)..offset_in(self.text, stray) + 1,
                "there is text outside the root element",
            ),
        }
    }

    fn markup(&mut self) -> Result<(), Fault> {
        let (text, start) = (self.text, self.position);
        let mut reader = Reader::from_str(&text[start..]);
        reader.config_mut().allow_unmatched_ends = true;
        let event = reader.read_event();
        self.position += reader.buffer_position() as usize;
        let range = start..self.position;
        match event {
            Ok(Event::Start(tag)) => self.start(&tag, range),
            Ok(Event::Empty(tag)) => {
                self.start(&tag, range.clone()).and_then(|()| self.end(tag.name().0, range))
            }
            Ok(Event::End(tag)) => self.end(tag.name().0, range),
            Ok(Event::CData(_)) => {
                let inside = start + "<![CDATA[".len()..self.position - "]]>".len();
                match self.open.last_mut() {
                    Some((element, _)) => element.text.push(&text[inside.clone()], inside),
                    None => return fault(range, "there is text outside the root element"),
                }
                Ok(())
            }
            Ok(Event::DocType(_)) if text[range.clone()].contains('[') => Err(Fault {
                code: Code::Unsupported,
                range: start..start + 2,
                message: "a DOCTYPE with declarations is not supported".into(),
            }),
            Ok(_) => Ok(()),
            Err(error) => self
                .stray_apostrophe(start)
                .and_then(|()| fault(start..start + 1, error.to_string())),
        }
    }

    fn start(&mut self, tag: &BytesStart<'_>, range: Range<usize>) -> Result<(), Fault> {
        let name = self.name(tag.name().0, range.start + 1)?;
        if self.open.is_empty() && self.root.is_some() {
            return fault(range, "a document has only one root element");
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Fault {
                code: Code::Limit,
                range,
                message: format!("elements are nested more than {MAX_DEPTH} deep"),
            });
        }
        self.elements += 1;
        if self.elements > MAX_ELEMENTS {
            let message = format!("the file has more than {MAX_ELEMENTS} elements");
            return Err(Fault { code: Code::Limit, range, message });
        }
        let mut pairs = Vec::new();
        for attribute in tag.attributes() {
            if pairs.len() == MAX_ATTRIBUTES {
                return Err(Fault {
                    code: Code::Limit,
                    range: range.start..range.start + 1,
                    message: format!("this element has more than {MAX_ATTRIBUTES} attributes"),
                });
            }
            let attribute = attribute.or_else(|error| {
                self.stray_apostrophe(range.start)?;
                attribute_fault(&error, range.start + 1)
            })?;
            let key = self.name(attribute.key.0, offset_in(self.text, attribute.key.0))?;
            let at = offset_in(self.text, &attribute.value);
            let mut value = Text::verbatim("", self.file, at);
            unescape(self.text, at..at + attribute.value.len(), false, &mut value)?;
            pairs.push((key, value));
        }
        self.open_element(name, pairs, range);
        Ok(())
    }

    fn open_element(&mut self, name: Text, pairs: Vec<(Text, Text)>, range: Range<usize>) {
        let outer = self.prefixes.len();
        for (key, value) in &pairs {
            let (declarer, prefix) = key.as_str().split_once(':').unwrap_or((key.as_str(), ""));
            let namespace = Namespace::of_uri(value.as_str());
            if binds(declarer, &namespace) {
                self.prefixes.push((prefix.to_owned(), namespace));
            }
        }
        let attributes = pairs
            .into_iter()
            .map(|(key, value)| Attribute { name: self.qualify(key, false), value })
            .collect();
        let text = Text::verbatim("", self.file, range.end);
        let element = Element {
            name: self.qualify(name, true),
            attributes,
            children: Vec::new(),
            text,
            tag_end: range.end,
            span: Span::new(self.file, range),
        };
        self.open.push((element, outer));
    }

    fn end(&mut self, name: &str, range: Range<usize>) -> Result<(), Fault> {
        let Some((element, _)) = self.open.last() else {
            return fault(range, format!("</{name}> closes nothing"));
        };
        if element.name.written.as_str() != name {
            let line = self.text[..element.span.start].matches('\n').count() + 1;
            return fault(
                range,
                format!(
                    "expected </{}> for the element on line {line}, found </{name}>",
                    element.name.written
                ),
            );
        }
        self.close_element(range.end);
        Ok(())
    }

    fn close_element(&mut self, end: usize) {
        let Some((mut element, outer)) = self.open.pop() else { return };
        self.prefixes.truncate(outer);
        element.span.end = end;
        match self.open.last_mut() {
            Some((parent, _)) => parent.children.push(element),
            None => self.root = Some(element),
        }
    }

    fn name(&self, name: &str, at: usize) -> Result<Text, Fault> {
        let valid = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name.chars().all(|it| unicode_ident::is_xid_continue(it) || "-.:".contains(it));
        if name.is_empty() {
            return fault(at - 1..at, "a `<` in text must be written `&lt;`");
        }
        if !valid {
            return fault(at..at + name.len(), format!("`{name}` is not a valid XML name"));
        }
        Ok(Text::verbatim(name, self.file, at))
    }

    fn qualify(&self, written: Text, is_element: bool) -> Name {
        let prefix = written.as_str().split_once(':').map(|(prefix, _)| prefix);
        let bound = |prefix: &str| {
            self.prefixes
                .iter()
                .rfind(|(it, _)| it == prefix)
                .map(|(_, namespace)| namespace.clone())
        };
        let namespace = match prefix {
            Some(prefix) => bound(prefix).unwrap_or(Namespace::Undeclared),
            None => bound("").filter(|_| is_element).unwrap_or(Namespace::Core),
        };
        Name { written, namespace }
    }

    /// Fails if the tag at `start` has a single-quoted value that an apostrophe in a word cuts short.
    fn stray_apostrophe(&self, start: usize) -> Result<(), Fault> {
        let mut rest = &self.text[start..];
        while let Some(open) =
            rest.find(['"', '\'', '>']).filter(|&open| !rest[open..].starts_with('>'))
        {
            let quote = &rest[open..=open];
            let Some((value, after)) = rest[open + 1..].split_once(quote) else { break };
            let inside_json =
                value.trim_start().starts_with('{') && !value.trim_end().ends_with('}');
            if quote == "'" && (inside_json || after.starts_with(char::is_alphanumeric)) {
                let at = offset_in(self.text, after) - 1;
                let message =
                    "this apostrophe ends the single-quoted attribute; write it as `&apos;`"
                        .to_owned();
                return Err(Fault { code: Code::Apostrophe, range: at..at + 1, message });
            }
            rest = after;
        }
        Ok(())
    }
}

fn attribute_fault<T>(error: &AttrError, tag: usize) -> Result<T, Fault> {
    let (at, message) = match *error {
        AttrError::ExpectedName(at) => (at, "expected the name of an attribute"),
        AttrError::ExpectedEq(at) => (at, "expected `=` after the name of an attribute"),
        AttrError::ExpectedValue(at) => (at, "expected the value of an attribute"),
        AttrError::UnquotedValue(at) => {
            (at, "the value of an attribute must be in straight quotes")
        }
        AttrError::ExpectedQuote(at, _) => (at, "the value of an attribute is never closed"),
        AttrError::Duplicated(at, _) => (at, "this attribute is given twice"),
    };
    fault(tag + at..tag + at + 1, message)
}

/// Appends `source[range]` with its references resolved. An `&` that starts none stands for itself.
fn unescape(
    source: &str,
    range: Range<usize>,
    in_script: bool,
    into: &mut Text,
) -> Result<(), Fault> {
    let mut copied = range.start;
    for (offset, _) in source[range.clone()].match_indices('&') {
        let at = range.start + offset;
        let after = &source[at + 1..range.end];
        let length =
            after.find(|it: char| !it.is_ascii_alphanumeric() && it != '#').unwrap_or(after.len());
        if length == 0 || !after[length..].starts_with(';') {
            continue;
        }
        let reference = at..at + length + 2;
        match quick_xml::escape::unescape(&source[reference.clone()]) {
            Ok(resolved) => {
                into.push(&source[copied..at], copied..at);
                copied = reference.end;
                into.push(&resolved, reference);
            }
            Err(_) if in_script => {}
            Err(_) => {
                return fault(
                    reference.clone(),
                    format!("`{}` is not a character that XML knows", &source[reference]),
                );
            }
        }
    }
    into.push(&source[copied..range.end], copied..range.end);
    Ok(())
}
