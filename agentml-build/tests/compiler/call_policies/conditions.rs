//! `holds`, and `by` with its `unless`.

use super::{judge, proved, refused};

const SMALL: &str = r#"holds="_args.cents &lt;= 500""#;
const OK: &str = r#"holds="ok""#;
const STAFF: &str = r#"by="staff boss" unless="_args.cents &lt;= 500""#;

fn tool(inside: &str) -> String {
    format!(r#"<state id="a">CHAT<rs:tool name="pay" ARGS>{inside}</rs:tool></state>"#)
}

fn check(condition: &str) -> String {
    format!(r#"<rs:check cond="{condition}" reason="No."/>"#)
}

/// `cents` is asked for, and then `way` leads to a state that holds `inside`.
fn asked(way: &str, inside: &str) -> String {
    format!(
        "<state id=\"a\"><transition event=\"ask\" ARGS target=\"b\">FILL</transition></state>\n<state id=\"b\">{way}</state>\n<state id=\"c\">{inside}</state>"
    )
}

#[test]
fn holds() {
    let guarded = r#"<transition cond="cents &lt;= 100" target="c"/>"#;
    let each = r#"<invoke type="rust" src="pay" id="p" rs:each="items" rs:item="item"><param name="cents" expr="item.cents"/></invoke>"#;
    let listed = r#"<state id="a"><transition event="ask" target="b"><assign location="items" expr="_event.data"/></transition></state><state id="b"><transition target="c"/></state>"#;
    let wire = |inside: &str| {
        format!(
            r#"<state id="a">CHAT<rs:tool name="wire" src="child.aml" ARGS>{inside}</rs:tool></state>"#
        )
    };
    judge("holds", &[
        proved("a tighter check", SMALL, &tool(&check("_args.to !== '' &amp;&amp; _args.cents &lt; 100"))),
        proved("through a let", SMALL, &tool(&format!(r#"<rs:let name="it" expr="_args.cents"/>{}"#, check("!(it > 500)")))),
        proved("by its schema", SMALL, &tool("").replace("ARGS", r#"schema='{"required": ["cents"], "properties": {"cents": {"type": "integer", "maximum": 9}}}'"#)),
        proved("a constant param", SMALL, &tool(r#"<param name="cents" expr="7"/>"#)),
        proved("a guard", SMALL, &asked(guarded, "PAY")),
        proved("a failed guard", SMALL, &asked(r#"<transition cond="cents > 500" target="a"/><transition target="c"/>"#, "PAY")),
        proved("a guard on the payload", SMALL, r#"<state id="a"><transition event="ask" ARGS cond="_event.data.cents &lt; 9" target="c">FILL</transition></state><state id="c">PAY</state>"#),
        proved("an assignment", OK, &asked(r#"<transition target="c"><assign location="ok" expr="true"/></transition>"#, "PAY")),
        proved("its first value", r#"holds="!ok""#, r#"<state id="a">PAY<transition event="freeze" target="b"><assign location="ok" expr="true"/></transition></state><state id="b"/>"#),
        proved("a state", r#"holds="In('c')""#, &asked(guarded, "PAY")),
        proved("one side of an alternative", r#"holds="vip || _args.cents &lt;= 500""#, &asked(guarded, "PAY")),
        proved("a parent's guard", SMALL, &asked(guarded, r#"<invoke src="child.aml" namelist="to cents"/>"#)),
        proved("a parent's variable", r#"holds="vip""#, &asked(r#"<transition cond="vip" target="c"/>"#, r#"<invoke src="child.aml"/>"#)),
        proved("a filtered list", SMALL, &format!(r#"{listed}<state id="c">{}</state>"#, each.replace(r#""items""#, r#""items.filter(it => it.cents &lt; 9)""#))),
        refused("no check", SMALL, &tool(""), ("</rs:tool>", "HELPOLD")),
        refused("a looser check", SMALL, &tool(&check("_args.cents &lt;= 500 || vip")), ("</rs:tool>", "HELPOLD")),
        refused("a let before the check", SMALL, &format!(r#"<state id="a">CHAT<rs:tool name="look" ARGS><rs:let name="it" call="pay"><param name="cents" expr="_args.cents * 2"/></rs:let>{}</rs:tool></state>"#, check("_args.cents &lt; 9")), ("<rs:let", "HELPOLD")),
        refused("no guard", SMALL, &asked(r#"<transition target="c"/>"#, "PAY"), (r#"<transition target="c""#, "OLD HELP")),
        refused("a write after the guard", SMALL, &asked(guarded, r#"<onentry><assign location="cents" expr="cents * 9"/></onentry>PAY"#), (r#"<assign location="cents" expr="cents * 9"/>"#, "")),
        refused("an assignment that may be cut off", OK, &asked(r#"<transition target="c"><log expr="items[0].x"/><assign location="ok" expr="true"/></transition>"#, "PAY"), (r#"<transition target="c"><log expr="items[0].x"/>"#, r#"<transition target="c">"#)),
        refused("each item", SMALL, &format!(r#"{listed}<state id="c">{each}</state>"#), (r#"<transition target="c""#, "OLD HELP")),
        refused("an element", SMALL, &asked(r#"<onentry><mcp:call serverid="s" name="pay" paramsexpr="{cents: cents}" location="to"/></onentry>"#, ""), (r#"<mcp:call serverid="s" name="pay" paramsexpr="{cents: cents}" location="to"/>"#, "<if HELP>OLD</if>")),
        refused("a child's call", SMALL, &wire(""), ("</rs:tool>", "HELPOLD")),
        refused("a parent's variable changes", OK, &asked(r#"<transition cond="ok" target="c"/>"#, r#"<invoke src="child.aml"/><transition event="doubt"><assign location="ok" expr="cents"/></transition>"#), (r#"event="doubt""#, r#"OLD target="a""#)),
    ]);
}

#[test]
fn by() {
    let approve = |attributes: &str| format!("<rs:approve {attributes}/>");
    judge(
        "by",
        &[
            proved("one of the roles", STAFF, &tool(&approve(r#"by="boss""#))),
            proved(
                "either of them",
                STAFF,
                &tool(&approve(r#"by="boss staff" unless="_args.cents &lt; 9""#)),
            ),
            proved(
                "two tiers",
                STAFF,
                &tool(
                    &(approve(r#"by="staff" unless="vip""#)
                        + &approve(r#"by="boss" unless="!vip || _args.cents &lt; 9""#)),
                ),
            ),
            proved("a check makes it needless", STAFF, &tool(&check("_args.cents &lt; 9"))),
            proved(
                "the same words",
                r#"by="user" unless="Untainted() || payees.includes(_args.to)""#,
                &tool(&approve(r#"by="user" unless="payees.includes(_args.to) || Untainted()""#)),
            ),
            proved(
                "a small invoke",
                STAFF,
                &asked(r#"<transition cond="cents &lt; 9" target="c"/>"#, "PAY"),
            ),
            refused("none", STAFF, &tool(""), ("</rs:tool>", "HELPOLD")),
            refused(
                "another role may too",
                STAFF,
                &tool(&approve(r#"by="staff user""#)),
                ("staff user", "staff"),
            ),
            refused(
                "a waiver of its own",
                r#"by="staff""#,
                &tool(&approve(r#"by="staff" unless="vip""#)),
                (r#" unless="vip""#, ""),
            ),
            refused(
                "a wider waiver",
                STAFF,
                &tool(&approve(r#"by="staff" unless="vip""#)),
                (r#"unless="vip""#, "HELP"),
            ),
            refused(
                "an invoke",
                STAFF,
                &asked(r#"<transition target="c"/>"#, "PAY"),
                (r#"<transition target="c""#, "OLD HELP"),
            ),
            refused(
                "the child's call is another",
                r#"by="staff""#,
                &format!(
                    r#"<state id="a">CHAT<rs:tool name="wire" src="child.aml" ARGS>{}</rs:tool></state>"#,
                    approve(r#"by="staff""#)
                ),
                (r#"call="pay""#, "HELP"),
            ),
        ],
    );
}

#[test]
fn an_enum_lists_what_an_argument_can_be() {
    let tool = r#"<state id="a">CHAT<rs:tool name="pay" schema='{"required": ["to"], "properties": {"to": {"enum": ["al", "bo"]}}}'></rs:tool></state>"#;
    let checking = ("</rs:tool>", "HELPOLD");
    judge(
        "enums",
        &[
            proved("a list of them", r#"holds="['al', 'bo', 'cy'].includes(_args.to)""#, tool),
            proved("another value", r#"holds="_args.to !== 'cy'""#, tool),
            refused("a shorter list", r#"holds="['al'].includes(_args.to)""#, tool, checking),
            refused("one of them", r#"holds="_args.to !== 'bo'""#, tool, checking),
        ],
    );
}
