//! Results of tools that are written down beforehand, in a file of their own or in a case.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use agentml_runtime::__private::trial::Callable;
use anyhow::{Result, ensure};
use serde_json::Value as Json;

use super::typed;
use crate::pattern::{Shape, difference};
use crate::yaml::{Node, Value, Word};

/// A call gets the first answer that it matches.
#[derive(Debug, Clone, Default)]
pub struct Prepared(Vec<Arc<[Answer]>>);

#[derive(Debug)]
struct Answer {
    name: Word,
    /// The arguments that the call must have.
    when: Option<Node>,
    outcome: Result<Node, String>,
}

impl Prepared {
    pub fn read(path: &Path) -> Result<Self> {
        Self::of(&Node::read(path)?)
    }

    pub(crate) fn of(node: &Node) -> Result<Self> {
        if let Value::Null = node.value {
            return Ok(Self::default());
        }
        let names = node.entries("a map from each tool's name to its results")?.iter();
        let answers =
            names.flat_map(|(name, own)| own.each().iter().map(|own| Answer::of(name, own)));
        Ok(Self(vec![answers.collect::<Result<_>>()?]))
    }

    /// The files that they were read from, each once or more.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|answers| Some(answers.first()?.name.place.file()))
    }

    /// These answers, and after them the `others`.
    pub(crate) fn before(&self, others: &Self) -> Self {
        Self([&self.0[..], &others.0].concat())
    }

    fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.0.iter().flat_map(|answers| &**answers)
    }

    /// Refuses an answer that no call could get, or that the chart could not use.
    pub fn admit(&self, calls: &BTreeMap<String, Callable>) -> Result<()> {
        // A fetch is named by its URL.
        for Answer { name, when, outcome } in
            self.answers().filter(|own| !own.name.text.contains("://"))
        {
            let unknown = || name.unknown("a tool or a function of the agent's", calls.keys());
            let callable = calls.get(&name.text).ok_or_else(unknown)?;
            let owner = format!("`{}`", name.text);
            let advice = "prepare the results of the calls that it makes";
            ensure!(
                !callable.is_chart,
                name.place.error(format_args!("{owner} is a chart, which always runs: {advice}"))
            );
            let shape = Shape { owner: &owner, schemas: &callable.arguments, vocabulary: None };
            when.iter().try_for_each(|when| shape.admit(when))?;
            if let (Ok(result), Some(schema)) = (outcome, &callable.result) {
                typed::check(&value_of(result, Some(schema)), Some(schema)).map_err(|reason| {
                    result
                        .place
                        .error(format_args!("this does not fit the result of {owner}: {reason}"))
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn answer(
        &self,
        name: &str,
        args: &Json,
        schema: Option<&Json>,
    ) -> Option<Result<Json, String>> {
        let answer = self.answers().find(|answer| {
            answer.name.text == name
                && answer.when.iter().all(|when| difference(when, args).is_none())
        })?;
        Some(answer.outcome.as_ref().map(|result| value_of(result, schema)).map_err(Clone::clone))
    }
}

/// A number such as 4711 needs no quotes to be the whole result where a string is wanted.
fn value_of(result: &Node, schema: Option<&Json>) -> Json {
    let text = result.as_text().filter(|_| schema.is_some_and(|schema| schema["type"] == "string"));
    text.map_or_else(|| result.to_json(), Into::into)
}

impl Answer {
    fn of(name: &Word, node: &Node) -> Result<Self> {
        let fields = node.fields("an answer", &["when", "result", "error"])?;
        let when = fields.read("when", |when| {
            when.entries("a map from arguments to their values").map(|_| when.clone())
        })?;
        let outcome = match (fields.get("result"), fields.get("error")) {
            (Some(result), None) => Ok(result.clone()),
            (None, Some(error)) => {
                Err(error.as_text().ok_or_else(|| error.must_be("text"))?.to_owned())
            }
            _ => return Err(node.place.error("an answer needs either `result` or `error`")),
        };
        Ok(Self { name: name.clone(), when, outcome })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Prepared> {
        Prepared::of(&Node::parse(text, "results.yaml")?)
    }

    #[test]
    fn a_call_gets_the_first_answer_that_it_matches() {
        let text = "sign_in:\r\n  - when: {code: 4711}\r\n    result: {country: no}\r\n  - error: wrong\r\nping: {result: null}";
        let prepared = parse(text).unwrap();
        let answer = |name, args| prepared.answer(name, &args, None);
        assert_eq!(
            answer("sign_in", json!({"code": "4711", "more": 1})),
            Some(Ok(json!({"country": "no"})))
        );
        assert_eq!(answer("sign_in", json!({"code": "4712"})), Some(Err("wrong".into())));
        assert_eq!(answer("ping", json!({})), Some(Ok(Json::Null)));
        assert_eq!(answer("other", json!({})), None);
        assert_eq!(parse("# nothing yet\n").unwrap().answers().count(), 0);
    }

    #[test]
    fn a_code_stays_as_it_was_typed() {
        let text = "a: &same\n- {when: {code: 007}, result: {zip: 01234, n: 1.50}}\n- {when: {code: 1.10}, result: 1.10}\nb: *same";
        let (prepared, string) = (parse(text).unwrap(), json!({"type": "string"}));
        let answer =
            |code, schema| prepared.answer("b", &json!({"code": code}), schema).map(Result::unwrap);
        assert_eq!(answer(json!("007"), None), Some(json!({"zip": "01234", "n": 1.5})));
        assert_eq!(answer(json!("1.10"), Some(&string)), Some(json!("1.10")));
        assert_eq!(answer(json!(1.1), None), Some(json!(1.1)));
        assert_eq!(answer(json!("7"), None), None);
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, expected) in [
            (
                "pay:\n- result: 1\n- reslt: 1",
                ":3: `reslt` is not a key of an answer. Did you mean `result`?",
            ),
            ("pay: paid", ":1: this must be an answer"),
            ("pay: {result: 1, error: x}", ":1: an answer needs either"),
            ("pay: {result: 1}\npay: {result: 2}", "results.yaml:2: "),
            ("pay: {result: [1", "results.yaml:1: "),
            ("- pay", "must be a map from each tool's name"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
