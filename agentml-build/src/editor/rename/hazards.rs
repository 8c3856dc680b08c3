//! The reasons to refuse a rename that compiling its result would not bring out.

use super::{Refusal, as_text};
use crate::diagnostic::Code;
use crate::editor::index::{Member, Occurrence, Sort, Symbol, Usage};
use crate::editor::place::text_at;
use crate::parse::event_names::has_prefix;
use crate::parse::is_id_char;
use crate::parse::syntax::{Either, ElementCall};
use crate::resolve::code::Mentions;
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::{Chart, Purpose};
use crate::source::Span;

/// The events that come with no element in a document to send them, and the beginnings of such.
const RUNTIMES_EVENTS: [&str; 4] = ["done", "error", "action.error", "HTTP.POST"];

/// A place, and what is in the way there.
pub(super) type Hazard = Option<(Span, String)>;

/// Most errors leave a part of the document unread, and the name may stand in that part.
pub(super) fn of_errors(member: &Member) -> Result<(), Refusal> {
    let is_harmless =
        |code| matches!(code, Code::Undeclared | Code::UnknownTarget | Code::UnknownField);
    let error = member.reading.errors.iter().find(|error| !is_harmless(error.code));
    let advice = "correct this error first, since it may hide a use of the name";
    refuse(error.map(|error| (error.span, format!("{advice}: {}", error.message))), member)
}

pub(super) fn of_symbol(member: &Member, symbol: &Symbol) -> Result<(), Refusal> {
    let Some(first) = member.index.all(symbol).next() else { return Ok(()) };
    let (name, noun, charts) = (&symbol.name, symbol.sort.noun(), &member.reading.program.charts);
    let is_declared = member.index.all(symbol).any(|own| own.usage == Usage::Declares);
    let hazard = match symbol.sort {
        Sort::Role | Sort::Chat | Sort::Timer => {
            Some((first.span, format!("a {noun} cannot be renamed")))
        }
        Sort::Variable if name == "_args" => {
            Some((first.span, "`_args` is a name of the language".to_owned()))
        }
        Sort::State | Sort::Variable | Sort::Invocation if !is_declared => {
            Some((first.span, format!("the {noun} `{name}` is not declared")))
        }
        Sort::State => computed_state(member, symbol),
        Sort::Variable => of_variable(member, symbol).or_else(|| written_back(member, symbol)),
        Sort::Event => of_event(first, charts),
        Sort::Function => charts.iter().find_map(|chart| of_mcp_tool(name, chart)),
        Sort::Invocation => None,
    };
    refuse(hazard.or_else(|| as_text::hazard(member, symbol)), member)
}

pub(super) fn of_new_name(member: &Member, symbol: &Symbol, name: &str) -> Result<(), Refusal> {
    let noun = symbol.sort.noun();
    let (is_letter, letters): (fn(char) -> bool, _) = match symbol.sort {
        Sort::Variable => {
            (|letter| unicode_ident::is_xid_continue(letter) || letter == '$', "`_` and `$`")
        }
        _ => (is_id_char, "`_`, `-` and `.`"),
    };
    if !name.chars().all(is_letter)
        || name.chars().next().is_none_or(|first| first.is_numeric() || "-.".contains(first))
    {
        return Err(Refusal(format!(
            "`{name}` is not a valid name: start with a letter, and go on with letters, digits, {letters}"
        )));
    }
    if symbol.sort == Sort::Event
        && let Some(reason) = built_in_meaning(name, &member.reading.program.charts)
    {
        return Err(Refusal(reason));
    }
    if symbol.sort == Sort::Invocation
        && (["parent", "internal"].contains(&name) || name.starts_with("scxml_"))
    {
        return Err(Refusal(format!(
            "as the target of a <send>, `#_{name}` has a meaning of its own"
        )));
    }
    if symbol.sort == Sort::Function {
        refuse(
            member.reading.program.charts.iter().find_map(|chart| of_mcp_tool(name, chart)),
            member,
        )?;
    }
    let mut renamed = symbol.clone();
    name.clone_into(&mut renamed.name);
    let taken = member.index.all(&renamed).min_by_key(|other| other.usage != Usage::Declares);
    let taken = taken.map(|other| (other.span, format!("the {noun} `{name}` is already there")));
    let hidden = || rebound(member, symbol, name).filter(|_| symbol.sort == Sort::Variable);
    refuse(taken.or_else(hidden), member)
}

/// What stored conversations know by a name that has no place for an `rs:was`.
pub(super) fn of_stored(member: &Member, symbol: &Symbol) -> Result<(), Refusal> {
    let charts = &member.reading.program.charts;
    let hazard = symbol.as_variable(charts, &member.reading.sources).and_then(|(chart, id)| {
        let (variable, declared) =
            (&charts[chart].variables[id], charts[chart].document.data.len());
        let reason = format!(
            "a stored conversation may be inside the <foreach> that sets `{}`",
            symbol.name
        );
        (id >= declared && variable.local.is_none()).then_some((variable.span, reason))
    });
    refuse(hazard, member)
}

fn refuse(hazard: Hazard, member: &Member) -> Result<(), Refusal> {
    hazard.map_or(Ok(()), |(span, reason)| Err(Refusal::at(span, reason, &member.reading.sources)))
}

pub(super) fn terms(chart: &Chart) -> impl Iterator<Item = &Term> {
    chart.code.iter().flat_map(|code| code.term.descendants())
}

fn computed_state(member: &Member, symbol: &Symbol) -> Hazard {
    let chart = &member.reading.program.charts[member.index.all(symbol).next()?.chart];
    let is_computed = |term: &&Term| match term.kind {
        Kind::InComputed(_) => true,
        // `In` is passed on or called in some other way.
        Kind::Opaque(_) => text_at(term.span, &member.reading.sources) == "In",
        _ => false,
    };
    let term = terms(chart).find(is_computed)?;
    Some((
        term.span,
        format!("an `In(..)` computes the id of a state, which may be `{}`", symbol.name),
    ))
}

fn of_variable(member: &Member, symbol: &Symbol) -> Hazard {
    let (name, charts) = (&symbol.name, &member.reading.program.charts);
    let (chart, variable) = symbol.as_variable(charts, &member.reading.sources)?;
    let (chart, variable) = (&charts[chart], &charts[chart].variables[variable]);
    if variable.is_script_global && variable.local.is_none() {
        return Some((
            variable.span,
            format!("a script declares `{name}`; make it a <data> to rename it"),
        ));
    }
    if let Some(code) = chart.code.iter().find(|code| code.effects.reaches_globals) {
        return Some((
            code.term.span,
            format!("some code uses the global object, through which it may reach `{name}`"),
        ));
    }
    rebound(member, symbol, name)
}

/// With an empty `<finalize>`, a param's name is also that of the field which the child sends back.
fn written_back(member: &Member, symbol: &Symbol) -> Hazard {
    let mut arguments = member.index.all(symbol).filter(|own| own.usage == Usage::Argument);
    arguments.find_map(|argument| {
        let mut invokes = member.reading.program.charts[argument.chart].document.invokes.iter();
        let invoke = invokes
            .find(|invoke| invoke.params.iter().any(|(name, _)| name.span() == argument.span))?;
        // The parser makes up that element's content, and gives it the element's own place.
        let first = invoke.finalize.first()?.span;
        let reason =
            format!("an empty <finalize> takes back a field that is called `{}`", symbol.name);
        text_at(first, &member.reading.sources).ends_with("finalize").then_some((first, reason))
    })
}

/// Code that uses the variable and also declares `name`. In script code, the compiler does not tell the two apart.
fn rebound(member: &Member, symbol: &Symbol, name: &str) -> Hazard {
    let charts = &member.reading.program.charts;
    let (chart, variable) = symbol.as_variable(charts, &member.reading.sources)?;
    let chart = &charts[chart];
    let mut all = chart.document.expressions.iter().zip(&chart.code);
    all.find_map(|(expression, code)| {
        let is_told_apart = code.needs_script.is_none() && name == symbol.name;
        code.term.variables().find(|own| *own == variable && !is_told_apart)?;
        let binding =
            Mentions::of(expression).bindings.into_iter().find(|binding| binding.text == name)?;
        Some((
            binding.span,
            format!("code that uses `{}` declares a `{name}` of its own", symbol.name),
        ))
    })
}

fn of_event(first: &Occurrence, charts: &[Chart]) -> Hazard {
    let name = &first.symbol.name;
    if let Some(reason) = built_in_meaning(name, charts) {
        return Some((first.span, reason));
    }
    charts.iter().find_map(|Chart { document, .. }| {
        let mut elements = document.element_calls.iter();
        if let Some(element) =
            elements.find(|element| element.events.iter().any(|event| has_prefix(event, name)))
        {
            return Some((element.span, format!("an extension's element sends `{name}`")));
        }
        document.sends.iter().find_map(|send| match send.event {
            Either::Computed(code) => Some((
                document.expressions[code].text.span(),
                format!("a <send> computes the name of its event, which may be `{name}`"),
            )),
            Either::Fixed(_) => None,
        })
    })
}

/// Why an event's name is more than a name, if it is.
fn built_in_meaning(name: &str, charts: &[Chart]) -> Option<String> {
    let is_of_chat = |chart: &Chart| {
        chart.events.find(name).is_some_and(|id| chart.events.all[id].purpose != Purpose::Other)
    };
    let is_related = |own: &&str| has_prefix(name, own) || has_prefix(own, name);
    if RUNTIMES_EVENTS.iter().any(is_related) || charts.iter().any(is_of_chat) {
        return Some(format!("the name `{name}` is the runtime's"));
    }
    let mut transitions = charts.iter().flat_map(|chart| &chart.document.transitions);
    let (role, _) =
        name.rsplit_once('.').filter(|(_, last)| matches!(*last, "message" | "allow"))?;
    transitions.any(|transition| transition.untrusted.is_some()).then(|| {
        format!("by its name, an `rs:untrusted` on `{name}` marks all that `{role}` sends")
    })
}

/// A policy covers an `<mcp:call>` by its tool's name too.
fn of_mcp_tool(name: &str, chart: &Chart) -> Hazard {
    let mut calls =
        chart.document.element_calls.iter().filter(|call| call.function() == "mcp:call");
    let is_computed =
        |call: &ElementCall| call.holes.iter().any(|hole| hole.pointer == "/attributes/name");
    let call =
        calls.find(|call| call.skeleton["attributes"]["name"] == name || is_computed(call))?;
    Some((call.span, format!("an MCP server may know a tool as `{name}`")))
}
