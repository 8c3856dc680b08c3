//! The file of prepared results that `--tools` names.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeSeed;
use serde_json::Value as Json;

use super::spelling::{Spelt, with_codes_as_text};

/// The answers for each name, of which a call gets the first that it matches.
#[derive(Debug, Default)]
pub(super) struct Prepared(BTreeMap<String, Vec<Answer>>);

#[derive(Debug)]
struct Answer {
    /// Arguments that the call must have, each as a value and as it was typed.
    when: BTreeMap<String, (Json, Json)>,
    /// A result comes as a value and as it was typed.
    outcome: Result<(Json, Json), String>,
}

impl Prepared {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        // As in YAML 1.2, `no` and `on` are words.
        let options = || serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let value = match serde_saphyr::from_str_with_options(text, options())? {
            Json::Null => return Ok(Self::default()),
            value => value,
        };
        let spelt = serde_saphyr::with_deserializer_from_str_with_options(
            text,
            options(),
            |deserializer| Spelt(&value).deserialize(deserializer),
        )?;
        let Json::Object(names) = with_codes_as_text(&value, &spelt) else {
            bail!("it must map each tool's name to its results");
        };
        let read = |(name, answers): (&String, &Json)| {
            let answers = each(answers).iter().zip(each(&spelt[name])).enumerate().map(
                |(position, (answer, spelt))| {
                    Answer::of(answer, spelt)
                        .with_context(|| format!("answer {} of `{name}`", position + 1))
                },
            );
            Ok((name.clone(), answers.collect::<Result<_>>()?))
        };
        names.iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// Each name, with the arguments that its answers ask for.
    pub(super) fn names(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = &String>)> {
        self.0.iter().map(|(name, answers)| {
            (name.as_str(), answers.iter().flat_map(|answer| answer.when.keys()))
        })
    }

    /// A number such as 4711 needs no quotes to match a string, or to be the whole result where a string is wanted.
    pub(super) fn answer(
        &self,
        name: &str,
        args: &Json,
        schema: Option<&Json>,
    ) -> Option<Result<Json, String>> {
        let has = |(key, (value, spelt)): (&String, &(Json, Json))| match (&args[key], value) {
            (Json::Number(one), Json::Number(other)) if one.is_f64() || other.is_f64() => {
                one.as_f64() == other.as_f64()
            }
            (given, _) => given == value || given == spelt,
        };
        let answer = self.0.get(name)?.iter().find(|answer| answer.when.iter().all(has))?;
        let wants_text = schema.is_some_and(|schema| schema["type"] == "string");
        Some(answer.outcome.clone().map(|(value, spelt)| if wants_text { spelt } else { value }))
    }
}

fn each(answers: &Json) -> &[Json] {
    answers.as_array().map_or(std::slice::from_ref(answers), Vec::as_slice)
}

impl Answer {
    fn of(answer: &Json, spelt: &Json) -> Result<Self> {
        let misshapen = || anyhow!("it needs either `result` or `error`, and may have `when`");
        let mut keys = answer.as_object().ok_or_else(misshapen)?.keys();
        if let Some(key) = keys.find(|key| !["when", "result", "error"].contains(&key.as_str())) {
            return Err(misshapen().context(format!("`{key}` has no meaning here")));
        }
        let when = match answer.get("when") {
            None => BTreeMap::new(),
            Some(Json::Object(when)) => when
                .iter()
                .map(|(key, value)| (key.clone(), (value.clone(), spelt["when"][key].clone())))
                .collect(),
            Some(_) => bail!("`when` must map arguments to their values"),
        };
        match (answer.get("result"), spelt.get("error")) {
            (Some(result), None) => {
                Ok(Self { when, outcome: Ok((result.clone(), spelt["result"].clone())) })
            }
            (None, Some(Json::String(message))) => Ok(Self { when, outcome: Err(message.clone()) }),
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
        let answer = |name, args| prepared.answer(name, &args, None);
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
    fn a_code_stays_as_it_was_typed() {
        let text = "a: &same\n- {when: {code: 007}, result: {zip: 01234, n: 1.50}}\n- {when: {code: 1.10}, result: 1.10}\nb: *same";
        let (prepared, string) = (Prepared::parse(text).unwrap(), json!({"type": "string"}));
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
