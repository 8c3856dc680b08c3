//! Every `<raise>` and `<send>` has somewhere to go, and none speaks in another's role.

use std::collections::BTreeSet;

use crate::analysis::calls::Callee;
use crate::analysis::{Analysis, MODEL_ROLE};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Document, DocumentId, Either};
use crate::resolve::Chart;
use crate::source::Text;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let (chart, calls) = (&analysis.charts[id], analysis.calls.in_chart(id));
    let document = &chart.document;
    check_cancels(document, report);
    for name in &document.raises {
        check_role(chart, name, report);
    }
    let children = calls.iter().filter(|call| matches!(call.callee, Callee::Child { .. }));
    let mut known: BTreeSet<_> =
        children.filter_map(|call| Some(format!("#_{}", call.id?))).collect();
    known.extend(["#_internal", "#_parent"].map(str::to_owned));
    for send in &document.sends {
        if let Either::Fixed(name) = &send.event {
            for receiver in analysis.receivers(id, send) {
                check_role(receiver, name, report);
            }
        }
        let Some(Either::Fixed(target)) = &send.target else { continue };
        let is_lost = report.lost_ids.contains(target.as_str().trim_start_matches("#_"));
        if !is_lost && !target.as_str().starts_with("#_scxml_") && !known.contains(target.as_str())
        {
            report
                .doomed(Code::InvalidSend, target.span(), format!("`{target}` is not a target that can be sent to"))
                .help("leave `target` out, or use `#_internal`, `#_parent` or `#_` and the id of an invoked chart")
                .suggest(target.as_str(), known.iter().map(String::as_str));
        }
    }
}

/// Each `<cancel>` names a `<send>`.
fn check_cancels(document: &Document, report: &mut Report) {
    let sent: BTreeSet<_> =
        document.sends.iter().filter_map(|send| Some(send.id.as_ref()?.as_str())).collect();
    for id in document.cancels.iter().filter(|id| !sent.contains(&id.as_str())) {
        report
            .warning(
                Code::NeverSent,
                id.span(),
                format!("no <send> has the id `{id}`, so this cancels nothing"),
            )
            .suggest(id.as_str(), sent.iter().copied());
    }
}

fn check_role(chart: &Chart, name: &Text, report: &mut Report) {
    if name.as_str().starts_with("done.invoke") {
        report.error(
            Code::Role,
            name.span(),
            format!("only an invocation's end may send `{name}`"),
        );
    }
    let Some(role) = &chart.events.all[chart.events.resolve(name.as_str())].role else { return };
    let finding = if role.as_str() == MODEL_ROLE {
        report.warning(
            Code::NoEffect,
            name.span(),
            format!("this has no effect: only the model's `{name}` enables a transition"),
        )
    } else {
        report.error(Code::Role, name.span(), format!("only `{role}` may send `{name}`"))
    };
    finding.related(role.span(), "its role");
}
