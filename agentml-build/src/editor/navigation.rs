//! From a use to its declaration, and back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::fields::{Code, Field};
use super::index::{self, Index, Member, Occurrence, Sort, Usage};
use super::markup::{self, Nest};
use super::place::{Location, Position};
use super::reading::Reading;
use crate::analysis::Analysis;
use crate::parse::syntax::Service;
use crate::resolve::Chart;
use crate::resolve::schema::{SchemaId, walk};
use crate::source::{Span, Text, Unsaved, identity};

pub(super) fn definitions(reading: &mut Reading, cursor: Span) -> Vec<Location> {
    let index = Index::of(reading);
    let spans = match index.at(cursor) {
        Some(occurrence) => declarations(occurrence, &index, reading),
        None => Vec::from_iter(schema(reading, cursor).or_else(|| field(reading, cursor))),
    };
    if spans.is_empty() {
        return Vec::from_iter(named_file(reading, cursor).map(Location::start_of));
    }
    let spans = BTreeSet::from_iter(spans).into_iter();
    spans.map(|span| Location::of(span, &reading.sources)).collect()
}

pub(super) fn references(
    unsaved: &Unsaved,
    document: &Path,
    at: Position,
    with_declarations: bool,
    others: &[PathBuf],
) -> Option<Vec<Location>> {
    let mut first = Member::read(unsaved, document)?;
    let cursor = first.reading.cursor(document, at)?;
    let symbol = first.index.at(cursor)?.symbol.clone();
    // Each transition on an event declares it as much as any other, and so uses it too.
    let is_wanted = |occurrence: &&Occurrence| {
        with_declarations
            || matches!(symbol.sort, Sort::Event | Sort::Role)
            || !matches!(occurrence.usage, Usage::Declares | Usage::Describes)
    };
    let mut found = BTreeSet::new();
    for Member { reading, index, .. } in index::family(first, &symbol, unsaved, others) {
        let wanted = index.all(&symbol).filter(is_wanted);
        found.extend(wanted.map(|occurrence| Location::of(occurrence.span, &reading.sources)));
    }
    Some(found.into_iter().collect())
}

fn declarations(occurrence: &Occurrence, index: &Index, reading: &Reading) -> Vec<Span> {
    let (symbol, charts) = (&occurrence.symbol, &reading.program.charts);
    let with = |usage| -> Vec<_> {
        index.all(symbol).filter(|other| other.usage == usage).map(|other| other.span).collect()
    };
    let (declared, described) = (with(Usage::Declares), with(Usage::Describes));
    match symbol.sort {
        // A use leads to the tool, and the tool to what its file says of it.
        Sort::Function
            if !described.is_empty()
                && (declared.is_empty() || occurrence.usage == Usage::Declares) =>
        {
            described
        }
        Sort::Function if declared.is_empty() => {
            with(Usage::Uses).into_iter().filter(|span| is_called_at(*span, charts)).collect()
        }
        Sort::Variable if declared.is_empty() => {
            let variable = symbol.as_variable(charts, &reading.sources);
            Vec::from_iter(variable.map(|(chart, variable)| charts[chart].variables[variable].span))
        }
        Sort::Chat => {
            let chats = charts[occurrence.chart].document.chats.iter();
            chats.filter(|chat| chat.id == symbol.name).map(|chat| chat.span).collect()
        }
        _ => declared,
    }
}

/// A host function is declared in Rust, so the nearest thing in a document is a call of it.
fn is_called_at(span: Span, charts: &[Chart]) -> bool {
    let mut calls = charts.iter().flat_map(index::calls);
    calls.any(|call| matches!(&call.service, Service::Host(name) if name.span() == span))
}

fn field(reading: &mut Reading, cursor: Span) -> Option<Span> {
    Code::at(cursor, &reading.program.charts)?;
    let analysis = Analysis::of(&mut reading.program);
    Field::at(cursor, &analysis, &reading.sources)?.1.declaration(analysis.schemas)
}

/// The schema that the attribute or the `$ref` at the cursor leads to.
fn schema(reading: &Reading, cursor: Span) -> Option<Span> {
    let (charts, schemas) = (&reading.program.charts, &reading.program.schemas);
    let is_reference =
        |text: &Text| text.span().contains(cursor) && !text.as_str().starts_with('{');
    if let Some((_, id)) =
        charts.iter().flat_map(schema_attributes).find(|(text, _)| is_reference(text))
    {
        return Some(schemas.place_of_key(id, ""));
    }
    let mut written =
        schemas.iter().enumerate().filter(|(_, bundle)| bundle.origins.contains_key("#"));
    written.find_map(|(id, bundle)| {
        walk::subschemas(&bundle.json).into_iter().find_map(|(pointer, part)| {
            let target = part.get("$ref")?.as_str()?.strip_prefix('#')?;
            let place = schemas.place(id, &format!("{pointer}/$ref"));
            place.contains(cursor).then(|| schemas.place_of_key(id, target))
        })
    })
}

fn schema_attributes(chart: &Chart) -> impl Iterator<Item = (&Text, SchemaId)> {
    let document = &chart.document;
    let of_transitions = document
        .transitions
        .iter()
        .map(|transition| &transition.schema)
        .zip(chart.transition_schemas.iter().copied());
    let of_data = document
        .data
        .iter()
        .zip(&chart.variables)
        .map(|(data, variable)| (&data.schema, variable.schema));
    let callees = document.tools.iter().zip(&chart.chats.tools);
    let of_callees = callees
        .flat_map(|(tool, resolved)| tool.callees().zip(&resolved.callees))
        .flat_map(|((_, callee), signature)| {
            [(&callee.schema, signature.arguments), (&callee.result, signature.result)]
        });
    of_transitions.chain(of_data).chain(of_callees).filter_map(|(text, id)| text.as_ref().zip(id))
}

/// The file that the attribute at the cursor names.
fn named_file(reading: &Reading, cursor: Span) -> Option<PathBuf> {
    let sources = &reading.sources;
    let root = markup::root(cursor.file, sources)?;
    let value = &Nest::at(&root, cursor.start).attribute_with_value_at(cursor)?.value;
    let file = identity(&sources.locate(cursor.file, value.as_str()));
    sources.paths().any(|read| read == file).then_some(file)
}
