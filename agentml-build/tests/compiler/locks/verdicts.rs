//! Each kind of edit that harms or passes by a stored conversation, beside the edits like it that do neither.

use std::fs;

use agentml_build::__private::{lock, lock_path};
use agentml_build::{Builder, Diagnostic, Level};

use self::Verdict::{Accepted, Bypassed, Stranded};
use crate::folder;

/// With words that the message must have.
#[derive(Debug, Clone, Copy)]
enum Verdict {
    Accepted,
    Bypassed(&'static str),
    Stranded(&'static str),
}

/// Texts to replace. `OLD` stands for the text that is replaced.
type Edit<'a> = &'a [(&'a str, &'a str)];

fn document(body: &str) -> String {
    format!(
        r#"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust" name="x"
                    xmlns:env="github.com/agentflare-ai/agentml-go/env"
                    xmlns:memory="github.com/agentflare-ai/agentml-go/memory">{body}<final id="end"/></agentml>"#
    )
}

fn edited(body: &str, edit: Edit<'_>) -> String {
    edit.iter().fold(body.to_owned(), |body, (old, new)| {
        assert!(body.contains(old), "there is no {old} in {body}");
        body.replace(old, &new.replace("OLD", old))
    })
}

/// What the lock file has to say of a document that is otherwise sound, and the next lock file if there can be one.
#[track_caller]
fn release(body: &str, locked: Option<&str>) -> (Vec<Diagnostic>, Option<String>) {
    let folder = folder(&[("a.aml", document(body).as_bytes())]);
    let path = folder.path().join("a.aml");
    locked.inspect(|text| fs::write(lock_path(&path), text).unwrap());
    let (own, others): (Vec<_>, Vec<_>) = Builder::new()
        .check(&path)
        .into_iter()
        .partition(|found| found.code().ends_with("-conversation"));
    assert!(others.iter().all(|found| found.level() == Level::Warning), "{body}\n{others:#?}");
    (own, lock(&path, false, false).output)
}

/// The lock file after releasing `body`, which must leave that document with nothing to answer for.
#[track_caller]
fn locked(body: &str, earlier: Option<&str>) -> String {
    let (found, text) = release(body, earlier);
    let text = text.unwrap_or_else(|| panic!("{body}\n{found:#?}"));
    let (found, again) = release(body, Some(&text));
    assert!(found.is_empty(), "{body}\n{text}{found:#?}");
    assert_eq!(again.as_ref(), Some(&text), "locking again changes nothing");
    text
}

#[track_caller]
fn judge_against(lock: &str, body: &str, edits: &[(Edit<'_>, Verdict)]) {
    for &(edit, verdict) in edits {
        let body = edited(body, edit);
        let (found, _) = release(&body, Some(lock));
        let says = |code, words| {
            found.iter().all(|found| found.code() == code)
                && found.iter().any(|found| found.message().contains(words))
        };
        let is_right = match verdict {
            Accepted => found.is_empty(),
            Bypassed(words) => says("bypassed-conversation", words),
            Stranded(words) => says("stranded-conversation", words),
        };
        let messages: Vec<_> = found.iter().map(Diagnostic::message).collect();
        assert!(is_right, "{edit:?} is not {verdict:?}: {messages:#?}\n{lock}");
        if !matches!(verdict, Stranded(_)) {
            locked(&body, Some(lock));
        }
    }
}

/// Releases `body`, and tries each edit of it.
#[track_caller]
fn judge(body: &str, edits: &[(Edit<'_>, Verdict)]) {
    judge_against(&locked(body, None), body, edits);
}

/// Releases `body` and then its `first` edit, and tries each edit of that.
#[track_caller]
fn judge_after(body: &str, first: Edit<'_>, edits: &[(Edit<'_>, Verdict)]) {
    let second = edited(body, first);
    judge_against(&locked(&second, Some(&locked(body, None))), &second, edits);
}

const APPROVED: &str = "<transition event='approved' rs:from='staff' target='end'/>";
const REVIEW: &str =
    "<state id='review'><transition event='approved' rs:from='staff' target='end'/></state>";
const CALL: &str = "<invoke type='rust' src='check' id='c'/><transition event='done.invoke.c error' target='end'/>";
const TIME_OUT: &str =
    "<onentry><send event='late' delay='1h'/></onentry><transition event='late' target='end'/>";
const DECISION: &str = "<onentry><rs:generate model='openai/m' prompt='Judge'/></onentry><transition event='fine error' target='end'/>";
const CHILD: &str = "<invoke id='k'><content><scxml name='k'><state id='w'><onentry><send target='#_parent' event='late' delay='1h'/></onentry><transition event='stop' target='f'/></state><final id='f'/></scxml></content></invoke>";
const CONTENT: &str = "<rs:generate model='openai/m' prompt='Write' location='text'/>";

#[test]
fn what_a_resting_state_gains_passes_its_conversations_by_or_strands_them() {
    let child = format!("{CHILD}<transition event='done.invoke.k' target='end'/>");
    let gains = [
        (CALL, "the function check as c is not started"),
        (TIME_OUT, "the timer of `late` is not set"),
        (DECISION, "this decision is not made"),
        (&child, "the chart k as k is not started"),
        ("<transition cond='In(\"review\")' target='end'/>", "not tried until an event arrives"),
        ("<transition target='end'/>", "not tried until an event arrives"),
    ];
    for (gain, words) in gains {
        let beside = format!("{gain}OLD");
        let edits: [(Edit<'_>, _); 2] =
            [(&[(APPROVED, &beside)], Bypassed(words)), (&[(APPROVED, gain)], Stranded(words))];
        judge(REVIEW, &edits);
        // A way to give up is no way on.
        let outer = "<transition event='cancel' rs:from='customer' target='end'/>";
        judge(&format!("<state id='open'>{REVIEW}{outer}</state>"), &edits);
        let other = format!("<state id='other'>{outer}</state>");
        judge(&format!("<parallel id='both'>{REVIEW}{other}</parallel>"), &edits);
        // The help is to put it in a new state.
        judge(
            REVIEW,
            &[(
                &[("<state id='review'>", &format!("<state id='new'>{gain}</state>OLD"))],
                Accepted,
            )],
        );
    }
    judge_after(
        REVIEW,
        &[(APPROVED, &format!("OLD{CALL}"))],
        &[(&[(APPROVED, "")], Stranded("not started"))],
    );
    judge(
        REVIEW,
        &[
            (&[(APPROVED, "")], Stranded("nothing can move it on")),
            (
                &[(
                    APPROVED,
                    "<onentry><raise event='go'/></onentry><transition event='go' target='end'/>",
                )],
                Stranded("nothing can move it on"),
            ),
            (&[("approved", "accepted")], Accepted),
            (&[(APPROVED, "OLD<onentry><log expr='1'/></onentry>")], Accepted),
            (
                &[("id='review'", "id='desk' rs:was='review'"), (APPROVED, CALL)],
                Stranded("in `desk`"),
            ),
        ],
    );
}

#[test]
fn what_a_conversation_can_still_do_where_it_rests_passes_nobody_by() {
    let snooze = "OLD<transition event='snooze'><send event='late' delay='1h'/></transition><transition event='late' target='end'/>";
    judge(REVIEW, &[(&[(APPROVED, snooze)], Accepted)]);
    let chat =
        format!("<state id='review'><transition event='chat' target='review'/>{APPROVED}</state>");
    judge(&chat, &[(&[(APPROVED, "")], Stranded("nothing can move it on"))]);
    judge(
        &format!("<state id='a'>{TIME_OUT}</state>"),
        &[(&[("'late' target", "'.*' target")], Accepted)],
    );
}

#[test]
fn a_new_guard_may_miss_an_assignment_on_the_way_in() {
    let guarded = |value: &str| {
        format!(
            "<datamodel><data id='ready' expr='false'/></datamodel>
             <state id='review'><onentry><assign location='ready' expr='{value}'/></onentry>
               <transition event='approved' rs:from='staff' cond='ready' target='end'/></state>"
        )
    };
    judge(
        REVIEW,
        &[
            (&[(REVIEW, &guarded("true"))], Bypassed("`ready` is not assigned")),
            (&[(REVIEW, &guarded("false"))], Accepted),
        ],
    );
}

#[test]
fn a_new_guard_may_miss_an_earlier_assignment_or_a_param() {
    let body = format!(
        "<datamodel></datamodel><state id='a'><transition event='go' target='b'></transition></state>
         <state id='b'><transition event='on' target='review'/></state>
         <state id='review'><transition event='ask' target='c'/>{APPROVED}</state>
         <state id='c'><transition event='back' target='review'></transition></state>"
    );
    let (data, guard) =
        (("<datamodel>", "OLD<data id='ok' expr='false'/>"), ("rs:from='staff'", "OLD cond='ok'"));
    let (assign, missed) =
        ("OLD<assign location='ok' expr='true'/>", Bypassed("`ok` is not assigned"));
    judge(
        &body,
        &[
            (&[data, guard, ("target='b'>", assign)], missed),
            (&[data, guard, ("target='review'>", assign)], Accepted),
        ],
    );
    let param = |value| format!("OLD<param name='ok' expr='{value}'/>");
    judge(
        &format!(
            "<state id='a'><invoke id='k' autoforward='true'><content><scxml name='k'><datamodel></datamodel>{}<final id='f'/></scxml></content></invoke>
               <transition event='done.invoke.k' target='end'/></state>",
            REVIEW.replace("'end'", "'f'")
        ),
        &[
            (&[data, guard, ("autoforward='true'>", &param(true))], missed),
            (&[data, guard, ("autoforward='true'>", &param(false))], Accepted),
        ],
    );
}

#[test]
fn a_state_may_be_complete_before_it_gains_a_transition_on_that() {
    let done = "<transition event='done.state.p' target='end'/>";
    let region = |id| {
        format!(
            "<state id='{id}1'><transition event='{id}' target='{id}2'/></state><final id='{id}2'/>"
        )
    };
    let regions =
        format!("<state id='l'>{}</state><state id='r'>{}</state>", region("l"), region("r"));
    for body in [
        format!("<state id='p'>{}{APPROVED}</state>", region("l")),
        format!("<parallel id='p'>{regions}{APPROVED}</parallel>"),
    ] {
        let (gain, words): (Edit<'_>, _) =
            (&[(APPROVED, &format!("OLD{done}"))], "`done.state.p` may have gone by");
        judge(&body, &[(gain, Bypassed(words)), (&[(APPROVED, done)], Stranded(words))]);
        judge_after(&body, gain, &[(&[(APPROVED, "")], Stranded(words))]);
        judge(&edited(&body, gain), &[(&[(APPROVED, "")], Accepted)]);
    }
}

#[test]
fn a_result_that_may_have_come_is_no_way_on() {
    let decide = "<onentry><rs:generate model='openai/m' prompt='Judge'/></onentry>";
    let failure = "<transition event='error' target='end'/>";
    let starts = [
        ("<invoke type='rust' src='check' id='c'/>", "done.invoke.c"),
        ("<onentry><send event='late' delay='1h'/></onentry>", "late"),
        (decide, "fine"),
    ];
    for (start, event) in starts {
        let state = |how: &str| {
            format!(
                "<state id='review'>{start}<transition event='{event}' {how}/>{APPROVED}{failure}</state>"
            )
        };
        let (leaving, lost) = (state("target='end'"), Stranded("may have gone by"));
        let drop: Edit<'_> = &[(APPROVED, "")];
        judge(&leaving, &[(drop, Accepted)]);
        for staying in [state(""), state("cond='In(\"end\")' target='end'")] {
            judge(
                &staying,
                &[(&[(&staying, &leaving)], Accepted), (&[(&staying, &leaving), drop[0]], lost)],
            );
            judge_after(&staying, &[(&staying, &leaving)], &[(drop, lost)]);
        }
    }

    let (drop, lost): (Edit<'_>, _) = (&[(APPROVED, "")], Stranded("may have gone by"));
    let timed = format!("<state id='review'>{TIME_OUT}{APPROVED}</state>");
    let cancelled = [
        ("<send ", "OLD id='t' "),
        (APPROVED, "OLD<transition event='hold'><cancel sendid='t'/></transition>"),
    ];
    let conditional = [("<onentry>", "OLD<if cond='In(\"end\")'>"), ("</onentry>", "</if>OLD")];
    judge(&edited(&timed, &cancelled), &[(drop, lost)]);
    judge(&edited(&timed, &conditional), &[(drop, lost)]);
    // The call may have failed.
    judge(
        &format!("<state id='review'>{}{APPROVED}</state>", CALL.replace(" error", "")),
        &[(drop, lost)],
    );
    judge(
        &format!("<state id='a'>{}</state>", DECISION.replace(" error", "")),
        &[(&[("fine", "good")], Accepted)],
    );
}

#[test]
fn an_event_that_another_region_may_have_raised_is_no_way_on() {
    let body = "<parallel id='p'>
          <state id='l'><state id='l1'><transition event='go' target='l2'/></state><final id='l2'/></state>
          <state id='r'><state id='r1'><transition event='next' target='r2'></transition></state>
            <state id='r2'><onentry></onentry><transition event='last' target='r3'></transition></state><final id='r3'/></state>
          <transition event='done.state.p' target='end'/></parallel>";
    let (wait, raise, lost) =
        (("'go'", "'ready'"), "OLD<raise event='ready'/>", Stranded("may have gone by"));
    let (early, on_entry, late) =
        (("target='r2'>", raise), ("<onentry>", raise), ("target='r3'>", raise));
    let always =
        ("<state id='r'>", "OLD<transition event='poke'><raise event='ready'/></transition>");
    judge(
        body,
        &[
            (&[wait, early], lost),
            (&[wait, on_entry], lost),
            (&[("'go'", "'done.state.r'")], lost),
            (&[("'go'", "'go ready'"), early], Accepted),
            (&[wait, always], Accepted),
        ],
    );
    let unraised = ("<raise event='ready'/>", "");
    judge(
        &edited(body, &[wait, early]),
        &[
            (&[("ready", "set")], Accepted),
            (&[unraised, on_entry], Accepted),
            (&[unraised, late], Accepted),
            (&[("id='r1'", "id='r0' rs:was='r1'")], Accepted),
        ],
    );
    judge(&edited(body, &[wait, late]), &[(&[unraised, early], lost)]);
}

#[test]
fn an_event_that_another_chart_may_have_sent_is_no_way_on() {
    let body = "<state id='p'><invoke id='k' autoforward='true'><content><scxml name='k'>
            <state id='w'><onentry></onentry><transition event='ok' target='f'></transition></state><final id='f'/></scxml></content></invoke>
          <transition event='done.invoke.k' target='end'/>
          <state id='a'><transition event='go' target='b'></transition></state><state id='b'/></state>";
    let (lost, ready) =
        (Stranded("may have gone by"), "OLD<send target='#_parent' event='ready'/>");
    let (start, wait) = ("<send target='#_k' event='start'/>", ("'ok'", "'start'"));
    judge(
        body,
        &[
            (&[("<onentry>", ready), ("'go'", "'ready'")], lost),
            (&[("<onentry>", ready), ("'go'", "'go ready'")], Accepted),
            (&[wait, ("target='b'>", &format!("OLD{start}"))], lost),
            (
                &[
                    wait,
                    ("</invoke>", &format!("OLD<transition event='poke'>{start}</transition>")),
                ],
                Accepted,
            ),
        ],
    );
}

#[test]
fn a_timer_that_is_set_elsewhere_passes_by_the_state_that_waits_for_it() {
    let body = format!(
        "<state id='a'><transition event='go' target='b'/></state><state id='b'><transition target='review'/></state>{REVIEW}"
    );
    let (send, take) = (
        "OLD<onentry><send event='late' delay='1h'/></onentry>",
        "OLD<transition event='late' target='end'/>",
    );
    judge(
        &body,
        &[(&[("<state id='b'>", send), (APPROVED, take)], Bypassed("already in `review`"))],
    );

    let body =
        format!("<state id='a'>{TIME_OUT}<transition event='go' target='review'/></state>{REVIEW}");
    judge(
        &body,
        &[
            (&[(APPROVED, TIME_OUT)], Stranded("the timer of `late` is not set")),
            (&[("1h", "2h")], Accepted),
            (&[("<send event='late' delay='1h'/>", "")], Accepted),
        ],
    );
}

#[test]
fn a_timers_event_keeps_its_sender_and_takes_its_payload() {
    let body = format!("<state id='a'>{TIME_OUT}{APPROVED}</state>");
    let (send, take) = ("<send event='late' delay='1h'/>", "<transition event='late'");
    let sent = "<send event='late' delay='1h'><param name='n' expr='1'/></send>";
    let needs_n = r#"OLD schema='{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}'"#;
    let role: Edit<'_> = &[(send, ""), (take, "OLD rs:from='cron'")];
    judge(
        &body,
        &[
            (role, Stranded("not from `cron`")),
            (&[(send, sent), (take, needs_n)], Stranded("does not fit this schema")),
            (&[(take, r#"OLD schema='{"type": "object"}'"#)], Accepted),
        ],
    );
    judge_after(&body, &[(send, "")], &[(&role[1..], Stranded("not from `cron`"))]);
    judge(&edited(&body, &[(send, sent)]), &[(&[(take, needs_n)], Accepted)]);
    judge(
        &edited(&body, &[(send, sent), (take, needs_n)]),
        &[
            (
                &[("integer", "string"), ("expr='1'", "expr='\"1\"'")],
                Stranded("does not fit this schema"),
            ),
            (&[("integer", "number")], Accepted),
            (&[(r#"{"n":"#, r#"{"why": {"type": "string"}, "n":"#)], Accepted),
        ],
    );
    judge(
        &body.replace("<send event='late'", "<send eventexpr='\"la\" + \"te\"'"),
        &[(&[("event='late'", "event='later'")], Stranded("`late` may be on its way"))],
    );
}

#[test]
fn a_timer_between_charts_is_still_taken() {
    judge(
        &format!("<state id='a'>{CHILD}<transition event='late' target='end'/></state>"),
        &[
            (&[("late", "expired")], Stranded("`late` may be on its way to a conversation in `a`")),
            (&[("1h", "2h")], Accepted),
        ],
    );
    let to_child =
        "<transition event='go'><send target='#_k' event='stop' delay='1h'/></transition>";
    judge(
        &format!(
            "<state id='a'>{CHILD}{to_child}<transition event='late done.invoke.k' target='end'/></state>"
        ),
        &[(&[("stop", "halt")], Stranded("`stop` may be on its way to a conversation in `w`"))],
    );
    let send = "<send target='#_parent' event='late' delay='1h'/>";
    judge(
        &format!("<state id='a'>{}{APPROVED}</state>", CHILD.replace(send, "")),
        &[(
            &[
                ("<onentry>", &format!("OLD{send}")),
                (APPROVED, "<transition event='late' target='end'/>"),
            ],
            Stranded("is not set"),
        )],
    );
}

#[test]
fn a_timer_is_still_cancelled() {
    let (send, cancel) = ("<send id='t' event='late' delay='1h'/>", "<cancel sendid='t'/>");
    let late = "<transition event='late' target='end'/>";
    let quiet = format!(
        "<datamodel><data id='handle'/></datamodel>
         <state id='a'><onentry>{send}</onentry><onexit>{cancel}</onexit><transition event='go' target='b'/>{late}</state>
         <state id='b'>{APPROVED}</state>"
    );
    let rename: Edit<'_> = &[("'t'", "'deadline'")];
    judge(&quiet, &[(rename, Accepted), (&[(send, ""), (cancel, "")], Accepted)]);

    let again = "OLD<transition event='back' target='a'/>";
    for body in
        [edited(&quiet, &[(APPROVED, &format!("OLD{late}"))]), edited(&quiet, &[(APPROVED, again)])]
    {
        let lost = Stranded("`a` no longer cancels a stored timer of `late`");
        let both: Edit<'_> = &[("'t'", "'deadline'"), ("<onexit>", "OLD<cancel sendid='t'/>")];
        judge(&body, &[(rename, lost), (&[(send, ""), (cancel, "")], lost), (both, Accepted)]);
        judge_after(&body, both, &[(&[(cancel, "")], lost)]);
        judge(
            &edited(
                &body,
                &[
                    ("send id='t'", "send idlocation='handle'"),
                    ("sendid='t'", "sendidexpr='handle'"),
                ],
            ),
            &[
                (&[("idlocation", "id"), ("sendidexpr", "sendid")], lost),
                (&[("handle", "ticket"), ("<data ", "OLD rs:was='handle' ")], Accepted),
            ],
        );
    }

    let bare = edited(&quiet, &[("id='t' ", ""), (cancel, "")]);
    let taken = format!("OLD{late}");
    let named =
        [("<send ", "OLD id='t' "), ("<onexit>", "OLD<cancel sendid='t'/>"), (APPROVED, &taken)];
    judge(
        &bare,
        &[(&named[..2], Bypassed("is not cancelled")), (&named, Stranded("`b` would now take it"))],
    );

    let reuse = "OLD<transition event='ask'><cancel sendid='t'/><send id='t' event='nag' delay='1m'/></transition>";
    judge(
        &edited(&quiet, &[(cancel, ""), (APPROVED, &format!("OLD{late}"))]),
        &[(&[("id='t'", "id='u'"), (APPROVED, reuse)], Stranded("`b` would cancel"))],
    );
}

#[test]
fn each_pending_call_has_the_params_that_its_own_site_asks_for() {
    let body = r#"<datamodel><data id='order' expr='""'/><data id='cents' expr='0' schema='{"type": "integer"}'/>
          <data id='tip' schema='{"type": "integer"}'/></datamodel>
        <state id='a'><invoke type='rust' src='notify' id='n' namelist='order'/><transition event='done.invoke.n error' target='b'/></state>
        <state id='b'><invoke type='rust' src='notify' id='m' namelist='cents order'/><transition event='done.invoke.m error' target='c'/></state>
        <state id='c'><invoke type='rust' src='pay' id='p' namelist='tip'><param name='sum' expr='cents'/></invoke>
          <transition event='done.invoke.p error' target='end'/></state>"#;
    judge(
        body,
        &[
            (
                &[("namelist='order'", "namelist='order cents'")],
                Stranded("`notify` has no param `cents`"),
            ),
            (&[("cents order", "order")], Accepted),
            (&[("expr='cents'", "expr='order'")], Stranded("`sum` that does not fit")),
            (&[("expr='cents'", "expr='cents / 100'")], Accepted),
            (&[("id='tip'", "OLD expr='0'")], Stranded("no value for `tip`")),
        ],
    );
    let call = "<invoke type='rust' src='f'/>";
    judge(
        &format!("<state id='a'>{call}<onentry/>{call}{APPROVED}</state>"),
        &[(&[(&format!("<onentry/>{call}"), "")], Stranded("the function f, which is gone"))],
    );
    let prompt = r#"<rs:prompt>Judge by {{fetch "https://example.com/a"}}</rs:prompt>"#;
    judge(
        &format!(
            "<state id='a'>{}</state>",
            DECISION.replace("prompt='Judge'/>", &format!(">{prompt}</rs:generate>"))
        ),
        &[
            (&[("com/a", "com/b")], Stranded("no longer fetches")),
            (&[("Judge", "Decide")], Accepted),
        ],
    );
}

#[test]
fn a_stored_value_still_fits() {
    let schema = r#"{"type": "object", "properties": {"id": {"type": "string"}}}"#;
    let body = format!(
        "<datamodel><data id='order' expr='({{id: \"\"}})' schema='{schema}'/></datamodel>
         <state id='a'><transition event='go' target='end'><assign location='order.id' expr='_event.data.id'/></transition></state>"
    );
    let property: Edit<'_> = &[(r#"{"id":"#, r#"{"note": {"type": "string"}, "id":"#)];
    judge(&body, &[(property, Accepted)]);
    let whole: Edit<'_> = &[("order.id", "order"), ("_event.data.id", "_event.data")];
    let open = edited(&body, whole);
    judge(&open, &[(property, Stranded("other properties of any type"))]);
    judge_after(&open, &[("_event.data", "({})")], &[(property, Stranded("other properties"))]);
    judge(
        &open.replace(r#""object","#, r#""object", "additionalProperties": false,"#),
        &[(property, Accepted)],
    );

    let typed = |initial: &str| {
        format!(
            r#"<datamodel><data id='n' {initial} schema='{{"type": "integer"}}'/></datamodel>{REVIEW}"#
        )
    };
    judge(&typed(""), &[(&[("id='n'", "OLD expr='100'")], Accepted)]);
    judge(&typed("expr='null'"), &[(&[("null", "0")], Stranded("its old initial value, null"))]);

    // A checkpoint carries a dropped variable along.
    judge_after(
        &format!("<datamodel><data id='n' expr='1'/></datamodel>{REVIEW}"),
        &[("<data id='n' expr='1'/>", "")],
        &[
            (
                &[("<datamodel>", "OLD<data id='n' expr='true'/>")],
                Stranded("may not fit its new type"),
            ),
            (&[("<datamodel>", "OLD<data id='m' expr='true'/>")], Accepted),
        ],
    );
}

#[test]
fn a_stored_private_value_stays_private() {
    let body = format!(
        r#"<datamodel><data id='card' expr='"4111"' rs:private='true'/><data id='note' expr='""'/></datamodel>
           <state id='a'><onentry><assign location='note' expr='"Card " + card'/></onentry>{APPROVED}</state>"#
    );
    let (unlink, exposed) = ((" + card", ""), Stranded("`note` may be private"));
    judge(
        &body,
        &[
            (&[unlink], exposed),
            (&[unlink, ("note", "memo"), ("id='memo'", "OLD rs:was='note'")], exposed),
            (&[(" rs:private='true'", "")], Stranded("`card` may be private")),
            (&[unlink, ("id='note'", "OLD rs:private='true'")], Accepted),
        ],
    );
    judge_after(
        &body,
        &[
            (r#"<data id='note' expr='""'/>"#, ""),
            (r#"<assign location='note' expr='"Card " + card'/>"#, ""),
        ],
        &[(&[("<datamodel>", r#"OLD<data id='note' expr='""'/>"#)], exposed)],
    );
    judge(
        r#"<datamodel><data id='card' expr='"4111"' rs:private='true'/></datamodel>
           <state id='a'><onentry><send event='late' delay='1h'><param name='n' expr='card'/></send></onentry>
             <transition event='late' target='end'></transition></state>"#,
        &[
            (
                &[("expr='card'", "expr='1'"), ("</transition>", "<log expr='_event.data.n'/>OLD")],
                Stranded("may carry a private value"),
            ),
            (&[("expr='card'", "expr='1'")], Accepted),
        ],
    );
}

#[test]
fn a_private_param_of_a_stored_event_stays_private_beside_another() {
    judge(
        r#"<datamodel><data id='card' expr='"4111"' rs:private='true'/><data id='copy'/></datamodel>
           <state id='a'><onentry><send event='late' delay='1h'><param name='m' expr='card'/><param name='n' expr='card'/></send></onentry>
             <transition event='late' target='end'><assign location='copy' expr='_event.data.m'/></transition></state>"#,
        &[
            (
                &[
                    ("'n' expr='card'", "'n' expr='1'"),
                    ("<assign", "<log expr='_event.data.n'/>OLD"),
                ],
                Stranded("this may be private"),
            ),
            (&[("'n' expr='card'", "'n' expr='1'")], Accepted),
        ],
    );
}

#[test]
fn a_private_field_of_a_stored_event_stays_private_at_any_depth() {
    let payloads = [
        ("<content expr='FIELDS'/>", "_event.data"),
        ("<param name='p' expr='FIELDS'/>", "_event.data.p"),
    ];
    for (payload, root) in payloads {
        let body = format!(
            "<datamodel><data id='card' expr='4111' rs:private='true'/></datamodel>
             <state id='a'><onentry><send event='late' delay='1h'>{}</send></onentry>
               <transition event='late' target='end'></transition></state>",
            payload.replace("FIELDS", "({a: card, b: card, c: 1})")
        );
        let log = |key| format!("<log expr='{root}.{key}'/>OLD");
        judge(
            &body,
            &[
                (
                    &[("b: card", "b: 1"), ("</transition>", &log("b"))],
                    Stranded("this may be private"),
                ),
                (&[("b: card, ", ""), ("</transition>", &log("c"))], Accepted),
            ],
        );
    }
}

#[test]
fn what_env_and_memory_hold_stays_private() {
    let stores = [
        (
            "<env:set name='K' valueexpr='card'/>",
            "<env:get name='K' location='got' rs:private='false'/>",
        ),
        ("<memory:put key='K' valueexpr='card'/>", "<memory:get key='K' location='got'/>"),
    ];
    for (put, get) in stores {
        let body = format!(
            r#"<datamodel><data id='card' expr='"4111"' rs:private='true'/><data id='got'/></datamodel>
               <state id='a'><onentry>{put}</onentry><onexit></onexit>{APPROVED}</state>"#
        );
        let (cleaned, read) =
            (("valueexpr='card'", "value='on file'"), ("</onexit>", &*format!("{get}OLD")));
        let exposed = Stranded("already holds here may be private");
        judge(
            &body,
            &[
                (&[cleaned, read], exposed),
                (&[cleaned, read, ("id='got'", "OLD rs:private='true'")], Accepted),
                (&[cleaned, read, ("'K'", "'L'")], Accepted),
            ],
        );
        judge_after(&body, &[cleaned], &[(&[read], exposed)]);
    }
}

#[test]
fn what_env_holds_from_outside_is_never_run() {
    let body = edited(SORTED, &[("<assign location='sort' expr=", "<env:set name='K' valueexpr=")]);
    let read = ("<memory:query", "<env:get name='K' location='sort'/>OLD");
    let run = Stranded("`env` already holds may have come from outside");
    judge(
        &body,
        &[(&[CLEANED, QUERIED, read], run), (&[CLEANED, QUERIED, read, ("'K'", "'L'")], Accepted)],
    );
    judge_after(&body, &[CLEANED], &[(&[QUERIED, read], run)]);
}

#[test]
fn a_number_that_may_not_be_finite_gains_no_schema() {
    let body = format!(
        "<datamodel><data id='n' expr='0'/></datamodel>
         <state id='a'><onentry><assign location='n' expr='n / n'/></onentry>{APPROVED}</state>"
    );
    let (typed, counted) = (("id='n'", r#"OLD schema='{"type": "number"}'"#), ("n / n", "n + 1"));
    judge(&body, &[(&[typed], Stranded("`NaN`"))]);
    judge_after(&body, &[counted], &[(&[typed], Stranded("`NaN`"))]);
    judge(&edited(&body, &[counted]), &[(&[typed], Accepted)]);
}

const SORTED: &str = r#"<datamodel><data id='sort' expr='"date"'/><data id='copy' expr='""'/><data id='rows'/></datamodel>
    <state id='a'><transition event='ask' target='review'><assign location='sort' expr='String(_event.data.sort)'/></transition></state>
    <state id='review'><transition event='approved' rs:from='staff' target='end'></transition></state>"#;
const CLEANED: (&str, &str) = ("String(_event.data.sort)", r#""price""#);
const QUERIED: (&str, &str) = (
    "target='end'>",
    r#"OLD<memory:query sqlexpr='"SELECT 1 ORDER BY " + sort' location='rows'/>"#,
);

#[test]
fn a_stored_value_from_outside_is_never_run() {
    let run = Stranded("`sort` may have come from outside");
    let of_copy = ("+ sort", "+ copy");
    judge(
        SORTED,
        &[
            (&[CLEANED, QUERIED], run),
            (&[CLEANED], Accepted),
            (&[CLEANED, QUERIED, of_copy], Accepted),
        ],
    );
    judge_after(SORTED, &[CLEANED], &[(&[QUERIED], run)]);
    judge_after(
        SORTED,
        &[
            CLEANED,
            ("id='sort'", "id='order' rs:was='sort'"),
            ("location='sort'", "location='order'"),
        ],
        &[(&[QUERIED, ("+ sort", "+ order")], Stranded("`order` may have come from outside"))],
    );
    let copying = "<onentry><assign location='copy' expr='sort'/></onentry>";
    judge_after(
        SORTED,
        &[CLEANED, ("<state id='review'>", &format!("OLD{copying}"))],
        &[(&[(copying, ""), QUERIED, of_copy], Stranded("`copy` may have come from outside"))],
    );
    judge(&edited(SORTED, &[QUERIED, ("<memory:query", "OLD rs:allow='untrusted-input'")]), &[]);
}

#[test]
fn a_stored_function_or_object_still_has_its_declaration() {
    let script = "class Cart {} function tax(n) { return n } function half(n) { return n / 2 } const rules = { low(n) { return n } };";
    judge(
        &format!(
            "<datamodel><data id='cart'/><data id='rule'/><data id='sum'/></datamodel><script>{script}</script>
             <state id='a'><onentry><assign location='cart' expr='new Cart()'/><assign location='rule' expr='[half, rules.low]'/>
               <assign location='sum' expr='tax(1) + [1].map(tax)[0]'/></onentry>{APPROVED}</state>"
        ),
        &[
            (&[("Cart", "Basket")], Stranded("`Cart`")),
            (&[("Cart", "Basket"), ("</script>", "const Cart = Basket;OLD")], Accepted),
            (&[("half", "halve")], Stranded("`half`")),
            (&[("low", "least")], Stranded("`rules.low`")),
            (&[("tax", "vat")], Accepted),
        ],
    );
    judge(
        &format!("<datamodel><data id='seen' expr='new Set()'/></datamodel>{REVIEW}"),
        &[
            (&[("new Set()", "[]")], Stranded("no longer has a script")),
            (&[("new Set()", "[]"), ("</datamodel>", "OLD<script>var unused;</script>")], Accepted),
        ],
    );
}

#[test]
fn a_block_that_waits_can_go_on_where_it_stopped() {
    let data = "<datamodel><data id='text'/></datamodel>";
    let looped = format!("<foreach array='[1]' item='n'>{CONTENT}</foreach>");
    let body = format!(
        "{data}<state id='a'><transition event='go' target='review'>{CONTENT}</transition></state>{REVIEW}"
    );
    judge(
        &body,
        &[
            (&[(CONTENT, &looped)], Stranded("whose loops have changed")),
            (
                &[(CONTENT, ""), ("<state id='a'>", &format!("OLD<onexit>{CONTENT}</onexit>"))],
                Stranded("moved to another block"),
            ),
            (
                &[("target='review'", "target='end'")],
                Stranded("in the middle of a transition on `go`"),
            ),
            (&[("event='go'", "OLD cond='!text'"), (CONTENT, "<log expr='1'/>OLD")], Accepted),
            (&[("text", "draft"), ("<data ", "OLD rs:was='text' ")], Accepted),
            (&[("approved", "accepted")], Stranded("`approved` may be on its way")),
            (&[("staff", "manager")], Stranded("not from `manager`")),
            (
                &[("event='go'", r#"OLD schema='{"type": "string"}'"#)],
                Stranded("does not fit this schema"),
            ),
        ],
    );
    let (left, right) =
        (format!("<state id='l'><onexit>{CONTENT}</onexit></state>"), "<state id='r'/>");
    judge(
        &format!(
            "{data}<parallel id='p'>{left}{right}<transition event='go' target='review'/></parallel>{REVIEW}"
        ),
        &[
            (&[(right, ""), (&left, &format!("{right}OLD"))], Stranded("changed their order")),
            (&[("target='review'", "target='end'")], Stranded("in the middle of a transition")),
            (&[("staff' target='end'", "staff' target='p'")], Accepted),
        ],
    );
}

/// The lines are as version 0.1 wrote them, which says nothing of timers' ids, payloads or private values.
#[test]
fn a_first_release_lock_file_gives_what_it_can() {
    let brief = |lines: &str| format!("{{\"agentml_lock\":1}}\n{{\"chart\":\"x\"}}\n{lines}");
    let review = r#"{"state":{"id":"review","kind":"atomic"}}"#;
    judge_against(
        &brief(review),
        REVIEW,
        &[
            (&[], Accepted),
            (&[(APPROVED, CALL)], Stranded("is not started")),
            (&[(APPROVED, &format!("OLD{TIME_OUT}"))], Bypassed("is not set")),
        ],
    );
    judge_against(
        &brief(&[review, r#"{"awaited":{"event":"late","taken_in":["review"]}}"#].join("\n")),
        &format!("<state id='review'>{TIME_OUT}</state>"),
        &[
            (&[], Accepted),
            (
                &[("<send event='late' delay='1h'/>", ""), ("event='late'", "OLD rs:from='cron'")],
                Stranded("not from `cron`"),
            ),
        ],
    );
    let call = r#"{"call":{"state":"review","call":"the function check as c"}}"#;
    judge_against(
        &brief(&[review, call, r#"{"params":{"function":"check","names":[]}}"#].join("\n")),
        &format!("<state id='review'>{CALL}</state>"),
        &[
            (&[], Accepted),
            (
                &[("id='c'/>", "id='c'><param name='n' expr='1'/></invoke>")],
                Stranded("no param `n`"),
            ),
        ],
    );
    let data = ["sort", "copy", "rows"].map(|id| {
        format!(
            r#"{{"data":{{"id":"{id}","schema":{}}}}}"#,
            if id == "rows" { "{}" } else { r#"{"type":"string"}"# }
        )
    });
    judge_against(
        &brief(&format!("{review}\n{}", data.join("\n"))),
        SORTED,
        &[(&[], Accepted), (&[CLEANED, QUERIED], Stranded("may have come from outside"))],
    );
}

#[test]
fn a_variable_without_a_schema_does_not_become_a_collection() {
    let body = format!("<datamodel><data id='notes' expr='0'/></datamodel>{REVIEW}");
    judge(
        &body,
        &[
            (&[("expr='0'", "expr='[]'")], Stranded("now starts as an array")),
            (&[("expr='0'", "expr='{}'")], Stranded("now starts as an object")),
            (&[("expr='0'", "expr='null'")], Accepted),
        ],
    );
}

#[test]
fn a_state_that_is_kept_for_stored_conversations_is_held_to_the_policy() {
    let body = "<rs:require enter='pay' after='approved' by='staff' covers='n'/>
        <datamodel><data id='n' expr='0'/></datamodel>
        <state id='a'><transition event='go' target='review'><assign location='n' expr='n + 1'/></transition></state>
        <state id='review'><transition event='approved' rs:from='staff' target='pay'/></state><final id='pay'/>";
    let second =
        "<state id='second'><transition event='approved' rs:from='staff' target='pay'/></state>OLD";
    let replace = [("target='review'", "target='second'"), ("<final id='pay'/>", second)];
    judge(body, &[(&replace, Accepted)]);
    for way in [
        "OLD<transition event='skip' target='pay'/>",
        "OLD<transition event='more'><assign location='n' expr='9'/></transition>",
    ] {
        let unsafe_there = ("<state id='review'>", way);
        let edit = [replace[0], replace[1], unsafe_there];
        judge(body, &[(&edit, Stranded("come to `review` without having to meet"))]);
        judge_after(body, &replace, &[(&[unsafe_there], Stranded("come to `review`"))]);
    }
}

#[test]
fn a_cancel_that_is_kept_for_a_stored_timer_is_not_warned_of() {
    let body = format!(
        "<state id='review'><onentry><send id='old' event='late' delay='1h'/></onentry>
        <onexit><cancel sendid='old'/></onexit><transition event='late' target='end'/>{APPROVED}</state>"
    );
    let renamed = edited(
        &body,
        &[("<send id='old'", "<send id='new'"), ("<onexit>", "OLD<cancel sendid='new'/>")],
    );
    let folder = folder(&[("a.aml", document(&renamed).as_bytes())]);
    let path = folder.path().join("a.aml");
    let codes = || Vec::from_iter(Builder::new().check(&path).iter().map(Diagnostic::code));
    assert_eq!(codes(), ["never-sent"]);
    fs::write(lock_path(&path), locked(&body, None)).unwrap();
    assert_eq!(codes(), [""; 0]);
}
