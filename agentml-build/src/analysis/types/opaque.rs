//! Two forms of script-tier code, which a term does not spell out: they are told by the text between its parts.

use crate::resolve::code::term::{Kind, Term};
use crate::source::Text;

/// The value and the name in `value.name(..)`, whichever tier runs it. `text` is that of the whole expression.
pub(crate) fn method_call<'a>(term: &'a Term, text: &'a Text) -> Option<(&'a Term, &'a str)> {
    match &term.kind {
        Kind::Method { builtin, this, .. } => Some((this, builtin.name)),
        _ if let Some(array) = term.pushed_to() => Some((array, "push")),
        Kind::Opaque(parts) => {
            let this = parts.first()?;
            if !text.at(term.span.start..this.span.start).chars().all(is_filler) {
                return None;
            }
            let end = parts.get(1).map_or(term.span.end, |argument| argument.span.start);
            let after = text.at(this.span.end..end).trim_start();
            let (name, _) =
                after.strip_prefix("?.").or(after.strip_prefix('.'))?.split_once('(')?;
            let name = name.trim();
            name.chars().all(unicode_ident::is_xid_continue).then_some((this, name))
        }
        _ => None,
    }
}

/// The operator, such as `=`, `+=` or `++`, if `term` is an assignment.
pub(crate) fn assignment(term: &Term, text: &Text) -> Option<String> {
    let Kind::Opaque(parts) = &term.kind else { return None };
    parts.first()?;
    let starts = std::iter::once(term.span.start).chain(parts.iter().map(|part| part.span.end));
    let ends = parts.iter().map(|part| part.span.start).chain([term.span.end]);
    let between = starts.zip(ends).flat_map(|(start, end)| text.at(start..end).chars());
    let is_location =
        |letter: char| unicode_ident::is_xid_continue(letter) || "$.[]".contains(letter);
    let operator: String =
        between.filter(|&letter| !is_filler(letter) && !is_location(letter)).collect();
    let is_assignment = match operator.strip_suffix('=') {
        Some(combined) => combined.chars().all(|letter| "+-*/%&|^?<>".contains(letter)),
        None => matches!(operator.as_str(), "++" | "--"),
    };
    is_assignment.then_some(operator)
}

fn is_filler(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '(' | ')')
}
