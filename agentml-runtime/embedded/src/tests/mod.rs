//! A model with random weights knows nothing, so whatever is right in its replies comes from this crate.

mod architectures;
mod files;
mod replies;
mod templates;
mod tiny;
mod tiny_gguf;
mod values;

use agentml_runtime::model::Request;
use agentml_runtime::{Chart, EffectKind, Machine};

/// What `machine` wants to ask a model.
fn request<C: Chart>(machine: &mut Machine<C>) -> Request {
    let EffectKind::Model(request) = machine.poll_effect().unwrap().kind else { panic!() };
    *request
}

fn first_request<C: Chart>() -> Request {
    request(&mut Machine::<C>::builder("c").start().unwrap())
}
