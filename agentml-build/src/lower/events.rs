//! The variants of `Event`, and the enums of those who send them.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{Namer, type_name};
use super::shape::{Shape, Variant};
use super::types::{Types, type_proves};
use crate::analysis::calls::CallSite;
use crate::analysis::{Analysis, Facts, MODEL_ROLE, Usage};
use crate::diagnostic::Report;
use crate::parse::event_names::is_error;
use crate::parse::syntax::DocumentId;
use crate::resolve::schema::Schemas;
use crate::resolve::{Chart, Event, EventId, Purpose, UNNAMED};

pub(crate) struct EventPlan {
    pub(crate) variant: String,
    pub(crate) doc: Option<String>,
    pub(crate) payload: PayloadType,
    /// Whether the runtime must keep the payload as a dynamic value too.
    pub(crate) dynamic: bool,
}

pub(crate) enum PayloadType {
    Unit,
    /// Any JSON.
    Untyped,
    Error,
    /// `proved` if a value of the type needs no validation.
    Typed {
        name: String,
        shape: Shape,
        proved: bool,
    },
    /// An enum with a variant for each of the event's schemas.
    Alternatives {
        name: String,
        variants: Vec<Variant<Shape>>,
    },
}

/// The events that one role may send.
pub(crate) struct Sender {
    pub(crate) name: String,
    pub(crate) role: String,
    pub(crate) events: BTreeSet<EventId>,
}

/// `prefix` starts the names of a child chart's types.
pub(super) fn plan(
    id: DocumentId,
    analysis: &Analysis<'_>,
    prefix: &str,
    types: &mut Types,
    report: &mut Report,
) -> Vec<EventPlan> {
    let (chart, facts, schemas) = (&analysis.charts[id], &analysis.facts[id], analysis.schemas);
    let calls = analysis.calls.in_chart(id);
    let mut namer = Namer::reserving(if chart.events.has_other { &["Other"] } else { &[] });
    let variants: Vec<_> = chart
        .events
        .all
        .iter()
        .map(|event| {
            if event.name.is_empty() {
                "Other".to_owned()
            } else {
                namer.unique(type_name(&event.name))
            }
        })
        .collect();
    // Every event gets its name before a nested type can take it.
    let names = chart.events.all.iter().zip(&variants).map(|(event, variant)| {
        (!event.schemas.is_empty()).then(|| types.claim(&format!("{prefix}{variant}")))
    });
    let names: Vec<_> = names.collect();

    let plans = chart.events.all.iter().zip(variants).zip(names).enumerate().map(
        |(id, ((event, variant), name))| {
            let payload = match (name, &event.schemas[..]) {
                _ if id == UNNAMED => PayloadType::Untyped,
                _ if is_error(&event.name) => PayloadType::Error,
                (None, _) if facts.usage[id] == Usage::Unread => PayloadType::Unit,
                (None, _) => PayloadType::Untyped,
                (Some(name), [(schema, _)]) => {
                    let schema = &schemas[*schema];
                    PayloadType::Typed {
                        shape: types.named(schema, &name, report),
                        proved: type_proves(&schema.json),
                        name,
                    }
                }
                (Some(name), _) => PayloadType::Alternatives {
                    variants: alternatives(chart, event, &name, schemas, types, report),
                    name,
                },
            };
            if facts.usage[id] == Usage::Whole && !is_host_result(calls, event) {
                match &payload {
                    PayloadType::Typed { shape, .. } => {
                        types.keep_unnamed_keys(vec![shape.clone()])
                    }
                    PayloadType::Alternatives { variants, .. } => types
                        .keep_unnamed_keys(variants.iter().map(|it| it.value.clone()).collect()),
                    _ => {}
                }
            }
            let described =
                event.schemas.iter().find_map(|(schema, _)| schemas[*schema].description());
            let doc = described.map(str::to_owned).or(event.description.clone());
            EventPlan { variant, doc, payload, dynamic: false }
        },
    );
    plans.collect()
}

/// Each is named after its schema's title, else its transition's target.
fn alternatives(
    chart: &Chart,
    event: &Event,
    name: &str,
    schemas: &Schemas,
    types: &mut Types,
    report: &mut Report,
) -> Vec<Variant<Shape>> {
    let mut namer = Namer::default();
    let variants = event.schemas.iter().map(|&(schema, transition)| {
        let (schema, target) = (
            &schemas[schema],
            transition.and_then(|id| chart.document.transitions[id].targets.first()),
        );
        let label = schema.json["title"]
            .as_str()
            .or(target.map(|target| target.as_str()))
            .unwrap_or("variant");
        let variant = namer.unique(type_name(label));
        let own_name = types.claim(&format!("{name}{variant}"));
        Variant {
            value: types.of(schema, &own_name, report),
            name: variant,
            doc: schema.description().map(str::to_owned),
        }
    });
    variants.collect()
}

/// A host function builds its result from the type, so there are no other keys to keep. Nor has any event of a chat's.
fn is_host_result(calls: &[CallSite<'_>], event: &Event) -> bool {
    let mut ids = calls.iter().filter(|call| call.function().is_some()).filter_map(|call| call.id);
    ids.any(|id| event.name.strip_prefix("done.invoke.") == Some(id.as_str()))
        || event.purpose != Purpose::Other
}

pub(super) fn senders(chart: &Chart, facts: &Facts, types: &mut Types) -> Vec<Sender> {
    let offered = facts.decisions.iter().flatten().flatten().map(|candidate| candidate.event);
    let mut roles = BTreeMap::from([(MODEL_ROLE, offered.collect::<BTreeSet<_>>())]);
    for (id, event) in chart.events.all.iter().enumerate() {
        if let Some(role) = &event.role {
            roles.entry(role.as_str()).or_default().insert(id);
        }
    }
    let sender = |(role, events): (&str, _)| {
        let name = if role == MODEL_ROLE {
            "ModelEvent".to_owned()
        } else {
            types.claim(&type_name(&format!("{role} event")))
        };
        Sender { name, role: role.to_owned(), events }
    };
    roles.into_iter().map(sender).collect()
}
