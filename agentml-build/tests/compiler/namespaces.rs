//! What a namespace's declaration makes the compiler refuse.

use agentml_build::{Error, Expansion};

use crate::{expand_files, only_error};

const BELL: &str =
    "elements: {ring: {attributes: {times: {required: true}, tone: {values: [low, high]}}}}";

/// A chart that runs `block` on the event `e`, with `declaration` for the prefix `bell`.
fn with(declaration: &str, block: &str) -> Result<Expansion, Error> {
    let prefixes = ["env", "mcp", "memory", "stdin"]
        .map(|it| format!("xmlns:{it}='github.com/agentflare-ai/agentml-go/{it}'"));
    let document = format!(
        "<agentml xmlns:rs='urn:agentml:rust' xmlns:bell='urn:example:bell' {}><datamodel><data id='x'/><data id='y'/></datamodel>
         <state><transition event='e'>{block}</transition></state></agentml>",
        prefixes.join(" ")
    );
    expand_files(&[("a.aml", document.as_bytes()), ("bell.namespace.yaml", declaration.as_bytes())])
}

#[test]
fn an_element_is_held_to_its_declaration() {
    with(BELL, "<bell:ring timesexpr='x' tone='low'/>").unwrap();
    for (block, code) in [
        ("<bell:ring times='1' tome='low'/>", "unknown-attribute"),
        ("<bell:ring/>", "missing-attribute"),
        ("<bell:ring times='1' tone='flat'/>", "invalid-attribute"),
        ("<bell:rign times='1'/>", "unknown-element"),
        ("<bell:ring timesexpr='z'/>", "undeclared-variable"),
        ("<memory:get key='k' location='x' dv='a'/>", "unknown-attribute"),
        ("<memory:db id='a'/>", "invalid-structure"),
    ] {
        assert_eq!(only_error(with(BELL, block)).code(), code, "{block}");
    }
    let error = only_error(with("elements:\n  ring:\n    atributes:\n", "<bell:ring/>"));
    assert!(error.file().ends_with("bell.namespace.yaml") && error.line() == 3, "{error}");
}

#[test]
fn nothing_from_outside_chooses_what_is_run() {
    let (sql, command) =
        ("<memory:exec sqlexpr='y' ALLOW/>", "<mcp:connect serverid='s' commandexpr='y' ALLOW/>");
    let allowed = |block: &str| block.replace("ALLOW", "rs:allow='untrusted-input'");
    for source in [
        "<assign location='x' expr='_event.data'/>",
        "<stdin:read location='x'/>",
        "<foreach array='[_event.name]' item='x'/>",
        "<foreach array='[_event.raw]' item='x'/>",
        "<script>x = _event.name</script>",
        "<script>x.push(_event.data)</script>",
        "<assign location='x' expr='_event.data.map(y => y.text)'/>",
        "<assign location='x' expr='[1].reduce(kept => kept, _event.data)'/>",
        "<env:set name='A' expr='_event.name'/><env:get name='A' location='x'/>",
        "<rs:generate location='x' prompt='Say'/>",
        "<env:set name='A' expr='_event.data'/><env:get name='A' location='x'/>",
    ] {
        let block =
            |element: &str| format!("{source}<assign location='y' expr='`a ${{x}}`'/>{element}");
        for refused in [sql.replace("ALLOW", ""), allowed(command)] {
            assert_eq!(
                only_error(with(BELL, &block(&refused))).code(),
                "untrusted-input",
                "{source}{refused}"
            );
        }
        with(BELL, &block(&allowed(sql))).unwrap();
    }
    with(BELL, "<env:get name='A' location='x'/><mcp:connect serverid='s' commandexpr='x'/>")
        .unwrap();
    with(BELL, r#"<memory:exec sqlexpr="_event.name === 'e' ? 'A' : 'B'"/>"#).unwrap();
    with(BELL, r#"<memory:exec sqlexpr="_event.data ? 'A' : 'B'"/>"#).unwrap();
}

#[test]
fn an_environment_variable_is_private_unless_it_says_otherwise() {
    for shown in [
        "<log expr='x'/>",
        "<stdin:read location='y' promptexpr='x'/>",
        "<memory:embed textexpr='x'/>",
        "<memory:remember collection='c' expr='{task_summary: x}'/>",
    ] {
        let block =
            |attribute: &str| format!("<env:get name='KEY' location='x' {attribute}/>{shown}");
        assert_eq!(only_error(with(BELL, &block(""))).code(), "private-data");
        with(BELL, &block("rs:private='false'")).unwrap();
    }
}
