//! The token benchmark. `docs/performance.md` has its method.

use std::fs;

use agentml_runtime::model::{Api, HttpModel, Reply, Request};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Chart, EffectId, EffectKind, Machine};

agentml_runtime::agentml!("../../../examples/flight_search/flight_search.aml");
agentml_runtime::agentml!("../../../examples/refund/refund.aml");
agentml_runtime::agentml!("../../../examples/research/research.aml");
agentml_runtime::agentml!("../../../examples/reservation/reservation.aml");

const ARCHITECT: &str =
    concat!(env!("OUT_DIR"), "/declared/agentml/examples/agent-architect/aml-agent.aml");
const WORDS: &str = "I would like some help with this, please.";
const CALLS: usize = 20;
const READ_PRICE: f64 = 0.1;
/// Each API, the shortest prefix that it caches, and the price of writing one.
const CACHES: [(Api, usize, f64); 3] =
    [(Api::OpenAiResponses, 1024, 1.25), (Api::Anthropic, 1024, 1.25), (Api::Gemini, 4096, 1.0)];

fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

fn model_call<C: Chart>(machine: &mut Machine<C>) -> (EffectId, Request) {
    let mut effects = std::iter::from_fn(|| machine.poll_effect());
    let call = effects.find_map(|effect| match effect.kind {
        EffectKind::Model(request) => Some((effect.id, *request)),
        _ => None,
    });
    call.unwrap()
}

fn first_request<C: Chart>(event: &str, data: Value) -> Request {
    let mut machine = Machine::<C>::builder("c").start().unwrap();
    machine.send_json(event, data).unwrap();
    model_call(&mut machine).1
}

fn architects_request() -> Request {
    first_request::<crate::agents::aml_agent::Chart>("user.request", json!({"request": WORDS}))
}

/// What `CALLS` calls cost, in uncached input tokens.
fn cost(fixed: usize, varying: usize, (_, minimum, write_price): (Api, usize, f64)) -> f64 {
    let price =
        if fixed < minimum { CALLS as f64 } else { write_price + (CALLS - 1) as f64 * READ_PRICE };
    fixed as f64 * price + (varying * CALLS) as f64
}

#[test]
fn the_manual_states_the_counts() {
    let example = |file: &str| fs::read_to_string(format!("../../examples/{file}")).unwrap();
    let agents = [
        (
            "flight_search",
            example("flight_search/flight_search.aml"),
            first_request::<flight_search::Chart>("traveller.message", json!({"text": WORDS})),
        ),
        (
            "refund",
            example("refund/refund.aml"),
            first_request::<refund::Chart>("customer.message", json!({"text": WORDS})),
        ),
        (
            "research",
            example("research/research.aml"),
            model_call(&mut research::Machine::builder("c").start().unwrap()).1,
        ),
        (
            "reservation",
            example("reservation/reservation.aml") + &example("reservation/events.json"),
            first_request::<reservation::Chart>(
                "guest.message",
                json!({"text": WORDS, "sent": "today"}),
            ),
        ),
        ("aml-agent", fs::read_to_string(ARCHITECT).unwrap(), architects_request()),
    ];
    let mut table = String::new();
    for (name, document, request) in agents {
        let [document, prefix, rest] = [&document, request.prefix, &request.question()].map(tokens);
        table += &format!("| `{name}` | {document} | {prefix} | {rest} |");
        for cache in CACHES {
            let body = HttpModel::new(cache.0).unwrap().model("m").body(&request).unwrap();
            let tools = tokens(&body["tools"].to_string());
            table += &format!(
                " {:.0} / {:.0} |",
                cost(prefix + tools, rest, cache),
                cost(document + tools, rest, cache)
            );
        }
        table.push('\n');
    }
    println!("{table}");
    assert!(fs::read_to_string("../../docs/performance.md").unwrap().contains(&table));
}

fn descriptions(schema: &Value) -> Vec<&str> {
    let inner = schema.as_object().into_iter().flat_map(|it| it.values());
    let inner = inner.chain(schema.as_array().into_iter().flatten());
    inner.flat_map(descriptions).chain(schema["description"].as_str()).collect()
}

#[test]
fn the_architects_prefix_is_a_quarter_of_its_document_with_every_description() {
    let (request, document) = (architects_request(), fs::read_to_string(ARCHITECT).unwrap());
    assert!(tokens(request.prefix) * 4 <= tokens(&document), "{}", request.prefix);
    let events = request.chart_events();
    let all: Vec<_> = events.iter().flat_map(|it| it.schemas()).flat_map(descriptions).collect();
    let lost: Vec<_> =
        all.iter().filter(|it| !request.prefix.contains(it.trim_end_matches('.'))).collect();
    assert!(all.len() > 10 && lost.is_empty(), "{} {lost:#?}", all.len());
}

#[test]
fn what_follows_the_prefix_grows_only_as_the_data_does() {
    let mut machine = refund::Machine::builder("c").start().unwrap();
    let overheads: Vec<_> = (1..=20)
        .map(|turn| {
            let text = " more".repeat(turn);
            machine.send_json("customer.message", json!({"text": text})).unwrap();
            let (id, request) = model_call(&mut machine);
            machine.complete(id, Reply::event("reply", json!({"text": "Go on."}))).unwrap();
            // The message is in a variable, and in the prompt.
            tokens(&request.question()) - 2 * tokens(&text)
        })
        .collect();
    println!("tokens after the prefix, besides the data, in each turn: {overheads:?}");
    assert!(overheads.iter().all(|it| *it == overheads[0]));
}
