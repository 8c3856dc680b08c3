//! Variables, members and strings in expressions.
//!
//! What is being typed seldom parses. So it is cut down to the value whose members are wanted, and the compiler
//! gives the type of that.

use std::path::Path;

use super::{Completion, CompletionKind, Offer, names, trailing};
use crate::analysis::Analysis;
use crate::analysis::types::{Inference, Sort, Type, methods};
use crate::editor::fields::{Code, Field, summary};
use crate::editor::reading::Reading;
use crate::parse::syntax::{Document, Form};
use crate::resolve::code::term::Kind;
use crate::resolve::code::{EVENT_FIELDS, SYSTEM_VARIABLES, Variable, builtins};
use crate::source::{Sources, Span, Text};

/// The functions that this project adds to ECMAScript's.
const FUNCTIONS: [(&str, &str); 4] = [
    ("In", "Whether the state with this id is active."),
    ("Public", "A part of a private value that you vouch is safe to show."),
    ("Same", "Whether two values are the same, member by member."),
    ("Untainted", "Whether the chat has seen no text that a third party wrote."),
];

/// What the code before the cursor asks for. A span is that of the value which it is about.
enum Wanted {
    Name,
    Member(Span),
    State,
    EqualString(Span),
    Nothing,
}

pub(super) fn offer(sources: Sources, document: &Path, cursor: Span) -> Option<Offer> {
    let mut found = None;
    let mut reading =
        Reading::adjusted(sources, document, |documents| found = cut_down(documents, cursor))?;
    let (code, length, wanted) = found.filter(|_| !reading.program.charts.is_empty())?;
    let analysis = &Analysis::of(&mut reading.program);
    let chart = &analysis.charts[code.chart];
    let term_at = |span| code.term(analysis).descendants().filter(|term| term.span == span).last();
    let items = match wanted {
        Wanted::Name => visible_names(code, analysis),
        Wanted::State => names::states(chart),
        Wanted::Member(object) => match term_at(object)? {
            term if matches!(term.kind, Kind::Event) => {
                Completion::all(CompletionKind::Field, EVENT_FIELDS)
            }
            term => members(&code.type_of(term, analysis)),
        },
        Wanted::EqualString(other) => match term_at(other)? {
            term if matches!(term.kind, Kind::EventName) => names::events(chart, analysis.charts),
            term => {
                let value = code.type_of(term, analysis);
                Completion::all(
                    CompletionKind::Choice,
                    value.values()?.iter().filter_map(|value| value.as_str()),
                )
            }
        },
        Wanted::Nothing => return None,
    };
    Some((length, items))
}

/// Finds the expression at the cursor, how many bytes of a word are typed there, and what is wanted.
fn cut_down(documents: &mut [Document], cursor: Span) -> Option<(Code, usize, Wanted)> {
    let (code, text) = documents.iter_mut().enumerate().find_map(|(chart, document)| {
        let mut all = document.expressions.iter_mut().enumerate();
        let (expression, found) = all.find(|(_, expression)| {
            !matches!(expression.form, Form::Constant(_)) && expression.text.span().contains(cursor)
        })?;
        Some((Code { chart, expression }, &mut found.text))
    })?;
    let whole = text.clone();
    let before = whole.at(whole.span().start..cursor.start);
    let mut keep = |up_to| {
        let value = last_operand(up_to);
        *text = with_callbacks(&whole, up_to, value);
        whole.part(value).span()
    };
    if let Some(&(quote, '\'' | '"' | '`')) = still_open(before).last() {
        let (lead, typed) = (before[..quote].trim_end(), &before[quote + 1..]);
        let wanted = match lead {
            _ if lead.ends_with("In(") => Wanted::State,
            _ if lead.ends_with("==") || lead.ends_with("!=") => {
                Wanted::EqualString(keep(lead.trim_end_matches(['=', '!']).trim_end()))
            }
            _ => Wanted::Nothing,
        };
        return Some((code, typed.len(), wanted));
    }
    let typed = trailing(before, is_name_letter);
    let lead = &before[..before.len() - typed.len()];
    let wanted = match lead.strip_suffix('.').filter(|_| !lead.ends_with("...")) {
        Some(object) => Wanted::Member(keep(object.strip_suffix('?').unwrap_or(object).trim_end())),
        None => Wanted::Name,
    };
    Some((code, typed.len(), wanted))
}

fn is_name_letter(letter: char) -> bool {
    unicode_ident::is_xid_continue(letter) || letter == '$'
}

/// The run of names, members and calls that `code` ends with.
fn last_operand(code: &str) -> &str {
    let mut depth = 0_usize;
    for (at, letter) in code.char_indices().rev() {
        match letter {
            ')' | ']' => depth += 1,
            '(' | '[' if depth > 0 => depth -= 1,
            '?' if code[at..].starts_with("?.") => {}
            _ if depth > 0 || letter == '.' || is_name_letter(letter) => {}
            _ => return code[at + letter.len_utf8()..].trim_start_matches('.'),
        }
    }
    code
}

/// `value` alone. If it may be a callback's parameter, then all the code `up_to` its end, with its brackets closed.
fn with_callbacks(whole: &Text, up_to: &str, value: &str) -> Text {
    let open = still_open(up_to);
    if !open.first().is_some_and(|&(at, _)| up_to[at..].contains("=>")) {
        return whole.part(value);
    }
    let mut text = whole.part(up_to);
    let end = text.span().end;
    text.push(&open.iter().rev().map(|(_, closer)| closer).collect::<String>(), end..end);
    text
}

/// The place of each bracket and quote that is open at the end of `code`, with what would close it.
fn still_open(code: &str) -> Vec<(usize, char)> {
    let (mut open, mut letters) = (Vec::new(), code.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (open.last().map(|&(_, closer)| closer), letter) {
            (Some(closer), _) if closer == letter => _ = open.pop(),
            (Some('\'' | '"' | '`'), '\\') => _ = letters.next(),
            (Some('`'), '{') if code[..at].ends_with('$') => open.push((at, '}')),
            (Some('\'' | '"' | '`'), _) => {}
            (_, '/') if code[at..].starts_with("//") => _ = letters.find(|&(_, next)| next == '\n'),
            (_, '\'' | '"' | '`') => open.push((at, letter)),
            (_, '(') => open.push((at, ')')),
            (_, '[') => open.push((at, ']')),
            (_, '{') => open.push((at, '}')),
            _ => {}
        }
    }
    open
}

fn visible_names(code: Code, analysis: &Analysis<'_>) -> Vec<Completion> {
    let (chart, types) = (&analysis.charts[code.chart], Inference::of(code.chart, analysis));
    let expression = &chart.document.expressions[code.expression];
    let is_visible = |variable: &Variable| {
        variable.local.is_none_or(|local| {
            expression.tool == Some(local.tool) && local.location <= code.expression
        })
    };
    let mut variables: Vec<_> =
        chart.variables.iter().enumerate().filter(|(_, variable)| is_visible(variable)).collect();
    variables.sort_by_key(|(_, variable)| variable.local.is_none());
    let of_variable = |(id, variable): (usize, &Variable)| {
        let about = chart.document.data.get(id).and_then(|data| data.description.as_deref());
        let item = Completion::new(CompletionKind::Variable, &variable.name);
        item.detail(summary(&types.of_variable(id))).about(about)
    };
    let mut items: Vec<_> = variables.into_iter().map(of_variable).collect();
    if !matches!(expression.form, Form::Location) {
        let arguments = matches!(expression.form, Form::Formula).then_some("_args");
        items.extend(Completion::all(
            CompletionKind::Variable,
            arguments.into_iter().chain(SYSTEM_VARIABLES),
        ));
        items.extend(FUNCTIONS.map(|(name, about)| {
            Completion::new(CompletionKind::Function, name).about(Some(about))
        }));
    }
    items
}

/// Its fields, and the methods that need no script tier.
fn members(value: &Type<'_>) -> Vec<Completion> {
    let mut items: Vec<_> = Field::all(value).iter().map(Completion::from).collect();
    let is_native =
        |name: &&str| builtins::method(name, 0).or(builtins::iterating_method(name, 0)).is_some();
    for sort in value.present().map(|case| case.sort).filter(|sort| *sort != Sort::Object) {
        let has_length = matches!(sort, Sort::String | Sort::Array);
        items.extend(has_length.then(|| Completion::new(CompletionKind::Field, "length")));
        items
            .extend(Completion::all(CompletionKind::Function, methods::of(sort).filter(is_native)));
    }
    // Any other key needs brackets, and a dot has been typed.
    items.retain(|item| item.label.chars().all(is_name_letter));
    items
}

impl From<&Field<'_>> for Completion {
    fn from(field: &Field<'_>) -> Self {
        Self::new(CompletionKind::Field, field.key)
            .detail(summary(&field.value))
            .about(field.description())
    }
}
