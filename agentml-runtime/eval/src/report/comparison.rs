//! Holding a run to an earlier one.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::statistics::{Tally, Test, pass_k, test, threshold};
use super::{ModelResult, Report};

/// How a run differs from its baseline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// For each model, its cases together, and then each case whose pass rate is lower than it was.
    pub changes: Vec<Change>,
    /// The models and the cases that the baseline does not have.
    pub uncompared: Vec<String>,
}

/// A pass rate, before and now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The model's name in this run.
    pub model: String,
    /// The case, unless this is of all that both runs have.
    pub case: Option<String>,
    /// The pass rate in the baseline.
    pub before: f64,
    /// The pass rate in this run.
    pub now: f64,
    /// How likely so few passes would be, had nothing changed.
    pub p_value: f64,
    /// Whether that is too unlikely to be noise, given how many rates were compared.
    pub is_drop: bool,
}

/// The tally of each case, by name.
type Tallies<'a> = Vec<(&'a str, Tally)>;

pub(crate) fn compare(baseline: &Report, models: &[ModelResult]) -> Comparison {
    let tallies = models.iter().map(|model| {
        (
            &*model.name,
            model.cases.iter().map(|case| (&*case.name, Tally::of(&case.trials))).collect(),
        )
    });
    compare_tallies(baseline, &tallies.collect::<Vec<_>>())
}

/// Refuses a baseline against which even a run in which everything fails would pass.
pub(crate) fn admit_baseline(
    baseline: &Report,
    models: &[String],
    cases: &[&str],
    repeats: u32,
) -> Result<()> {
    let worst: Tallies<'_> =
        cases.iter().map(|name| (*name, Tally { passed: 0, failed: repeats })).collect();
    let worst: Vec<_> = models.iter().map(|model| (&**model, worst.clone())).collect();
    let Comparison { changes, .. } = compare_tallies(baseline, &worst);
    ensure!(!changes.is_empty(), "it has no result for any of these cases on any of these models");
    let can_drop = changes.iter().any(|change| change.is_drop);
    ensure!(
        can_drop,
        "no drop could be told from noise: it has too few passes, or the runs have too few repeats"
    );
    Ok(())
}

fn compare_tallies(baseline: &Report, models: &[(&str, Tallies<'_>)]) -> Comparison {
    let (mut tested, mut uncompared) = (Vec::new(), Vec::new());
    for (model, cases) in models {
        let earlier = match (&baseline.models[..], models) {
            // One model may be tried in the place of another.
            ([only], [_]) => Some(only),
            (all, _) => all.iter().find(|own| own.name == *model),
        };
        let Some(earlier) = earlier else {
            uncompared.push((*model).to_owned());
            continue;
        };
        let earlier: HashMap<_, _> =
            earlier.cases.iter().map(|case| (&*case.name, Tally::of(&case.trials))).collect();
        let (mut pairs, first) = (Vec::new(), tested.len());
        for &(case, now) in cases {
            match earlier.get(case).filter(|before| before.total() > 0) {
                Some(_) if now.total() == 0 => {}
                Some(&before) => {
                    tested.extend(change(model, Some(case), &[*pairs.push_mut((before, now))]))
                }
                None if uncompared.iter().any(|own| own == case) => {}
                None => uncompared.push(case.to_owned()),
            }
        }
        tested.splice(first..first, change(model, None, &pairs));
    }
    let bar = threshold(&tested.iter().map(|(_, test)| *test).collect::<Vec<_>>());
    let changes =
        tested.into_iter().map(|(change, _)| Change { is_drop: change.p_value <= bar, ..change });
    let changes = changes.filter(|change| change.case.is_none() || change.now < change.before);
    Comparison { changes: changes.collect(), uncompared }
}

fn change(model: &str, case: Option<&str>, pairs: &[(Tally, Tally)]) -> Option<(Change, Test)> {
    let (before, now): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let (before, now, test) = (pass_k(&before, 1)?.value, pass_k(&now, 1)?.value, test(pairs));
    let (model, case) = (model.to_owned(), case.map(Into::into));
    Some((Change { model, case, before, now, p_value: test.p_value, is_drop: false }, test))
}
