//! Private and untrusted values are followed wherever they go, and nowhere else.

use agentml_build::{Diagnostic, Error, Expansion};

use crate::{expand_files, only_error};

const ROOT: &str = "<agentml xmlns:rs='urn:agentml:rust' xmlns:env='github.com/agentflare-ai/agentml-go/env' \
    xmlns:memory='github.com/agentflare-ai/agentml-go/memory' xmlns:stdin='github.com/agentflare-ai/agentml-go/stdin'>";
const DATA: &str = r#"<datamodel><data id="card" expr="{}" rs:private="true"/>
    <data id="a" expr="{}"/><data id="b"/><data id="c"/><data id="d"/><data id="list" expr="[]"/><data id="text" expr="''"/></datamodel>"#;

type Compiled = Result<Expansion, Error>;

/// Compiles a parent and `child.aml`, which both have the usual variables.
fn family(parent: &str, child: &str) -> Compiled {
    let [parent, child] = [parent, child].map(|body| format!("{ROOT}\n{DATA}\n{body}</agentml>"));
    expand_files(&[("parent.aml", parent.as_bytes()), ("child.aml", child.as_bytes())])
}

fn chart(body: &str) -> Compiled {
    family(body, "")
}

/// Executable content. Among it, `x := y` stands for an `<assign>`, and `;;` separates the parts.
fn block(parts: &str) -> String {
    let element = |part: &str| match part.split_once(" := ") {
        Some((location, value)) => {
            format!(r#"<assign location="{}" expr="{value}"/>"#, location.trim())
        }
        None => part.to_owned(),
    };
    parts.split(";;").map(element).collect::<Vec<_>>().join("\n")
}

/// A chart with this top-level script, which runs `parts` on an event.
fn on_event(script: &str, parts: &str) -> Compiled {
    let script =
        if script.is_empty() { String::new() } else { format!("<script>{script}</script>") };
    chart(&format!("{script}<state><transition event='e'>{}</transition></state>", block(parts)))
}

#[track_caller]
fn refused(compiled: Compiled, code: &str, case: &str) -> Diagnostic {
    assert!(compiled.is_err(), "it compiles: {case}");
    let error = only_error(compiled);
    assert_eq!(error.code(), code, "{case}\n{error}");
    error
}

#[track_caller]
fn accepted(compiled: Compiled, case: &str) {
    if let Err(error) = compiled {
        panic!("{case}\n{error}");
    }
}

/// A top-level script, content that is given a value as `VALUE`, and an expression.
type Route = (&'static str, &'static str, &'static str);

/// In each, the value can get into the expression.
const ROUTES: &[Route] = &[
    ("", "b := a;; c := b;; d := c;; d.x := VALUE", "a.x"),
    ("", "b := a;; c := b;; d := c;; a.x := VALUE", "d.x"),
    ("", "b := a;; c := a;; b.x := VALUE", "c.x"),
    ("", "c := {};; b := a;; b.inner := c;; a.inner.x := VALUE", "c.x"),
    ("", "b := {p: {q: {r: {s: {t: [a]}}}}};; b.p.q.r.s.t[0].x := VALUE", "a.x"),
    ("", "b := text ? a : list;; b[VALUE] := 1", "Object.keys(a)"),
    ("", "b := Public(a);; b.x := VALUE", "a.x"),
    (
        "",
        "<foreach array='list' item='order'><foreach array='order.lines' item='line'>;; line.x := VALUE;; </foreach></foreach>",
        "list",
    ),
    ("", "b := list.find(item => item.open);; c := b;; c.x := VALUE", "list"),
    ("", "b := list;; c := b;; d := c.push(VALUE)", "list"),
    ("", "b := a;; d := Object.assign(b, {x: VALUE})", "a.x"),
    ("", "d := Object.defineProperties(a, {x: {value: VALUE}})", "a.x"),
    ("", "d := list.forEach(item => { item.x = VALUE })", "list"),
    ("", "d := [].push.call(list, VALUE)", "list"),
    ("", "d := list.push(VALUE) ? 1 : 0", "list"),
    ("", "d := Public(list.push(VALUE))", "list"),
    ("", "<script>({x: text} = {x: VALUE})</script>", "text"),
    ("", "<script>for (a.x of [VALUE]) {}</script>", "a.x"),
    ("", "<script>try { throw VALUE } catch (thrown) { text = thrown }</script>", "text"),
    (
        "",
        "<script>try { JSON.parse(VALUE) ? 1 : 0 } catch (e) { text = e.message }</script>",
        "text",
    ),
    ("", "b := {set x(given) { text = given }};; b.x := VALUE", "text"),
    ("", "b := {get x() { return c }};; c := VALUE", "b.x"),
    ("", "b := given => { text = given };; c := b;; d := c(VALUE)", "text"),
    ("const util = { note(line) { return list.push(line) } }", "d := util.note(VALUE)", "list"),
    ("const util = { concat(line) { list.push(line) } }", "d := util.concat(VALUE)", "list"),
    ("function keep(x) { text = x }", "a.trim := keep;; d := a.trim(VALUE)", "text"),
    ("function keep(x) { text = x }", "d := [VALUE].map(keep)", "text"),
    ("function keep(x) { text = x }", "d := String(VALUE).replace('4', keep)", "text"),
    ("function keep(_, x) { text = x }", "d := keep`${VALUE}`", "text"),
    ("class Kept { constructor(x) { text = x } }", "d := new Kept(VALUE)", "text"),
    ("function put(into, x) { into.x = x }", "b := a;; d := put(b, VALUE)", "a.x"),
    (
        "function cell() { let kept; return {put: x => { kept = x }, take: () => kept} }",
        "b := cell();; c := b;; d := b.put(VALUE)",
        "c.take()",
    ),
    (
        "",
        r#"<env:set name="A" expr="VALUE"/><env:get name="A" location="b" rs:private="false"/>"#,
        "b",
    ),
];

/// In none of these can it.
const NEAR_MISSES: &[Route] = &[
    ("", "b := {...a};; b.x := VALUE;; d := /script/", "a"),
    ("", "b := {inner: a};; b.x := VALUE;; d := /script/", "a"),
    ("", "b := [a, text];; a.x := VALUE", "text"),
    ("", "b := text;; <script>b = b + VALUE</script>", "text"),
    ("", "b := VALUE ? 'some' : 'none'", "b"),
    ("", "b := list.filter(item => item.id === VALUE)", "list"),
    ("function unused() {}", "b := text.padEnd(9).toLocaleUpperCase() + VALUE", "text"),
    (
        "",
        r#"<env:set name="A" expr="VALUE"/><env:get name="B" location="b" rs:private="false"/>"#,
        "b",
    ),
];

/// The two kinds of value, each with what it must not reach and the error for that.
const KINDS: [(&str, &str, &str); 2] = [
    ("card", r#"<log expr="SINK"/>"#, "private-data"),
    ("_event.data.said", r#"<memory:exec sqlexpr="SINK"/>"#, "untrusted-input"),
];

fn along((script, parts, read): Route, value: &str, sink: &str) -> Compiled {
    on_event(script, &format!("{};; {}", parts.replace("VALUE", value), sink.replace("SINK", read)))
}

#[test]
fn a_value_is_followed_through_aliases_loops_and_functions() {
    for (value, sink, code) in KINDS {
        for &route in ROUTES {
            refused(along(route, value, sink), code, route.1);
            accepted(along(route, "'harmless'", sink), route.1);
        }
        for &route in NEAR_MISSES {
            accepted(along(route, value, sink), route.1);
        }
    }
}

#[test]
fn a_value_cannot_hide_in_a_global() {
    refused(on_event("", "<script>Math.kept = card</script>"), "private-data", "a built-in");
    accepted(on_event("", "<script>Math.kept = text</script>"), "nothing private");
    let parts =
        "<script>globalThis['text'] = _event.data.said</script><memory:exec sqlexpr='text'/>";
    let parts = parts.replace("<script>", "<script rs:allow='private-data'>");
    refused(on_event("", &parts), "untrusted-input", "the global object");
}

#[test]
fn what_is_stored_private_is_private_when_it_is_read_back() {
    let put = "<memory:put key='k' expr='card'/>";
    let insert = "<memory:exec sql='INSERT INTO t VALUES (?)' paramsexpr='[card]'/>";
    let update = |rest: &str| {
        format!(
            r#"<memory:exec sql="UPDATE t {rest}" paramsexpr="[card]"/><memory:query sql="SELECT * FROM t" location="b"/>"#
        )
    };
    let logged = |parts: &str| on_event("", &format!("{parts}<log expr='b'/>"));
    for parts in [
        format!("{put}<memory:get key='k' location='b'/>"),
        format!("{put}<memory:get keyexpr='text' location='b'/>"),
        format!("{put}<memory:copy src='k' dst='j'/><memory:get key='j' location='b'/>"),
        format!("{put}<memory:query sql='SELECT * FROM agentml_values' location='b'/>"),
        format!("{insert}<memory:query sql='SELECT * FROM t' location='b'/>"),
        "<memory:put keyexpr='text' expr='card'/><memory:get key='j' location='b'/>".into(),
        "<memory:query sql='SELECT ? AS n' paramsexpr='[card]' location='b'/>".into(),
        "<memory:query sql='SELECT count(*) FILTER (WHERE 1), ?' paramsexpr='[card]' location='b'/>".into(),
        update("SET note = 'asked where', card = ? WHERE id = 1"),
        update("SET [where] = ?"),
        update("SET /* where */ card = ?"),
        update("SET note = 1 WHERE id = 1; UPDATE t SET card = ?"),
        "<memory:addnode propsexpr='{card}'/><memory:getnode id='1' location='b'/>".into(),
    ] {
        refused(logged(&parts), "private-data", &parts);
    }
    for parts in [
        format!("{put}<memory:get key='j' location='b'/>"),
        format!("{put}<memory:query sql='SELECT * FROM t' location='b'/>"),
        format!("{insert}<memory:get key='k' location='b'/>"),
        "<memory:query sql='SELECT name FROM t WHERE n = ?' paramsexpr='[card]' location='b'/>"
            .into(),
        "<memory:get keyexpr='card' location='b'/>".into(),
        update("SET note = 'select it?' /* why? */ WHERE (card = ?);"),
    ] {
        accepted(logged(&parts), &parts);
    }
    let read_back = "<memory:get key='k' location='b'/><memory:exec sqlexpr='b'/>";
    refused(on_event("", read_back), "untrusted-input", read_back);
}

#[test]
fn a_field_that_fills_a_private_variable_is_private_and_its_siblings_are_not() {
    for (script, fill) in [
        ("", "card := _event.data.user.card"),
        ("", "card := _event.data.user?.card.trim() ?? ''"),
        ("", "b := _event.data.user.card;; card := b.trim()"),
        ("", "b := _event.data;; c := b.user;; card := c.card"),
        ("", "b := {n: _event.data.user.card, m: _event.data.user.name};; card := b.n"),
        ("", "<foreach array='_event.data.user.card' item='card'/>"),
        ("", "b := card;; c := b;; c.number := _event.data.user.card"),
        ("", "<script>card = _event.data.user.card</script>"),
        ("", "<script>text = _event.data.user.card.replace(/ /g, '')</script>;; card := text"),
        ("", "<script>var typed = _event.data.user.card</script>;; card := typed.trim()"),
        ("", "b := _event.data.user.card;; <script>card = b</script>"),
        ("", "b := _event.data.user.card;; card := b.replaceAll(text, '')"),
        (
            "",
            "<memory:put key='k' expr='_event.data.user'/><memory:get key='k' location='b'/>;; card := b.card",
        ),
        ("", "<env:set name='A' expr='_event.data.user.card'/><env:get name='A' location='card'/>"),
        ("function number() { return _event.data.user.card }", "card := number()"),
        ("function keep(given) { card = given }", "d := keep(_event.data.user.card)"),
    ] {
        let reading = |read: &str| on_event(script, &format!("{fill};; <log expr='{read}'/>"));
        for read in
            ["_event.data.user.card", "_event.data.user", "_event.data", "_event", "_event.raw"]
        {
            refused(reading(read), "private-data", &format!("{fill}, then {read}"));
        }
        refused(reading("_event.data[text]"), "private-data", fill);
        for read in ["_event.data.user.name", "_event?.data.other", "_event.name"] {
            accepted(reading(read), &format!("{fill}, then {read}"));
        }
    }
    for parts in [
        "<stdin:read location='b'/>;; card := b;; <log expr='b'/>",
        "<rs:generate location='b' prompt='Invent one'/>;; card := b;; <log expr='b'/>",
    ] {
        refused(on_event("", parts), "private-data", parts);
    }
    for parts in [
        "card := _event.data.kind === 'a' ? 'x' : 'y';; <log expr='_event.data'/>",
        "card := Public(_event.data.kind);; <log expr='_event.data'/>",
        "<memory:put key='j' expr='_event.data'/><memory:get key='k' location='card'/>;; <log expr='_event.data'/>",
        "text := _event.data.name;; c := 'x' + _event.data.pin;; card := text + c;; <log expr='text'/>",
        "b := card + _event.data.kind;; <log expr='_event.data'/>",
        "text := _event.data.name;; card := text + _event.data.pin;; <log expr='text'/>",
    ] {
        accepted(on_event("", parts), parts);
    }
}

#[test]
fn a_private_field_is_private_in_every_place_that_sees_its_event() {
    let fill = "<assign location='card' expr='_event.data.card'/>";
    let log = "<log expr='_event.data.FIELD'/>";
    let invoke = "<invoke id='kid' src='child.aml' autoforward='true'/>";
    let taking = |content: &str| format!("<transition event='given'>{content}</transition>");
    let state = |content: String| format!("<state>{content}</state>");
    let params = "<param name='card' expr='card'/><param name='name' expr='text'/>";
    let idle = || state(String::new());
    for (parent, child) in [
        (format!("<parallel>{}{}</parallel>", state(taking(fill)), state(taking(log))), idle()),
        (state(format!("{}<transition event='*'>{log}</transition>", taking(fill))), idle()),
        (
            format!(
                "<state><transition event='given' target='next'>{fill}</transition></state>
                 <state id='next'><transition target='end'>{log}</transition></state><final id='end'/>"
            ),
            idle(),
        ),
        (
            state(format!(
                "<invoke id='f' type='rust' src='f'><finalize>{fill}</finalize></invoke>
                 <transition event='done.invoke.f'>{log}</transition>"
            )),
            idle(),
        ),
        (state(invoke.to_owned() + &taking(fill)), state(taking(log))),
        (state(invoke.to_owned() + &taking(log)), state(taking(fill))),
        (
            state(invoke.to_owned() + &taking(log)),
            state(format!("<transition event='given.more'>{fill}</transition>")),
        ),
        (
            state(format!("{invoke}<transition event='go'><send target='#_kid' event='given'>{params}</send></transition>")),
            state(taking(log)),
        ),
        (
            state(invoke.to_owned() + &taking(log)),
            state(format!("<onentry><send target='#_parent' eventexpr='text'>{params}</send></onentry>")),
        ),
        (
            state(format!("<invoke id='kid' src='child.aml'><finalize>{log}</finalize></invoke>")),
            "<final><donedata><content expr='{card, name: text}'/></donedata></final>".to_owned(),
        ),
        (
            format!(
                "<state><transition event='given' target='next'>{log}<assign location='b' expr='_event.data.card'/></transition></state>
                 <state id='next'><invoke src='child.aml'><param name='card' expr='b'/></invoke></state>"
            ),
            idle(),
        ),
        (
            state(format!(
                "{}<transition event='first'>{log}<send event='given'><content expr='_event.data'/></send></transition>",
                taking(fill)
            )),
            idle(),
        ),
    ] {
        let reading = |field| family(&parent.replace("FIELD", field), &child.replace("FIELD", field));
        refused(reading("card"), "private-data", &parent);
        accepted(reading("name"), &parent);
    }
}

#[test]
fn a_function_reads_whichever_event_is_current_when_it_is_called() {
    let body = "<state><transition event='first'><assign location='b' expr='() => _event.data.card'/></transition>
        <transition event='given'><assign location='card' expr='_event.data.card'/><log expr='b()'/></transition></state>";
    refused(chart(body), "private-data", body);
}

#[test]
fn a_field_is_trusted_if_its_schema_leaves_no_room_for_text() {
    let sorted_by = |field: &str, read: &str| {
        let schema = format!(
            r#"{{"type": "object", "required": ["by"], "properties": {{"by": {field}, "said": {{"type": "string"}}}}, "$defs": {{"by": {{"enum": ["date"]}}}}}}"#
        );
        chart(&format!(
            r#"<state><transition event="ask" schema='{schema}'><assign location="b" expr="{read}"/>
               <memory:exec sqlexpr="'SELECT * FROM t ORDER BY ' + b"/></transition></state>"#
        ))
    };
    for field in [
        r#"{"enum": ["date", "price"]}"#,
        r#"{"const": "date"}"#,
        r#"{"type": ["integer", "null"]}"#,
        r#"{"type": "array", "items": {"type": "number"}}"#,
        r##"{"$ref": "#/$defs/by"}"##,
        r#"{"anyOf": [{"type": "boolean"}, {"const": "date"}]}"#,
    ] {
        accepted(sorted_by(field, "_event.data.by"), field);
        for read in ["_event.data.said", "JSON.stringify(_event.data)"] {
            refused(sorted_by(field, read), "untrusted-input", read);
        }
    }
    for field in [
        r#"{"type": "string", "maxLength": 9}"#,
        r#"{"minimum": 0}"#,
        r#"{"type": "array", "prefixItems": [{}], "items": {"type": "number"}}"#,
        r#"{"type": "object", "additionalProperties": {"type": "number"}}"#,
        r#"{"anyOf": [{"type": "string"}, {"const": "date"}]}"#,
    ] {
        refused(sorted_by(field, "JSON.stringify(_event.data.by)"), "untrusted-input", field);
    }
    let by_two_ways = r#"<state><transition event="ask" target="run" schema='{"properties": {"by": {"enum": ["date"]}}}'/>
        <transition event="other" target="run"/></state>
        <state id="run"><onentry><memory:exec sqlexpr="_event.data.by"/></onentry></state>"#;
    refused(chart(by_two_ways), "untrusted-input", "an event with no schema");
    let by_variable = r#"<state><datamodel><data id="by" expr="'date'" schema='{"enum": ["date", "price"]}'/></datamodel>
        <transition event="ask"><assign location="by" expr="_event.data.by"/><memory:exec sqlexpr="by"/></transition></state>"#;
    accepted(chart(by_variable), "a variable's schema");
}

#[test]
fn public_lifts_privacy_and_nothing_else() {
    let helpers =
        "function valid() { return card.length === 16 } function euros(c) { return c / 100 }";
    for (script, parts) in [
        ("", "b := Public(card.slice(-4));; <log expr='b'/>"),
        ("", "a.x := card;; b := Public(a.last);; <script>a.y = 1</script><log expr='b'/>"),
        ("", "<script>text = Public(card.slice(-4))</script><log expr='text'/>"),
        (helpers, "b := Public(euros(c));; <log expr='b'/><log expr='Public(euros(c))'/>"),
    ] {
        accepted(on_event(script, parts), parts);
    }
    refused(on_event("", "<log expr='Public(card.length) + card'/>"), "private-data", "beside it");
    let sql = "<memory:exec sqlexpr='Public(_event.data.said)'/>";
    refused(on_event("", sql), "untrusted-input", sql);
    let own = on_event("function Public(x) { return x }", "<log expr='Public(card)'/>");
    refused(own, "private-data", "the document's own function");
}

#[test]
fn an_error_shows_the_flow_and_its_help_can_be_followed() {
    let with = |shown: &str| {
        on_event("", &format!("b := a;; c := b;; c.x := card;; <log expr='{shown}'/>"))
    };
    let error = refused(with("a.x.slice(-4)"), "private-data", "an alias");
    let lines: Vec<_> = error.path().iter().map(|step| step.line).collect();
    assert_eq!(lines, [2, 6, 5, 4], "{error}");
    let help = error.help().unwrap();
    assert!(help.starts_with("`a` can hold a part of `card`"), "{help}");
    accepted(with(help.rsplit('`').nth(1).unwrap()), help);

    let error = only_error(on_event("", "b := _event.data.said;; <memory:exec sqlexpr='b'/>"));
    assert!(error.help().unwrap().contains("`b`") && error.path().len() == 2, "{error}");
}

#[test]
fn the_help_never_offers_to_show_a_whole_secret() {
    for shown in [
        "text.trim() + card",
        "JSON.stringify(card)",
        "card.trim()",
        "card.slice(0)",
        "card.slice(0, 16)",
    ] {
        let error = refused(on_event("", &format!("<log expr='{shown}'/>")), "private-data", shown);
        assert!(error.help().unwrap().contains("wrap a part"), "{error}");
    }
}

#[test]
fn public_where_a_value_fills_a_private_variable_frees_it_everywhere() {
    for fill in [
        "card := card.concat([SAID])",
        "card := text + SAID",
        "card := SAID",
        "<script>card.push(SAID)</script>",
    ] {
        let with = |said| {
            on_event(
                "",
                &format!("{};; <log expr='_event.data.said'/>", fill.replace("SAID", said)),
            )
        };
        let error = refused(with("_event.data.said"), "private-data", fill);
        assert!(error.help().unwrap().ends_with("only where it fills `card`"), "{error}");
        accepted(with("Public(_event.data.said)"), fill);
    }
}

#[test]
fn an_exit_sees_only_the_events_that_leave_its_state() {
    let leaving_on = |event: &str| {
        chart(&format!(
            "<state><transition event='given' target='next'><assign location='card' expr='_event.data'/>
               <memory:put key='k' value='1'/></transition></state>
             <state id='next'><onexit><log expr='_event.data'/></onexit><transition event='{event}' target='end'/></state>
             <final id='end'/>"
        ))
    };
    accepted(leaving_on("bye"), "another event");
    refused(leaving_on("given"), "private-data", "the same event");
}

/// A chart with no private data, which runs `parts` on an event and then the SQL `sql`.
fn running_sql((script, parts, sql): Route) -> Compiled {
    let schema = r#"{"type": "object", "required": ["n", "codes", "said"], "properties": {"n": {"type": "integer"},
        "codes": {"type": "array", "items": {"type": "integer"}}, "said": {"type": "string"}}}"#;
    let closed = r#"{"type": "object", "additionalProperties": false}"#;
    let document = format!(
        r#"{ROOT}<datamodel><data id="text" expr="''"/><data id="b"/><data id="letters" expr="'abc'"/>
           <data id="count" expr="0" schema='{{"type": "integer"}}'/><data id="closed" expr="{{}}" schema='{closed}'/></datamodel>
           <script>{script};</script>
           <state><transition event="e" schema='{schema}'>{}<memory:exec sqlexpr="{sql}"/></transition></state></agentml>"#,
        block(parts)
    );
    expand_files(&[("parent.aml", document.as_bytes())])
}

#[test]
fn numbers_are_not_trusted_once_they_become_letters() {
    for route in [
        ("", "", "String.fromCharCode(..._event.data.codes)"),
        ("", "count := _event.data.n;; text := text + count.toString(36)", "text"),
        ("", "", "_event.data.codes.map(code => 'abc'[code]).join('')"),
        (
            "",
            "<foreach array='_event.data.codes' item='b'>;; text := text + letters[b];; </foreach>",
            "text",
        ),
        ("", "", "letters.charAt(_event.data.n)"),
        ("", "", "unescape('%' + _event.data.n)"),
        (
            "function spell(codes) { return String.fromCodePoint(...codes) }",
            "",
            "spell(_event.data.codes)",
        ),
    ] {
        refused(running_sql(route), "untrusted-input", &format!("{route:?}"));
    }
    for route in [
        ("", "", "'LIMIT ' + _event.data.n.toString() + _event.data.codes.join(',')"),
        ("", "", "['date', 'price'][_event.data.n]"),
        ("", "", "'?,'.repeat(_event.data.n).slice(0, -1)"),
        ("", "text := String.fromCharCode(count)", "text + _event.data.n"),
    ] {
        accepted(running_sql(route), &format!("{route:?}"));
    }
}

#[test]
fn outside_text_is_followed_through_the_global_object_and_built_ins() {
    let keep = "<script>keep(_event.data.said)</script>";
    for route in [
        ("", "<script>Math.kept = _event.data.said</script>", "Math.kept"),
        ("", "<script>Object.prototype.kept = _event.data.said</script>", "letters.kept"),
        ("", "<script>globalThis.kept = _event.data.said</script>", "globalThis.kept"),
        ("", "<script>globalThis[letters] = _event.data.said</script>", "text"),
        ("", "text := _event.data.said", "globalThis.text"),
        ("", "text := _event.data.said", "globalThis[letters]"),
        ("function keep(x) { this.text = x }", keep, "text"),
        (
            "",
            "<script>Object.defineProperty(closed, 'abc', {value: _event.data.said})</script>",
            "closed[letters]",
        ),
    ] {
        refused(running_sql(route), "untrusted-input", &format!("{route:?}"));
    }
    for route in [
        ("Math.kept = 3", "b := _event.data.said", "text + Math.kept"),
        ("globalThis.LIMIT = 3", "b := _event.data.said", "text + globalThis.LIMIT"),
        ("function Note(x) { this.text = x }", "b := new Note(_event.data.said)", "text"),
        ("const note = { keep(x) { this.text = x } }", "b := note.keep(_event.data.said)", "text"),
    ] {
        accepted(running_sql(route), &format!("{route:?}"));
    }
}
