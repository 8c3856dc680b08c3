//! Pass rates with their intervals, and whether one has really dropped.

use serde::{Deserialize, Serialize};

use super::{Outcome, Trial};

/// The normal quantile of a 95% interval.
const Z: f64 = 1.959_964;
/// How often, at most, a comparison finds a drop where nothing has changed.
const FALSE_ALARMS: f64 = 0.05;

/// A probability, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The estimate itself, from 0 to 1.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// The trials of one case that count.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tally {
    pub(super) passed: u32,
    pub(super) failed: u32,
}

/// A one-sided exact test of whether fewer trials pass than before.
#[derive(Debug, Clone, Copy)]
pub(super) struct Test {
    pub(super) p_value: f64,
    /// The least that the p-value could have been, with as many passes in both runs together.
    least: f64,
}

impl Tally {
    pub(super) fn of(trials: &[Trial]) -> Self {
        let count = |outcome| trials.iter().filter(|trial| trial.outcome == outcome).count() as u32;
        Self { passed: count(Outcome::Passed), failed: count(Outcome::Failed) }
    }

    pub(super) fn total(self) -> u32 {
        self.passed + self.failed
    }
}

/// The chance that `k` trials of a case all pass, on average over the cases that have so many.
pub(super) fn pass_k(cases: &[Tally], k: u32) -> Option<Estimate> {
    let cases: Vec<_> = cases.iter().filter(|case| case.total() >= k).collect();
    let count = (!cases.is_empty()).then_some(cases.len() as f64)?;
    // Of all ways to pick k of a case's trials, the share in which all have passed.
    let share = |case: &&Tally| {
        let odds = |picked| {
            f64::from(case.passed.saturating_sub(picked)) / f64::from(case.total() - picked)
        };
        (0..k).map(odds).product::<f64>()
    };
    let value = cases.iter().map(share).sum::<f64>() / count;
    // That share varies no more than if the trials were split into separate groups of k, so Wilson's interval for
    // that many groups errs on the wide side.
    let spread: f64 = cases.iter().map(|case| f64::from(k) / f64::from(case.total())).sum();
    let groups = count * count / spread;
    let pull = Z * Z / groups;
    let margin = (pull * value * (1.0 - value) + pull * pull / 4.0).sqrt();
    let end = |margin: f64| (value + pull / 2.0 + margin) / (1.0 + pull);
    Some(Estimate {
        value,
        low: end(-margin).clamp(0.0, value),
        high: end(margin).clamp(value, 1.0),
    })
}

/// Fisher's test, with each case as a stratum, so that hard and easy cases are not mixed up.
///
/// Each pair is a case's tally before and now. If nothing has changed, its passes fall to the two runs at random.
pub(super) fn test(cases: &[(Tally, Tally)]) -> Test {
    // The chances of each number of passes now, counted from the fewest that are possible.
    let (mut chances, mut observed) = (vec![1.0], 0);
    for &(before, now) in cases {
        let fewest = (before.passed + now.passed).saturating_sub(before.total());
        observed += (now.passed - fewest) as usize;
        let own = hypergeometric(before, now, fewest);
        let mut sums = vec![0.0; chances.len() + own.len() - 1];
        for (start, chance) in own.iter().enumerate() {
            sums[start..].iter_mut().zip(&chances).for_each(|(sum, other)| *sum += chance * other);
        }
        chances = sums;
    }
    Test { p_value: chances[..=observed].iter().sum::<f64>().min(1.0), least: chances[0] }
}

fn hypergeometric(before: Tally, now: Tally, fewest: u32) -> Vec<f64> {
    let passes = before.passed + now.passed;
    // As logarithms, since the counts of ways overflow.
    let mut weights = vec![0.0];
    for taken in fewest..passes.min(now.total()) {
        let more = f64::from(now.total() - taken) * f64::from(passes - taken);
        let fewer = f64::from(taken + 1) * f64::from(before.total() + taken + 1 - passes);
        weights.push(weights[weights.len() - 1] + (more / fewer).ln());
    }
    let top = weights.iter().copied().fold(f64::MIN, f64::max);
    let sum: f64 = weights.iter().map(|weight| (weight - top).exp()).sum();
    weights.iter().map(|weight| (weight - top).exp() / sum).collect()
}

/// The p-value at or below which one of these tests shows a drop.
///
/// This is Tarone's form of Bonferroni's correction. A test that could not have reached the bar takes no share of
/// it, so cases that always pass do not hide one that has broken.
pub(super) fn threshold(tests: &[Test]) -> f64 {
    let mut least: Vec<_> = tests.iter().map(|test| test.least).collect();
    least.sort_by(f64::total_cmp);
    let bar = |shares: usize| FALSE_ALARMS / shares as f64;
    let is_enough = |&shares: &usize| least.get(shares).is_none_or(|next| *next > bar(shares));
    bar((1..least.len()).find(is_enough).unwrap_or(least.len().max(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(passed: u32, total: u32) -> Tally {
        Tally { passed, failed: total - passed }
    }

    fn draw(random: &mut fastrand::Rng, chance: f64) -> Tally {
        tally((0..5).filter(|_| random.f64() < chance).count() as u32, 5)
    }

    #[track_caller]
    fn assert_near(value: f64, expected: f64) {
        assert!((value - expected).abs() < 1e-4, "{value} is not {expected}");
    }

    #[test]
    fn figures_are_those_of_the_textbook() {
        let Estimate { value, low, high } = pass_k(&[tally(8, 10)], 1).unwrap();
        assert_near(value, 0.8);
        assert_near(low, 0.4902);
        assert_near(high, 0.9433);
        // 4 of the 10 ways to pick three of five miss the one failure. The last case has too few trials.
        assert_near(pass_k(&[tally(4, 5), tally(2, 5), tally(2, 2)], 3).unwrap().value, 0.2);
        assert_eq!(pass_k(&[tally(0, 0)], 1), None);

        assert_near(test(&[(tally(5, 5), tally(0, 5))]).p_value, 1.0 / 252.0);
        assert_near(test(&[(tally(3, 4), tally(1, 4))]).p_value, 17.0 / 70.0);
        assert_near(test(&[(tally(1, 1), tally(0, 1)); 3]).p_value, 0.125);
        assert_near(test(&[(tally(500, 1000), tally(500, 1000))]).p_value, 0.5178);
    }

    #[test]
    fn the_interval_holds_the_truth_and_noise_is_no_drop() {
        const RUNS: u32 = 1000;
        let (chances, mut random) =
            ([1.0, 0.95, 0.9, 0.8, 0.7, 0.5, 0.5, 0.3], fastrand::Rng::with_seed(1));
        let truth = chances.iter().map(|chance: &f64| chance.powi(3)).sum::<f64>() / 8.0;
        let (mut misses, mut alarms) = (0, [0, 0]);
        for _ in 0..RUNS {
            let before = chances.map(|chance| draw(&mut random, chance));
            let Estimate { low, high, .. } = pass_k(&before, 3).unwrap();
            misses += u32::from(!(low..=high).contains(&truth));
            for (alarms, factor) in alarms.iter_mut().zip([1.0, 0.5]) {
                let now = chances.map(|chance| draw(&mut random, chance * factor));
                let pairs: Vec<_> = before.into_iter().zip(now).collect();
                let tests: Vec<_> = pairs.chunks(1).map(test).chain([test(&pairs)]).collect();
                *alarms += u32::from(tests.iter().any(|own| own.p_value <= threshold(&tests)));
            }
        }
        assert!(misses <= RUNS / 20, "{misses}");
        assert!(alarms[0] <= RUNS / 20 && alarms[1] >= RUNS * 3 / 4, "{alarms:?}");
    }
}
