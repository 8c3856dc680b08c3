//! No value from outside becomes SQL, a command or the like, by any chain of variables, events and charts.

use std::collections::HashSet;

use crate::analysis::values::{Place, Record, flow};
use crate::analysis::{Analysis, TrustSink};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Untrusted;

pub(super) fn check(analysis: &Analysis<'_>, report: &mut Report) {
    let (untrusted, mut reported) = (&analysis.untrusted, HashSet::new());
    for &TrustSink { chart: id, value, rule } in &analysis.trust_sinks {
        let Some((place, span)) = analysis.first_read(id, value, untrusted) else { continue };
        if !reported.insert(span) {
            continue;
        }
        let (name, origin) = (flow::name(place, analysis), untrusted.origin(place));
        let is_spelled = matches!(origin, Some((Place::Spelling(_), _)));
        let origin = match origin.map(|(origin, _)| origin) {
            Some(Place::Written(Record::Event(id, event), _)) => {
                let event = flow::event_name(&analysis.charts[id].events.all[event].name);
                format!("it arrives in {event}")
            }
            Some(result @ (Place::Variable(..) | Place::Inside(..))) => {
                format!("a model or an extension fills {}", flow::name(result, analysis))
            }
            Some(Place::Spelling(_)) => "numbers from outside can become letters here".to_owned(),
            _ => "it arrives with an event".to_owned(),
        };
        let message = "this comes from an event, a model or an extension, so its sender could choose what is run";
        let finding = report
            .error(Code::UntrustedInput, span, message)
            .path(flow::lines(place, untrusted, origin, analysis));
        let by_schema = match is_spelled {
            true => "since this makes letters of numbers that come from outside",
            false => "or give it a schema that allows only listed values, booleans or numbers",
        };
        match rule {
            Untrusted::Allowable => finding
                .help(format!(
                    "pass {name} apart from the text, as `paramsexpr` does for SQL, {by_schema}"
                ))
                .allowed_at(analysis.charts[id].code[value].term.span),
            Untrusted::Forbidden => finding.help(format!(
                "use {name} only in a condition that chooses among fixed values, {by_schema}"
            )),
        };
    }
}
