//! No value from outside becomes SQL, a command or the like, by any chain of variables, events and charts.

use std::collections::HashSet;

use crate::analysis::{Analysis, TrustSink};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Untrusted;

pub(super) fn check(analysis: &Analysis<'_>, report: &mut Report) {
    let mut reported = HashSet::new();
    for &TrustSink { chart: id, value, rule } in &analysis.trust_sinks {
        let Some((_, span)) = analysis.first_read(id, value, &analysis.untrusted) else { continue };
        if !reported.insert(span) {
            continue;
        }
        let message = "this comes from an event, a model or an extension, so its sender could choose what is run";
        let finding = report.error(Code::UntrustedInput, span, message);
        match rule {
            Untrusted::Allowable => finding
                .help("write the text itself, and pass values apart from it, as `paramsexpr` does for SQL")
                .allowed_at(analysis.charts[id].code[value].term.span),
            Untrusted::Forbidden => finding.help("choose among fixed values with a condition"),
        };
    }
}
