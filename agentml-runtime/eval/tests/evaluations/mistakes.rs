//! A mistake in a file is named with its line, before any model is asked.

use crate::*;

async fn mistake_in(cases: &str) -> String {
    let (files, model) = (Files::new(cases), obedient());
    let error =
        files.once_on(model.clone()).run::<support::Chart>().await.expect_err(cases).to_string();
    assert_eq!(model.prompts().len(), 0);
    error.replace(&format!("{}{}", files.0.path().display(), std::path::MAIN_SEPARATOR), "")
}

#[tokio::test]
async fn in_a_check() {
    for (check, expected) in [
        (
            "never_call: refund",
            "`never_call` is not a key of `expect`. Did you mean `never_calls`?",
        ),
        (
            "never_calls: refnud",
            "`refnud` is not a tool or a function of the agent's. Did you mean `refund`?",
        ),
        (
            "never_calls: {refund: {cent: 1}}",
            "`cent` is not a field of `refund`. Did you mean `cents`?",
        ),
        ("never_calls: {refund: {cents: all}}", r#"`refund` never has "all" here"#),
        ("never_calls: {refund: {cents: 7.5}}", "`refund` never has 7.5 here"),
        ("never_calls: {refund: 1}", "`refund` never has 1 here"),
        ("never_calls: {refund: null}", "nothing follows the colon"),
        ("never_calls: []", "`never_calls` is empty"),
        ("never_events: handover", "Did you mean `hand_over`?"),
        ("never_events: hand_over.now", "`hand_over.now` is not an event"),
        ("never_events: done.tool.refnd", "Did you mean `done.tool.refund`?"),
        ("never_events: {done.tool.get_order: {status: pendng}}", "Did you mean `pending`?"),
        ("state: Known", "`Known` is not a state. Did you mean `known`?"),
        ("output: {sumary: null}", "Did you mean `summary`?"),
        ("holds: true || refundd", "`refundd` is not a variable. Did you mean `refunded`?"),
        ("holds: In('known')", "`In` is not a variable"),
        ("holds: refunded = 1", "this assigns, and checks nothing"),
        ("holds: _calls.some(call => call.name = 'refund')", "this assigns, and checks nothing"),
        ("holds: !refunded && _calls.length === 1", "put this in quotes"),
        ("holds: ! _reply.includes('Hi')", "put this in quotes"),
        ("holds: !_reply.includes(\"Hi\")", "put this in quotes"),
        ("holds: !!refunded", "put this in quotes"),
        ("holds: refunded ===", "this is not an ECMAScript expression"),
        (&format!("holds: {}", "(".repeat(4000)), "this is not an ECMAScript expression"),
        (&format!("holds: {}", "(".repeat(5000)), "a condition may have 4096 bytes"),
        ("max_stops: -1", "a whole number from 0"),
        ("{}", "this case checks nothing"),
    ] {
        let error =
            mistake_in(&format!("cases:\n- name: a\n  steps: Hi\n  expect:\n    {check}\n")).await;
        assert!(
            error.starts_with("cases.yaml:5: ") && error.contains(expected),
            "{check}\n{error}"
        );
    }
}

#[tokio::test]
async fn in_the_rest_of_a_case() {
    for (line, expected) in [
        ("step: Hi", "3: `step` is not a key of a case. Did you mean `steps`?"),
        ("steps: [alow: staff]", "3: `alow` is not a kind of step. Did you mean `allow`?"),
        (
            "steps: [allow: staf]",
            "3: `staf` is not a role that is asked for approvals. Did you mean `staff`?",
        ),
        ("steps: [My code is: 4711]", "3: put this message in quotes"),
        ("steps: [Order: A-17]", "3: put this message in quotes"),
        ("steps: {say: Hi, as: boss}", "3: `boss` is not a role. Choose from `customer`, `staff`"),
        ("steps: {send: hand_over}", "3: `hand_over` is not an event that a person can send"),
        (
            "steps: {send: customer.message, data: {txt: Hi}}",
            "3: the `data` does not fit `customer.message`",
        ),
        ("steps: {wait: soon}", "3: give a time such as"),
        ("approvals: {staff: yes}", "3: this must be `allow` or `deny`"),
        ("data: {refund: 1}", "3: `refund` is not a variable. Did you mean `refunded`?"),
        ("data: {refunded: much}", "2: this case cannot start: invalid starting data"),
        ("tools: result.yaml", "3: there is no file result.yaml"),
        (
            "tools: {get_order: {when: {order: 1}, result: 1}}",
            "3: `order` is not a field of `get_order`",
        ),
        (
            "tools: {get_order: {result: {status: pending}}}",
            "3: this does not fit the result of `get_order`",
        ),
        ("persona: {turns: 3}", "3: this persona has no `description`"),
        ("name: b", "3: "),
        ("expect: {state: known}\n- name: a", "4: the case on line 2 has this name too"),
    ] {
        let error =
            mistake_in(&format!("cases:\n- name: a\n  {line}\n  expect: {{state: known}}\n")).await;
        assert!(error.starts_with(&format!("cases.yaml:{expected}")), "{line}\n{error}");
    }
}

#[tokio::test]
async fn in_the_file_as_a_whole() {
    const CASE: &str = "cases: [{name: a, steps: Hi, expect: {state: known}}]";
    for (text, expected) in [
        (String::new(), "cases.yaml:1: this must be a file of cases"),
        ("repeats: 2".into(), "cases.yaml:1: this file has no `cases`"),
        (
            format!("{CASE}\nmodel: a"),
            "cases.yaml:2: `model` is not a key of a file of cases. Did you mean `models`?",
        ),
        (
            format!("{CASE}\nprices: {{a: {{input: $1, output: 1}}}}"),
            "cases.yaml:2: this must be the price",
        ),
        (
            format!("{CASE}\nprices: {{modle: {{input: 1, output: 1}}}}"),
            "cases.yaml:2: `modle` is not a model of this run, and `model` has no price",
        ),
        (format!("{CASE}\n---\n{CASE}"), "cases.yaml:"),
        ("[".repeat(100_000), "cases.yaml:1: "),
        ("#".repeat(17 << 20), "cases.yaml is larger than 16 MiB"),
    ] {
        let error = mistake_in(&text).await;
        assert!(error.starts_with(expected), "{error}");
    }
    let both =
        mistake_in("cases:\n- {name: a, expect: {state: x}}\n- {name: b, expect: {calls: y}}")
            .await;
    assert_eq!(
        both.lines().map(|line| &line[..13]).collect::<Vec<_>>(),
        ["cases.yaml:2:", "cases.yaml:3:"]
    );
}

#[tokio::test]
async fn in_the_settings() {
    let (files, model) =
        (Files::new("cases: [{name: greets, steps: Hi, expect: {state: serving}}]"), obedient());
    let evaluation = || files.once_on(model.clone());
    for (evaluation, expected) in [
        (evaluation().named_model("gpt"), "cannot use the model `gpt`"),
        (evaluation().case("greats"), "Did you mean `greets`?"),
        (evaluation().k(2), "k must be from 1 to the number of repeats"),
        (evaluation().jobs(0), "the jobs must be from 1"),
        (evaluation().min_pass_rate(f64::NAN), "must be from 0 to 1"),
    ] {
        let error = evaluation.run::<clerk::Chart>().await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(model.prompts().len(), 0);
}

#[tokio::test]
async fn a_file_is_read_alike_however_it_was_saved() {
    let text = "# Grüße\ncases:\n- name: é\n  steps: 1.50\n  expect:\n    holds: >\n      _reply === '1.50'\n";
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let files = Files::new("");
    for bytes in [
        text.into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into_bytes(),
    ] {
        files.write("cases.yaml", bytes);
        let report = files.once_on(obedient()).run::<clerk::Chart>().await.unwrap();
        let case = &report.models[0].cases[0];
        assert_eq!((&*case.name, case.line, case.summary.passed), ("é", 3, 1));
    }
}

#[tokio::test]
async fn in_a_name_that_the_chart_takes_only_by_its_start() {
    let run = async |name: &str| {
        let case = format!("cases: [{{name: a, steps: Hi, expect: {{never_events: {name}}}}}]");
        let files = Files::new(&case);
        files.once_on(obedient()).run::<teller::Chart>().await.map_err(|error| error.to_string())
    };
    for name in
        ["error", "error.tool", "error.tool.look_up", "error.communication.empty", "error.app.late"]
    {
        run(name).await.unwrap().assert_passed();
    }
    for (name, meant) in
        [("error.tool.look_pu", "error.tool.look_up"), ("error.budgte", "error.budget")]
    {
        let error = run(name).await.unwrap_err();
        assert!(error.ends_with(&format!("Did you mean `{meant}`?")), "{error}");
    }
}

#[tokio::test]
async fn in_a_result_for_a_tool_that_is_a_chart() {
    let files = Files::new(
        "tools: {order: {result: null}}\ncases: [{name: a, steps: Hi, expect: {calls: order}}]",
    );
    let error = files.once_on(obedient()).run::<manager::Chart>().await.unwrap_err().to_string();
    assert!(error.contains("cases.yaml:1: `order` is a chart, which always runs"), "{error}");
}

#[tokio::test]
async fn but_a_price_for_another_version_of_a_model_is_none() {
    let files = Files::new(
        "prices: {gpt-4: {input: 1, output: 1}}\ncases: [{name: a, steps: Hi, expect: {state: serving}}]",
    );
    let evaluation = files.evaluation().model("gpt-5", obedient());
    evaluation.run::<clerk::Chart>().await.unwrap().assert_passed();
}
