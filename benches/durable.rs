//! Checkpoints, and durable steps beside bare SQLite commits. `docs/performance.md` has the figures.

mod shop;

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use agentml_runtime::ScriptedModel;
use agentml_runtime::durable::{Conversations, Sqlite};
use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::json;
use tokio::task::JoinSet;

use self::shop::{NoShop, message, refund};

const ROUNDS: usize = 5;
const CONVERSATIONS: usize = 100;
const TURNS: usize = 20;
/// A turn is two durable steps: the customer's message, and the model's reply.
const STEPS: usize = CONVERSATIONS * TURNS * 2;

fn reply() -> Reply {
    Reply::event("reply", json!({"text": "Which order do you mean?"}))
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn checkpoints() {
    let mut machine = refund::Machine::builder(uuid_sized_id()).start().unwrap();
    for _ in 0..TURNS {
        machine.send(message()).unwrap();
        let effect = machine.poll_effect().unwrap();
        machine.complete(effect.id, reply()).unwrap();
    }
    let round = |_| {
        let start = Instant::now();
        for _ in 0..1000 {
            black_box(
                refund::Machine::restore(&black_box(&machine).checkpoint().unwrap()).unwrap(),
            );
        }
        start.elapsed().as_secs_f64() * 1e3
    };
    let (bytes, micros) =
        (machine.checkpoint().unwrap().len(), median((0..51).map(round).collect()));
    println!("after {TURNS} turns: {bytes} bytes; checkpoint and restore: {micros:.1} µs");
}

fn uuid_sized_id() -> String {
    "c".repeat(36)
}

/// Steps a second, and the size of a stored record.
async fn durable_steps(path: &Path) -> (f64, usize) {
    let model = ScriptedModel::new();
    (0..STEPS / 2).for_each(|_| model.push(reply()));
    let agent = refund::Session::builder().host(NoShop).model(model.clone()).into_agent().unwrap();
    let conversations = Conversations::builder(agent, Sqlite::open(path).unwrap()).start();
    for number in 0..CONVERSATIONS {
        conversations.create(&number.to_string(), Default::default()).await.unwrap();
    }
    let (start, mut tasks) = (Instant::now(), JoinSet::new());
    for number in 0..CONVERSATIONS {
        let (conversations, id) = (conversations.clone(), number.to_string());
        tasks.spawn(async move {
            for _ in 0..TURNS {
                conversations.send(&id, message()).await.unwrap();
                conversations.settled(&id).await.unwrap();
            }
        });
    }
    tasks.join_all().await;
    let rate = STEPS as f64 / start.elapsed().as_secs_f64();
    assert_eq!(
        (model.remaining(), conversations.history("0", 0).await.unwrap().len()),
        (0, TURNS * 2)
    );
    let size = rusqlite::Connection::open(path).unwrap().query_row(
        "SELECT length(record) FROM conversations",
        [],
        |row| row.get::<_, u32>(0),
    );
    (rate, size.unwrap() as usize)
}

fn bare_commits(path: &Path, size: usize) -> f64 {
    let connection = rusqlite::Connection::open(path).unwrap();
    connection.pragma_update(None, "journal_mode", "WAL").unwrap();
    connection
        .execute_batch(
            "PRAGMA synchronous = FULL; CREATE TABLE rows (id INTEGER PRIMARY KEY, record BLOB)",
        )
        .unwrap();
    let mut write = connection
        .prepare("INSERT INTO rows VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2")
        .unwrap();
    let start = Instant::now();
    for step in 0..STEPS {
        write.execute(((step % CONVERSATIONS) as u32, vec![step as u8; size])).unwrap();
    }
    STEPS as f64 / start.elapsed().as_secs_f64()
}

fn main() {
    checkpoints();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let round = |_| {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (ours, size) = runtime.block_on(durable_steps(&folder.path().join("ours.db")));
        (ours, bare_commits(&folder.path().join("bare.db"), size))
    };
    let (ours, bare): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let (ours, bare) = (median(ours), median(bare));
    println!(
        "durable steps a second: {ours:.0}; bare SQLite commits: {bare:.0}; ratio {:.2}",
        ours / bare
    );
}
