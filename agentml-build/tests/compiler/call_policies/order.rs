//! `since` and `until`.

use super::{judge, proved, refused};

const SINCE: &str = r#"since="login""#;
const SESSION: &str = r#"since="login" until="logout""#;
const OUT: &str =
    r#"<state id="out"><transition event="login" rs:from="auth" target="in"/></state>"#;
const LOGOUT: &str = r#"<transition event="logout" rs:from="auth" target="out"/>"#;
const WEB: &str = r#"until="done.tool.read""#;

#[test]
fn since() {
    let inside = |body: &str| format!("{OUT}\n<state id=\"in\">{body}</state>");
    judge("since", &[
        proved("once is enough", SINCE, &inside(r#"PAY<transition event="again" target="in"/>"#)),
        proved("either event", r#"since="login sso""#, r#"<state id="out"><transition event="login" target="in"/><transition event="sso" target="in"/></state><state id="in">PAY</state>"#),
        proved("in a child", SINCE, &inside(r#"<invoke src="child.aml"/>"#)),
        proved("taken in the child", SINCE, r#"<state id="a"><invoke src="child.aml" autoforward="true"/></state>"#)
            .with_child(r#"DATA<state id="out"><transition event="login" target="in"/></state><state id="in">PAY</state>"#),
        proved("another region has it", SINCE, &format!(r#"<parallel id="all"><state id="who">{OUT}<state id="in"/></state><state id="talk">CHAT<rs:tool name="pay"><rs:check cond="In('in')" reason="No."/></rs:tool></state></parallel>"#)),
        refused("a way round", SINCE, &inside("PAY").replacen("</state>", r#"<transition event="guest" target="in"/></state>"#, 1), (r#""guest" target="in""#, r#""guest" target="out""#)),
        refused("a shared transition", SINCE, r#"<state id="out"><transition event="login guest" target="in"/></state><state id="in">PAY</state>"#, ("login guest", "login")),
        refused("a longer name", SINCE, &inside(r#"PAY<transition event="login.failed" target="out"/>"#), (r#"<state id="out">"#, "OLDHELP")),
        refused("no target", r#"since="done.tool.login""#, r#"<state id="a">CHAT<state id="b"><rs:tool name="login"/><rs:tool name="pay"/></state></state>"#, (r#"<rs:tool name="login"/>"#, r#"<rs:tool name="login" target="c"/></state><state id="c">"#)),
        refused("a let", SINCE, r#"<state id="a">CHAT<state id="out"><transition event="login" target="in"/><rs:tool name="look"><rs:let name="it" call="pay"/></rs:tool></state><state id="in"></state></state>"#, (r#"<rs:tool name="look"><rs:let name="it" call="pay"/></rs:tool></state><state id="in">"#, r#"</state><state id="in"><rs:tool name="look"><rs:let name="it" call="pay"/></rs:tool>"#)),
        refused("a child, too early", SINCE, r#"<state id="out"><transition event="login" target="in"/><invoke src="child.aml"/></state><state id="in"></state>"#, (r#"<invoke src="child.aml"/></state><state id="in">"#, r#"</state><state id="in"><invoke src="child.aml"/>"#)),
        refused("an element of a server's", SINCE, r#"<state id="out"><transition event="login" target="in"/><onexit><mcp:call serverid="s" name="pay" location="to"/></onexit><transition event="quit" target="end"/></state><state id="in"></state><final id="end"/>"#, (r#"<transition event="quit" target="end"/>"#, "")),
    ]);
}

#[test]
fn until() {
    let inside = |body: &str| format!("{OUT}\n<state id=\"in\">{body}</state>");
    let web = |more: &str, rest: &str| {
        format!(
            r#"<state id="a">CHAT<state id="clean"><rs:tool name="pay"/><rs:tool name="read"{more}/>{rest}</state><state id="dirty"></state></state>"#
        )
    };
    judge("until", &[
        proved("log out, and in again", SESSION, &inside(&format!("PAY{LOGOUT}"))),
        proved("a child is left too", SESSION, &inside(&format!(r#"<invoke src="child.aml"/>{LOGOUT}"#))),
        proved("no payment after the web", WEB, &web(r#" target="dirty""#, "")),
        proved("after a child has read", WEB, r#"<state id="a">PAY<transition event="done.invoke.p" target="b"/></state><state id="b"><invoke src="child.aml"/></state>"#)
            .with_child(r#"<state id="c">ALONEREAD</state>"#),
        refused("nothing takes it", SESSION, &inside("PAY"), ("PAY", "OLDHELP")),
        refused("a guard lets it pass", SESSION, &inside(r#"PAY<transition event="logout" cond="ok" target="out"/>"#), ("PAY", "OLDHELP")),
        refused("it is ignored on the way", SESSION, &inside(&format!(r#"<transition event="next" target="on"/></state><state id="on">PAY{LOGOUT}"#)), (r#"<state id="in">"#, "OLDHELP")),
        refused("it leads back", SESSION, &inside(r#"PAY<transition event="logout" target="in"/>"#), (r#""logout" target="in""#, r#""logout" target="out""#)),
        refused("another region takes it first", SESSION, &format!(r#"{OUT}<parallel id="in"><state id="x"><state id="y"><transition event="logout" target="y"/></state></state><state id="z">PAY{LOGOUT}</state></parallel>"#), (r#""logout" target="y""#, r#""logout" target="out""#)),
        refused("the tool stays", WEB, &web("", ""), (r#"name="read""#, r#"OLD target="dirty""#)),
        refused("its result comes late", WEB, &web(r#" target="dirty""#, r#"<transition event="again" rs:from="user" target="clean"/>"#), (r#""user" target="clean""#, r#""user""#)),
        refused("a child reads meanwhile", WEB, r#"<state id="a">CHAT<rs:tool name="pay"/><invoke src="child.aml"/></state>"#, (r#"<invoke src="child.aml"/></state>"#, r#"<transition event="go" target="b"/></state><state id="b"><invoke src="child.aml"/></state>"#))
            .with_child(r#"<state id="c">ALONEREAD</state>"#),
        refused("a child goes on", SESSION, &inside(r#"<invoke src="child.aml"/>"#), (r#"<state id="in">"#, r#"OLD<transition event="logout" target="out"/>"#)),
    ]);
}
