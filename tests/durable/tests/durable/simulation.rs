//! Several processes on one store, through every kind of trouble at once. The clock is tokio's, paused, and
//! each choice is drawn from the seed. Charts run on threads, so the order of two processes' steps can still vary.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use agentml_runtime::durable::{Conversations, EntryKind, StoreFuture};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Call, Chart, Dispatch, Disposition, Error, HostError, Session};
use fastrand::Rng;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::plain_store::{Asked, PlainStore, pass, tapped};

agentml_runtime::agentml!("ledger.aml");
agentml_runtime::agentml!("ledger_edited.aml");

const CONVERSATIONS: usize = 5;
const ROUNDS: usize = 250;

struct World {
    store: Arc<PlainStore>,
    rng: Mutex<Rng>,
    started: Instant,
    /// How many seconds the clock has jumped.
    jumped: AtomicI64,
    is_calm: AtomicBool,
    /// The keys that each payment of each conversation has been made with.
    keys: Mutex<BTreeMap<(String, i64), Vec<String>>>,
    unrestorable: Mutex<Vec<Error>>,
    /// How often each kind of trouble has struck.
    troubles: Mutex<BTreeMap<&'static str, usize>>,
}

impl World {
    fn below(&self, limit: usize) -> usize {
        self.rng.lock().unwrap().usize(..limit)
    }

    fn strikes(&self, trouble: &'static str, one_in: usize) -> bool {
        let strikes = !self.is_calm.load(SeqCst) && self.below(one_in) == 0;
        *self.troubles.lock().unwrap().entry(trouble).or_default() += usize::from(strikes);
        strikes
    }

    fn now(&self) -> SystemTime {
        let seconds =
            Duration::from_secs((1_800_000_000 + self.jumped.load(SeqCst)).cast_unsigned());
        SystemTime::UNIX_EPOCH + seconds + self.started.elapsed()
    }
}

/// One process's hold on the world. A dead one never hears from it again.
#[derive(Clone)]
struct Life {
    world: Arc<World>,
    is_dead: Arc<AtomicBool>,
}

impl Life {
    fn tap(&self, asked: Asked<'_>) -> StoreFuture<'static, ()> {
        let world = &self.world;
        if let Asked::Commit(commit) = &asked {
            let checkpoint = commit.record.bytes.splitn(2, |byte| *byte == b'\n').last().unwrap();
            world
                .unrestorable
                .lock()
                .unwrap()
                .extend(ledger_edited::Machine::restore(checkpoint).err());
        }
        let is_write = matches!(asked, Asked::Commit(_) | Asked::Committed);
        if is_write && world.strikes("a kill beside a commit", 40) {
            self.is_dead.store(true, SeqCst);
        }
        if self.is_dead.load(SeqCst) {
            Box::pin(pending())
        } else if world.strikes("a store's error", 15) {
            Box::pin(async { Err("the disk is full".into()) })
        } else if world.strikes("a store's panic", 60) {
            // It unwinds as a panic does, and prints nothing.
            std::panic::resume_unwind(Box::new(()))
        } else if world.strikes("a stall", 40) {
            let stall = Duration::from_secs(world.below(45) as u64);
            Box::pin(async move {
                sleep(stall).await;
                Ok(())
            })
        } else {
            pass()
        }
    }

    async fn pay(&self, conversation: String, number: i64, call: Call) -> Result<(), HostError> {
        let world = &self.world;
        world
            .keys
            .lock()
            .unwrap()
            .entry((conversation, number))
            .or_default()
            .push(call.idempotency_key().into());
        sleep(Duration::from_secs(world.below(20) as u64)).await;
        if world.strikes("a hung call", 8) {
            pending::<()>().await;
        }
        if world.strikes("a host's panic", 8) {
            std::panic::resume_unwind(Box::new(()));
        }
        if world.strikes("a host's error", 8) { Err("declined".into()) } else { Ok(()) }
    }

    fn serve<C: Chart + Dispatch<Self>>(&self) -> Conversations<C> {
        let (tapping, clock, handler) =
            (self.clone(), Arc::clone(&self.world), Arc::clone(&self.world));
        let store = tapped(Arc::clone(&self.world.store), move |asked| tapping.tap(asked));
        Conversations::builder(Session::builder().host(self.clone()).into_agent().unwrap(), store)
            .poll_interval(Duration::from_secs(2))
            .clock(move || clock.now())
            .on_error(move |_, _| {
                if handler.strikes("a handler's panic", 3) {
                    std::panic::resume_unwind(Box::new(()));
                }
            })
            .start()
    }
}

macro_rules! host {
    ($($chart:ident),*) => {$(
        impl $chart::Host for Life {
            async fn pay(&self, args: $chart::PayArgs, call: Call) -> Result<(), HostError> {
                self.pay(args.conversation, args.number, call).await
            }
        }
    )*};
}

host!(ledger, ledger_edited);

#[derive(Clone)]
enum Release {
    First(Conversations<ledger::Chart>),
    Edited(Conversations<ledger_edited::Chart>),
}

struct Process(Life, Release);

impl Process {
    fn start(world: &Arc<World>, is_edited: bool) -> Self {
        let life = Life { world: Arc::clone(world), is_dead: Arc::default() };
        let release =
            if is_edited { Release::Edited(life.serve()) } else { Release::First(life.serve()) };
        Self(life, release)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.is_dead.store(true, SeqCst);
    }
}

/// With no amount, it asks for a payment.
async fn send(
    release: Release,
    id: &str,
    message: &str,
    amount: Option<i64>,
) -> Result<Disposition, Error> {
    match release {
        Release::First(all) => {
            all.send_once(id, message, amount.map_or(ledger::Event::Pay, ledger::Event::Add)).await
        }
        Release::Edited(all) => {
            use ledger_edited::Event;
            all.send_once(id, message, amount.map_or(Event::Pay, Event::Add)).await
        }
    }
}

async fn simulate(seed: u64) -> BTreeMap<&'static str, usize> {
    let world = Arc::new(World {
        store: Arc::default(),
        rng: Mutex::new(Rng::with_seed(seed)),
        started: Instant::now(),
        jumped: AtomicI64::new(0),
        is_calm: AtomicBool::new(true),
        keys: Mutex::default(),
        unrestorable: Mutex::default(),
        troubles: Mutex::default(),
    });
    let processes = Arc::new(Mutex::new([(); 3].map(|()| Process::start(&world, false))));
    let Release::First(first) = processes.lock().unwrap()[0].1.clone() else { unreachable!() };
    for number in 0..CONVERSATIONS {
        first.create(&number.to_string(), Default::default()).await.unwrap();
    }
    drop(first);

    world.is_calm.store(false, SeqCst);
    let mut senders = JoinSet::new();
    for round in 0..ROUNDS {
        for process in processes.lock().unwrap().iter_mut() {
            if process.0.is_dead.load(SeqCst) || world.strikes("a kill", 50) {
                // The edit rolls out, and now and then the first release comes back.
                *process = Process::start(&world, world.below(ROUNDS) < round);
            }
        }
        if world.strikes("a jump of the clock", 15) {
            world.jumped.fetch_add([-45, 45, 86_400][world.below(3)], SeqCst);
        }
        let (id, amount) =
            (world.below(CONVERSATIONS).to_string(), (world.below(2) == 0).then_some(round as i64));
        let (world, processes, pause) =
            (Arc::clone(&world), Arc::clone(&processes), world.below(8000));
        // A sender tries again, with the same message id, until it has an answer.
        senders.spawn(async move {
            loop {
                let release = processes.lock().unwrap()[world.below(3)].1.clone();
                match timeout(
                    Duration::from_secs(10),
                    send(release, &id, &round.to_string(), amount),
                )
                .await
                {
                    Ok(Ok(disposition)) => return (id, amount, disposition),
                    Ok(Err(Error::Store(_) | Error::IncompatibleCheckpoint { .. })) | Err(_) => {}
                    Ok(Err(other)) => panic!("{other}"),
                }
                sleep(Duration::from_secs(3)).await;
            }
        });
        sleep(Duration::from_millis(pause as u64)).await;
    }

    world.is_calm.store(true, SeqCst);
    *processes.lock().unwrap() = [(); 3].map(|()| Process::start(&world, true));
    let acknowledged = senders.join_all().await;
    sleep(Duration::from_secs(900)).await;
    let Release::Edited(all) = processes.lock().unwrap()[0].1.clone() else { unreachable!() };
    assert_eq!(
        (all.stuck().await.unwrap(), world.unrestorable.lock().unwrap().clone()),
        (vec![], vec![]),
        "seed {seed}"
    );

    let keys = world.keys.lock().unwrap().clone();
    for id in all.list(None).await.unwrap() {
        let (machine, history) =
            (all.machine(&id).await.unwrap(), all.history(&id, 0).await.unwrap());
        let named =
            |name: &'static str| history.iter().filter(move |entry| entry.name.contains(name));
        let taken = acknowledged
            .iter()
            .filter(|(own, _, disposition)| *own == id && *disposition == Disposition::Taken);
        let (mut amounts, payments): (Vec<_>, Vec<_>) =
            taken.map(|(_, amount, _)| *amount).partition(Option::is_some);
        let mut recorded: Vec<_> =
            named("add").map(|entry| entry.data.as_ref().unwrap().as_i64()).collect();
        amounts.sort();
        recorded.sort();
        assert_eq!(recorded, amounts, "seed {seed}");
        assert_eq!(
            json!(machine.data()),
            json!({"sum": amounts.iter().flatten().sum::<i64>(), "number": payments.len()})
        );
        assert!(
            history.iter().map(|entry| entry.number).eq(1..=history.len() as u64),
            "seed {seed}"
        );

        // Each payment was made under one key, and has one result, in time or late.
        assert!(machine.is_active(ledger_edited::State::Ready), "seed {seed}");
        assert_eq!(named(".invoke.payment").count(), payments.len(), "seed {seed}");
        for number in 1..=payments.len() as i64 {
            assert_eq!(BTreeSet::from_iter(&keys[&(id.clone(), number)]).len(), 1, "seed {seed}");
        }
        let late = history.iter().filter(|entry| matches!(entry.kind, EntryKind::Late { .. }));
        *world.troubles.lock().unwrap().entry("a late result").or_default() += late.count();
    }
    let distinct: BTreeSet<_> = keys.values().flatten().collect();
    assert_eq!(distinct.len(), keys.len(), "seed {seed}");
    let mut troubles = world.troubles.lock().unwrap().clone();
    troubles.insert("a repeated call", keys.values().filter(|made| made.len() > 1).count());
    troubles
}

#[test]
fn nothing_is_lost_and_no_call_has_two_keys() {
    let mut troubles = BTreeMap::<_, usize>::new();
    for seed in 0..12 {
        // Each has a runtime of its own, whose end takes the dead processes' tasks with it.
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        for (trouble, count) in runtime.unwrap().block_on(simulate(seed)) {
            *troubles.entry(trouble).or_default() += count;
        }
    }
    println!("{troubles:#?}");
    assert!(troubles.len() == 12 && troubles.values().all(|count| *count >= 20), "{troubles:#?}");
}
