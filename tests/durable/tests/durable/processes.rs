//! Real processes on one store: killed, racing, and out of disk.
#![cfg(unix)]

use std::collections::{BTreeMap, VecDeque};
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use tempfile::TempDir;

use crate::stage::{Stage, WORKER, Worker};

/// The reports at which a process can be killed. At `pay`, the money has moved and the process does not know it.
const POINTS: [&str; 6] = ["committing", "committed", "model", "find", "pay", "answer"];

pub(crate) fn worker(stage: &Stage, store: &str, lease_ms: &str) -> Worker {
    stage.start(Command::new(WORKER), &["refunds", store, lease_ms])
}

fn new_file() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("db").display().to_string();
    (folder, file)
}

#[test]
fn on_sqlite_chats_survive_kills() {
    a_chat_loses_no_message_and_makes_no_call_under_two_keys_however_it_is_killed(&new_file().1);
}

#[test]
fn on_sqlite_orders_survive_kills() {
    each_order_is_paid_once_however_its_process_is_killed(&new_file().1);
}

#[test]
fn on_sqlite_races_have_one_winner() {
    two_processes_that_approve_at_once_pay_once(&new_file().1);
}

/// Kills a worker of this kind 200 times, while it obeys the commands that `more` gives. It gives each answer.
fn obey_through_kills(
    (stage, store): (&mut Stage, &str),
    kind: &str,
    mut more: impl FnMut(&mut Rng) -> Vec<String>,
) -> BTreeMap<String, String> {
    let (mut rng, mut answers) = (Rng::with_seed(6), BTreeMap::new());
    let (mut commands, mut kills) = (VecDeque::new(), BTreeMap::<&str, usize>::new());
    let killed = |kills: &BTreeMap<_, usize>| kills.values().sum::<usize>();
    while killed(&kills) < 200 || !commands.is_empty() {
        let arguments = [kind, store, "60"];
        let (mut process, mut told) = (stage.start(Command::new(WORKER), &arguments), None);
        let (point, mut passes) = (POINTS[killed(&kills) % POINTS.len()], rng.usize(..3));
        loop {
            if commands.is_empty() && killed(&kills) >= 200 {
                break;
            } else if commands.is_empty() {
                commands.extend(more(&mut rng));
            }
            // A command is given again only if it was never acknowledged.
            if told.as_ref() != commands.front() {
                process.tell(told.insert(commands[0].clone()));
            }
            let report = stage.next();
            let is_at_point = killed(&kills) < 200 && report.line.starts_with(point);
            if is_at_point && passes == 0 {
                *kills.entry(point).or_default() += 1;
                // Some die where they stand, and the rest a moment later, which may be inside the store.
                if rng.u8(..3) == 0 {
                    drop(report);
                    std::thread::sleep(Duration::from_micros(rng.u64(..1500)));
                    drop(process);
                } else {
                    drop(process);
                }
                break;
            }
            passes -= usize::from(is_at_point);
            if let Some(answer) = report.line.strip_prefix(&format!("answer {}: ", commands[0])) {
                assert!(
                    !answer.contains(' ') || answer.ends_with("exists already"),
                    "{}",
                    report.line
                );
                answers.insert(commands.pop_front().unwrap(), answer.to_owned());
            }
        }
    }
    println!("{} commands, and kills at {kills:?}", answers.len());
    answers
}

pub(crate) fn a_chat_loses_no_message_and_makes_no_call_under_two_keys_however_it_is_killed(
    store: &str,
) {
    let (mut stage, mut chats) = (Stage::new(), Vec::new());
    let answers = obey_through_kills((&mut stage, store), "chat", |rng| {
        let id = chats.len();
        let orders = [0, 1, 2]
            .map(|number| format!("{}-{id}-{number}", rng.choice(["small", "large"]).unwrap()));
        // No message waits for the reply to the one before.
        let messages = orders.iter().map(|order| format!("write {id} {order}"));
        let commands = [format!("create {id} m")]
            .into_iter()
            .chain(messages)
            .chain([format!("finish {id} m")])
            .collect();
        chats.push(orders);
        commands
    });
    let payments = stage.payments();
    assert!(payments.values().any(|(requests, _)| *requests > 1));
    for (id, orders) in chats.iter().enumerate() {
        assert_eq!(answers[&format!("finish {id} m")], orders.join(","));
        assert_eq!(orders.each_ref().map(|order| payments[&**order].1), [1; 3], "{orders:?}");
    }
}

pub(crate) fn each_order_is_paid_once_however_its_process_is_killed(store: &str) {
    let (mut stage, mut orders) = (Stage::new(), Vec::new());
    let answers = obey_through_kills((&mut stage, store), "refunds", |rng| {
        let kind = rng.choice(["small", "large", "small-flaky", "large-flaky"]).unwrap();
        let order = format!("{kind}-{}", orders.len());
        let verbs =
            ["create", "ask", "settle", "approve", "settle", "history"].into_iter().zip(1..);
        let commands = verbs.map(|(verb, number)| format!("{verb} {order} m{number}")).collect();
        orders.push(order);
        commands
    });
    let payments = stage.payments();
    assert!(payments.values().any(|(requests, _)| *requests > 1));
    for order in &orders {
        assert_eq!(payments[&**order].1, 1, "{order}");
        let approval = order.starts_with("large").then_some("staff.approved");
        let end =
            if order.contains("flaky") { "error.invoke.payment" } else { "done.invoke.payment" };
        let expected = ["customer.message", "intent.refund", "done.invoke.find"]
            .into_iter()
            .chain(approval)
            .chain([end]);
        assert_eq!(answers[&format!("history {order} m6")], expected.collect::<Vec<_>>().join(","));
        let mut later = stage
            .log
            .iter()
            .skip_while(|line| **line != format!("committed {order} intent.refund"));
        assert!(
            later.all(|line| *line != format!("model {order}")),
            "{order}'s reply was asked for again"
        );
    }
}

pub(crate) fn two_processes_that_approve_at_once_pay_once(store: &str) {
    let mut stage = Stage::new();
    let [mut one, mut other] = [(); 2].map(|()| worker(&stage, store, "600000"));
    for round in 0..100 {
        for verb in ["create", "ask", "settle"] {
            stage.ask(&mut one, &format!("{verb} large-{round} m"));
        }
        one.tell(&format!("approve large-{round} ada"));
        other.tell(&format!("approve large-{round} bo"));
        // Both have read the waiting refund and approved it before either may commit.
        drop([(); 2].map(|()| stage.until(&format!("committing large-{round} staff.approved"))));
        let mut answers = [(); 2]
            .map(|()| stage.until("answer approve").line.rsplit(' ').next().unwrap().to_owned());
        answers.sort();
        assert_eq!(answers, ["Ignored", "Taken"]);
        assert_eq!(stage.ask(&mut other, &format!("settle large-{round} m")), "paid");
    }
    assert_eq!(stage.payments().into_values().collect::<Vec<_>>(), [(1, 1); 100]);
}

#[test]
fn work_goes_on_when_standard_error_is_a_closed_pipe() {
    let ((_folder, file), mut stage) = (new_file(), Stage::new());
    let mut first = worker(&stage, &file, "60");
    for verb in ["create", "ask"] {
        first.tell(&format!("{verb} small-1 m"));
    }
    let payment = stage.until("pay ");
    drop((first, payment));
    // This one is due, and is the first to be reported.
    let sql = "INSERT INTO conversations VALUES (0, 'refund', 'damaged', 0, 0, x'00')";
    rusqlite::Connection::open(&file).unwrap().execute(sql, []).unwrap();

    let mut command = Command::new(WORKER);
    command.stderr(std::io::pipe().unwrap().1);
    let mut second = stage.start(command, &["refunds", &file, "60"]);
    assert_eq!(stage.ask(&mut second, "settle small-1 m"), "paid");
}

#[test]
fn a_full_disk_is_an_error_and_leaves_the_conversation_whole() {
    let ((_folder, file), mut stage) = (new_file(), Stage::new());
    let mut shell = Command::new("sh");
    // With the signal ignored, a write past the limit on a file's size fails as one to a full disk does.
    shell.args(["-c", r#"trap '' XFSZ; ulimit -f 1000; exec "$0" "$@""#, WORKER]);
    let mut cramped = stage.start(shell, &["refunds", &file, "600000"]);
    stage.ask(&mut cramped, "create small-1 m");
    let answer = stage.ask(&mut cramped, "ramble small-1 m");
    assert!(answer.starts_with("the store failed") && answer.contains("disk"), "{answer}");
    assert_eq!(stage.ask(&mut cramped, "history small-1 m"), "");
    assert_eq!(
        ["ask", "settle"].map(|verb| stage.ask(&mut cramped, &format!("{verb} small-1 m"))),
        ["Taken", "paid"]
    );
}
