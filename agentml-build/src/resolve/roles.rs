//! An event that a parent forwards keeps its role in the child.

use super::{Chart, UNNAMED};
use crate::parse::event_names::is_platform;
use crate::parse::syntax::{Document, DocumentId, Service};

/// The role of a model's events.
pub(crate) const MODEL_ROLE: &str = "model";

/// The charts that `document` can start with `autoforward`.
fn forwarded_to(document: &Document) -> impl Iterator<Item = DocumentId> {
    let forwarding = document.invokes.iter().filter(|invoke| invoke.autoforward);
    forwarding.flat_map(|invoke| match invoke.service {
        Service::Chart(child) => vec![child],
        Service::Chosen(_) => document.choices.iter().map(|(_, child)| *child).collect(),
        Service::Host(_) | Service::Extension(_) => Vec::new(),
    })
}

/// The charts that the events of chart `id` are forwarded to, by it or through others, nearest first.
pub(crate) fn hearers(charts: &[Chart], id: DocumentId) -> Vec<DocumentId> {
    let mut found: indexmap::IndexSet<_> = forwarded_to(&charts[id].document).collect();
    let mut next = 0;
    while let Some(&child) = found.get_index(next) {
        found.extend(forwarded_to(&charts[child].document));
        next += 1;
    }
    found.into_iter().collect()
}

/// Gives each event that has no role the one that it has in a chart which forwards it.
pub(super) fn inherit(charts: &mut [Chart]) {
    for parent in 0..charts.len() {
        for child in hearers(charts, parent) {
            for id in UNNAMED + 1..charts[child].events.all.len() {
                let (name, above) = (&charts[child].events.all[id].name, &charts[parent].events);
                let role = above.all[above.resolve(name)].role.clone();
                let role = role.filter(|role| role.as_str() != MODEL_ROLE && !is_platform(name));
                let own = &mut charts[child].events.all[id].role;
                *own = own.take().or(role);
            }
        }
    }
}
