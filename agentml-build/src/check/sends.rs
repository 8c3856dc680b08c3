//! Every `<raise>` and `<send>` has somewhere to go and fits there, and none speaks in another's role.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::analysis::calls::{CallSite, Callee};
use crate::analysis::{Analysis, MODEL_ROLE};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Document, DocumentId, Either, Payload, Send};
use crate::resolve::Chart;
use crate::resolve::schema::Schemas;
use crate::source::Text;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let (chart, calls) = (&analysis.charts[id], analysis.calls.in_chart(id));
    let schemas = analysis.schemas;
    let document = &chart.document;
    check_cancels(document, report);
    for name in &document.raises {
        check_role(chart, name, report);
        check_payload(chart, name, Some(Json::Null), schemas, report);
    }
    let children = calls.iter().filter(|call| matches!(call.callee, Callee::Child { .. }));
    let mut known: BTreeSet<_> =
        children.filter_map(|call| Some(format!("#_{}", call.id?))).collect();
    known.extend(["#_internal", "#_parent"].map(str::to_owned));
    for send in &document.sends {
        if let Either::Fixed(name) = &send.event {
            for receiver in receivers(id, analysis, send) {
                check_role(receiver, name, report);
                check_payload(receiver, name, constant_payload(chart, send), schemas, report);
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

/// The charts that a `<send>` is known to reach, or with a computed target its own.
fn receivers<'a>(id: DocumentId, analysis: &Analysis<'a>, send: &Send) -> Vec<&'a Chart> {
    let mut receivers = match &send.target {
        _ if send.may_reach_own_chart() => vec![id],
        Some(Either::Fixed(target)) if target.as_str() == "#_parent" => {
            let starts = analysis.calls.starting(id).filter(|call| call.fixed_child().is_some());
            starts.map(|call| call.chart).collect()
        }
        Some(Either::Fixed(target)) => {
            let calls = analysis.calls.in_chart(id).iter();
            calls
                .filter(|call| call.id.map(Text::as_str) == target.as_str().strip_prefix("#_"))
                .filter_map(CallSite::fixed_child)
                .collect()
        }
        _ => Vec::new(),
    };
    receivers.dedup();
    receivers.into_iter().map(|receiver| &analysis.charts[receiver]).collect()
}

fn constant_payload(chart: &Chart, send: &Send) -> Option<Json> {
    match &send.payload {
        None => Some(Json::Null),
        Some(Payload::Content(content)) => chart.code[*content].term.constant(),
        Some(Payload::Params(params)) => params
            .iter()
            .map(|(name, value)| Some((name.as_str(), chart.code[*value].term.constant()?)))
            .collect(),
    }
}

fn check_payload(
    chart: &Chart,
    name: &Text,
    payload: Option<Json>,
    schemas: &Schemas,
    report: &mut Report,
) {
    let own = &chart.events.all[chart.events.resolve(name.as_str())].schemas;
    let Some(payload) =
        payload.filter(|payload| own.iter().all(|(schema, _)| !schemas.accepts(*schema, payload)))
    else {
        return;
    };
    let payload = if payload.is_null() { Json::Object(Default::default()) } else { payload };
    let objections: Option<Vec<_>> =
        own.iter().map(|(schema, _)| schemas.objection(*schema, &payload)).collect();
    if let Some(objection) = objections.unwrap_or_default().first() {
        report.doomed(
            Code::TypeMismatch,
            name.span(),
            format!("this event's data does not fit the schema of `{name}`: {objection}"),
        );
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
