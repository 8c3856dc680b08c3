//! What a run has found.

mod comparison;
mod html;
mod junit;
mod saved;
mod statistics;
mod summary;
mod table;
mod words;

use std::time::SystemTime;

use agentml_runtime::__private::trial::Stops;
use agentml_runtime::model::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use self::comparison::{Change, Comparison};
pub(crate) use self::comparison::{admit_baseline, compare};
pub(crate) use self::saved::VERSION;
pub use self::statistics::Estimate;
pub use self::summary::Summary;
pub(crate) use self::summary::Tariff;

/// What a run has found. `Display` gives it as a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a failed run fails a test only through `assert_passed`"]
pub struct Report {
    #[serde(rename = "agentml_evaluation")]
    pub(crate) version: u32,
    /// The file of cases.
    pub file: String,
    /// Whether the run as a whole has passed.
    pub outcome: Outcome,
    /// The k of pass^k.
    pub k: u32,
    /// The share of its trials that each model had to pass. With a baseline there may be none.
    pub min_pass_rate: Option<f64>,
    /// Whether the models' replies came from a saved run.
    pub is_replay: bool,
    /// How long the run took.
    pub seconds: f64,
    /// The model that played personas, if any case has one.
    pub persona_model: Option<String>,
    /// The model that judged rubrics, if any case has one.
    pub judge_model: Option<String>,
    /// The results on each model.
    pub models: Vec<ModelResult>,
    /// The root chart's states that no trial entered.
    pub unreached_states: Vec<String>,
    /// The tools and host functions that no trial called.
    pub unreached_tools: Vec<String>,
    /// How the run differs from its baseline, if it has one.
    pub comparison: Option<Comparison>,
}

/// How a trial or a whole run has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// All that had to hold did.
    Passed,
    /// The agent did something wrong. For a run, it did so too often.
    Failed,
    /// Something else went wrong, such as a model's server. Such a trial counts neither way, and keeps its run from passing.
    Errored,
}

/// The results on one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelResult {
    /// The model's name.
    pub name: String,
    /// The figures of all its cases.
    pub summary: Summary,
    /// Its cases, in the file's order.
    pub cases: Vec<CaseResult>,
}

/// The results of one case on one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case's name.
    pub name: String,
    /// Its line in the file.
    pub line: u64,
    /// The figures of all its trials.
    pub summary: Summary,
    /// Each time that it was run.
    pub trials: Vec<Trial>,
}

/// One run of one case on one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// How it ended.
    pub outcome: Outcome,
    /// Why it did not pass.
    pub reasons: Vec<String>,
    /// How long the agent took, without the persona and the judge.
    pub seconds: f64,
    /// The agent's tokens.
    pub usage: Usage,
    /// The persona's.
    pub persona_usage: Usage,
    /// The judge's.
    pub judge_usage: Usage,
    /// How often the document's rules stepped in.
    pub stops: Stops,
    /// What was said and done, without private values.
    pub transcript: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recording: Option<Recording>,
}

/// A line of a transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Whose it is.
    pub voice: Voice,
    /// What was said, or what happened.
    pub text: String,
}

/// Who an [`Entry`] comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Voice {
    /// A person in this role.
    Person(String),
    /// The agent, speaking to a person.
    Agent,
    /// The chart, which tells of calls, results, events and states.
    Chart,
}

/// What it takes to replay a trial. Each model's calls are lines as in the runtime's recordings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recording {
    pub(crate) id: String,
    pub(crate) now: SystemTime,
    pub(crate) agent: Vec<Json>,
    pub(crate) persona: Vec<Json>,
    pub(crate) judge: Vec<Json>,
}

impl Report {
    /// Prints the table, and fails the test unless the run has passed.
    ///
    /// # Panics
    ///
    /// If the run has failed, or any trial has errored.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.outcome == Outcome::Passed, "the evaluation did not pass\n\n{self}");
        println!("{self}");
    }

    /// A failure is news even where some trials have errored.
    pub(crate) fn decide(&mut self) {
        let has_drop = self.drops().next().is_some();
        self.outcome = if has_drop || self.models.iter().any(|model| self.falls_short(model)) {
            Outcome::Failed
        } else if self.models.iter().any(|model| model.summary.errored > 0) {
            Outcome::Errored
        } else {
            Outcome::Passed
        };
    }

    fn drops(&self) -> impl Iterator<Item = &Change> {
        self.comparison.iter().flat_map(|own| &own.changes).filter(|change| change.is_drop)
    }

    fn falls_short(&self, model: &ModelResult) -> bool {
        // The rate is a mean of fractions, which may miss an equal bar by its last digit.
        let rate = model.summary.pass_1.map(|estimate| estimate.value + 1e-9);
        rate.zip(self.min_pass_rate).is_some_and(|(rate, least)| rate < least)
    }
}

impl Trial {
    /// One that was never begun.
    pub(crate) fn errored(reason: &str) -> Self {
        Self {
            outcome: Outcome::Errored,
            reasons: vec![reason.to_owned()],
            seconds: 0.0,
            usage: Usage::default(),
            persona_usage: Usage::default(),
            judge_usage: Usage::default(),
            stops: Stops::default(),
            transcript: Vec::new(),
            recording: None,
        }
    }
}
