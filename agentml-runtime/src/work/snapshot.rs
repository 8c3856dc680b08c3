//! What a model is shown of a chart.

use serde_json::Value as Json;

use super::View;
use super::queue::Queued;
use crate::chart::envelope::Envelope;
use crate::chart::table::VariableId;
use crate::protocol::{Offer, Snapshot};

impl View<'_> {
    pub(super) fn active_ids(self) -> Vec<&'static str> {
        self.scope.active().into_iter().map(|state| self.work.tables.state(state).id).collect()
    }

    pub(super) fn variable_json(self, id: VariableId) -> Json {
        let json = self.scope.variable(id).to_json();
        json.unwrap_or_else(|fault| format!("({})", fault.message()).into())
    }

    /// With `shows`, it has only those variables.
    pub(super) fn snapshot(self, offers: &[Offer], shows: Option<&[VariableId]>) -> Snapshot {
        let tables = self.work.tables;
        let public = (0..).zip(tables.variables).filter(|(_, variable)| !variable.private);
        let shown = public.filter(|(id, _)| shows.is_none_or(|shows| shows.contains(id)));
        let data = shown.map(|(id, variable)| (variable.name, self.variable_json(id)));
        let mut offered = Vec::new();
        for offer in offers {
            if !offered.contains(&offer.name()) {
                offered.push(offer.name());
            }
        }
        let external = self.work.external.iter().filter_map(|queued| match queued {
            Queued::Event(envelope) => Some(envelope),
            Queued::Outcome(..) | Queued::Alarm(_) => None,
        });
        let name = |envelope: &Envelope| envelope.view(tables).name().to_owned();
        Snapshot {
            active: self.active_ids(),
            data: data.collect(),
            internal: self.work.internal.iter().map(name).collect(),
            external: external.map(name).collect(),
            offered,
        }
    }
}
