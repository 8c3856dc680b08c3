//! `GET /conversations/{id}/updates`: text as it is written, resuming, and readers who are slow or gone.

use std::time::{Duration, SystemTime};

use agentml_runtime::durable::{Conversations, Sqlite};
use agentml_runtime::serde_json::{Value, json};
use agentml_serve::axum::body::Body;
use agentml_serve::axum::http::Request;
use fastrand::Rng;
use tower::ServiceExt;

use crate::lobby::{Event, Events, Lobby, Porter, Server, answer, by_role, service};
use crate::until;

fn is_reply(event: &Event) -> bool {
    event.data["type"] == "reply"
}

fn texts(events: &[Event]) -> Vec<String> {
    let said = events.iter().filter(|event| event.name != "state");
    said.map(|event| format!("{} {}", event.name, event.data["text"].as_str().unwrap_or_default()))
        .collect()
}

#[tokio::test]
async fn text_comes_as_it_is_written_and_an_interrupted_reply_is_retracted() {
    let Lobby { server, porter, .. } = &Lobby::new(|service| service).await;
    let mut events = server.follow("ada", "ada", "").await;
    let say =
        async |text| server.send("ada", "ada", "customer.message", json!({"text": text})).await;
    say("slowly").await;
    assert_eq!(
        texts(&events.until(|event| event.name == "text").await),
        ["message slowly", "text You "]
    );
    // One who comes in the middle of a reply gets no half of it.
    let mut latecomer = server.follow("ada", "ada", "").await;
    porter.go_on.add_permits(1);
    assert_eq!(
        texts(&events.until(is_reply).await),
        ["text said: slowly", "message You said: slowly"]
    );
    assert_eq!(
        texts(&latecomer.until(is_reply).await),
        ["message slowly", "message You said: slowly"]
    );

    say("slowly").await;
    events.until(|event| event.name == "text").await;
    say("no").await;
    let expected =
        ["message no", "retracted ", "text You ", "text said: no", "message You said: no"];
    assert_eq!(texts(&events.until(is_reply).await), expected);

    // The words of a child's chat are not the customer's, as they are written or later.
    say("consult").await;
    assert!(!format!("{:?}", events.until(is_reply).await).contains("expert"));
    let of_child = server
        .follow("staff", "ada", "")
        .await
        .until(|event| event.data["chat"] == "expert/chat")
        .await;
    assert_eq!(of_child.last().unwrap().data["text"], "words-of-the-expert");
}

#[tokio::test]
async fn a_reader_who_keeps_reconnecting_to_either_process_misses_nothing() {
    let lobby = Lobby::new(|service| service.stream_limits(1000, 1000)).await;
    let store = Sqlite::open(lobby.folder.path().join("db")).unwrap();
    let other = Conversations::builder(lobby.porter.agent(), store)
        .poll_interval(Duration::from_millis(5))
        .start();
    let other = Server::new(service(&other).stream_limits(1000, 1000)).await;
    let talk = async {
        for number in 0..40 {
            lobby.say(&if number % 10 == 0 { "pay".into() } else { number.to_string() }).await;
        }
        lobby.say("close").await;
    };
    let read = async {
        let (mut rng, mut last_id, mut messages) = (Rng::with_seed(17), String::new(), Vec::new());
        loop {
            let mut events =
                rng.choice([&lobby.server, &other]).unwrap().follow("ada", "ada", &last_id).await;
            for _ in 0..rng.usize(2..8) {
                let Event { id, name, data } = events.next().await.unwrap();
                last_id = if id.is_empty() { last_id } else { id };
                match &*name {
                    "message" => messages.push(data),
                    _ if data["is_done"] == true => return (messages, last_id),
                    _ => {}
                }
            }
        }
    };
    let ((), (messages, last_id)) = tokio::join!(talk, read);
    assert!(messages.len() > 80);
    assert_eq!(
        Value::from(messages),
        other.ask("ada", "GET /conversations/ada").await.1["messages"]
    );
    let again =
        other.request("ada", "GET /conversations/ada/updates").header("last-event-id", last_id);
    assert_eq!(answer(again).await.0, 204);
}

#[tokio::test]
async fn updates_go_on_from_where_a_get_has_ended() {
    let lobby = Lobby::new(|service| service).await;
    lobby.say("one").await;
    let (_, shown) = lobby.server.ask("ada", "GET /conversations/ada").await;
    let after = |id: &Value| {
        lobby.server.request("ada", &format!("GET /conversations/ada/updates?after={id}"))
    };
    let mut last_id = String::new();
    // As a browser does, it comes back with the same query and a header.
    for text in ["two", "three"] {
        lobby.say(text).await;
        let request = after(&shown["last_event_id"]).header("last-event-id", last_id);
        let mut events = Events::new(request.send().await.unwrap()).until(is_reply).await;
        assert_eq!(
            texts(&events),
            [format!("message {text}"), format!("message You said: {text}")]
        );
        last_id = events.pop().unwrap().id;
    }
    lobby.all.delete("ada").await.unwrap();
    lobby.all.create("ada", Default::default()).await.unwrap();
    lobby.say("one").await;
    for id in [&shown["last_event_id"], &shown["messages"][0]["number"]] {
        assert_eq!(answer(after(id)).await.0, 409);
    }
}

#[tokio::test]
async fn a_reader_who_stalls_holds_nothing_up_and_then_gets_it_all() {
    let lobby = Lobby::new(|service| service).await;
    let mut stalled = lobby.server.follow("ada", "ada", "").await;
    for number in 0..8 {
        lobby.say(&format!("{number} {}", "x".repeat(40 << 10))).await;
    }
    lobby.say("close").await;
    let events = stalled.until(|_| false).await;
    let replies = events.iter().filter(|event| is_reply(event));
    let starts: Vec<_> =
        replies.map(|event| &event.data["text"].as_str().unwrap()[10..11]).collect();
    assert_eq!(starts.concat(), "01234567");
}

/// With no socket in between, nothing takes the events that the reader does not.
#[tokio::test(start_paused = true)]
async fn a_reader_who_takes_nothing_is_cut_off_with_next_to_nothing_queued() {
    let (all, service) = by_role(Porter::new().agent());
    let router = service.stream_limits(1, 1).router();
    let open = || {
        let request =
            Request::get("/conversations/c/updates").header("authorization", "Bearer customer");
        router.clone().oneshot(request.body(Body::empty()).unwrap())
    };
    all.create("c", Default::default()).await.unwrap();
    let stalled = open().await.unwrap();
    for _ in 0..20 {
        all.send_json("c", "customer.message", json!({"text": "x".repeat(10_000)})).await.unwrap();
        all.settled("c").await.unwrap();
    }
    assert_eq!(open().await.unwrap().status(), 429);
    tokio::time::sleep(Duration::from_secs(31)).await;
    assert_eq!(open().await.unwrap().status(), 200);
    assert!(agentml_serve::axum::body::to_bytes(stalled.into_body(), 25_000).await.is_ok());
}

#[tokio::test]
async fn streams_are_counted_and_a_reader_who_has_gone_frees_its_place() {
    let Lobby { server, .. } = &Lobby::new(|service| service.stream_limits(1, 2)).await;
    let status = async |caller| {
        server.request(caller, "GET /conversations/ada/updates").send().await.unwrap().status()
    };
    let first = server.follow("ada", "ada", "").await;
    assert_eq!(server.ask("ada", "GET /conversations/ada/updates").await.0, 429);
    let _second = server.follow("staff", "ada", "").await;
    assert_eq!(status("auditor").await, 429);
    drop(first);
    until(async || status("ada").await == 200).await;
}

#[tokio::test]
async fn a_stream_ends_with_its_lifetime_its_conversation_or_the_service() {
    let brief = Lobby::new(|service| service.stream_lifetime(Duration::from_millis(50))).await;
    brief.server.follow("ada", "ada", "").await.until(|_| false).await;

    // Another process gives the id to someone else, between two of this one's looks.
    let lobby = Lobby::new(|service| service).await;
    let store = Sqlite::open(lobby.folder.path().join("db")).unwrap();
    let other = Conversations::builder(lobby.porter.agent(), store)
        .poll_interval(Duration::from_millis(500))
        .start();
    let server = Server::new(service(&other)).await;
    let mut events = server.follow("ada", "ada", "").await;
    lobby.say("Hello").await;
    let last_id = events.until(is_reply).await.pop().unwrap().id;
    lobby.all.delete("ada").await.unwrap();
    lobby.all.create("ada", Default::default()).await.unwrap();
    lobby.say("words-of-another").await;
    assert_eq!(texts(&events.until(|_| false).await), [""; 0]);
    let again =
        server.request("ada", "GET /conversations/ada/updates").header("last-event-id", last_id);
    assert_eq!(answer(again).await.0, 409);

    let mut events = lobby.server.follow("ada", "ada", "").await;
    lobby.all.shutdown(Duration::ZERO).await;
    assert_eq!(texts(&events.until(|_| false).await).len(), 2);
}

#[tokio::test]
async fn a_reader_is_told_of_what_has_been_pruned() {
    let lobby = Lobby::new(|service| service).await;
    let start = lobby.server.ask("ada", "GET /conversations/ada").await.1["last_event_id"].take();
    lobby.say("old").await;
    lobby.all.prune_before(SystemTime::now() + Duration::from_secs(1)).await.unwrap();
    lobby.say("new").await;
    let events = lobby.server.follow("ada", "ada", &start.to_string()).await.until(is_reply).await;
    assert_eq!(texts(&events), ["trimmed ", "message new", "message You said: new"]);
    assert_eq!(lobby.server.ask("ada", "GET /conversations/ada").await.1["is_trimmed"], true);
}
