//! Expressions are checked against the types that are known.

use agentml_build::{Builder, Diagnostic};

use crate::{document, expand, folder};

const CODES: [&str; 10] = [
    "assigning-guard",
    "host-function",
    "known-identifier",
    "never-equal",
    "object-as-text",
    "optional-field",
    "type-mismatch",
    "unknown-field",
    "unknown-method",
    "wrong-event",
];

const ORDER: &str = r#"{"required": ["cents", "name", "kind", "ok", "tags", "lines", "to",
    "either", "anything", "prices", "shapes"], "properties": {
    "cents": {"type": "integer"}, "name": {"type": "string"}, "kind": {"enum": ["a", "b"]}, "ok": {"type": "boolean"},
    "either": {"type": ["string", "integer"]}, "anything": {}, "tags": {"items": {"type": "string"}},
    "to": {"required": ["city"], "properties": {"city": {"type": "string"}}},
    "prices": {"type": "object", "additionalProperties": {"properties": {"net": {"type": "number"}}}},
    "shapes": {"items": {"oneOf": [
        {"type": "object", "required": ["is", "radius"], "properties": {"is": {"const": "round"}, "radius": {"type": "number"}}},
        {"type": "object", "required": ["is", "side"], "properties": {"is": {"const": "square"}, "side": {"type": "number"}}}]}},
    "lines": {"items": {"required": ["id", "size", "parts"], "properties": {"id": {"type": "string"},
        "size": {"enum": ["s", "l"]}, "gift": {"properties": {"note": {"type": "string"}}},
        "parts": {"items": {"required": ["code"], "properties": {"code": {"type": "integer"}}}}}}}}}"#;
const TEXT: &str = r#"{"required": ["text"], "properties": {"text": {"type": "string"}}}"#;
const CENTS: &str = r#"{"required": ["cents"], "properties": {"cents": {"type": "integer"}}}"#;
const DATA: &str = r#"<datamodel><data id="order" schema='ORDER'/><data id="other" schema='ORDER'/>
    <data id="cents" expr="0" schema='{"type": "integer"}'/><data id="name" expr="''" schema='{"type": "string"}'/>
    <data id="count" expr="0"/><data id="mode" expr="'test'"/><data id="free"/><data id="rows" expr="[{id: 1}]"/></datamodel>"#;

fn chart(states: &str) -> String {
    let body = format!("{DATA}{states}<final id='end'/>");
    document(&body.replace("ORDER", ORDER).replace("TEXT", TEXT).replace("CENTS", CENTS))
}

fn guard(cond: &str) -> String {
    format!(r#"<state><transition event="go" cond="{cond}" target="end" schema='ORDER'/></state>"#)
}

fn content(actions: &str) -> String {
    format!(
        r#"<state><transition event="go" target="end" schema='ORDER'>{actions}</transition></state>"#
    )
}

/// What these rules find. Any other error is a slip in the test.
#[track_caller]
fn findings(states: &str) -> Vec<Diagnostic> {
    let folder = folder(&[("agent.aml", chart(states).as_bytes())]);
    let all = Builder::new().check(folder.path().join("agent.aml")).into_iter();
    let (own, others): (Vec<_>, Vec<_>) = all.partition(|found| CODES.contains(&found.code()));
    for other in others.iter().filter(|other| other.code() != "needs-script") {
        assert_ne!(other.level(), agentml_build::Level::Error, "{states}\n{other}");
    }
    own
}

/// Each row has the start of the one diagnostic that is expected, or nothing, and what `wrap` makes states of.
#[track_caller]
fn assert_rows(wrap: impl Fn(&str) -> String, rows: &[(&str, &str)]) {
    let failures = rows.iter().filter_map(|(expected, row)| {
        let found: Vec<_> = findings(&wrap(row)).iter().map(ToString::to_string).collect();
        let is_right = match &found[..] {
            [] => expected.is_empty(),
            [only] => !expected.is_empty() && only.starts_with(expected),
            _ => false,
        };
        (!is_right)
            .then(|| format!("{row}\nexpected `{expected}`, and found:\n{}\n\n", found.join("\n")))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn comparisons_that_never_change_are_reported() {
    let (error, warning) = ("error[never-equal]", "warning[never-equal]");
    assert_rows(
        guard,
        &[
            (error, "_event.data.ok === 'true'"),
            (error, "_event.data.ok == 'true'"),
            (error, "count > 0 &amp;&amp; _event.data.name === cents"),
            (error, "_event.data.lines[0].size === 'm'"),
            (error, "_event.data.tags.length === '0'"),
            (error, "_event.data.tags === order.tags"),
            (error, "_event.data == order"),
            (error, "order.tags === []"),
            (error, "Same(_event.data.to, order.tags)"),
            (error, "Public(cents) === '1'"),
            (error, "name.includes('a') === 'yes'"),
            (warning, "_event.data.ok === 'true' || _event.data.ok"),
            (warning, "_event.data.to !== order.to"),
            (warning, "order.to === other.to"),
            (warning, "count === '0'"),
            (warning, "rows[0].id === 'a'"),
            (warning, "order.lines[count].id === 7"),
            (warning, "order.tags.includes(cents)"),
            (warning, "order.lines.includes(_event.data.lines[0])"),
            (warning, "['x', 'y'].includes(order.kind)"),
            (warning, "order.tags > 0"),
            (warning, "cents > 'many'"),
            (warning, "cents === NaN"),
            (warning, "typeof order.tags === 'array'"),
            (warning, "name.toLowerCase() === 'Yes'"),
            (warning, "_event.name === 'gone'"),
            ("", "Same(_event.data.tags, order.tags) && !Same(_event.data, order)"),
            ("", "_event.data.cents == '5' && _event.data.ok == 1 && name == cents && cents > '5'"),
            (
                "",
                "_event.data.either === 'a' || _event.data.either === 1 || _event.data.anything === order",
            ),
            ("", "order.to === null || order.to !== undefined || free === 'a' || 1 === 2"),
            ("", "mode === 'live' && JSON.parse(name) === 1 && _event.name === 'go.on'"),
            (
                "",
                "order.shapes[0].is === 'square' && order.kind === other.kind && order.tags.includes(name)",
            ),
        ],
    );
}

#[test]
fn identity_is_left_alone_where_two_variables_can_hold_one_value() {
    let choosing = |chosen: &str| {
        content(&format!(
            r#"<assign location="free" expr="{chosen}"/>
            <foreach array="order.lines" item="line"><log expr="line === free"/></foreach>"#
        ))
    };
    assert_rows(
        choosing,
        &[("", "order.lines[0]"), ("warning[never-equal]", "_event.data.lines[0]")],
    );
}

#[test]
fn methods_that_a_type_lacks_are_reported() {
    let (error, warning) = ("error[unknown-method]", "warning[unknown-method]");
    assert_rows(
        guard,
        &[
            (error, "cents.trim() === ''"),
            (error, "name.toFixed(2)"),
            (error, "order.to.includes('a')"),
            (error, "order.tags.startsWith('a')"),
            (error, "order.lines[0].parts[0].code.trim()"),
            (error, "name &amp;&amp; (name) . contains('&lt;')"),
            (error, "order.tags.length() > 0"),
            (error, "order.to.some(part => part)"),
            (warning, "count.trim()"),
            (warning, "name || cents.trim()"),
            (warning, "order.tags.filter(tag => tag).trim()"),
            (
                "",
                "order.either.trim() && free.trim() && order.anything.trim() && cents.toFixed(2).trim()",
            ),
            ("", "typeof cents === 'string' && cents.trim()"),
            (
                "",
                "order.tags.some(cents => cents.trim()) && name.match(/a=b/) && order.hasOwnProperty('to')",
            ),
        ],
    );
    assert_rows(
        content,
        &[
            ("", r#"<assign location="count" expr="name"/><log expr="count.trim()"/>"#),
            ("", r#"<script>count = 'a'</script><log expr="count.trim()"/>"#),
            ("", r#"<script>Number.prototype.trim = () => 1</script><log expr="cents.trim()"/>"#),
            (
                "",
                r#"<assign location="free" expr="{twice: n => 2 * n}"/><log expr="free.twice(1)"/>"#,
            ),
            (
                warning,
                r#"<assign location="count" expr="count + cents"/><log expr="count.trim()"/>"#,
            ),
        ],
    );
}

#[test]
fn fields_that_items_lack_are_reported() {
    let (unknown, optional) = ("warning[unknown-field]", "warning[optional-field]");
    let each = |body: &str| {
        content(&format!(
            r#"<foreach array="_event.data.lines" item="line" index="i">{body}</foreach>"#
        ))
    };
    assert_rows(
        each,
        &[
            (unknown, r#"<log expr="line.idd"/>"#),
            (unknown, r#"<log expr="order.lines[i].idd"/>"#),
            (unknown, r#"<log expr="order.lines.at(-1)?.idd"/>"#),
            (unknown, r#"<log expr="order.prices[name].gross"/>"#),
            (unknown, r#"<log expr="order.shapes[0].width"/>"#),
            (unknown, r#"<log expr="rows[0].idd"/>"#),
            (unknown, r#"<log expr="line.id.size"/>"#),
            (unknown, r#"<foreach array="line.parts" item="part"><log expr="part.id"/></foreach>"#),
            (unknown, r#"<foreach array="line.parts" item="line"><log expr="line.id"/></foreach>"#),
            (unknown, r#"<assign location="free" expr="line"/><log expr="free.idd"/>"#),
            (optional, r#"<log expr="line.gift.note"/>"#),
            ("warning[never-equal]", r#"<if cond="line.size === 'm'"/>"#),
            ("warning[unknown-method]", r#"<log expr="i.trim()"/>"#),
            (
                "",
                r#"<log expr="[line.id.length, line.gift?.note, order.shapes[i].side, order.anything[0].x]"/>"#,
            ),
            ("", r#"<if cond="line.gift"><log expr="line.gift.note"/></if>"#),
            ("", r#"<assign location="rows[0].seen" expr="true"/><log expr="rows[0].seen"/>"#),
            ("", r#"<script>rows.push({seen: true})</script><log expr="rows[1].seen"/>"#),
            (
                "",
                r#"<assign location="rows" expr="[...rows, {seen: true}]"/><log expr="rows[1].seen"/>"#,
            ),
        ],
    );
    let prompt =
        |text: &str| content(&format!(r#"<rs:generate location="name" prompt="{text}"/>"#));
    assert_rows(
        prompt,
        &[
            (unknown, "{{range .order.lines}}{{.idd}}{{end}}"),
            (unknown, "{{range .order.lines}}{{if .gift.text}}A gift{{end}}{{end}}"),
            (unknown, "{{range .order.lines}}{{range .parts}}{{.id}}{{end}}{{end}}"),
            (unknown, "{{range .order.tags}}{{.name}}{{end}}"),
            ("warning[type-mismatch]", "{{range .name}}{{.}}{{end}}"),
            (
                "",
                "{{range .order.lines}}{{.id}} {{$.name}} {{range .parts}}{{.code}}{{else}}{{.size}}{{end}}{{end}}",
            ),
            ("", "{{range .order.prices}}{{.net}}{{end}} ${order} {{.order.to}}"),
        ],
    );
}

#[test]
fn conditions_that_assign_are_reported() {
    let warning = "warning[assigning-guard]";
    assert_rows(
        guard,
        &[
            ("error[assigning-guard]", "cents = 100"),
            ("error[assigning-guard]", "name &amp;&amp; (order.lines[count].id = 'a')"),
            (warning, "_event.data.ok = true || count"),
            (warning, "free = name.match(/a/)"),
            (warning, "++count > 2"),
            ("", "order.tags.some(tag => { let same = tag === name; return same })"),
            ("", "cents >= 100 && /a=b/.test(name)"),
        ],
    );
    assert_rows(
        content,
        &[
            (warning, r#"<if cond="name"><elseif cond="cents = 100"/></if>"#),
            ("", r#"<if cond="++count > 2"/><log expr="count = 1"/>"#),
        ],
    );
}

#[test]
fn objects_that_become_text_are_reported() {
    let warning = "warning[object-as-text]";
    assert_rows(
        |value| content(&format!(r#"<rs:generate location="name" promptexpr="{value}"/>"#)),
        &[
            (warning, "'Order: ' + order"),
            (warning, "`To ${_event.data.to}`"),
            (warning, "'To ' + (order.to || 'nowhere')"),
            (warning, "String(order.lines[0])"),
            (warning, "order.lines.join(', ')"),
            (
                "",
                "'Order: ' + JSON.stringify(order) + order.tags + order.tags.join() + order.anything + free",
            ),
            ("", "'' + {toString: () => 'a'}"),
        ],
    );
}

#[test]
fn delays_and_loops_get_what_they_need() {
    let (error, warning) = ("error[type-mismatch]", "warning[type-mismatch]");
    assert_rows(
        |delay| content(&format!(r#"<send event="late" delayexpr="{delay}"/>"#)),
        &[
            (error, "5000"),
            (error, "'5000'"),
            (error, "cents * 1000"),
            (error, "count + ' minutes'"),
            (error, "`${count}sec`"),
            (error, "order.kind"),
            (warning, "count"),
            ("", "count + 'ms'"),
            ("", "`${count}.5s`"),
            ("", "order.ok ? '1s' : name"),
            ("", "mode"),
        ],
    );
    assert_rows(
        |array| content(&format!(r#"<foreach array="{array}" item="item"/>"#)),
        &[
            (error, "_event.data"),
            (warning, "count"),
            ("", "Object.values(order.to)"),
            ("", "free"),
        ],
    );
}

#[test]
fn sent_data_must_be_able_to_fit() {
    let (error, warning) = ("error[type-mismatch]", "warning[type-mismatch]");
    let rows = [
        (error, r#"<param name="cnts" expr="count"/>"#),
        (error, r#"<param name="cents" expr="name + '!'"/>"#),
        (error, r#"<param name="cents" expr="'5'"/>"#),
        (error, r#"<content expr="{total: cents}"/>"#),
        (error, r#"<content expr="cents"/>"#),
        (error, ""),
        (warning, r#"<param name="cents" expr="mode"/>"#),
        (warning, r#"<content expr="order.to"/>"#),
        ("", r#"<param name="cents" expr="count"/><param name="more" expr="name"/>"#),
        ("", r#"<param name="cents" expr="order.either"/>"#),
        ("", r#"<content expr="order"/>"#),
        ("", r#"<content expr="{...order.anything}"/>"#),
    ];
    let taking = |event: &str| format!("<transition event='{event}' target='end' schema='CENTS'/>");
    let child = |states: String, event: &str| {
        format!(
            "<state><invoke id='c'><content><scxml>{DATA}{states}</scxml></content></invoke>{}</state>",
            taking(event)
        )
    };
    assert_rows(
        |data| {
            format!(
                "<state><onentry><send event='paid.late'>{data}</send></onentry>{}</state>",
                taking("paid")
            )
        },
        &rows,
    );
    assert_rows(
        |data| {
            child(
                format!(
                    "<final><onentry><send event='paid' target='#_parent'>{data}</send></onentry></final>"
                ),
                "paid",
            )
        },
        &rows,
    );
    assert_rows(
        |data| child(format!("<final><donedata>{data}</donedata></final>"), "done.invoke.c"),
        &rows,
    );
    assert_rows(
        |data| {
            format!(
                "<state id='s'><final><donedata>{data}</donedata></final>{}</state>",
                taking("done.state.s")
            )
        },
        &rows,
    );

    let two_endings = "<state><transition cond='cents' target='good'/><transition target='bad'/></state>
        <final id='good'><donedata><param name='cents' expr='cents'/></donedata></final><final id='bad'/>";
    assert_rows(|states| child(states.to_owned(), "done.invoke.c"), &[(warning, two_endings)]);
}

#[test]
fn a_typed_variable_gets_only_what_can_fit() {
    let (error, warning) = ("error[type-mismatch]", "warning[type-mismatch]");
    let rows = [
        (error, "{total: cents}"),
        (error, "{cents: order.lines[0].id}"),
        (warning, "order.lines[0]"),
        ("", "{cents: order.lines[0].parts[0].code}"),
        ("", "order"),
    ];
    let bill = "<datamodel><data id='bill' schema='CENTS'/></datamodel>";
    let param = |value: &str| {
        format!(
            r#"<state><invoke><param name="bill" expr="{value}"/><content><scxml>{bill}<final/></scxml></content></invoke></state>"#
        )
    };
    assert_rows(param, &rows);
    assert_rows(
        |value| {
            format!(
                r#"<state>{bill}<onentry><assign location="bill" expr="{value}"/></onentry></state>"#
            )
        },
        &rows,
    );
}

#[test]
fn a_state_reads_only_data_that_each_way_in_brings() {
    let warning = "warning[wrong-event]";
    let entered = |rest: &str| {
        format!(
            r#"<state id="a"><transition event="say" target="b" schema='TEXT'/></state><state id="b">{rest}</state>"#
        )
    };
    let reading =
        |way: &str| entered(&format!(r#"<onentry><log expr="_event.data.text"/></onentry>{way}"#));
    assert_rows(
        reading,
        &[
            (warning, r#"<transition event="error.communication" target="b"/>"#),
            (warning, r#"<transition event="pay" target="b" schema='CENTS'/>"#),
            (warning, r#"<transition event="retry" rs:from="staff" target="b"/>"#),
            (
                warning,
                r#"<onentry><send event="late" delay="1s"/></onentry><transition event="late" target="b"/>"#,
            ),
            (
                warning,
                r#"<transition event="error" target="again"/></state><state id="again"><transition target="b"/>"#,
            ),
            ("", r#"<transition event="say.more" target="b" schema='TEXT'/>"#),
            ("", r#"<transition event="say" target="b"/><transition event="error" target="end"/>"#),
        ],
    );
    assert_rows(
        |code| {
            entered(&format!(r#"<onentry>{code}</onentry><transition event="error" target="b"/>"#))
        },
        &[
            (warning, r#"<rs:generate location="name" prompt="They wrote: ${_event.data.text}"/>"#),
            ("", r#"<log expr="_event.data.text || name"/>"#),
            ("", r#"<log expr="_event.name === 'say' ? _event.data.text : name"/>"#),
            ("", r#"<if cond="count === 0"><log expr="_event.data.text"/></if>"#),
        ],
    );
    assert_rows(
        str::to_owned,
        &[
            (
                warning,
                r#"<state id="a"><onentry><log expr="_event.data.text"/></onentry><transition event="say" target="a" schema='TEXT'/></state>"#,
            ),
            (
                warning,
                r#"<state><onexit><log expr="_event.data.text"/></onexit>
            <transition event="say" target="end" schema='TEXT'/><transition event="pay" target="end" schema='CENTS'/></state>"#,
            ),
            (
                warning,
                r#"<state><transition event="say" schema='TEXT'><raise event="next"/></transition>
            <transition event="next" target="end"><log expr="_event.data.text"/></transition></state>"#,
            ),
            (
                "",
                r#"<state><transition event="say" target="end"><log expr="_event.data.text"/></transition></state>"#,
            ),
        ],
    );
}

#[test]
fn an_invocation_starts_after_the_raised_events() {
    let warning = "warning[wrong-event]";
    let invoking = |places: &str| {
        let [leaving, taking, entering, beside] = places.split('|').collect::<Vec<_>>()[..] else {
            panic!()
        };
        format!(
            r#"<parallel><state><state id="a"><onexit>{leaving}</onexit>
              <transition event="say" target="b" schema='TEXT'>{taking}</transition></state>
            <state id="b"><onentry>{entering}</onentry>
              <invoke type="rust" src="find" id="find"><param name="text" expr="_event.data.text"/></invoke>
              <transition event="invalid done.invoke.find error" target="a"/></state></state>
            <state><transition event="say">{beside}</transition></state></parallel>"#
        )
    };
    assert_rows(
        invoking,
        &[
            (warning, "<raise event='audit'/>|||"),
            (warning, "|<raise event='audit'/>||"),
            (warning, "||<if cond='count'><send event='audit' target='#_internal'/></if>|"),
            (warning, "|||<raise event='audit'/>"),
            ("", "|<send event='audit'/>||"),
            ("", "||<if cond='count'><raise event='invalid'/></if>|"),
            ("", "|||"),
        ],
    );
}

#[test]
fn following_the_help_mends_the_fault() {
    for (cond, faulty) in [
        ("_event.data.tags === order.tags", "_event.data.tags === order.tags"),
        ("_event.data.to !== order.to", "_event.data.to !== order.to"),
        ("_event.data.ok === 'true'", "'true'"),
        ("_event.data.name === 5", "5"),
        ("_event.data.name === cents", "cents"),
        ("cents.trim()", "cents"),
        ("order.tags.size()", "order.tags.size()"),
        ("order.lines[0].idd", "idd"),
        ("order.tags > 0", "order.tags"),
        ("typeof free === 'array'", "typeof free === 'array'"),
        ("name === 'To ' + order.to", "order.to"),
    ] {
        let [found] = &findings(&guard(cond))[..] else { panic!("{cond}") };
        let advised = found.help().unwrap().split('`').nth(1).unwrap();
        let mended = findings(&guard(&cond.replace(faulty, advised)));
        assert!(mended.is_empty(), "{found}\n{}", mended[0]);
    }
}

#[test]
fn an_identifier_is_known_only_if_the_model_has_no_hand_in_it() {
    const ID: &str =
        r#"{"required": ["order_id"], "properties": {"order_id": {"type": "string"}}}"#;
    let asking = |filler: &str| {
        let filler = filler.replace(
            "FILL",
            &format!(r#"schema='{ID}'><assign location="order_id" expr="_event.data.order_id"/>"#),
        );
        format!(
            r#"<state><datamodel><data id="order_id" expr="''"/></datamodel><onentry><rs:generate prompt="Go"/></onentry>
            <transition event="cancel" target="end" schema='{ID}'/>{filler}</state>"#
        )
    };
    let search = r#"<transition event="search" schema='TEXT'><assign location="name" expr="_event.data.text"/></transition>"#;
    let call = |param: &str| {
        format!(
            r#"{search}<invoke type="rust" src="find" id="f" namelist="{param}"/><transition event="done.invoke.f" FILL</transition>"#
        )
    };
    assert_rows(
        asking,
        &[
            ("warning[known-identifier]", ""),
            (
                "warning[known-identifier]",
                r#"<transition event="open" rs:from="staff" FILL</transition>"#,
            ),
            ("warning[known-identifier]", &call("cents")),
            ("", &call("name")),
            ("", r#"<transition event="look_up" FILL</transition>"#),
        ],
    );
}

#[test]
fn a_schema_on_a_shorter_name_makes_a_host_functions_result() {
    for (id, transitions, result) in [
        (
            "id='tool.look'",
            "<transition event='done.invoke.tool' schema='TEXT'/>",
            "DoneInvokeTool",
        ),
        ("", "<transition event='done.invoke' schema='TEXT'/>", "DoneInvoke"),
        (
            "id='tool.look'",
            "<transition event='done.invoke.tool' schema='TEXT'/><transition event='done.invoke.tool.look'/>",
            "DoneInvokeTool",
        ),
        (
            "id='tools'",
            "<transition event='done.invoke.tool' schema='TEXT'/><transition event='*'/>",
            "()",
        ),
    ] {
        let code = expand(&chart(&format!(
            "<state><invoke type='rust' src='look' {id}/>{transitions}</state>"
        )))
        .unwrap()
        .code;
        assert!(code.contains(&format!("pub type LookResult = {result};")), "{transitions}");
    }
}

#[test]
fn a_childs_result_has_the_fields_that_it_ends_with() {
    let taking = |cond: &str| {
        format!(
            r#"<state><invoke id="c"><content><scxml><state><transition event="a" target="good"/><transition event="b" target="bad"/></state>
              <final id="good"><donedata><param name="total" expr="1"/></donedata></final><final id="bad"/></scxml></content></invoke>
            <transition event="done.invoke.c" cond="{cond}" target="end"/></state>"#
        )
    };
    assert_rows(
        taking,
        &[("warning[unknown-field]", "_event.data.cents > 0"), ("", "_event.data?.total > 0")],
    );
}

#[test]
fn a_method_that_is_not_called_is_told_from_a_field() {
    for (read, help) in [
        ("text.toLowerCase", "call it: `toLowerCase(..)`"),
        ("text.lower", "it has `length`"),
        ("trim", "it has `text`"),
    ] {
        let chart = format!(
            r#"<state><transition event="go" cond="_event.data.{read} === 'yes'" schema='{TEXT}'/></state>"#
        );
        let error = crate::expand(&crate::document(&chart)).err().unwrap().to_string();
        assert!(error.contains(help), "{error}");
    }
}
