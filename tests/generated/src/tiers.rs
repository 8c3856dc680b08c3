//! An expression has the same value as Rust as it has on QuickJS.

use agentml_runtime::serde_json::json;

use crate::expression::expressions;
use crate::reported;

agentml_runtime::include_agent!("native_tier");
agentml_runtime::include_agent!("script_tier");

#[test]
fn generated_expressions_agree() {
    let mut native = native_tier::Machine::builder("c").start().unwrap();
    let mut script = script_tier::Machine::builder("c").start().unwrap();
    let payloads = [
        json!({"whole": 4, "text": "7", "kind": "big"}),
        json!({"whole": -2, "text": "", "kind": "small", "maybe": 0.25, "inner": {"ok": true}}),
    ];
    let (mut differences, mut thrown) = (Vec::new(), 0);
    let expressions = expressions();
    for (number, expression) in expressions.iter().enumerate() {
        for payload in &payloads {
            native.send_json(&format!("e{number}"), payload.clone()).unwrap();
            script.send_json(&format!("e{number}"), payload.clone()).unwrap();
            let (found, expected) = (reported(&mut native), reported(&mut script));
            thrown += usize::from(expected == ["throws"]);
            if found != expected {
                differences.push(format!("{expression} is {found:?}, not {expected:?}"));
            }
        }
    }
    differences.dedup();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!((1..expressions.len() / 2).contains(&thrown), "{thrown} threw, which shows too little");
}
