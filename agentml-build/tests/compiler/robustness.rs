//! No input makes the compiler panic or overflow its stack.

use fastrand::Rng;

use crate::{document, expand, only_error};

#[test]
fn damaged_documents_compile_or_give_errors() {
    let originals = [
        include_str!("../../../examples/refund/refund.aml"),
        include_str!("../../../examples/research/research.aml"),
    ];
    let (mut rng, mut compiled) = (Rng::with_seed(7), 0);
    for original in originals.iter().cycle().take(400) {
        let mut pieces: Vec<_> = original.split_inclusive(['"', '<', '>', ' ', '.', '{']).collect();
        let at = rng.usize(..pieces.len());
        match rng.u8(..4) {
            0 => drop(pieces.remove(at)),
            1 => pieces[at] = pieces[rng.usize(..pieces.len())],
            2 => pieces.insert(
                at,
                rng.choice(["é", "😀", "'", "&", "\0", "${", "}}", "$ref", "\\", "*"]).unwrap(),
            ),
            _ => pieces.truncate(at),
        }
        match expand(&pieces.concat()) {
            Ok(_) => compiled += 1,
            Err(error) => assert!(
                error.diagnostics().iter().all(|it| it.code() != "internal-error"),
                "{error}"
            ),
        }
    }
    assert!((1..400).contains(&compiled));
}

#[test]
fn input_past_a_limit_is_refused() {
    let logging = |expression: String| {
        document(&format!("<state><onentry><log expr='{expression}'/></onentry></state>"))
    };
    let numbered = |count, item: fn(usize) -> String| (0..count).map(item).collect::<String>();
    let taking = |schema: String| {
        document(&format!("<state><transition event='e' schema='{schema}'/></state>"))
    };
    let documents = [
        document(&format!("<state {}/>", numbered(100_000, |n| format!("a{n}='' ")))),
        document(&"<state/>".repeat(30_001)),
        document(&"<state/>".repeat(150_000)),
        document(&format!("<state>{}</state>", "<transition event='e'/>".repeat(2001))),
        taking(format!(r#"{{"enum": [{} 0]}}"#, numbered(30_000, |n| format!("{n},")))),
        taking(format!(
            r##"{{"$ref": "#/$defs/a0", "$defs": {{{} "a2000": {{}}}}}}"##,
            numbered(2000, |n| format!(
                r##""a{n}": {{"items": {{"$ref": "#/$defs/a{}"}}}},"##,
                n + 1
            ))
        )),
        document(&"<state>".repeat(100_000)),
        document(&" ".repeat(17 << 20)),
        logging("(".repeat(60_000) + "1" + &")".repeat(60_000)),
        logging("1+".repeat(100_000) + "1"),
        logging("1+".repeat(60_000) + "1"),
        logging("!".repeat(100_000) + "1"),
        logging("1?1:".repeat(30_000) + "1"),
        logging("a=>".repeat(40_000) + "1"),
        document(&format!(
            "<script>{}{}</script><state/>",
            "function f(){".repeat(129),
            "}".repeat(129)
        )),
        document(&format!("<script>{}1</script><state/>", "if(1)".repeat(100_000))),
        document(&format!(
            "<state><transition event='e' schema='{}'/></state>",
            r#"{"items":"#.repeat(100_000)
        )),
    ];
    expand(&logging("[".repeat(127) + "1" + &"]".repeat(127))).unwrap();
    only_error(expand(&logging("[".repeat(120_000))));
    for document in documents {
        let error = only_error(expand(&document));
        assert!(
            ["more than", "larger than", "limit", "at most"]
                .iter()
                .any(|it| error.message().contains(it)),
            "{}",
            error.message()
        );
    }
}

#[test]
fn only_so_many_faults_of_one_kind_are_shown() {
    let body = format!("<state>{}</state>", "<transition event='e' target='gone'/>\n".repeat(500));
    let error = expand(&document(&body)).unwrap_err();
    let shown: Vec<_> =
        error.diagnostics().iter().filter(|it| it.code() == "unknown-target").collect();
    assert_eq!(shown.len(), 100);
    assert!(shown[99].message().ends_with("(any more of this kind are not shown)"));
}

#[test]
fn an_external_entity_is_never_read() {
    let declared = format!(
        "<!DOCTYPE agentml [<!ENTITY e SYSTEM 'secret.txt'>]>{}",
        document("<description>&e;</description><state/>")
    );
    assert_eq!(
        only_error(expand(&declared)).message(),
        "a DOCTYPE with declarations is not supported"
    );
    let outside = format!("<!DOCTYPE agentml SYSTEM 'agent.dtd'>{}", document("<state/>"));
    let files: [(&str, &[u8]); 2] = [("agent.aml", outside.as_bytes()), ("agent.dtd", b"")];
    assert_eq!(crate::expand_files(&files).unwrap().files.len(), 1);
}

#[test]
fn a_fault_far_along_a_line_keeps_its_column() {
    let before = format!("<!--{}--><state id='a'/><!--{0}--><state id='", "é".repeat(5000));
    let error = only_error(expand(&document(&format!("{before}a'/>"))));
    let column = before.chars().count() + 1;
    assert_eq!((error.line(), error.column()), (2, column));
    let shown = error.to_string();
    assert!(shown.contains(&format!("agent.aml:2:{column}\n")), "{shown}");
    assert!(shown.contains("agent.aml:2:5019\n") && shown.len() < 2000, "{shown}");
}

#[test]
fn a_long_chain_of_definitions_is_checked_to_its_end() {
    let definition = |number: usize| {
        format!(
            r##""a{number}": {{"$anchor": "a{number}", "additionalProperties": false, "required": ["kind"],
                "properties": {{"kind": {{"enum": ["a"]}}, "next": {{"$ref": "#a{}"}}}}}},"##,
            number + 1
        )
    };
    let chain = |last: &str| {
        let definitions: String = (0..989).map(definition).collect();
        let schema = format!(
            r##"{{"$ref": "#a0", "$defs": {{{definitions} "text": {{"type": "string"}},
                "last": {{"$anchor": "a989", {last}}}}}}}"##
        );
        expand(&document(&format!("<state><transition event='e' schema='{schema}'/></state>")))
    };
    chain(r##""$ref": "#/$defs/text", "enum": ["a", 1]"##).unwrap();
    let error = chain(r##""$ref": "#/$defs/text", "enum": [1]"##).unwrap_err();
    let last = error.diagnostics().last().unwrap();
    assert_eq!((last.code(), last.line()), ("unsatisfiable-schema", 992));
}

#[test]
fn types_that_feed_on_themselves_are_given_up() {
    let doubling = |number: usize| {
        format!("<data id='v{}' expr='{{one: v{number}, other: [v{number}]}}'/>", number + 1)
    };
    let body = format!(
        "<datamodel><data id='v0' expr='1'/>{}</datamodel>
        <final><onentry><assign location='v0' expr='[v0, v200]'/><log expr='v200.one.one'/></onentry></final>",
        (0..200).map(doubling).collect::<String>()
    );
    assert!(expand(&document(&body)).unwrap().warnings.is_empty());
}
