//! Executable content as flat lists of instructions, so that a block can stop and resume.
#![expect(missing_docs, reason = "only generated code names these fields")]

use std::time::Duration;

use super::table::{EventId, Name, StateId};
use super::{Chart, Provider};
use crate::engine::{Context, Spawn};
use crate::value::js::{Eval, Value};
use crate::value::schema::Schema;

pub type Expr<C> = fn(&mut <C as Chart>::Data, &Context<C>) -> Eval<Value>;
pub type Test<C> = fn(&mut <C as Chart>::Data, &Context<C>) -> Eval<bool>;
pub type Action<C> = fn(&mut <C as Chart>::Data, &Context<C>) -> Eval<()>;
pub type Store<C> = fn(&mut <C as Chart>::Data, &Context<C>, Value) -> Eval<()>;

/// Instructions, each with its line in the document.
pub type Block<C> = &'static [(u32, Op<C>)];

pub enum Op<C: Chart> {
    /// `<assign>` or `<script>`.
    Run(Action<C>),
    /// Gives a `<data>` its initial value, unless it has been given one.
    Bind {
        variable: u16,
        action: Action<C>,
        late: bool,
    },
    JumpUnless(Test<C>, u16),
    Jump(u16),
    /// Starts a `<foreach>`.
    Loop(Expr<C>),
    /// Stores the innermost loop's next item, or leaves the loop for `end`.
    Next {
        item: Store<C>,
        index: Option<Store<C>>,
        end: u16,
    },
    Raise(Name),
    Log {
        label: Option<&'static str>,
        value: Option<Expr<C>>,
    },
    Send(&'static SendOp<C>),
    Cancel(Text<C>),
    Decide(&'static Decision<C>),
    Generate(&'static Content<C>),
    Call(&'static ElementCall<C>),
    /// Where execution picks up after an error: the start of the next `<onentry>` or the like.
    EndBlock,
}

/// An attribute such as `event`, or its twin such as `eventexpr`.
pub enum Text<C: Chart> {
    Fixed(&'static str),
    Computed(Expr<C>),
}

pub enum Payload<C: Chart> {
    Params(&'static [(&'static str, Expr<C>)]),
    Content(Expr<C>),
}

pub struct SendOp<C: Chart> {
    pub event: EventName<C>,
    pub target: Option<Text<C>>,
    /// `typeexpr`. The compiler checks a fixed `type`.
    pub processor: Option<Expr<C>>,
    pub delay: Delay<C>,
    pub id: Option<&'static str>,
    pub id_location: Option<Store<C>>,
    pub payload: Option<Payload<C>>,
}

pub enum EventName<C: Chart> {
    Fixed(Name),
    Computed(Expr<C>),
}

pub enum Delay<C: Chart> {
    Fixed(Duration),
    Computed(Expr<C>),
}

pub struct Invoke<C: Chart> {
    pub service: Service<C>,
    /// `typeexpr`. The compiler checks a fixed `type`.
    pub kind: Option<Expr<C>>,
    pub id: Option<&'static str>,
    pub id_location: Option<Store<C>>,
    pub params: Payload<C>,
    pub autoforward: bool,
    pub finalize: Block<C>,
    pub line: u32,
}

pub enum Service<C: Chart> {
    /// A method of `Host`.
    Host(&'static str),
    Chart(Spawn),
    /// An extension's element that stands directly in a state.
    Extension(&'static ElementCall<C>),
    /// The chart, among those known at compile time, that an expression names.
    Chosen(Expr<C>, &'static [(&'static str, Spawn)]),
}

/// What both forms of `generate` have.
pub struct Generate<C: Chart> {
    pub provider: Option<Provider>,
    pub model: Option<&'static str>,
    pub model_expr: Option<Expr<C>>,
    pub prompt: &'static [Piece<C>],
    pub attempts: u32,
    pub max_output_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub reasoning: Option<&'static str>,
}

/// A part of a prompt.
pub enum Piece<C: Chart> {
    Text(&'static str),
    Value(Expr<C>),
    /// A path from the innermost `range`'s item.
    Item(&'static [&'static str]),
    If {
        test: &'static Piece<C>,
        then: &'static [Piece<C>],
        otherwise: &'static [Piece<C>],
    },
    Range {
        over: &'static Piece<C>,
        each: &'static [Piece<C>],
        otherwise: &'static [Piece<C>],
    },
    Fetch(&'static str),
}

pub struct Decision<C: Chart> {
    pub generate: Generate<C>,
    pub state: StateId,
    pub candidates: &'static [Candidate],
}

/// An event that a decision offers while `source` is active.
pub struct Candidate {
    pub source: StateId,
    pub event: EventId,
    pub schemas: &'static [&'static Schema],
}

pub struct Content<C: Chart> {
    pub generate: Generate<C>,
    /// The schema that the answer must fit, and its compact notation. Without one it is text.
    pub schema: Option<(&'static Schema, &'static str)>,
    pub location: &'static str,
    pub store: Store<C>,
}

/// An extension's element.
pub struct ElementCall<C: Chart> {
    /// `namespace:element`
    pub function: &'static str,
    /// What a checkpoint knows it by.
    pub label: &'static str,
    /// The JSON of an `Element`, without what is computed.
    pub skeleton: &'static str,
    /// What is, each with its JSON pointer.
    pub holes: &'static [(&'static str, Expr<C>)],
    pub store: Option<Store<C>>,
    pub result: Option<&'static Schema>,
    /// Those that it may send.
    pub events: &'static [&'static str],
    /// Its failure is `error.communication`, and does not end its block.
    pub is_communication: bool,
}
