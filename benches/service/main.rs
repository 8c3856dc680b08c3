//! Two processes on one Postgres, beside LangGraph with its checkpointer. `docs/performance.md` has the figures.
//!
//! This process is the model. `POSTGRES_URL` names a server, with no database, on which it may create its own.
//! LangGraph joins in if `PYTHON` names an interpreter that has the packages of `requirements.txt`.

mod job;
mod model;
mod on_agentml;

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use agentml_runtime::serde_json::{self, json};
use tokio_postgres::{Client, NoTls};

use self::job::{Script, words};

const CONVERSATIONS: usize = 1000;
const TURNS: usize = 20;
/// Turns a second in the second part, which both contenders can keep up with.
const CALM_RATE: f64 = 20.0;

struct Worker(Child);

impl Worker {
    fn read(&mut self) -> Vec<f64> {
        let line = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        serde_json::from_str(&line.expect("a worker has failed").unwrap()).unwrap()
    }
}

/// Shares the conversations out, and gives the median and the 99th percentile of the milliseconds that a turn has
/// taken beyond the model's two replies.
fn run(workers: &mut [Worker; 2], script: impl Fn(usize) -> Script) -> [f64; 2] {
    for (position, Worker(process)) in workers.iter().enumerate() {
        let scripts = (position..CONVERSATIONS).step_by(2).map(&script);
        writeln!(process.stdin.as_ref().unwrap(), "{}", json!(Vec::from_iter(scripts))).unwrap();
    }
    let mut seconds: Vec<_> = workers.iter_mut().flat_map(Worker::read).collect();
    seconds.sort_by(f64::total_cmp);
    [50, 99].map(|percent| {
        (seconds[seconds.len() * percent / 100] - 2.0 * model::DELAY.as_secs_f64()) * 1e3
    })
}

async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// Of all tables, with their indexes.
async fn bytes_per_conversation(database: &Client) -> f64 {
    let sql = "SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables";
    database.query_one(sql, &[]).await.unwrap().get::<_, f64>(0) / CONVERSATIONS as f64
}

/// Gives the turns a second, and the bytes of a conversation.
async fn measure(
    name: &str,
    command: impl Fn() -> Command,
    server: &str,
    model_url: &str,
) -> [f64; 2] {
    let (admin, database) =
        (connect(&format!("{server}/postgres")).await, format!("bench_{}", fastrand::u64(..)));
    admin.batch_execute(&format!("CREATE DATABASE {database}")).await.unwrap();
    let url = format!("{server}/{database}");
    let mut workers = [(); 2].map(|()| {
        let process =
            command().args([&url, model_url]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut worker = Worker(process.unwrap());
        worker.read();
        worker
    });

    let began = Instant::now();
    let [median, p99] = run(&mut workers, |number| {
        (number.to_string(), 0.0, (0..TURNS).map(|_| words(15)).collect())
    });
    let rate = (CONVERSATIONS * TURNS) as f64 / began.elapsed().as_secs_f64();
    // Each request has had all of its conversation so far.
    assert_eq!(model::REQUESTS.swap(0, Relaxed), CONVERSATIONS * TURNS * 2);
    assert_eq!(model::MESSAGES.swap(0, Relaxed), CONVERSATIONS * TURNS * (TURNS + 1));
    println!(
        "{name}, all at once: {rate:.0} turns a second; adds {median:.0} ms, and {p99:.0} ms at p99"
    );

    let tables = connect(&url).await;
    let bytes = bytes_per_conversation(&tables).await;
    tables.batch_execute("VACUUM FULL").await.unwrap();
    let packed = bytes_per_conversation(&tables).await;
    println!("{name} stores {bytes:.0} bytes a conversation, and {packed:.0} after VACUUM FULL");

    // Each conversation moves to the other process.
    admin.batch_execute("CHECKPOINT").await.unwrap();
    workers.reverse();
    let [median, p99] = run(&mut workers, |number| {
        (number.to_string(), number as f64 / CALM_RATE, vec![words(15)])
    });
    assert_eq!(model::REQUESTS.swap(0, Relaxed), CONVERSATIONS * 2);
    assert_eq!(model::MESSAGES.swap(0, Relaxed), CONVERSATIONS * 2 * (TURNS + 1));
    println!("{name}, at {CALM_RATE} turns a second: adds {median:.0} ms, and {p99:.0} ms at p99");

    for Worker(mut process) in workers {
        assert!(process.wait().unwrap().success());
    }
    admin.batch_execute(&format!("DROP DATABASE {database} WITH (FORCE)")).await.unwrap();
    [rate, bytes]
}

#[tokio::main]
async fn main() {
    if let [_, verb, database, model_url] = &env::args().collect::<Vec<_>>()[..]
        && verb == "work"
    {
        return on_agentml::work(database, model_url).await;
    }
    let Ok(server) = env::var("POSTGRES_URL") else {
        return println!("This benchmark has not run: it needs POSTGRES_URL.");
    };
    let command = |program: &std::ffi::OsStr, argument| {
        let mut command = Command::new(program);
        command.arg(argument);
        command
    };
    let (model_url, this) = (model::start().await, env::current_exe().unwrap());
    let [rate, bytes] =
        measure("AgentML", || command(this.as_ref(), "work"), &server, &model_url).await;
    let Some(python) = env::var_os("PYTHON") else {
        return println!("LangGraph has not run: it needs PYTHON.");
    };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/service/on_langgraph.py");
    let [its_rate, its_bytes] =
        measure("LangGraph", || command(&python, script), &server, &model_url).await;
    println!(
        "AgentML has {:.1} times the turns, in 1/{:.1} of the bytes; both goals are 10",
        rate / its_rate,
        its_bytes / bytes
    );
}
