//! The third pass: what is true of the charts, worked out once for the rules and the later passes.
//!
//! Nothing here reports a fault. The rules that do are in `check`.

pub(crate) mod call_routes;
pub(crate) mod calls;
pub(crate) mod certain;
mod decisions;
mod described;
mod graph;
pub(crate) mod hazards;
mod inferred;
pub(crate) mod injection;
pub(crate) mod logic;
pub(crate) mod paths;
pub(crate) mod premises;
mod privacy;
mod reach;
mod stored;
mod tier;
pub(crate) mod traffic;
mod triggers;
mod trust;
pub(crate) mod types;
mod usage;
pub(crate) mod values;

use std::collections::{HashMap, HashSet};

use self::calls::Calls;
pub(crate) use self::decisions::{Candidate, MODEL_ROLE};
pub(crate) use self::described::{Described, Reader};
pub(crate) use self::graph::Graph;
pub(crate) use self::inferred::Inferred;
pub(crate) use self::privacy::Privacy;
pub(crate) use self::reach::Reach;
pub use self::triggers::Trigger;
pub(crate) use self::trust::TrustSink;
pub(crate) use self::usage::Usage;
use self::values::{Place, Spread, Taint, Values};
use crate::parse::syntax::{CallPolicy, DocumentId, ExprId, Site};
use crate::resolve::schema::Schemas;
use crate::resolve::{Chart, EventId, Program};
use crate::source::Span;

/// A chart and all that it can invoke. Each list has an item for each chart.
pub(crate) struct Analysis<'a> {
    pub(crate) charts: &'a [Chart],
    pub(crate) schemas: &'a Schemas,
    pub(crate) graphs: Vec<Graph<'a>>,
    pub(crate) facts: Vec<Facts>,
    pub(crate) calls: Calls<'a>,
    pub(crate) values: Values,
    /// Every place that a private value can reach.
    pub(crate) private: Spread,
    /// The events from which something is copied into a private place.
    private_events: HashSet<(DocumentId, EventId)>,
    /// Every place that a value chosen by someone outside can reach.
    pub(crate) untrusted: Spread,
    pub(crate) trust_sinks: Vec<TrustSink>,
}

/// What is known of one chart.
pub(crate) struct Facts {
    /// Why the chart needs the script tier, if it does.
    pub(crate) script: Option<(Span, String)>,
    /// What `_event` can be, at each site that reads it.
    pub(crate) reach: HashMap<Site, Reach>,
    /// How each event's payload is read.
    pub(crate) usage: Vec<Usage>,
    /// For each `generate` that is a decision, the events that it may offer.
    pub(crate) decisions: Vec<Option<Vec<Candidate>>>,
    /// The offered events that have no schema of their own.
    pub(crate) inferred: Vec<Inferred>,
    /// One for each transition.
    pub(crate) triggers: Vec<Trigger>,
}

impl<'a> Analysis<'a> {
    /// The schemas that are inferred are added to `program`.
    pub(crate) fn of(program: &'a mut Program) -> Self {
        let (charts, schemas) = (&program.charts, &mut program.schemas);
        let graphs: Vec<_> = charts.iter().map(Graph::new).collect();
        let mut facts = Vec::new();
        for (id, (chart, graph)) in charts.iter().zip(&graphs).enumerate() {
            let reach = reach::analyze(graph);
            let mut decisions = decisions::classify(id, charts);
            facts.push(Facts {
                script: tier::needs_script(chart),
                usage: usage::of_events(Reader { chart, reach: &reach, schemas }),
                inferred: inferred::add_schemas(chart, &reach, &mut decisions, schemas),
                triggers: triggers::classify(chart, &decisions),
                reach,
                decisions,
            });
        }
        let calls = Calls::of(charts, &facts);
        let values = Values::of(charts, &facts, &calls, schemas);
        let private = values.spread_as(Taint::Private, privacy::origins(charts, &calls, &values));
        let untrusted = values.spread_as(Taint::Untrusted, trust::origins(charts, &calls));
        let private_events = values.events_copied_into(&private);
        let trust_sinks = trust::sinks(&calls);
        Self {
            charts,
            schemas,
            graphs,
            facts,
            calls,
            values,
            private,
            private_events,
            untrusted,
            trust_sinks,
        }
    }

    pub(crate) fn reader(&self, id: DocumentId) -> Reader<'_> {
        Reader { chart: &self.charts[id], reach: &self.facts[id].reach, schemas: self.schemas }
    }

    /// The policies on calls of all the charts, each with the chart that it stands in.
    pub(crate) fn call_policies(
        &self,
    ) -> impl Iterator<Item = (DocumentId, &'a CallPolicy)> + use<'a> {
        let charts = self.charts.iter().enumerate();
        charts.flat_map(|(id, chart)| chart.document.call_policies.iter().map(move |own| (id, own)))
    }

    /// The first read in an expression of a place that `spread` has reached.
    pub(crate) fn first_read(
        &self,
        id: DocumentId,
        expression: ExprId,
        spread: &Spread,
    ) -> Option<(Place, Span)> {
        self.values.first_read(id, expression, spread)
    }
}
