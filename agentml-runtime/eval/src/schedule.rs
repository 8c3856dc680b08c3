//! Running every trial, a bounded number at once, and adding them up.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use agentml_runtime::__private::trial::CallableKind;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cases::{Case, Price};
use crate::report::{
    CaseResult, ModelResult, Outcome, Report, Summary, Tariff, Trial, VERSION, compare,
};
use crate::run::{Cast, Stage, Tried, seconds};
use crate::yaml::Word;

/// A model that has failed so many trials, and answered in none, is down or misnamed. The rest would only wait.
const MAX_UNANSWERED: u32 = 8;

/// The names of a run's models.
pub(crate) struct Lineup {
    pub(crate) models: Vec<String>,
    pub(crate) persona: Option<String>,
    pub(crate) judge: Option<String>,
}

pub(crate) struct Schedule<'a> {
    pub(crate) stage: Stage<'a>,
    pub(crate) file: &'a Path,
    pub(crate) cases: Vec<&'a Case>,
    pub(crate) lineup: Lineup,
    pub(crate) prices: &'a [(Word, Price)],
    pub(crate) repeats: u32,
    pub(crate) k: u32,
    pub(crate) jobs: u32,
    pub(crate) min_pass_rate: Option<f64>,
    pub(crate) baseline: Option<&'a Report>,
    pub(crate) replay: Option<&'a Report>,
}

/// A trial, by the positions of its model and its case, and its own among that case's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    model: usize,
    case: usize,
    repeat: usize,
}

#[derive(Default)]
struct Health {
    has_answered: AtomicBool,
    unanswered: AtomicU32,
}

impl Schedule<'_> {
    pub(crate) async fn run(self) -> Report {
        let (started, slots) = (Instant::now(), self.slots());
        let health: Vec<_> = self.lineup.models.iter().map(|_| Health::default()).collect();
        let bar = progress_bar(slots.len());
        let tries = stream::iter(slots).map(|slot| {
            let (this, health) = (&self, &health[slot.model]);
            async move { (slot, this.fill(slot, health).await) }
        });
        let mut tries = tries.buffer_unordered(self.jobs as usize);

        let (mut trials, mut states, mut calls) = (BTreeMap::new(), HashSet::new(), HashSet::new());
        let (mut failed, mut errored) = (0, 0);
        while let Some((slot, tried)) = tries.next().await {
            failed += u32::from(tried.trial.outcome == Outcome::Failed);
            errored += u32::from(tried.trial.outcome == Outcome::Errored);
            bar.set_message(format!("{failed} failed, {errored} errored"));
            bar.inc(1);
            states.extend(tried.states);
            calls.extend(tried.calls);
            trials.insert(slot, tried.trial);
        }
        bar.finish_and_clear();

        let mut trials = trials.into_values();
        let models: Vec<_> =
            self.lineup.models.iter().map(|name| self.result(name, &mut trials)).collect();
        let catalog = self.stage.catalog;
        let tools = catalog.calls.iter().filter(|(_, call)| call.kind >= CallableKind::Function);
        let mut report = Report {
            version: VERSION,
            file: self.file.display().to_string(),
            outcome: Outcome::Errored,
            k: self.k,
            min_pass_rate: self.min_pass_rate,
            is_replay: self.replay.is_some(),
            seconds: seconds(started.elapsed()),
            persona_model: self.lineup.persona.clone(),
            judge_model: self.lineup.judge.clone(),
            unreached_states: catalog
                .states
                .iter()
                .filter(|id| !states.contains(*id))
                .cloned()
                .collect(),
            unreached_tools: tools
                .map(|(name, _)| name)
                .filter(|name| !calls.contains(*name))
                .cloned()
                .collect(),
            comparison: self.baseline.map(|baseline| compare(baseline, &models)),
            models,
        };
        report.decide();
        report
    }

    /// Every case has its first trial before any has its second, so that a server's bad minute is spread over all.
    fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for model in 0..self.lineup.models.len() {
            for repeat in 0..self.repeats as usize {
                slots.extend((0..self.cases.len()).map(|case| Slot { model, case, repeat }));
            }
        }
        slots
    }

    async fn fill(&self, slot: Slot, health: &Health) -> Tried {
        let (Lineup { models, persona, judge }, case) = (&self.lineup, self.cases[slot.case]);
        if let Some(saved) = self.replay {
            return self.replay_of(saved, slot).await;
        }
        if !health.has_answered.load(Relaxed) && health.unanswered.load(Relaxed) >= MAX_UNANSWERED {
            return Tried::skipped("it was not run, since the model had answered in no trial");
        }
        let [persona, judge] = [persona, judge].map(|name| name.as_deref().unwrap_or_default());
        let tried =
            self.stage.try_case(case, Cast::named(&models[slot.model], persona, judge)).await;
        match tried.was_unanswered {
            true => _ = health.unanswered.fetch_add(1, Relaxed),
            false => health.has_answered.store(true, Relaxed),
        }
        tried
    }

    async fn replay_of(&self, saved: &Report, slot: Slot) -> Tried {
        let case = self.cases[slot.case];
        let model = saved.models.iter().find(|own| own.name == self.lineup.models[slot.model]);
        let earlier =
            model.and_then(|model| model.cases.iter().find(|own| own.name == case.name.text));
        let Some(earlier) = earlier.and_then(|earlier| earlier.trials.get(slot.repeat)) else {
            return Tried::skipped("the saved run does not have this case");
        };
        let Some(recording) = earlier.recording.clone() else {
            return Tried::skipped(
                "the saved run has no replies for it: they may be private, or it was never run",
            );
        };
        let mut tried = self.stage.try_case(case, Cast::recorded(recording)).await;
        tried.trial.seconds = earlier.seconds;
        tried
    }

    /// Takes one model's trials from the front of `trials`.
    fn result(&self, model: &str, trials: &mut impl Iterator<Item = Trial>) -> ModelResult {
        let price = |name: Option<&str>| {
            self.prices.iter().find(|(own, _)| name == Some(&own.text)).map(|(_, price)| *price)
        };
        let Lineup { persona, judge, .. } = &self.lineup;
        let tariff = Tariff {
            agent: price(Some(model)),
            persona: price(persona.as_deref()),
            judge: price(judge.as_deref()),
        };
        let cases = self.cases.iter().map(|Case { name, .. }| {
            let trials: Vec<_> = trials.take(self.repeats as usize).collect();
            let summary = Summary::of(&[&trials], self.k, tariff);
            CaseResult { name: name.text.clone(), line: name.place.line, summary, trials }
        });
        let cases: Vec<_> = cases.collect();
        let all: Vec<_> = cases.iter().map(|case| &case.trials[..]).collect();
        ModelResult { name: model.to_owned(), summary: Summary::of(&all, self.k, tariff), cases }
    }
}

/// It is drawn only on a terminal.
fn progress_bar(trials: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} trials, {elapsed}: {msg}");
    let bar = ProgressBar::new(trials as u64).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.expect("the template is valid"));
    bar.set_message("0 failed, 0 errored");
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(500));
    }
    bar
}
