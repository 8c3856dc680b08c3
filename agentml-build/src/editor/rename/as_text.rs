//! Code that meets a name as text, which a rename cannot follow.

use super::hazards::{Hazard, terms};
use crate::editor::index::{COMPOUNDS, Member, Sort, Symbol};
use crate::parse::event_names::has_prefix;
use crate::parse::syntax::{Either, Kind as StateKind, Site};
use crate::resolve::code::Mentions;
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::{Chart, named};
use crate::source::Span;

pub(super) fn hazard(member: &Member, symbol: &Symbol) -> Hazard {
    let charts = || member.reading.program.charts.iter();
    let events: Vec<_> = charts().flat_map(|chart| events_named_after(symbol, chart)).collect();
    in_a_string(member, symbol)
        .or_else(|| charts().find_map(|chart| in_an_events_name(chart, &events, symbol)))
        .or_else(|| charts().find_map(|chart| in_an_approval(chart, symbol)))
}

fn events_named_after(symbol: &Symbol, chart: &Chart) -> Vec<String> {
    let (name, document) = (&symbol.name, &chart.document);
    let state =
        chart.states.ids.iter().position(|id| id == name).filter(|_| symbol.sort == Sort::State);
    let has_events = |sort: Sort| match (sort, state) {
        (Sort::State, Some(state)) => {
            matches!(document.states[state].kind, StateKind::Compound | StateKind::Parallel)
        }
        // An `<invoke>` with no id goes by that of its state.
        (Sort::Invocation, Some(state)) => {
            document.invokes.iter().any(|own| own.state == state && own.id.is_none())
        }
        (Sort::State, None) => false,
        _ => sort == symbol.sort,
    };
    let starts = COMPOUNDS.iter().filter(|(_, sort)| has_events(*sort)).map(|(start, _)| *start);
    starts
        .chain((symbol.sort == Sort::Event).then_some(""))
        .map(|start| format!("{start}{name}"))
        .collect()
}

/// Code that can meet one of these events, and does more with its name than compare it with a string.
fn in_an_events_name(chart: &Chart, events: &[String], symbol: &Symbol) -> Hazard {
    let can_meet = |site: Site| match site {
        Site::Transition(id) if !chart.document.transitions[id].events.is_empty() => {
            let mut taken =
                chart.document.transitions[id].events.iter().map(|own| named(own.as_str()));
            taken.any(|own| {
                events
                    .iter()
                    .any(|event| own.is_empty() || has_prefix(event, own) || has_prefix(own, event))
            })
        }
        _ => !events.is_empty(),
    };
    let is_name = |term: &Term| matches!(term.kind, Kind::Event | Kind::EventName);
    let is_text = |term: &Term| matches!(term.kind, Kind::Text(_));
    let is_harmless = |parent: &Term| match &parent.kind {
        Kind::Binary("==" | "===" | "!=" | "!==", left, right) => is_text(left) || is_text(right),
        _ => parent
            .as_member()
            .is_some_and(|(object, key)| matches!(object.kind, Kind::Event) && key != "name"),
    };
    let mut all =
        chart.document.expressions.iter().zip(&chart.code).filter(|(own, _)| can_meet(own.site));
    let (_, code) = all.find(|(_, code)| {
        let mut parents =
            code.term.descendants().filter(|term| term.children().into_iter().any(is_name));
        is_name(&code.term) || !parents.all(is_harmless)
    })?;
    Some((
        code.term.span,
        format!(
            "some code reads the name of an event as text, and that may hold `{}`",
            symbol.name
        ),
    ))
}

/// An approval's event has the name of its tool.
fn in_an_approval(chart: &Chart, symbol: &Symbol) -> Hazard {
    let has_approvals = chart.document.tools.iter().any(|tool| !tool.approvals.is_empty());
    let mut reads =
        terms(chart).filter(|term| term.as_member().is_some_and(|(_, key)| key == "tool"));
    let read = reads.next().filter(|_| has_approvals && symbol.sort == Sort::Function)?;
    Some((
        read.span,
        format!("some code reads an approval's `tool`, which may be `{}`", symbol.name),
    ))
}

/// A string that spells the name, or a part of an event's name, in a chart whose code looks at such names.
fn in_a_string(member: &Member, symbol: &Symbol) -> Hazard {
    let name = symbol.name.as_str();
    let spells = |text: &str| match symbol.sort {
        Sort::Variable => false,
        Sort::Event => {
            format!(".{name}.").contains(&format!(".{}.", text.trim_matches('.')))
                || has_prefix(text, name)
        }
        Sort::Invocation if text.trim_start_matches("#_") == name => true,
        _ => text != name && format!(".{text}.").contains(&format!(".{name}.")),
    };
    let looks = |chart: &&Chart| {
        let has_computed_target = chart
            .document
            .sends
            .iter()
            .any(|send| matches!(send.target, Some(Either::Computed(_))));
        has_computed_target
            || terms(chart).any(|term| matches!(term.kind, Kind::Event | Kind::EventName))
    };
    let expressions = member
        .reading
        .program
        .charts
        .iter()
        .filter(looks)
        .flat_map(|chart| &chart.document.expressions);
    let is_followed = |span: Span| member.index.events.iter().any(|(_, event, _)| *event == span);
    let mut strings = expressions.flat_map(|expression| Mentions::of(expression).strings);
    let string = strings.find(|string| spells(&string.text) && !is_followed(string.span))?;
    Some((
        string.span,
        format!("the string `{}` may stand for `{name}`, and would not be changed", string.text),
    ))
}
