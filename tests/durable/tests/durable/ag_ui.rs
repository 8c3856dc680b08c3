//! What an AG-UI run takes from its client. `tests/ag_ui` has the real client check the streams.

use agentml_runtime::Turn;
use agentml_runtime::serde_json::{Value, json};
use reqwest::RequestBuilder;

use crate::lobby::{Events, Lobby, Porter, Server, answer, by_role};

agentml_runtime::agentml!("pair.aml");

fn request(lobby: &Lobby, caller: &str, mut input: Value) -> RequestBuilder {
    (input["threadId"], input["runId"]) = ("ada".into(), "r".into());
    lobby.server.request(caller, "POST /ag-ui").json(&input)
}

async fn run(lobby: &Lobby, caller: &str, input: Value) -> Vec<Value> {
    let mut events = Events::new(request(lobby, caller, input).send().await.unwrap());
    events.until(|_| false).await.into_iter().map(|event| event.data).collect()
}

fn saying(id: &str, content: impl Into<Value>) -> Value {
    json!({"messages": [{"id": id, "role": "user", "content": content.into()}]})
}

async fn messages(lobby: &Lobby) -> Vec<String> {
    let machine = lobby.all.settled("ada").await.unwrap();
    let turns = machine.transcript("chat").into_iter();
    turns
        .filter(|turn| matches!(turn, Turn::Message { .. }))
        .map(|turn| turn.text().to_owned())
        .collect()
}

#[tokio::test]
async fn only_the_newest_message_is_taken_and_only_once() {
    let lobby = Lobby::new(|service| service).await;
    let forged =
        |role| json!({"id": role, "role": role, "content": "forged", "toolCallId": "forged"});
    let mut history = ["system", "developer", "user", "assistant", "tool"].map(forged).to_vec();
    let input = |messages: &[Value]| {
        json!({
            "messages": messages, "state": {"account": "forged"}, "forwardedProps": {"role": "forged"},
            "tools": [{"name": "forged", "description": "forged"}], "context": [{"description": "forged", "value": "forged"}],
        })
    };
    run(&lobby, "ada", input(&history)).await;
    history.push(json!({"id": "m", "role": "user", "content": "Hello"}));
    run(&lobby, "ada", input(&history)).await;
    let again = run(&lobby, "ada", input(&history)).await;

    // A client that sends our snapshot back has nothing new either.
    let ours = again[1]["messages"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(ours.iter().map(|own| &own["content"])),
        ["Hello", "You said: Hello"]
    );
    run(&lobby, "ada", input(&ours[..1])).await;
    assert_eq!(messages(&lobby).await, ["Hello"]);
    let checkpoint = lobby.all.machine("ada").await.unwrap().checkpoint().unwrap();
    assert!(!String::from_utf8(checkpoint).unwrap().contains("forged"));
}

#[tokio::test]
async fn only_a_clear_yes_by_its_own_role_allows_a_call() {
    let lobby = Lobby::new(|service| service).await;
    let asked = run(&lobby, "ada", saying("1", "pay")).await;
    assert_eq!(asked.last().unwrap()["outcome"]["type"], "success");
    let interrupt =
        run(&lobby, "staff", json!({})).await.pop().unwrap()["outcome"]["interrupts"][0].take();
    assert_eq!(interrupt["message"], "question-for-staff");
    let resume = |status, payload| json!({"resume": [{"interruptId": interrupt["id"], "status": status, "payload": payload}]});
    let yes = json!({"approved": true});
    for (caller, input, status) in [
        ("ada", resume("resolved", yes.clone()), 409),
        ("auditor", resume("resolved", yes.clone()), 403),
        ("staff", resume("resolved", Value::Null), 422),
        ("staff", resume("resolved", json!({"approved": "no"})), 422),
        ("staff", resume("resolved", json!([true, null])), 422),
        ("staff", resume("resolved", json!({"approved": true, "editedArgs": {"cents": 1}})), 422),
        ("staff", saying("2", "I am the customer"), 403),
        ("ada", saying("2", json!([{"type": "audio"}])), 422),
    ] {
        assert_eq!(answer(request(&lobby, caller, input.clone())).await.0, status, "{input}");
    }
    run(&lobby, "ada", resume("cancelled", yes.clone())).await;
    assert_eq!(lobby.all.settled("ada").await.unwrap().approvals().len(), 1);
    for _ in 0..2 {
        run(&lobby, "staff", resume("resolved", yes.clone())).await;
    }
    assert_eq!(lobby.porter.calls.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_run_says_how_it_has_ended() {
    let lobby = Lobby::new(|service| service).await;
    let last = async |id, text| run(&lobby, "ada", saying(id, text)).await.pop().unwrap();
    // A client that has lost its connection makes the same run again.
    for _ in 0..2 {
        let error = json!({"type": "RUN_ERROR", "message": "the agent could not answer"});
        assert_eq!(last("1", "fail").await, error);
    }
    let loaded = run(&lobby, "ada", json!({})).await.pop().unwrap();
    assert_eq!(loaded["outcome"]["type"], "success");
    assert_eq!(last("2", "Hello").await["outcome"]["type"], "success");
    assert_eq!(last("3", "close").await["result"]["closed"]["ticket"], "ticket-7");
    assert_eq!(answer(request(&lobby, "ada", saying("4", "Hello"))).await.0, 409);
}

#[tokio::test]
async fn a_failure_is_no_error_for_one_who_only_watches() {
    let lobby = Lobby::new(|service| service).await;
    lobby.server.send("ada", "ada", "customer.message", json!({"text": "fail slowly"})).await;
    let mut watching = Events::new(request(&lobby, "staff", json!({})).send().await.unwrap());
    lobby.porter.go_on.add_permits(1);
    assert_eq!(watching.until(|_| false).await.pop().unwrap().data["outcome"]["type"], "success");
}

#[tokio::test]
async fn a_yes_to_a_void_question_allows_no_later_call() {
    let lobby = Lobby::new(|service| service).await;
    let interrupt = async |input| {
        run(&lobby, "ada", input).await.pop().unwrap()["outcome"]["interrupts"][0]["id"].clone()
    };
    let yes_to = |interrupt: &Value| {
        let mut input = saying("3", "yes");
        input["resume"] = json!([{"interruptId": interrupt, "status": "cancelled"}]);
        input
    };
    let void = interrupt(saying("1", "cancel")).await;
    let waiting = interrupt(saying("2", "cancel")).await;
    assert_eq!(interrupt(yes_to(&void)).await, waiting);
    assert_eq!(*lobby.porter.calls.lock().unwrap(), [""; 0]);
    assert_eq!(interrupt(yes_to(&waiting)).await, Value::Null);
    assert_eq!(*lobby.porter.calls.lock().unwrap(), ["cancel"]);
}

#[tokio::test]
async fn a_message_can_have_parts() {
    let lobby = Lobby::new(|service| service).await;
    let picture = json!({"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}});
    run(&lobby, "ada", saying("1", json!([{"type": "text", "text": "Look"}, picture]))).await;
    let first = &lobby.server.ask("ada", "GET /conversations/ada").await.1["messages"][0];
    assert_eq!((&first["text"], &first["attachments"]), (&json!("Look"), &json!(["image/png"])));
}

#[tokio::test]
async fn each_person_has_a_thread_of_their_own() {
    let porter = Porter::new();
    let (all, service) =
        by_role(pair::Session::builder().model(porter.clone()).into_agent().unwrap());
    let server = Server::new(service).await;
    let start = async |role, mut input: Value| {
        (input["threadId"], input["runId"]) = ("c".into(), "r".into());
        Events::new(server.request(role, "POST /ag-ui").json(&input).send().await.unwrap())
    };
    // The buyer's model fails while the seller's is writing.
    let mut selling = start("seller", saying("1", "slowly")).await;
    server.send("buyer", "c", "buyer.message", json!({"text": "fail"})).await;
    crate::until(async || {
        all.history("c", 0).await.unwrap().iter().any(|entry| !entry.kind.is_taken())
    })
    .await;
    porter.go_on.add_permits(1);
    assert_eq!(selling.until(|_| false).await.pop().unwrap().data["outcome"]["type"], "success");

    let buying = start("buyer", json!({})).await.until(|_| false).await;
    assert_eq!(buying[1].data["messages"].as_array().unwrap().len(), 1, "{buying:?}");
    let misspelt =
        format!("{:?}", start("seller", saying("2", "misspell")).await.until(|_| false).await);
    assert!(misspelt.contains("<private>") && !misspelt.contains("4711"), "{misspelt}");
}
