//! Upstream's agents that read the terminal and a database.

use std::path::Path;
use std::sync::mpsc;

use agentml_build::Builder;
use agentml_runtime::extension::{Answer, Element, Extension, ExtensionFuture, Memory, Stdin};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Chart, Dispatch, NoHost, ScriptedModel, Session, SessionBuilder};

use crate::agents::{customer_support, errors, generator, old_echo, place};

/// Runs a chart on piped input. Gives what it logs, and whether it has ended.
async fn pipe<C: Chart + Dispatch<NoHost>>(
    builder: SessionBuilder<C>,
    input: &'static str,
) -> (Vec<String>, bool) {
    let (lines, logged) = mpsc::channel();
    let builder = builder.extension("stdin", Stdin::reading(input.as_bytes()));
    let mut session =
        builder.on_log(move |log| lines.send(log.message.clone()).unwrap()).start().await.unwrap();
    while session.next().await.unwrap().is_some() {}
    (logged.try_iter().collect(), session.machine().is_done())
}

#[tokio::test]
async fn both_forms_of_stdin_read_piped_input() {
    let (lines, is_done) = pipe(Session::<old_echo::Chart>::builder(), "one\r\n\ntwo").await;
    assert!(is_done && lines == ["one", "", "two"], "{lines:?}");
    let (lines, _) = pipe(Session::<generator::Chart>::builder(), "one\ntwo\n").await;
    assert_eq!(lines, ["reading stdin", "received: one", "received: two", "received: null"]);
}

/// The build script patches these two faults of each specialist, and nothing else.
#[test]
fn the_support_agents_injectable_sql_and_undeclared_results_are_named() {
    let document = "agentml/agentml-history/2d05486/examples/customer_support/customer_support.aml";
    let found =
        Builder::new().lenient(true).check(Path::new(env!("AGENTML_CORPUS")).join(document));
    let queries = [("flight", 89), ("hotel", 76), ("car", 76), ("excursion", 83)]
        .map(|(specialist, line)| format!("{specialist}_specialist.aml:{line}"));
    assert_eq!(errors(&found), queries.clone().map(|query| query + " untrusted-input"));
    for query in queries {
        assert!(found.iter().any(|it| place(it) == format!("{query} undeclared-variable")));
    }
}

/// Passes over `<memory:init>`, whose file would land in the working folder.
struct Elsewhere(Memory);

impl Extension for Elsewhere {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        match element.name() {
            "init" => Box::pin(async { Ok(Answer::new()) }),
            _ => self.0.call(element),
        }
    }
}

#[tokio::test]
async fn the_support_agent_routes_a_flight_request_to_its_specialist_and_back() {
    let database = tempfile::NamedTempFile::new().unwrap();
    let flights = "CREATE TABLE flights (flight_id, flight_no, departure_airport, arrival_airport, scheduled_departure, scheduled_arrival);
        INSERT INTO flights VALUES (1, 'LX52', 'ZRH', 'BOS', '2027-03-05', ''), (2, 'LX40', 'ZRH', 'LAX', '2027-03-05', '')";
    rusqlite::Connection::open(&database).unwrap().execute_batch(flights).unwrap();
    let model = ScriptedModel::new()
        .event("intent.flight", json!({"category": "flight", "action": "search"}))
        .event(
            "action.search",
            json!({"search_type": "flight", "criteria": {"from": "ZRH", "to": "BOS"}}),
        );
    let builder = customer_support::Session::builder().model(model.clone());
    let builder = builder.extension("memory", Elsewhere(Memory::new().shared(database.path())));

    let (lines, is_done) = pipe(builder, "Zurich to Boston, please\nbye\n").await;
    let back = lines.iter().position(|it| it == "Sending response to user...").unwrap();
    assert_eq!(
        lines[back + 1],
        "I found 1 flights:\n1. Flight LX52 from ZRH to BOS departing 2027-03-05\n"
    );
    assert_eq!(model.requests()[1].prompt, "Process flight request: Zurich to Boston, please");
    assert!(is_done && lines.last().unwrap().starts_with("Thank you"), "{lines:#?}");
}
