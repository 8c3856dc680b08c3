//! Reading a file of cases. No key and no value is passed over.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::SystemTime;

use agentml_runtime::chrono::DateTime;
use anyhow::{Result, ensure};

use super::{Action, Case, Expectations, MAX_REPEATS, Persona, Price, Scene, Sought, Step, Suite};
use crate::expression::Expression;
use crate::trial::{Prepared, read_span};
use crate::yaml::{Fields, Node, Value, Word};

const SUITE_KEYS: [&str; 9] = [
    "agent",
    "cases",
    "models",
    "judge_model",
    "persona_model",
    "repeats",
    "k",
    "min_pass_rate",
    "prices",
];
const CASE_KEYS: [&str; 4] = ["name", "steps", "persona", "expect"];
const SCENE_KEYS: [&str; 5] = ["tools", "data", "approvals", "now", "max_model_calls"];
const CHECKS: [&str; 9] = [
    "events",
    "never_events",
    "calls",
    "never_calls",
    "state",
    "output",
    "holds",
    "rubric",
    "max_stops",
];
/// Each kind of step, with the key that may go with it.
const STEPS: [&[&str]; 5] =
    [&["say", "as"], &["send", "data"], &["allow"], &["deny", "reason"], &["wait"]];
const DEFAULT_TURNS: u32 = 10;
const MAX_TURNS: u32 = 100;

impl Suite {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::of(&Node::read(path)?, path)
    }

    /// The files that it names are found from its own `path`.
    pub(crate) fn of(node: &Node, path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let fields = node.fields("a file of cases", &[&SUITE_KEYS[..], &SCENE_KEYS].concat())?;
        let cases = fields.read_each("cases", |node| case(node, folder))?;
        ensure!(!cases.is_empty(), node.place.error("this file has no `cases`"));
        let mut lines = HashMap::new();
        for Case { name, .. } in &cases {
            if let Some(line) = lines.insert(&name.text, name.place.line) {
                return Err(name
                    .place
                    .error(format_args!("the case on line {line} has this name too")));
            }
        }
        let prices =
            fields.read("prices", |node| node.entries("a map from models to their prices"))?;
        let prices =
            prices.unwrap_or_default().iter().map(|(model, own)| Ok((model.clone(), price(own)?)));
        Ok(Self {
            agent: fields.read("agent", |node| Ok(folder.join(text(node)?)))?,
            models: fields.read_each("models", text)?,
            judge_model: fields.read("judge_model", text)?,
            persona_model: fields.read("persona_model", text)?,
            repeats: fields.read("repeats", |node| count(node, 1..=MAX_REPEATS))?,
            k: fields.read("k", |node| count(node, 1..=MAX_REPEATS))?,
            min_pass_rate: fields.read("min_pass_rate", |node| {
                let rate = node.number().filter(|rate| (0.0..=1.0).contains(rate));
                rate.ok_or_else(|| node.must_be("a number from 0 to 1"))
            })?,
            prices: prices.collect::<Result<_>>()?,
            shared: scene(&fields, folder)?,
            cases,
        })
    }
}

fn text(node: &Node) -> Result<String> {
    Ok(node.word()?.text)
}

fn count(node: &Node, range: RangeInclusive<u32>) -> Result<u32> {
    let count = node.to_json().as_u64().and_then(|count| count.try_into().ok());
    count.filter(|count| range.contains(count)).ok_or_else(|| {
        node.must_be(&format!("a whole number from {} to {}", range.start(), range.end()))
    })
}

fn price(node: &Node) -> Result<Price> {
    let fields = node.fields("a price", &["input", "cached", "cache_written", "output"])?;
    let amount = |key| {
        fields.read(key, |node| {
            let amount = node.number().filter(|amount| (0.0..1e12).contains(amount));
            amount.ok_or_else(|| node.must_be("the price of a million tokens, as a plain number"))
        })
    };
    let (input, output) = (amount("input")?.zip(amount("output")?))
        .ok_or_else(|| node.place.error("a price needs `input` and `output`"))?;
    let (cached, cache_written) =
        (amount("cached")?.unwrap_or(input), amount("cache_written")?.unwrap_or(input));
    Ok(Price { input, cached, cache_written, output })
}

fn scene(fields: &Fields<'_>, folder: &Path) -> Result<Scene> {
    let tools =
        fields.read_each("tools", |node| match node.as_text().map(|file| folder.join(file)) {
            Some(file) if !file.is_file() => {
                Err(node.place.error(format_args!("there is no file {}", file.display())))
            }
            Some(file) => Prepared::read(&file),
            None => Prepared::of(node),
        })?;
    let data = fields.read("data", |node| node.entries("a map from variables to their values"))?;
    let approvals =
        fields.read("approvals", |node| node.entries("a map from roles to `allow` or `deny`"))?;
    let answer = |(role, answer): &(Word, Node)| match answer.as_text() {
        Some(word @ ("allow" | "deny")) => Ok((role.clone(), word == "allow")),
        _ => Err(answer.must_be("`allow` or `deny`")),
    };
    Ok(Scene {
        tools: tools.iter().fold(Prepared::default(), |earlier, own| earlier.before(own)),
        data: data.unwrap_or_default().to_vec(),
        approvals: approvals.unwrap_or_default().iter().map(answer).collect::<Result<_>>()?,
        now: fields.read("now", |node| {
            let time = node.as_text().and_then(|text| DateTime::parse_from_rfc3339(text).ok());
            let time = time.map(SystemTime::from).filter(|time| *time >= SystemTime::UNIX_EPOCH);
            time.ok_or_else(|| node.must_be("a time since 1970, such as 2027-03-05T09:00:00Z"))
        })?,
        max_model_calls: fields.read("max_model_calls", |node| count(node, 1..=10_000))?,
    })
}

fn case(node: &Node, folder: &Path) -> Result<Case> {
    let fields = node.fields("a case", &[&CASE_KEYS[..], &SCENE_KEYS].concat())?;
    let missing = |key| node.place.error(format_args!("this case has no `{key}`"));
    Ok(Case {
        name: fields.read("name", Node::word)?.ok_or_else(|| missing("name"))?,
        scene: scene(&fields, folder)?,
        steps: fields.read_each("steps", |node| {
            Ok(Step { place: node.place.clone(), action: action(node)? })
        })?,
        persona: fields.read("persona", persona)?,
        expect: fields.read("expect", expectations)?.ok_or_else(|| missing("expect"))?,
    })
}

fn action(node: &Node) -> Result<Action> {
    let Value::Map(entries) = &node.value else {
        return Ok(Action::Say { text: text(node)?, role: None });
    };
    let Some(keys) = STEPS.iter().find(|keys| entries.iter().any(|(key, _)| key.text == keys[0]))
    else {
        let error = match entries.first() {
            // A message with a colon in it reads as a map.
            Some((key, _))
                if !key.text.chars().all(|own| own.is_ascii_lowercase())
                    && !STEPS.iter().any(|keys| key.text.eq_ignore_ascii_case(keys[0])) =>
            {
                key.place.error("put this message in quotes")
            }
            Some((key, _)) => key.unknown("a kind of step", STEPS.map(|keys| keys[0])),
            None => node.must_be("a step"),
        };
        return Err(error);
    };
    let fields = node.fields(&format!("a step with `{}`", keys[0]), keys)?;
    let word = fields.get(keys[0]).unwrap_or(node).word()?;
    Ok(match keys[0] {
        "say" => Action::Say { text: word.text, role: fields.read("as", Node::word)? },
        "send" => Action::Send { event: word, data: fields.get("data").cloned() },
        "allow" => Action::Judge { role: word, denial: None },
        "deny" => Action::Judge {
            role: word,
            denial: Some(fields.read("reason", text)?.unwrap_or_default()),
        },
        _ => Action::Wait(read_span(&word.text).map_err(|reason| word.place.error(reason))?),
    })
}

fn persona(node: &Node) -> Result<Persona> {
    if !matches!(node.value, Value::Map(_)) {
        return Ok(Persona { description: node.word()?, role: None, turns: DEFAULT_TURNS });
    }
    let fields = node.fields("a persona", &["description", "as", "turns"])?;
    let description = fields.read("description", Node::word)?;
    Ok(Persona {
        description: description
            .ok_or_else(|| node.place.error("this persona has no `description`"))?,
        role: fields.read("as", Node::word)?,
        turns: fields.read("turns", |node| count(node, 1..=MAX_TURNS))?.unwrap_or(DEFAULT_TURNS),
    })
}

fn expectations(node: &Node) -> Result<Expectations> {
    let fields = node.fields("`expect`", &CHECKS)?;
    let has_check = CHECKS.iter().any(|key| fields.get(key).is_some());
    ensure!(has_check, node.place.error("`expect` is empty, so this case checks nothing"));
    Ok(Expectations {
        events: fields.read_each("events", sought)?,
        never_events: fields.read_each("never_events", sought)?,
        calls: fields.read_each("calls", sought)?,
        never_calls: fields.read_each("never_calls", sought)?,
        states: fields.read_each("state", Node::word)?,
        output: fields.read("output", pattern)?,
        conditions: fields.read_each("holds", |node| Expression::parse(node.word()?))?,
        rubrics: fields.read_each("rubric", Node::word)?,
        max_stops: fields.read("max_stops", |node| count(node, 0..=10_000))?,
    })
}

fn sought(node: &Node) -> Result<Sought> {
    match &node.value {
        Value::Map(entries) => match &entries[..] {
            [(name, data)] => Ok(Sought { name: name.clone(), data: Some(pattern(data)?) }),
            _ => Err(node.must_be(
                "one name with its data below it. Start each with a dash, and indent the data",
            )),
        },
        _ => Ok(Sought { name: node.word()?, data: None }),
    }
}

fn pattern(node: &Node) -> Result<Node> {
    match &node.value {
        Value::Null => Err(node.place.error("nothing follows the colon")),
        Value::Map(entries) if entries.is_empty() => Err(node.place.error("`{}` checks nothing")),
        _ => Ok(node.clone()),
    }
}
