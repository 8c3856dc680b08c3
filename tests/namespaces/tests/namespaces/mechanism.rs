//! A user's own namespace, driven through a bare machine.

use agentml_runtime::extension::{Answer, Element, Env};
use agentml_runtime::{EffectKind, Outcome};

use self::chime::{Event, Machine};
use crate::expect;

agentml_runtime::agentml!("chime.aml");

/// The element that is asked for, and what comes of this answer to it. The machine is restored in between.
fn ring(answer: impl Into<Outcome>) -> (Element, Vec<String>) {
    let mut machine = Machine::builder("c").start().unwrap();
    machine.send(Event::Ring).unwrap();
    let mut machine = Machine::restore(&machine.checkpoint().unwrap()).unwrap();
    let effect = machine.poll_effect().unwrap();
    let EffectKind::Host(call) = effect.kind else { panic!() };
    machine.complete(effect.id, answer).unwrap();
    let text = |kind| match kind {
        EffectKind::Log(log) => log.to_string(),
        EffectKind::Unhandled(error) => error.to_string(),
        other => panic!("{other:?}"),
    };
    (
        call.element().unwrap(),
        std::iter::from_fn(|| machine.poll_effect()).map(|it| text(it.kind)).collect(),
    )
}

#[test]
fn an_element_comes_with_its_children_and_the_roots_declarations() {
    let (element, lines) = ring(Answer::value(3).event("bell.echo", ()));
    let note = &element.children()[0];
    assert_eq!(
        (element.name(), note.text(), note.require::<u32>("pitch").unwrap()),
        ("ring", "la", 440)
    );
    assert_eq!(
        (element.declared()[0].require::<String>("height").unwrap(), element.conversation()),
        ("30".into(), "c")
    );
    assert_eq!(lines, ["3", "echo"]);
}

#[test]
fn an_answer_is_held_to_the_declaration() {
    expect(ring(Answer::value("three")).1, &["0", "its result breaks its schema"]);
    expect(
        ring(Answer::value(3).event("boss.says", ())).1,
        &["0", "`boss.says`, which its namespace does not declare"],
    );
    expect(
        ring(Outcome::Host(Err("cracked".into()))).1,
        &["0", "`error.communication`: chime.aml:4: <bell:ring> failed: cracked"],
    );
}

#[tokio::test]
async fn an_extension_for_a_namespace_that_is_not_used_is_refused() {
    let builder = crate::terminal::terminal::Session::builder().extension("evn", Env::new());
    assert!(builder.start().await.unwrap_err().to_string().contains("`evn`"));
}
