//! What the built-in namespaces keep, and give back to a later element.

use std::collections::HashMap;

use super::routes::{Destination, Route};
use super::{Flow, Place, Record, Values};
use crate::analysis::calls::{CallSite, Calls};
use crate::parse::syntax::{DocumentId, ElementCall, ExprId};
use crate::resolve::Chart;

const VALUES: &str = "values";
const KEYS: &str = "keys";
const GRAPH: &str = "graph";
const VECTORS: &str = "vectors";
const RECORDS: &str = "records";
/// All the tables that a document makes for itself. A view or a trigger can join any two of them.
const OWN_TABLES: &str = "own tables";

const PARAMETER_SIGNS: [char; 5] = ['?', ':', '@', '$', '#'];

/// What one element does with stored data. A field is a list of keys.
#[derive(Default)]
struct Access<'a> {
    read: Vec<Vec<&'a str>>,
    written: Vec<Vec<&'a str>>,
    /// The attributes whose values can be kept, or come back in the result. Any other only chooses.
    kept: &'static [&'static str],
}

pub(super) fn add(calls: &Calls<'_>, charts: &[Chart], values: &mut Values) {
    for call in calls.all() {
        let Some(element) = call.element() else { continue };
        match element.namespace.as_str() {
            "env" => add_access(call, Record::Environment, &of_env(element), charts, values),
            "memory" => {
                add_access(call, Record::Memory, &of_memory(element), charts, values);
                add_access(call, Record::Memory, &of_memory_keys(element), charts, values);
            }
            _ => {}
        }
    }
}

/// The values that are kept under fixed keys, and the locations that they are read back into.
#[derive(Default)]
pub(super) struct ByKey<'a> {
    pub(super) stored: Vec<Route<'a>>,
    pub(super) loaded: HashMap<(DocumentId, ExprId), (Record, Vec<&'a str>)>,
}

pub(super) fn by_key<'a>(calls: &'a Calls<'_>, charts: &'a [Chart]) -> ByKey<'a> {
    let mut by_key = ByKey::default();
    for call in calls.all() {
        let Some(element) = call.element() else { continue };
        let (record, keys) = match (element.namespace.as_str(), element.skeleton["name"].as_str()) {
            ("env", _) if let Some(name) = fixed(element, "name") => {
                (Record::Environment, vec![name])
            }
            ("memory", Some("put" | "get")) if let Some(key) = fixed(element, "key") => {
                (Record::Memory, vec![key])
            }
            _ => continue,
        };
        let chart = call.chart;
        if let Some(hole) = element.holes.iter().find(|hole| hole.pointer == "/attributes/value") {
            let value = Some((hole.value, &charts[chart].code[hole.value].term));
            let to = Destination::Field(record, keys);
            by_key.stored.push(Route { chart, value, is_item: false, to });
        } else if let Some(location) = call.location {
            by_key.loaded.insert((chart, location), (record, keys));
        }
    }
    by_key
}

fn add_access(
    call: &CallSite<'_>,
    record: Record,
    access: &Access<'_>,
    charts: &[Chart],
    values: &mut Values,
) {
    let mut targets: Vec<_> =
        access.written.iter().map(|keys| Place::Written(record, values.paths.add(keys))).collect();
    // The result of an element that only writes is at most an id.
    if !access.read.is_empty() {
        let result = |location| Values::filled_by(call.chart, &charts[call.chart], location);
        targets.extend(call.location.and_then(result));
    }
    for keys in &access.read {
        let field = values.field(record, keys);
        for &target in &targets {
            values.add(field, Flow::new(target, Some(call.span)));
        }
    }
    for hole in call.element().into_iter().flat_map(|element| &element.holes) {
        if hole.pointer.strip_prefix("/attributes/").is_some_and(|name| access.kept.contains(&name))
        {
            for read in values.reads[call.chart][hole.value].clone() {
                for &target in &targets {
                    values.add(read.place, Flow::of_read(&read, target));
                }
            }
        }
    }
}

/// An attribute's text, unless it is computed.
fn fixed<'a>(element: &'a ElementCall, attribute: &str) -> Option<&'a str> {
    element.skeleton["attributes"][attribute].as_str()
}

fn of_env(element: &ElementCall) -> Access<'_> {
    let variable = vec![Vec::from_iter(fixed(element, "name"))];
    match element.skeleton["name"].as_str() {
        Some("set") => Access { written: variable, kept: &["name", "value"], ..Access::default() },
        _ => Access { read: variable, kept: &["name", "default"], ..Access::default() },
    }
}

fn of_memory(element: &ElementCall) -> Access<'_> {
    let value_at =
        |attribute| vec![[VALUES].into_iter().chain(fixed(element, attribute)).collect()];
    let table = |name| vec![vec![name]];
    let reading = |read| Access { read, ..Access::default() };
    let writing = |written, kept| Access { written, kept, ..Access::default() };
    match element.skeleton["name"].as_str().unwrap_or_default() {
        "put" => writing(value_at("key"), &["value"]),
        "get" => reading(value_at("key")),
        "copy" | "move" => Access { read: value_at("src"), written: value_at("dst"), kept: &[] },
        "query" | "sql" | "exec" => of_sql(fixed(element, "sql")),
        "embed" | "upsertvector" => writing(table(VECTORS), &["key", "vector"]),
        "search" => reading(table(VECTORS)),
        "remember" => writing(table(RECORDS), &["value"]),
        "recall" => reading(table(RECORDS)),
        "addnode" | "addedge" => writing(table(GRAPH), &["labels", "rel", "props"]),
        "getnode" | "getedge" | "neighbors" | "getneighbors" | "graphpath" | "graphquery" => {
            reading(table(GRAPH))
        }
        _ => Access::default(),
    }
}

/// A computed key is kept too, though only SQL can read it back.
fn of_memory_keys(element: &ElementCall) -> Access<'static> {
    match element.skeleton["name"].as_str() {
        Some("put" | "copy" | "move") => {
            Access { written: vec![vec![KEYS]], kept: &["key", "dst"], ..Access::default() }
        }
        _ => Access::default(),
    }
}

/// SQL that is computed can do anything.
fn of_sql(sql: Option<&str>) -> Access<'static> {
    let Some(sql) = sql.map(str::to_lowercase) else {
        return Access { read: vec![vec![]], written: vec![vec![]], kept: &["sql", "params"] };
    };
    // The tables behind the other elements all have this prefix.
    let tables = vec![if sql.contains("agentml_") { vec![] } else { vec![OWN_TABLES] }];
    let words = words(&sql);
    let is_one_statement = !words.iter().rev().skip(1).any(|(word, _)| *word == ";");
    let verb = words.first().filter(|_| is_one_statement).map(|(word, _)| *word);
    // In a plain statement, a parameter after its own `WHERE` only chooses rows.
    let mut before_where = words.iter().take_while(|word| **word != ("where", 0));
    let only_chooses = matches!(verb, Some("select" | "update" | "delete"))
        && !words[1..]
            .iter()
            .any(|(word, _)| matches!(*word, "select" | "values" | "returning" | "window"))
        && !before_where.any(|(word, _)| word.starts_with(PARAMETER_SIGNS));
    Access {
        written: if verb == Some("select") { Vec::new() } else { tables.clone() },
        read: tables,
        kept: if only_chooses { &[] } else { &["params"] },
    }
}

/// The words and signs of SQL outside its quotes and comments, each with how many brackets are open around it.
fn words(mut sql: &str) -> Vec<(&str, usize)> {
    const SKIPPED: [(&str, &str); 6] =
        [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
    let is_in_word =
        |letter: char| letter.is_ascii_alphanumeric() || !letter.is_ascii() || letter == '_';
    let (mut words, mut depth) = (Vec::new(), 0_usize);
    while !sql.is_empty() {
        if let Some((open, close)) = SKIPPED.iter().find(|(open, _)| sql.starts_with(open)) {
            sql = sql[open.len()..].split_once(close).map_or("", |(_, rest)| rest);
            continue;
        }
        let length = sql.find(|letter| !is_in_word(letter)).unwrap_or(sql.len());
        let (word, rest) = sql.split_at(length.max(1));
        match word.trim() {
            "" => {}
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            _ => words.push((word, depth)),
        }
        sql = rest;
    }
    words
}
