//! A run that has been read and settled, and has yet to be paid for. Nothing here is covered by semver.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agentml_runtime::__private::trial::{Catalog, DOCUMENT_MODEL, ModelSource, Order, Setup};
use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::cases::{self, Case, MAX_REPEATS, Suite};
use crate::report::{Report, admit_baseline};
use crate::run::Stage;
use crate::schedule::{Lineup, Schedule};
use crate::trial::{Link, Opener};
use crate::yaml::{Node, Word, unknown};

const DEFAULT_REPEATS: u32 = 5;
const DEFAULT_K: u32 = 3;
const DEFAULT_JOBS: u32 = 4;
const MAX_JOBS: u32 = 256;
const MAX_TRIALS: usize = 50_000;

/// What the caller says in the place of the file, or besides it.
#[derive(Debug, Default)]
pub struct Settings {
    pub models: Vec<String>,
    pub judge_model: Option<String>,
    pub persona_model: Option<String>,
    pub repeats: Option<u32>,
    pub k: Option<u32>,
    pub jobs: Option<u32>,
    pub min_pass_rate: Option<f64>,
    /// Only the cases whose names have one of these in them are run, if there are any.
    pub filters: Vec<String>,
    pub baseline: Option<PathBuf>,
    pub replay: Option<PathBuf>,
    pub is_live: bool,
    pub records_private: bool,
    /// What each conversation's setup starts from.
    pub setup: Setup,
}

pub struct Plan {
    file: PathBuf,
    suite: Suite,
    settings: Settings,
    repeats: u32,
    k: u32,
    baseline: Option<Report>,
    replay: Option<Report>,
}

/// The names of the cases in `text`, as the file at `path` would be read.
pub fn case_names(text: &str, path: &Path) -> Result<Vec<String>> {
    let suite = Suite::of(&Node::parse(text, &path.display().to_string())?, path)?;
    Ok(suite.cases.into_iter().map(|case| case.name.text).collect())
}

impl Plan {
    /// Finds the mistakes that show without the agent.
    pub fn read(file: &Path, mut settings: Settings) -> Result<Self> {
        let mut suite = Suite::read(file)?;
        let names = || suite.cases.iter().map(|case| &case.name.text);
        if let Some(idle) =
            settings.filters.iter().find(|filter| !names().any(|name| name.contains(*filter)))
        {
            bail!(unknown(idle, "a part of any case's name", names()));
        }
        if settings.models.is_empty() {
            settings.models = suite.models.clone();
        }
        settings.judge_model = settings.judge_model.or(suite.judge_model.take());
        settings.persona_model = settings.persona_model.or(suite.persona_model.take());
        settings.min_pass_rate = settings.min_pass_rate.or(suite.min_pass_rate);

        let baseline = settings.baseline.as_deref().map(Report::read).transpose()?;
        let replay = settings.replay.as_deref().map(read_replay).transpose()?;
        let mut repeats = settings.repeats.or(suite.repeats).unwrap_or(DEFAULT_REPEATS);
        if let Some(saved) = &replay {
            ensure!(!settings.is_live, "a replay cannot be live");
            settings.models = saved.models.iter().map(|model| model.name.clone()).collect();
            (settings.judge_model, settings.persona_model) =
                (saved.judge_model.clone(), saved.persona_model.clone());
            let counts =
                saved.models.iter().flat_map(|model| &model.cases).map(|case| case.trials.len());
            repeats = counts.max().unwrap_or_default().try_into()?;
        }
        // A quick run with fewer repeats should not have to lower the file's k as well.
        let usual = suite.k.or(replay.as_ref().map(|saved| saved.k)).unwrap_or(DEFAULT_K);
        let k = settings.k.unwrap_or(usual.min(repeats));

        ensure!(
            (1..=MAX_REPEATS).contains(&repeats),
            "the repeats must be from 1 to {MAX_REPEATS}"
        );
        ensure!(
            (1..=repeats).contains(&k),
            "k must be from 1 to the number of repeats, which is {repeats}"
        );
        ensure!(
            settings.jobs.is_none_or(|jobs| (1..=MAX_JOBS).contains(&jobs)),
            "the jobs must be from 1 to {MAX_JOBS}"
        );
        let is_rate = settings.min_pass_rate.is_none_or(|rate| (0.0..=1.0).contains(&rate));
        ensure!(is_rate, "the least pass rate must be from 0 to 1");
        let mut seen = BTreeSet::new();
        settings.models.retain(|name| seen.insert(name.clone()));

        let plan = Self { file: file.to_owned(), suite, settings, repeats, k, baseline, replay };
        let trials = plan.cases().count() * plan.settings.models.len().max(1) * repeats as usize;
        ensure!(trials <= MAX_TRIALS, "that is {trials} trials, and a run may have {MAX_TRIALS}");
        Ok(plan)
    }

    /// The document that the file names.
    pub fn agent(&self) -> Result<&Path> {
        let missing =
            || format!("{} does not name its document: add `agent: FILE.aml`", self.file.display());
        self.suite.agent.as_deref().with_context(missing)
    }

    /// The files of cases, prepared results and earlier runs that it has read.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let scenes = self.suite.cases.iter().map(|case| &case.scene).chain([&self.suite.shared]);
        let runs = self.settings.baseline.iter().chain(&self.settings.replay);
        let named = runs.chain([&self.file]).map(PathBuf::as_path);
        scenes.flat_map(|scene| scene.tools.files()).chain(named)
    }

    /// Has the run use this model if neither the file nor the caller names one, and says whether it will.
    pub fn default_to(&mut self, model: &str) -> bool {
        let is_unnamed = self.settings.models.is_empty();
        self.settings.models.extend(is_unnamed.then(|| model.to_owned()));
        is_unnamed
    }

    /// Whether the model of this name may be asked.
    pub fn asks(&self, model: &str) -> bool {
        let Settings { models, judge_model, persona_model, .. } = &self.settings;
        self.replay.is_none()
            && models.iter().chain(judge_model).chain(persona_model).any(|own| own == model)
    }

    fn cases(&self) -> impl Iterator<Item = &Case> {
        let filters = &self.settings.filters;
        let is_chosen = |case: &&Case| {
            filters.is_empty() || filters.iter().any(|own| case.name.text.contains(own))
        };
        self.suite.cases.iter().filter(is_chosen)
    }

    /// No model is asked until the whole file fits the agent, and every model is set up.
    pub async fn run(mut self, open: Opener<'_>) -> Result<Report> {
        let setup =
            Setup { model: ModelSource::Recorded(Vec::new()), ..self.settings.setup.clone() };
        let mut link = Link::ready(open(setup)).await?;
        cases::admit(&self.suite, &link.catalog)?;
        if !link.catalog.is_extraction {
            self.admit_starts(&mut link).await?;
        }
        let catalog = link.into_catalog();

        self.default_to(&usual_model(&catalog));
        let cases: Vec<_> = self.cases().collect();
        let lineup = self.lineup(&cases)?;
        self.admit_prices(&lineup, &catalog)?;
        if let Some((baseline, path)) = self.baseline.as_ref().zip(self.settings.baseline.as_ref())
        {
            let names: Vec<_> = cases.iter().map(|case| &*case.name.text).collect();
            admit_baseline(baseline, &lineup.models, &names, self.repeats)
                .with_context(|| format!("{} cannot be the baseline", path.display()))?;
        }
        if self.replay.is_none() {
            for name in lineup.models.iter().chain(&lineup.persona).chain(&lineup.judge) {
                let setup = Setup {
                    model: ModelSource::Named(name.clone()),
                    is_only_consulted: true,
                    ..Setup::default()
                };
                Link::ready(open(setup))
                    .await
                    .with_context(|| format!("cannot use the model `{name}`"))?;
            }
        }

        let Settings { min_pass_rate, jobs, is_live, records_private, ref setup, .. } =
            self.settings;
        let schedule = Schedule {
            stage: Stage {
                open,
                catalog: &catalog,
                setup,
                shared: &self.suite.shared,
                is_live,
                records_private,
            },
            file: &self.file,
            cases,
            lineup,
            prices: &self.suite.prices,
            repeats: self.repeats,
            k: self.k,
            jobs: jobs.unwrap_or(DEFAULT_JOBS),
            // A baseline takes the place of the demand that everything pass.
            min_pass_rate: min_pass_rate.or(self.baseline.is_none().then_some(1.0)),
            baseline: self.baseline.as_ref(),
            replay: self.replay.as_ref(),
        };
        Ok(schedule.run().await)
    }

    /// Starts the chart with each case's data. None of its calls is made.
    async fn admit_starts(&self, link: &mut Link) -> Result<()> {
        for case in self.cases() {
            let data = case.scene.over(&self.suite.shared).starting_data();
            let started = link.order(Order::Start { data, now: SystemTime::now() }).await?;
            started.map_err(|reason| {
                case.name.place.error(format_args!("this case cannot start: {reason}"))
            })?;
        }
        Ok(())
    }

    /// A price may be for a model that only other runs use. But one that is nearly that of an unpriced model is a slip.
    fn admit_prices(&self, lineup: &Lineup, catalog: &Catalog) -> Result<()> {
        let Suite { prices, models, .. } = &self.suite;
        let asked = || lineup.models.iter().chain(&lineup.persona).chain(&lineup.judge);
        let named = || asked().chain(models).chain(catalog.models.iter().flatten());
        for model in asked().filter(|model| prices.iter().all(|(own, _)| own.text != **model)) {
            let is_slip = |name: &str| {
                let is_same_version =
                    name.matches(char::is_numeric).eq(model.matches(char::is_numeric));
                model.ends_with(&format!("/{name}"))
                    || (is_same_version && strsim::osa_distance(name, model) == 1)
            };
            let mut idle = prices.iter().filter(|(own, _)| named().all(|name| *name != own.text));
            if let Some((slip, _)) = idle.find(|(own, _)| is_slip(&own.text)) {
                return Err(slip.place.error(format_args!(
                    "`{}` is not a model of this run, and `{model}` has no price",
                    slip.text
                )));
            }
        }
        Ok(())
    }

    /// Unless others are named, the first model also plays and judges for the rest, so that all are measured alike.
    fn lineup(&self, cases: &[&Case]) -> Result<Lineup> {
        let models = self.settings.models.clone();
        let choose = |named: &Option<String>, key: &str, user: Option<&Word>| {
            let Some(user) = user else { return Ok(None) };
            match named.as_ref().unwrap_or(&models[0]) {
                name if name == DOCUMENT_MODEL && self.replay.is_none() => {
                    Err(user.place.error(format_args!("this needs a model: name one as `{key}`")))
                }
                name => Ok(Some(name.clone())),
            }
        };
        let persona = cases.iter().find_map(|case| Some(&case.persona.as_ref()?.description));
        let persona = choose(&self.settings.persona_model, "persona_model", persona)?;
        let rubric = cases.iter().find_map(|case| case.expect.rubrics.first());
        let judge = choose(&self.settings.judge_model, "judge_model", rubric)?;
        Ok(Lineup { models, persona, judge })
    }
}

fn read_replay(path: &Path) -> Result<Report> {
    let saved = Report::read(path)?;
    let mut trials =
        saved.models.iter().flat_map(|model| &model.cases).flat_map(|case| &case.trials);
    match trials.any(|trial| trial.recording.is_some()) {
        true => Ok(saved),
        false => Err(anyhow!(
            "{} has no replies to replay: it is a report and no saved run, or every trial had private replies",
            path.display()
        )),
    }
}

/// The one in `AGENTML_MODEL`, or else the document's.
fn usual_model(catalog: &Catalog) -> String {
    let named = env::var("AGENTML_MODEL").ok().map(|name| name.trim().to_owned());
    let only = catalog.models.first().filter(|_| catalog.models.len() == 1).cloned().flatten();
    let named = named.filter(|name| !name.is_empty() && !catalog.models.is_empty());
    named.or(only).unwrap_or_else(|| DOCUMENT_MODEL.to_owned())
}
