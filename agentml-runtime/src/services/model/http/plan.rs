//! What is the same in every call that one `generate` makes, worked out once.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::server::lock;
use super::wire::Extra;
use super::{Api, HttpModel, Offering};
use crate::protocol::{Expects, Offer, Request};
use crate::services::model::StrictSchema;
use crate::services::model::strict::Subset;

/// Leaves room for a number within the 64 characters that OpenAI and Anthropic allow.
const MAX_TOOL_NAME: usize = 56;
/// A model's name can be computed, so there may be no end of plans.
const MAX_PLANS: usize = 1024;

pub(super) struct Plan {
    /// The same in every request of a chart, since providers cache them as part of the prefix.
    pub(super) tools: Vec<Tool>,
    pub(super) format: Option<StrictSchema>,
    /// The text of [`Wire::settings`](super::wire::Wire::settings).
    pub(super) settings: OnceLock<String>,
}

pub(super) struct Tool {
    pub(super) name: String,
    pub(super) event: &'static str,
    pub(super) schema: StrictSchema,
    pub(super) is_offered: bool,
}

/// All that a plan depends on. What is static is known by its address.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    wire: (Api, Offering, bool),
    model: String,
    refused: Vec<Extra>,
    chart: (usize, usize, usize),
    offers: Vec<(&'static str, bool, Vec<usize>)>,
    value: Option<usize>,
    sampling: (Option<u32>, Option<u64>, Option<&'static str>),
}

impl Plan {
    pub(super) fn of(
        settings: &HttpModel,
        request: &Request,
        model: &str,
        is_streamed: bool,
        refused: &[Extra],
    ) -> Arc<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<Key, Arc<Plan>>>> = LazyLock::new(Mutex::default);

        let offer = |it: &Offer| {
            (it.name, it.is_read, it.schemas().map(|it| ptr::from_ref(it).addr()).collect())
        };
        let key = Key {
            wire: (settings.api, settings.offering, is_streamed),
            model: model.to_owned(),
            refused: refused.to_vec(),
            chart: (
                request.chart.map_or(0, |tables| std::ptr::from_ref(tables).addr()),
                request.prefix.as_ptr().addr(),
                request.prefix.len(),
            ),
            offers: request.offered().iter().map(offer).collect(),
            value: match request.expects {
                Expects::Value(value) => Some(ptr::from_ref(value.json()).addr()),
                Expects::Event(_) | Expects::Text => None,
            },
            sampling: (
                request.max_output_tokens,
                request.temperature.map(f64::to_bits),
                request.reasoning,
            ),
        };
        let mut known = lock(&KNOWN);
        if known.len() == MAX_PLANS {
            known.clear();
        }
        Arc::clone(known.entry(key).or_insert_with(|| Self::new(settings, request).into()))
    }

    fn new(settings: &HttpModel, request: &Request) -> Self {
        let (subset, events) = (settings.api.wire().subset(), request.chart_events());
        let format = match (&request.expects, settings.offering) {
            (Expects::Value(value), _) => Some(StrictSchema::of_value(value.json(), subset)),
            (Expects::Event(_), Offering::ChartSchema) => {
                Some(StrictSchema::of_events(&events, subset))
            }
            (Expects::Event(offers), Offering::StateSchema) => {
                Some(StrictSchema::of_events(offers, subset))
            }
            (Expects::Event(_), Offering::Tools) | (Expects::Text, _) => None,
        };
        let tools = if settings.offering == Offering::Tools {
            tools(&events, request.offered(), subset)
        } else {
            Vec::new()
        };
        // Only hosted APIs need an object at the root.
        let format = format
            .map(|schema| if settings.api == Api::Ollama { schema } else { schema.in_object() });
        Self { tools, format, settings: OnceLock::new() }
    }
}

impl Tool {
    /// The prefix has the event's meaning and constraints, so they are not paid for twice.
    pub(super) fn description(&self) -> String {
        format!("The event {}", self.event)
    }
}

fn tools(events: &[Offer], offered: &[Offer], subset: Subset) -> Vec<Tool> {
    let legal = |event: &Offer| {
        let name: String = event
            .name()
            .chars()
            .map(|it| if it.is_ascii_alphanumeric() { it } else { '_' })
            .take(MAX_TOOL_NAME)
            .collect();
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            format!("_{name}")
        } else {
            name
        }
    };
    // An event whose name is legal keeps it, so no tool has another event's name.
    let mut taken: HashSet<_> = events.iter().map(|event| event.name().to_owned()).collect();
    let tool = |event: &Offer| {
        let plain = legal(event);
        let numbered = (2..).map(|number| format!("{plain}_{number}"));
        let name = std::iter::once(plain.clone())
            .chain(numbered)
            .find(|name| name == event.name() || taken.insert(name.clone()));
        Tool {
            name: name.unwrap_or_default(),
            event: event.name(),
            schema: StrictSchema::of_data(event, subset).in_object(),
            is_offered: offered.iter().any(|offer| offer.name() == event.name()),
        }
    };
    events.iter().map(tool).collect()
}
