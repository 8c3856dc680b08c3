//! The edits that mend a finding.

use std::collections::HashMap;

use super::markup::{self, Nest};
use super::place::{Edit, text_at};
use crate::diagnostic::{Code, Finding, Suggestion};
use crate::parse::is_chart;
use crate::parse::xml::Element;
use crate::source::{FileId, Sources, Span};

/// One way to mend a problem.
#[derive(Debug, Clone, PartialEq)]
pub struct Fix {
    /// What it does, for a menu.
    pub title: String,
    /// They do not overlap.
    pub edits: Vec<Edit>,
}

pub(super) struct Fixer<'a> {
    sources: &'a Sources,
    /// Each is parsed when a fix first needs it. A file that is no chart has none.
    roots: HashMap<FileId, Option<Element>>,
}

impl<'a> Fixer<'a> {
    pub(super) fn new(sources: &'a Sources) -> Self {
        Self { sources, roots: HashMap::new() }
    }

    pub(super) fn fixes(&mut self, finding: &Finding) -> Vec<Fix> {
        // As with help, a later suggestion is a more specific one.
        let suggestions = finding.suggestions.iter().rev();
        let mut fixes: Vec<_> =
            suggestions.filter_map(|suggestion| self.suggested(suggestion, finding)).collect();
        fixes.extend(self.of_punctuation(finding));
        fixes.extend(finding.allowed_at.and_then(|span| self.allow(finding.code, span)));
        fixes
    }

    fn nest(&mut self, span: Span) -> Option<Nest<'_>> {
        let root = self.roots.entry(span.file);
        let root = root.or_insert_with(|| markup::root(span.file, self.sources));
        Some(Nest::at(root.as_ref()?, span.start))
    }

    fn suggested(&mut self, suggestion: &Suggestion, finding: &Finding) -> Option<Fix> {
        let (sources, span) = (self.sources, finding.span);
        let (title, edits) = match suggestion {
            Suggestion::Replace { given, meant } => {
                let word = only_word(given, span, sources)?;
                let words = [word].into_iter().chain(self.in_end_tag(word));
                let edits = words.map(|word| Edit::new(word, meant, sources));
                // Any of these would need escaping, in one way in XML and in another in JSON or in code.
                let is_plain = !meant.contains(['<', '&', '"', '\'', '\\', '\n']);
                // After a dot, a field's name must be an identifier.
                let fits = finding.code != Code::UnknownField
                    || meant.chars().all(unicode_ident::is_xid_continue);
                (is_plain && fits).then(|| (format!("Change to `{meant}`"), edits.collect()))?
            }
            Suggestion::DeclarePrefix { prefix, uri } => {
                let (root, name) = (self.nest(span)?.root(), format!("xmlns:{prefix}"));
                let edit = markup::add_attribute(root, &name, uri, sources);
                (format!("Declare the prefix `{prefix}`"), vec![edit])
            }
            Suggestion::DeclareVariable(name) => {
                let edit = declare_variable(&self.nest(span)?, name, sources)?;
                (format!("Declare the variable `{name}`"), vec![edit])
            }
        };
        Some(Fix { title, edits })
    }

    /// The same word in the end tag, if `word` ends the name of an element that has one.
    fn in_end_tag(&mut self, word: Span) -> Option<Span> {
        let sources = self.sources;
        let element = self.nest(word)?.element;
        let has_end_tag = element.tag_end < element.span.end;
        let up_to_name = text_at(element.span, sources).strip_suffix('>')?.trim_end();
        let end = element.span.start + up_to_name.len();
        (has_end_tag && element.name.span().end == word.end)
            .then(|| Span::new(word.file, end - word.range().len()..end))
    }

    fn of_punctuation(&self, finding: &Finding) -> Option<Fix> {
        let (title, text) = match (finding.code, text_at(finding.span, self.sources)) {
            (Code::TrailingComma, ",") => ("Remove the comma", ""),
            (Code::Apostrophe, "'") => ("Write `&apos;`", "&apos;"),
            _ => return None,
        };
        let edits = vec![Edit::new(finding.span, text, self.sources)];
        Some(Fix { title: title.to_owned(), edits })
    }

    fn allow(&mut self, code: Code, span: Span) -> Option<Fix> {
        let (sources, code) = (self.sources, code.name());
        let nest = self.nest(span)?;
        Some(Fix {
            title: format!("Allow `{code}` in this <{}>", nest.element.name.written),
            edits: nest.add_to_list("allow", code, None, sources),
        })
    }
}

/// The place of `word` within `span`, unless it stands there twice and so either may be meant.
fn only_word(word: &str, span: Span, sources: &Sources) -> Option<Span> {
    let text = text_at(span, sources);
    let is_whole = |&at: &usize| {
        !text[..at].ends_with(unicode_ident::is_xid_continue)
            && !text[at + word.len()..].starts_with(unicode_ident::is_xid_continue)
    };
    let mut places = text.match_indices(word).map(|(at, _)| at).filter(is_whole);
    let start = span.start + places.next().filter(|_| places.next().is_none())?;
    Some(Span::new(span.file, start..start + word.len()))
}

fn declare_variable(nest: &Nest<'_>, name: &str, sources: &Sources) -> Option<Edit> {
    let chart = nest.outwards().find(|element| is_chart(element))?;
    let [data, datamodel] = ["data", "datamodel"].map(|own| markup::core_spelling(nest, own));
    let data = format!(r#"<{data} id="{name}"/>"#);
    Some(match chart.children.iter().find(|child| child.core_name() == "datamodel") {
        Some(existing) => markup::add_children(existing, &[data], sources),
        None => {
            markup::add_children(chart, &[format!("<{datamodel}>{data}</{datamodel}>")], sources)
        }
    })
}
