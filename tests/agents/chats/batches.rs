//! `rs:each`, retries and time-outs on `<invoke>`, and `shows`, `attach` and `rs:reason` with `generate`.

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{HostError, Outcome};

use super::Scene;

agentml_runtime::agentml!("../charts/batches.aml");

type Batches = Scene<batches::Chart>;

fn after(event: &str) -> Batches {
    let mut scene = Batches::new();
    scene.send(event, json!(null));
    scene
}

fn names(scene: &Batches) -> Value {
    scene.running().iter().map(|(_, call)| call.args["name"].clone()).collect()
}

#[test]
fn items_run_a_few_at_once_under_keys_of_their_own_and_end_in_order() {
    let mut scene = after("strict");
    assert_eq!(names(&scene), json!(["a", "b"]));
    scene.complete(scene.running()[1].0, Outcome::Host(Ok(2.into())));
    assert_eq!(names(&scene), json!(["a", "c"]));
    let calls = [1, 3, 4].map(|result| scene.end("measure", Ok(result.into())).call);
    let keys: std::collections::HashSet<_> =
        calls.iter().map(|call| call.idempotency_key()).collect();
    assert_eq!((keys.len(), &scene.data()["outcome"]), (3, &json!([1, 2, 3, 4])));
}

#[test]
fn after_a_failure_no_item_starts_and_the_error_marks_each() {
    let mut scene = after("strict");
    scene.end("measure", Ok(1.into()));
    scene.end("measure", Err(HostError::new("no")));
    assert_eq!(names(&scene), json!(["c"]));
    scene.advance(5);
    assert_eq!(scene.data()["outcome"], json!(["done", "failed", "unknown", "not_started"]));
}

#[test]
fn keep_going_gives_a_value_or_an_error_for_each() {
    let mut scene = after("lenient");
    for result in [Ok(1.into()), Err(HostError::new("no")), Ok("three".into()), Ok(4.into())] {
        scene.end("measure", result);
    }
    let outcome = &scene.data()["outcome"];
    assert_eq!((&outcome[0], &outcome[3]), (&json!({"value": 1}), &json!({"value": 4})));
    assert!(outcome[1]["error"].is_string() && outcome[2]["error"].is_string(), "{outcome}");
}

#[test]
fn only_a_transient_error_or_a_time_out_is_tried_again_under_one_key() {
    let mut scene = after("single");
    let first = scene.end("measure", Err(HostError::transient("busy")));
    assert!(scene.waiting.is_empty());
    for seconds in [1, 5, 1] {
        scene.advance(seconds);
    }
    assert_eq!(
        scene.end("measure", Ok(9.into())).call.idempotency_key(),
        first.call.idempotency_key()
    );
    assert_eq!(scene.data()["outcome"], 9);

    let mut scene = after("single");
    scene.end("measure", Err(HostError::new("never")));
    assert_eq!(scene.steps.last().unwrap(), "error.invoke.one");
}

#[test]
fn generate_shows_what_it_names_takes_a_file_and_gives_a_guards_reason() {
    let mut scene = Batches::new();
    scene.send("read", json!({"file": {"media_type": "application/pdf", "data": "AAAA"}}));
    let request = scene.request();
    assert_eq!(request.attachments[0].media_type, "application/pdf");
    assert!(request.question().contains("names") && !request.question().contains("kept back"));
    assert!(!request.question().contains("AAAA"), "the file is sent twice");
    scene.reply(Reply::event("pick", json!({"name": "q"})));
    let repair = format!("{:?}", scene.request().messages().last().unwrap());
    assert!(repair.contains("There is no q.") && !repair.contains("includes"), "{repair}");
}
