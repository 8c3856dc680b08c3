//! A process that serves refunds for the tests, which kill it and race it against others.
//!
//! `refund-worker TEST_ADDRESS refunds STORE LEASE_MS`, or `refund-worker TEST_ADDRESS temporal URL`. With `chat` in
//! place of `refunds`, it serves a chat. STORE is an SQLite file or a Postgres URL.
//! It reports all that it does to the test, one line on a connection, and waits for the answer.

mod chat;

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use agentml_runtime::durable::{
    Commit, Conversations, Entry, Key, Listener, Postgres, Query, Record, Sqlite, Store,
    StoreFuture,
};
use agentml_runtime::model::{ModelFuture, Reply, Request};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Agent, Call, Chart, Disposition, Error, HostError, Model};
use refund::{
    CustomerEvent, CustomerMessage, FindOrderArgs, FindOrderResult, PayRefundArgs, StaffEvent,
};

agentml_runtime::agentml!("../../../examples/refund/refund.aml");

/// The test's address. It plays the payment service too.
#[derive(Clone)]
struct Test(String);

impl Test {
    async fn report(&self, line: String) -> io::Result<String> {
        let address = self.0.clone();
        let exchange = move || {
            let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
            stream.write_all(format!("{line}\n").as_bytes())?;
            stream.read_to_string(&mut answer).map(|_| answer)
        };
        tokio::task::spawn_blocking(exchange).await?
    }
}

impl refund::Host for Test {
    async fn find_order(&self, args: FindOrderArgs, _: Call) -> Result<FindOrderResult, HostError> {
        self.report(format!("find {}", args.order_id)).await?;
        Ok(FindOrderResult {
            cents: if args.order_id.starts_with("small") { 2_500 } else { 48_000 },
        })
    }

    async fn pay_refund(&self, args: PayRefundArgs, call: Call) -> Result<(), HostError> {
        match &*self.report(format!("pay {} {}", args.order_id, call.idempotency_key())).await? {
            "" => Ok(()),
            failure => Err(HostError::new(failure)),
        }
    }
}

/// The customer's message is the order's id, or else it is small talk.
impl Model for Test {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(async {
            let order = request.prompt.rsplit(' ').next().unwrap_or_default();
            _ = self.report(format!("model {order}")).await;
            Ok(match order {
                "hello" => Reply::event("reply", json!({"text": "Hello"})),
                _ => Reply::event("intent.refund", json!({"order_id": order})),
            })
        })
    }
}

/// Reports before and after each commit.
struct Watched(Box<dyn Store>, Test);

impl Store for Watched {
    fn commit(&self, commit: Commit) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            // A lease's renewal is no step.
            let Some(_) = commit.states else { return self.0.commit(commit).await };
            let names: Vec<_> = commit.entries.iter().map(|entry| &*entry.name).collect();
            let step = format!("{} {}", commit.key.id, names.join(" "));
            self.1.report(format!("committing {step}")).await?;
            let is_stored = self.0.commit(commit).await?;
            self.1
                .report(format!("{} {step}", if is_stored { "committed" } else { "overtaken" }))
                .await?;
            Ok(is_stored)
        })
    }

    fn load(&self, key: Key) -> StoreFuture<'_, Option<Record>> {
        self.0.load(key)
    }

    fn receipt(&self, key: Key, message_id: String) -> StoreFuture<'_, Option<Disposition>> {
        self.0.receipt(key, message_id)
    }

    fn list(&self, query: Query) -> StoreFuture<'_, Vec<String>> {
        self.0.list(query)
    }

    fn history(&self, key: Key, after: u64) -> StoreFuture<'_, Vec<Entry>> {
        self.0.history(key, after)
    }

    fn delete(&self, key: Key) -> StoreFuture<'_, bool> {
        self.0.delete(key)
    }

    fn now(&self) -> SystemTime {
        self.0.now()
    }

    fn listen(&self, listener: Listener) -> bool {
        self.0.listen(listener)
    }

    fn next_due(
        &self,
        chart: &'static str,
        after: SystemTime,
    ) -> StoreFuture<'_, Option<SystemTime>> {
        self.0.next_due(chart, after)
    }
}

async fn obey(
    conversations: &Conversations<refund::Chart>,
    [verb, id, message_id]: [&str; 3],
) -> Result<String, Error> {
    let message = |text| CustomerEvent::CustomerMessage(CustomerMessage { text });
    Ok(match verb {
        "create" => format!("{:?}", conversations.create(id, Default::default()).await?),
        "ask" => {
            format!("{:?}", conversations.send_once(id, message_id, message(id.into())).await?)
        }
        "ramble" => format!(
            "{:?}",
            conversations.send_once(id, message_id, message("la ".repeat(1 << 20))).await?
        ),
        "approve" => format!(
            "{:?}",
            conversations.send_once(id, message_id, StaffEvent::StaffApproved).await?
        ),
        "history" => {
            let history = conversations.history(id, 0).await?;
            history.into_iter().map(|entry| entry.name).collect::<Vec<_>>().join(",")
        }
        _ => conversations.settled(id).await?.active().map(|state| state.id()).collect(),
    })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let test = Test(arguments[1].clone());
    let agent = refund::Session::builder().host(test.clone()).model(test.clone()).into_agent()?;
    if arguments[2] == "temporal" {
        let client = agentml_temporal::connect(&arguments[3], "default").await?;
        return Ok(agentml_temporal::run_worker(client, agent).await?);
    }
    match &*arguments[2] {
        "chat" => serve(chat::agent(&test)?, chat::obey, test, &arguments).await,
        _ => serve(agent, obey, test, &arguments).await,
    }
}

/// Obeys each line of standard input: a verb, a conversation's id, and a message id.
async fn serve<C: Chart>(
    agent: Agent<C>,
    obey: impl AsyncFn(&Conversations<C>, [&str; 3]) -> Result<String, Error>,
    test: Test,
    arguments: &[String],
) -> anyhow::Result<()> {
    let (store, poll): (Box<dyn Store>, _) = match &arguments[3] {
        // Only its notifications can move things on in time.
        url if url.starts_with("postgres:") => (Box::new(Postgres::connect(url).await?), 600_000),
        file => (Box::new(Sqlite::open(file)?), 5),
    };
    let builder = Conversations::builder(agent, Watched(store, test.clone()));
    let builder = builder.lease(Duration::from_millis(arguments[4].parse()?));
    let conversations = builder.poll_interval(Duration::from_millis(poll)).start();
    for command in io::stdin().lock().lines() {
        let command = command?;
        let words = command.split(' ').collect::<Vec<_>>()[..].try_into()?;
        let answer = obey(&conversations, words).await.unwrap_or_else(|error| error.to_string());
        test.report(format!("answer {command}: {answer}")).await?;
    }
    Ok(())
}
