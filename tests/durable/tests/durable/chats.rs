//! Stored chats: what a step writes, and what survives.

use std::sync::{Arc, Mutex};

use agentml_runtime::durable::{Conversations, Sqlite, Store};
use agentml_runtime::model::{ModelFuture, Reply, Request, ToolCall};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{Agent, Call, Error, HostError, Model, Turn, Update};

use crate::guarantees::Driver;
use crate::plain_store::PlainStore;
use crate::{fresh, until};

agentml_runtime::agentml!("../../src/payments.aml");

/// Pays the order that a message starts with, and keeps what it has paid.
#[derive(Clone, Default)]
pub(crate) struct Clerk(pub(crate) Arc<Mutex<Vec<String>>>);

impl payments::Host for Clerk {
    async fn find(&self, args: payments::FindArgs, _: Call) -> Result<i64, HostError> {
        Ok(if args.order.starts_with("small") { 2_500 } else { 48_000 })
    }

    async fn pay(&self, args: payments::PayArgs, _: Call) -> Result<Value, HostError> {
        self.0.lock().unwrap().push(args.order);
        Ok("Paid.".into())
    }
}

impl Model for Clerk {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(std::future::ready(Ok(match &**request.transcript.last().unwrap() {
            Turn::Message { text, .. } if text == "keep" => {
                Reply::calling([ToolCall::new("keep", json!({"word": "swordfish"}))])
            }
            Turn::Message { text, .. } => {
                Reply::calling([ToolCall::new("pay", json!({"order": text.split(' ').next()}))])
            }
            _ => Reply::new("Very well."),
        })))
    }
}

impl Clerk {
    pub(crate) fn agent(&self) -> Agent<payments::Chart> {
        payments::Session::builder().host(self.clone()).model(self.clone()).into_agent().unwrap()
    }
}

pub(crate) async fn write(
    all: &Conversations<payments::Chart>,
    id: &str,
    message: Value,
) -> payments::Machine {
    all.send_json(id, "user.message", message).await.unwrap();
    all.settled(id).await.unwrap()
}

pub(crate) async fn a_chat_streams_waits_for_approval_and_keeps_its_turns(driver: impl Driver) {
    let (clerk, id) = (Clerk::default(), &fresh("chat"));
    driver
        .serve(clerk.agent(), async |all| {
            all.create(id, Default::default()).await.unwrap();
            let mut updates = all.updates(id).await.unwrap();
            let waiting = write(&all, id, json!({"text": "large"})).await;
            let approval = loop {
                if let Update::Approval(approval) = updates.next().await.unwrap() {
                    break approval;
                }
            };
            assert_eq!(waiting.approvals(), std::slice::from_ref(&approval));
            while !matches!(updates.next().await.unwrap(), Update::Text { text, .. } if text == "Very well.") {}

            let allow = || all.send_json(id, "staff.allow", json!({"call": approval.call}));
            let answers = <[_; 2]>::from(tokio::join!(allow(), allow()));
            let refused = answers.iter().filter(|answer| matches!(answer, Err(Error::NoApproval { .. })));
            assert_eq!(refused.count(), 1, "{answers:?}");
            all.settled(id).await.unwrap();
            // On Temporal, these take several runs of the workflow.
            for number in 0..8 {
                write(&all, id, json!({"text": format!("small-{number}")})).await;
            }
            let machine = all.machine(id).await.unwrap();
            let turns = machine.transcript("chat");
            assert_eq!((turns[0].text(), turns.len()), ("large", 6 + 8 * 4));

            let mut updates = all.updates(id).await.unwrap();
            write(&all, id, json!({"text": "keep"})).await;
            let args = loop {
                if let Update::Call { args, .. } = updates.next().await.unwrap() {
                    break args;
                }
            };
            assert_eq!(args, json!({"word": "<private>"}));
        })
        .await;
    assert_eq!(clerk.0.lock().unwrap().len(), 9);
}

pub(crate) async fn another_process_sees_the_updates_and_the_approvals(driver: impl Driver) {
    let (clerk, id) = (Clerk::default(), &fresh("shared"));
    let work = async |one: Conversations<payments::Chart>,
                      other: Conversations<payments::Chart>| {
        one.create(id, Default::default()).await.unwrap();
        let mut updates = other.updates(id).await.unwrap();
        let approval = write(&one, id, json!({"text": "large"})).await.approvals().remove(0);
        let listed = async |role| {
            Vec::from_iter(
                other.approvals(role).await.unwrap().into_iter().filter(|own| own.id == *id),
            )
        };
        until(async || !listed("staff").await.is_empty()).await;
        assert_eq!((&listed("staff").await[0].approval, listed("user").await), (&approval, vec![]));

        one.send_json(id, "staff.allow", json!({"call": approval.call})).await.unwrap();
        one.settled(id).await.unwrap();
        assert_eq!(listed("staff").await, []);
        let mut seen = Vec::new();
        while seen.iter().filter(|word| *word == "chat.reply").count() < 2 {
            seen.push(match updates.next().await.unwrap() {
                Update::Message { text, .. } | Update::Text { text, .. } => text,
                Update::Result { text, .. } => text[..4].to_owned(),
                Update::Call { tool: name, .. } | Update::Step { name, .. } => name,
                Update::Approval(own) => format!("{}?", own.tool),
                other => panic!("{other:?}"),
            });
        }
        let expected = "large|user.message|pay|Wait|pay?|chat.approval|Very well.|chat.reply|staff.allow|Paid|done.tool.pay|Very well.|chat.reply";
        assert_eq!(seen.join("|"), expected);
        one.delete(id).await.unwrap();
        assert_eq!(updates.next().await, None);
    };
    let with_first =
        async |one| driver.serve(clerk.agent(), async |other| work(one, other).await).await;
    driver.serve(clerk.agent(), with_first).await;
}

pub(crate) async fn approvals_come_oldest_first_in_pages(store: impl Store) {
    let all = Conversations::builder(Clerk::default().agent(), store).start();
    // The later ones have the lesser ids.
    let ids: Vec<_> = (0..12).map(|number| format!("c-{}", 99 - number)).collect();
    let mut asked = Vec::new();
    for id in &ids {
        all.create(id, Default::default()).await.unwrap();
        for order in 0..9 {
            let machine = write(&all, id, json!({"text": format!("large-{order}")})).await;
            asked.push((id.clone(), machine.approvals().pop().unwrap().call));
        }
    }
    let first = all.approvals("staff").await.unwrap();
    // An answer and a deletion on the first page do not move the second.
    all.send_json(&ids[0], "staff.deny", json!({"call": first[0].call})).await.unwrap();
    all.delete(&ids[1]).await.unwrap();
    let second = all.approvals_after("staff", first.next.as_ref().unwrap()).await.unwrap();
    assert_eq!((first.len(), &second.next), (100, &None));
    let listed: Vec<_> =
        first.iter().chain(&second).map(|own| (own.id.clone(), own.call.clone())).collect();
    assert_eq!(listed, asked);
    assert_eq!(all.approvals("staff").await.unwrap().len(), 108 - 1 - 9);
    assert!(matches!(all.approvals_after("staff", "page 2").await, Err(Error::Config(_))));
}

#[tokio::test]
async fn sqlite_and_a_plain_store_list_approvals() {
    let folder = tempfile::tempdir().unwrap();
    approvals_come_oldest_first_in_pages(Sqlite::open(folder.path().join("db")).unwrap()).await;
    approvals_come_oldest_first_in_pages(PlainStore::default()).await;
}

/// With no checkpoint of the database meanwhile, its log grows by all that is written.
#[tokio::test]
async fn a_turn_writes_as_much_late_in_a_chat_as_early() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("db");
    let all =
        Conversations::builder(Clerk::default().agent(), Sqlite::open(&file).unwrap()).start();
    all.create("c", Default::default()).await.unwrap();
    let reader = rusqlite::Connection::open(&file).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM conversations").unwrap();

    let written_by = async |message| {
        let size = || std::fs::metadata(folder.path().join("db-wal")).unwrap().len();
        let before = size();
        write(&all, "c", message).await;
        size() - before
    };
    let mut sizes = Vec::new();
    for number in 0..200 {
        sizes.push(written_by(json!({"text": format!("small-{number} is my order")})).await);
    }
    let [early, late] = [20, 200].map(|turn| sizes[turn - 10..turn].iter().sum::<u64>() / 10);
    println!("A turn writes {early} bytes at turn 20, and {late} at turn 200.");
    assert!(early > 0 && late <= 2 * early);

    let picture = json!({"media_type": "image/png", "data": "A".repeat(1 << 20)});
    let with_picture = written_by(json!({"text": "small", "attachments": [picture]})).await;
    assert!((1 << 20..3 << 19).contains(&with_picture), "{with_picture}");
    assert!(written_by(json!({"text": "small"})).await <= 2 * early);
    assert_eq!(all.machine("c").await.unwrap().transcript("chat").len(), 202 * 4);
}
