//! Any text as a model's reply, as it is and as the strict form of one.
#![no_main]

use agentml_runtime::EffectKind;
use agentml_runtime::model::{Reply, StrictSchema};

agentml_runtime::include_agent!("wire");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut machine = wire::Machine::builder("").record_steps().start().unwrap();
    machine.send(wire::Event::Start).unwrap();
    for turn in 0..4 {
        let Some(effect) = machine.poll_effect() else { break };
        let EffectKind::Model(request) = effect.kind else { continue };
        let strict = StrictSchema::new(&request).filter(|_| turn % 2 == 1);
        let text = strict.map_or(text.to_owned(), |it| it.in_object().restore(text.to_owned()));
        machine.complete(effect.id, Reply::new(text)).unwrap();
    }
    if let Ok(checkpoint) = machine.checkpoint() {
        wire::Machine::restore(&checkpoint).unwrap();
    }
});
