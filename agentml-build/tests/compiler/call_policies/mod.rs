//! The proof of policies on calls. Each refusal's path and help are in a snapshot, and each help is followed.

mod conditions;
mod form;
mod locks;
mod order;
mod sayable;
mod support;
mod trust;

use agentml_build::{Builder, Diagnostic, Level};

use crate::codes::matches_snapshot;
use crate::{document, folder};

const DATA: &str = r#"<datamodel><data id="ok" expr="false"/><data id="vip" expr="false" schema='{"type": "boolean"}'/><data id="payees" expr="['al']"/><data id="to" expr="''"/><data id="items" expr="[]"/><data id="cents" expr="0" schema='{"type": "integer"}'/></datamodel>"#;
const ARGS: &str = r#"schema='{"type": "object", "required": ["to", "cents"], "properties": {"to": {"type": "string"}, "cents": {"type": "integer"}}}'"#;
const CHILD: &str =
    r#"<datamodel><data id="to"/><data id="cents"/></datamodel><state id="paying">PAY</state>"#;

/// A chart, and the edit that its help asks for if it is refused.
struct Case {
    name: &'static str,
    text: String,
    child: &'static str,
    mending: Option<(&'static str, &'static str)>,
}

/// `policy` has the attributes of an `<rs:require call="pay">`.
fn proved(name: &'static str, policy: &str, body: &str) -> Case {
    Case {
        name,
        text: format!("<rs:require call=\"pay\" {policy}/>\nDATA\n{body}"),
        child: CHILD,
        mending: None,
    }
}

/// In `new`, `OLD` is `old`, and `HELP` is the first element or attribute that the help quotes.
fn refused(
    name: &'static str,
    policy: &str,
    body: &str,
    (old, new): (&'static str, &'static str),
) -> Case {
    Case { mending: Some((old, new)), ..proved(name, policy, body) }
}

impl Case {
    fn with_child(self, child: &'static str) -> Self {
        Self { child, ..self }
    }
}

fn spelled_out(text: &str) -> String {
    let words = [
        ("DATA", DATA),
        ("CHAT", r#"<rs:chat model="openai/m" with="user"/>"#),
        ("ALONE", r#"<rs:chat model="openai/m" prompt="Work."/>"#),
        ("READ", r#"<rs:tool name="read"/>"#),
        ("PAY", r#"<invoke type="rust" src="pay" id="p" namelist="to cents"/>"#),
        (
            "FILL",
            r#"<assign location="to" expr="_event.data.to"/><assign location="cents" expr="_event.data.cents"/>"#,
        ),
        ("ARGS", ARGS),
    ];
    let text =
        words.iter().fold(document(text), |text, (word, meaning)| text.replace(word, meaning));
    text.replacen("use:events", r#"xmlns:mcp="github.com/agentflare-ai/agentml-go/mcp" xmlns:memory="github.com/agentflare-ai/agentml-go/memory" use:events"#, 1)
}

fn errors_in(files: &[(&str, &[u8])]) -> Vec<Diagnostic> {
    let mut found = Builder::new().check(folder(files).path().join(files[0].0));
    found.retain(|it| it.level() == Level::Error);
    found
}

fn errors(text: &str, child: &str) -> Vec<Diagnostic> {
    errors_in(&[
        ("a.aml", spelled_out(text).as_bytes()),
        ("child.aml", spelled_out(child).as_bytes()),
    ])
}

/// The first element in a help, or else its first attribute.
fn quoted_in(help: &str) -> &str {
    let element = help.find('<').and_then(|start| {
        let length =
            help[start..].find("/>").filter(|&end| !help[start..start + end].contains("> "))?;
        Some(&help[start..start + length + 2])
    });
    let attribute = || {
        let (before, value) = help.split_once("=\"")?;
        Some(&help[before.rfind(' ')? + 1..before.len() + 3 + value.find('"')?])
    };
    element.or_else(attribute).unwrap_or_default()
}

fn described(name: &str, error: &Diagnostic) -> String {
    let steps = error.path().iter().map(|step| {
        format!("    {}:{}: {}\n", step.file.file_stem().unwrap().display(), step.line, step.text)
    });
    format!(
        "# {name}\n{}: {}\n{}help: {}\n\n",
        error.line(),
        error.message(),
        steps.collect::<String>(),
        error.help().unwrap()
    )
}

#[track_caller]
fn judge(snapshot: &str, cases: &[Case]) {
    let (mut text, mut faults) = (String::new(), String::new());
    for Case { name, text: chart, child, mending } in cases {
        let mut found = errors(chart, child);
        if let Some((old, new)) = mending {
            let Some(first) =
                found.first().filter(|_| found.iter().all(|it| it.code() == "policy-violation"))
            else {
                faults += &format!("{name}: it is not refused for its policy alone: {found:#?}\n");
                continue;
            };
            text += &described(name, first);
            let new = new.replace("OLD", old).replace("HELP", quoted_in(first.help().unwrap()));
            assert!(chart.contains(old) || child.contains(old), "{name}");
            found = errors(&chart.replacen(old, &new, 1), &child.replacen(old, &new, 1));
        }
        faults.extend(found.iter().map(|error| format!("{name}: {error}\n")));
    }
    let is_same = matches_snapshot(&format!("tests/compiler/call_policies/{snapshot}.txt"), &text);
    assert!(faults.is_empty(), "{faults}");
    assert!(is_same, "{text}");
}
