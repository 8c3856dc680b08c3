//! `stdin` and `env`.

use std::io::Write;

use agentml_runtime::extension::{Env, Stdin};

use self::terminal::{Event, Machine, Session};
use crate::{Heard, expect};

agentml_runtime::agentml!("terminal.aml");

async fn reading(input: impl std::io::Read + Send + 'static) -> Heard<terminal::Chart> {
    Heard::start(Session::builder().extension("stdin", Stdin::reading(input))).await
}

#[tokio::test]
async fn a_state_hears_lines_until_it_is_left_and_then_reads_no_more() {
    let mut heard = reading("\u{feff}one\r\n\nstop\nkept\nlast".as_bytes()).await;
    assert_eq!(heard.send("listen").await, ["heard one", "heard "]);
    assert_eq!(heard.send("ask").await, ["kept"]);
    assert_eq!(heard.send("listen").await, ["heard last", "heard null"]);
}

#[tokio::test]
async fn a_read_that_is_cancelled_loses_no_line() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut heard = reading(reader).await;
    heard.session.send(Event::Listen).await.unwrap();
    heard.session.next().await.unwrap();
    tokio::task::yield_now().await;
    heard.send("hush").await;
    writeln!(writer, "late").unwrap();
    assert_eq!(heard.send("ask").await, ["late"]);
}

#[tokio::test]
async fn a_bad_line_is_an_error_and_the_end_of_input_ends_the_conversation() {
    let mut heard =
        reading(std::io::Cursor::new([b"\xff\n", &[b'x'; 2 << 20][..], b"\nok\n"].concat())).await;
    for text in ["not valid UTF-8", "longer than", "ok"] {
        expect(heard.send("ask").await, &[text]);
    }
    assert!(heard.send("ask").await.is_empty());
    let machine = Machine::restore(&heard.session.checkpoint().unwrap()).unwrap();
    assert!(machine.is_done() && machine.output().is_none());
}

#[tokio::test]
async fn a_variable_that_is_set_belongs_to_its_conversation_and_one_that_is_read_is_private() {
    let builder =
        || Session::builder().extension("env", Env::only([("AGENTML_TEST_KEY", "sesame")]));
    let (mut one, mut other) =
        (Heard::start(builder()).await, Heard::start(Session::builder()).await);
    one.send("set").await;
    let mut one = Heard::start(builder().restore(one.session.checkpoint().unwrap())).await;
    assert_eq!([one.send("get").await, other.send("get").await], [["2"], ["none"]]);

    let machine = one.session.machine();
    assert_eq!(agentml_runtime::serde_json::json!(machine.data())["key"], "sesame");
    assert!(!format!("{machine:?} {}", machine.snapshot()).contains("sesame"));
}

#[tokio::test]
async fn a_state_hears_the_lines_after_a_bad_one() {
    let mut heard = reading(&b"caf\xe9\nnext"[..]).await;
    expect(heard.send("listen").await, &["not valid UTF-8", "heard next", "heard null"]);
}
