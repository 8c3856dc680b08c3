//! Chats, and the rest of the language that came with them.

mod approvals;
mod batches;
mod calls;
mod gate;
pub(crate) mod misbehaviour;
mod safety;
mod sessions;
mod taint;
mod turns;

use std::time::Duration;

use agentml_runtime::model::{Reply, Request, ToolCall};
use agentml_runtime::serde_json::{Value, json};
use agentml_runtime::{
    Chart, Effect, EffectId, EffectKind, Error, HostCall, HostError, Machine, Outcome, Turn,
};

agentml_runtime::agentml!("../charts/teller.aml");

/// A machine that is saved and restored after everything that is done to it.
struct Scene<C: Chart> {
    machine: Machine<C>,
    waiting: Vec<Effect>,
    steps: Vec<String>,
}

impl<C: Chart> Scene<C> {
    fn new() -> Self {
        let machine = Machine::builder("c").record_steps().start().unwrap();
        let mut scene = Self { machine, waiting: Vec::new(), steps: Vec::new() };
        scene.restore();
        scene
    }

    fn restore(&mut self) {
        let machine = &mut self.machine;
        self.steps
            .extend(std::iter::from_fn(|| machine.poll_step()).map(|it| it.name().to_owned()));
        while let Some(effect) = machine.poll_effect() {
            assert!(!matches!(effect.kind, EffectKind::Unhandled(_)), "{effect:?}");
        }
        let checkpoint = machine.checkpoint().unwrap();
        *machine = Machine::builder("").record_steps().restore(&checkpoint).unwrap();
        self.waiting = std::iter::from_fn(|| machine.poll_effect()).collect();
    }

    fn try_send(&mut self, name: &str, data: Value) -> Result<(), Error> {
        self.machine.send_json(name, data).map(|_| self.restore())
    }

    #[track_caller]
    fn send(&mut self, name: &str, data: Value) {
        self.try_send(name, data).unwrap();
    }

    #[track_caller]
    fn write(&mut self, text: &str) {
        self.send("user.message", json!({"text": text}));
    }

    fn advance(&mut self, seconds: u64) {
        self.machine.advance(Duration::from_secs(seconds)).unwrap();
        self.restore();
    }

    fn complete(&mut self, id: EffectId, outcome: impl Into<Outcome>) {
        self.machine.complete(id, outcome).unwrap();
        self.restore();
    }

    fn requests(&self) -> Vec<(EffectId, Request)> {
        let request = |effect: &Effect| match &effect.kind {
            EffectKind::Model(request) => Some((effect.id, (**request).clone())),
            _ => None,
        };
        self.waiting.iter().filter_map(request).collect()
    }

    #[track_caller]
    fn request(&self) -> Request {
        self.requests().pop().expect("no model is asked").1
    }

    #[track_caller]
    fn reply(&mut self, reply: impl Into<Outcome>) {
        self.complete(self.requests().pop().expect("no model is asked").0, reply);
    }

    #[track_caller]
    fn call(&mut self, calls: &[(&str, Value)]) {
        self.reply(Reply::calling(
            calls.iter().map(|(tool, args)| ToolCall::new(*tool, args.clone())),
        ));
    }

    fn running(&self) -> Vec<(EffectId, HostCall)> {
        let call = |effect: &Effect| match &effect.kind {
            EffectKind::Host(call) => Some((effect.id, call.clone())),
            _ => None,
        };
        self.waiting.iter().filter_map(call).collect()
    }

    fn functions(&self) -> Vec<&'static str> {
        self.running().iter().map(|(_, call)| call.function).collect()
    }

    /// Ends the first running call, which must be of this function.
    #[track_caller]
    fn end(&mut self, function: &str, result: Result<Value, HostError>) -> HostCall {
        assert_eq!(self.functions().first(), Some(&function));
        let (id, call) = self.running().remove(0);
        self.complete(id, Outcome::Host(result));
        call
    }

    fn turns(&self) -> Vec<&Turn> {
        self.machine.transcript("chat")
    }

    fn texts(&self, is_wanted: fn(&Turn) -> bool) -> Vec<&str> {
        self.turns().into_iter().filter(|turn| is_wanted(turn)).map(Turn::text).collect()
    }

    fn results(&self) -> Vec<&str> {
        self.texts(|turn| matches!(turn, Turn::Result(_)))
    }

    fn notes(&self) -> Vec<&str> {
        self.texts(|turn| matches!(turn, Turn::Note(_)))
    }

    fn data(&self) -> Value {
        crate::data(&self.machine)
    }
}

type Teller = Scene<teller::Chart>;

/// A chat in which the user has written, and the model has made these calls.
fn calling(calls: &[(&str, Value)]) -> Teller {
    let mut scene = Teller::new();
    scene.write("Hello");
    scene.call(calls);
    scene
}

fn pay(cents: i64) -> (&'static str, Value) {
    ("pay", json!({"cents": cents}))
}

fn look(what: &str) -> (&'static str, Value) {
    ("look", json!({"what": what}))
}

impl Teller {
    /// Answers the let of a payment.
    #[track_caller]
    fn give_balance(&mut self, cents: i64) {
        assert_eq!(self.end("look", Ok(cents.into())).args["what"], "balance");
    }
}
