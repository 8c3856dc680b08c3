//! Saving the conversation as a case for `agentml eval`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use agentml_eval::plan::case_names;
use agentml_eval::trial::Verdict;
use agentml_runtime::__private::trial::Occurrence;
use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};

use super::history::{Cause, History};
use super::recording::{PRIVATE, Subject};

/// Adds a case to the file beside the document. It expects what has just happened.
pub(super) fn save(
    history: &History,
    subject: &Subject<'_>,
    name: &str,
    with_private: bool,
) -> Result<Json> {
    let is_private = subject.has_private_data
        || history.entries.iter().any(|entry| match entry.cause {
            Cause::Sent { is_private, .. } => is_private,
            // Nothing says which variables these go to.
            Cause::Typed(_) | Cause::Answered { .. } => subject.has_private_variables,
            _ => false,
        });
    ensure!(with_private || !is_private, PRIVATE);

    let path = subject.document.with_extension("eval.yaml");
    let (old, is_new) = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => (heading(subject.document), true),
        text => (text.with_context(|| format!("cannot read {}", path.display()))?, false),
    };
    let names = |text: &str| case_names(text.trim_start_matches('\u{feff}'), &path);
    let is_taken = !is_new && names(&old)?.iter().any(|own| own == name);
    ensure!(!is_taken, "{} has a case of that name already", path.display());

    let lines = case(history, subject, name)?;
    let addition = addition(&old, &lines);
    let is_added = names(&format!("{old}{addition}"))
        .is_ok_and(|names| names.last().is_some_and(|own| own == name));
    ensure!(
        is_added,
        "a case cannot be added to {}: it must end with its `cases`, each after a dash",
        path.display()
    );
    let file = fs::File::options().create(true).append(true).open(&path);
    let text = if is_new { old + &addition } else { addition };
    let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(json!({"path": path.to_string_lossy(), "case": lines.join("\n")}))
}

fn heading(document: &Path) -> String {
    let name = document.file_name().unwrap_or_default().to_string_lossy();
    format!("agent: {}\n\ncases:\n", flow(&json!(name)))
}

/// `lines` as the next item of the list that `file` ends with, in that file's own indentation and line endings.
fn addition(file: &str, lines: &[String]) -> String {
    let mut items =
        file.lines().skip_while(|line| !line.trim_start_matches('\u{feff}').starts_with("cases:"));
    let first = items.find(|line| line.trim_start().starts_with('-'));
    let indent = first.map_or("  ", |line| &line[..line.len() - line.trim_start().len()]);
    let end = if file.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = usize::from(first.is_some()) + usize::from(!file.ends_with('\n'));
    lines.iter().fold(end.repeat(gap), |text, line| text + indent + line + end)
}

fn case(history: &History, subject: &Subject<'_>, name: &str) -> Result<Vec<String>> {
    let mut lines = vec![format!("- name: {}", flow(&json!(name)))];
    if !subject.data.is_empty() {
        lines.push(format!("  data: {}", flow(&subject.data.clone().into())));
    }
    let tools = subject.tools.map(|tools| from_beside(subject.document, tools)).transpose()?;
    let tools: Vec<_> =
        typed_results(history).into_iter().chain(tools.map(|path| json!(path))).collect();
    let entries = || history.entries.iter();
    let list = |lines: &mut Vec<_>, indent: &str, key: &str, items: Vec<Json>| {
        lines.extend((!items.is_empty()).then(|| format!("{indent}{key}:")));
        lines.extend(items.iter().map(|item| format!("{indent}  - {}", flow(item))));
    };
    list(&mut lines, "  ", "tools", tools);
    list(&mut lines, "  ", "steps", entries().filter_map(|entry| step(&entry.cause)).collect());
    lines.push("  expect:".into());
    list(
        &mut lines,
        "    ",
        "calls",
        entries().flat_map(|entry| &entry.calls).map(sought).collect(),
    );
    list(
        &mut lines,
        "    ",
        "events",
        entries().flat_map(|entry| &entry.choices).map(|name| json!(name)).collect(),
    );
    let states = history
        .entries
        .last()
        .map(|entry| &entry.summary.states)
        .filter(|states| !states.is_empty());
    lines.push(format!("    state: {}", flow(&json!(states.context("no state is active")?))));
    Ok(lines)
}

fn step(cause: &Cause) -> Option<Json> {
    Some(match cause {
        Cause::Sent { said: Some((role, text)), .. } => json!({"say": text, "as": role}),
        Cause::Sent { name, data: Json::Null, .. } => json!({"send": name}),
        Cause::Sent { name, data, .. } => json!({"send": name, "data": data}),
        Cause::Typed(line) => json!({"say": line}),
        Cause::Judged { verdict: Verdict { event, reason }, .. } => {
            let (role, answer) = event.rsplit_once('.')?;
            [(answer, json!(role))]
                .into_iter()
                .chain(reason.iter().map(|own| ("reason", json!(own))))
                .collect()
        }
        Cause::Waited(time) => json!({"wait": format!("{}ms", time.as_millis())}),
        Cause::Start
        | Cause::Edit
        | Cause::Retried
        | Cause::Returned(_)
        | Cause::Answered { .. } => return None,
    })
}

/// The results that the person has typed, as prepared ones.
fn typed_results(history: &History) -> Option<Json> {
    let mut results = BTreeMap::<_, Vec<_>>::new();
    for entry in &history.entries {
        if let Cause::Answered { name, args, outcome } = &entry.cause {
            results.entry(name).or_default().push(match outcome {
                Ok(result) => json!({"when": args, "result": result}),
                Err(error) => json!({"when": args, "error": error}),
            });
        }
    }
    (!results.is_empty()).then(|| json!(results))
}

fn sought(call: &Occurrence) -> Json {
    match call.shown.as_object().is_some_and(|args| !args.is_empty()) {
        true => json!({&call.name: call.shown}),
        false => json!(call.name),
    }
}

/// The way to `file` from the folder that `document` is in.
fn from_beside(document: &Path, file: &Path) -> Result<String> {
    let folder = fs::canonicalize(std::path::absolute(document)?.with_file_name(""))?;
    let file = fs::canonicalize(file)?;
    let way = folder.ancestors().enumerate().find_map(|(ups, common)| {
        Some(PathBuf::from("../".repeat(ups)).join(file.strip_prefix(common).ok()?))
    });
    Ok(way.unwrap_or(file).to_string_lossy().into_owned())
}

/// A value as YAML on one line. That is JSON, with fewer quotes and with what only YAML must escape.
fn flow(value: &Json) -> String {
    let key = |text: &str| {
        let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(|own| own.is_ascii_alphanumeric() || "_-.".contains(own))
            && !["null", "true", "false", "inf", "infinity", "nan"]
                .contains(&&*text.to_lowercase());
        let escaped = |own: char| match own {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                format!("\\u{:04x}", u32::from(own))
            }
            _ => own.into(),
        };
        if is_word {
            text.to_owned()
        } else {
            json!(text).to_string().chars().map(escaped).collect()
        }
    };
    match value {
        Json::String(text) => key(text),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Json::Object(fields) => {
            let fields =
                fields.iter().map(|(name, field)| format!("{}: {}", key(name), flow(field)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_read_back_from_a_file_of_any_style() {
        let old = "\u{feff}cases:\r\n# The first\r\n- {name: first, expect: {state: a}}";
        for name in
            ["null", "4711", "a: b #c", "\"}\n- name: x", "\u{85}\u{2028}\u{7f}\u{1b}é", "A-17"]
        {
            let lines = [format!("- name: {}", flow(&json!(name))), "  expect: {state: a}".into()];
            let text = old.to_owned() + &addition(old, &lines);
            let names = case_names(text.trim_start_matches('\u{feff}'), Path::new("a.yaml"));
            assert_eq!(names.unwrap(), ["first", name]);
        }
    }
}
