//! Finding one's way among a file's elements, and small edits to them.

use super::place::{Edit, point};
use crate::diagnostic::Report;
use crate::parse::is_chart;
use crate::parse::namespace::{Namespace, RUST_URI};
use crate::parse::xml::{self, Attribute, Element, Name};
use crate::source::{FileId, Sources, Span};

/// The root element of a file that is a chart, even a half-typed one.
pub(super) fn root(file: FileId, sources: &Sources) -> Option<Element> {
    xml::parse_half_typed(&sources[file].text, file, &mut Report::new(false)).filter(is_chart)
}

/// A name as the manual writes it, with `rs:` whatever the document's own prefix is.
pub(super) fn usual_name(name: &Name) -> String {
    match name.namespace {
        Namespace::Core => name.local().to_owned(),
        Namespace::Rust => format!("rs:{}", name.local()),
        _ => name.written.to_string(),
    }
}

pub(super) fn attribute<'e>(element: &'e Element, name: &str) -> Option<&'e Attribute> {
    element.attributes.iter().find(|attribute| usual_name(&attribute.name) == name)
}

/// An element, and those around it.
pub(super) struct Nest<'e> {
    pub(super) element: &'e Element,
    /// From the root inwards.
    pub(super) ancestors: Vec<&'e Element>,
}

impl<'e> Nest<'e> {
    /// The innermost element at `offset`, or else the root.
    pub(super) fn at(root: &'e Element, offset: usize) -> Self {
        let mut nest = Self { element: root, ancestors: Vec::new() };
        let holds = |child: &&Element| child.span.range().contains(&offset);
        while let Some(child) = nest.element.children.iter().find(holds) {
            nest.ancestors.push(std::mem::replace(&mut nest.element, child));
        }
        nest
    }

    pub(super) fn parent(&self) -> Option<Self> {
        let (element, ancestors) = self.ancestors.split_last()?;
        Some(Self { element, ancestors: ancestors.to_vec() })
    }

    pub(super) fn root(&self) -> &'e Element {
        self.ancestors.first().unwrap_or(&self.element)
    }

    pub(super) fn outwards(&self) -> impl Iterator<Item = &'e Element> {
        std::iter::once(self.element).chain(self.ancestors.iter().rev().copied())
    }

    pub(super) fn attribute_named_at(&self, cursor: Span) -> Option<&'e Attribute> {
        self.element.attributes.iter().find(|attribute| attribute.name.span().contains(cursor))
    }

    pub(super) fn attribute_with_value_at(&self, cursor: Span) -> Option<&'e Attribute> {
        self.element.attributes.iter().find(|attribute| attribute.value.span().contains(cursor))
    }

    /// The prefixes that are bound here, from the innermost.
    pub(super) fn prefixes(&self) -> impl Iterator<Item = (&'e str, Namespace)> {
        let attributes = self.outwards().flat_map(|element| &element.attributes);
        attributes.filter_map(|Attribute { name, value }| {
            let namespace = Namespace::of_uri(value.as_str());
            xml::binds(name.prefix(), &namespace).then(|| (name.local(), namespace))
        })
    }

    /// The prefix of this project's namespace, with the edit that declares it if the document has not.
    pub(super) fn rust_prefix(&self, sources: &Sources) -> (&'e str, Option<Edit>) {
        if let Some((prefix, _)) = self.prefixes().find(|(_, own)| *own == Namespace::Rust) {
            return (prefix, None);
        }
        let is_taken = self.prefixes().any(|(prefix, _)| prefix == "rs");
        let prefix = if is_taken { "agentml-rs" } else { "rs" };
        (prefix, Some(add_attribute(self.root(), &format!("xmlns:{prefix}"), RUST_URI, sources)))
    }

    /// Adds `word` to the list in the attribute `rs:{name}`, and takes `without` out of it.
    pub(super) fn add_to_list(
        &self,
        name: &str,
        word: &str,
        without: Option<&str>,
        sources: &Sources,
    ) -> Vec<Edit> {
        if let Some(Attribute { value, .. }) = attribute(self.element, &format!("rs:{name}")) {
            let kept = value.as_str().split_whitespace().filter(|own| Some(*own) != without);
            let words: Vec<_> = kept.chain([word]).collect();
            return vec![Edit::new(value.span(), words.join(" "), sources)];
        }
        let (prefix, declaration) = self.rust_prefix(sources);
        let added = add_attribute(self.element, &format!("{prefix}:{name}"), word, sources);
        declaration.into_iter().chain([added]).collect()
    }
}

/// Puts an attribute after the element's last one.
pub(super) fn add_attribute(element: &Element, name: &str, value: &str, sources: &Sources) -> Edit {
    let after_quote = |last: &Attribute| last.value.span().end + 1;
    let end = element.attributes.last().map_or(element.name.span().end, after_quote);
    Edit::new(point(element.span.file, end), format!(r#" {name}="{value}""#), sources)
}

/// Puts elements before the first child of `parent`, laid out as their neighbours are.
pub(super) fn add_children(parent: &Element, children: &[String], sources: &Sources) -> Edit {
    let (file, end) = (parent.span.file, parent.tag_end);
    let text = &sources[file].text;
    let new_line = |element: &Element| {
        let before = &text[..element.span.start];
        before.rfind('\n').map(|at| &before[at..]).filter(|margin| margin.trim().is_empty())
    };
    let is_empty_tag = text[..end].ends_with("/>");
    let margin = match (parent.children.first(), new_line(parent)) {
        (Some(first), _) => new_line(first).unwrap_or_default().to_owned(),
        (None, Some(own)) => format!("{own}  "),
        (None, None) => String::new(),
    };
    let added: String = children.iter().flat_map(|child| [&margin, child]).cloned().collect();
    if !is_empty_tag {
        return Edit::new(point(file, end), added, sources);
    }
    let closed =
        format!(">{added}{}</{}>", new_line(parent).unwrap_or_default(), parent.name.written);
    Edit::new(Span::new(file, end - "/>".len()..end), closed, sources)
}

/// How the document of `nest` spells one of SCXML's elements, which is with a prefix if its root has one.
pub(super) fn core_spelling(nest: &Nest<'_>, name: &str) -> String {
    let chart = nest.outwards().find(|element| is_chart(element));
    match chart.map_or("", |chart| chart.name.prefix()) {
        "" => name.to_owned(),
        prefix => format!("{prefix}:{name}"),
    }
}
