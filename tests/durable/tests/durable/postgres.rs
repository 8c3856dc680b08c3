//! Conversations on a real Postgres, which `.ci/postgres` starts. Each test has a database of its own.
#![cfg(unix)]

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use agentml_runtime::durable::{Conversations, Postgres};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Agent, Chart, Disposition, Error, ScriptedModel, Update};
use tokio::task::JoinSet;

use crate::bank::{Bank, DAY, Mood, begin};
use crate::chats::{self, Clerk, payments, write};
use crate::guarantees::{Driver, on_driver};
use crate::stage::Stage;
use crate::store::desk;
use crate::{fresh, processes, reminder, till, until};

fn variable(name: &str) -> String {
    std::env::var(format!("TEST_POSTGRES_{name}")).expect(name)
}

/// Its session lasts until its input is closed.
fn start_psql(url: &str, sql: &str) -> Child {
    let mut command = Command::new(variable("PROGRAMS") + "/psql");
    command.args([
        url,
        "--no-psqlrc",
        "--quiet",
        "--no-align",
        "--tuples-only",
        "--set=ON_ERROR_STOP=1",
    ]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(sql.as_bytes()).unwrap();
    child
}

fn psql(url: &str, sql: &str) -> String {
    let output = start_psql(url, sql).wait_with_output().unwrap();
    assert!(output.status.success(), "{sql}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A database's URL.
struct Database(String);

impl Database {
    fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = fresh(&format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        psql(&(variable("URL") + "/postgres"), &format!("CREATE DATABASE \"{name}\""));
        Self(format!("{}/{name}", variable("URL")))
    }

    async fn connect(&self) -> Postgres {
        Postgres::connect(&self.0).await.unwrap()
    }

    /// It never polls, so whatever it hears of has come by a notification.
    async fn start<C: Chart>(&self, agent: Agent<C>) -> Conversations<C> {
        Conversations::builder(agent, self.connect().await).poll_interval(DAY).start()
    }

    /// How many of its sessions meet this condition.
    fn sessions(&self, condition: &str) -> usize {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()";
        psql(&self.0, &format!("{sql} AND {condition}")).parse().unwrap()
    }

    /// Makes a conversation, and a session that has locked it.
    async fn locked_conversation(&self) -> (Conversations<till::Chart>, Child) {
        let all = self.start(Bank::working().agent()).await;
        begin(&all, "c", &[]).await;
        let locker = start_psql(&self.0, "BEGIN; SELECT FROM agentml_conversations FOR UPDATE;\n");
        until(async || {
            self.sessions("state = 'idle in transaction' AND backend_xid IS NOT NULL") == 1
        })
        .await;
        (all, locker)
    }
}

impl Driver for Database {
    const TOO_LARGE: usize = 16 << 20;

    async fn serve<C: Chart>(&self, agent: Agent<C>, work: impl AsyncFnOnce(Conversations<C>)) {
        work(self.start(agent).await).await;
    }
}

on_driver!(Database::new(), #[ignore = "needs Postgres"]);

#[test]
#[ignore = "needs Postgres"]
fn chats_survive_kills() {
    processes::a_chat_loses_no_message_and_makes_no_call_under_two_keys_however_it_is_killed(
        &Database::new().0,
    );
}

#[test]
#[ignore = "needs Postgres"]
fn orders_survive_kills() {
    processes::each_order_is_paid_once_however_its_process_is_killed(&Database::new().0);
}

#[test]
#[ignore = "needs Postgres"]
fn races_have_one_winner() {
    processes::two_processes_that_approve_at_once_pay_once(&Database::new().0);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn approvals_are_listed() {
    chats::approvals_come_oldest_first_in_pages(Database::new().connect().await).await;
}

fn crash_the_server() {
    let mut command = Command::new("../../.ci/postgres-server");
    assert!(
        command
            .args([&variable("PROGRAMS"), &variable("FOLDER"), "restart"])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs Postgres to itself"]
fn alone_nothing_is_lost_or_paid_twice_when_the_database_crashes() {
    let (database, mut stage) = (Database::new(), Stage::new());
    let mut workers = [(); 2].map(|()| processes::worker(&stage, &database.0, "500"));
    let (mut failures, points) = (0, ["committing", "committed", "model", "find", "pay"]);
    for (round, point) in points.repeat(2).into_iter().enumerate() {
        let (order, mut crash, mut answer) = (format!("large-{round}"), None, String::new());
        for (number, verb) in
            ["create", "ask", "settle", "approve", "settle", "history"].into_iter().enumerate()
        {
            let command = format!("{verb} {order} m{number}");
            // The two take turns, and a command is given again for as long as it fails.
            loop {
                workers[number % 2].tell(&command);
                answer = loop {
                    let report = stage.next();
                    if let Some(answer) = report.line.strip_prefix(&format!("answer {command}: ")) {
                        break answer.to_owned();
                    } else if crash.is_none() && number > 0 && report.line.starts_with(point) {
                        // At first the worker goes on once the server is back, and later while it is down.
                        let thread = crash.insert(std::thread::spawn(crash_the_server));
                        while !thread.is_finished() && (round < points.len() || is_up(&database.0))
                        {
                            std::thread::sleep(Duration::from_millis(1));
                        }
                    }
                };
                if !answer.starts_with("the store failed") {
                    break;
                }
                failures += 1;
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        crash.unwrap().join().unwrap();
        assert_eq!(
            answer,
            "customer.message,intent.refund,done.invoke.find,staff.approved,done.invoke.payment"
        );
        assert_eq!(stage.payments()[&*order].1, 1, "{order}");
    }
    assert!(failures > 0);
}

fn is_up(url: &str) -> bool {
    let address = url.split(['@', '/']).nth(3).unwrap();
    std::net::TcpStream::connect(address).is_ok()
}

#[tokio::test]
#[ignore = "needs Postgres to itself"]
async fn alone_a_reader_misses_nothing_when_the_database_crashes() {
    let (database, clerk) = (Database::new(), Clerk::default());
    let (one, other) = (database.start(clerk.agent()).await, database.start(clerk.agent()).await);
    one.create("c", Default::default()).await.unwrap();
    let mut updates = other.updates("c").await.unwrap();
    // This runtime stands still meanwhile, so the message is sent before either listens again.
    crash_the_server();
    until(async || one.send_json("c", "user.message", json!({"text": "small"})).await.is_ok())
        .await;
    assert!(matches!(updates.next().await, Some(Update::Message { text, .. }) if text == "small"));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_statement_that_is_given_up_leaves_nothing_on_the_server() {
    let database = Database::new();
    let (all, mut locker) = database.locked_conversation().await;
    assert!(matches!(all.delete("c").await, Err(Error::Store(_))));
    assert_eq!(database.sessions("wait_event_type = 'Lock'"), 0);
    locker.wait().unwrap();
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_process_that_freezes_in_a_transaction_does_not_keep_its_conversation_locked() {
    let database = Database::new();
    let (all, mut locker) = database.locked_conversation().await;
    // It is next in line for the lock, and is never polled again.
    let mut frozen = std::pin::pin!(all.prune_before(SystemTime::now()));
    tokio::select! {
        _ = &mut frozen => panic!("it has not waited"),
        () = until(async || database.sessions("wait_event_type = 'Lock'") == 1) => {}
    }
    locker.wait().unwrap();
    until(async || {
        database.sessions("state = 'idle in transaction' AND application_name = 'agentml'") == 1
    })
    .await;
    assert_eq!(
        database.start::<till::Chart>(Bank::working().agent()).await.delete("c").await,
        Ok(true)
    );
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn processes_that_start_at_once_migrate_once() {
    let database = Database::new();
    let connect = |url: String| async move { Postgres::connect(&url).await.map(drop) };
    let starts = JoinSet::from_iter((0..12).map(|_| connect(database.0.clone())));
    assert_eq!(starts.join_all().await, vec![Ok(()); 12]);
    assert_eq!(psql(&database.0, "SELECT version FROM agentml_format"), "1");

    psql(&database.0, "UPDATE agentml_format SET version = 2");
    let refusal = connect(database.0.clone()).await.unwrap_err().to_string();
    assert!(refusal.ends_with("its format is version 2, and this release reads 1"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn tls_checks_the_authority_and_the_name() {
    let database = Database::new();
    let (by_name, roots) =
        (database.0.replace("127.0.0.1", "localhost"), variable("FOLDER") + "/authority.crt");
    let saved_on_windows = tempfile::NamedTempFile::new().unwrap();
    let text = std::fs::read_to_string(roots).unwrap().replace('\n', "\r\n");
    std::fs::write(&saved_on_windows, format!("\u{feff}{text}")).unwrap();
    let roots = saved_on_windows.path().display();
    let _store = Postgres::connect(&format!("{by_name}?sslmode=verify-full&sslrootcert={roots}"))
        .await
        .unwrap();
    let sql = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
               WHERE datname = current_database() AND application_name = 'agentml'";
    assert_eq!(psql(&database.0, sql), "t");
    for (url, words) in [
        (format!("{by_name}?sslmode=require"), "UnknownIssuer"),
        (format!("{}?sslrootcert={roots}", database.0), "not valid for name"),
        (database.0.replace(":agentml@", ":swordfish@"), "password authentication failed"),
    ] {
        let refusal = Postgres::connect(&url).await.unwrap_err().to_string();
        assert!(refusal.contains(words) && !refusal.contains("swordfish"), "{refusal}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn leases_and_timers_go_by_the_databases_clock() {
    let (database, bank) = (Database::new(), Bank::new(Mood::Hangs));
    // This database is a day behind, since the function stands in front of the built-in one.
    let behind = "CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz RETURN pg_catalog.clock_timestamp() - interval '1 day'";
    psql(&database.0, behind);
    let database = Database(format!("{}?options=-c%20search_path%3Dpublic,pg_catalog", database.0));
    let one = database.start::<till::Chart>(bank.agent()).await;
    begin(&one, "c", &["pay"]).await;
    let sql =
        "SELECT wake_at - clock_timestamp() BETWEEN '0s' AND '30s' FROM agentml_conversations";
    assert_eq!(psql(&database.0, sql), "t");

    // By this machine's clock, the lease has long run out.
    let other = database.start::<till::Chart>(bank.agent()).await;
    other.send("c", till::UserEvent::Write("hello".into())).await.unwrap();
    bank.recovers();
    assert_eq!((other.settled("c").await.unwrap().data().paid, bank.calls("c").len()), (1, 1));
    assert!(other.history("c", 0).await.unwrap()[0].time < SystemTime::now() - DAY / 2);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_timer_of_a_process_that_has_gone_fires_with_no_polling() {
    let database = Database::new();
    let agent = || reminder::Session::builder().host(desk(true).0).into_agent().unwrap();
    let (one, other) = (database.start(agent()).await, database.start(agent()).await);
    begin(&one, "c", &["start"]).await;
    drop(one);
    until(async || other.machine("c").await.unwrap().is_done()).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn charts_share_a_database_and_an_id_is_only_text() {
    let store = Database::new().connect().await;
    let chats = Conversations::builder(Clerk::default().agent(), store.clone()).start();
    let tills = Conversations::<till::Chart>::builder(Bank::working().agent(), store).start();
    let ids = ["", "Z", "a'; DROP TABLE agentml_turns; --", &"\u{1}".repeat(1000), "é"];
    for id in ids {
        begin(&chats, id, &[]).await;
        write(&chats, id, json!({"text": "large\0"})).await;
        begin(&tills, id, &[]).await;
        for _ in 0..2 {
            tills
                .send_once(id, &"\0".repeat(9000), till::UserEvent::Write("\0".into()))
                .await
                .unwrap();
        }
        assert_eq!(tills.history(id, 0).await.unwrap().len(), 1);
    }
    assert_eq!(
        (tills.delete("Z").await, tills.approvals("staff").await.unwrap().len()),
        (Ok(true), 0)
    );
    assert_eq!(chats.list(None).await.unwrap(), [ids[0], ids[3], ids[1], ids[2], ids[4]]);
    assert_eq!(chats.approvals("staff").await.unwrap().len(), 5);
    for id in ["\0", &"x".repeat(1001)] {
        assert!(
            tills
                .create(id, Default::default())
                .await
                .unwrap_err()
                .to_string()
                .contains("1000 bytes")
        );
        assert!(matches!(tills.machine(id).await, Err(Error::UnknownConversation { .. })));
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_transcript_that_is_rewritten_is_stored_whole() {
    let database = Database::new();
    let refusal = agentml_runtime::model::ModelError::new(
        agentml_runtime::model::ModelErrorKind::Status(400),
        "bad file",
    );
    let model = ScriptedModel::new()
        .text("Hello.")
        .error(refusal)
        .text("I cannot see it.")
        .text("Goodbye.");
    let all = database
        .start(
            payments::Session::builder().host(Clerk::default()).model(model).into_agent().unwrap(),
        )
        .await;
    all.create("c", Default::default()).await.unwrap();
    let picture = json!({"media_type": "image/png", "data": "A".repeat(40_000)});
    for message in [
        json!({"text": "a".repeat(9000)}),
        json!({"text": "b", "attachments": [picture]}),
        json!({"text": "c"}),
    ] {
        write(&all, "c", message).await;
    }
    assert_eq!(
        all.machine("c").await.unwrap().transcript("chat").last().unwrap().text(),
        "Goodbye."
    );
    assert_eq!(
        psql(&database.0, "SELECT sum(length(bytes)) BETWEEN 9000 AND 12000 FROM agentml_turns"),
        "t"
    );
}

/// Written by the first release that had this store. Every later one must open it, so it is never rewritten.
#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_first_formats_database_opens_whole() {
    let (database, clerk) = (Database::new(), Clerk::default());
    psql(&database.0, include_str!("fixtures/payments-1.sql"));
    let all = database.start(clerk.agent()).await;
    until(async || *clerk.0.lock().unwrap() == ["small-1"]).await;
    assert_eq!(all.list(Some(payments::State::Serving)).await.unwrap(), ["paying", "waiting"]);
    let message = payments::UserEvent::UserMessage(payments::UserMessage {
        text: "again".into(),
        attachments: None,
    });
    assert_eq!(all.send_once("waiting", "large-2", message).await, Ok(Disposition::Taken));
    let history = all.history("waiting", 0).await.unwrap();
    assert_eq!(
        Vec::from_iter(history.iter().map(|entry| &*entry.name)),
        ["user.message", "chat.approval", "chat.reply"]
    );

    let [waiting] = &all.approvals("staff").await.unwrap()[..] else { panic!() };
    all.send_json(&waiting.id, "staff.allow", json!({"call": waiting.call})).await.unwrap();
    assert_eq!(all.settled("waiting").await.unwrap().transcript("chat")[0].text(), "large-2");
    assert_eq!(*clerk.0.lock().unwrap(), ["small-1", "large-2"]);
    all.create("new", Default::default()).await.unwrap();
}
