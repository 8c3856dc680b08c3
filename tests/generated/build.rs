//! Writes the generated documents and compiles them. The tests generate the same ones again.

#[path = "generate/chart.rs"]
mod chart;
#[path = "generate/chart_xml.rs"]
mod chart_xml;
#[path = "generate/edits.rs"]
mod edits;
#[path = "generate/expression.rs"]
mod expression;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=generate");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::create_dir_all(out.join("agentml"))?;
    // Not `compile`, since random documents earn warnings, and are newer than each run of this script.
    let compile = |stem: &str, document: String| -> Result<String, Box<dyn Error>> {
        let path = out.join(format!("{stem}.aml"));
        fs::write(&path, document)?;
        let code = agentml_build::Builder::new().lenient(true).expand(path)?.code;
        fs::write(out.join(format!("agentml/{stem}.rs")), &code)?;
        Ok(code)
    };

    let (mut modules, mut runs) = (String::new(), String::new());
    for (number, chart) in chart::charts().iter().enumerate() {
        compile(
            &format!("chart_{number}"),
            chart_xml::document(chart, if number % 4 == 0 { 260 } else { 0 }),
        )?;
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

    for (stem, script) in [("native_tier", ""), ("script_tier", "<script>0</script>")] {
        let code = compile(stem, expression_document(script))?;
        assert_eq!(
            code.contains("require_script!"),
            !script.is_empty(),
            "{stem} is in the other tier"
        );
    }
    Ok(())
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
