//! Faults that legal SCXML and valid JSON Schema can still have.

mod advice;
mod cycles;
mod keywords;
mod loops;
mod spins;
mod states;

pub(super) use self::keywords::check as check_schemas;
use crate::analysis::Analysis;
use crate::diagnostic::Report;
use crate::parse::syntax::DocumentId;

pub(super) fn check_chart(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let (graph, facts) = (&analysis.graphs[id], &analysis.facts[id]);
    let (reader, calls) = (analysis.reader(id), analysis.calls.in_chart(id));
    advice::check(reader, facts, report);
    states::check(graph, calls, analysis.schemas, report);
    loops::check(graph, facts, calls, report);
}
