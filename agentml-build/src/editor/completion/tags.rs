//! The names of elements and attributes.

use super::{Completion, CompletionKind};
use crate::editor::markup::{self, Nest, usual_name};
use crate::editor::place::text_at;
use crate::editor::vocabulary::{self, Entry};
use crate::parse::declaration::{AttributeRule, Declaration, Placement};
use crate::parse::namespace::Namespace;
use crate::parse::xml::Attribute;
use crate::source::{Sources, Span};

pub(super) fn roots() -> Vec<Completion> {
    let root = vocabulary::named("agentml", "").into_iter();
    root.map(|entry| Completion::new(CompletionKind::Element, entry.name).about(Some(entry.about)))
        .collect()
}

/// `original` is the text without the stand-in, which is the one that edits apply to.
pub(super) fn elements(
    parent: &Nest<'_>,
    sources: &mut Sources,
    original: &Sources,
) -> Vec<Completion> {
    let Some(entry) = vocabulary::entry(parent) else {
        let own = declaration(&parent.element.name.namespace, parent, sources);
        let rule = own.and_then(|declaration| declaration.rule(parent.element.name.local()));
        let (prefix, children) =
            (parent.element.name.prefix(), rule.into_iter().flat_map(|rule| rule.children));
        return Completion::all(
            CompletionKind::Element,
            children.map(|child| format!("{prefix}:{child}")),
        );
    };
    let of_child = |child: &Entry| {
        let item =
            Completion::new(CompletionKind::Element, markup::core_spelling(parent, child.name));
        with_rust_prefix(item.about(Some(child.about)), child.name, parent, original)
    };
    let mut items: Vec<_> = entry.children().map(of_child).collect();
    let placement = match entry.name {
        "agentml" => Placement::Root,
        "state" | "parallel" => Placement::State,
        _ if entry.holds_executable_content() => Placement::Block,
        _ => return items,
    };
    for (prefix, namespace) in parent.prefixes() {
        let mut names = Vec::new();
        if matches!(namespace, Namespace::Model(_)) && placement == Placement::Block {
            names.push("generate".to_owned());
        }
        if let Some(declaration) = declaration(&namespace, parent, sources) {
            let fits = |name: &&String| {
                declaration.rule(name).is_some_and(|rule| rule.placement.contains(&placement))
            };
            names.extend(declaration.elements.keys().filter(fits).cloned());
        }
        items.extend(Completion::all(
            CompletionKind::Element,
            names.iter().map(|name| format!("{prefix}:{name}")),
        ));
    }
    items
}

/// Those that the element does not have yet. `typed` is the one that is being written.
pub(super) fn attributes(
    nest: &Nest<'_>,
    typed: &Attribute,
    sources: &mut Sources,
    original: &Sources,
) -> Vec<Completion> {
    let name = typed.name.span();
    let needs_value = text_at(Span { start: name.end, end: name.end + 1, ..name }, sources) != "=";
    let kind = CompletionKind::Attribute { needs_value };
    let is_new = |name: &str| markup::attribute(nest.element, name).is_none();
    let Some(entry) = vocabulary::entry(nest) else {
        let rules = extension_attributes(nest, sources).into_iter();
        let names = rules.flat_map(|(name, rule)| {
            let has_twin = rule.event.is_none() && rule.values.is_empty() && name != "location";
            let twin = has_twin.then(|| format!("{name}expr"));
            [name].into_iter().chain(twin)
        });
        return Completion::all(kind, names.filter(|name| is_new(name)));
    };
    let new = entry.attributes().filter(|attribute| is_new(attribute.name));
    new.map(|attribute| {
        let item = Completion::new(kind, attribute.name).about(Some(attribute.about));
        with_rust_prefix(item, attribute.name, nest, original)
    })
    .collect()
}

/// The values that a namespace lists for an attribute of one of its elements.
pub(super) fn extension_values(
    nest: &Nest<'_>,
    attribute: &Attribute,
    sources: &mut Sources,
) -> Option<Vec<Completion>> {
    let name = usual_name(&attribute.name);
    let (_, rule) =
        extension_attributes(nest, sources).into_iter().find(|(own, _)| *own == name)?;
    (!rule.values.is_empty()).then(|| Completion::all(CompletionKind::Choice, rule.values))
}

fn extension_attributes(nest: &Nest<'_>, sources: &mut Sources) -> Vec<(String, AttributeRule)> {
    let name = &nest.element.name;
    let Some(declaration) = declaration(&name.namespace, nest, sources) else { return Vec::new() };
    let own = declaration.rule(name.local()).into_iter().flat_map(|rule| rule.attributes);
    own.chain(declaration.attributes).map(|(name, rule)| (name, rule.unwrap_or_default())).collect()
}

fn declaration(
    namespace: &Namespace,
    nest: &Nest<'_>,
    sources: &mut Sources,
) -> Option<Declaration> {
    let document = sources[nest.element.span.file].canonical.clone();
    Declaration::of(namespace, &document, sources)
}

/// Gives an item whose usual name starts with `rs:` the document's own prefix, and declares that if need be.
fn with_rust_prefix(
    item: Completion,
    usual: &str,
    nest: &Nest<'_>,
    original: &Sources,
) -> Completion {
    let Some(local) = usual.strip_prefix("rs:") else { return item };
    let (prefix, declaration) = nest.rust_prefix(original);
    // In the root's own tag, the stand-in has moved the place of that edit.
    let is_in_root_tag = nest.ancestors.is_empty() && item.kind != CompletionKind::Element;
    Completion {
        label: format!("{prefix}:{local}"),
        also: declaration.filter(|_| !is_in_root_tag),
        ..item
    }
}
