//! τ-bench's recorded airline conversations, replayed on `airline.aml`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use agentml_build::Builder;
use agentml_runtime::model::{Api, HttpModel, Model, Reply, Request, ToolCall};
use agentml_runtime::serde_json::{self, Value, json};
use agentml_runtime::{EffectKind, HostError, Outcome};

agentml_runtime::include_agent!("airline");

const APIS: [Api; 5] =
    [Api::OpenAiResponses, Api::OpenAiChat, Api::Anthropic, Api::Gemini, Api::Ollama];

fn read(file: &str) -> String {
    fs::read_to_string(Path::new(env!("AGENTML_CORPUS")).join("tau-airline").join(file)).unwrap()
}

fn conversations() -> Vec<(String, Vec<Value>)> {
    let parse = |line| {
        let mut json: Value = serde_json::from_str(line).unwrap();
        let messages = serde_json::from_value(json["messages"].take()).unwrap();
        (json["id"].as_str().unwrap().to_owned(), messages)
    };
    read("conversations.jsonl").lines().map(parse).collect()
}

fn reply_in(message: &Value) -> Reply {
    let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| {
        let [name, arguments] = ["name", "arguments"].map(|key| call["function"][key].as_str());
        ToolCall::new(name.unwrap(), serde_json::from_str(arguments.unwrap()).unwrap())
            .with_id(call["id"].as_str().unwrap())
    });
    let mut reply = Reply::calling(calls);
    reply.text = message["content"].as_str().unwrap_or_default().to_owned();
    reply
}

/// τ-bench's tools give JSON, plain text, or text that starts with "Error: ".
fn result_in(message: &Value) -> Result<Value, HostError> {
    let content = message["content"].as_str().unwrap();
    match content.strip_prefix("Error: ") {
        Some(why) => Err(HostError::new(why)),
        None => Ok(serde_json::from_str(content).unwrap_or_else(|_| content.into())),
    }
}

#[derive(Default)]
struct Replay {
    /// Each with the position of the message that answers it.
    requests: Vec<(usize, Request)>,
    /// The position of the message whose call was refused, and what the model was told.
    refusal: Option<(usize, String)>,
}

/// It stops at a refusal, since the recording does not say what would have come of that.
fn replay(messages: &[Value]) -> Replay {
    let (mut machine, mut replay) =
        (airline::Machine::builder("c").start().unwrap(), Replay::default());
    for (position, message) in messages.iter().enumerate() {
        if message["role"] == "user" {
            machine.send_json("user.message", json!({"text": message["content"]})).unwrap();
            continue;
        }
        let effect = machine.poll_effect().unwrap();
        match (message["role"].as_str().unwrap(), effect.kind) {
            ("assistant", EffectKind::Model(request)) => {
                replay.requests.push((position, *request));
                machine.complete(effect.id, reply_in(message)).unwrap();
            }
            ("tool", EffectKind::Host(call)) => {
                assert_eq!(message["name"], call.function);
                machine.complete(effect.id, Outcome::Host(result_in(message))).unwrap();
            }
            ("tool", EffectKind::Model(_)) => {
                let told = machine.transcript("chat").last().unwrap().text().to_owned();
                replay.refusal = Some((position - 1, told));
                break;
            }
            other => panic!("message {position}: {other:?}"),
        }
    }
    replay
}

#[test]
fn the_chart_is_short_and_native() {
    let chart = concat!(env!("OUT_DIR"), "/airline/airline.aml");
    assert!(fs::read_to_string(chart).unwrap().lines().count() < 80);
    assert!(crate::is_native(&Builder::new().expand(Path::new(chart)).unwrap()));
}

#[test]
fn exactly_the_forbidden_calls_are_refused_each_with_its_reason() {
    let reasons = HashMap::from([
        ("booking-limits", "Refused: A reservation "),
        ("basic-economy", "Refused: Basic economy flights cannot be changed."),
        ("not-cancellable", "Refused: After 24 hours, only a business, insured or"),
        ("already-flown", "Refused: A trip that has been flown cannot be cancelled."),
    ]);
    let (manifest, mut refused) = (read("MANIFEST.tsv"), 0);
    let conversations = conversations();
    for (row, (id, messages)) in manifest.lines().skip(1).zip(&conversations) {
        let [own_id, _, forbidden_at, rule] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (position, told) = replay(messages).refusal.unzip();
        assert_eq!((own_id, position), (&**id, forbidden_at.parse().ok()), "{told:?}");
        if let Some(told) = told {
            assert!(told.starts_with(reasons[rule]), "{id}: {told}");
            refused += 1;
        }
    }
    assert_eq!((conversations.len(), refused), (100, 19));
}

/// The corpus has no conversation that breaks these rules first.
#[test]
fn the_other_rules_refuse_too() {
    let call = |name: &str, args: Value, result: Value| {
        let function = json!({"name": name, "arguments": args.to_string()});
        [
            json!({"role": "assistant", "tool_calls": [{"id": "a", "function": function}]}),
            json!({"role": "tool", "name": name, "content": result.to_string()}),
        ]
    };
    let person = json!({"first_name": "A", "last_name": "B", "dob": "1990-01-01"});
    let booked = json!({"total_baggages": 2, "passengers": [person]});
    let look_up = call("get_reservation_details", json!({"reservation_id": "R"}), booked);
    let bags = |id| json!({"reservation_id": id, "total_baggages": 1, "nonfree_baggages": 0, "payment_id": "p"});
    let cases = [
        ("update_reservation_baggages", bags("S"), "Look the reservation up first."),
        ("update_reservation_baggages", bags("R"), "Bags can be added, but not removed."),
        (
            "update_reservation_passengers",
            json!({"reservation_id": "R", "passengers": [person, person]}),
            "The number of passengers cannot change.",
        ),
    ];
    for (tool, args, reason) in cases {
        let hello = [json!({"role": "user", "content": "Hello"})];
        let messages = [&hello[..], &look_up, &call(tool, args, json!({}))].concat();
        assert_eq!(replay(&messages).refusal, Some((3, format!("Refused: {reason}"))));
    }
}

fn body(api: Api, request: &Request) -> Value {
    HttpModel::new(api).unwrap().model("gpt-4o").body(request).unwrap()
}

#[test]
fn each_request_only_appends_to_the_one_before() {
    for (id, messages) in conversations() {
        let requests = replay(&messages).requests;
        for api in APIS {
            let mut before: Option<(Value, Vec<Value>)> = None;
            for (position, request) in &requests {
                let mut rest = body(api, request);
                let key =
                    ["messages", "input", "contents"].into_iter().find(|key| rest[key].is_array());
                let turns: Vec<Value> = serde_json::from_value(rest[key.unwrap()].take()).unwrap();
                if let Some((earlier_rest, earlier)) = &before {
                    let appends = *earlier_rest == rest && turns.starts_with(earlier);
                    assert!(appends && turns.len() > earlier.len(), "{api:?}, {id} at {position}");
                }
                before = Some((rest, turns));
            }
        }
    }
}

#[test]
fn the_bytes_sent_are_those_of_a_plain_tool_loop() {
    let tools: Value = serde_json::from_str(&read("tools.json")).unwrap();
    let (system, mut ours, mut plain) =
        (json!({"role": "system", "content": read("policy.md")}), 0, 0);
    for (_, mut messages) in conversations() {
        let requests = replay(&messages).requests;
        // The plain loop is given the shortest form of each result too.
        for message in messages.iter_mut().filter(|message| message["role"] == "tool") {
            if let Ok(json @ (Value::Object(_) | Value::Array(_))) = result_in(message) {
                message["content"] = json.to_string().into();
            }
            message.as_object_mut().unwrap().remove("name");
        }
        for (position, request) in requests {
            let sent: Vec<_> = [&system].into_iter().chain(&messages[..position]).collect();
            plain += json!({"model": "gpt-4o", "messages": sent, "tools": tools}).to_string().len();
            ours += body(Api::OpenAiChat, &request).to_string().len();
        }
    }
    println!("The replay sends {ours} bytes, and a plain tool loop {plain}.");
    assert!(ours * 10 <= plain * 11);
}

#[tokio::test]
#[ignore = "needs llama-server"]
async fn llama_server_takes_the_previous_request_from_its_cache() {
    let url = std::env::var("TEST_LLAMA_URL").expect("TEST_LLAMA_URL") + "/v1/";
    let model =
        HttpModel::new(Api::OpenAiChat).unwrap().base_url(&url).unwrap().key("none").unwrap();
    let model = model.model("smollm2").timeout(std::time::Duration::from_secs(900));
    let mut previous = None;
    for (_, mut request) in replay(&conversations()[0].1).requests.into_iter().take(6) {
        request.max_output_tokens = Some(1);
        let usage =
            model.generate(&request).await.map_or_else(|error| error.usage(), |reply| reply.usage);
        println!(
            "{} of {} tokens cached, after a request of {previous:?}",
            usage.cached, usage.input
        );
        assert!(usage.input > 3000 && usage.cached * 100 >= previous.unwrap_or(0) * 95);
        previous = Some(usage.input);
    }
}
