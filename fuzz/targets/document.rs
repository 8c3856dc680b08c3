//! Any bytes as a document.
#![no_main]

libfuzzer_sys::fuzz_target!(|document: &[u8]| agentml_fuzz::compile(&[("agent.aml", document)]));
