//! Model calls to a loopback server in another process: their CPU time beside bare reqwest, and
//! many conversations at once. `docs/performance.md` has the figures.

mod shop;

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs};

use agentml_runtime::__private::client_builder;
use agentml_runtime::EffectKind;
use agentml_runtime::model::{Api, HttpModel};
use agentml_runtime::serde_json::{Value, json};
use axum::routing::{get, post};
use axum::{Json, Router};
use cpu_time::ProcessTime;
use tokio::task::JoinSet;

use self::shop::{NoShop, message, refund};

const ROUNDS: usize = 21;
const CALLS_PER_ROUND: u32 = 300;
const CROWD: usize = 10_000;
const SLOW_REPLY: Duration = Duration::from_millis(50);

static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);
static MOST_IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

async fn answer(_: String) -> Json<Value> {
    let reply = json!({"reply": {"event": "reply", "data": {"text": "Which order do you mean?"}}});
    Json(json!({
        "id": "chatcmpl-1", "object": "chat.completion", "model": "bench",
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply.to_string()}}],
        "usage": {"prompt_tokens": 255, "completion_tokens": 20, "total_tokens": 275},
    }))
}

async fn answer_slowly(body: String) -> Json<Value> {
    MOST_IN_FLIGHT.fetch_max(IN_FLIGHT.fetch_add(1, Relaxed) + 1, Relaxed);
    tokio::time::sleep(SLOW_REPLY).await;
    IN_FLIGHT.fetch_sub(1, Relaxed);
    answer(body).await
}

/// Prints its address, and serves until its input is closed.
async fn serve() {
    let routes = Router::new()
        .route("/fast/chat/completions", post(answer))
        .route("/slow/chat/completions", post(answer_slowly))
        .route("/most", get(async || MOST_IN_FLIGHT.load(Relaxed).to_string()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    tokio::task::spawn_blocking(|| std::io::stdin().read(&mut [0])).await.unwrap().unwrap();
}

fn bare_client() -> reqwest::Client {
    client_builder().unwrap().build().unwrap()
}

fn model(base: &str) -> HttpModel {
    HttpModel::new(Api::OpenAiChat).unwrap().key("none").unwrap().base_url(base).unwrap()
}

async fn start(model: HttpModel) -> refund::Session {
    refund::Session::builder().host(NoShop).model(model).start().await.unwrap()
}

/// A customer's message, and the model's reply to it.
async fn turn(session: &mut refund::Session) {
    session.send(message()).await.unwrap();
    session.next().await.unwrap();
    let step = session.next().await.unwrap().unwrap();
    assert!(matches!(step.event(), refund::Event::Reply(_)));
}

async fn cpu_micros(mut call: impl AsyncFnMut()) -> f64 {
    let start = ProcessTime::now();
    for _ in 0..CALLS_PER_ROUND {
        call().await;
    }
    (start.elapsed() / CALLS_PER_ROUND).as_secs_f64() * 1e6
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

async fn cpu_per_call(server: &str) {
    let model = model(&format!("{server}/fast"));
    let mut machine = refund::Machine::builder("body").start().unwrap();
    machine.send(message()).unwrap();
    let EffectKind::Model(request) = machine.poll_effect().unwrap().kind else {
        panic!("it asks no model")
    };
    let (body, url) = (model.body(&request).unwrap(), format!("{server}/fast/chat/completions"));
    let (client, mut session) = (bare_client(), start(model).await);

    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let call = async || {
            let response = client.post(&url).bearer_auth("none").json(&body).send().await.unwrap();
            assert!(response.json::<Value>().await.unwrap()["choices"].is_array());
        };
        bare.push(cpu_micros(call).await);
        ours.push(cpu_micros(async || turn(&mut session).await).await);
    }
    let (bare, ours) = (median(bare), median(ours));
    println!("CPU per call: {ours:.0} µs; bare reqwest: {bare:.0} µs; ratio {:.2}", ours / bare);
}

async fn crowd(server: &str) {
    let (model, started, mut tasks) =
        (model(&format!("{server}/slow")), Instant::now(), JoinSet::new());
    for _ in 0..CROWD {
        let mut session = start(model.clone()).await;
        tasks.spawn(async move { turn(&mut session).await });
    }
    let finished = tasks.join_all().await.len();
    let most = bare_client().get(format!("{server}/most")).send().await.unwrap();
    let most = most.text().await.unwrap();
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("not known");
    println!(
        "{finished} conversations in {:.1?}; most calls in flight: {most}; peak memory: {}",
        started.elapsed(),
        peak.trim()
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if env::args().any(|argument| argument == "serve") {
        return serve().await;
    }
    let mut server = Command::new(env::current_exe().unwrap());
    let mut server =
        server.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let address = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    cpu_per_call(&address).await;
    crowd(&address).await;
    server.wait().unwrap();
}
