//! Every offered event has a schema: its own, or one inferred from the fields that are read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value as Json, json};

use super::{Candidate, Reach};
use crate::parse::syntax::{Site, TransitionId};
use crate::resolve::code::term::{Kind, Term};
use crate::resolve::schema::{SchemaId, Schemas};
use crate::resolve::{Chart, EventId};
use crate::source::Span;

/// An event that is offered to a model without a schema.
pub(crate) struct Inferred {
    pub(crate) event: EventId,
    /// The first transition that offers it.
    pub(crate) span: Span,
    /// There is none if nothing reads its payload.
    pub(crate) schema: Option<SchemaId>,
}

/// Where a candidate's schema differs from its event's only in annotations, it also gets the event's.
pub(super) fn add_schemas(
    chart: &Chart,
    reach: &HashMap<Site, Reach>,
    decisions: &mut [Option<Vec<Candidate>>],
    schemas: &mut Schemas,
) -> Vec<Inferred> {
    let mut bare: BTreeMap<EventId, BTreeSet<TransitionId>> = BTreeMap::new();
    for candidate in
        decisions.iter().flatten().flatten().filter(|candidate| candidate.schemas.is_empty())
    {
        bare.entry(candidate.event).or_default().insert(candidate.transition);
    }
    let mut inferred = BTreeMap::new();
    for (event, transitions) in bare {
        let Some(&first) = transitions.first() else { continue };
        let span = chart.document.transitions[first].span;
        let schema = infer(chart, reach, &transitions).map(|json| schemas.add_inferred(json, span));
        inferred.insert(event, Inferred { event, span, schema });
    }
    for candidate in decisions.iter_mut().flatten().flatten() {
        let known = &chart.events.all[candidate.event].schemas;
        for schema in &mut candidate.schemas {
            *schema = known
                .iter()
                .map(|(own, _)| *own)
                .find(|own| schemas.are_alike(*own, *schema))
                .unwrap_or(*schema);
        }
        candidate.schemas.extend(inferred.get(&candidate.event).and_then(|own| own.schema));
    }
    inferred.into_values().collect()
}

/// A field is required if each of the transitions reads it itself.
fn infer(
    chart: &Chart,
    reach: &HashMap<Site, Reach>,
    transitions: &BTreeSet<TransitionId>,
) -> Option<Json> {
    let mut schema = None;
    let mut readers: BTreeMap<&str, BTreeSet<TransitionId>> = BTreeMap::new();
    for (expression, code) in chart.document.expressions.iter().zip(&chart.code) {
        if reach
            .get(&expression.site)
            .is_none_or(|reach| reach.transitions.is_disjoint(transitions))
        {
            continue;
        }
        for (read, user) in code.term.payload_reads() {
            let path = read.payload_path().unwrap_or_default();
            let fields: Vec<_> =
                path.iter().map(|step| step.key).take_while(|key| *key != "length").collect();
            let leaf =
                fields.iter().fold(schema.get_or_insert_with(|| json!({})), |object, key| {
                    object["type"] = "object".into();
                    let field = &mut object["properties"][*key];
                    if field.is_null() {
                        *field = json!({});
                    }
                    field
                });
            if let Some(kind) = type_from_use(user)
                .filter(|_| fields.len() == path.len() && leaf.get("type").is_none())
            {
                leaf["type"] = kind.into();
            }
            if let (Site::Transition(id), Some(first)) = (expression.site, fields.first()) {
                readers.entry(first).or_default().insert(id);
            }
        }
    }
    let mut schema = schema?;
    let required: Vec<_> =
        readers.iter().filter(|(_, ids)| transitions.is_subset(ids)).map(|(key, _)| *key).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    Some(schema)
}

fn type_from_use(user: Option<&Term>) -> Option<&'static str> {
    match &user?.kind {
        Kind::Binary("-" | "*" | "/" | "%", ..) => Some("number"),
        Kind::Binary("<" | "<=" | ">" | ">=" | "===" | "!==", left, right) => {
            [left, right].iter().find_map(|side| match side.kind {
                Kind::Number(_) => Some("number"),
                Kind::Text(_) => Some("string"),
                Kind::Bool(_) => Some("boolean"),
                _ => None,
            })
        }
        Kind::Method { builtin, arguments, .. } if arguments.is_empty() => {
            matches!(builtin.name, "toLowerCase" | "toUpperCase" | "trim").then_some("string")
        }
        _ => None,
    }
}
