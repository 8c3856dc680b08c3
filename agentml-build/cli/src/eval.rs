//! `agentml eval`

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use agentml_build::__private::{Trial, trial};
use agentml_eval::plan::{Plan, Settings};
use agentml_eval::{Outcome, Report};
use agentml_runtime::__private::trial::EMBEDDED_MODEL;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use crate::Failure;
use crate::trial::{ModelChoice, Permissions, Process, build_showing_progress};

#[derive(Args)]
#[command(after_help = "It exits with 0 if the run passes, 1 if it fails, 2 if it cannot begin, \
                        and 3 if it is incomplete, as when a model's server has failed.")]
pub(crate) struct Options {
    /// A YAML file of cases, which names its agent
    file: PathBuf,
    /// Run on this model, such as `openai/gpt-5-mini` or `embedded`. Repeat it for several
    #[arg(long = "model", value_name = "NAME")]
    models: Vec<String>,
    /// The model that judges rubrics
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// The model that plays personas
    #[arg(long, value_name = "NAME")]
    persona_model: Option<String>,
    /// Only the cases whose names have this text in them
    #[arg(long = "case", value_name = "TEXT")]
    filters: Vec<String>,
    /// How often each case is run on each model [default: 5]
    #[arg(long, value_name = "N")]
    repeats: Option<u32>,
    /// The k of pass^k [default: 3]
    #[arg(short, value_name = "N")]
    k: Option<u32>,
    /// How many trials run at once [default: 4]
    #[arg(short, long, value_name = "N")]
    jobs: Option<u32>,
    /// The share of its trials that each model must pass [default: 1, unless there is a baseline]
    #[arg(long, value_name = "RATE")]
    min_pass_rate: Option<f64>,
    /// Fail if fewer trials pass than in this saved run or JSON report, by more than noise explains
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Ask no model, and take every reply from this saved run
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["models", "judge_model", "persona_model", "repeats", "live"])]
    replay: Option<PathBuf>,
    /// Save the run with the models' replies, for `--replay` and `--baseline`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Also save the replies that fill private variables. It is for made-up data
    #[arg(long, requires = "save")]
    save_private: bool,
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the report as a page, with each failed transcript
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Really make the calls that can change something, in every trial
    #[arg(long)]
    live: bool,
    /// Only warn of code that SCXML lets fail at run time
    #[arg(long)]
    lenient: bool,
    #[command(flatten)]
    permissions: Permissions,
}

type Format = fn(&Report) -> String;

pub(crate) async fn run(options: Options, out: &mut impl Write) -> Result<(), Failure> {
    let report = evaluate(&options).await.map_err(|error| Failure::Usage(format!("{error:#}")))?;
    // The run has been paid for, so no output is given up for another's failure.
    let written: Vec<_> = (options.outputs())
        .map(|(path, format)| fs::write(path, format(&report)).with_context(|| unwritable(path)))
        .collect();
    write!(out, "{report}")?;
    if let (Some(_), count @ 1..) = (&options.save, report.private_trials()) {
        let advice = "If the data is made up, add --save-private.";
        writeln!(
            io::stderr(),
            "Private replies keep {count} of the trials from being replayed. {advice}"
        )?;
    }
    written.into_iter().collect::<Result<()>>()?;
    match report.outcome {
        Outcome::Passed => Ok(()),
        Outcome::Failed => Err(Failure::Errors),
        Outcome::Errored => Err(Failure::Incomplete),
    }
}

async fn evaluate(options: &Options) -> Result<Report> {
    let mut plan = Plan::read(&options.file, options.settings())?;
    let document = plan.agent()?.to_owned();
    options.prepare_outputs(plan.inputs().chain([&*document]))?;
    let compilation = trial(&document, options.lenient);
    crate::print(&compilation.diagnostics)?;
    let Some(Trial { program: Some(program), .. }) = compilation.output else {
        bail!("{} does not compile", document.display());
    };

    let usual = ModelChoice::of(&program);
    if usual == ModelChoice::Embedded && plan.default_to(EMBEDDED_MODEL) {
        writeln!(io::stderr(), "Model: {usual}.")?;
    }
    let linked =
        if plan.asks(EMBEDDED_MODEL) { ModelChoice::Embedded } else { ModelChoice::Documents };
    let process = Process::start(build_showing_progress(&document, &program, &linked).await?)?;
    let report = plan.run(&|setup| process.open(setup)).await;
    process.stop().await;
    report
}

impl Options {
    fn settings(&self) -> Settings {
        Settings {
            models: self.models.clone(),
            judge_model: self.judge_model.clone(),
            persona_model: self.persona_model.clone(),
            repeats: self.repeats,
            k: self.k,
            jobs: self.jobs,
            min_pass_rate: self.min_pass_rate,
            filters: self.filters.clone(),
            baseline: self.baseline.clone(),
            replay: self.replay.clone(),
            is_live: self.live,
            records_private: self.save_private,
            setup: self.permissions.setup(),
        }
    }

    fn outputs(&self) -> impl Iterator<Item = (&Path, Format)> {
        let all: [(_, Format); 4] = [
            (&self.save, Report::to_saved_run),
            (&self.json, Report::to_json),
            (&self.junit, Report::to_junit),
            (&self.html, Report::to_html),
        ];
        all.into_iter().filter_map(|(path, format)| Some((path.as_deref()?, format)))
    }

    /// Finds out before the run that each report has a place of its own to go.
    fn prepare_outputs<'a>(&self, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        let inputs: HashSet<_> = inputs.flat_map(fs::canonicalize).collect();
        let mut outputs = HashSet::new();
        for (path, _) in self.outputs() {
            let (place, name) =
                (place_for(path).with_context(|| unwritable(path))?, path.display());
            // A run that had dropped would become the standard for the next.
            ensure!(
                !inputs.contains(&place),
                "this run reads {name}, so it will not write over it"
            );
            ensure!(!place.is_dir(), "{name} is a folder");
            ensure!(outputs.insert(place), "{name} is named for two reports");
        }
        Ok(())
    }
}

/// The canonical form of `path`. If no file is there, this makes sure that one can be made.
fn place_for(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        fs::File::create_new(path)?;
        let place = fs::canonicalize(path);
        fs::remove_file(path).and(place)
    })
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
