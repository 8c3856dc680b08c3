//! The file of prepared results that `--tools` names.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value as Json};

/// The answers for each name, of which a call gets the first that it matches.
#[derive(Debug, Default)]
pub(super) struct Prepared(BTreeMap<String, Vec<Answer>>);

#[derive(Debug)]
struct Answer {
    /// Arguments that the call must have.
    when: Map<String, Json>,
    outcome: Result<Json, String>,
}

impl Prepared {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        // As in YAML 1.2, `no` and `on` are words.
        let options = serde_saphyr::options! { strict_booleans: true };
        let names = match serde_saphyr::from_str_with_options(text, options)? {
            Json::Null => Map::new(),
            Json::Object(names) => names,
            _ => bail!("it must map each tool's name to its results"),
        };
        let read = |(name, answers)| {
            let answers = if let Json::Array(answers) = answers { answers } else { vec![answers] };
            let answers = answers.into_iter().enumerate().map(|(position, answer)| {
                Answer::of(answer).with_context(|| format!("answer {} of `{name}`", position + 1))
            });
            answers.collect::<Result<_>>().map(|answers| (name, answers))
        };
        names.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn answer(&self, name: &str, args: &Json) -> Option<&Result<Json, String>> {
        let has = |(key, wanted): (&String, &Json)| match (&args[key], wanted) {
            // A code such as 4711 is a number to YAML, unless it has quotes.
            (Json::String(text), Json::Number(number)) => *text == number.to_string(),
            (Json::Number(one), Json::Number(other)) => one.as_f64() == other.as_f64(),
            (given, _) => given == wanted,
        };
        self.0
            .get(name)?
            .iter()
            .find(|answer| answer.when.iter().all(has))
            .map(|answer| &answer.outcome)
    }
}

impl Answer {
    fn of(answer: Json) -> Result<Self> {
        let misshapen = || anyhow!("it needs either `result` or `error`, and may have `when`");
        let Json::Object(mut keys) = answer else { return Err(misshapen()) };
        let when = match keys.remove("when") {
            None => Map::new(),
            Some(Json::Object(when)) => when,
            Some(_) => bail!("`when` must map arguments to their values"),
        };
        let outcome = (keys.remove("result"), keys.remove("error"));
        if let Some(key) = keys.keys().next() {
            return Err(misshapen().context(format!("`{key}` has no meaning here")));
        }
        match outcome {
            (Some(result), None) => Ok(Self { when, outcome: Ok(result) }),
            (None, Some(Json::String(message))) => Ok(Self { when, outcome: Err(message) }),
            (None, Some(_)) => bail!("`error` must be text"),
            _ => Err(misshapen()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_gets_the_first_answer_that_it_matches() {
        let text = "\u{feff}sign_in:\r\n  - when: {code: 4711}\r\n    result: {country: no}\r\n  - error: wrong\r\nping: {result: null}";
        let prepared = Prepared::parse(text).unwrap();
        let answer = |name, args| prepared.answer(name, &args).cloned();
        assert_eq!(
            answer("sign_in", json!({"code": "4711", "more": 1})),
            Some(Ok(json!({"country": "no"})))
        );
        assert_eq!(answer("sign_in", json!({"code": "4712"})), Some(Err("wrong".into())));
        assert_eq!(answer("ping", json!({})), Some(Ok(Json::Null)));
        assert_eq!(answer("other", json!({})), None);
        assert_eq!(Prepared::parse("# nothing yet\n").unwrap().names().count(), 0);
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, expected) in [
            ("pay: [{result: 1}, {reslt: 1}]", "answer 2 of `pay`: `reslt` has no meaning"),
            ("pay: paid", "answer 1 of `pay`: it needs either `result` or `error`"),
            ("pay: {result: 1, error: x}", "it needs either"),
            ("pay: {result: 1}\npay: {result: 2}", "line 2"),
            ("pay: {result: [1", "line 1"),
            ("- pay", "must map each tool's name"),
        ] {
            let error = format!("{:#}", Prepared::parse(text).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
