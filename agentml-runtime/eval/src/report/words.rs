//! The words and the figures that the table, the page and JUnit's XML share.

use super::{CaseResult, Change, Estimate, ModelResult, Outcome, Report, Summary};

/// The name of the row for a model's cases together.
pub(super) const ALL_CASES: &str = "all cases";

impl Report {
    pub(super) fn headings(&self) -> Vec<String> {
        let pass_k = (self.k > 1).then(|| format!("pass^{}", self.k));
        let start = ["case", "passed", "errored", "pass^1"].map(String::from).into_iter();
        start.chain(pass_k).chain(["stops", "tokens", "time", "cost"].map(String::from)).collect()
    }

    /// Tokens, time and cost are the mean of a trial.
    pub(super) fn row(&self, name: &str, summary: &Summary) -> Vec<String> {
        let trials = f64::from(summary.trials().max(1));
        let mut row = vec![
            name.to_owned(),
            format!("{}/{}", summary.passed, summary.passed + summary.failed),
            summary.errored.to_string(),
            estimate(summary.pass_1),
        ];
        row.extend((self.k > 1).then(|| estimate(summary.pass_k)));
        row.extend([
            summary.stops.checks.saturating_add(summary.stops.policies).to_string(),
            format!("{:.0}", summary.usage.total() as f64 / trials),
            format!("{:.1}s", summary.seconds / trials),
            summary.cost.map_or("-".into(), |cost| money(cost / trials)),
        ]);
        row
    }

    /// What no case reached, and how the run compares.
    pub(super) fn findings(&self) -> Vec<String> {
        let list = |what, names: &[String]| {
            (!names.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
        };
        let mut findings = Vec::new();
        findings.extend(list("States that no case reached", &self.unreached_states));
        findings.extend(list("Tools that no case called", &self.unreached_tools));
        if let Some(comparison) = &self.comparison {
            findings.extend(comparison.changes.iter().map(Change::in_words));
            findings.extend(list("Not in the baseline", &comparison.uncompared));
        }
        findings
    }

    /// Why this model fails the run, if it does.
    pub(super) fn shortfalls(&self, model: &ModelResult) -> Vec<String> {
        let Summary { passed, failed, pass_1, .. } = model.summary;
        let shortfall = self.min_pass_rate.zip(pass_1).filter(|_| self.falls_short(model));
        let shortfall = shortfall.map(|(least, rate)| match least {
            1.0 => format!("{} failed {failed} of {} trials", model.name, passed + failed),
            _ => format!(
                "{} passed {:.1}%, and must pass {:.1}%",
                model.name,
                100.0 * rate.value,
                100.0 * least
            ),
        });
        let has_dropped = self.drops().any(|change| change.model == model.name);
        shortfall
            .into_iter()
            .chain(has_dropped.then(|| format!("{} has dropped below its baseline", model.name)))
            .collect()
    }

    pub(super) fn conclusion(&self) -> String {
        let errored: u32 = self.models.iter().map(|model| model.summary.errored).sum();
        let mut reasons: Vec<_> =
            self.models.iter().flat_map(|model| self.shortfalls(model)).collect();
        reasons.extend(
            (errored > 0).then(|| format!("{errored} of the trials errored, and are not counted")),
        );
        let word = match self.outcome {
            Outcome::Passed => "Passed",
            Outcome::Failed => "Failed: ",
            Outcome::Errored => "Incomplete: ",
        };
        let replay = if self.is_replay {
            " This was a replay, with the saved run's tokens and times."
        } else {
            ""
        };
        format!("{word}{}.{replay}", reasons.join("; "))
    }
}

impl Summary {
    pub(super) fn totals(&self) -> Vec<String> {
        let cost = |cost: Option<f64>| {
            cost.map(|cost| format!(", costing {}", money(cost))).unwrap_or_default()
        };
        let (usage, testing) = (self.usage, self.testing_usage);
        let mut totals = vec![
            format!("Stops: {} by checks, {} by policies.", self.stops.checks, self.stops.policies),
            format!(
                "In all: {} tokens in ({} cached) and {} out{}.",
                usage.input,
                usage.cached,
                usage.output,
                cost(self.cost)
            ),
        ];
        if testing.total() > 0 {
            let cost = cost(self.testing_cost);
            totals.push(format!(
                "Personas and judges: {} tokens in and {} out{cost}.",
                testing.input, testing.output
            ));
        }
        totals
    }
}

impl CaseResult {
    /// Each reason for which trials have this outcome, with how many had it, the commonest first.
    pub(super) fn reasons(&self, outcome: Outcome) -> Vec<String> {
        let mut counts: Vec<(&str, u32)> = Vec::new();
        for reason in self
            .trials
            .iter()
            .filter(|trial| trial.outcome == outcome)
            .flat_map(|trial| &trial.reasons)
        {
            match counts.iter_mut().find(|(own, _)| own == reason) {
                Some((_, count)) => *count += 1,
                None => counts.push((reason, 1)),
            }
        }
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts.into_iter().map(|(reason, count)| format!("{count}x {reason}")).collect()
    }
}

impl Change {
    pub(super) fn in_words(&self) -> String {
        let reading = match self.p_value {
            _ if self.now >= self.before => String::new(),
            p if self.is_drop && p < 0.001 => ", a real drop (p < 0.001)".into(),
            p if self.is_drop => format!(", a real drop (p = {p:.3})"),
            p => format!(", which may be noise (p = {p:.3})"),
        };
        let case = self.case.as_deref().unwrap_or(ALL_CASES);
        format!(
            "Since the baseline, {}, {case}: {}% to {}%{reading}",
            self.model,
            percent(self.before),
            percent(self.now)
        )
    }
}

fn estimate(estimate: Option<Estimate>) -> String {
    estimate.map_or("-".into(), |own| {
        format!("{}% ({}-{})", percent(own.value), percent(own.low), percent(own.high))
    })
}

/// Only a certainty is rounded to 0 or 100.
fn percent(share: f64) -> f64 {
    let is_certain = !(1e-9..1.0 - 1e-9).contains(&share);
    if is_certain { (100.0 * share).round() } else { (100.0 * share).round().clamp(1.0, 99.0) }
}

/// With three digits that count, since a trial may cost a hundredth of a cent.
fn money(amount: f64) -> String {
    let decimals = if amount > 0.0 { (2.0 - amount.log10().floor()).clamp(2.0, 9.0) } else { 2.0 };
    format!("{amount:.*}", decimals as usize)
}
