//! What a caller on the network, who has a role, may send to a chart.

use serde_json::Value as Json;

use super::Conversations;
use super::turn::Input;
use crate::chart::Chart;
use crate::chart::envelope::{MODEL_ROLE, is_error};
use crate::chart::table::{EventPurpose, StateNode, Tables, UNNAMED};
use crate::error::Error;
use crate::protocol::Disposition;

/// Whether `role` may send the event `name`. Nobody may speak for the runtime or for a model.
pub fn may_send<C: Chart>(role: &str, name: &str) -> bool {
    is_open(C::TABLES, role, name)
}

fn is_open(tables: &Tables, role: &str, name: &str) -> bool {
    let id = tables.resolve(name);
    // With no role to go by, any name could be one that the chart computes.
    let may_be_charts = tables.event(id).role.is_none() && tables.own_events.contains(&"*");
    is_for_people(tables, name) && !may_be_charts && tables.takes_from(role, name)
}

/// Whether the chart names this event, and it is neither a model's nor the runtime's.
pub(crate) fn is_for_people(tables: &Tables, name: &str) -> bool {
    let id = tables.resolve(name);
    let event = tables.event(id);
    let mut offered =
        tables.states.iter().flat_map(StateNode::decisions).flat_map(|own| own.candidates);
    let is_models =
        event.role.map_or_else(|| offered.any(|own| own.event == id), |own| own == MODEL_ROLE);
    let is_runtimes =
        name.starts_with("done.") || is_error(name) || event.purpose == EventPurpose::Reserved;
    id != UNNAMED && !is_models && !is_runtimes
}

/// Each event that `role` may send, with the schemas of which its payload must fit one.
pub fn events_of<C: Chart>(role: &str) -> Vec<(&'static str, Vec<&'static Json>)> {
    let own = C::TABLES.events.iter().filter(|event| may_send::<C>(role, event.name));
    own.map(|event| (event.name, event.schemas.iter().map(|schema| schema.json()).collect()))
        .collect()
}

/// Whether `role` is that of the person in one of the root chart's chats.
pub fn is_in_a_chat<C: Chart>(role: &str) -> bool {
    C::TABLES.chats.iter().any(|chat| chat.with() == Some(role))
}

/// Sends an event by name, once for each message id.
pub async fn send<C: Chart>(
    conversations: &Conversations<C>,
    id: &str,
    message_id: Option<&str>,
    name: String,
    data: Option<Json>,
) -> Result<Disposition, Error> {
    let event = Input::Event { name, data };
    // The chart would hear of an invalid event as `error.execution.validation`, which no stranger should cause.
    event.validate::<C>()?;
    conversations.0.send(id, message_id, event).await
}
