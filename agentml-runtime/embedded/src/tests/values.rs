//! A model that can only guess still gives no value that its text does not.

use std::cell::RefCell;

use agentml_runtime::Outcome;
use agentml_runtime::model::Reply;
use serde_json::{Value as Json, json};

use super::tiny::{END, Tiny, token};
use super::{first_request, request};
use crate::folder::TOKENIZER;
use crate::format::Description;

agentml_runtime::agentml!("caller.aml");
agentml_runtime::agentml!("rooms.aml");
agentml_runtime::agentml!(pub(super) mod orders = "orders.aml");

#[test]
fn a_guess_is_left_out_a_bad_copy_is_mended_and_neither_is_ever_shown() {
    let mut decoder = Tiny::llama().decoder();
    let mut request = first_request::<caller::Chart>();
    request.prompt = "My account is ada7@home.".into();
    for _ in 0..8 {
        let shown = RefCell::new(String::new());
        let reply =
            decoder.answer(&request, &|| false, &|text| shown.borrow_mut().push_str(text)).unwrap();
        assert_eq!(reply.text, r#"{"event":"caller","data":{"account":"ada7@home"}}"#);
        let data = json!({"account": "ada7@home", "phone": null, "age": null, "note": null});
        assert_eq!(serde_json::from_str::<Json>(&shown.borrow()).unwrap()["data"], data);
    }
}

#[test]
fn a_value_that_the_text_gives_is_kept_and_no_mend_breaks_the_schema() {
    let mut decoder = Tiny::llama().favouring(&[token('"'), token('5')]).decoder();
    let mut request = first_request::<caller::Chart>();
    request.prompt = "Account ida5@home, phone 5555555.".into();
    let reply = decoder.answer(&request, &|| false, &|_| {}).unwrap();
    let data = &serde_json::from_str::<Json>(&reply.text).unwrap()["data"];
    assert_eq!((&data["account"], &data["phone"]), (&json!("ada5@home"), &json!("5555555")));
}

#[test]
fn a_chat_speaks_where_a_call_would_need_an_id_that_nobody_gave() {
    let mut decoder = Tiny::llama().favouring(&[END, token('{'), token('x'), token('4')]).decoder();
    let mut reply_to = |text: &str| {
        let mut machine = orders::Machine::builder("c").start().unwrap();
        machine.send_json("user.message", json!({"text": text})).unwrap();
        let shown = RefCell::new(String::new());
        let on_text = |text: &str| shown.borrow_mut().push_str(text);
        (
            decoder.answer(&request(&mut machine), &|| false, &on_text).unwrap().text,
            shown.into_inner(),
        )
    };
    assert_eq!(reply_to("Cancel ORD-904!").0, r#"{"event":"cancel","data":{"order":"ORD-904"}}"#);
    assert_eq!(reply_to("Cancel my order!"), ("x".to_owned(), "x".to_owned()));
}

#[test]
fn a_chat_speaks_where_it_would_repeat_a_call() {
    let mut decoder = Tiny::llama().favouring(&[END, token('{'), token('x'), token('4')]).decoder();
    let mut machine = orders::Machine::builder("c").start().unwrap();
    machine.send_json("user.message", json!({"text": "Cancel ORD-904!"})).unwrap();
    let asked = machine.poll_effect().unwrap().id;
    machine.complete(asked, Reply::event("cancel", json!({"order": "ORD-904"}))).unwrap();
    let called = machine.poll_effect().unwrap().id;
    machine.complete(called, Outcome::Host(Err("it has shipped".into()))).unwrap();
    assert_eq!(decoder.answer(&request(&mut machine), &|| false, &|_| {}).unwrap().text, "x");
}

#[test]
fn a_reply_that_would_open_a_code_fence_is_held_to_the_grammar_of_calls() {
    let mut decoder = Tiny::llama().favouring(&[END, token('`'), token('4')]).decoder();
    let mut machine = orders::Machine::builder("c").start().unwrap();
    machine.send_json("user.message", json!({"text": "Cancel ORD-904!"})).unwrap();
    let reply = decoder.answer(&request(&mut machine), &|| false, &|_| {}).unwrap();
    assert_eq!(reply.text, r#"{"event":"cancel","data":{"order":"ORD-904"}}"#);
}

#[test]
fn a_list_has_the_number_that_the_text_gives_and_none_that_is_guessed() {
    let (empty, quoted) = (END + 2, END + 3);
    let rooms_if_favouring = |tokens: &[u32]| {
        let tiny = Tiny::llama()
            .scoring_alike(empty, token('['))
            .scoring_alike(quoted, token('['))
            .favouring(tokens);
        let mut tokenizer = Description::read(tiny.path()).unwrap().tokenizer.value;
        for (text, id) in [("[]", empty), ("[\"", quoted)] {
            tokenizer["model"]["vocab"][text] = id.into();
        }
        tiny.write(TOKENIZER, tokenizer);
        let mut request = first_request::<rooms::Chart>();
        request.prompt = "Room 444, please.".into();
        let reply = tiny.decoder().answer(&request, &|| false, &|_| {}).unwrap();
        serde_json::from_str::<Json>(&reply.text).unwrap()["data"]["rooms"].take()
    };
    // It would soonest list strings. Failing that, it prefers `[]` to a bare bracket.
    assert_eq!(rooms_if_favouring(&[quoted, empty, token('4')]), json!([444]));
    // It opens a list, which it finds only twice as likely as none, and fills it with 555.
    assert_eq!(rooms_if_favouring(&[token('5')]), json!([]));
}
