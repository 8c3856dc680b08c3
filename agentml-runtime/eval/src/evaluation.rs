//! Setting a run up from Rust.

use std::fmt;
use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;

use agentml_runtime::__private::trial::Program;
use agentml_runtime::schemars::JsonSchema;
use agentml_runtime::{Chart, Dispatch, Model};
use serde::de::DeserializeOwned;

use crate::plan::{Plan, Settings};
use crate::report::Report;

/// Sets up a run of a file of cases. What is set here takes the place of what the file says.
#[must_use]
pub struct Evaluation {
    file: PathBuf,
    settings: Settings,
    supplied: Vec<(String, Arc<dyn Model>)>,
}

/// Why a run could not begin. No model has been asked.
pub struct Error(anyhow::Error);

impl Evaluation {
    /// An evaluation of the cases in `file`. Under `cargo test`, a relative path starts at the package's folder.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), settings: Settings::default(), supplied: Vec::new() }
    }

    /// Runs the cases on this model, which reports and `prices` know as `name`. Call it again for each other model.
    pub fn model(self, name: &str, model: impl Model) -> Self {
        self.supply(name, model).named_model(name)
    }

    /// As [`Self::model`], for `provider/name` as the environment sets it up.
    pub fn named_model(mut self, name: &str) -> Self {
        self.settings.models.push(name.to_owned());
        self
    }

    /// Has this model judge rubrics.
    pub fn judge_model(mut self, name: &str, model: impl Model) -> Self {
        self.settings.judge_model = Some(name.to_owned());
        self.supply(name, model)
    }

    /// Has this model play personas.
    pub fn persona_model(mut self, name: &str, model: impl Model) -> Self {
        self.settings.persona_model = Some(name.to_owned());
        self.supply(name, model)
    }

    fn supply(mut self, name: &str, model: impl Model) -> Self {
        self.supplied.push((name.to_owned(), Arc::new(model)));
        self
    }

    /// Sets how often each case is run on each model. The default is 5.
    pub fn repeats(mut self, repeats: u32) -> Self {
        self.settings.repeats = Some(repeats);
        self
    }

    /// Sets the k of pass^k. The default is 3, or the repeats if they are fewer.
    pub fn k(mut self, k: u32) -> Self {
        self.settings.k = Some(k);
        self
    }

    /// Sets how many trials run at once. The default is 4.
    pub fn jobs(mut self, jobs: u32) -> Self {
        self.settings.jobs = Some(jobs);
        self
    }

    /// Sets the share of its trials that each model must pass. The default is all, unless there is a baseline.
    pub fn min_pass_rate(mut self, rate: f64) -> Self {
        self.settings.min_pass_rate = Some(rate);
        self
    }

    /// Runs only the cases whose names have this in them, or what another call gives.
    pub fn case(mut self, part: &str) -> Self {
        self.settings.filters.push(part.to_owned());
        self
    }

    /// Fails the run if fewer trials pass than in this saved run or JSON report, by more than noise explains.
    pub fn baseline(mut self, file: impl Into<PathBuf>) -> Self {
        self.settings.baseline = Some(file.into());
        self
    }

    /// Asks no model, and takes every reply from this [saved run](Report::to_saved_run). Its models and its repeats
    /// take the place of any others.
    pub fn replay(mut self, file: impl Into<PathBuf>) -> Self {
        self.settings.replay = Some(file.into());
        self
    }

    /// Really makes the calls of MCP tools, HTTP and `memory` that can change something, in every trial.
    pub fn live(mut self) -> Self {
        self.settings.is_live = true;
        self
    }

    /// Lets a saved run have the replies that fill private variables, in the clear. It is for made-up data.
    pub fn with_private_replies(mut self) -> Self {
        self.settings.records_private = true;
        self
    }

    /// Passes this environment variable on to the agent's MCP servers.
    pub fn mcp_env(mut self, name: &str) -> Self {
        self.settings.setup.mcp_variables.push(name.to_owned());
        self
    }

    /// Lets a computed target of an HTTP `<send>` lie at or below this URL.
    pub fn allow_url(mut self, url: &str) -> Self {
        self.settings.setup.allowed_urls.push(url.to_owned());
        self
    }

    /// Runs the cases on the chart `C`, whose tools get their prepared results.
    ///
    /// # Errors
    ///
    /// If a file has a mistake, or a model is not set up. A case that fails is no error: see [`Report::outcome`].
    pub async fn run<C: Chart>(self) -> Result<Report, Error> {
        self.run_program(Program::of_chart::<C>()).await
    }

    /// As [`Self::run`], with a new host for each trial, which makes every call that has no prepared result.
    ///
    /// # Errors
    ///
    /// As for [`Self::run`].
    pub async fn run_with_host<C: Chart + Dispatch<H>, H: Send + Sync + 'static>(
        self,
        new_host: impl Fn() -> H + Send + Sync + 'static,
    ) -> Result<Report, Error> {
        self.run_program(Program::with_host::<C, H>(new_host)).await
    }

    /// Has [`extract`](agentml_runtime::extract()) read a `T` out of each case's one text. That is the case's output.
    ///
    /// # Errors
    ///
    /// As for [`Self::run`].
    pub async fn run_extract<T: JsonSchema + DeserializeOwned + 'static>(
        self,
    ) -> Result<Report, Error> {
        self.run_program(Program::of_extraction::<T>()).await
    }

    async fn run_program(self, mut program: Program) -> Result<Report, Error> {
        let plan = Plan::read(&self.file, self.settings).map_err(Error)?;
        for (name, model) in self.supplied {
            program.supply(&name, Box::pin(ready(Ok(model))));
        }
        let program = Arc::new(program);
        plan.run(&|setup| program.open(setup)).await.map_err(Error)
    }
}

impl fmt::Debug for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluation")
            .field("file", &self.file)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

/// The same as `Display`, since this is what a test that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
