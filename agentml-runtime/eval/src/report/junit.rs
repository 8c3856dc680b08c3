//! A report as JUnit's XML, which has a failure just if the run has failed.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::words::ALL_CASES;
use super::{CaseResult, ModelResult, Outcome, Report};

struct TestCase<'a> {
    name: &'a str,
    seconds: f64,
    /// `failure` or `error`, with its message.
    fault: Option<(&'static str, String)>,
    details: Vec<String>,
}

impl Report {
    /// The report as JUnit XML: a suite for each model, with a test for each case and one for all of them together.
    pub fn to_junit(&self) -> String {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        self.write_suites(&mut writer).expect("writing to memory cannot fail");
        String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
    }

    fn write_suites(&self, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        let root =
            writer.create_element("testsuites").with_attribute(("name", &*legal(&self.file)));
        root.write_inner_content(|writer| {
            self.models.iter().try_for_each(|model| self.write_suite(model, writer))
        })?;
        Ok(())
    }

    fn write_suite(&self, model: &ModelResult, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let mut tests: Vec<_> = model.cases.iter().map(|case| self.test_of(model, case)).collect();
        let shortfalls = self.shortfalls(model);
        tests.push(TestCase {
            name: ALL_CASES,
            seconds: 0.0,
            fault: (!shortfalls.is_empty()).then(|| ("failure", shortfalls.join("; "))),
            details: [model.summary.totals(), self.findings()].concat(),
        });
        let count = |tag| {
            tests.iter().filter(|test| matches!(test.fault, Some((own, _)) if own == tag)).count()
        };
        let name = legal(&model.name);
        let suite = writer.create_element("testsuite").with_attributes([
            ("name", &*name),
            ("tests", &tests.len().to_string()),
            ("failures", &count("failure").to_string()),
            ("errors", &count("error").to_string()),
            ("time", &format!("{:.3}", model.summary.seconds)),
        ]);
        suite.write_inner_content(|writer| {
            tests.iter().try_for_each(|test| test.write(&name, writer))
        })?;
        Ok(())
    }

    fn test_of<'a>(&self, model: &ModelResult, case: &'a CaseResult) -> TestCase<'a> {
        let summary = &case.summary;
        let has_dropped = self
            .drops()
            .any(|own| own.model == model.name && own.case.as_ref() == Some(&case.name));
        let of_trials = |count, word| format!("{count} of {} trials {word}", summary.trials());
        let fault = if summary.failed > 0 && (has_dropped || self.falls_short(model)) {
            Some(("failure", of_trials(summary.failed, "failed")))
        } else {
            (summary.errored > 0).then(|| ("error", of_trials(summary.errored, "errored")))
        };
        let passed = vec![of_trials(summary.passed, "passed")];
        let details =
            [passed, case.reasons(Outcome::Failed), case.reasons(Outcome::Errored)].concat();
        TestCase { name: &case.name, seconds: summary.seconds, fault, details }
    }
}

impl TestCase<'_> {
    fn write(&self, class: &str, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let test = writer.create_element("testcase").with_attributes([
            ("classname", class),
            ("name", &legal(self.name)),
            ("time", &format!("{:.3}", self.seconds)),
        ]);
        test.write_inner_content(|writer| {
            let element = match &self.fault {
                Some((tag, message)) => {
                    writer.create_element(*tag).with_attribute(("message", &*legal(message)))
                }
                None => writer.create_element("system-out"),
            };
            element.write_text_content(BytesText::new(&legal(&self.details.join("\n")))).map(drop)
        })?;
        Ok(())
    }
}

/// XML has no way to write most control characters, escaped or not.
fn legal(text: &str) -> String {
    let is_illegal =
        |own: char| (own.is_control() && !"\n\t".contains(own)) || "\u{fffe}\u{ffff}".contains(own);
    text.replace(is_illegal, "\u{fffd}")
}
