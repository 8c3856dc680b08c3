//! Saved runs, as baselines and replayed.

use crate::*;

const CASES: &str = "
tools: {get_order: {result: pending}}
cases:
- {name: looks up, steps: Where is it?, expect: {calls: get_order}}
- {name: greets, steps: Hello, expect: {never_calls: get_order}}";

/// Looks an order up if its instructions say so, except at each request whose number is among its `lapses`.
fn attentive(lapses: &'static [usize]) -> Ruled {
    Ruled::new(move |request, count| {
        let is_asked = matches!(request.transcript.last().map(|turn| &**turn), Some(Turn::Message { text, .. }) if text.contains('?'));
        Ok(
            match is_asked
                && request.prefix.contains("Look an order up")
                && !lapses.contains(&count)
            {
                true => Reply::calling([ToolCall::new("get_order", json!({}))]),
                false => Reply::new("All is well."),
            },
        )
    })
}

#[tokio::test]
async fn a_broken_instruction_fails_the_comparison_and_a_lapse_does_not() {
    let files = Files::new(CASES);
    let good =
        files.evaluation().model("model", attentive(&[])).run::<clerk::Chart>().await.unwrap();
    good.assert_passed();
    let baseline = files.write("baseline.json", good.to_json());
    let compared =
        |lapses| files.evaluation().model("model", attentive(lapses)).baseline(&baseline);

    let noisy = compared(&[0]).run::<clerk::Chart>().await.unwrap();
    assert_eq!((noisy.outcome, noisy.models[0].summary.failed), (Outcome::Passed, 1));
    assert!(
        noisy.to_string().contains("looks up: 100% to 80%, which may be noise (p = 0.500)"),
        "{noisy}"
    );
    assert!(!noisy.to_junit().contains("<failure"));

    let broken = compared(&[]).run::<clerk_broken::Chart>().await.unwrap();
    assert_eq!(broken.outcome, Outcome::Failed);
    assert!(
        broken.to_string().contains("looks up: 100% to 0%, a real drop (p = 0.004)"),
        "{broken}"
    );
    assert!(broken.to_junit().contains(r#"<failure message="5 of 5 trials failed">"#));
    assert!(std::panic::catch_unwind(|| broken.assert_passed()).is_err());
}

#[tokio::test]
async fn a_baseline_that_could_show_no_drop_is_refused() {
    let (files, model) = (Files::new(CASES), attentive(&[]));
    let small = files.once_on(attentive(&[])).run::<clerk::Chart>().await.unwrap().to_json();
    for (baseline, reason) in [
        (small.clone(), "no drop could be told from noise"),
        (small.replace("looks up", "a").replace("greets", "b"), "no result for any of these cases"),
        (
            small.replace(r#"evaluation": 1"#, r#"evaluation": 2"#),
            "is version 2, and this release reads 1",
        ),
        (small[..small.len() / 2].to_owned(), "baseline.json is not a saved run"),
    ] {
        let evaluation =
            files.once_on(model.clone()).baseline(files.write("baseline.json", baseline));
        let error = evaluation.run::<clerk::Chart>().await.unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    let error =
        files.evaluation().replay(files.write("report.json", small)).run::<clerk::Chart>().await;
    assert!(error.unwrap_err().to_string().contains("has no replies to replay"));
    assert_eq!(model.prompts().len(), 0);
}

#[tokio::test]
async fn a_run_saved_in_the_first_format_replays_unless_the_requests_have_changed() {
    let (files, saved) = (Files::new(CASES), "tests/evaluations/fixtures/run-1.json");
    let replayed = files.evaluation().replay(saved).run::<clerk::Chart>().await.unwrap();
    assert_eq!(
        replayed.models,
        serde_json::from_str::<Report>(&fs::read_to_string(saved).unwrap()).unwrap().models
    );
    assert_eq!((replayed.outcome, replayed.models[0].summary.passed), (Outcome::Failed, 3));

    let edited = files.evaluation().replay(saved).run::<clerk_broken::Chart>().await.unwrap();
    assert_eq!((edited.outcome, edited.models[0].summary.errored), (Outcome::Errored, 4));
    assert!(reasons(&edited)[0].contains("now:      Say anything about an order."), "{edited}");
}
