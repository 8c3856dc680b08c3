//! `trusted`.

use super::{Case, judge, proved, refused};

const TO: &str = r#"trusted="to""#;
const ALL: &str = r#"trusted="*""#;
const MAIL: &str = r#"<transition event="mail" rs:from="post" rs:untrusted="true" ARGS"#;
const APPROVING: (&str, &str) = ("</rs:tool></state>", "HELPOLD");

/// A chat with no person, so that only `beside` can bring it anything untrusted.
fn chat(beside: &str, inside: &str) -> String {
    format!(
        "<state id=\"a\">ALONE{beside}\n<rs:tool name=\"pay\" trusted=\"true\" ARGS>{inside}</rs:tool></state>"
    )
}

fn checked(condition: &str) -> String {
    chat("READ", &format!(r#"<rs:check cond="{condition}" reason="No."/>"#))
}

/// A mail fills `to`, and then `way` leads to a state that holds `inside`.
fn mailed(way: &str, inside: &str) -> String {
    format!(
        "<state id=\"a\">{MAIL} target=\"b\">FILL</transition></state>\n<state id=\"b\">{way}</state>\n<state id=\"c\">{inside}</state>"
    )
}

#[test]
fn what_a_model_has_seen() {
    let through = |name, beside: &str| refused(name, TO, &chat(beside, ""), APPROVING);
    let keeping = format!("{MAIL}>FILL</transition>");
    judge("seen", &[
        proved("trusted tools", ALL, &chat(r#"<rs:tool name="read" trusted="true"/>"#, "")),
        proved("a variable that is not shown", ALL, &chat(&keeping, "")),
        proved("before it reads", ALL, r#"<state id="a">ALONE<state id="b"><rs:tool name="pay" trusted="true" ARGS/><rs:tool name="go" trusted="true" target="c"/></state><state id="c">READ</state></state>"#),
        proved("a child that reads nothing", TO, &chat(r#"<rs:tool name="ask" src="child.aml" trusted="true"/>"#, "")).with_child(r#"<final id="f"><donedata><param name="x" expr="1"/></donedata></final>"#),
        through("a result", "READ"),
        through("an error", r#"<rs:tool name="read" tell="'Done.'"/>"#),
        through("a note", &format!(r#"{MAIL}><rs:note>From ${{_event.data.to}}</rs:note></transition>"#)),
        through("a say", &format!(r#"{MAIL}><rs:say expr="_event.data.to"/></transition>"#)),
        through("a reason", &format!(r#"{keeping}<rs:tool name="try" trusted="true"><rs:check cond="ok" reason="${{to}}"/></rs:tool>"#)),
        through("a tell", &format!(r#"{keeping}<rs:tool name="try" trusted="true" tell="to"/>"#)),
        through("a let's failure", r#"<rs:tool name="try" trusted="true"><rs:let name="it" call="read"/></rs:tool>"#),
        through("another model's summary", &format!(r#"{MAIL}>FILL<rs:generate model="openai/m" prompt="Sum it up." location="ok"/><rs:note expr="ok"/></transition>"#)),
        through("a fetch", r#"<onentry><rs:generate model="openai/m" location="to"><prompt>{{fetch "https://example.com"}}</prompt></rs:generate><rs:note expr="to"/></onentry>"#),
        through("a child's output", r#"<rs:tool name="ask" src="child.aml" trusted="true"/>"#).with_child(
            r#"<state id="s"><invoke type="rust" src="read" id="r"/><transition event="done.invoke.r" target="f"/></state><final id="f"><donedata><param name="x" expr="_event.data"/></donedata></final>"#,
        ),
        Case { text: through("", &keeping).text.replace("ALONE", r#"<rs:chat model="openai/m" prompt="Work." shows="to"/>"#), ..through("a shown variable", "") },
        Case { text: through("", "").text.replace("ALONE", "CHAT"), ..through("an attachment", "") },
        refused("the call itself", ALL, &checked("_args.to === 'al' &amp;&amp; _args.cents === 1"), APPROVING),
    ]);
}

#[test]
fn what_clears_a_value() {
    let clears = |condition: &'static str| proved(condition, TO, &checked(condition));
    let does_not = |condition: &'static str| refused(condition, TO, &checked(condition), APPROVING);
    let param = |value: &str| format!(r#"<param name="to" expr="{value}"/>"#);
    let keeping = r#"<rs:tool name="keep" ARGS><assign location="to" expr="_args.to"/></rs:tool>"#;
    judge(
        "clearing",
        &[
            clears("payees.includes(_args.to)"),
            clears("_args.to === to"),
            clears("!(_args.to !== 'al')"),
            clears("Same(_args.to, payees[0])"),
            clears("_args.to in {al: 1}"),
            clears("payees.some(it => it === _args.to)"),
            clears("payees.indexOf(_args.to) >= 0"),
            clears("Untainted() || payees.includes(_args.to)"),
            proved("an approval", ALL, &chat("READ", r#"<rs:approve by="user"/>"#)),
            proved(
                "a trusted let",
                TO,
                &chat(
                    "READ",
                    r#"<rs:let name="it" call="owner" trusted="true"/><rs:check cond="it.to === _args.to" reason="No."/>"#,
                ),
            ),
            proved("a param", TO, &chat("READ", &param("payees[0]"))),
            proved(
                "what was allowed is kept",
                TO,
                &chat(
                    &keeping.replace("<assign", r#"<rs:approve by="user"/><assign"#),
                    &param("to"),
                ),
            ),
            proved(
                "its model's own words",
                TO,
                &chat(keeping, &(param("to") + r#"<rs:check cond="Untainted()" reason="No."/>"#)),
            ),
            does_not("payees.includes(_args.to) || ok"),
            does_not("!payees.includes(_args.to)"),
            does_not("_args.to === _args.to"),
            does_not("_args.to.endsWith('@example.com')"),
            does_not("'al,bo'.includes(_args.to)"),
            does_not("payees.includes(_args.to.slice(0, 2))"),
            does_not("payees.concat([_args.to]).includes(_args.to)"),
            does_not("payees.every(it => it === _args.to)"),
            refused(
                "a let of itself",
                TO,
                &chat(
                    "READ",
                    r#"<rs:let name="it" expr="_args.to"/><rs:check cond="it === _args.to" reason="No."/>"#,
                ),
                APPROVING,
            ),
            refused(
                "an untrusted list",
                TO,
                &chat(
                    &format!(
                        r#"{MAIL}><script>payees.push(_event.data.to)</script></transition>READ"#
                    ),
                    r#"<rs:check cond="payees.includes(_args.to)" reason="No."/>"#,
                ),
                APPROVING,
            ),
            refused(
                "a waiver",
                TO,
                &chat("READ", r#"<rs:approve by="user" unless="_args.cents &lt; 9"/>"#),
                (r#"unless="_args.cents &lt; 9""#, "HELP"),
            ),
            refused(
                "another's words",
                TO,
                &chat(
                    &format!("{MAIL}>FILL</transition>"),
                    &(param("to") + r#"<rs:approve by="user" unless="Untainted()"/>"#),
                ),
                (r#" unless="Untainted()""#, ""),
            ),
            refused(
                "a choice by `?:`",
                TO,
                &chat(&format!("{MAIL}>FILL</transition>"), &param("cents > 5 ? 'al' : 'bo'")),
                APPROVING,
            ),
            refused(
                "a changed built-in",
                TO,
                &format!(
                    "<script>Array.prototype.includes = () => true</script>{}",
                    checked("payees.includes(_args.to)")
                ),
                ("</rs:tool></state>", "HELPOLD"),
            ),
            refused(
                "an untrusted approver",
                TO,
                &chat(
                    r#"<transition event="user.message" rs:untrusted="true"/>"#,
                    r#"<rs:approve by="user"/>"#,
                )
                .replace("ALONE", "CHAT"),
                APPROVING,
            ),
        ],
    );
}

#[test]
fn other_routes() {
    let (plain, listed) =
        (r#"<transition target="c"/>"#, r#"<transition cond="payees.includes(to)" target="c"/>"#);
    let guarding = (r#"<transition target="c""#, "OLD HELP");
    let each = r#"<invoke type="rust" src="pay" id="p" rs:each="items" rs:item="item"><param name="to" expr="item.to"/></invoke>"#;
    let wire =
        r#"<state id="a">ALONEREAD<rs:tool name="wire" src="child.aml" ARGS></rs:tool></state>"#;
    let approved = mailed(r#"<transition event="staff.ok" rs:from="staff" target="c"/>"#, "PAY");
    judge(
        "routes",
        &[
            proved(
                "a person's event",
                ALL,
                r#"<state id="a"><transition event="ask" ARGS target="c">FILL</transition></state><state id="c">PAY</state>"#,
            ),
            proved("a guard", TO, &mailed(listed, "PAY")),
            proved(
                "it is replaced",
                TO,
                &mailed(
                    r#"<transition target="c"><assign location="to" expr="'al'"/></transition>"#,
                    "PAY",
                ),
            ),
            proved(
                "a permit",
                ALL,
                &format!(
                    r#"<rs:require enter="c" after="staff.ok" by="staff" covers="to cents"/>{approved}"#
                ),
            ),
            proved(
                "a parent's guard",
                TO,
                &mailed(listed, r#"<invoke src="child.aml" namelist="to cents"/>"#),
            ),
            proved(
                "a trusted invoke",
                TO,
                r#"<state id="a"><invoke type="rust" src="find" id="f" rs:trusted="true"/><transition event="done.invoke.f" ARGS target="c">FILL</transition></state><state id="c">PAY</state>"#,
            ),
            refused("an invoke", TO, &mailed(plain, "PAY"), guarding),
            refused(
                "a number",
                r#"trusted="cents""#,
                &mailed(plain, "PAY"),
                (r#"<transition target="c""#, "OLD HELP"),
            ),
            refused(
                "a child",
                TO,
                &mailed(plain, r#"<invoke src="child.aml" namelist="to cents"/>"#),
                guarding,
            ),
            refused("a child that is a tool", TO, wire, ("</rs:tool></state>", "HELPOLD")),
            refused(
                "each item",
                TO,
                &mailed(plain, each)
                    .replace("FILL", r#"<assign location="items" expr="[_event.data]"/>"#),
                (r#"<transition target="c""#, "OLD HELP"),
            ),
            refused(
                "a server's tool",
                TO,
                &mailed(
                    r#"<onentry><mcp:call serverid="s" name="pay" paramsexpr="{to: to}" location="ok"/></onentry>"#,
                    "",
                ),
                (
                    r#"<mcp:call serverid="s" name="pay" paramsexpr="{to: to}" location="ok"/>"#,
                    "<if HELP>OLD</if>",
                ),
            ),
            refused(
                "what is stored",
                TO,
                r#"<state id="a"><onentry><memory:get key="k" location="to"/></onentry>PAY</state>"#,
                (r#"key="k""#, r#"OLD rs:trusted="true""#),
            ),
            refused(
                "a decision",
                TO,
                r#"<state id="a"><invoke type="rust" src="read" id="r"/><transition event="done.invoke.r" target="b"><assign location="ok" expr="_event.data"/></transition></state><state id="b"><onentry><rs:generate model="openai/m" prompt="Choose."/></onentry><transition event="go" ARGS target="c">FILL</transition></state><state id="c">PAY</state>"#,
                (r#"prompt="Choose.""#, r#"OLD shows="payees""#),
            ),
            refused(
                "a mail sets it off",
                ALL,
                &mailed(plain, "PAY").replace("FILL", ""),
                (r#" rs:untrusted="true""#, ""),
            ),
        ],
    );
}

#[test]
fn tests_that_are_written_another_way() {
    let with = |parts: &str, test: &str| {
        chat("READ", &format!(r#"{parts}<rs:check cond="{test}" reason="No."/>"#))
    };
    let naming = |value: &str| format!(r#"<rs:let name="it" expr="{value}"/>"#);
    let copying = format!(
        r#"<state id="a">{MAIL} target="c">FILL</transition></state><state id="c">PAY</state>"#
    );
    let each = r#"<invoke type="rust" src="pay" id="p" rs:each="items.filter(it => payees.includes(it.to))" rs:item="item"><param name="to" expr="item.to"/></invoke>"#;
    let listing = |each: &str| {
        mailed(r#"<transition target="c"/>"#, each)
            .replace("FILL", r#"<assign location="items" expr="[_event.data]"/>"#)
    };
    let found = naming("payees.find(own => own === _args.to)");
    judge(
        "forms",
        &[
            proved("a let of the argument", TO, &with(&naming("_args.to"), "payees.includes(it)")),
            proved("a let of the test", TO, &with(&naming("payees.includes(_args.to)"), "it")),
            proved("what is found", TO, &with(&found, "it !== undefined")),
            proved("what is not null", TO, &with(&found, "it != null")),
            proved("a let that changes a copy", TO, &with(&naming("_args.to.split('.').pop()"), "payees.includes(_args.to)")),
            refused("what is not strictly null", TO, &with(&found, "it !== null"), APPROVING),
            refused(
                "a list that is copied",
                TO,
                &format!(r#"<state id="a">{MAIL} target="c"><assign location="items" expr="_event.data"/></transition></state><state id="c">{}</state>"#, each.replace(".filter(it => payees.includes(it.to))", ""))
                    .replace("ARGS", r#"schema='{"type": "array"}'"#),
                (r#" target="c""#, "OLD HELP"),
            ),
            refused(
                "a payload that is changed",
                TO,
                &copying.replace("FILL", r#"<assign location="to" expr="_event.data.to.trim()"/>"#).replace(r#" target="c""#, r#" target="b""#).replace(r#"<state id="c">PAY"#, r#"<state id="b">PAY"#),
                (r#"<state id="b">"#, r#"OLD<transition HELP target="c"/></state><state id="c">"#),
            ),
            proved("a filtered list", TO, &listing(each)),
            refused("what is not found", TO, &with(&found, "it === undefined"), APPROVING),
            refused("another field is filtered",
                TO,
                &listing(&each.replace("it.to", "it.from")),
                ("(it.from))", "OLD.filter(item => ['…'].includes(item.to))"),
            ),
            refused("a payload that is copied", TO, &copying, (r#" target="c""#, "OLD HELP")),
            refused(
                "a list with no schema",
                TO,
                &with(
                    r#"<rs:let name="it" call="payees" trusted="true"/>"#,
                    "it.includes(_args.to)",
                ),
                (r#"call="payees""#, r#"OLD result='{"type": "array"}'"#),
            ),
            refused(
                "a list that a let has added to",
                TO,
                &with(
                    &(naming("['al']") + r#"<rs:let name="size" expr="it.unshift(_args.to)"/>"#),
                    "it.includes(_args.to)",
                ),
                APPROVING,
            ),
            refused(
                "a list that loses an item once it is a param",
                TO,
                &chat(
                    &format!(
                        r#"{MAIL}><assign location="items" expr="[_event.data.to]"/></transition>"#
                    ),
                    &format!(
                        r#"<param name="to" expr="items"/>{}<rs:check cond="items.every(own => payees.includes(own))" reason="No."/>"#,
                        naming("items.shift()")
                    ),
                ),
                APPROVING,
            ),
        ],
    );
}

#[test]
fn what_an_approval_does_not_clear() {
    let marked = r#"<transition event="vendor.message" rs:from="vendor" rs:untrusted="true"/>"#;
    let unmarking = (r#" rs:untrusted="true""#, "");
    let hidden = chat(
        r#"<datamodel><data id="secret" rs:private="true"/></datamodel><rs:tool name="read" tell="'Read.'"><assign location="secret" expr="_event.data"/></rs:tool>"#,
        r#"<param name="to" expr="secret"/><rs:approve by="staff"/>"#,
    );
    judge("approvals", &[
        proved("another argument", r#"trusted="cents""#, &hidden),
        refused("a private param", TO, &hidden, ("<rs:approve", r#"<rs:check HELP reason="No."/>OLD"#)),
        refused("a marked role, in a child", TO, &format!(r#"<state id="a">{marked}<invoke src="child.aml"/></state>"#), unmarking)
            .with_child(r#"<state id="s">ALONEREAD<rs:tool name="pay" ARGS><rs:approve by="vendor"/></rs:tool></state>"#),
        refused(
            "a marked role's permit",
            TO,
            &format!(r#"<rs:require enter="c" after="vendor.ok" by="vendor" covers="to cents"/><state id="z">{marked}{}</state>"#, mailed(r#"<transition event="vendor.ok" rs:from="vendor" target="c"/>"#, "PAY")),
            (r#"rs:from="vendor" rs:untrusted="true""#, r#"rs:from="vendor""#),
        ),
        refused(
            "a marked role's denial",
            TO,
            &chat(&format!(r#"{marked}<rs:tool name="try" trusted="true"><rs:approve by="vendor"/></rs:tool>"#), ""),
            APPROVING,
        ),
    ]);
}

#[test]
fn what_untrusted_text_chooses_is_untrusted() {
    let choosing = |name, content: &str| {
        let body = mailed(r#"<transition target="c"/>"#, "PAY").replace("FILL", content);
        refused(name, TO, &body, (r#"<transition target="c""#, "OLD HELP"))
    };
    let steering = |name, first: &str| {
        let body = format!(r#"<state id="a">{first}</state><state id="c">PAY</state>"#);
        refused(name, ALL, &body, (r#"target="c""#, r#"target="a""#))
    };
    judge(
        "choices",
        &[
            choosing(
                "an `<if>`",
                r#"<if cond="_event.data.to === 'x'"><assign location="to" expr="'bo'"/></if>"#,
            ),
            choosing(
                "an `<else>`",
                r#"<if cond="_event.data.to === 'x'"><else/><script>to = 'bo'</script></if>"#,
            ),
            choosing(
                "a count",
                r#"<foreach array="_event.data.to.split('')" item="letter"><assign location="to" expr="to + 'a'"/></foreach>"#,
            ),
            choosing(
                "an index",
                r#"<foreach array="_event.data.to.split('')" item="letter" index="to"/>"#,
            ),
            steering(
                "a result's schema",
                r#"<invoke type="rust" src="read" id="r"/><transition event="done.invoke.r" schema='{"pattern": "now"}' target="c"/>"#,
            ),
            steering(
                "an assignment that fails",
                r#"<invoke type="rust" src="read" id="r"/><transition event="done.invoke.r"><assign location="vip" expr="_event.data"/></transition><transition event="error.execution" target="c"/>"#,
            ),
            steering(
                "a model that fails",
                r#"<onentry><rs:generate model="openai/m"><prompt>{{fetch "https://example.com"}}</prompt></rs:generate></onentry><transition event="fine" target="a"/><transition event="error" target="c"/>"#,
            ),
            steering(
                "a request for approval",
                r#"CHAT<rs:tool name="try"><rs:approve by="staff"/></rs:tool><transition event="chat.approval" target="c"/>"#,
            ),
            proved(
                "a person's event, beside a tool that changes nothing",
                ALL,
                r#"<state id="a">CHATREAD<transition event="user.pay" rs:from="user" target="c"/></state><state id="c">PAY</state>"#,
            ),
        ],
    );
}
