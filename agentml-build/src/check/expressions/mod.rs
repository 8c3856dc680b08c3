//! Expressions fit the types that are known.

mod payloads;
mod values;

use crate::analysis::Analysis;
use crate::diagnostic::Report;
use crate::parse::syntax::DocumentId;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    payloads::check(analysis.reader(id), report);
    values::check(analysis.reader(id), report);
}
