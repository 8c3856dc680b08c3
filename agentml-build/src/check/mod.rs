//! The third pass: the rules that a well-formed chart can still break, and the facts that they rest on.

mod decisions;
mod inferred;
mod payloads;
mod privacy;
mod reach;
mod sends;
mod tier;

use std::collections::HashMap;

pub(crate) use self::decisions::{Candidate, MODEL_ROLE};
pub(crate) use self::payloads::Usage;
pub(crate) use self::privacy::Privacy;
pub(crate) use self::reach::Reach;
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
}

pub(crate) fn check(mut program: Program, report: &mut Report) -> Checked {
    let mut facts = Vec::new();
    for (id, chart) in program.charts.iter().enumerate() {
        sends::check(chart, report);
        let reach = reach::analyze(chart);
        let usage = payloads::check(chart, &reach, &program.schemas, report);
        let mut decisions = decisions::check(id, &program.charts, report);
        inferred::add_schemas(chart, &reach, &mut decisions, &mut program.schemas, report);
        facts.push(Facts { script: tier::needs_script(chart), reach, usage, decisions });
    }
    let privacy = privacy::check(&program.charts, &facts, report);
    Checked { program, facts, privacy }
}
