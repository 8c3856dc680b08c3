//! The ignored ones build the runtime in a crate of their own, and need `tests/models/prepared.py` in `TEST_MODEL_URL`.

use std::fs;

use crate::{Ran, agentml, checkout};

const SUPPORT: [&str; 3] = ["support/support.aml", "--tools", "support/results.yaml"];
const REFUND: [&str; 3] = ["refund/refund.aml", "--data", r#"{"customer_id": "customer-8841"}"#];
const SIGN_IN: &str = "I am ada@example.com, with the code 4711. Refund all of B-42.";

fn run(arguments: &[&str], lines: &[&str]) -> Ran {
    agentml(&checkout().join("examples"), &[&["run"], arguments].concat(), &lines.join("\n"))
}

#[test]
fn a_mistake_in_a_file_is_found_before_anything_is_built() {
    run(&["../agentml-build/codes/policy-violation/fail.aml"], &[])
        .failed_with("error[policy-violation]");
    run(&["refund/refund.aml", "--tools", "support/results.yaml"], &[]).failed_with(
        "results.yaml:2: `sign_in` is not a tool or a function of the agent's. Choose from `find_order`, `pay_refund`",
    );
    run(&["refund/refund.aml", "--tools", "nowhere.yaml"], &[])
        .failed_with("cannot read nowhere.yaml");
}

#[test]
fn a_misspelt_argument_of_a_prepared_result_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "find_order: {when: {order: A-17}, result: {cents: 1}}").unwrap();
    run(&["refund/refund.aml", "--tools", file.path().to_str().unwrap()], &[]).failed_with(
        ":1: `order` is not a field of `find_order`. Choose from `customer_id`, `order_id`",
    );
}

#[test]
#[ignore = "builds an agent"]
fn a_whole_chat_can_be_piped() {
    let first = format!("\u{feff}{SIGN_IN}\r");
    let lines = [
        &first,
        "",
        "/allow",
        r#"{"refunded": 48000}"#,
        "Cancel A-17",
        "yes",
        "A person, please",
        "Unread",
    ];
    let expected = r#"customer> I am ada@example.com, with the code 4711. Refund all of B-42.
  call sign_in {"email":"ada@example.com","code":"4711"}
  result: {"name":"Ada"}
  entered known
  call refund {"order_id":"B-42","cents":48000}
  result: Waiting: this call needs the approval of staff, and has not been made. You will be told the outcome.
  asks staff: Refund 48000 cents on order B-42? (/allow or /deny)
agent> I have asked our staff.
  staff sent staff.allow
  what does refund {"order_id":"B-42","cents":48000,"customer_id":"<private>"} give?
  result: {"refunded":48000}
agent> The money is on its way.
customer> Cancel A-17
  call cancel_order {"order_id":"A-17"}
  asks customer: Cancel order A-17? (/allow or /deny)
customer> yes
  result: Cancelled.
agent> That order is cancelled.
customer> A person, please
  call hand_over {"summary":"They want a person."}
  result: Done.
  model sent hand_over {"summary":"They want a person."}
  entered handed_over
ended: HandedOver { summary: "They want a person." }
"#;
    assert_eq!(run(&SUPPORT, &lines).succeeded(), expected);
}

#[test]
#[ignore = "builds an agent"]
fn a_chart_with_no_chat_takes_text_events_results_and_time() {
    let start = ["Refund it", r#"{"cents": 48000}"#, "/state"];
    let out = run(&REFUND, &[&start[..], &["/send staff.approved", "null"]].concat()).succeeded();
    for line in [
        "the model's reply was sent back: ",
        r#"what does find_order {"customer_id":"<private>","order_id":"B-42"} give?"#,
        "customer_id = <private>",
        "staff can send staff.declined",
        "ended: Paid { cents: 48000 }",
    ] {
        assert!(out.contains(line) && !out.contains("customer-8841"), "{line}\n{out}");
    }
    let waited = |time| {
        run(&REFUND, &[&start[..], &[time]].concat()).succeeded().ends_with("ended: Declined\n")
    };
    assert_eq!([waited("/wait 71h"), waited("/wait 3d")], [false, true]);
    assert!(
        run(&REFUND, &["Refund it", "/fail no such order"])
            .succeeded()
            .ends_with("entered listen\n")
    );
}

#[test]
#[ignore = "builds an agent"]
fn piped_input_that_cannot_be_followed_fails_at_its_line() {
    for (lines, reason) in [
        (&["/as boss"][..], "line 1 of the input: there is no role `boss`, only: customer, staff"),
        (&["/as staff Hello"], "line 1 of the input: the agent waits for nothing from `staff`"),
        (&["/send intent.refund {}"], "a person cannot send `intent.refund`"),
        (&["/allow"], "no call waits for approval"),
        (
            &["Refund it", r#"{"cents": "all"}"#],
            "line 2 of the input: that does not fit the schema: /cents",
        ),
        (&["Refund it"], "the input ended before the result of `find_order`"),
    ] {
        run(&REFUND, lines).failed_with(reason);
    }
    run(&["refund/refund.aml", "--data", r#"{"customer": 1}"#], &[])
        .failed_with("--data has `customer`");
    let out = run(&SUPPORT, &["No reply is prepared for this."])
        .failed_with("an error that it did not take");
    assert!(out.contains("error: ") && out.contains("no reply is prepared"), "{out}");
}

#[test]
#[ignore = "builds an agent"]
fn a_prepared_result_must_fit_its_schema() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "find_order: {result: {cents: many}}").unwrap();
    run(&["refund/refund.aml", "--tools", file.path().to_str().unwrap()], &["Refund it", "/state"])
        .failed_with("the prepared result of `find_order` does not fit its schema: /cents");
}

#[test]
#[ignore = "builds an agent"]
fn what_would_be_the_users_own_rust_is_not_needed() {
    // One names a Rust type of its crate's, and the other has a namespace of its own and reads standard input.
    let out = run(&["invoices/invoice.aml"], &[r#"{"text": "An invoice"}"#]).succeeded();
    assert!(out.contains("total_cents: 4200"), "{out}");
    let out = run(&["custom_namespace/counter.aml"], &["tea", "1"]).succeeded();
    assert!(out.contains("log: tea has 1\n") && out.ends_with("ended: Undecided\n"), "{out}");
}

#[test]
#[ignore = "builds an agent"]
fn an_mcp_tool_is_really_called() {
    let (folder, warehouse) =
        (tempfile::tempdir().unwrap(), checkout().join("tests/dev_page/warehouse"));
    fs::copy(warehouse.join("server.py"), folder.path().join("server.py")).unwrap();
    let document = warehouse.join("warehouse.aml");
    let out = agentml(
        folder.path(),
        &["run", document.to_str().unwrap()],
        "Ship a lamp\n/as manager fragile",
    )
    .succeeded();
    assert!(
        out.contains("agent> It is on its way.\n") && out.contains("log: last: FRAGILE"),
        "{out}"
    );
    assert_eq!(fs::read_to_string(folder.path().join("shipped.txt")).unwrap(), "lamp\n");
}
