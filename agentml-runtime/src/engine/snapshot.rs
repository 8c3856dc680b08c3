//! What a model is shown of a chart.

use super::Engine;
use crate::chart::Chart;
use crate::chart::set::Set;
use crate::protocol::{Offer, Snapshot};

impl<C: Chart> Engine<C> {
    pub(crate) fn snapshot_offering(&self, offers: &[Offer]) -> Snapshot {
        let public = C::TABLES.variables.iter().filter(|variable| !variable.private);
        let data = public.map(|variable| {
            let json = (variable.get)(&self.data).to_json();
            (variable.name, json.unwrap_or_else(|fault| format!("({})", fault.message()).into()))
        });
        let mut offered = Vec::new();
        for offer in offers {
            if !offered.contains(&offer.name()) {
                offered.push(offer.name());
            }
        }
        let [internal, external] = self.queued_names();
        let active = self.context.active.iter().map(|state| C::TABLES.state(state).id).collect();
        Snapshot { active, data: data.collect(), internal, external, offered }
    }
}
