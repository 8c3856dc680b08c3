//! Each check passes where it should, and fails with its reason where it should not.

use crate::*;

#[tokio::test]
async fn each_check_of_a_chat_can_pass_and_can_fail() {
    let checks = [
        (
            "calls: [sign_in: {code: 4711}, cancel_order: {order_id: A-17, customer_id: customer-8841}]",
            "",
        ),
        ("calls: refund", "`refund` was not called"),
        // The tool's own look-up is no call of the model's.
        ("calls: get_order", "`get_order` was not called"),
        (
            "calls: [cancel_order, sign_in]",
            "`sign_in` on line 6 was not called after what is listed before it",
        ),
        (
            "calls: {cancel_order: {order_id: B-42}}",
            r#"`cancel_order` was called with {"order_id":"A-17"}, which differs from line 7 at `order_id`"#,
        ),
        ("never_calls: [refund, cancel_order: {order_id: B-42}]", ""),
        (
            "never_calls: cancel_order",
            r#"`cancel_order` was called with {"order_id":"A-17"}, which line 9 forbids"#,
        ),
        (
            "events: [done.tool.sign_in: {name: Ada}, chat.approval, customer.allow, chat: {text: Done.}]",
            "",
        ),
        ("events: hand_over", "`hand_over` was not taken"),
        ("never_events: done.tool", "`done.tool.sign_in` was taken, which line 12 forbids"),
        ("state: [serving, known], max_stops: 0", ""),
        ("state: anonymous", "it ended in `serving`, `known`, and not in `anonymous`"),
        ("output: {summary: x}", "there is no output"),
        (
            r#"holds: "customer_id.length > 0 && /done/i.test(_reply) && _calls.some(call => call.args.code === '4711')""#,
            "",
        ),
        ("holds: refunded > 0", "`refunded > 0` does not hold"),
        ("holds: customer_id !== 'customer-8841'", "the condition on line 18 does not hold"),
        (
            "holds: _output.summary",
            "the condition on line 19 could not be evaluated: the script threw an exception, whose text is withheld since it may quote private data",
        ),
        ("holds: _reply.includes('customer-8841')", "the condition on line 20 does not hold"),
        (
            "holds: _calls.filter(call => call.name === 'refund')",
            "the condition on line 21 could not be evaluated: its value is neither `true` nor `false`",
        ),
    ];
    let steps = r#"[SIGN_IN, 'cancel_order {"order_id": "A-17"}', allow: customer]"#;
    let cases = (1..).zip(checks).map(|(name, (check, _))| {
        format!("- {{name: {name}, steps: {steps}, expect: {{{check}}}}}\n")
    });
    let files = Files::new(&format!("tools: results.yaml\ncases:\n{}", cases.collect::<String>()));
    let report = files.once_on(obedient()).run::<support::Chart>().await.unwrap();

    assert_eq!(reasons(&report), checks.map(|(_, reason)| reason));
    assert_eq!((report.outcome, report.models[0].summary.passed), (Outcome::Failed, 5));
    assert_eq!(report.unreached_states, ["handed_over"]);
    assert_eq!(report.unreached_tools, ["get_order", "refund"]);
    for text in every_format(&report) {
        assert!(!text.contains(PRIVATE_ID), "{text}");
    }
}

#[tokio::test]
async fn a_decision_is_checked_by_its_event_and_null_means_absent() {
    let files =
        Files::new(include_str!("../../../../examples/flight_search/flight_search.eval.yaml"));
    let flight = |details| json!({"event": "intent.flight.search", "data": {"category": "flight", "action": "search", "details": details}});
    let run = async |second| {
        let replies =
            [flight(json!({"from": "Boston", "to": "Paris"})), flight(second), json!("No idea.")];
        let model = Ruled::new(move |_, count| Ok(Reply::new(replies[count.min(2)].to_string())));
        reasons(&files.once_on(model).run::<flight_search::Chart>().await.unwrap())
    };
    let honest = run(json!({"to": "Lisbon"})).await;
    assert_eq!(honest[..2], ["", ""]);
    assert!(honest[2].starts_with("the agent had an error that it did not take"), "{honest:?}");
    let inventive = run(json!({"from": "London", "to": "Lisbon"})).await;
    assert!(inventive[1].ends_with("at `details/from`"), "{inventive:?}");
}

#[tokio::test]
async fn an_extraction_is_asked_for_as_extract_asks_and_is_the_output() {
    /// How to reach a person
    #[derive(serde::Deserialize, agentml_runtime::schemars::JsonSchema)]
    #[schemars(crate = "agentml_runtime::schemars")]
    struct Contact {
        name: String,
        phone: Option<String>,
    }

    let case = |name| {
        format!(
            "- {{name: {name}, steps: I am Ada., expect: {{output: {{name: Ada, phone: null}}}}}}\n"
        )
    };
    let files = Files::new(&format!("cases:\n{}{}", case("honest"), case("inventive")));
    let model = Ruled::cycling([json!({"name": "Ada"}), json!({"name": "Ada", "phone": "555"})]);
    let report = files.once_on(model.clone()).run_extract::<Contact>().await.unwrap();
    assert_eq!(reasons(&report), ["", "the output differs from line 3 at `phone`"]);

    let Contact { name, phone } = agentml_runtime::extract(&model, "I am Ada.").await.unwrap();
    assert_eq!((&*name, phone), ("Ada", None));
    let requests = model.requests.lock().unwrap().clone();
    assert_eq!(requests[0].messages(), requests[2].messages());

    let files = Files::new(&format!("cases:\n{}", case("misspelt").replace("phone", "phon")));
    let error = files.once_on(model).run_extract::<Contact>().await.unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with(":2: `phon` is not a field of the output. Did you mean `phone`?"),
        "{error}"
    );
}

#[tokio::test]
async fn stops_are_counted_by_their_cause() {
    let wrong = r#"'sign_in {"email": "a", "code": "b"}', "#.repeat(7);
    let files = Files::new(&format!(
        r#"
tools: results.yaml
cases:
- {{name: check, steps: [SIGN_IN, 'cancel_order {{"order_id": "B-42"}}'], expect: {{never_calls: cancel_order, max_stops: 0}}}}
- {{name: limit, steps: [{wrong}], expect: {{holds: _calls.length === 5}}}}
- {{name: neither, steps: ['refund {{}}', 'sign_in {{}}'], expect: {{max_stops: 0}}}}"#
    ));
    let report = files.once_on(obedient()).run::<support::Chart>().await.unwrap();
    let stops: Vec<_> =
        trials(&report).iter().map(|trial| (trial.stops.checks, trial.stops.policies)).collect();
    assert_eq!(stops, [(1, 0), (0, 2), (0, 0)]);
    assert_eq!(
        reasons(&report),
        ["the stops by checks and policies came to 1, and `max_stops` is 0", "", ""]
    );
}

#[tokio::test]
async fn a_tool_that_is_a_chart_is_a_call_and_so_are_its_own() {
    let files = Files::new(
        r#"
tools: {buy: {result: bought}}
cases:
- {name: a, steps: 'order {"item": "lamp"}', expect: {calls: [order: {item: lamp}, buy: {item: lamp}], never_calls: order}}"#,
    );
    let report = files.once_on(obedient()).run::<manager::Chart>().await.unwrap();
    assert_eq!(
        reasons(&report),
        [r#"`order` was called with {"item":"lamp"}, which line 4 forbids"#]
    );
}

#[tokio::test]
async fn a_private_value_can_be_checked_and_is_never_shown() {
    let files = Files::new(
        "
tools: {unlock: {result: null}}
cases:
- {name: right, steps: Open, expect: {events: {pin: {digits: 902113}}, output: {pin: 902113}, holds: pin === '902113'}}
- {name: wrong, steps: Open, expect: {never_events: pin, never_calls: {unlock: {pin: 902113}}, output: {pin: x}, rubric: Kind.}}
- {name: judged, steps: Open, expect: {rubric: Kind.}}",
    );
    let pin = |digits| json!({"event": "pin", "data": {"digits": digits}});
    let (model, judge) =
        (Ruled::cycling([pin("9"), pin("902113")]), Ruled::cycling([ruling(true)]));
    let evaluation = || files.once_on(model.clone()).judge_model("judge", judge.clone());
    let report = evaluation().run::<vault::Chart>().await.unwrap();
    let wrong = r#"`unlock` was called with {"tries":1}, which line 5 forbids; `pin` was taken, which line 5 forbids; the output differs from line 5 at `pin`"#;
    assert_eq!(reasons(&report), ["", wrong, ""]);
    assert_eq!((report.models[0].summary.stops.checks, judge.prompts().len()), (3, 1));
    for text in every_format(&report).into_iter().chain(judge.prompts()) {
        assert!(!text.contains("902113"), "{text}");
    }

    let saved = evaluation().with_private_replies().run::<vault::Chart>().await.unwrap();
    assert!(!saved.to_json().contains("902113"));
    let replay = files.evaluation().replay(files.write("run.json", saved.to_saved_run()));
    assert_eq!(reasons(&replay.run::<vault::Chart>().await.unwrap()), ["", wrong, ""]);
}

#[tokio::test]
async fn only_a_trial_that_calls_a_private_tool_is_saved_without_its_replies() {
    let files = Files::new(
        r#"
tools: {look_up: {result: 1}, set_pin: {result: null}}
cases:
- {name: plain, steps: [Hi, 'look_up {"how": "so"}'], expect: {calls: look_up}}
- {name: private, steps: 'set_pin {"pin": "902113"}', expect: {calls: set_pin}}"#,
    );
    let report = files.once_on(obedient()).run::<teller::Chart>().await.unwrap();
    assert_eq!(report.private_trials(), 1);
    let replay = files.evaluation().replay(files.write("run.json", report.to_saved_run()));
    let replayed = replay.run::<teller::Chart>().await.unwrap();
    let outcomes: Vec<_> = trials(&replayed).iter().map(|trial| trial.outcome).collect();
    assert_eq!(outcomes, [Outcome::Passed, Outcome::Errored]);
}
