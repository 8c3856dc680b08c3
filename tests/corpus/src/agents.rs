//! The agents that upstream has published.

use agentml_build::{Builder, Level};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Chart, ScriptedModel, Session};

include!(concat!(env!("OUT_DIR"), "/agents.rs"));

const EXTENSIONS: [&str; 7] = ["stdin", "validate", "bubbletea", "slack", "memory", "env", "mcp"];

#[test]
fn current_agents_compile_natively_unless_they_have_a_fault_or_use_an_extension() {
    let mut compiled = 0;
    for agent in crate::corpus("agentml").iter().filter(|agent| &agent["role"] == "head") {
        let file = &agent["file"];
        let error = match Builder::new().expand(&agent.path) {
            Ok(expansion) => {
                assert!(crate::is_native(&expansion), "{file} needs the script tier");
                assert_eq!(&agent["errors"], "-", "{file} compiles");
                compiled += 1;
                continue;
            }
            Err(error) => error,
        };
        let errors = error.diagnostics().iter().filter(|it| it.level() == Level::Error);
        let needs_extension = |message: &str| {
            EXTENSIONS.iter().any(|name| message.contains(&format!("namespace `{name}`")))
        };
        let faults: Vec<_> = errors.filter(|it| !needs_extension(it.message())).collect();
        match agent["errors"]
            .strip_prefix("unknown attribute ")
            .and_then(|fault| fault.split_once('@'))
        {
            Some((element, attribute)) => {
                let [fault] = faults[..] else { panic!("{file}: {error}") };
                assert_eq!(fault.message(), format!("<{element}> has no attribute `{attribute}`"));
                let source = std::fs::read_to_string(fault.file()).unwrap();
                assert!(
                    source.lines().nth(fault.line() - 1).unwrap()[fault.column() - 1..]
                        .starts_with(attribute)
                );
            }
            None => assert!(faults.is_empty() && &agent["errors"] == "-", "{file}: {error}"),
        }
    }
    assert!(compiled >= 5, "only {compiled} agents compile");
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
