//! What a developer who is trying a chart is told of its insides.

use serde_json::{Map, Value as Json};

use super::Conversation;
use super::calls::Purpose;
use super::invoke::done_event;
use crate::chart::chat::{Callee, Tool};
use crate::chart::program::{ElementCall, Service};
use crate::chart::table::EventId;
use crate::protocol::EffectId;
use crate::value::schema::Schema;

/// The part of a document that has made a host call.
#[derive(Default)]
pub(crate) struct Caller {
    /// The tool, with the name of its let if it is a let's call.
    pub(crate) tool: Option<(&'static Tool, Option<&'static str>, &'static Callee)>,
    pub(crate) element: Option<&'static ElementCall>,
    /// The result must fit one of these, if there are any.
    pub(crate) result_schemas: &'static [&'static Schema],
    pub(crate) has_private_data: bool,
}

impl Conversation {
    /// What waits for the result of a host call, if anything still does.
    pub(crate) fn caller(&mut self, id: EffectId) -> Option<Caller> {
        let waiter = self.world.calls().waiter(id)?;
        let work = self.root.descendant(&waiter.chart)?.work();
        let unknown = Caller { has_private_data: work.has_private_data(), ..Caller::default() };
        let of_element = |element: &'static ElementCall| (Some(element), element.result.as_slice());
        let (tool, (element, result_schemas)) = match waiter.purpose {
            Purpose::Element(element, _) => (None, of_element(element)),
            Purpose::Invocation(serial) => {
                let invocation = work.invocation(serial)?;
                let (invoke, tables) = (invocation.invoke, work.tables);
                let tool = tables.tool_of(invoke);
                let found = match (tool, &invoke.service, invoke.each) {
                    (Some((.., callee)), ..) => (None, callee.result.as_slice()),
                    (_, Service::Extension(element), _) => of_element(element),
                    (.., Some(each)) => (None, each.result.as_slice()),
                    _ => (None, tables.event(done_event(tables, &invocation.id).1).schemas),
                };
                (tool, found)
            }
            Purpose::Generation(_) | Purpose::Chat(_) => return None,
        };
        Some(Caller { tool, element, result_schemas, ..unknown })
    }

    /// The root chart's variables, the private ones too.
    pub(crate) fn all_variables(&self) -> Map<String, Json> {
        let view = self.root.view(&self.world);
        let variables = (0..).zip(self.tables().variables);
        variables.map(|(id, variable)| (variable.name.to_owned(), view.variable_json(id))).collect()
    }

    /// Whether an active state of the root chart has a transition on this event.
    pub(crate) fn listens_for(&self, event: EventId) -> bool {
        self.root.view(&self.world).active_transitions().any(|transition| transition.matches(event))
    }
}
