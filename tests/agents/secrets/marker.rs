//! A marker is planted in private data, and looked for in all that a conversation shows to anyone.
//!
//! Another is planted in data that is not private. It must turn up everywhere, or the search proves nothing.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use agentml_runtime::durable::{Conversations, Sqlite};
use agentml_runtime::extension::{Element, Extension, ExtensionFuture};
use agentml_runtime::model::{Reply, Request, Role};
use agentml_runtime::serde_json::{Value, from_value, json};
use agentml_runtime::{
    Call, Chart, Dispatch, EffectKind, Error, HostError, Machine, Outcome, ScriptedModel, Session,
    SessionBuilder,
};
use tracing_subscriber::fmt::format::FmtSpan;

agentml_runtime::agentml!("tests/agents/secrets/charts/clerk.aml");
agentml_runtime::agentml!("tests/agents/secrets/charts/teller.aml");

/// Every private value has this in it, in some case.
const PRIVATE: &str = "zqx";
const PUBLIC: &str = "wendeline";

/// All that was shown, by the way in which it was.
#[derive(Clone, Default)]
struct Shown(Arc<Mutex<BTreeMap<&'static str, Vec<String>>>>);

impl Shown {
    fn note(&self, way: &'static str, text: String) {
        self.0.lock().unwrap().entry(way).or_default().push(text);
    }

    fn debug(&self, value: &impl Debug) {
        self.note("Debug output", format!("{value:?}"));
    }

    fn error(&self, error: &Error) {
        self.note("an error", format!("{error} {error:?}"));
    }

    fn refusal<T>(&self, result: Result<T, Error>) {
        if let Err(error) = result {
            self.error(&error);
        }
    }

    /// A repair hands the model its own reply back, which tells it nothing new.
    fn request(&self, request: &Request) {
        self.debug(request);
        for message in request.messages().iter().filter(|message| message.role != Role::Assistant) {
            self.note("a request", message.content.to_string());
        }
    }

    #[track_caller]
    fn assert_only_public_in(&self, ways: &[&str]) {
        let shown = self.0.lock().unwrap();
        let with = |marker| {
            let texts =
                shown.iter().flat_map(|(way, texts)| texts.iter().map(move |text| (*way, text)));
            texts.filter(|(_, text)| text.to_lowercase().contains(marker)).collect::<Vec<_>>()
        };
        let leaks = with(PRIVATE);
        assert!(leaks.is_empty(), "{leaks:#?}");
        let mut searched: Vec<_> = with(PUBLIC).into_iter().map(|(way, _)| way).collect();
        searched.dedup();
        assert_eq!(searched, ways);
    }
}

/// The events of one conversation, and the replies that the model gives in it.
#[derive(Default)]
struct Script {
    events: Vec<(&'static str, Value)>,
    replies: VecDeque<Reply>,
}

impl Script {
    /// Both rounds, for one chart.
    fn alone() -> Self {
        Self::default().rounds()
    }

    /// A round for `teller`'s child, an error that a child leaves to its parent, and both rounds for `teller`.
    fn with_child() -> Self {
        let script = Self::default().then("delegate").round().then("close");
        script.then("delegate").then("give_up").then("keep").rounds()
    }

    fn then(mut self, event: &'static str) -> Self {
        self.events.push((event, json!({"by": PUBLIC})));
        self
    }

    /// In the first round the chart takes its errors and logs them. In the second it leaves them to its caller.
    fn rounds(self) -> Self {
        self.round().then("give_up").round().then("close")
    }

    fn round(mut self) -> Self {
        let too_long = "Zqx-2468-that-is-much-too-long";
        for payload in [
            json!({"name": PUBLIC, "pin": "Zqx-2468-typed"}),
            json!({"name": PUBLIC, "pin": too_long}),
            json!({"name": PUBLIC, "pin": "", "Zqx-2468-key": 1}),
            json!({"name": PUBLIC, "pin": {"Zqx-2468-key": u64::MAX}}),
            json!("Zqx-2468-alone"),
        ] {
            self.events.push(("given", payload));
        }
        let chosen = |token| Reply::event("token.chosen", json!({"token": token}));
        self.replies.extend([chosen(too_long), chosen("Zqx-1357-chosen")]);
        self.replies.extend([chosen(too_long), Reply::new(r#""Zqx-1357-and-no-event""#)]);
        self.replies.push_back(Reply::new(too_long));
        let calls = ["look_up"; Bank::ANSWERS];
        for event in ["ask", "ask", "invent", "keep", "fail", "parse"].into_iter().chain(calls) {
            self = self.then(event).then("reset");
        }
        self
    }

    fn model(&self) -> ScriptedModel {
        let model = ScriptedModel::new();
        self.replies.iter().for_each(|reply| model.push(reply.clone()));
        model
    }
}

/// A host that quotes what it is given, and what it knows, whenever it fails.
#[derive(Default)]
struct Bank(AtomicUsize);

impl Bank {
    const ANSWERS: usize = 4;

    /// There is no answer where the host is to panic.
    fn answer(&self, name: &str, number: &str) -> Option<Result<Value, HostError>> {
        match self.0.fetch_add(1, Ordering::Relaxed) % Self::ANSWERS {
            0 => Some(Ok(json!({"token": "Zqx-8642-found"}))),
            1 => Some(Err(
                format!("{name} has no {}", number.to_uppercase().replace('-', "")).into()
            )),
            2 => Some(Err("Zqx-8642-found has expired".into())),
            _ => None,
        }
    }
}

macro_rules! host_of {
    ($($chart:ident),*) => {$(
        impl $chart::Host for (Bank, Shown) {
            async fn find_account(&self, args: $chart::FindAccountArgs, _: Call) -> Result<$chart::FindAccountResult, HostError> {
                self.1.debug(&args);
                let given = json!(args);
                let [name, number] = ["name", "number"].map(|key| given[key].as_str().unwrap());
                let answer = self.0.answer(name, number).unwrap_or_else(|| panic!("no {number}"));
                Ok(from_value(answer?)?)
            }
        }
    )*};
}

host_of!(clerk, teller);

/// Stands in for `env`, and fails with the value that it is given.
struct Tattler(Shown);

impl Tattler {
    fn complaint(&self, element: &Element) -> HostError {
        self.0.debug(element);
        format!("cannot keep {}", element.attribute("value").unwrap()).into()
    }
}

impl Extension for Tattler {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(std::future::ready(Err(self.complaint(&element))))
    }
}

fn on_a_machine<C: Chart>(mut script: Script) {
    let (shown, bank) = (Shown::default(), Bank::default());
    let mut machine = Machine::<C>::builder(PUBLIC).record_steps().start().unwrap();
    for (event, data) in script.events {
        shown.refusal(machine.send_json(event, data));
        while let Some(effect) = machine.poll_effect() {
            shown.debug(&effect);
            let outcome = match effect.kind {
                EffectKind::Model(request) => {
                    shown.request(&request);
                    script.replies.pop_front().unwrap().into()
                }
                EffectKind::Host(call) => Outcome::Host(match call.element() {
                    Some(element) => Err(Tattler(shown.clone()).complaint(&element)),
                    None => {
                        let [name, number] =
                            ["name", "number"].map(|key| call.args[key].as_str().unwrap());
                        bank.answer(name, number).unwrap_or(Ok(json!({"Zqx-8642-key": u64::MAX})))
                    }
                }),
                EffectKind::Log(log) => {
                    shown.note("a log", log.to_string());
                    continue;
                }
                EffectKind::Unhandled(error) => {
                    shown.error(&error);
                    continue;
                }
                _ => continue,
            };
            shown.debug(&outcome);
            machine.complete(effect.id, outcome).unwrap();
        }
        while let Some(step) = machine.poll_step() {
            shown.debug(&step);
        }
        shown.debug(&(&machine, machine.output(), machine.snapshot()));
    }
    assert!(machine.is_done() && script.replies.is_empty());
    let checkpoint = String::from_utf8(machine.checkpoint().unwrap()).unwrap();
    assert!(checkpoint.to_lowercase().contains(PRIVATE), "the marker was never planted");
    shown.assert_only_public_in(&["Debug output", "a log", "a request", "an error"]);
}

fn builder<C: Chart>(model: &ScriptedModel, shown: &Shown) -> SessionBuilder<C, (Bank, Shown)> {
    let logs = shown.clone();
    Session::<C>::builder()
        .model(model.clone())
        .host((Bank::default(), shown.clone()))
        .extension("env", Tattler(shown.clone()))
        .on_log(move |log| logs.note("a log", log.to_string()))
}

async fn in_a_session<C: Chart + Dispatch<(Bank, Shown)>>(script: Script) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_span_events(FmtSpan::FULL)
        .with_writer(trace.reopen().unwrap());
    // While there is only one subscriber, tracing lets a thread that has none switch a span off for all.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _tracing = tracing::subscriber::set_default(subscriber.finish());

    let (shown, model) = (Shown::default(), script.model());
    let mut session = builder::<C>(&model, &shown).id(PUBLIC).start().await.unwrap();
    for (event, data) in script.events {
        shown.refusal(session.send_json(event, data).await);
        while let Some(step) = session.next().await.transpose() {
            shown.refusal(step.map(|step| shown.debug(&step)));
        }
        shown.debug(&session);
    }
    assert!(session.machine().is_done() && model.remaining() == 0);
    model.requests().iter().for_each(|request| shown.request(request));
    drop(session);
    shown.note("tracing", std::fs::read_to_string(trace).unwrap());
    shown.assert_only_public_in(&["Debug output", "a log", "a request", "an error", "tracing"]);
}

async fn in_a_store<C: Chart + Dispatch<(Bank, Shown)>>(script: Script) {
    let (shown, model, folder) = (Shown::default(), script.model(), tempfile::tempdir().unwrap());
    let agent = builder::<C>(&model, &shown).into_agent().unwrap();
    let (store, errors) = (Sqlite::open(folder.path().join("store")).unwrap(), shown.clone());
    let conversations =
        Conversations::builder(agent, store).on_error(move |_, error| errors.error(error)).start();
    conversations.create(PUBLIC, C::Init::default()).await.unwrap();
    for (event, data) in script.events {
        shown.refusal(conversations.send_json(PUBLIC, event, data).await);
        shown.debug(&conversations.settled(PUBLIC).await.unwrap());
    }
    assert!(conversations.machine(PUBLIC).await.unwrap().is_done() && model.remaining() == 0);
    model.requests().iter().for_each(|request| shown.request(request));
    for entry in conversations.history(PUBLIC, 0).await.unwrap() {
        shown.note("the history", format!("{entry:?}"));
    }
    shown.assert_only_public_in(&["Debug output", "a log", "a request", "an error", "the history"]);
}

#[test]
fn a_machine_shows_nothing_private() {
    on_a_machine::<teller::Chart>(Script::with_child());
    on_a_machine::<clerk::Chart>(Script::alone());
}

#[tokio::test]
async fn a_session_shows_nothing_private() {
    in_a_session::<teller::Chart>(Script::with_child()).await;
    in_a_session::<clerk::Chart>(Script::alone()).await;
}

#[tokio::test]
async fn a_stored_conversation_shows_nothing_private() {
    in_a_store::<teller::Chart>(Script::with_child()).await;
    in_a_store::<clerk::Chart>(Script::alone()).await;
}
