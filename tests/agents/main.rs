//! Compiled agents, used as their users would. One binary keeps linking short.

mod accuracy;
mod chats;
mod checkpoints;
mod children;
mod decisions;
mod editors;
mod embedded;
mod extraction;
mod generators;
mod hosts;
mod layers;
mod limits;
mod machine;
mod names;
mod patterns;
mod policies;
mod prompts;
mod providers;
mod references;
mod repairs;
mod repeats;
mod rust_types;
mod sayable;
mod schemas;
mod secrets;
mod sessions;
mod spending;
mod strict;
mod testing;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use agentml_runtime::model::Request;
use agentml_runtime::serde_json::Value;
use agentml_runtime::{Chart, EffectId, EffectKind, Machine, Session};
use tracing_subscriber::fmt::format::FmtSpan;

agentml_runtime::agentml!("examples/flight_search/flight_search.aml");
agentml_runtime::agentml!("examples/refund/refund.aml");
agentml_runtime::include_agent!("reservation");

const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

/// The names of the events that a session takes until it has to wait.
async fn taken<C: Chart>(session: &mut Session<C>) -> Vec<String> {
    let mut names = Vec::new();
    while let Some(step) = session.next().await.unwrap() {
        names.push(step.name().to_owned());
    }
    names
}

/// Starts to record what all tests trace, and gives a way to read that. A thread's own subscriber could
/// miss a span that another test had reached first.
fn traces() -> impl Fn() -> String {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        // One test runs itself again with a setting, in a process of its own.
        let name = if std::env::var_os(CAPTURE).is_some() { "captured.log" } else { "traces.log" };
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let subscriber = tracing_subscriber::fmt()
            .with_ansi(false)
            .with_span_events(FmtSpan::CLOSE)
            .with_writer(File::create(&file).unwrap());
        tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
        file
    });
    let path = &*FILE;
    move || String::from_utf8_lossy(&std::fs::read(path).unwrap()).into()
}

/// The next effect, which must be a model call.
#[track_caller]
fn model_call<C: Chart>(machine: &mut Machine<C>) -> (EffectId, Request) {
    let effect = machine.poll_effect().expect("no effect is waiting");
    let EffectKind::Model(request) = effect.kind else { panic!("{effect:?} is no model call") };
    (effect.id, *request)
}

/// The waiting logs and unhandled errors, as text.
fn reported<C: Chart>(machine: &mut Machine<C>) -> Vec<String> {
    let text = |kind| match kind {
        EffectKind::Log(log) => log.to_string(),
        EffectKind::Unhandled(error) => error.to_string(),
        other => panic!("unexpected effect {other:?}"),
    };
    std::iter::from_fn(|| machine.poll_effect()).map(|effect| text(effect.kind)).collect()
}

/// The typed event that a new machine makes of this JSON, or why it is refused.
fn typed<C: Chart>(name: &str, data: Value) -> Result<C::Event, String> {
    let mut machine = Machine::<C>::builder("c").record_steps().start().unwrap();
    machine.send_json(name, data).map_err(|error| error.to_string())?;
    Ok(machine.poll_step().unwrap().into_event())
}

fn data<C: Chart>(machine: &Machine<C>) -> Value {
    agentml_runtime::serde_json::to_value(machine.data()).unwrap()
}

fn offered(request: &Request) -> Vec<&'static str> {
    request.offered().iter().map(|offer| offer.name()).collect()
}
