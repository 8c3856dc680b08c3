//! Any text as the body of a checkpoint, under a checksum that fits. One that is accepted must go on.
#![no_main]

use std::time::Duration;

use agentml_runtime::model::Reply;
use agentml_runtime::serde_json::Value;
use agentml_runtime::{Chart, EffectKind, Machine, Outcome};

agentml_runtime::include_agent!("refund");
agentml_runtime::include_agent!("tangle");

fn carry_on<C: Chart>(checkpoint: &[u8], events: &[&str]) {
    let builder = Machine::<C>::builder("").step_limit(1000).record_steps();
    let Ok(mut machine) = builder.restore(checkpoint) else { return };
    for event in events {
        _ = (machine.checkpoint(), machine.snapshot().to_string());
        for _ in 0..8 {
            let Some(effect) = machine.poll_effect() else { break };
            _ = match effect.kind {
                EffectKind::Model(_) => {
                    machine.complete(effect.id, Reply::event("again", Value::Null))
                }
                EffectKind::Fetch(_) => {
                    machine.complete(effect.id, Outcome::Fetch(Ok(String::new())))
                }
                _ => machine.complete(effect.id, Outcome::Host(Ok(Value::Null))),
            };
        }
        _ = (machine.send_json(event, Value::Null), machine.advance(Duration::from_secs(4)));
    }
}

libfuzzer_sys::fuzz_target!(|body: &str| {
    let checksum = crc32fast::hash(body.trim_end().as_bytes());
    let checkpoint = format!("agentml-checkpoint 1 {checksum:08x}\n{body}");
    carry_on::<refund::Chart>(checkpoint.as_bytes(), &["staff.approved", "staff.denied"]);
    carry_on::<tangle::Chart>(checkpoint.as_bytes(), &["go", "pause", "resume", "pause", "write"]);
});
