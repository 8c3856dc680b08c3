//! Expressions fit the types that are known.

mod comparisons;
mod events;
mod fields;
mod guards;
mod methods;
mod operands;
mod optional;
mod paths;
mod payloads;
mod sharing;
mod uses;

use self::uses::Uses;
use crate::analysis::Analysis;
use crate::analysis::types::Inference;
use crate::diagnostic::{Code, Finding, Report};
use crate::parse::syntax::DocumentId;
use crate::source::Span;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let types = Inference::of(id, analysis);
    let uses = Uses::of(&types);
    paths::check(types.reader, report);
    optional::check(&uses, report);
    fields::check(&uses, report);
    comparisons::check(&uses, analysis, report);
    methods::check(&uses, report);
    operands::check(&uses, report);
    guards::check(&uses, report);
    events::check(id, &uses, analysis, report);
    payloads::check(id, &types, analysis, report);
}

/// An error if the fault is certain, and otherwise a warning.
fn fault(
    report: &mut Report,
    is_certain: bool,
    code: Code,
    span: Span,
    message: String,
) -> &mut Finding {
    if is_certain {
        report.doomed(code, span, message)
    } else {
        report.warning(code, span, message)
    }
}
