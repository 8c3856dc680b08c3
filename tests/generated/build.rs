//! Writes the generated documents and compiles them. The tests generate the same ones again.

#[path = "generate/assistants.rs"]
mod assistants;
#[path = "generate/chart.rs"]
mod chart;
#[path = "generate/chart_xml.rs"]
mod chart_xml;
#[path = "generate/edits.rs"]
mod edits;
#[path = "generate/expression.rs"]
mod expression;
#[path = "generate/payments.rs"]
mod payments;
#[path = "generate/schema.rs"]
mod schema;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use agentml_build::{Builder, Diagnostic, Level};

use self::payments::Agent;

/// Random paying agents are tried until this many documents of so many proved ones have been filled.
const PAYMENT_DOCUMENTS: usize = 6;
const AGENTS_IN_A_DOCUMENT: usize = 20;
/// Random assistants are tried until so many have been proved for each policy on calls.
const ASSISTANTS_OF_A_POLICY: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=generate");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::create_dir_all(out.join("agentml"))?;
    // Not `compile`, since random documents earn warnings, and are newer than each run of this script.
    let compile = |stem: &str, document: String| -> Result<String, Box<dyn Error>> {
        let path = out.join(format!("{stem}.aml"));
        fs::write(&path, document)?;
        let code = Builder::new().lenient(true).expand(path)?.code;
        fs::write(out.join(format!("agentml/{stem}.rs")), &code)?;
        Ok(code)
    };

    let (mut modules, mut runs) = (String::new(), String::new());
    for (number, (chart, style, spare)) in chart_xml::cases().into_iter().enumerate() {
        compile(&format!("chart_{number}"), chart_xml::document(&chart, style, spare))?;
        writeln!(modules, "agentml_runtime::include_agent!(\"chart_{number}\");")?;
        writeln!(runs, "run::<chart_{number}::Chart>,")?;
    }
    fs::write(out.join("charts.rs"), format!("{modules}const RUNS: &[Run] = &[{runs}];"))?;

    println!("cargo::rerun-if-changed=../../examples/refund/refund.aml");
    let mut modules = String::new();
    for (name, replacements) in edits::EDITS {
        compile(name, edits::edited(replacements))?;
        writeln!(modules, "agentml_runtime::include_agent!({name:?});")?;
    }
    fs::write(out.join("edits.rs"), modules)?;

    let (mut modules, mut documents, mut seeds) = (String::new(), String::new(), 0..);
    for number in 0..PAYMENT_DOCUMENTS {
        let (stem, mut agents) = (format!("payments_{number}"), Vec::new());
        while agents.len() < AGENTS_IN_A_DOCUMENT {
            let agent = seeds.next().map(Agent::generate).ok_or("there are no more seeds")?;
            if is_proved(&agent, &out)? {
                agents.push(agent);
            }
        }
        let (_, root) = payments::files(&stem, &agents).pop().ok_or("there is no root")?;
        compile(&stem, root)?;
        let seeds: Vec<_> = agents.iter().map(|agent| agent.seed).collect();
        writeln!(modules, "agentml_runtime::include_agent!({stem:?});")?;
        writeln!(documents, "(run::<{stem}::Chart>, &{seeds:?}),")?;
    }
    let documents = format!("const DOCUMENTS: &[(Run, &[u64])] = &[{documents}];");
    fs::write(out.join("payments.rs"), modules + &documents)?;

    let (mut modules, mut runs, mut seeds) = (String::new(), String::new(), 0..);
    let policies = assistants::POLICIES.repeat(ASSISTANTS_OF_A_POLICY).into_iter().map(Some);
    for (number, policy) in policies.chain([None]).enumerate() {
        let stem = policy.map_or("careless".to_owned(), |_| format!("assistant_{number}"));
        let seed = loop {
            let seed = seeds.next().ok_or("there are no more seeds")?;
            let [(child, text), (_, root)] = assistants::files(&stem, seed, policy);
            fs::write(out.join(child), text)?;
            if compile(&stem, root).is_ok() && can_pay(&out.join(format!("{stem}.aml"))) {
                break seed;
            }
        };
        writeln!(modules, "agentml_runtime::include_agent!({stem:?});")?;
        if let Some(policy) = policy {
            writeln!(runs, "(run::<{stem}::Chart>, Policy::{policy:?}, {seed}),")?;
        }
    }
    let runs = format!("const ASSISTANTS: &[(Run, Policy, u64)] = &[{runs}];");
    fs::write(out.join("assistants.rs"), modules + &runs)?;

    compile("cents", include_str!("generate/cents.aml").to_owned())?;
    compile("typed", schema_document(&out)?)?;
    let found = Builder::new().check(out.join("typed.aml"));
    if let Some(untyped) = found.iter().find(|found| found.code() == "untyped-schema") {
        return Err(untyped.to_string().into());
    }

    for (tier, script) in [("native", ""), ("script", "<script>0</script>")] {
        let lists = include_str!("generate/lists.aml").replace("<!-- script -->", script);
        for (name, document) in [("tier", expression_document(script)), ("lists", lists)] {
            let stem = format!("{tier}_{name}");
            assert_eq!(
                compile(&stem, document)?.contains("require_script!"),
                !script.is_empty(),
                "{stem} is in the other tier"
            );
        }
    }
    Ok(())
}

/// Whether the compiler has nothing to say against an agent's policy. Its child's file is left in `folder`.
fn is_proved(agent: &Agent, folder: &Path) -> std::io::Result<bool> {
    for (name, text) in payments::files("candidate", std::slice::from_ref(agent)) {
        fs::write(folder.join(name), text)?;
    }
    let objects =
        |found: &Diagnostic| found.level() == Level::Error || found.code() == "weak-policy";
    Ok(!Builder::new().check(folder.join("candidate.aml")).iter().any(objects))
}

/// Whether all of an assistant's states can be reached. A call that is never made meets every policy.
fn can_pay(path: &Path) -> bool {
    Builder::new().check(path).iter().all(|found| found.code() != "unreachable-state")
}

/// On the event `askN` its model is asked for `valueN`, which has the `N`th schema. Those go into `folder`.
fn schema_document(folder: &Path) -> Result<String, Box<dyn Error>> {
    let (mut transitions, mut states) = (String::new(), String::new());
    for (number, (schema, _)) in schema::samples().iter().enumerate() {
        fs::write(folder.join(format!("schema_{number}.json")), schema.to_string())?;
        write!(transitions, r#"<transition event="ask{number}" target="s{number}"/>"#)?;
        write!(
            states,
            r#"<state id="s{number}">
              <onentry><rs:generate model="openai/m" prompt="Answer."/></onentry>
              <transition event="value{number}" schema="schema_{number}.json" target="idle"/>
            </state>"#
        )?;
    }
    Ok(format!(
        r#"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust" rs:allow="missing-description silent-hang">
          <state id="idle">{transitions}</state>{states}
        </agentml>"#
    ))
}

/// On the event `eN` it logs the `N`th expression's value, in a form that tells all values apart.
fn expression_document(script: &str) -> String {
    let transitions =
        expression::expressions().into_iter().enumerate().map(|(number, expression)| {
            let expression =
                expression.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
            format!(
                r##"<transition event="e{number}" schema="payload:#/Payload">
                  <assign location="result" expr="{expression}"/><raise event="show"/>
                </transition>"##
            )
        });
    format!(
        r#"<agentml xmlns="github.com/agentflare-ai/agentml" use:payload="{}/generate/payload.json">
          <datamodel>
            <data id="result"/> <data id="unset"/> <data id="count" expr="3"/> <data id="word" expr="'12px'"/>
            <data id="flag" expr="true"/> <data id="list" expr="[1, 'b', null, [2]]"/>
            <data id="record" expr="{{b: 1, 2: 'two', a: {{c: false}}}}"/>
            <data id="typed" expr="-7" schema='{{"type": "integer"}}'/>
          </datamodel>
          {script}
          <state id="ready">
            <transition event="show">
              <log expr="`${{typeof result}} ${{result}} ${{JSON.stringify(result)}} ${{result === 0 ? 1 / result : ''}}`"/>
            </transition>
            <transition event="error.execution"><log expr="'throws'"/></transition>
            {}
          </state>
        </agentml>"#,
        env!("CARGO_MANIFEST_DIR"),
        transitions.collect::<String>()
    )
}
