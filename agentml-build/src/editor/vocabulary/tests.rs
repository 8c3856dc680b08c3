//! The parser can take only words that its source spells. So each of those is tried in each element, and what
//! it takes must be what is offered.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{Entry, Value, entries, named};
use crate::diagnostic::{Code, Finding, Level, Report};
use crate::parse;
use crate::source::{Sources, Unsaved, identity};

/// Upstream's, which have no effect, and other spellings of the root.
const NOT_OFFERED: [&str; 7] =
    ["autoselect", "complexity", "encoding", "onchunk", "stream", "agent", "scxml"];

/// Each element in its parent, in each of its valid forms. `@` stands for more attributes and `#` for more children.
const FORMS: &[(&str, &str, &str)] = &[
    ("agentml", "content", "<agentml @>#<final/></agentml>"),
    ("state", "agentml", "<state @>#</state>"),
    ("parallel", "agentml", "<parallel @>#</parallel>"),
    ("final", "agentml", "<final @>#</final>"),
    ("history", "state", "<history @>#</history>"),
    ("initial", "state", "<initial @><transition target='s'/>#</initial>"),
    ("initial", "state", "<initial @>#</initial>"),
    ("transition", "state", "<transition target='s' @>#</transition>"),
    ("transition", "history", "<transition target='s' @>#</transition>"),
    ("onentry", "state", "<onentry @>#</onentry>"),
    ("onexit", "state", "<onexit @>#</onexit>"),
    ("datamodel", "state", "<datamodel @>#</datamodel>"),
    ("data", "datamodel", "<data id='x' expr='1' @>#</data>"),
    ("description", "state", "<description @>#</description>"),
    ("donedata", "final", "<donedata @>#</donedata>"),
    ("assign", "onentry", "<assign location='x' expr='1' @>#</assign>"),
    ("if", "onentry", "<if cond='x' @>#</if>"),
    ("elseif", "if", "<elseif cond='x' @>#</elseif>"),
    ("else", "if", "<else @>#</else>"),
    ("foreach", "onentry", "<foreach array='x' item='y' @>#</foreach>"),
    ("raise", "onentry", "<raise event='e' @>#</raise>"),
    ("send", "onentry", "<send event='e' @>#</send>"),
    ("cancel", "onentry", "<cancel sendid='t' @>#</cancel>"),
    ("log", "onentry", "<log @>#</log>"),
    // Its children are text.
    ("script", "onentry", "<script @/>"),
    ("invoke", "state", "<invoke type='rust' src='f' @>#</invoke>"),
    ("invoke", "state", "<invoke @>#</invoke>"),
    ("finalize", "invoke", "<finalize @>#</finalize>"),
    ("param", "send", "<param name='x' expr='1' @>#</param>"),
    ("content", "send", "<content expr='1' @>#</content>"),
    ("content", "invoke", "<content @><agentml><final/></agentml>#</content>"),
    ("content", "invoke", "<content @>#</content>"),
    ("rs:generate", "onentry", "<rs:generate @>#</rs:generate>"),
    ("prompt", "rs:generate", "<prompt @>#</prompt>"),
    ("rs:chat", "state", "<rs:chat with='user' @>#</rs:chat>"),
    ("rs:tool", "state", "<rs:tool name='f' @>#</rs:tool>"),
    ("rs:let", "rs:tool", "<rs:let name='x' call='f' @>#</rs:let>"),
    ("rs:check", "rs:tool", "<rs:check cond='x' reason='No.' @>#</rs:check>"),
    ("rs:approve", "rs:tool", "<rs:approve by='staff' @>#</rs:approve>"),
    ("rs:instructions", "agentml", "<rs:instructions @>#</rs:instructions>"),
    ("rs:instructions", "state", "<rs:instructions @>#</rs:instructions>"),
    ("rs:note", "onentry", "<rs:note expr='x' @>#</rs:note>"),
    ("rs:say", "onentry", "<rs:say expr='x' @>#</rs:say>"),
    ("rs:tools", "agentml", "<rs:tools src='tools.json' @>#</rs:tools>"),
    ("rs:require", "agentml", "<rs:require call='f' holds='x' @>#</rs:require>"),
    ("rs:require", "agentml", "<rs:require enter='s' unless='x' @>#</rs:require>"),
    ("rs:limit", "agentml", "<rs:limit call='f' times='1' @>#</rs:limit>"),
];

#[test]
fn every_entry_has_a_form_and_each_of_its_children_an_entry() {
    for entry in entries() {
        assert!(forms(entry).next().is_some(), "{} has no form", entry.name);
        assert_eq!(entry.children().count(), entry.children.concat().len(), "in {}", entry.name);
    }
}

#[test]
fn the_attributes_that_are_offered_are_those_that_the_parser_takes() {
    let words = words_of_the_parser();
    for entry in entries() {
        let is_taken = |word: &&String| {
            forms(entry).any(|(parent, form)| {
                let element = form.replace('@', &format!("{word}=''")).replace('#', "");
                let is_refusal = |finding: &Finding| finding.code == Code::UnknownAttribute;
                !errors(entry.name, parent, &element).iter().any(is_refusal)
            })
        };
        let taken: BTreeSet<_> = words.iter().filter(is_taken).map(String::as_str).collect();
        assert_eq!(
            entry.attributes().map(|own| own.name).collect::<BTreeSet<_>>(),
            taken,
            "of {}",
            entry.name
        );
    }
}

#[test]
fn the_children_that_are_offered_are_those_that_the_parser_takes() {
    let mut words = words_of_the_parser();
    words.retain(|word| !word.ends_with("expr") && word != "rs:prompt");
    for entry in entries() {
        let is_taken = |word: &&String| {
            let known = named(word, entry.name).and_then(|child| forms(child).next());
            let child = known
                .map_or_else(|| format!("<{word}/>"), |(_, form)| form.replace(['@', '#'], ""));
            forms(entry).filter(|(_, form)| form.contains('#')).any(|(parent, form)| {
                let errors =
                    errors(entry.name, parent, &form.replace('@', "").replace('#', &child));
                errors.iter().all(|error| error.code == Code::MissingAttribute)
            })
        };
        let taken: BTreeSet<_> = words.iter().filter(is_taken).map(String::as_str).collect();
        assert_eq!(
            entry.children().map(|child| child.name).collect::<BTreeSet<_>>(),
            taken,
            "in {}",
            entry.name
        );
    }
}

#[test]
fn each_choice_that_is_offered_is_taken() {
    for entry in entries() {
        for attribute in entry.attributes() {
            let Value::OneOf(choices) = attribute.value else { continue };
            for choice in choices {
                let (parent, form) = forms(entry).last().unwrap();
                let element =
                    form.replace('@', &format!("{}='{choice}'", attribute.name)).replace('#', "");
                let is_about_it = |error: &&Finding| {
                    error.span.range().len() == choice.len()
                        && error.message.contains(&format!("`{choice}`"))
                };
                assert_eq!(
                    errors(entry.name, parent, &element).iter().filter(is_about_it).count(),
                    0,
                    "{element}"
                );
            }
        }
    }
}

#[test]
fn the_grammar_for_highlighting_knows_each_attribute_that_holds_code() {
    let grammar = fs::read_to_string("cli/editors/vscode/agentml.tmLanguage.json").unwrap();
    let grammar: serde_json::Value = serde_json::from_str(&grammar).unwrap();
    let rules = ["code-attribute", "template-attribute"]
        .map(|rule| grammar["repository"][rule]["begin"].as_str().unwrap());
    let listed: Vec<_> =
        rules.iter().flat_map(|pattern| pattern.split(['(', '|', ')', '?'])).collect();
    for attribute in entries().flat_map(Entry::attributes).filter(|own| own.value == Value::Code) {
        let name = attribute.name.trim_start_matches("rs:");
        assert!(name.ends_with("expr") || listed.contains(&name), "{name}");
    }
}

fn forms(entry: &Entry) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_it = |name, parent| {
        named(name, parent).is_some_and(|own| (own.name, own.within) == (entry.name, entry.within))
    };
    FORMS
        .iter()
        .filter(move |(name, parent, _)| is_it(name, parent))
        .map(|(_, parent, form)| (*parent, *form))
}

/// The errors in a document that holds `element` in a `parent`.
fn errors(name: &str, parent: &str, element: &str) -> Vec<Finding> {
    let (mut text, mut name, mut parent) = (element.to_owned(), name, parent);
    while name != "agentml" {
        let mut forms = FORMS.iter().filter(|(own, ..)| *own == parent);
        let form = if name == "content" { forms.next_back() } else { forms.next() }.unwrap();
        text = form.2.replace('@', "").replace('#', &text);
        (name, parent) = (form.0, form.1);
    }
    let text = text.replacen("<agentml", "<agentml xmlns:rs='urn:agentml:rust'", 1);
    let files = [("./agent.aml", text.as_str()), ("./tools.json", "[]")];
    let unsaved = Unsaved::from(files.map(|(path, text)| (identity(path.as_ref()), text.into())));
    let mut report = Report::new(false);
    _ = parse::parse(files[0].0.as_ref(), &mut Sources::with_unsaved(unsaved), &mut report);
    report.into_findings().into_iter().filter(|finding| finding.level == Level::Error).collect()
}

/// Each string in the parser that could be a name, also with `rs:` before it and with `expr` after it.
fn words_of_the_parser() -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/parse")).unwrap() {
        let source = fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        let is_name = |word: &&str| {
            word.starts_with(char::is_alphabetic)
                && word.chars().all(|letter| letter.is_ascii_lowercase() || letter == '-')
        };
        for word in source
            .split('"')
            .filter(is_name)
            .filter(|word| *word != "xmlns" && !NOT_OFFERED.contains(word))
        {
            words.extend([word.to_owned(), format!("rs:{word}")]);
            words.extend(
                source
                    .contains(&format!(r#"either(attributes, "{word}")"#))
                    .then(|| format!("{word}expr")),
            );
        }
    }
    words
}
