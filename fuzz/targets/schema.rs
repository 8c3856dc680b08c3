//! Any bytes as the schema of a model's event and of a variable, in JSON if they start so, and else in YAML.
#![no_main]

libfuzzer_sys::fuzz_target!(|schema: &[u8]| {
    let file = if schema.starts_with(b"{") { "schema.json" } else { "schema.yaml" };
    let document = format!(
        r#"<agentml xmlns:rs="urn:agentml:rust" use:s="{file}">
          <datamodel><data id="kept" schema="s:#/"/></datamodel>
          <state id="s">
            <onentry><rs:generate prompt="Say"/></onentry>
            <transition event="e" schema="s:#/"><assign location="kept" expr="_event.data"/></transition>
          </state>
        </agentml>"#
    );
    agentml_fuzz::compile(&[("agent.aml", document.as_bytes()), (file, schema)]);
});
