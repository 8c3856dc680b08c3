//! The figures, and the formats that they are written in.

use quick_xml::events::Event;

use crate::*;

#[tokio::test]
async fn the_table_has_rates_tokens_and_money() {
    let files = Files::new(
        "
prices: {model: {input: 2, cached: 0.5, output: 10}, judge: {input: 1, output: 1}}
min_pass_rate: 0.95
cases:
- {name: greets, steps: Hello, expect: {rubric: Kind.}}
- {name: 注文, steps: Hello, expect: {holds: _reply === 'Hello'}}",
    );
    let model =
        Ruled::new(|request, count| if count == 1 { Ok(Reply::new("No.")) } else { obey(request) });
    let evaluation = files
        .evaluation()
        .model("model", model)
        .judge_model("judge", Ruled::cycling([ruling(true)]));
    let mut report = evaluation.run::<clerk::Chart>().await.unwrap();
    report.file = "cases.yaml".into();
    report.models[0].summary.seconds = 20.0;
    report.models[0].cases.iter_mut().for_each(|case| case.summary.seconds = 10.0);
    // A call costs 600 × 2 + 400 × 0.5 + 100 × 10 millionths.
    let expected = "\
model
  case       passed  errored         pass^1         pass^3  stops  tokens  time     cost
  greets        5/5        0  100% (57-100)  100% (30-100)      0    1100  2.0s  0.00240
  注文          4/5        0    80% (38-96)     40% (5-88)      0    1100  2.0s  0.00240
  all cases    9/10        0    90% (60-98)    70% (24-94)      0    1100  2.0s  0.00240
  Stops: 0 by checks, 0 by policies.
  In all: 10000 tokens in (4000 cached) and 1000 out, costing 0.0240.
  Personas and judges: 5000 tokens in and 500 out, costing 0.00550.

  failed: 注文 (cases.yaml:6)
    1x `_reply === 'Hello'` does not hold

Tools that no case called: get_order
Failed: model passed 90.0%, and must pass 95.0%.
";
    assert_eq!(report.to_string(), expected, "{report}");
}

#[tokio::test]
async fn what_people_and_models_write_stays_text_in_every_format() {
    let hostile = "</dd></failure>]]><script>alert(\"&\")</script>\u{1b}[2J\0\nPassed.";
    let files = Files::new(
        &json!({"cases": [{"name": hostile, "steps": hostile, "expect": {"rubric": "Kind."}}]})
            .to_string(),
    );
    let judge = Ruled::cycling([json!({"reason": hostile, "is_met": false})]);
    let report =
        files.once_on(obedient()).judge_model("judge", judge).run::<clerk::Chart>().await.unwrap();

    let table = report.to_string();
    assert!(!table.contains(['\u{1b}', '\0']) && !table.contains("\nPassed."), "{table}");
    let page = report.to_html();
    assert!(!page.contains("<script") && page.matches("&lt;script&gt;").count() == 5, "{page}");

    let (xml, mut tags) = (report.to_junit(), Vec::new());
    assert!(!xml.contains(['\u{1b}', '\0']));
    let mut reader = quick_xml::Reader::from_str(&xml);
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) => tags.push(tag.name().as_ref().to_owned()),
            Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(tags, ["testsuites", "testsuite", "testcase", "failure", "testcase", "failure"]);
}
