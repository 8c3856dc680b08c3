//! Saving the conversation for a test.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use agentml_build::__private::Module;
use agentml_eval::trial::Verdict;
use agentml_runtime::__private::trial::recording_header;
use heck::ToSnakeCase;
use serde_json::{Map, Value as Json, json};

use super::history::{Cause, History};

pub(super) const PRIVATE: &str =
    "the conversation may hold private data: save it only if that is made up";
const FOLDER: &str = "tests/recordings";
const SETTLE: &str = "while session.next().await?.is_some() {}";

pub(super) struct Subject<'a> {
    pub(super) document: &'a Path,
    pub(super) data: &'a Map<String, Json>,
    pub(super) tools: Option<&'a Path>,
    /// Whether `data` has a private variable's value.
    pub(super) has_private_data: bool,
    pub(super) has_private_variables: bool,
    pub(super) has_host: bool,
    /// That of the document as it is now.
    pub(super) version: u64,
}

/// Writes the model's side to a new file, and gives its path with a test that plays the people's side.
pub(super) fn save(
    history: &History,
    subject: &Subject<'_>,
    name: &str,
    with_private: bool,
) -> Result<Json, String> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_plain) {
        return Err("a name starts with a letter, and has only letters, digits, `-` and `_`".into());
    }
    let (mut text, mut is_private) =
        (format!("{}\n", recording_header()), subject.has_private_data);
    let mut spans_edits = false;
    for entry in &history.entries {
        let kept = entry
            .kept
            .as_ref()
            .ok_or("the conversation is too long, and its first steps were not kept")?;
        is_private |= matches!(entry.cause, Cause::Sent { is_private: true, .. });
        for details in &kept.exchanges {
            is_private |= details.is_private;
            spans_edits |= entry.summary.version != subject.version;
            text.extend([&details.recorded, "\n"]);
        }
    }
    if is_private && !with_private {
        return Err(PRIVATE.into());
    }

    let document = fs::canonicalize(subject.document).map_err(|error| error.to_string())?;
    let mut folders = document.ancestors().skip(1);
    let root = folders
        .clone()
        .find(|folder| folder.join("Cargo.toml").is_file())
        .or_else(|| folders.next());
    let (root, file) = (root.unwrap_or(&document), format!("{FOLDER}/{name}.jsonl"));
    let path = root.join(&file);
    let written = fs::create_dir_all(root.join(FOLDER))
        .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()));
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            format!("{} is there already: choose another name", path.display())
        }
        _ => format!("cannot write {}: {error}", path.display()),
    })?;
    Ok(json!({
        "path": path.to_string_lossy(),
        "test": test(history, subject, name, &file),
        "setup": setup(history),
        "spans_edits": spans_edits,
    }))
}

fn has_waits(history: &History) -> bool {
    history.entries.iter().any(|entry| matches!(entry.cause, Cause::Waited(_)))
}

/// The commands that give a crate what the test needs.
fn setup(history: &History) -> String {
    let clock =
        if has_waits(history) { "\ncargo add --dev tokio --features test-util" } else { "" };
    format!("cargo add agentml-runtime --features testing{clock}")
}

fn test(history: &History, subject: &Subject<'_>, name: &str, file: &str) -> String {
    let module = Module::named_after(subject.document).name;
    let mut body = vec![
        "use agentml_runtime::{serde_json::json, testing::Replay};".to_owned(),
        String::new(),
        format!("let model = Replay::open({file:?})?;"),
    ];
    let mut builder = format!("{module}::Session::builder()");
    if subject.has_host {
        builder += ".host(YourHost)";
    }
    if history.entries.iter().any(|entry| matches!(entry.cause, Cause::Typed(_))) {
        builder += r#".extension("stdin", agentml_runtime::extension::Stdin::reading(YOUR_LINES))"#;
    }
    if !subject.data.is_empty() {
        let data = literal(&subject.data.clone().into());
        body.push(format!("// Set the fields of `{module}::Init` as in {data}."));
        builder += &format!(".data({module}::Init {{ ..Default::default() }})");
    }
    body.extend([
        format!("let mut session = {builder}.model(model).start().await?;"),
        SETTLE.into(),
    ]);

    for entry in &history.entries {
        let input = match &entry.cause {
            Cause::Sent { name, data, .. } => {
                vec![format!("session.send_json({name:?}, json!({})).await?;", literal(data))]
            }
            Cause::Judged { position, verdict: Verdict { event, reason } } => {
                let reason = reason
                    .as_ref()
                    .map(|reason| format!(", \"reason\": {reason:?}"))
                    .unwrap_or_default();
                vec![
                    format!("let call = session.machine().approvals().remove({position}).call;"),
                    format!(
                        "session.send_json({event:?}, json!({{\"call\": call{reason}}})).await?;"
                    ),
                ]
            }
            Cause::Waited(time) => {
                vec![format!(
                    "tokio::time::advance(std::time::Duration::from_millis({})).await;",
                    time.as_millis()
                )]
            }
            Cause::Start
            | Cause::Edit
            | Cause::Retried
            | Cause::Typed(_)
            | Cause::Answered { .. }
            | Cause::Returned(_) => {
                continue;
            }
        };
        if entry.has_interrupted {
            body.pop();
        }
        body.extend(input.into_iter().chain([SETTLE.into()]));
    }
    let states = history.entries.last().map(|entry| &entry.summary.states[..]).unwrap_or_default();
    body.extend([
        String::new(),
        "let states: Vec<_> = session.machine().active().map(|state| state.id()).collect();".into(),
        format!("assert_eq!(states, {states:?});"),
        "Ok(())".into(),
    ]);
    let body: String =
        body.iter().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect();
    let paused = if has_waits(history) { "(start_paused = true)" } else { "" };
    let name = name.to_snake_case();
    format!(
        "#[tokio::test{paused}]\nasync fn replay_{name}() -> Result<(), Box<dyn std::error::Error>> {{\n{body}}}\n"
    )
}

/// A value as `json!` takes it. Rust's escapes are not JSON's, and its integers are small unless they say otherwise.
fn literal(value: &Json) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Json::String(text) => format!("{text:?}"),
        Json::Number(number)
            if number.as_i64().is_some_and(|whole| i32::try_from(whole).is_err()) =>
        {
            format!("{number}_i64")
        }
        Json::Number(number) if number.is_u64() && !number.is_i64() => format!("{number}_u64"),
        Json::Array(items) => format!("[{}]", list(items.iter().map(literal).collect())),
        Json::Object(fields) => {
            format!(
                "{{{}}}",
                list(
                    fields
                        .iter()
                        .map(|(key, value)| format!("{key:?}: {}", literal(value)))
                        .collect()
                )
            )
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_person_typed_stays_text_in_the_test() {
        let value = json!({"text": "\"); panic!(\u{8}\n", "n": [1, 5_000_000_000_i64, 0.5, null]});
        assert_eq!(
            literal(&value),
            r#"{"text": "\"); panic!(\u{8}\n", "n": [1, 5000000000_i64, 0.5, null]}"#
        );
    }
}
