//! From a saved file to a running program.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use agentml_build::__private::{Place, Trial, TrialProgram, lock_path, trial};
use agentml_build::{Diagnostic, Level};
use agentml_eval::trial::Link;
use agentml_runtime::__private::trial::Setup;
use anyhow::Result;
use tokio::sync::watch::Sender;

use super::Options;
use super::board::{PathStep, Problem};
use super::diagram::Diagram;
use super::watch::Watch;
use crate::trial::{ModelChoice, Process, build};

/// The compiler does not say where it looked for a file that is missing, so it is asked again this often.
const MISSING_FILE_PERIOD: Duration = Duration::from_secs(1);

/// A program that is ready, and the link to its one conversation.
pub(super) type Launched = Result<(Process, Link)>;

/// What came of reading the document.
pub(super) struct Reading {
    /// There is none if errors have left holes in the chart.
    pub(super) diagram: Option<Arc<Diagram>>,
    /// There is none if it has any error.
    pub(super) edition: Option<Arc<Edition>>,
    pub(super) problems: Vec<Problem>,
    watch: Watch,
    retry: Option<Instant>,
}

/// A document that has no errors.
pub(super) struct Edition {
    pub(super) program: TrialProgram,
    pub(super) model: ModelChoice,
    pub(super) version: u64,
}

impl Reading {
    /// The same program as the `last` keeps its version, and any other gets this one.
    pub(super) fn new(
        options: &Options,
        last: Option<&Edition>,
        drawn: Option<&Diagram>,
        version: u64,
    ) -> Self {
        let (document, since) = (&options.trial.document, SystemTime::now());
        let compilation = trial(&document.file, document.lenient);
        let also = [document.file.clone(), lock_path(&document.file)]
            .into_iter()
            .chain(options.trial.tools.clone());
        let is_missing = |diagnostic: &Diagnostic| {
            ["unreadable-file", "bad-schema-reference", "undeclared-namespace"]
                .contains(&diagnostic.code())
        };

        let trial = compilation.output;
        let mut problems: Vec<_> =
            compilation.diagnostics.iter().map(|own| problem(own, trial.as_ref())).collect();
        problems.sort_by_key(|problem| !problem.is_error);
        let program = trial.as_ref().and_then(|trial| trial.program.as_ref());
        let version =
            last.filter(|last| program == Some(&last.program)).map_or(version, |last| last.version);
        Self {
            diagram: trial.as_ref().map(|trial| Diagram::of(&trial.outline, version, drawn).into()),
            edition: trial.and_then(|Trial { program, .. }| {
                let program = program?;
                Some(Edition { model: ModelChoice::of(&program), program, version }.into())
            }),
            problems,
            watch: Watch::new(compilation.files.into_iter().chain(also), since),
            retry: compilation
                .diagnostics
                .iter()
                .any(is_missing)
                .then(|| Instant::now() + MISSING_FILE_PERIOD),
        }
    }

    pub(super) fn is_stale(&self) -> bool {
        self.watch.has_changed() || self.retry.is_some_and(|due| due <= Instant::now())
    }
}

fn problem(diagnostic: &Diagnostic, trial: Option<&Trial>) -> Problem {
    let path = diagnostic.path().iter().map(|step| {
        let (state, transition) = match trial.and_then(|trial| trial.place(step)) {
            Some(Place::State(state)) => (Some(state), None),
            Some(Place::Transition(transition)) => (None, Some(transition)),
            None => (None, None),
        };
        PathStep { text: step.text.trim().to_owned(), state, transition }
    });
    Problem {
        is_error: diagnostic.level() == Level::Error,
        message: diagnostic.message().to_owned(),
        rendered: diagnostic.to_string(),
        path: path.collect(),
    }
}

/// Builds an edition, and starts its program.
pub(super) async fn launch(
    document: PathBuf,
    edition: Arc<Edition>,
    setup: Setup,
    progress: Sender<String>,
) -> Launched {
    let say = |line: &str| _ = progress.send(line.to_owned());
    say("Building");
    let executable = build(&document, &edition.program, &edition.model, say).await?;
    if edition.model == ModelChoice::Embedded {
        say("Fetching the embedded model. The terminal shows how far it is");
    }
    let process = Process::start(executable)?;
    let link = Link::ready(process.open(Setup { model: edition.model.source(), ..setup })).await?;
    Ok((process, link))
}
