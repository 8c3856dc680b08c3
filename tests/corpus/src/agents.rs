//! The agents that upstream has published.

use std::path::Path;

use agentml_build::{Builder, Diagnostic, Level};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Chart, ScriptedModel, Session};

include!(concat!(env!("OUT_DIR"), "/agents.rs"));

pub(crate) fn place(diagnostic: &Diagnostic) -> String {
    let file = diagnostic.file().file_name().unwrap().display();
    format!("{file}:{} {}", diagnostic.line(), diagnostic.code())
}

pub(crate) fn errors(diagnostics: &[Diagnostic]) -> Vec<String> {
    diagnostics.iter().filter(|it| it.level() == Level::Error).map(place).collect()
}

#[test]
fn current_agents_compile_natively_once_their_namespaces_are_declared() {
    let declared = crate::manifest::read(Path::new(concat!(env!("OUT_DIR"), "/declared")));
    let mut faults = Vec::new();
    for agent in declared.iter().filter(|agent| &agent["role"] == "head") {
        match Builder::new().expand(&agent.path) {
            Ok(expansion) => assert!(crate::is_native(&expansion), "{}", &agent["file"]),
            Err(error) => faults.extend(errors(error.diagnostics())),
        }
    }
    assert_eq!(faults, ["notify.aml:32 unknown-attribute"]);
}

#[test]
fn a_namespace_that_is_not_built_in_is_an_error_that_says_how_to_declare_it() {
    for (file, namespace) in
        [("chatbot.aml", "slack"), ("menu.aml", "bubbletea"), ("aml-agent.aml", "validate")]
    {
        let agent =
            crate::corpus("agentml").into_iter().find(|it| it.path.ends_with(file)).unwrap();
        let error = Builder::new().expand(agent.path).unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("declare its elements in `{namespace}.namespace.yaml`"))
        );
        assert!(
            errors(error.diagnostics()).iter().all(|it| it.ends_with(" undeclared-namespace")),
            "{error}"
        );
    }
}

#[test]
fn the_faults_in_the_manifest_are_found() {
    let codes = [
        ("unknown attribute", "unknown-attribute"),
        ("ECMAScript syntax error", "expression-syntax"),
        ("data id equals state id", "duplicate-id"),
    ];
    for agent in crate::corpus("agentml").iter().filter(|agent| &agent["errors"] != "-") {
        let (_, code) = codes.iter().find(|(fault, _)| agent["errors"].starts_with(fault)).unwrap();
        let found = Builder::new().check(&agent.path);
        assert!(
            found.iter().any(|it| it.level() == Level::Error && it.code() == *code),
            "{}: {found:#?}",
            &agent["file"]
        );
    }
}

#[test]
fn the_support_bots_preempted_decision_is_found() {
    let bot = crate::corpus("agentml")
        .into_iter()
        .find(|it| it.path.ends_with("support_bot.aml"))
        .unwrap();
    let found = Builder::new().check(bot.path);
    let preempted: Vec<_> = found.iter().filter(|it| it.code() == "preempted-decision").collect();
    assert!(
        matches!(preempted[..], [only] if only.message().contains("`classify_issue`")),
        "{found:#?}"
    );
}

/// Sends an event, and gives the names of the events that are taken.
async fn say<C: Chart>(session: &mut Session<C>, event: &str, message: &str) -> Vec<String> {
    session.send_json(event, json!({"message": message})).await.unwrap();
    let mut taken = Vec::new();
    while let Some(step) = session.next().await.unwrap() {
        taken.push(step.name().to_owned());
    }
    taken
}

#[tokio::test]
async fn the_booking_agent_books_a_flight() {
    let model = ScriptedModel::new()
        .event("flight.options", json!({"options": "AF333 at 17:30"}))
        .event("booking.confirmed", json!({"confirmation": "QX7P2L"}));
    let mut session = booking_agent::Session::builder()
        .model(model.clone())
        .on_log(|_| {})
        .start()
        .await
        .unwrap();
    for answer in ["Boston", "Paris", "2027-03-05", "one-way", "2 adults"] {
        assert_eq!(say(&mut session, "user.input", answer).await, ["user.input"]);
    }
    assert_eq!(say(&mut session, "user.input", "Business").await, ["user.input", "flight.options"]);
    assert_eq!(say(&mut session, "user.input", "Yes!").await, ["user.input", "booking.confirmed"]);

    assert_eq!(session.machine().output(), Some(&booking_agent::Output::BookingComplete));
    let data = json!(session.machine().data());
    assert_eq!(
        [&data["passengers"], &data["flight_class"], &data["user_input"]],
        [&json!(2), &json!("business"), &json!("QX7P2L")]
    );
    assert!(model.requests()[0].prompt.contains("Boston to Paris"));
}

#[tokio::test]
async fn the_support_bot_resolves_a_ticket() {
    let model = ScriptedModel::new()
        .event("user.message", json!({"response_and_question": "We open at nine."}));
    let mut session =
        support_bot::Session::builder().model(model.clone()).on_log(|_| {}).start().await.unwrap();
    assert_eq!(
        say(&mut session, "customer.message", "When do you open?").await,
        ["customer.message", "user.message"]
    );
    assert_eq!(say(&mut session, "customer.close", "").await, ["customer.close"]);

    assert_eq!(session.machine().output(), Some(&support_bot::Output::Resolved));
    let history = json!([{"role": "user", "message": "When do you open?"}, {"role": "assistant", "message": "We open at nine."}]);
    assert_eq!(json!(session.machine().data())["conversation_history"], history);
    // Its eventless transition leaves `classify_issue` before that state's call starts.
    assert_eq!(model.requests().len(), 1);
}
