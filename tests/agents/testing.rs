//! The test kit: recordings, the random model and walks.

use std::fs;

use agentml_runtime::model::{ModelError, ModelFuture, Request};
use agentml_runtime::serde_json::json;
use agentml_runtime::testing::{RandomModel, Recorder, Replay, Walk};
use agentml_runtime::{Error, Model, ScriptedModel};

use crate::{flight_search, refund, reservation};

agentml_runtime::agentml!(mod gate = "charts/gate.aml");

agentml_runtime::agentml!("charts/desk.aml");
agentml_runtime::agentml!("charts/echoes.aml");
agentml_runtime::agentml!("charts/forgiving.aml");
agentml_runtime::agentml!("charts/keeper.aml");

/// Written by the first release. Every later one must read it, so it is never rewritten.
const RECORDING: &str = "tests/agents/fixtures/recording-1.jsonl";

async fn ask(model: impl Model, text: &str) -> Result<flight_search::Event, Error> {
    let mut session = flight_search::Session::builder().model(model).start().await?;
    session.send_json("traveller.message", json!({"text": text})).await?;
    session.next().await?;
    Ok(session.next().await?.unwrap().into_event())
}

#[tokio::test]
async fn a_recording_replays_its_own_conversation_and_no_other() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let model =
        ScriptedModel::new().text("Hmm").event("intent.hotel.search", json!({"city": "Rome"}));
    let live = ask(Recorder::create(&file, model).unwrap(), "A bed in Rome").await.unwrap();

    // A description that is wrapped in another way makes no other request.
    let recorded = std::fs::read_to_string(&file).unwrap();
    assert!(recorded.contains(r"States:\n"));
    std::fs::write(&file, recorded.replace(r"States:\n", "States: ")).unwrap();
    let replay = Replay::open(&file).unwrap();
    let Err(Error::NotRecorded(why)) = ask(replay.clone(), "A bed in Oslo").await else { panic!() };
    assert!(
        why.contains("line 1 of its prompt differs")
            && why.contains("Rome")
            && why.contains("Oslo"),
        "{why}"
    );
    assert_eq!((ask(replay.clone(), "A bed in Rome").await, replay.remaining()), (Ok(live), 0));
    assert!(ask(replay, "A bed in Rome").await.unwrap_err().to_string().contains("has been used"));
}

#[tokio::test]
async fn a_reply_that_fills_a_private_variable_is_recorded_only_if_that_is_asked_for() {
    let cases = [
        ("invent", "swordfish", true),
        ("choose", r#"{"event": "found", "data": "swordfish"}"#, true),
        ("choose", "I think it is swordfish", true),
        ("choose", r#"{"event": "none", "data": {"fish": "swordfish"}}"#, false),
    ];
    for ((event, reply, is_private), is_asked_for) in
        cases.into_iter().flat_map(|case| [(case, false), (case, true)])
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        let recorder =
            Recorder::create(&file, ScriptedModel::new().text(reply).event("none", json!({})))
                .unwrap();
        let recorder = if is_asked_for { recorder.with_private_replies() } else { recorder };
        let mut session = keeper::Session::builder().model(recorder).start().await.unwrap();
        session.send_json(event, json!(null)).await.unwrap();
        let mut ended = session.next().await;
        while let Ok(Some(_)) = ended {
            ended = session.next().await;
        }
        let is_refused =
            ended.is_err_and(|error| error.to_string().contains("with_private_replies"));
        let is_written = fs::read_to_string(&file).unwrap().contains("swordfish");
        assert_eq!([is_refused, !is_written], [is_private && !is_asked_for; 2], "{reply}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_timer_cancelled_replays() {
    struct Silent;
    impl Model for Silent {
        fn generate<'a>(&'a self, _: &'a Request) -> ModelFuture<'a> {
            Box::pin(std::future::pending())
        }
    }
    async fn converse(model: impl Model) -> Vec<String> {
        let mut session = desk::Session::builder().model(model).start().await.unwrap();
        session.send(desk::Event::Ask).await.unwrap();
        crate::taken(&mut session).await
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(converse(Recorder::create(&file, Silent).unwrap()).await, ["ask", "timeout"]);
    tokio::task::yield_now().await;
    assert_eq!(converse(Replay::open(&file).unwrap()).await, ["ask", "timeout"]);
}

#[tokio::test]
async fn a_stored_recording_replays_however_it_was_saved() {
    let (file, text) =
        (tempfile::NamedTempFile::new().unwrap(), fs::read_to_string(RECORDING).unwrap());
    for saved in [text.clone(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))] {
        fs::write(&file, saved).unwrap();
        let event = ask(Replay::open(&file).unwrap(), "A bed in Rome").await.unwrap();
        assert!(matches!(event, flight_search::Event::IntentHotelSearch(it) if it.city == "Rome"));
    }
    for (saved, words) in [
        (&text[..text.len() - 9], "line 3"),
        (r#"{"agentml_recording": 2}"#, "version 2"),
        ("", "not a recording"),
    ] {
        fs::write(&file, saved).unwrap();
        assert!(Replay::open(&file).unwrap_err().to_string().contains(words), "{words}");
    }
}

#[tokio::test]
async fn the_random_model_picks_valid_events_by_its_seed() {
    let mut kinds = std::collections::HashSet::new();
    for seed in 0..20 {
        let event = ask(RandomModel::new(seed), "Anything").await.unwrap();
        assert_eq!(ask(RandomModel::new(seed), "Anything").await.unwrap(), event);
        kinds.insert(std::mem::discriminant(&event));
    }
    assert_eq!(kinds.len(), 3);
}

#[test]
fn a_walk_reaches_all_of_the_examples() {
    let (refund, reservation) =
        (Walk::<refund::Chart>::new(1).run(), Walk::<reservation::Chart>::new(1).run());
    assert!(refund.is_complete() && refund.errors.is_empty(), "{refund}");
    assert!(reservation.is_complete(), "{reservation}");
}

#[test]
fn a_walk_reports_what_it_never_reached() {
    let coverage = Walk::<gate::Chart>::new(1).run();
    assert_eq!(coverage.unreached_states, [gate::State::Large]);
    let report = coverage.to_string();
    assert!(report.contains("gate.aml:12: the state `large` was never entered"), "{report}");
    assert_eq!(coverage.untaken_transitions.iter().map(|it| it.line()).collect::<Vec<_>>(), [4]);
}

#[test]
fn a_walk_passes_guards_that_compare_a_payload_with_a_variable() {
    for seed in 0..3 {
        let coverage = Walk::<echoes::Chart>::new(seed).run();
        assert!(coverage.is_complete() && coverage.errors.is_empty(), "{coverage}");
    }
}

#[tokio::test]
async fn a_script_that_runs_out_fails_the_test_though_the_chart_takes_the_error() {
    let start = |model| forgiving::Session::builder().model(model).start();
    let mut session = start(ScriptedModel::new().text("Hmm")).await.unwrap();
    let missing = Error::NotRecorded("the script has no answer for request 2".into());
    assert_eq!(session.next().await.unwrap_err(), missing);

    let mut session =
        start(ScriptedModel::new().error(ModelError::transport("down"))).await.unwrap();
    assert_eq!(crate::taken(&mut session).await, ["error.communication"]);
    assert_eq!(session.machine().output(), Some(&forgiving::Output::Sorry));
}
