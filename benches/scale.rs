//! Listing and catching up at 10,000 and 100,000 conversations, beside bare SQLite, and a timer's lateness beside
//! a backlog. `docs/performance.md` has the figures.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use agentml_runtime::durable::{Conversations, Sqlite};
use agentml_runtime::serde_json::Value;
use agentml_runtime::{Chart, Dispatch, NoHost, Session};
use rusqlite::Connection;
use tokio::sync::watch;
use tokio::task::JoinSet;

agentml_runtime::agentml!("charts/alarm.aml");
agentml_runtime::agentml!("charts/alarm_stranding.aml");

const ROUNDS: usize = 5;
const WRITERS: usize = 200;
const NAPS: u64 = 40;
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Default)]
struct Counts {
    slept: usize,
    napped: u64,
    errors: usize,
}

fn serve<C: Chart + Dispatch<NoHost>>(
    path: &Path,
    ahead: Duration,
) -> (Conversations<C>, watch::Receiver<Counts>) {
    let (logs, counts) = watch::channel(Counts::default());
    let errors = logs.clone();
    let builder = Session::builder().on_log(move |log| {
        logs.send_modify(|counts| match log.label.as_deref() {
            Some("slept") => counts.slept += 1,
            _ => counts.napped += 1,
        });
    });
    let builder =
        Conversations::builder(builder.into_agent().unwrap(), Sqlite::open(path).unwrap())
            .clock(move || SystemTime::now() + ahead)
            .on_error(move |_, _| errors.send_modify(|counts| counts.errors += 1));
    (builder.start(), counts)
}

/// Makes a store in which so many conversations have a timer set.
async fn fill(path: &Path, count: usize) {
    let (all, mut writers) = (serve::<alarm::Chart>(path, Duration::ZERO).0, JoinSet::new());
    for first in 0..WRITERS {
        let all = all.clone();
        writers.spawn(async move {
            for number in (first..count).step_by(WRITERS) {
                let id = format!("{:016x}", fastrand::Rng::with_seed(number as u64).u64(..));
                all.create(&id, Default::default()).await.unwrap();
                all.send(&id, alarm::Event::Sleep).await.unwrap();
            }
        });
    }
    writers.join_all().await;
}

fn copy(path: &Path) -> tempfile::TempPath {
    let copy = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap().into_temp_path();
    Connection::open(path).unwrap().execute("VACUUM INTO ?", [copy.to_str()]).unwrap();
    copy
}

async fn list(path: &Path, count: usize) -> f64 {
    let (all, start) = (serve::<alarm::Chart>(path, Duration::ZERO).0, Instant::now());
    assert_eq!(all.list(Some(alarm::State::Sleeping)).await.unwrap().len(), count);
    start.elapsed().as_secs_f64()
}

fn bare_list(path: &Path, count: usize) -> f64 {
    let sql = "SELECT id FROM states JOIN conversations ON conversation = serial WHERE state = 'sleeping' ORDER BY id";
    let (connection, start) = (Connection::open(path).unwrap(), Instant::now());
    let ids = connection
        .prepare(sql)
        .unwrap()
        .query_map([], |row| row.get::<_, String>(0))
        .unwrap()
        .flatten()
        .count();
    assert_eq!(ids, count);
    start.elapsed().as_secs_f64()
}

async fn catch_up(path: &Path, count: usize) -> f64 {
    let ((_all, mut counts), start) = (serve::<alarm::Chart>(path, DAY), Instant::now());
    counts.wait_for(|counts| counts.slept == count).await.unwrap();
    start.elapsed().as_secs_f64()
}

/// Writes each due row once, 64 to a transaction, and runs no chart.
fn bare_catch_up(path: &Path) -> f64 {
    let connection = Connection::open(path).unwrap();
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").unwrap();
    let sql = "UPDATE conversations SET wake_at = NULL, version = random()
               WHERE serial IN (SELECT serial FROM conversations WHERE chart = 'alarm' AND wake_at > 0 LIMIT 64)";
    let (mut write, start) = (connection.prepare(sql).unwrap(), Instant::now());
    while write.execute([]).unwrap() > 0 {}
    start.elapsed().as_secs_f64()
}

/// How late the latest of a series of timers is, from the moment that a process starts beside the backlog.
async fn lateness<C: Chart + Dispatch<NoHost>>(path: &Path) -> (Duration, usize) {
    let ((all, mut counts), mut worst) = (serve::<C>(path, DAY), Duration::ZERO);
    all.create("healthy", Default::default()).await.unwrap();
    for nap in 1..=NAPS {
        let due = Instant::now() + Duration::from_millis(300);
        all.send_json("healthy", "nap", Value::Null).await.unwrap();
        counts.wait_for(|counts| counts.napped == nap).await.unwrap();
        worst = worst.max(due.elapsed());
    }
    (worst, counts.borrow().errors)
}

#[tokio::main]
async fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut medians = Vec::new();
    for count in [10_000, 100_000] {
        let (path, mut rounds) = (folder.path().join(count.to_string()), Vec::new());
        fill(&path, count).await;
        for _ in 0..ROUNDS {
            let listing = [list(&path, count).await, bare_list(&path, count)];
            rounds.push(
                [listing, [catch_up(&copy(&path), count).await, bare_catch_up(&copy(&path))]]
                    .concat(),
            );
        }
        medians.push([0, 1, 2, 3].map(|column| {
            rounds.sort_by(|one, other| one[column].total_cmp(&other[column]));
            rounds[ROUNDS / 2][column] * 1e3
        }));
    }
    for (column, name) in
        ["list", "  bare SQLite", "catching up", "  bare SQLite"].iter().enumerate()
    {
        let (small, large) = (medians[0][column], medians[1][column]);
        println!(
            "{name}: {small:.1} ms at 10,000, {large:.1} ms at 100,000; {:.1} times",
            large / small
        );
    }
    let path = folder.path().join("100000");
    let (late, errors) = lateness::<alarm_stranding::Chart>(&copy(&path)).await;
    println!(
        "beside 100,000 stranded, the latest of {NAPS} timers is {late:.0?} late; {errors} errors reported"
    );
    let (late, _) = lateness::<alarm::Chart>(&copy(&path)).await;
    println!("beside 100,000 overdue, it is {late:.0?} late");
}
