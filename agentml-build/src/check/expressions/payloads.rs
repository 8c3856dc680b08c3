//! What a chart sends, raises or ends with can fit the schema of the event that carries it.

use serde_json::Value as Json;

use super::fault;
use crate::analysis::Analysis;
use crate::analysis::types::{Inference, Misfit, Type};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{DocumentId, Either, Kind, Payload, ROOT, State};
use crate::resolve::schema::SchemaId;
use crate::resolve::{Chart, Event};
use crate::source::Span;

pub(super) fn check<'a>(
    id: DocumentId,
    types: &Inference<'a>,
    analysis: &'a Analysis<'_>,
    report: &mut Report,
) {
    let (chart, document) = (types.reader.chart, &types.reader.chart.document);
    let sends = document.sends.iter().flat_map(|send| {
        let name = send.fixed_event();
        let is_sure = !matches!(send.target, Some(Either::Computed(_)));
        (analysis.receivers(id, send).into_iter())
            .filter_map(move |receiver| Some((receiver, name?, send.payload.as_ref(), is_sure)))
    });
    let raises = document.raises.iter().map(|name| (chart, name, None, true));
    for (receiver, name, payload, is_sure) in raises.chain(sends) {
        let event = event_of(receiver, name.as_str());
        if let Some(Misfit { why, is_certain }) = misfit(types, payload, &schemas_of(event)) {
            let is_certain = is_certain
                && ((is_sure && !report.is_doubtful()) || constant(chart, payload).is_some());
            let message = format!("this event's data does not fit the schema of `{name}`: {why}");
            fault(report, is_certain, Code::TypeMismatch, name.span(), message)
                .help("send the data that the schema asks for, or change the schema");
        }
    }

    let finals = document.states.iter().filter(|state| state.kind == Kind::Final);
    let (outermost, inner): (Vec<_>, Vec<_>) = finals.partition(|state| state.parent == ROOT);
    for state in inner {
        let name = format!("done.state.{}", chart.states.ids[state.parent]);
        let is_only = document
            .children(state.parent)
            .filter(|&other| document.states[other].kind == Kind::Final)
            .nth(1)
            .is_none();
        let event = event_of(chart, &name);
        check_endings(types, &[state], event, &schemas_of(event), is_only, report);
    }
    for call in analysis.calls.starting(id) {
        let parent = &analysis.charts[call.chart];
        let event = event_of(parent, &call.result_name(parent));
        let schemas = call.own_result(parent).map_or_else(|| schemas_of(event), Vec::from_iter);
        check_endings(types, &outermost, event, &schemas, call.fixed_child().is_some(), report);
    }
}

/// One of several final states may be meant to fail, so it is an error only if `states` are all, and none fits.
fn check_endings<'a>(
    types: &Inference<'a>,
    states: &[&'a State],
    event: &Event,
    schemas: &[SchemaId],
    are_all: bool,
    report: &mut Report,
) {
    let misfits: Vec<(Span, Misfit)> = (states.iter())
        .filter_map(|state| Some((state.span, misfit(types, state.done_data.as_ref(), schemas)?)))
        .collect();
    let is_certain = are_all
        && !report.is_doubtful()
        && misfits.len() == states.len()
        && misfits.iter().all(|(_, misfit)| misfit.is_certain);
    for (span, Misfit { why, .. }) in misfits {
        let message = format!(
            "the data that this state ends with does not fit the schema of `{}`: {why}",
            event.name
        );
        fault(report, is_certain, Code::TypeMismatch, span, message)
            .related(event.span, "taken here")
            .help("give it a <donedata> that fits, or change the schema");
    }
}

fn event_of<'a>(chart: &'a Chart, name: &str) -> &'a Event {
    &chart.events.all[chart.events.resolve(name)]
}

fn schemas_of(event: &Event) -> Vec<SchemaId> {
    event.schemas.iter().map(|(schema, _)| *schema).collect()
}

/// Why `payload` fits none of these schemas, if there are any.
fn misfit<'a>(
    types: &Inference<'a>,
    payload: Option<&'a Payload>,
    wanted: &[SchemaId],
) -> Option<Misfit> {
    let (chart, schemas) = (types.reader.chart, types.reader.schemas);
    let ids = || wanted.iter().copied();
    ids().next()?;
    if let Some(constant) = constant(chart, payload) {
        if ids().any(|id| schemas.accepts(id, &constant)) {
            return None;
        }
        // With no payload at all, an object that requires nothing is what was meant.
        let constant = if constant.is_null() { Json::Object(Default::default()) } else { constant };
        let objections: Vec<_> =
            ids().map(|id| schemas.objection(id, &constant)).collect::<Option<_>>()?;
        return Some(Misfit { why: objections.into_iter().next()?, is_certain: true });
    }
    let found = match payload? {
        Payload::Content(value) => types.of_expression(*value),
        Payload::Params(params) => Type::object(
            params.iter().map(|(name, value)| (name.as_str(), types.of_expression(*value))),
        ),
    };
    let wanted = Type::union(ids().map(|id| Type::fitting(&schemas[id].json)));
    let sure = match payload? {
        Payload::Content(value) if types.is_certain(&chart.code[*value].term, *value) => {
            found.clone()
        }
        Payload::Content(_) => Type::Unknown,
        // Whatever the values are, the names of the params are certain.
        Payload::Params(params) => Type::object(params.iter().map(|(name, value)| {
            let is_certain = types.is_certain(&chart.code[*value].term, *value);
            (name.as_str(), if is_certain { types.of_expression(*value) } else { Type::Unknown })
        })),
    };
    sure.misfit(&wanted).or_else(|| Some(Misfit { is_certain: false, ..found.misfit(&wanted)? }))
}

fn constant(chart: &Chart, payload: Option<&Payload>) -> Option<Json> {
    match payload {
        None => Some(Json::Null),
        Some(Payload::Content(content)) => chart.code[*content].term.constant(),
        Some(Payload::Params(params)) => params
            .iter()
            .map(|(name, value)| Some((name.as_str(), chart.code[*value].term.constant()?)))
            .collect(),
    }
}
