//! The tools, schemas and settings of a request, which are dear to work out and seldom change.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value as Json;

use super::cloud::Cloud;
use super::extra::Extra;
use super::{Api, HttpModel, Offering};
use crate::chart::chat::ToolDefinition;
use crate::protocol::{Expects, Offer, Request, Tools};
use crate::services::lock;
use crate::services::model::StrictSchema;
use crate::services::model::strict::Subset;

/// Leaves room for a number within the 64 characters that OpenAI and Anthropic allow.
const MAX_TOOL_NAME: usize = 56;
/// A chart can compute a model's name, so the number of plans needs a bound.
const MAX_PLANS: usize = 1024;

pub(super) struct Plan {
    /// The same in every request of a chart, since providers cache them as part of the prefix.
    pub(super) tools: Vec<Tool>,
    pub(super) format: Option<StrictSchema>,
    /// The body up to its first turn: the settings and the system text.
    pub(super) opening: OnceLock<String>,
}

pub(super) struct Tool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) parameters: Json,
    /// The event of a decision that it stands for. A chat's tool is sent as it was written, and never as strict.
    pub(super) event: Option<(&'static str, StrictSchema)>,
    pub(super) is_offered: bool,
}

/// The plans that have been made for one server.
#[derive(Default)]
pub(super) struct Plans(Mutex<HashMap<Inputs, Arc<Plan>>>);

/// All that a plan depends on.
#[derive(PartialEq, Eq)]
struct Inputs {
    api: Api,
    cloud: Option<Cloud>,
    context_window: Option<u32>,
    offering: Offering,
    model: String,
    is_streamed: bool,
    refused: BTreeSet<Extra>,
    prefix: &'static str,
    chart_events: Vec<Offer>,
    expects: Expects,
    max_output_tokens: Option<u32>,
    temperature_bits: Option<u64>,
    reasoning: Option<&'static str>,
}

/// Leaves out the prefix's text and the schemas, which are far quicker to compare than to hash.
impl Hash for Inputs {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.model, self.prefix.len(), self.max_output_tokens, self.temperature_bits).hash(state);
        for offer in self.expects.offers() {
            offer.name().hash(state);
        }
        if let Expects::Turn(tools) = &self.expects {
            tools.offered().hash(state);
        }
    }
}

impl Plans {
    pub(super) fn get(
        &self,
        client: &HttpModel,
        request: &Request,
        model: &str,
        is_streamed: bool,
        refused: &BTreeSet<Extra>,
    ) -> Arc<Plan> {
        let inputs = Inputs {
            api: client.api,
            cloud: client.cloud.clone(),
            context_window: client.context_window,
            offering: client.offering,
            model: model.to_owned(),
            is_streamed,
            refused: refused.clone(),
            prefix: request.prefix,
            chart_events: request.chart_events(),
            expects: request.expects.clone(),
            max_output_tokens: request.max_output_tokens,
            temperature_bits: request.temperature.map(f64::to_bits),
            reasoning: request.reasoning,
        };
        let mut plans = lock(&self.0);
        if plans.len() == MAX_PLANS {
            plans.clear();
        }
        Arc::clone(plans.entry(inputs).or_insert_with_key(|inputs| Plan::new(inputs).into()))
    }
}

impl Plan {
    fn new(inputs: &Inputs) -> Self {
        let Inputs { api, offering, chart_events, expects, .. } = inputs;
        let subset = api.wire().subset();
        let format = match (expects, offering) {
            (Expects::Value(value), _) => Some(StrictSchema::of_value(value.schema, subset)),
            (Expects::Event(_), Offering::ChartSchema) => {
                Some(StrictSchema::of_events(chart_events, subset))
            }
            (Expects::Event(offers), Offering::StateSchema) => {
                Some(StrictSchema::of_events(offers, subset))
            }
            (Expects::Event(_), Offering::Tools) | (Expects::Text | Expects::Turn(_), _) => None,
        };
        let tools = match (expects, offering) {
            (Expects::Turn(tools), _) => {
                tools.all().iter().map(|tool| Tool::of_chat(tool, tools)).collect()
            }
            (_, Offering::Tools) => tools(chart_events, expects.offers(), subset),
            _ => Vec::new(),
        };
        // Only hosted APIs need an object at the root.
        let format =
            format.map(|schema| if *api == Api::Ollama { schema } else { schema.in_object() });
        Self { tools, format, opening: OnceLock::new() }
    }
}

impl Tool {
    fn of_chat(tool: &ToolDefinition, tools: &Tools) -> Self {
        Self {
            name: tool.name().into(),
            description: tool.description().into(),
            parameters: tool.schema().clone(),
            event: None,
            is_offered: tools.offered().contains(&tool.name()),
        }
    }

    pub(super) fn strict_schema(&self) -> Option<&StrictSchema> {
        self.event.as_ref().map(|(_, schema)| schema)
    }
}

fn tools(events: &[Offer], offered: &[Offer], subset: Subset) -> Vec<Tool> {
    let legal = |event: &Offer| {
        let name: String = event
            .name()
            .chars()
            .map(|char| if char.is_ascii_alphanumeric() { char } else { '_' })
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
        let schema = StrictSchema::of_data(event, subset).in_object();
        Tool {
            name: name.unwrap_or_default(),
            // The prefix has the event's meaning and constraints, so they are not paid for twice.
            description: format!("The event {}", event.name()),
            parameters: schema.json().clone(),
            event: Some((event.name(), schema)),
            is_offered: offered.iter().any(|offer| offer.name() == event.name()),
        }
    };
    events.iter().map(tool).collect()
}
