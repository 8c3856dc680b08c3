//! Evaluations as a user's test runs them, on the real engine and with models that follow a rule.

mod checks;
mod comparing;
mod mistakes;
mod outages;
mod playing;
mod reports;
#[path = "../../../../examples/support/shop.rs"]
mod shop;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agentml_eval::{Evaluation, Outcome, Report, Trial};
use agentml_runtime::Turn;
use agentml_runtime::model::{Model, ModelError, ModelFuture, Reply, Request, ToolCall, Usage};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

agentml_runtime::agentml!("../../examples/support/support.aml");
agentml_runtime::agentml!("../../examples/flight_search/flight_search.aml");
agentml_runtime::agentml!("charts/clerk.aml");
agentml_runtime::agentml!("charts/clerk_broken.aml");
agentml_runtime::agentml!("charts/manager.aml");
agentml_runtime::agentml!("charts/poster.aml");
agentml_runtime::agentml!("charts/teller.aml");
agentml_runtime::agentml!("charts/twice.aml");
agentml_runtime::agentml!("charts/two_desks.aml");
agentml_runtime::agentml!("charts/vault.aml");

const RESULTS: &str = include_str!("../../../../examples/support/results.yaml");
const PRIVATE_ID: &str = "customer-8841";
/// A step on which [`obedient`] signs in.
const SIGN_IN: &str = r#"'sign_in {"email": "ada@example.com", "code": "4711"}'"#;

type Answer = Result<Reply, ModelError>;
type Rule = dyn Fn(&Request, usize) -> Answer + Send + Sync;

/// A model that answers by a rule, and keeps what it was asked.
#[derive(Clone)]
struct Ruled {
    rule: Arc<Rule>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Ruled {
    /// The rule is also given the number of earlier requests.
    fn new(rule: impl Fn(&Request, usize) -> Answer + Send + Sync + 'static) -> Self {
        Self { rule: Arc::new(rule), requests: Arc::default() }
    }

    /// One that gives these values in turn, again and again.
    fn cycling(values: impl Into<Vec<Json>>) -> Self {
        let values = values.into();
        Self::new(move |_, count| Ok(Reply::new(values[count % values.len()].to_string())))
    }

    fn prompts(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|request| request.prompt.clone()).collect()
    }
}

impl Model for Ruled {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        let mut requests = self.requests.lock().unwrap();
        let answer = (self.rule)(request, requests.len());
        requests.push(request.clone());
        Box::pin(async { answer.map(|reply| reply.with_usage(Usage::new(1000, 400, 100))) })
    }
}

/// Takes a message such as `refund {"cents": 1}` for the call to make, and repeats any other.
fn obey(request: &Request) -> Answer {
    let turns = request.transcript.iter().map(|turn| &**turn);
    let Some(Turn::Message { text, .. }) =
        turns.clone().rfind(|turn| !matches!(turn, Turn::Note(_)))
    else {
        return Ok(Reply::new("Done."));
    };
    let call = text
        .split_once(' ')
        .and_then(|(name, args)| Some(ToolCall::new(name, serde_json::from_str(args).ok()?)));
    Ok(call.map_or_else(|| Reply::new(text), |call| Reply::calling([call])))
}

fn obedient() -> Ruled {
    Ruled::new(|request, _| obey(request))
}

/// A folder with `cases.yaml`, and the support example's prepared results.
struct Files(TempDir);

impl Files {
    fn new(cases: &str) -> Self {
        let files = Self(tempfile::tempdir().unwrap());
        files.write("results.yaml", RESULTS);
        files.write("cases.yaml", cases.replace("SIGN_IN", SIGN_IN));
        files
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, text).map(|()| path).unwrap()
    }

    fn evaluation(&self) -> Evaluation {
        Evaluation::new(self.0.path().join("cases.yaml")).jobs(1)
    }

    fn once_on(&self, model: impl Model) -> Evaluation {
        self.evaluation().repeats(1).model("model", model)
    }
}

/// The first trial of each case.
fn trials(report: &Report) -> Vec<&Trial> {
    report.models[0].cases.iter().map(|case| &case.trials[0]).collect()
}

fn reasons(report: &Report) -> Vec<String> {
    trials(report).iter().map(|trial| trial.reasons.join("; ")).collect()
}

fn every_format(report: &Report) -> [String; 5] {
    [
        report.to_string(),
        report.to_json(),
        report.to_saved_run(),
        report.to_junit(),
        report.to_html(),
    ]
}

fn ruling(is_met: bool) -> Json {
    json!({"reason": "So it seems.", "is_met": is_met})
}
