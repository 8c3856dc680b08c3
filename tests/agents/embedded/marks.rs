//! Marking a model's answers to the cases in `tuning.jsonl` and `held_out.jsonl`.
//!
//! A model wrote and labelled them. Prompts and decoding may be changed with only the first file in view.

use std::fmt;
use std::time::Instant;

use agentml_runtime::Model;
use agentml_runtime::serde_json::{self, Map, Value as Json};
use serde::Deserialize;

use super::tasks::answer;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    task: String,
    /// What a chat has had before, in order: messages, the model's replies and its tools' results.
    #[serde(default)]
    before: Vec<String>,
    text: String,
    /// The right event or tool, or `text` where a chat should call none.
    choice: Option<String>,
    /// Fields by their paths: what the text gives word for word, or `null` where it gives nothing.
    #[serde(default)]
    given: Map<String, Json>,
    /// What a chat's reply must contain, where it calls nothing.
    says: Option<String>,
    /// Fields that have to be worked out, such as a date in another form. `true` stands for any value.
    #[serde(default)]
    derived: Map<String, Json>,
}

#[derive(Debug, Default)]
pub(super) struct Marks {
    pub(super) intents: Mark,
    pub(super) calls: Mark,
    pub(super) later_calls: Mark,
    pub(super) absent: Mark,
    pub(super) copied: Mark,
    pub(super) derived: Mark,
}

#[derive(Default)]
pub(super) struct Mark {
    right: u32,
    all: u32,
}

impl Mark {
    fn add(&mut self, is_right: bool) -> bool {
        self.right += u32::from(is_right);
        self.all += 1;
        is_right
    }

    pub(super) fn share(&self) -> f64 {
        f64::from(self.right) / f64::from(self.all)
    }
}

impl fmt::Debug for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} ({:.0}%)", self.right, self.all, 100.0 * self.share())
    }
}

/// Prints each answer. Fields are marked only where the choice was right, since another has other fields.
pub(super) async fn mark(model: &dyn Model, cases: &str) -> Marks {
    let mut marks = Marks::default();
    for line in cases.lines() {
        let Case { task, before, text, choice, given, says, derived } =
            serde_json::from_str(line).unwrap();
        let started = Instant::now();
        let answer = answer(model, &task, &before, &text).await;
        let (chosen, data) = answer.clone().unwrap_or_default();
        let mut wrong = Vec::new();
        let choices = match &*task {
            _ if !before.is_empty() => &mut marks.later_calls,
            "courier" | "office" | "shop" => &mut marks.calls,
            _ => &mut marks.intents,
        };
        let is_said =
            says.is_none_or(|words| data.as_str().is_some_and(|all| all.contains(&words)));
        if choice.is_some() && !choices.add(chosen == choice && is_said) {
            wrong.push("the choice");
        } else {
            let found = |path: &str| data.pointer(&format!("/{path}")).unwrap_or(&Json::Null);
            for (path, expected) in &given {
                let mark = if expected.is_null() { &mut marks.absent } else { &mut marks.copied };
                if !mark.add(answer.is_ok() && is_same(found(path), expected)) {
                    wrong.push(path);
                }
            }
            for (path, expected) in &derived {
                let is_any = *expected == true && !found(path).is_null();
                if !marks.derived.add(is_any || is_same(found(path), expected)) {
                    wrong.push(path);
                }
            }
        }
        let said =
            answer.map_or_else(|error| error, |_| format!("{} {data}", chosen.unwrap_or_default()));
        let verdict = if wrong.is_empty() {
            "right".to_owned()
        } else {
            format!("WRONG in {}", wrong.join(", "))
        };
        println!("{verdict}, {:.1?}: {text:?} -> {said}", started.elapsed());
    }
    println!("{marks:#?}");
    marks
}

fn is_same(found: &Json, expected: &Json) -> bool {
    found == expected || found.is_number() && found.as_f64() == expected.as_f64()
}
