//! Policies that cannot be held to as they are written.

use agentml_build::Builder;

use super::{CHILD, errors, spelled_out};
use crate::folder;

const CHART: &str = r#"DATA<state id="a">CHAT<rs:tool name="pay" ARGS/><rs:tool name="wire" src="child.aml" ARGS/></state>"#;

#[test]
fn each_mistake_is_named() {
    let mistakes = [
        (r#"<rs:require call="pya" by="staff"/>"#, "did you mean `pay`?"),
        (r#"<rs:require call="pay,wire" by="staff"/>"#, "no commas"),
        (r#"<rs:require call=" " by="staff"/>"#, "expected the name of a function"),
        (r#"<rs:require call="pay"/>"#, "needs `since`, `until`, `holds`, `by` or `trusted`"),
        (r#"<rs:require since="x"/>"#, "needs `call`"),
        (r#"<rs:require call="pay" enter="a" unless="ok"/>"#, "cannot both be given"),
        (r#"<rs:require call="pay" after="x"/>"#, r#"write since="x""#),
        (r#"<rs:require call="pay" unless="ok"/>"#, "or write `holds`"),
        (r#"<rs:require call="pay" by="model"/>"#, "no model can play one"),
        (r#"<rs:require call="pay" since="done.tool.wir"/>"#, "did you mean `done.tool.wire`?"),
        (r#"<rs:require call="pay" until="done.tool.wir"/>"#, "no call ends in"),
        (r#"<rs:require call="pay" until="staff.*"/>"#, "it covers every longer one"),
        (
            r#"<rs:require call="pay" since="done.tool.wire" until="done.tool"/>"#,
            "it is in `since` too",
        ),
        (r#"<rs:require call="pay" trusted="too"/>"#, "did you mean `to`?"),
        (r#"<rs:require call="pay" holds="_args.cent &lt; 5"/>"#, "did you mean `cents`?"),
        (r#"<rs:require call="pay" holds="_event.data"/>"#, "a policy may use only"),
        (r#"<rs:require call="pay" holds="/a/.test(_args.to)"/>"#, "a policy may use only"),
        (r#"<rs:require call="pay" holds="nothing"/>"#, "`nothing` is not declared"),
        (r#"<rs:limit call="pay"/>"#, "needs `times`, or `sum` and `max`"),
        (r#"<rs:limit call="pay" sum="_args.cents"/>"#, "needs `max`"),
        (r#"<rs:limit call="pay" times="-1"/>"#, "`times` must be a whole number"),
        (r#"<rs:limit call="pay" sum="_args.cents" max="NaN"/>"#, "`max` must be a number"),
        (r#"<rs:limit call="pay" sum="_args.to" max="5"/>"#, "is never a number"),
        (r#"<rs:limit call="pay" sum="_args.euros" max="5"/>"#, "has no argument `euros`"),
        (
            r#"<rs:limit call="wire" times="1"/><state id="b"><invoke src="child.aml"/></state>"#,
            "is also started here",
        ),
        (
            r#"<state id="b"><rs:limit call="pay" times="1"/></state>"#,
            "stands directly in the root",
        ),
        (
            r#"<state id="b"><transition cond="Untainted()" target="a"/></state>"#,
            "cannot be called here",
        ),
        (
            r#"<state id="b"><transition rs:untrusted="true" target="a"/></state>"#,
            "this transition has none",
        ),
    ];
    for (mistake, wanted) in mistakes {
        let found = errors(&format!("{mistake}{CHART}"), CHILD);
        assert!(
            matches!(&found[..], [only] if only.to_string().contains(wanted)),
            "{mistake}: {found:#?}"
        );
    }
}

#[test]
fn what_a_proved_policy_leaves_open_is_warned_of() {
    let warns = |text: &str, wanted: &str| {
        let folder = folder(&[("a.aml", spelled_out(text).as_bytes())]);
        let found = Builder::new().check(folder.path().join("a.aml"));
        assert!(found.iter().any(|it| it.message().contains(wanted)), "{found:#?}");
    };
    warns(
        r#"<rs:limit call="pay" times="1"/>DATA<state id="a">PAY<transition event="done.invoke error.invoke" target="a"/></state>"#,
        "once its limit is reached",
    );
    warns(
        r#"<rs:require call="pay" since="login"/>DATA<state id="a"><onentry><rs:generate model="openai/m" prompt="Go."/></onentry><transition event="login" target="b"/></state><state id="b">PAY</state>"#,
        "can meet this policy by itself",
    );
    warns(
        r#"<rs:require call="pay" until="done.tool.read"/>DATA<state id="a">CHAT<rs:tool name="peek" tell="it"><rs:let name="it" call="read"/></rs:tool>
        <state id="b"><rs:tool name="pay" ARGS/><rs:tool name="read" target="c"/></state><state id="c"/></state>"#,
        "raises no `done.tool.read`",
    );
}
