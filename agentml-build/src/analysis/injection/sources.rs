//! What is untrusted from the start, whatever any model has seen.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Source, Sources};
use crate::analysis::Analysis;
use crate::analysis::call_routes::{Routes, Via};
use crate::analysis::calls::CallSite;
use crate::analysis::hazards::Lines;
use crate::analysis::values::{Place, Values};
use crate::parse::event_names::is_error;
use crate::parse::syntax::{Condition, DocumentId, Either, ROOT};
use crate::resolve::{Chart, EventId, Purpose, UNNAMED};
use crate::source::{Span, Text};

/// The events that are marked `rs:untrusted`, and the roles whose own words are.
#[derive(Default)]
pub(crate) struct Marks {
    /// Each with its mark, and what that says of it.
    events: IndexMap<(DocumentId, EventId), (Span, String)>,
    roles: HashMap<String, Span>,
}

impl Marks {
    /// A mark holds in every chart, since any of them may be the one that takes the event.
    fn of(charts: &[Chart]) -> Self {
        let mut marks = Self::default();
        for marker in charts {
            for (position, transition) in marker.document.transitions.iter().enumerate() {
                let Some(mark) = transition.untrusted else { continue };
                for event in marker.events.matched(position) {
                    marks.add(&marker.events.all[event].name, mark, charts);
                }
            }
        }
        // Whoever cannot be trusted in a message cannot be in a denial's reason, or in any other event.
        for (id, chart) in charts.iter().enumerate() {
            for (event, own) in chart.events.all.iter().enumerate() {
                let Some(role) = &own.role else { continue };
                if let Some(&mark) = marks.roles.get(role.as_str()) {
                    let why = format!("`{role}` is marked untrusted, and sends `{}`", own.name);
                    marks.events.entry((id, event)).or_insert((mark, why));
                }
            }
        }
        marks
    }

    fn add(&mut self, name: &str, mark: Span, charts: &[Chart]) {
        let why = format!("`{}` is marked untrusted", if name.is_empty() { "*" } else { name });
        for (id, chart) in charts.iter().enumerate() {
            for event in chart.events.arriving_as(name) {
                self.events.insert((id, event), (mark, why.clone()));
                if let Some((role, "message" | "allow")) =
                    chart.events.all[event].name.rsplit_once('.')
                {
                    self.roles.insert(role.to_owned(), mark);
                }
            }
        }
    }

    pub(crate) fn has_event(&self, id: DocumentId, event: EventId) -> bool {
        self.events.contains_key(&(id, event))
    }

    pub(crate) fn has_role(&self, role: &Text) -> bool {
        self.roles.contains_key(role.as_str())
    }
}

/// The sources, the marks, and the events that a third party can choose to send.
pub(super) fn find<'a>(
    analysis: &'a Analysis<'a>,
) -> (Sources, Marks, HashMap<(DocumentId, EventId), Lines>) {
    let (mut sources, marks, mut chosen) =
        (Sources::new(), Marks::of(analysis.charts), HashMap::new());
    let mut add = |place: Place, span: Span, text: String| {
        let source = Source { why: vec![(span, text)], author: None };
        sources.entry((place.as_source(), None)).or_insert(source);
    };
    for route in Routes::of(analysis).all.iter().filter(|route| !route.is_of_server()) {
        let (id, call, chart) = (route.chart, route.call, &analysis.charts[route.chart]);
        // What a child gives is followed from where it comes.
        if call.is_trusted() || !call.children().is_empty() {
            continue;
        }
        let name = match route.via {
            Via::Tool(tool) => chart.document.tools[tool].name.as_str(),
            _ => route.name.as_deref().unwrap_or_default(),
        };
        let why = || format!("the result of `{name}` is untrusted");
        let location = match route.via {
            Via::Let(tool, position) => match chart.document.tools[tool].conditions[position] {
                Condition::Let { location, .. } => Some(location),
                Condition::Check { .. } => None,
            },
            _ => call.location,
        };
        if let Some(place) = location.and_then(|own| Values::filled_by(id, chart, own)) {
            add(place, route.span, why());
        }
        let result = match route.via {
            Via::Tool(_) => Some(format!("done.tool.{name}")),
            Via::Invoke if call.element().is_none() => Some(call.result_name(chart)),
            _ => None,
        };
        for event in result.iter().flat_map(|name| chart.events.arriving_as(name)) {
            add(Place::Payload(id, event), route.span, why());
        }
        for name in call.element().iter().flat_map(|element| &element.events) {
            for event in chart.events.arriving_as(name) {
                add(Place::Payload(id, event), route.span, why());
                chosen.insert((id, event), vec![(route.span, why())]);
            }
        }
    }
    for (&(id, event), (mark, why)) in &marks.events {
        add(Place::Heading, *mark, why.clone());
        add(Place::Payload(id, event), *mark, why.clone());
        chosen.insert((id, event), vec![(*mark, why.clone())]);
    }
    for (id, chart) in analysis.charts.iter().enumerate() {
        let messages = chart.events.all.iter().enumerate();
        for (event, own) in messages.filter(|(_, own)| own.purpose == Purpose::Message) {
            let why = format!("the attachments of `{}` are untrusted", own.name);
            add(analysis.values.attachments(id, event), own.span, why);
        }
        for event in quoting(chart, analysis.calls.in_chart(id)) {
            let own = &chart.events.all[event];
            let name = if own.name.is_empty() { "an error" } else { &format!("`{}`", own.name) };
            add(Place::Payload(id, event), own.span, format!("{name} can quote untrusted text"));
        }
        if chart.document.sends.iter().any(|send| matches!(send.event, Either::Computed(_))) {
            let why = "the name of an event is computed, and can be any text".to_owned();
            add(Place::Heading, chart.document.states[ROOT].span, why);
        }
    }
    (sources, marks, chosen)
}

/// The events into which the runtime can copy any value: requests for approval, and all errors but those of
/// trusted calls.
fn quoting(chart: &Chart, calls: &[CallSite<'_>]) -> Vec<EventId> {
    let mut is_trusted = HashMap::new();
    for call in calls.iter().filter(|call| call.is_invocation() || call.tool.is_some()) {
        let name = call.result_name(chart).replacen("done", "error", 1);
        *is_trusted.entry(name).or_insert(true) &= call.is_trusted() && call.function().is_some();
    }
    let quotes = |&event: &EventId| {
        let own = &chart.events.all[event];
        event == UNNAMED
            || (is_error(&own.name) && is_trusted.get(&own.name) != Some(&true))
            || own.name.starts_with("action")
            || (own.purpose == Purpose::Reserved && own.name.ends_with(".approval"))
    };
    (0..chart.events.all.len()).filter(quotes).collect()
}
