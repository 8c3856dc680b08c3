//! Any text as an expression, in each kind of place that one is lowered for.
#![no_main]

libfuzzer_sys::fuzz_target!(|code: &str| {
    let code = code.replace('&', "&amp;").replace('"', "&quot;");
    let document = format!(
        r#"<agentml>
          <datamodel>
            <data id="any"/><data id="count" expr="1"/><data id="word" expr="'a'"/><data id="list" expr="[1]"/>
            <data id="typed" expr="1" schema='{{"type": "integer"}}'/>
          </datamodel>
          <state id="s">
            <transition event="e" cond="{code}" schema='{{"required": ["n"], "properties": {{
              "n": {{"type": "integer"}}, "kind": {{"enum": ["a", "b"]}}, "tags": {{"items": {{"type": "string"}}}}}}}}'>
              <assign location="count" expr="{code}"/><log expr="{code}"/>
            </transition>
          </state>
        </agentml>"#
    );
    agentml_fuzz::compile(&[("agent.aml", document.as_bytes())]);
});
