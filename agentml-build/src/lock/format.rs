//! The text of a lock file: a header, and then one JSON object a line.
//!
//! Everything is named, never numbered, and what is empty is left out. A release only ever adds kinds of line and
//! fields with a default, so that every earlier file opens.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::diagnostic::{Code, Report};
use crate::resolve::schema::modernize_bundle;
use crate::source::{FileId, Span, offset_in};

pub(super) const HEADER: &str = r#"{"agentml_lock":1}"#;

/// A line of a lock file.
pub(crate) struct Locked {
    pub(super) entry: Entry,
    pub(super) span: Span,
}

/// One thing that a stored conversation may hold.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// The lines that follow are this chart's.
    Chart(String),
    State(State),
    Waits(Waits),
    Data(Data),
    /// A variable that may hold a private value.
    Private(String),
    /// A variable that may hold a value from outside.
    Untrusted(String),
    Kept(Kept),
    Script(Script),
    Awaited(Awaited),
    Event(Event),
    Timer(Timer),
    Cancel(Cancel),
    Call(Call),
    Params(Params),
    Block(Block),
    /// A transition that a conversation may be in the middle of.
    Transition(Transition),
    Policy(Policy),
    Fact(Fact),
    Tally(Tally),
    Approvals(Approvals),
    Tainted(Tainted),
}

/// The content of one kind of [`Entry`].
pub(super) trait Line {
    fn of(entry: &Entry) -> Option<&Self>;
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a [`Line`], whose fields after `;` are left out while they have their default.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$required_doc:meta])* $required:ident: $required_type:ty),*;
        $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Serialize, Deserialize)]
        pub(super) struct $name {
            $($(#[$required_doc])* pub(super) $required: $required_type,)*
            $(
                $(#[$optional_doc])*
                #[serde(default, skip_serializing_if = "is_default")]
                pub(super) $optional: $optional_type,
            )*
        }

        impl Line for $name {
            fn of(entry: &Entry) -> Option<&Self> {
                if let Entry::$name(line) = entry { Some(line) } else { None }
            }
        }
    };
}

record! {
    State { id: String, kind: String; parent: String, regions: Vec<String>, }
}

record! {
    /// A state that conversations rest in. The root's id is empty.
    Waits {
        state: String;
        /// The events on which its own transitions can move every conversation that is in it.
        takes: Vec<String>,
        /// Whether one of those comes from outside, and has no role.
        from_anyone: bool,
        /// What was set going for all of them.
        started: Vec<String>,
        /// What it has gained since some of them entered it.
        missed: Vec<String>,
        /// Whether an event that no chart makes moves it on.
        from_outside: bool,
        /// The calls and timers that move it on.
        relies_on: BTreeSet<String>,
        /// The charts and states whose steps raise or send an event that moves it on.
        follows: BTreeSet<(String, String)>,
        /// What cannot have ended for any conversation that is in it.
        pending: BTreeSet<String>,
    }
}

record! {
    Data {
        id: String, schema: Json;
        /// Whether its values have no property that the schema does not name.
        named_only: bool,
        /// An initial value that does not fit the schema, in a list, which tells none from `null`.
        blank: Vec<Json>,
        /// The chart no longer has it, but checkpoints carry it along.
        dropped: bool,
        /// Whether it may hold `NaN` or an infinity.
        non_finite: bool,
    }
}

/// Where elements keep values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Store {
    Env,
    Memory,
}

record! {
    /// The parts of a store that may hold a private value, or one from outside. Each is a list of keys.
    Kept { store: Store; private: BTreeSet<Vec<String>>, untrusted: BTreeSet<Vec<String>>, }
}

record! {
    /// What variables may hold that JSON cannot say.
    Script {
        ;
        /// The paths of functions and classes that the top level declares.
        functions: Vec<String>,
        /// Whether there may be others, such as a `Date`.
        objects: bool,
    }
}

record! {
    /// An event that may be on its way, and the states that take it.
    Awaited {
        event: String, taken_in: Vec<String>;
        /// It waits in the queue behind a block. Any other comes from a timer or an invocation.
        queued: bool,
    }
}

record! {
    /// An event that may be stored with its payload.
    Event {
        name: String,
        /// The payload fits one of these.
        schemas: Vec<Json>;
        named_only: bool,
        role: Option<String>,
        /// Whether a chart may have sent it.
        by_chart: bool,
        /// Whether it is still to be taken, and some transition names it.
        taken: bool,
        private: bool,
        /// The keys of each part of the payload that may be private.
        private_fields: BTreeSet<Vec<String>>,
    }
}

/// What a `<cancel>` knows a timer by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum SendId {
    Fixed(String),
    Stored { location: String },
}

record! {
    /// The delayed `<send>` elements that have one event and one id.
    Timer {
        set_in: Vec<String>;
        /// There is none if it is computed.
        event: Option<String>,
        id: Option<SendId>,
    }
}

record! {
    /// The states that cancel timers with this id.
    Cancel { id: SendId, states: Vec<String>; }
}

record! {
    /// A decision, content, a host call, an element or a child.
    Call {
        state: String, call: String;
        /// The URLs in its prompt.
        fetches: Vec<String>,
    }
}

record! {
    /// What a call of a host function gives it.
    Params {
        function: String, names: Vec<String>;
        /// The call's state and id. A line without a state is about some call of the function.
        state: Option<String>,
        id: Option<String>,
        /// The Rust type of each param, as a schema.
        types: BTreeMap<String, Json>,
        optional: Vec<String>,
    }
}

/// Which of a state's blocks.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Handler {
    Entry,
    Exit,
    Initial,
    History { deep: bool },
    Transition(Transition),
}

record! {
    /// Executable content that can wait in its middle.
    Block {
        state: String, handler: Handler,
        /// Each call that it waits for, with the number of loops around it.
        calls: Vec<(String, usize)>;
    }
}

record! {
    Transition { source: String; events: Vec<String>, targets: Vec<String>, cond: Option<String>, }
}

record! {
    Policy {
        enter: String, approval: String, unless: String, reads: Vec<String>, covers: Vec<String>,
        /// Each fact, and the states in which the proof has it.
        holds: BTreeMap<String, Vec<String>>;
    }
}

record! {
    /// Something that the proof of a policy on calls has shown of every conversation in these states.
    Fact { name: String, states: Vec<String>; reads: Vec<String>, }
}

record! {
    /// What conversations count for a limit: the calls of a function, or a sum over them.
    Tally { call: String; sum: Option<String>, }
}

record! {
    /// The roles that can give each of a tool's approvals.
    Approvals { state: String, tool: String, by: Vec<Vec<String>>; }
}

record! {
    /// What may hold text that a third party wrote: variables, and each chat in these states.
    Tainted {; variables: Vec<String>, chats: BTreeMap<String, Vec<String>>, }
}

/// Whether the lines are those of version 0.1, which has only states, data, calls, awaited events and policies.
/// What it leaves out is then unknown, and not absent.
pub(super) fn is_brief(lines: &[Locked]) -> bool {
    !lines.is_empty() && lines.iter().all(|line| Waits::of(&line.entry).is_none())
}

pub(super) fn parse(text: &str, file: FileId, report: &mut Report) -> Vec<Locked> {
    let span = |line: &str| {
        let start = offset_in(text, line);
        Span::new(file, start..start + line.len())
    };
    let mut refuse = |span, why: String| {
        report
            .error(
                Code::Unreadable,
                span,
                format!("this is not a lock file that can be read: {why}"),
            )
            .help("take it from version control again, or run `agentml lock --force`");
        Vec::new()
    };
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let header = lines.next().unwrap_or(&text[..0]);
    if header.split_whitespace().collect::<String>() != HEADER {
        return refuse(span(header), format!("it must start with {HEADER}"));
    }
    let mut locked = Vec::new();
    for line in lines {
        match serde_json::from_str(line) {
            Ok(entry) if locked.is_empty() && !matches!(entry, Entry::Chart(_)) => {
                return refuse(span(line), "a `chart` must come first".into());
            }
            Ok(mut entry) => {
                match &mut entry {
                    Entry::Data(data) => modernize_bundle(&mut data.schema),
                    Entry::Event(event) => event.schemas.iter_mut().for_each(modernize_bundle),
                    _ => {}
                }
                locked.push(Locked { entry, span: span(line) });
            }
            Err(error) => {
                return refuse(span(line), error.to_string().replace(" at line 1", " at"));
            }
        }
    }
    if locked.is_empty() {
        return refuse(span(header), "it ends after its first line".into());
    }
    locked
}
