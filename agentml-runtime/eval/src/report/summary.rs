//! The figures of many trials.

use agentml_runtime::__private::trial::Stops;
use agentml_runtime::model::Usage;
use serde::{Deserialize, Serialize};

use super::statistics::{Estimate, Tally, pass_k};
use super::{Outcome, Trial};
use crate::cases::Price;

/// The figures of a case or of a model. Tokens, time and money are totals, and include trials that errored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many trials passed.
    pub passed: u32,
    /// How many failed.
    pub failed: u32,
    /// How many errored, and so count in no pass rate.
    pub errored: u32,
    /// The chance that one trial passes, unless none counts.
    pub pass_1: Option<Estimate>,
    /// The chance that k trials of a case all pass, unless no case has so many that count.
    pub pass_k: Option<Estimate>,
    /// How often the document's rules stepped in.
    pub stops: Stops,
    /// How long the agent took.
    pub seconds: f64,
    /// The agent's tokens.
    pub usage: Usage,
    /// Their cost, if the model has a price.
    pub cost: Option<f64>,
    /// The tokens of personas and judges.
    pub testing_usage: Usage,
    /// Their cost, if each of those models that was asked has a price.
    pub testing_cost: Option<f64>,
}

/// The prices of a trial's models.
#[derive(Clone, Copy)]
pub(crate) struct Tariff {
    pub(crate) agent: Option<Price>,
    pub(crate) persona: Option<Price>,
    pub(crate) judge: Option<Price>,
}

impl Summary {
    /// Each of `cases` is the trials of one.
    pub(crate) fn of(cases: &[&[Trial]], k: u32, tariff: Tariff) -> Self {
        let (mut summary, mut persona, mut judge) =
            (Self::default(), Usage::default(), Usage::default());
        let tallies: Vec<_> = cases.iter().map(|trials| Tally::of(trials)).collect();
        for trial in cases.iter().copied().flatten() {
            match trial.outcome {
                Outcome::Passed => summary.passed += 1,
                Outcome::Failed => summary.failed += 1,
                Outcome::Errored => summary.errored += 1,
            }
            summary.stops += trial.stops;
            summary.seconds += trial.seconds;
            summary.usage += trial.usage;
            persona += trial.persona_usage;
            judge += trial.judge_usage;
        }
        summary.testing_usage += persona;
        summary.testing_usage += judge;
        let testing = [(persona, tariff.persona), (judge, tariff.judge)].into_iter();
        Self {
            pass_1: pass_k(&tallies, 1),
            pass_k: pass_k(&tallies, k),
            cost: cost(summary.usage, tariff.agent),
            testing_cost: testing
                .map(
                    |(usage, price)| {
                        if usage.total() == 0 { Some(0.0) } else { cost(usage, price) }
                    },
                )
                .sum(),
            ..summary
        }
    }

    pub(super) fn trials(&self) -> u32 {
        self.passed + self.failed + self.errored
    }
}

fn cost(usage: Usage, price: Option<Price>) -> Option<f64> {
    let Price { input, cached, cache_written, output } = price?;
    let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_written);
    let parts = [
        (fresh, input),
        (usage.cached, cached),
        (usage.cache_written, cache_written),
        (usage.output, output),
    ];
    Some(parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6)
}
