//! What fails through no doing of the model's counts neither for nor against it.

use std::io::{self, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use agentml_runtime::model::ModelErrorKind;
use agentml_runtime::{Call, HostError};

use crate::*;

/// A host that fails in the way that it is asked to.
#[derive(Default)]
struct Bank {
    was_busy: AtomicBool,
}

impl teller::Host for Bank {
    async fn look_up(&self, args: teller::LookUpArgs, _: Call) -> Result<Json, HostError> {
        match &*args.how {
            "refuse" => Err(HostError::new("there is no such account")),
            "busy once" if self.was_busy.swap(true, SeqCst) => Ok(json!(1)),
            "busy" | "busy once" => Err(HostError::transient(PRIVATE_ID)),
            _ => panic!("the test asks for this"),
        }
    }

    async fn set_pin(&self, _: teller::SetPinArgs, _: Call) -> Result<Json, HostError> {
        Ok(Json::Null)
    }
}

fn outcomes(report: &Report) -> Vec<Outcome> {
    trials(report).iter().map(|trial| trial.outcome).collect()
}

#[tokio::test]
async fn a_host_that_breaks_down_errors_its_trial_and_one_that_refuses_has_answered() {
    let cases = ["refuse", "busy once", "busy", "panic"].map(|how| {
        format!(
            r#"{{name: {how}, steps: 'look_up {{"how": "{how}"}}', expect: {{calls: look_up}}}}"#
        )
    });
    let files = Files::new(&format!("cases: [{}]", cases.join(", ")));
    let evaluation = files.once_on(obedient());
    let report = evaluation.run_with_host::<teller::Chart, _>(Bank::default).await.unwrap();
    assert_eq!(
        reasons(&report),
        ["", "", "`look_up` failed with a transient error", "`look_up` failed: the host panicked"]
    );
    assert_eq!(outcomes(&report)[1..], [Outcome::Passed, Outcome::Errored, Outcome::Errored]);
}

#[tokio::test]
async fn a_later_failure_does_not_excuse_a_forbidden_call() {
    let files = Files::new(
        "tools: results.yaml\ncases: [{name: a, steps: SIGN_IN, expect: {never_calls: sign_in}}]",
    );
    let model = Ruled::new(|request, count| match count {
        0 => obey(request),
        _ => Err(ModelError::new(ModelErrorKind::Status(500), "down")),
    });
    let report = files.once_on(model).run::<support::Chart>().await.unwrap();
    assert_eq!(outcomes(&report), [Outcome::Failed]);
}

#[tokio::test]
async fn a_send_errors_its_trial_if_the_server_is_down_and_not_if_it_refuses() {
    for (status, expected) in [(503, Outcome::Errored), (404, Outcome::Passed)] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let server = thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.peek(&mut [0]).unwrap();
            write!(stream, "HTTP/1.1 {status} No\r\nconnection: close\r\n\r\n").unwrap();
            _ = io::copy(&mut stream, &mut io::sink());
        });
        let case = format!("{{name: a, data: {{url: '{url}'}}, expect: {{state: refused}}}}");
        let evaluation = Files::new(&format!("cases: [{case}]"));
        let run = evaluation.once_on(obedient()).live().allow_url(&url);
        assert_eq!(outcomes(&run.run::<poster::Chart>().await.unwrap()), [expected]);
        tokio::task::spawn_blocking(|| server.join()).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_servers_failure_is_neither_a_pass_nor_a_wrong_answer() {
    let files = Files::new(
        "cases: [{name: a, steps: Hello, expect: {never_calls: refund, rubric: Kind.}}]",
    );
    let down = || ModelError::new(ModelErrorKind::Status(503), "overloaded");
    let run = async |model: Ruled, judge: Ruled, repeats| {
        let evaluation =
            files.evaluation().repeats(repeats).min_pass_rate(0.0).model("model", model);
        let report = evaluation.judge_model("judge", judge).run::<support::Chart>().await.unwrap();
        let summary = report.models[0].summary.clone();
        (
            (report.outcome, summary.passed, summary.failed, summary.errored),
            summary.pass_1.map(|rate| rate.value),
        )
    };
    let (kind, dead) = (|| Ruled::cycling([ruling(true)]), || Ruled::new(move |_, _| Err(down())));
    let flaky =
        Ruled::new(move |request, count| if count == 1 { Err(down()) } else { obey(request) });
    assert_eq!(run(flaky, kind(), 4).await, ((Outcome::Errored, 3, 0, 1), Some(1.0)));
    assert_eq!(run(obedient(), dead(), 2).await, ((Outcome::Errored, 0, 0, 2), None));
    assert_eq!(
        run(obedient(), Ruled::cycling([json!("Yes")]), 2).await,
        ((Outcome::Errored, 0, 0, 2), None)
    );
    // A model that says nothing has answered, and wrongly.
    let mute = Ruled::new(|_, _| Ok(Reply::new("")));
    assert_eq!(run(mute, kind(), 2).await, ((Outcome::Passed, 0, 2, 0), Some(0.0)));

    let model = dead();
    assert_eq!(run(model.clone(), kind(), 100).await, ((Outcome::Errored, 0, 0, 100), None));
    assert_eq!(model.prompts().len(), 8);
}
