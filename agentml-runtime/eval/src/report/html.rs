//! A report as one page, which has no script and loads nothing.

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value as Json, json};

use super::words::ALL_CASES;
use super::{CaseResult, ModelResult, Outcome, Report, Voice};

impl Report {
    /// The report as one HTML page, with the transcript of each trial that did not pass.
    pub fn to_html(&self) -> String {
        let page = json!({
            "file": self.file,
            "outcome": self.outcome,
            "conclusion": self.conclusion(),
            "findings": self.findings(),
            "headings": self.headings(),
            "models": self.models.iter().map(|model| self.section(model)).collect::<Json>(),
        });
        // The name's ending is what has every value escaped.
        let rendered = Environment::new().render_named_str(
            "page.html",
            include_str!("page.html"),
            Serde(&page),
        );
        rendered.expect("the template fits these values")
    }

    fn section(&self, model: &ModelResult) -> Json {
        let cases = model.cases.iter().map(|case| {
            json!({"row": self.row(&case.name, &case.summary), "line": case.line, "trials": unpassed(case)})
        });
        json!({
            "name": model.name,
            "cases": cases.collect::<Json>(),
            "total": self.row(ALL_CASES, &model.summary),
            "totals": model.summary.totals(),
        })
    }
}

fn unpassed(case: &CaseResult) -> Json {
    let trials = (1..).zip(&case.trials).filter(|(_, trial)| trial.outcome != Outcome::Passed);
    let trials = trials.map(|(number, trial): (u32, _)| {
        let entries = trial.transcript.iter().map(|entry| match &entry.voice {
            Voice::Person(role) => json!({"class": "person", "speaker": role, "text": entry.text}),
            Voice::Agent => json!({"class": "agent", "speaker": "agent", "text": entry.text}),
            Voice::Chart => json!({"class": "chart", "speaker": "", "text": entry.text}),
        });
        json!({"number": number, "outcome": trial.outcome, "reasons": trial.reasons, "entries": entries.collect::<Json>()})
    });
    trials.collect()
}
