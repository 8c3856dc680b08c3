//! The third pass: the rules that a well-formed chart can still break, and the facts that they rest on.

mod decisions;
mod described;
mod flows;
mod graph;
mod inferred;
mod lint;
mod payloads;
mod policy;
mod privacy;
mod reach;
mod renames;
mod sends;
mod standard;
mod tier;
mod triggers;
mod trust;

use std::collections::HashMap;

pub(crate) use self::decisions::{Candidate, MODEL_ROLE};
pub(crate) use self::described::{Described, Reader};
pub(crate) use self::graph::Graph;
pub(crate) use self::payloads::Usage;
pub(crate) use self::policy::{FRESH, Proved, UNWAITED};
pub(crate) use self::privacy::Privacy;
pub(crate) use self::reach::Reach;
pub use self::triggers::Trigger;
use crate::diagnostic::Report;
use crate::parse::syntax::Site;
use crate::resolve::Program;
use crate::source::Span;

pub(crate) struct Checked {
    pub(crate) program: Program,
    /// One for each chart.
    pub(crate) facts: Vec<Facts>,
    pub(crate) privacy: Vec<Privacy>,
}

pub(crate) struct Facts {
    /// Why the chart needs the script tier, if it does.
    pub(crate) script: Option<(Span, String)>,
    /// What `_event` can be, at each site that reads it.
    pub(crate) reach: HashMap<Site, Reach>,
    /// How each event's payload is read.
    pub(crate) usage: Vec<Usage>,
    /// For each `generate` that is a decision, the events that it may offer.
    pub(crate) decisions: Vec<Option<Vec<Candidate>>>,
    /// One for each transition.
    pub(crate) triggers: Vec<Trigger>,
    pub(crate) policies: Vec<Proved>,
}

pub(crate) fn check(mut program: Program, report: &mut Report) -> Checked {
    let Program { charts, schemas } = &mut program;
    lint::check_schemas(schemas, report);
    let graphs: Vec<_> = charts.iter().map(Graph::new).collect();
    let mut all_facts = Vec::new();
    for (id, (chart, graph)) in charts.iter().zip(&graphs).enumerate() {
        standard::check(chart, report);
        renames::check(chart, report);
        sends::check(id, charts, schemas, report);
        let reach = reach::analyze(graph);
        let usage = payloads::check(Reader { chart, reach: &reach, schemas }, report);
        let mut decisions = decisions::check(id, charts, report);
        inferred::add_schemas(chart, &reach, &mut decisions, schemas, report);
        let triggers = triggers::classify(chart, &decisions);
        let facts = Facts {
            script: tier::needs_script(chart),
            reach,
            usage,
            decisions,
            triggers,
            policies: Vec::new(),
        };
        lint::check_chart(graph, &facts, schemas, report);
        all_facts.push(facts);
    }
    trust::check(charts, &all_facts, report);
    let privacy = privacy::check(charts, &all_facts, report);
    for (id, proved) in policy::check(&graphs, &all_facts, schemas, report) {
        all_facts[id].policies.push(proved);
    }
    Checked { program, facts: all_facts, privacy }
}
