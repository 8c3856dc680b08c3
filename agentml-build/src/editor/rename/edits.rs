//! The text that a rename changes.

use std::collections::BTreeMap;

use crate::editor::index::{Member, Occurrence, Sort, Symbol, Usage};
use crate::editor::markup::{self, Nest};
use crate::editor::place::{Edit, text_at};
use crate::editor::reading;
use crate::parse::xml::Attribute;
use crate::source::{FileId, Sources, Span, Unsaved};

/// With `is_locked`, stored conversations may know the old name.
pub(super) fn of(member: &Member, symbol: &Symbol, name: &str, is_locked: bool) -> Vec<Edit> {
    let sources = &member.reading.sources;
    let mut by_file: BTreeMap<FileId, Vec<&Occurrence>> = BTreeMap::new();
    for occurrence in member.index.all(symbol) {
        by_file.entry(occurrence.span.file).or_default().push(occurrence);
    }
    let mut edits = Vec::new();
    for (file, occurrences) in by_file {
        let root = markup::root(file, sources);
        for occurrence in &occurrences {
            let nest = root.as_ref().map(|root| Nest::at(root, occurrence.span.start));
            if let Some(nest) = &nest
                && let Some(list) = markup::attribute(nest.element, "namelist")
                && list.value.span().contains(occurrence.span)
            {
                edits.extend(spell_out(nest, list, &occurrences, name, sources));
                continue;
            }
            edits.push(Edit::new(occurrence.span, replacement(occurrence, name), sources));
            let is_stored = is_locked
                && occurrence.usage == Usage::Declares
                && matches!(symbol.sort, Sort::State | Sort::Variable);
            let can_say_so = |nest: &Nest<'_>| {
                matches!(nest.element.core_name(), "state" | "parallel" | "final" | "data")
            };
            if let Some(nest) = nest.filter(|nest| is_stored && can_say_so(nest)) {
                edits.extend(nest.add_to_list("was", &symbol.name, Some(name), sources));
            }
        }
    }
    edits
}

fn replacement(occurrence: &Occurrence, name: &str) -> String {
    match occurrence.usage {
        Usage::Shorthand => format!("{}: {name}", occurrence.symbol.name),
        _ => name.to_owned(),
    }
}

/// A word of a `namelist` names both a variable and an argument, and only one of them is renamed. So the list becomes
/// `<param>`s. All of it does, which keeps the arguments in order, and an `<invoke>` of a chart may not have both.
fn spell_out(
    nest: &Nest<'_>,
    list: &Attribute,
    occurrences: &[&Occurrence],
    name: &str,
    sources: &Sources,
) -> [Edit; 2] {
    // An empty <finalize> writes back only to a `location`.
    let has_finalize = nest.element.children.iter().any(|child| child.core_name() == "finalize");
    let (tag, source) =
        (markup::core_spelling(nest, "param"), if has_finalize { "location" } else { "expr" });
    let renamed = |word: Span, is_argument: bool| {
        let mut text = text_at(word, sources).to_owned();
        let inside = occurrences
            .iter()
            .filter(|own| word.contains(own.span) && (own.usage == Usage::Argument) == is_argument);
        let inside: BTreeMap<_, _> = inside.map(|own| (own.span, replacement(own, name))).collect();
        for (span, new) in inside.iter().rev() {
            text.replace_range(span.start - word.start..span.end - word.start, new);
        }
        text.replace('"', "&quot;")
    };
    let param = |word: Span| {
        format!(r#"<{tag} name="{}" {source}="{}"/>"#, renamed(word, true), renamed(word, false))
    };
    let params: Vec<_> = list.value.words().iter().map(|word| param(word.span())).collect();

    let Span { file, start, .. } = list.name.span();
    let whole = sources[file].text[..start].trim_end().len()..list.value.span().end + 1;
    [
        Edit::new(Span::new(file, whole), "", sources),
        markup::add_children(nest.element, &params, sources),
    ]
}

/// The files after `edits`, which are in order, unless two of those overlap.
pub(super) fn applied(edits: &[Edit], unsaved: &Unsaved) -> Option<Unsaved> {
    let (mut sources, mut edited) = (Sources::with_unsaved(unsaved.clone()), unsaved.clone());
    for edits in edits.chunk_by(|one, next| one.at.file == next.at.file) {
        let file = reading::open(&edits[0].at.file, &mut sources)?;
        let (old, mut new, mut copied) = (&sources[file].text, String::new(), 0);
        for Edit { at, text } in edits {
            new.extend([old.get(copied..at.start.offset(file, &sources))?, text]);
            copied = at.end.offset(file, &sources);
        }
        edited.insert(sources[file].canonical.clone(), (new + &old[copied..]).into());
    }
    Some(edited)
}
