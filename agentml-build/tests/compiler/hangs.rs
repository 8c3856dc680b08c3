//! The warnings about conversations that hang. Each fault is shown with the edit that mends it.

use agentml_build::Diagnostic;

use crate::codes::render;
use crate::expand;

const CODES: [&str; 9] = [
    "never-sent",
    "never-taken",
    "silent-hang",
    "stale-timer",
    "lookalike-role",
    "preempted-invoke",
    "preempted-decision",
    "dead-end",
    "eventless-cycle",
];

const CALL: &str = r#"<invoke type="rust" src="find" id="find"/>"#;
const ASK: &str = r#"<onentry><rs:generate prompt="Choose"/></onentry>"#;
const DONE: &str = r#"<transition event="done.invoke.find" target="end"/>"#;
const FAILED: &str = r#"<transition event="error" target="end"/>"#;
const REPLY: &str = r#"<transition event="reply" target="end"/>"#;

/// The warnings of this kind for a chart that has `states`, and the final state `end`.
#[track_caller]
fn warnings(states: &str) -> Vec<Diagnostic> {
    let document = format!(
        r#"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust"
                    xmlns:stdin="github.com/agentflare-ai/agentml-go/stdin"
                    xmlns:mcp="github.com/agentflare-ai/agentml-go/mcp">
        <datamodel><data id="n" expr="0"/><data id="limit" expr="3"/><data id="text" expr="''"/></datamodel>
        {states}<final id="end"/></agentml>"#
    );
    let mut warnings = expand(&document).unwrap_or_else(|error| panic!("{error}")).warnings;
    warnings.retain(|warning| CODES.contains(&warning.code()));
    warnings
}

#[track_caller]
fn is_quiet(states: &str) {
    let found = warnings(states);
    assert!(found.is_empty(), "{states}\n{}", render(&found));
}

/// `states` has one warning, which shows `expected`, and none once `from` is replaced by `to`.
#[track_caller]
fn is_mended(states: &str, expected: &[&str], (from, to): (&str, &str)) {
    let found = warnings(states);
    let shown = found.iter().map(|found| {
        format!("{}: {} {}", found.code(), found.message(), found.help().unwrap_or_default())
    });
    let shown: String = shown.collect();
    assert!(
        found.len() == 1 && expected.iter().all(|part| shown.contains(part)),
        "{states}\n{}",
        render(&found)
    );
    is_quiet(&states.replacen(from, to, 1));
}

fn state(content: &str) -> String {
    format!(r#"<state id="a">{content}</state>"#)
}

/// A state that invokes a chart with these states and the final state `last`.
fn parent(child: &str, content: &str) -> String {
    state(&format!(
        r#"<invoke id="child"><content><scxml>{child}<final id="last"/></scxml></content></invoke>
        <transition event="done.invoke.child" target="end"/>{content}"#
    ))
}

/// As [`is_mended`], by adding `content` to the first state that ends.
#[track_caller]
fn needs(states: &str, expected: &[&str], content: &str) {
    is_mended(states, expected, ("</state>", &format!("{content}</state>")));
}

#[test]
fn a_call_needs_a_way_on_from_its_result_and_from_its_failure() {
    needs(&state(&format!("{CALL}{FAILED}")), &["silent-hang", "`done.invoke.find`"], DONE);
    let unheard = state(&format!("{CALL}{DONE}"));
    for event in [
        "error",
        "error.invoke",
        "error.invoke.find",
        "error.platform.find",
        "error.execution.find",
        "*",
        "cancel",
    ] {
        let transition = format!(r#"<transition event="{event}" target="end"/>"#);
        needs(&unheard, &["silent-hang", "if `find` fails", "`error.invoke.find`"], &transition);
    }
    let wrong_error = format!(r#"{CALL}{DONE}<transition event="error.execution" target="end"/>"#);
    is_mended(&state(&wrong_error), &["if `find` fails"], ("error.execution", "error.invoke.find"));
    let logged = format!(r#"{CALL}{DONE}<transition event="error"><log expr="1"/></transition>"#);
    is_mended(&state(&logged), &["a `target`"], (r#""error""#, r#""error" target="end""#));
    let unnamed =
        r#"<invoke type="rust" src="find"/><transition event="done.invoke" target="end"/>"#;
    needs(
        &state(unnamed),
        &["`error.invoke.a`"],
        r#"<transition event="error.invoke.a" target="end"/>"#,
    );
}

#[test]
fn a_handler_that_only_logs_hides_the_one_above_it() {
    let logs = r#"<transition event="error"><log expr="1"/></transition>"#;
    let states =
        format!(r#"<state id="outer">{FAILED}{}</state>"#, state(&format!("{CALL}{DONE}{logs}")));
    is_mended(&states, &["if `find` fails"], (logs, ""));
}

#[test]
fn a_timer_or_input_is_a_way_on() {
    let timer = r#"<onentry><send event="late" delay="1m"/></onentry><transition event="late" target="end"/>"#;
    is_quiet(&state(&format!("{CALL}{DONE}{timer}")));
    is_quiet(&state(&format!("{ASK}{REPLY}{timer}")));
    is_quiet(&state(&format!(
        r#"{CALL}<transition event="approved" rs:from="staff" target="end"/>"#
    )));
    let cancel = r#"<transition event="cancel" target="end"/>"#;
    is_quiet(&format!(r#"<state id="outer">{cancel}{}</state>"#, state(&format!("{ASK}{REPLY}"))));
}

#[test]
fn the_host_may_send_what_the_chart_sends_itself_elsewhere() {
    let close = r#"<transition event="close" target="end"/>"#;
    let idle = format!(
        r#"<state id="idle"><onentry><send id="t" event="close" delay="1h"/></onentry>
        <onexit><cancel sendid="t"/></onexit><transition event="go" target="a"/>{close}</state>"#
    );
    is_quiet(&(idle + &state(&format!("{CALL}{DONE}{close}"))));
}

#[test]
fn two_calls_do_not_cover_for_each_other() {
    let other = r#"<invoke type="rust" src="pay" id="pay"/><transition event="done.invoke.pay" target="end"/>"#;
    assert_eq!(warnings(&state(&format!("{CALL}{DONE}{other}"))).len(), 2);
    is_quiet(&state(&format!(
        r#"{CALL}{other}<transition event="error.invoke.pay" target="end"/>"#
    )));
}

#[test]
fn one_regions_failure_holds_up_a_join() {
    let states = r#"<parallel id="both">
        <state id="left"><state id="finding"><invoke type="rust" src="find" id="find"/>
          <transition event="done.invoke.find" target="found"/></state><final id="found"/></state>
        <state id="right"><state id="paying"><invoke type="rust" src="pay" id="pay"/>
          <transition event="done.invoke.pay error" target="paid"/></state><final id="paid"/></state>
        <transition event="done.state.both" target="end"/></parallel>"#;
    needs(states, &["if `find` fails", "`finding`"], FAILED);
    is_quiet(&states.replace("</parallel>", &format!("{FAILED}</parallel>")));
}

#[test]
fn a_decision_needs_a_way_on_from_both_kinds_of_failure() {
    let unheard = state(&format!("{ASK}{REPLY}"));
    needs(&unheard, &["silent-hang", "if the model fails", "`error`"], FAILED);
    needs(&unheard, &["`error`"], r#"<transition event="action.error" target="end"/>"#);
    let half = state(&format!(r#"{ASK}{REPLY}<transition event="error.execution" target="end"/>"#));
    needs(
        &half,
        &["`error.communication`"],
        r#"<transition event="error.communication" target="end"/>"#,
    );
    let retries = r#"<transition event="error" cond="n &lt; 3" target="a"><assign location="n" expr="n + 1"/></transition>"#;
    needs(&state(&format!("{ASK}{REPLY}{retries}")), &["`n` is 3"], FAILED);
}

#[test]
fn an_answer_that_stays_in_its_state_is_the_last() {
    let note = r#"<transition event="note"><assign location="n" expr="1"/></transition>"#;
    let states = state(&format!("{ASK}{REPLY}{FAILED}{note}"));
    is_mended(
        &states,
        &["silent-hang", "after `note`", r#"target="a""#],
        (r#""note""#, r#""note" target="a""#),
    );
    needs(&states, &["after `note`"], r#"<transition cond="n > 0" target="end"/>"#);
    let inner = format!(
        r#"{ASK}{FAILED}<state id="one"><transition event="note" target="two"/></state><state id="two">{REPLY}</state>"#
    );
    is_mended(&state(&inner), &["after `note`", "`two`"], (r#"target="two""#, r#"target="a""#));
}

#[test]
fn a_decision_that_is_skipped_gives_no_answer() {
    let asks = r#"<onentry><if cond="n > 0"><rs:generate prompt="Choose"/></if></onentry>"#;
    let states = state(&format!("{asks}{REPLY}{FAILED}"));
    needs(
        &states,
        &["silent-hang", "skips this decision"],
        r#"<transition cond="n &lt;= 0" target="end"/>"#,
    );
    is_quiet(&states.replace("</if>", r#"<else/><rs:generate prompt="Pick"/></if>"#));
}

#[test]
fn a_childs_event_arrives_in_the_state_that_invoked_it() {
    let child = r##"<state id="w"><transition target="last"><send target="#_parent" event="news"/></transition></state>"##;
    let news = r#"<transition event="news" target="end"/>"#;
    let states = parent(child, r#"<transition event="go" target="b"/>"#)
        + &format!(r#"<state id="b">{news}</state>"#);
    is_mended(
        &states,
        &["never-taken", "arrives in `a`"],
        ("</invoke>", &format!("</invoke>{news}")),
    );
}

#[test]
fn a_loop_of_eventless_transitions_must_change_its_guard() {
    let states = r#"<state id="a"><transition cond="n &lt; 3" target="b"/><transition target="end"/></state>
        <state id="b"><onexit/><transition target="a"/></state>"#;
    let counts = r#"<onexit><assign location="n" expr="n + 1"/></onexit>"#;
    is_mended(states, &["eventless-cycle", "`a`, `b`"], ("<onexit/>", counts));
}

#[test]
fn a_region_that_only_serves_must_not_outlast_the_others() {
    let states = r#"<parallel id="all"><state id="audit"><transition event="*"><log expr="1"/></transition></state>
        <state id="work"><state id="a"><transition event="x" target="over"/></state><final id="over"/></state></parallel>"#;
    let ends = r#"<transition event="done.state.work" target="end"/></parallel>"#;
    is_mended(states, &["dead-end", "`audit`"], ("</parallel>", ends));
}

#[test]
fn a_failure_skips_the_raise_after_it() {
    let writes = r#"<onentry><rs:generate prompt="Write" location="text"/><raise event="written"/></onentry>
        <transition event="written" target="end"/>"#;
    needs(&state(writes), &["silent-hang", "cuts its block short"], FAILED);
    is_quiet(&state(&writes.replace("<raise", "</onentry><onentry><raise")));
}

/// A call whose result, with the fields below, is taken under each of `guards`.
fn guarded(guards: &[&str]) -> String {
    let schema = r#"{"type": "object", "required": ["ok", "count", "price", "kind", "name", "items", "stars"], "properties": {
        "ok": {"type": "boolean"}, "count": {"type": "integer"}, "price": {"type": "number"},
        "kind": {"enum": ["a", "b", "c"]}, "name": {"type": "string"}, "items": {"type": "array"},
        "stars": {"type": "integer", "minimum": 1, "maximum": 2}, "extra": {"type": "integer"}}}"#;
    let transitions = guards.iter().map(|guard| {
        let guard = guard.replace('$', "_event.data.").replace('<', "&lt;");
        format!(r#"<transition event="done.invoke.find" cond="{guard}" target="end" schema='{schema}'/>"#)
    });
    state(&format!("{CALL}{FAILED}{}", transitions.collect::<String>()))
}

#[test]
fn guards_that_leave_a_result_out_are_shown_the_case() {
    let gaps: [(&[&str], &str); 11] = [
        (&["$ok"], "`_event.data.ok` is false"),
        (&["$count < 100", "$count > 100"], "`_event.data.count` is 100"),
        (&["$price <= 1", "$price >= 2"], "`_event.data.price` is 1.5"),
        (&["$count >= 0"], "`_event.data.count` is -1"),
        (&["$kind === 'a'", "$kind === 'b'"], r#"`_event.data.kind` is "c""#),
        (&["$name === 'a'", "$name === 'b'"], "`_event.data.name` is anything else"),
        (&["$count < limit", "limit < $count"], "`_event.data.count` equals `limit`"),
        (&["$ok && $count > 5", "!$ok"], "`_event.data.ok` is true and `_event.data.count` is 0"),
        (&["$items.length > 0"], "`_event.data.items.length` is 0"),
        (&["$extra < 5", "$extra >= 5"], "`_event.data.extra` is missing"),
        (&["$items.some(item => item > 1)"], "every guard is false"),
    ];
    for (guards, case) in gaps {
        needs(&guarded(guards), &["silent-hang", case], DONE);
    }
}

#[test]
fn guards_that_cover_every_result_or_may_do_so_are_quiet() {
    let covers: [&[&str]; 15] = [
        &["$ok", "!$ok"],
        &["$ok === true", "$ok === false"],
        &["$count < 100", "$count >= 100"],
        &["$count <= 1", "2 <= $count"],
        &["$count > 0", "$count === 0"],
        &["$count <= limit", "limit < $count"],
        &["$name === text", "$name !== text"],
        &["$kind === 'a' || $kind === 'b'", "$kind == 'c'"],
        &["$stars === 1", "$stars === 2"],
        &["$ok && $count > 5", "!$ok || $count <= 5"],
        &["$items.length", "$items.length === 0"],
        &["$extra === undefined", "$extra < 5", "$extra >= 5"],
        &["$count % 2 === 0", "$count % 2 === 1"],
        &["$name === ''", "$name.length > 0"],
        &["$items.some(item => item > 1)", "$items.every(item => item <= 1)"],
    ];
    for guards in covers {
        is_quiet(&guarded(guards));
    }
}

#[test]
fn only_a_states_own_way_on_makes_up_for_a_gap() {
    let cancel = r#"<transition event="cancel" target="end"/>"#;
    let states = format!(r#"<state id="outer">{cancel}{}</state>"#, guarded(&["$ok"]));
    needs(
        &states,
        &["`_event.data.ok` is false"],
        r#"<transition event="approved" target="end"/>"#,
    );
}

#[test]
fn a_state_that_only_routes_covers_every_case() {
    let states = r#"<state id="wait"><transition event="request" target="route">
          <assign location="n" expr="_event.data.cents"/></transition></state>
        <state id="route"><transition cond="n &lt; 100" target="end"/><transition cond="n > 100" target="wait"/></state>"#;
    is_mended(states, &["silent-hang", "`n` is 100", "`route`"], ("n > 100", "n >= 100"));
    is_quiet(&states.replace(r#""request""#, r#""request" cond="n !== 100""#));
}

#[test]
fn a_nested_final_state_needs_its_done_event_taken() {
    let states = r#"<state id="work"><final id="over"/></state>"#;
    needs(
        states,
        &["silent-hang", "`done.state.work`"],
        r#"<transition event="done.state.work" target="end"/>"#,
    );
    let both = r#"<parallel id="both"><state id="l"><final id="lf"/></state><state id="r"><final id="rf"/></state></parallel>"#;
    let join = r#"<transition event="done.state.both" target="end"/></parallel>"#;
    is_mended(both, &["`done.state.both`"], ("</parallel>", join));
}

#[test]
fn a_result_comes_only_in_the_state_that_invokes() {
    let states = format!(
        r#"<state id="a">{CALL}<transition event="done.invoke.find error" target="b"/></state>
        <state id="b"><invoke type="rust" src="pay" id="pay"/>{DONE}{FAILED}</state>"#
    );
    let mended = DONE.replace("find", "pay");
    is_mended(&states, &["never-sent", "only runs in `a`", "`done.invoke.pay`"], (DONE, &mended));
    let misspelt =
        state(&format!(r#"{CALL}{DONE}<transition event="error.platform.fnd" target="end"/>"#));
    is_mended(&misspelt, &["never-sent", "did you mean `find`"], ("fnd", "find"));
}

#[test]
fn a_state_is_done_only_if_it_reaches_a_final_state() {
    let states = r#"<state id="work"><transition event="done.state.work" target="end"/>
        <state id="busy"><transition event="go" target="over"/></state><final id="over"/></state>"#;
    is_mended(
        &states.replace("state.work", "state.wrok"),
        &["never-sent", "did you mean `work`"],
        ("wrok", "work"),
    );
    is_mended(
        &states.replace("state.work", "state.over"),
        &["`done.state.work`"],
        ("state.over", "state.work"),
    );
    is_mended(
        &states.replace("<final", "<state"),
        &["`work` reaches no <final>"],
        (r#"<state id="over""#, r#"<final id="over""#),
    );
    let endless = r#"<parallel id="both"><transition event="done.state.both" target="end"/>
        <state id="l"><final id="lf"/></state><state id="log"/></parallel>"#;
    is_mended(
        endless,
        &["`log` reaches no <final>"],
        (r#""log"/>"#, r#""log"><final id="rf"/></state>"#),
    );
}

#[test]
fn an_event_may_be_queued_behind_one_that_leaves_its_state() {
    is_quiet(
        r#"<state id="work"><transition event="error" target="next"/>
          <final id="over"><donedata><param name="size" expr="text.length"/></donedata></final>
          <transition event="done.state.work" target="end"/></state>
        <state id="next"><transition event="done.state.work" target="end"/></state>"#,
    );
    let child = r##"<state id="w"><transition target="last"><send target="#_parent" event="news"/></transition></state>"##;
    let next = r#"<state id="next"><transition event="done.invoke.child" target="end"/></state>"#;
    is_quiet(&(parent(child, r#"<transition event="news" target="next"/>"#) + next));
}

#[test]
fn the_machine_sends_only_its_own_events() {
    let states = state(&format!(
        r#"{ASK}{REPLY}<transition event="error.execution error.comunication" target="end"/>"#
    ));
    is_mended(&states, &["never-sent", "did you mean `error.communication`"], ("comu", "commu"));
    is_quiet(&state(
        r#"<onentry><raise event="error.mine"/></onentry><transition event="error.mine" target="end"/>"#,
    ));
}

#[test]
fn the_models_event_needs_a_decision() {
    let reply = r#"<transition event="reply" rs:from="model" target="end"/>"#;
    needs(&state(&format!("{reply}{FAILED}")), &["never-sent", "no decision", "`a`"], ASK);
    is_quiet(&format!(r#"<state id="outer">{reply}{}</state>"#, state(&format!("{ASK}{FAILED}"))));
}

#[test]
fn a_child_hears_only_what_is_sent_or_forwarded() {
    let forward = (r#"id="child""#, r#"id="child" autoforward="true""#);
    let approval =
        r#"<state id="w"><transition event="approved" rs:from="staff" target="last"/></state>"#;
    is_mended(&parent(approval, ""), &["never-sent", "`staff`", "autoforward"], forward);
    let other_role = parent(approval, r#"<transition event="approved" rs:from="boss"/>"#)
        .replace(forward.0, forward.1);
    is_mended(&other_role, &["never-sent", "`boss`"], ("boss", "staff"));

    let waits = r#"<state id="w"><transition event="go" target="last"/></state>"#;
    is_mended(&parent(waits, ""), &["never-sent", "`go`"], forward);
    is_quiet(&parent(
        waits,
        r##"<transition event="start"><send target="#_child" event="go.now"/></transition>"##,
    ));
    is_quiet(&parent(
        waits,
        r##"<transition event="start"><send target="#_child" eventexpr="text"/></transition>"##,
    ));

    let middle = format!(
        r#"<state id="m"><invoke id="inner" autoforward="true"><content><scxml>{approval}<final id="last"/></scxml></content></invoke>
        <transition event="done.invoke.inner" target="last"/></state>"#
    );
    is_mended(&parent(&middle, ""), &["never-sent", "`staff`"], forward);
}

#[test]
fn a_child_that_never_ends_has_no_result() {
    let child = r#"<state id="w" rs:allow="dead-end"></state>"#;
    needs(
        &parent(child, ""),
        &["never-sent", "no top-level <final>"],
        r#"<transition target="last"/>"#,
    );
}

#[test]
fn a_parent_can_take_its_childs_failure() {
    let child = format!(
        r#"<state id="w">{CALL}<transition event="done.invoke.find" target="last"/></state>"#
    );
    let taken = r#"<transition event="error.invoke.child" target="end"/>"#;
    is_mended(
        &parent(&child, ""),
        &["if `find` fails"],
        ("</invoke>", &format!("</invoke>{taken}")),
    );
    is_quiet(&parent(&child, r#"<transition event="cancel" target="end"/>"#));
}

#[test]
fn what_is_sent_must_be_taken() {
    let timer = r#"<onentry><send event="expird" delay="1h"/></onentry><transition event="expired" target="end"/>"#;
    let mend = ("expird", "expired");
    is_mended(&state(timer), &["never-taken", "did you mean `expired`"], mend);
    is_mended(
        &state(&format!(r#"{timer}<transition event="*"><log expr="1"/></transition>"#)),
        &["never-taken"],
        mend,
    );
    is_quiet(&state(&format!(r#"{timer}<transition event="*" target="end"/>"#)));
    is_quiet(&state(&timer.replace("expird", "expired.soon")));

    let child = r##"<state id="w"><transition target="last"><send target="#_parent" event="progres"/></transition></state>"##;
    let states = parent(child, r#"<transition event="progress"/>"#);
    is_mended(
        &states,
        &["never-taken", "of the parent", "did you mean `progress`"],
        ("progres\"", "progress\""),
    );
    is_quiet(
        &states.replace(
            "</invoke>",
            r#"<finalize><assign location="n" expr="1"/></finalize></invoke>"#,
        ),
    );
}

#[test]
fn what_is_sent_must_be_taken_where_it_arrives() {
    let later = r#"<transition event="go" target="b"/></state><state id="b"><transition event="late" target="end"/>"#;
    let taken = r#"<transition event="late" target="end"/>"#;
    let raise = r#"<onentry><raise event="late"/></onentry>"#;
    needs(&state(&format!("{raise}{later}")), &["never-taken", "arrives in `a`"], taken);
    is_quiet(&state(&format!(r#"{raise}<transition target="b"/>{later}"#)));
    let timer = r#"<onentry><send id="t" event="late" delay="1h"/></onentry>"#;
    is_quiet(&state(&format!("{timer}{later}")));
    let cancelled = state(&format!(r#"{timer}<onexit><cancel sendid="t"/></onexit>{later}"#));
    needs(&cancelled, &["never-taken", "cancels it"], taken);
}

#[test]
fn a_child_has_not_started_when_its_state_is_entered() {
    let waits = r#"<state id="w"><transition event="go" target="last"/></state>"#;
    let send = r##"<send target="#_child" event="go"/>"##;
    let (early, later) = (
        format!("<onentry>{send}</onentry>"),
        format!(r#"<transition event="start">{send}</transition>"#),
    );
    is_mended(&parent(waits, &early), &["never-taken", "not running"], (&early, &later));
    let delayed = parent(waits, &early).replace("<send", r#"<send delay="1s""#);
    let delay = |content: &str| content.replace("<send", r#"<send delay="1s""#);
    is_mended(
        &delayed,
        &["never-taken", "`delay` does not help"],
        (&delay(&early), &delay(&later)),
    );
}

#[test]
fn an_extension_has_no_role_and_its_servers_must_be_connected() {
    let reads = state(
        r#"<stdin:read event="said"/><transition event="said" rs:from="user" target="end"/>"#,
    );
    is_mended(&reads, &["never-taken", "no role"], (r#"rs:from="user""#, ""));
    let unheard =
        state(r#"<stdin:read event="user.sad"/><transition event="user.said" target="end"/>"#);
    is_mended(&unheard, &["never-taken", "did you mean `user.said`"], ("sad", "said"));
    let calls = state(
        r#"<onentry><mcp:connect serverid="files" command="x"/><mcp:call serverid="fils" name="read" location="text"/></onentry>
        <transition target="end"/>"#,
    );
    is_mended(&calls, &["never-sent", "did you mean `files`"], ("fils", "files"));
    is_quiet(&calls.replace(r#"serverid="files""#, r#"serveridexpr="'fil' + 's'""#));
}

#[test]
fn a_timer_must_not_outlive_its_wait() {
    let states = r#"<state id="review"><onentry><send id="t" event="expired" delay="72h"/></onentry>
          <transition event="approved" target="idle"/><transition event="expired" target="end"/></state>
        <state id="idle"><transition event="request" target="review"/></state>"#;
    let cancel = r#"<cancel sendid="t"/>"#;
    needs(
        states,
        &["stale-timer", cancel, "<onexit> of `review`"],
        &format!("<onexit>{cancel}</onexit>"),
    );
    is_quiet(&states.replace("<send", &format!("{cancel}<send")));
    is_quiet(&states.replace(
        r#"<state id="idle">"#,
        &format!(r#"<state id="idle"><onentry>{cancel}</onentry>"#),
    ));
    is_quiet(&states.replace(r#"target="review""#, r#"target="end""#));
    is_quiet(
        &states.replace(r#""expired" target"#, r#""expired" cond="_event.data === n" target"#),
    );
    is_quiet(
        &states
            .replace(r#""approved" target="idle""#, r#""approved" target="end""#)
            .replace(r#""expired" target="end""#, r#""expired" target="idle""#),
    );

    let second = r#"<state id="idle"><onentry><send event="expired" delay="1h"/></onentry><transition event="expired" target="end"/>"#;
    let shared = states
        .replace(r#"<state id="idle">"#, second)
        .replace(r#"target="review""#, r#"target="end""#);
    needs(&shared, &["stale-timer"], &format!("<onexit>{cancel}</onexit>"));
    let renewed = r#"<transition event="typed"><send id="t" event="quiet" delay="5s"/></transition><transition event="quiet" target="end"/>"#;
    is_mended(
        &state(renewed),
        &["stale-timer", "before each <send>"],
        ("<send", &format!("{cancel}<send")),
    );
}

#[test]
fn a_role_that_is_a_slip_away_from_another_is_reported() {
    let roles = |one: &str, other: &str| {
        state(&format!(
            r#"<transition event="yes" rs:from="{one}" target="end"/><transition event="no" rs:from="{other}" target="end"/>"#
        ))
    };
    for slip in ["staf", "Staff", "satff", "staffs"] {
        is_mended(
            &roles("staff", slip),
            &["lookalike-role", "did you mean `staff`"],
            (&format!("\"{slip}\""), "\"staff\""),
        );
    }
    is_mended(
        &roles("staf", "staff").replace("\"no\"", "\"staff.no\""),
        &["did you mean `staff`"],
        ("\"staf\"", "\"staff\""),
    );
    for (meant, slip) in [("customer", "custmer"), ("customer", "ustomer"), ("player", "playar")] {
        is_mended(&roles(meant, slip), &["lookalike-role"], (&format!("\"{slip}\""), "\"staff\""));
    }
    is_mended(&roles("staff", "modle"), &["did you mean `model`"], ("modle", "staff"));
    for (one, other) in [
        ("payer", "payee"),
        ("tier1", "tier2"),
        ("team_a", "team_b"),
        ("a", "b"),
        ("buyer", "payer"),
        ("seller", "teller"),
        ("lender", "sender"),
        ("payer", "player"),
        ("bank_seller", "bank_teller"),
    ] {
        is_quiet(&roles(one, other));
    }
}

#[test]
fn a_call_needs_its_state_to_last() {
    let waits = r#"<transition event="done.invoke.find error.invoke.find" target="end"/>"#;
    for exit in [
        r#"<transition target="end"/>"#,
        r#"<transition cond="n > 1" target="end"/><transition cond="n &lt;= 1" target="end"/>"#,
        r#"<onentry><raise event="go"/></onentry><transition event="go" target="end"/>"#,
    ] {
        is_mended(
            &state(&format!("{CALL}{exit}")),
            &["preempted-invoke", "`find` is never called"],
            (exit, waits),
        );
        is_mended(&state(&format!("{ASK}{REPLY}{exit}")), &["preempted-decision"], (exit, FAILED));
    }
    is_quiet(&state(&format!(r#"{CALL}<transition cond="n > 1" target="end"/>{waits}"#)));
}

#[test]
fn an_eventless_transition_that_stays_must_change_its_guard() {
    let spins = state(
        r#"<transition cond="n === 0"><log expr="1"/></transition><transition event="go" target="end"/>"#,
    );
    let counts = (r#"<log expr="1"/>"#, r#"<assign location="n" expr="n + 1"/>"#);
    is_mended(&spins, &["eventless-cycle", "`a`"], counts);
    is_mended(&spins.replace(r#"0">"#, r#"0" target="a">"#), &["eventless-cycle"], counts);
    is_quiet(&state(&format!(
        r#"<transition cond="n > 3" target="end"/><transition cond="true">{}</transition>"#,
        counts.1
    )));
    is_quiet(&spins.replace(counts.0, "<script>n += 1</script>"));
}

#[test]
fn a_region_that_only_serves_need_not_be_left() {
    let work = r#"<state id="work"><state id="a"><transition event="x" target="b"/></state>
        <state id="b"><transition event="y" target="a"/></state></state>"#;
    let log = r#"<transition event="*"><log expr="_event.name"/></transition>"#;
    for content in [log, CALL, &format!(r#"<state id="logging">{log}</state>"#)] {
        is_quiet(&format!(
            r#"<parallel id="all">{work}<state id="audit">{content}</state></parallel>"#
        ));
    }
    let back = r#"<transition event="y" target="a"/>"#;
    let stuck = format!(
        r#"<parallel id="all">{}<state id="audit">{log}</state></parallel>"#,
        work.replace(back, "<!---->")
    );
    is_mended(&stuck, &["dead-end", "`b`"], ("<!---->", back));
}

#[test]
fn a_finalize_can_set_off_an_eventless_transition() {
    let states = state(&format!(
        r#"<invoke type="rust" src="find" id="find"><finalize><assign location="limit" expr="1"/></finalize></invoke>
        <transition cond="n > 0" target="end"/>{FAILED}"#
    ));
    let writes_the_guard = (r#"location="limit""#, r#"location="n""#);
    is_mended(&states, &["silent-hang", "`done.invoke.find`"], writes_the_guard);
}

#[test]
fn a_call_ends_once_so_its_retry_timer_is_set_once() {
    let timer = r#"<send id="t" event="again" delay="1m"/>"#;
    let again = r#"<transition event="again" target="a"/>"#;
    for (call, failure) in [
        (format!("{CALL}{DONE}"), "error.invoke.find"),
        (format!("{CALL}{DONE}"), "error"),
        (format!("{ASK}{REPLY}"), "error"),
    ] {
        let retries = format!(r#"{call}<transition event="{failure}">{timer}</transition>{again}"#);
        is_quiet(&state(&retries));
        let restarts = r#"<transition event="restart" rs:from="staff" target="a"/>"#;
        let cancels = r#"<onexit><cancel sendid="t"/></onexit>"#;
        needs(&state(&format!("{retries}{restarts}")), &["stale-timer"], cancels);
    }
    let pause = format!(r#"<state id="pause"><onentry>{timer}</onentry>{again}</state>"#);
    let failed = r#"<transition event="error" target="pause"/>"#;
    is_quiet(&format!(
        r#"<state id="outer">{failed}{}{pause}</state>"#,
        state(&format!("{CALL}{DONE}"))
    ));
}

#[test]
fn only_a_call_can_fail_before_a_timer_ends() {
    let pause = r#"<state id="pause"><onentry><send event="tick" delay="1m"/></onentry>
        <transition event="tick error" target="a"/></state>"#;
    let polls =
        state(&format!(r#"{CALL}{FAILED}<transition event="done.invoke.find" target="pause"/>"#));
    let pay = r#"<invoke type="rust" src="pay" id="pay"/>"#;
    let states = pause.replace("</state>", &format!("{pay}</state>")) + &polls;
    is_mended(&states, &["stale-timer"], (pay, ""));
}

#[test]
fn a_counter_does_not_step_over_its_limit() {
    let counts = |step: &str, more: &str, last: &str| {
        format!(
            r#"<state id="route"><transition cond="{more}" target="a"/><transition cond="{last}" target="end"/></state>
            <state id="a"><transition event="next" target="route"><assign location="n" expr="{step}"/></transition></state>"#
        )
    };
    for limit in ["limit", "3", "text.length"] {
        let (more, last) = (format!("n &lt; {limit}"), format!("n === {limit}"));
        is_mended(&counts("n + 2", &more, &last), &["silent-hang", "`route`"], ("n + 2", "n + 1"));
    }
    is_quiet(&counts("n + 1", "n > 1", "n === 1"));
    is_quiet(&counts("1 + n", "limit > n", "limit === n"));
    is_mended(&counts("n + 1", "n > limit", "n === limit"), &["is less than"], ("n + 1", "n - 1"));
    is_mended(&counts("n + 1", "n &lt; 3", "n > 3"), &["`n` is 3"], ("n > 3", "n === 3"));
}

#[test]
fn a_value_that_has_passed_a_comparison_is_not_missing() {
    let may_be_missing = |cond: &str, content: &str| {
        let document = format!(
            r#"<agentml xmlns="github.com/agentflare-ai/agentml">
            <datamodel><data id="cents" expr="0" schema='{{"type": "integer"}}'/></datamodel>
            <state id="a"><transition event="edit" cond="{cond}" target="end"
              schema='{{"type": "object", "properties": {{"cents": {{"type": "integer"}}}}}}'>{content}</transition></state>
            <final id="end"/></agentml>"#
        );
        let warnings = expand(&document).unwrap_or_else(|error| panic!("{error}")).warnings;
        warnings.iter().any(|warning| warning.code() == "type-mismatch")
    };
    let (assign, positive) =
        (r#"<assign location="cents" expr="_event.data.cents"/>"#, "_event.data.cents > 0");
    assert!(!may_be_missing(positive, assign));
    assert!(!may_be_missing("cents > 0 &amp;&amp; cents >= _event.data.cents", assign));
    assert!(!may_be_missing("true", &format!(r#"<if cond="{positive}">{assign}</if>"#)));
    assert!(may_be_missing("true", &format!(r#"<if cond="{positive}"><else/>{assign}</if>"#)));
    assert!(may_be_missing(&format!("!({positive})"), assign));
    assert!(may_be_missing(&format!("{positive} || cents > 0"), assign));
}

#[test]
fn a_child_may_end_without_the_message_that_its_parent_waits_for() {
    let tell = r##"<send target="#_parent" event="found"/>"##;
    let failed = r#"<transition event="error" target="last"/>"#;
    let child = format!(
        r#"<state id="w">{CALL}<transition event="done.invoke.find" target="last">{tell}</transition>{failed}</state>"#
    );
    let done = r#"<transition event="done.invoke.child" target="end"/>"#;
    let states = parent(&child, r#"<transition event="found" target="end"/>"#).replace(done, "");
    let expected = ["silent-hang", "reaches `last`", "`done.invoke.child`"];
    is_mended(&states, &expected, ("</invoke>", &format!("</invoke>{done}")));
    is_quiet(&states.replace(failed, &failed.replace("/>", &format!(">{tell}</transition>"))));
    for place in ["onentry", "onexit"] {
        let last = format!(r#"<final id="last"><{place}>{tell}</{place}></final>"#);
        is_quiet(&states.replace(r#"<final id="last"/>"#, &last));
    }
    let named =
        format!(r#"<transition event="error.invoke.find" target="last">{tell}</transition>"#);
    is_quiet(&states.replace(failed, &format!("{named}{failed}")));
    // With no call, there is no failure to take.
    let timer = r#"<onentry><send event="tick" delay="1s"/></onentry>"#;
    is_quiet(&states.replace(CALL, timer).replace("done.invoke.find", "tick"));
}

#[test]
fn a_failure_on_the_way_to_a_state_skips_the_raise_that_it_waits_for() {
    let writes = r#"<rs:generate prompt="Write" location="text"/><raise event="written"/>"#;
    let written = r#"<transition event="written" target="end"/>"#;
    for way in [
        format!(r#"<transition event="go" target="a">{writes}</transition>"#),
        format!(r#"<onexit>{writes}</onexit><transition event="go" target="a"/>"#),
    ] {
        // The error arrives after `start` has been left.
        let states = format!(r#"<state id="start">{way}{FAILED}</state>{}"#, state(written));
        let expected = ["silent-hang", "cuts its block short", "from `a`"];
        is_mended(&states, &expected, (written, &format!("{written}{FAILED}")));
    }
    is_quiet(&state(&format!(r#"<transition event="go">{writes}</transition>{written}"#)));
}

#[test]
fn an_if_that_alone_moves_the_chart_on_covers_every_case() {
    let states = state(&format!(
        r#"{CALL}{FAILED}<transition event="done.invoke.find"><if cond="_event.data.count > 0"><raise event="found"/></if></transition>
        <transition event="found" target="end"/>"#
    ));
    let expected = ["silent-hang", "`_event.data.count` is 0", "<else>"];
    is_quiet(&states.replace("_event.data.count", "limit"));
    for rest in [
        r#"<else/><raise event="found"/></if>"#,
        r#"</if><if cond="_event.data.count &lt;= 0"><raise event="found"/></if>"#,
    ] {
        is_mended(&states, &expected, ("</if>", rest));
    }
    is_quiet(&states.replace(
        CALL,
        &format!(r#"{CALL}<transition event="done.invoke.find" cond="_event.data.count &lt;= 0" target="end"/>"#),
    ));
    is_quiet(&state(&format!(
        r#"{CALL}<invoke type="rust" src="pay" id="pay"/><transition event="both" target="end"/>
        <transition event="done.invoke error.invoke"><assign location="n" expr="n + 1"/>
          <if cond="n === 2"><raise event="both"/></if></transition>"#
    )));
}

#[test]
fn the_guards_on_a_timer_cover_every_case() {
    let states = state(
        r#"<onentry><send event="late" delay="1m"/></onentry>
        <transition event="late" cond="n &lt; 3" target="a"><assign location="n" expr="n + 1"/></transition>
        <transition event="late" cond="n > 3" target="end"/>"#,
    );
    for last in ["n >= 3", "n === 3"] {
        is_mended(&states, &["silent-hang", "this timer", "`n` is 3"], ("n > 3", last));
    }
    is_quiet(&states.replace("n > 3", "_event.data === n"));
}

#[test]
fn a_result_may_come_before_the_state_that_waits_for_it() {
    let pay = r#"<invoke type="rust" src="pay" id="pay"/>"#;
    let paid = r#"<transition event="done.invoke.pay" target="end"/>"#;
    let first = r#"<transition event="done.invoke.find" target="second"/>"#;
    let states = state(&format!(
        r#"{CALL}{FAILED}<state id="first">{first}</state><state id="second">{paid}</state>{pay}"#
    ));
    let (outside, inside) = (format!("</state>{pay}"), format!("{pay}</state>"));
    is_mended(
        &states,
        &["silent-hang", "`pay` returns while `first`", "`second`"],
        (&outside, &inside),
    );
    is_quiet(&states.replace(first, &format!("{first}{paid}")));
    is_quiet(&states.replace(CALL, "").replace(r#"event="done.invoke.find" "#, ""));
}

#[test]
fn a_role_that_is_named_after_the_model_is_not_the_models() {
    let finish = r#"<transition event="finish" rs:from="llm" target="end"/>"#;
    let states = state(&format!("{ASK}{REPLY}{FAILED}{finish}"));
    is_mended(&states, &["lookalike-role", "did you mean `model`"], ("llm", "model"));
    is_quiet(&state(finish));
}

#[test]
fn a_transition_must_not_set_itself_off_for_ever() {
    let leaves = r#"<transition event="stop" target="end"/>"#;
    let echoes =
        state(&format!(r#"{leaves}<transition event="tick"><raise event="tick"/></transition>"#));
    let expected = ["eventless-cycle", "`tick`"];
    is_mended(&echoes, &expected, (r#""tick"/>"#, r#""stop"/>"#));
    is_mended(&echoes.replace(r#""tick">"#, r#""*">"#), &expected, (r#""tick"/>"#, r#""stop"/>"#));
    let guarded = echoes.replace(r#""tick">"#, r#""tick" cond="n &lt; 3">"#);
    is_mended(&guarded, &expected, ("<raise", r#"<assign location="n" expr="n + 1"/><raise"#));
    is_quiet(&echoes.replace(
        leaves,
        &format!(r#"<onentry><raise event="tick"/><raise event="stop"/></onentry>{leaves}"#),
    ));
    let reenters = state(&format!(
        r#"<onentry><send event="tick"/></onentry><transition event="tick" target="a"/>{leaves}"#
    ));
    is_mended(&reenters, &expected, ("<send", r#"<send delay="1s""#));
}

#[test]
fn each_way_into_a_state_sends_the_event_that_it_waits_for() {
    for send in [r#"<send event="again" delay="5s"/>"#, r#"<raise event="again"/>"#] {
        let failed = r#"<transition event="error" target="b"/>"#;
        let states = format!(
            r#"<state id="a">{CALL}<transition event="done.invoke.find" target="b">{send}</transition>{failed}</state>
            <state id="b"><transition event="again" cond="n &lt; 3" target="a"/><transition event="again" target="end"/></state>"#
        );
        let sending = failed.replace("/>", &format!(">{send}</transition>"));
        is_mended(&states, &["silent-hang", "no `again` is on its way"], (failed, &sending));
    }
}

#[test]
fn a_timer_that_cannot_fire_is_no_way_on() {
    let (set, late) =
        (r#"<send id="t" event="late" delay="1m"/>"#, r#"<transition event="late" target="end"/>"#);
    let calling = format!(r#"<state id="b">{CALL}{DONE}{late}</state>"#);
    let before =
        state(&format!(r#"<onentry>{set}</onentry><transition event="late" target="b"/>"#));
    let second = format!(r#"{set}<send event="late" delay="2m"/>"#);
    is_mended(&(before + &calling), &["if `find` fails"], (set, &second));
    let elsewhere = format!(
        r#"<state id="a"><transition event="slow" target="c"/><transition event="fast" target="b"/></state>
        {calling}<state id="c"><onentry>{set}</onentry>{late}</state>"#
    );
    is_mended(&elsewhere, &["if `find` fails"], (CALL, &format!("<onentry>{set}</onentry>{CALL}")));
}

#[test]
fn a_retry_inside_the_calling_state_does_not_call_again() {
    let backing_off = |call: &str, error: &str, inner: &str| {
        state(&format!(
            r#"{call}<state id="calling"><transition event="{error}" target="resting"/></state>
            <state id="resting"><onentry><send event="again" delay="5s"/></onentry>{inner}
            <transition event="again" target="calling"/></state>"#
        ))
    };
    let (invoked, asked) = (format!("{CALL}{DONE}"), format!("{ASK}{REPLY}"));
    let afresh = (r#"target="calling""#, r#"target="a""#);
    for (call, error, when) in [
        (&invoked, "error.invoke.find", "if `find` fails"),
        (&invoked, "error", "if `find` fails"),
        (&asked, "error", "if the model fails"),
    ] {
        is_mended(
            &backing_off(call, error, ""),
            &[when, "stays inside `a`", r#"target="a""#],
            afresh,
        );
        for way_on in [
            r#"<transition event="mended" rs:from="staff" target="calling"/>"#,
            r#"<transition cond="n > limit" target="end"/>"#,
            r#"<invoke type="rust" src="page" id="page"/><transition event="done.invoke.page error" target="end"/>"#,
        ] {
            is_quiet(&backing_off(call, error, way_on));
        }
    }

    let internal = format!(
        r#"{invoked}<state id="inner"/><transition event="error" cond="n &lt; limit" type="internal" target="inner"/>{FAILED}"#
    );
    is_mended(&state(&internal), &["stays inside `a`"], (r#"type="internal""#, ""));
    let catch_all = r#"<transition event="error" type="internal" target="inner"/>"#;
    is_quiet(&state(&format!(r#"{invoked}<state id="inner"/>{FAILED}{catch_all}"#)));
    is_quiet(&state(&format!(r#"{invoked}<state id="inner">{FAILED}</state>{catch_all}"#)));
    is_quiet(&state(&format!(
        r#"{CALL}{FAILED}<state id="starting"><transition event="done.invoke.find" target="beating"/></state>
        <state id="beating"><onentry><send event="beat" delay="1m"/></onentry><transition event="beat" target="beating"/></state>"#
    )));
    let idle = format!(
        r#"{invoked}<transition event="error"><send event="again" delay="5s"/></transition>
        <transition event="again"><log expr="1"/></transition>"#
    );
    is_mended(&state(&idle), &["stays inside `a`"], (r#""again">"#, r#""again" target="a">"#));
    let result = format!(
        r#"{CALL}{FAILED}<state id="calling"><transition event="done.invoke.find" target="found"/></state><state id="found"/>"#
    );
    is_mended(&state(&result), &["when `find` returns"], (r#"target="found""#, r#"target="end""#));
}
