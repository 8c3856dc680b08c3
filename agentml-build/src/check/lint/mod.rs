//! Faults that legal SCXML and valid JSON Schema can still have.

mod advice;
mod keywords;
mod loops;
mod states;
mod values;

pub(super) use self::keywords::check as check_schemas;
use super::{Facts, Graph, Reader};
use crate::diagnostic::Report;
use crate::resolve::schema::Schemas;

pub(super) fn check_chart(
    graph: &Graph<'_>,
    facts: &Facts,
    schemas: &Schemas,
    report: &mut Report,
) {
    let reader = Reader { chart: graph.chart, reach: &facts.reach, schemas };
    values::check(reader, report);
    advice::check(reader, facts, report);
    states::check(graph, facts, schemas, report);
    loops::check(graph, facts, report);
}
