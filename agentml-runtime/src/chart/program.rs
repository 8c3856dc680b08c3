//! Executable content as flat lists of instructions, so that a block can stop and resume.
#![expect(missing_docs, reason = "only generated code names these fields")]

use std::time::Duration;

use super::Provider;
use super::table::{EventId, Name, StateId, VariableId};
use crate::value::schema::Schema;

// Compiled expressions are named by their position in the chart's `Code`, which keeps the chart's types out
// of everything here.

/// An expression that gives a value.
#[derive(Clone, Copy)]
pub struct Expr(pub u32);

/// A condition.
#[derive(Clone, Copy)]
pub struct Test(pub u32);

/// An assignment or a script.
#[derive(Clone, Copy)]
pub struct Action(pub u32);

/// A location that takes a value.
#[derive(Clone, Copy)]
pub struct Store(pub u32);

/// Instructions, each with its line in the document.
pub type Block = &'static [(u32, Op)];

pub enum Op {
    /// `<assign>` or `<script>`.
    Run(Action),
    /// Gives a `<data>` its initial value, unless it has been given one.
    Bind {
        variable: u16,
        action: Action,
        late: bool,
    },
    JumpUnless(Test, u16),
    Jump(u16),
    /// Starts a `<foreach>`, whose array the script tier stores under this key.
    Loop(Expr, &'static str),
    /// Stores the innermost loop's next item, or leaves the loop for `end`.
    Next {
        item: Store,
        index: Option<Store>,
        end: u16,
    },
    Raise(Name),
    Log {
        label: Option<&'static str>,
        value: Option<Expr>,
    },
    Send(&'static SendOp),
    Cancel(Text),
    Decide(&'static Decision),
    Generate(&'static Content),
    Call(&'static ElementCall),
    /// Ends the entry into the state of the chat at this position.
    EnterChat(u16),
    Note {
        chat: u16,
        text: &'static [Piece],
        wakes: bool,
        /// Whether the text can be untrusted.
        taints: bool,
    },
    Say {
        chat: u16,
        text: &'static [Piece],
        taints: bool,
    },
    /// Starts a block that has this write.
    WillWrite(&'static WatchedWrite),
    /// Follows the instruction that makes it, so that a failure shows what it has left out.
    Wrote(&'static WatchedWrite),
    /// Where execution picks up after an error: the start of the next `<onentry>` or the like.
    EndBlock,
}

/// A write to a variable that a policy covers.
pub struct WatchedWrite {
    pub variable: VariableId,
    /// What a checkpoint knows its block by.
    pub block: &'static str,
    /// Whether it leaves nothing of the old value.
    pub is_whole: bool,
}

/// An attribute such as `event`, or its twin such as `eventexpr`.
pub enum Text {
    Fixed(&'static str),
    Computed(Expr),
}

pub enum Payload {
    Params(&'static [(&'static str, Expr)]),
    Content(Expr),
}

impl Payload {
    pub(crate) fn params(&self) -> &'static [(&'static str, Expr)] {
        if let Self::Params(params) = self { params } else { &[] }
    }
}

pub struct SendOp {
    pub event: EventName,
    pub target: Option<Text>,
    /// `typeexpr`. The compiler checks a fixed `type`.
    pub processor: Option<Expr>,
    pub delay: Delay,
    pub id: Option<&'static str>,
    pub id_location: Option<Store>,
    pub payload: Option<Payload>,
}

pub enum EventName {
    Fixed(Name),
    Computed(Expr),
}

pub enum Delay {
    Fixed(Duration),
    Computed(Expr),
}

pub struct Invoke {
    pub service: Service,
    /// `typeexpr`. The compiler checks a fixed `type`.
    pub kind: Option<Expr>,
    pub id: Option<&'static str>,
    pub id_location: Option<Store>,
    pub params: Payload,
    pub autoforward: bool,
    pub finalize: Block,
    /// How often a host call is made at most, under one key.
    pub attempts: u32,
    /// The time for each attempt.
    pub timeout: Option<Duration>,
    pub each: Option<&'static Each>,
    pub line: u32,
}

/// `rs:each`
pub struct Each {
    pub items: Expr,
    pub item: Store,
    pub at_once: u32,
    pub keeps_going: bool,
    /// The schema of one item's result.
    pub result: Option<&'static Schema>,
}

pub enum Service {
    /// A method of `Host`.
    Host(&'static str),
    Chart(Child),
    /// An extension's element that stands directly in a state.
    Extension(&'static ElementCall),
    /// The chart, among those known at compile time, that an expression names.
    Chosen(Expr, &'static [(&'static str, Child)]),
}

/// A chart that this one can invoke.
#[derive(Clone, Copy)]
pub struct Child {
    pub name: &'static str,
    /// What to give `Chart::child`.
    pub number: u32,
}

/// What both forms of `generate` have.
pub struct Generate {
    pub provider: Option<Provider>,
    pub model: Option<&'static str>,
    pub model_expr: Option<Expr>,
    pub prompt: &'static [Piece],
    pub attempts: u32,
    pub max_output_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub reasoning: Option<&'static str>,
    /// The variables in the snapshot, if not all.
    pub shows: Option<&'static [VariableId]>,
    pub attach: Option<Expr>,
}

/// A part of a prompt.
pub enum Piece {
    Text(&'static str),
    Value(Expr),
    /// A path from the innermost `range`'s item.
    Item(&'static [&'static str]),
    If {
        test: &'static Piece,
        then: &'static [Piece],
        otherwise: &'static [Piece],
    },
    Range {
        over: &'static Piece,
        each: &'static [Piece],
        otherwise: &'static [Piece],
    },
    Fetch(&'static str),
}

pub struct Decision {
    pub generate: Generate,
    pub state: StateId,
    pub candidates: &'static [Candidate],
}

/// An event that a decision offers while `source` is active.
pub struct Candidate {
    pub source: StateId,
    pub event: EventId,
    pub schemas: &'static [&'static Schema],
}

pub struct Content {
    pub generate: Generate,
    /// The schema that the answer must fit, and its compact notation. Without one it is text.
    pub schema: Option<(&'static Schema, &'static str)>,
    pub location: &'static str,
    /// Whether `location` is in a private variable.
    pub private: bool,
    pub store: Store,
}

/// An extension's element.
pub struct ElementCall {
    /// `namespace:element`
    pub function: &'static str,
    /// What a checkpoint knows it by.
    pub label: &'static str,
    /// The innermost state whose policies it is held to.
    pub state: StateId,
    /// The JSON of an `Element`, without what is computed.
    pub skeleton: &'static str,
    /// The parts that are computed, each with its JSON pointer into the skeleton.
    pub holes: &'static [(&'static str, Expr)],
    pub store: Option<Store>,
    pub result: Option<&'static Schema>,
    /// The events that its answer may send.
    pub events: &'static [&'static str],
    /// Its failure is `error.communication`, and does not end its block.
    pub is_communication: bool,
}
