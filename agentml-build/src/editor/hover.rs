//! What the compiler knows of the thing under the cursor, as Markdown.

use super::fields::{Code, Field, summary};
use super::index::{Index, Occurrence, Sort};
use super::markup::{self, Nest};
use super::place::Location;
use super::reading::Reading;
use super::vocabulary::{self, Value};
use crate::analysis::Analysis;
use crate::analysis::types::{Inference, Type};
use crate::analysis::values::Place;
use crate::diagnostic::explain;
use crate::parse::syntax::{Kind, ROOT};
use crate::resolve::code::term;
use crate::resolve::schema::SchemaId;
use crate::resolve::{Chart, Target};
use crate::source::{Sources, Span, one_line};

pub(super) fn hover(reading: &mut Reading, cursor: Span) -> Option<(Location, String)> {
    let (span, paragraphs) =
        of_markup(cursor, &reading.sources).or_else(|| of_meaning(reading, cursor))?;
    let paragraphs: Vec<_> = paragraphs.into_iter().filter(|text| !text.is_empty()).collect();
    Some((Location::of(span, &reading.sources), paragraphs.join("\n\n")))
}

/// Any of them may be empty.
type Paragraphs = Vec<String>;

fn of_markup(cursor: Span, sources: &Sources) -> Option<(Span, Paragraphs)> {
    let root = markup::root(cursor.file, sources)?;
    let nest = Nest::at(&root, cursor.start);
    let (entry, name) = (vocabulary::entry(&nest)?, &nest.element.name);
    if name.span().contains(cursor) {
        return Some((name.span(), vec![format!("`<{}>`", name.written), entry.about.to_owned()]));
    }
    if let Some(attribute) = nest.attribute_named_at(cursor) {
        let (name, about) = (&attribute.name, entry.attribute(&attribute.name)?.about);
        return Some((name.span(), vec![format!("`{}`", name.written), about.to_owned()]));
    }
    let attribute = nest.attribute_with_value_at(cursor)?;
    let is_codes = entry.attribute(&attribute.name)?.value == Value::Codes;
    let code = attribute
        .value
        .words()
        .into_iter()
        .find(|word| is_codes && word.span().contains(cursor))?;
    Some((code.span(), vec![explain(code.as_str())?.to_owned()]))
}

fn of_meaning(reading: &mut Reading, cursor: Span) -> Option<(Span, Paragraphs)> {
    let index = Index::of(reading);
    let occurrence = index.at(cursor);
    if occurrence.is_none() {
        Code::at(cursor, &reading.program.charts)?;
    }
    let (analysis, sources) = (&Analysis::of(&mut reading.program), &reading.sources);
    if let Some(occurrence) = occurrence {
        return Some((occurrence.span, of_symbol(occurrence, analysis, sources)?));
    }
    if let Some((span, field)) = Field::at(cursor, analysis, sources) {
        let description = field.description().unwrap_or_default().to_owned();
        return Some((
            span,
            vec![
                typed("field", field.key, &field.value),
                description,
                listed("Fields", &field.value),
            ],
        ));
    }
    let code = Code::at(cursor, analysis.charts)?;
    code.term(analysis).descendants().filter(|term| term.span.contains(cursor)).find_map(|term| {
        let name = match term.kind {
            term::Kind::Payload => "_event.data",
            term::Kind::Args => "_args",
            _ => return None,
        };
        let value = code.type_of(term, analysis);
        Some((term.span, vec![typed("value", name, &value), listed("Fields", &value)]))
    })
}

fn of_symbol(
    occurrence: &Occurrence,
    analysis: &Analysis<'_>,
    sources: &Sources,
) -> Option<Paragraphs> {
    let (chart, name) = (&analysis.charts[occurrence.chart], occurrence.symbol.name.as_str());
    match occurrence.symbol.sort {
        Sort::State => of_state(name, chart),
        Sort::Variable => of_variable(occurrence, analysis, sources),
        Sort::Event => Some(of_event(name, chart, analysis)),
        Sort::Function => Some(of_function(name, analysis)),
        Sort::Role => {
            let events = chart.events.all.iter();
            let sent = events
                .filter(|event| event.role.as_ref().is_some_and(|role| role.as_str() == name));
            Some(vec![
                format!("role `{name}`"),
                named("Sends", sent.map(|event| event.name.as_str())),
            ])
        }
        sort @ (Sort::Invocation | Sort::Timer | Sort::Chat) => {
            Some(vec![format!("{} `{name}`", sort.noun())])
        }
    }
}

fn of_state(name: &str, chart: &Chart) -> Option<Paragraphs> {
    let (Target::State(id), _) = *chart.states.by_id.get(name)? else {
        return Some(vec![format!("history state `{name}`")]);
    };
    let (document, state) = (&chart.document, &chart.document.states[id]);
    let kind = match state.kind {
        Kind::Atomic | Kind::Compound => "state",
        Kind::Parallel => "parallel state",
        Kind::Final => "final state",
    };
    let parent = Some(state.parent).filter(|parent| *parent != ROOT);
    let place = parent.map(|parent| format!(", in `{}`", chart.states.ids[parent]));
    let transitions = state.transitions.iter().map(|&transition| &document.transitions[transition]);
    let events = transitions
        .filter(|transition| transition.tool.is_none())
        .flat_map(|transition| &transition.events);
    let tools = document.tools.iter().filter(|tool| tool.state == id);
    Some(vec![
        format!("{kind} `{name}`{}", place.unwrap_or_default()),
        state.description.clone().unwrap_or_default(),
        named("Takes", events.map(|event| event.as_str())),
        named("Offers", tools.map(|tool| tool.name.as_str())),
    ])
}

fn of_variable(
    occurrence: &Occurrence,
    analysis: &Analysis<'_>,
    sources: &Sources,
) -> Option<Paragraphs> {
    let (id, position) = occurrence.symbol.as_variable(analysis.charts, sources)?;
    let chart = &analysis.charts[id];
    let (variable, data) = (&chart.variables[position], chart.document.data.get(position));
    let value = Inference::of(id, analysis).of_variable(position);
    let privacy = match (
        data.is_some_and(|data| data.private),
        analysis.private.reaches(Place::Variable(id, position)),
    ) {
        (true, _) => "It is private.",
        (false, true) => "It is private, because a private value can reach it.",
        (false, false) => "",
    };
    Some(vec![
        typed("variable", &variable.name, &value),
        data.and_then(|data| data.description.clone()).unwrap_or_default(),
        privacy.to_owned(),
        listed("Fields", &value),
    ])
}

fn of_event(name: &str, chart: &Chart, analysis: &Analysis<'_>) -> Paragraphs {
    let Some(event) = chart.events.find(name).map(|id| &chart.events.all[id]) else {
        return vec![format!("event `{name}`")];
    };
    let sender = event.role.as_ref().map(|role| format!(", from `{role}`"));
    let schemas = || event.schemas.iter().map(|(schema, _)| &analysis.schemas[*schema]);
    let description =
        event.description.as_deref().or_else(|| schemas().find_map(|schema| schema.description()));
    vec![
        format!("event `{name}`{}", sender.unwrap_or_default()),
        description.unwrap_or_default().to_owned(),
        listed("Payload", &Type::union(schemas().map(|schema| Type::fitting(&schema.json)))),
    ]
}

fn of_function(name: &str, analysis: &Analysis<'_>) -> Paragraphs {
    let charts = || analysis.charts.iter();
    let mut tools = charts().flat_map(|chart| chart.document.tools.iter().zip(&chart.chats.tools));
    let Some((tool, resolved)) = tools.find(|(tool, _)| tool.name.as_str() == name) else {
        let mut described = charts().flat_map(|chart| &chart.document.described);
        let description =
            described.find(|(own, _)| own.as_str() == name).and_then(|(_, text)| text.clone());
        return vec![format!("host function `{name}`"), description.unwrap_or_default()];
    };
    let of_schema = |id: SchemaId| Type::fitting(&analysis.schemas[id].json);
    let description =
        tool.description.as_deref().or(analysis.schemas[resolved.bound].description());
    vec![
        format!("tool `{name}`"),
        description.unwrap_or_default().to_owned(),
        listed("Arguments", &of_schema(resolved.bound)),
        resolved.callees[0]
            .result
            .map(|result| listed("Result", &of_schema(result)))
            .unwrap_or_default(),
    ]
}

fn typed(noun: &str, name: &str, value: &Type<'_>) -> String {
    match summary(value) {
        unknown if unknown.is_empty() => format!("{noun} `{name}`"),
        known => format!("{noun} `{name}`: {known}"),
    }
}

fn listed(title: &str, object: &Type<'_>) -> String {
    let line = |field: &Field<'_>| {
        let description = field.description().map(|text| format!(" — {}", one_line(text)));
        format!("\n{}{}", typed("-", field.key, &field.value), description.unwrap_or_default())
    };
    let lines: String = Field::all(object).iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("{title}:{lines}") }
}

fn named<'a>(verb: &str, names: impl Iterator<Item = &'a str>) -> String {
    let names: indexmap::IndexSet<_> = names.collect();
    if names.is_empty() {
        String::new()
    } else {
        format!("{verb} `{}`.", Vec::from_iter(names).join("`, `"))
    }
}
