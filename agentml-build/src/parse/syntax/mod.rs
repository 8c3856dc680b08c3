//! A document as it was written. Names are still text, and code is not parsed yet.

mod chats;
mod policies;

use std::time::Duration;

use serde_json::Value as Json;

pub(crate) use self::chats::{
    Approve, Chat, Condition, Instructions, LetValue, Tool, ToolCallee, Utterance,
};
pub(crate) use self::policies::{Approvers, CallPolicy, Clause, Policy};
use crate::source::{FileId, Span, Text};

pub(crate) type DocumentId = usize;
/// A state's position in document order.
pub(crate) type StateId = usize;
pub(crate) type TransitionId = usize;
pub(crate) type ExprId = usize;

/// The root element, which has a place among the states.
pub(crate) const ROOT: StateId = 0;

/// Elements that later passes look at all together are kept in lists here and referred to by position.
pub(crate) struct Document {
    pub(crate) file: FileId,
    pub(crate) name: Option<String>,
    pub(crate) late_binding: bool,
    /// Each prefix that may name a schema file, with that file.
    pub(crate) imports: Vec<(String, Text)>,
    pub(crate) states: Vec<State>,
    pub(crate) histories: Vec<History>,
    pub(crate) transitions: Vec<Transition>,
    pub(crate) data: Vec<Data>,
    /// The names in `rs:dropped`.
    pub(crate) dropped: Vec<Text>,
    pub(crate) expressions: Vec<Expression>,
    pub(crate) writes: Vec<Write>,
    pub(crate) raises: Vec<Text>,
    /// Each `sendid` of a `<cancel>`.
    pub(crate) cancels: Vec<Text>,
    pub(crate) logs: Vec<ExprId>,
    pub(crate) sends: Vec<Send>,
    pub(crate) invokes: Vec<Invoke>,
    pub(crate) generates: Vec<Generate>,
    pub(crate) element_calls: Vec<ElementCall>,
    pub(crate) policies: Vec<Policy>,
    pub(crate) call_policies: Vec<CallPolicy>,
    pub(crate) chats: Vec<Chat>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) instructions: Vec<Instructions>,
    pub(crate) utterances: Vec<Utterance>,
    /// The name and the description of each tool in the `<rs:tools>` files.
    pub(crate) described: Vec<(Text, Option<String>)>,
    /// The documents that a computed `<invoke>` can choose, each with the value that chooses it.
    pub(crate) choices: Vec<(String, DocumentId)>,
}

impl Document {
    /// The value of `write`, if it is `x = x.reverse()`, which changes the array that `x` held.
    pub(crate) fn reversal(&self, write: &Write) -> Option<ExprId> {
        let Written::Expr(value) = write.value else { return None };
        let text = |id: ExprId| self.expressions[id].text.as_str().trim();
        let location = text(write.location);
        let is_name = location.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
            && !matches!(self.expressions[write.location].form, Form::End);
        (is_name && text(value).strip_suffix(".reverse()") == Some(location)).then_some(value)
    }

    /// Whether `state` is `ancestor` or lies inside it.
    pub(crate) fn contains(&self, ancestor: StateId, state: StateId) -> bool {
        (ancestor..self.states[ancestor].end).contains(&state)
    }

    /// The states above `state`, nearest first, ending with the root.
    pub(crate) fn ancestors(&self, state: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(state), |&state| {
            (state != ROOT).then(|| self.states[state].parent)
        })
        .skip(1)
    }

    pub(crate) fn children(&self, parent: StateId) -> impl Iterator<Item = StateId> {
        let inside = move |state: StateId| (state < self.states[parent].end).then_some(state);
        std::iter::successors(inside(parent + 1), move |&child| inside(self.states[child].end))
    }

    /// The blocks that run at `site`, leaving out those of `<initial>` and `<history>`.
    pub(crate) fn blocks(&self, site: Site) -> &[Block] {
        match site {
            Site::Entry(state) => &self.states[state].on_entry,
            Site::Exit(state) => &self.states[state].on_exit,
            Site::Transition(id) => std::slice::from_ref(&self.transitions[id].actions),
            Site::Finalize(id) => std::slice::from_ref(&self.invokes[id].finalize),
            Site::Invoke(_) | Site::Tool(_) => &[],
        }
    }

    pub(crate) fn all_blocks(&self) -> impl Iterator<Item = &Block> {
        let of_states = self.states.iter().flat_map(|state| {
            state.on_entry.iter().chain(&state.on_exit).chain([&state.initial.actions])
        });
        of_states
            .chain(self.histories.iter().map(|history| &history.default.actions))
            .chain(self.transitions.iter().map(|transition| &transition.actions))
            .chain(self.invokes.iter().map(|invoke| &invoke.finalize))
    }

    /// The state that code at `site` belongs to.
    pub(crate) fn holder(&self, site: Site) -> StateId {
        match site {
            Site::Entry(state) | Site::Exit(state) | Site::Invoke(state) => state,
            Site::Transition(id) => self.transitions[id].source,
            Site::Finalize(id) => self.invokes[id].state,
            Site::Tool(id) => self.tools[id].state,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Atomic,
    Compound,
    Parallel,
    Final,
}

pub(crate) struct State {
    pub(crate) id: Option<Text>,
    /// Its names in stored checkpoints.
    pub(crate) was: Vec<Text>,
    pub(crate) kind: Kind,
    pub(crate) parent: StateId,
    /// One past the last descendant.
    pub(crate) end: StateId,
    pub(crate) span: Span,
    pub(crate) description: Option<String>,
    pub(crate) initial: Default,
    pub(crate) on_entry: Vec<Block>,
    pub(crate) on_exit: Vec<Block>,
    pub(crate) transitions: Vec<TransitionId>,
    pub(crate) done_data: Option<Payload>,
}

/// The transition of an `<initial>` or a `<history>`, or an `initial` attribute.
#[derive(std::default::Default)]
pub(crate) struct Default {
    pub(crate) targets: Vec<Text>,
    pub(crate) actions: Block,
}

pub(crate) struct History {
    pub(crate) id: Option<Text>,
    pub(crate) parent: StateId,
    pub(crate) deep: bool,
    pub(crate) default: Default,
}

pub(crate) struct Transition {
    pub(crate) source: StateId,
    pub(crate) span: Span,
    pub(crate) description: Option<String>,
    pub(crate) events: Vec<Text>,
    pub(crate) cond: Option<ExprId>,
    /// What a model is told when `cond` refuses it.
    pub(crate) reason: Option<Vec<Piece>>,
    pub(crate) targets: Vec<Text>,
    pub(crate) internal: bool,
    pub(crate) schema: Option<Text>,
    pub(crate) role: Option<Text>,
    /// Its `rs:untrusted`, if that says that a third party wrote its events.
    pub(crate) untrusted: Option<Span>,
    pub(crate) actions: Block,
    /// The tool whose content and target it holds. It is then taken beside any other on that result.
    pub(crate) tool: Option<usize>,
}

pub(crate) struct Data {
    pub(crate) id: Text,
    pub(crate) was: Vec<Text>,
    pub(crate) state: StateId,
    pub(crate) description: Option<String>,
    /// The `id` as a location.
    pub(crate) location: ExprId,
    pub(crate) initial: Option<ExprId>,
    pub(crate) schema: Option<Text>,
    pub(crate) private: bool,
}

pub(crate) struct Expression {
    pub(crate) text: Text,
    pub(crate) form: Form,
    pub(crate) site: Site,
    /// The tool whose `_args` and lets it can name.
    pub(crate) tool: Option<usize>,
}

pub(crate) enum Form {
    Value,
    /// A place that is written.
    Location,
    /// An array that is pushed to, which stands for the place after its last item.
    End,
    /// The `item` or `index` of a `<foreach>`, which declares it if need be.
    LoopVariable,
    /// `_args`, or the name of a let, where it is declared.
    Local,
    /// Of a policy on calls, in which `_args` is the arguments of any of them.
    Formula,
    Script,
    /// Inline content, or that of a file.
    Constant(Json),
}

/// When an expression runs, which decides what `_event` can be.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Transition(TransitionId),
    Entry(StateId),
    Exit(StateId),
    /// An `<invoke>` of this state, at the end of a macrostep.
    Invoke(StateId),
    Finalize(usize),
    /// The params, lets, checks and approvals of this tool, before its call.
    Tool(usize),
}

/// Anything that changes a variable, scripts aside.
pub(crate) struct Write {
    pub(crate) location: ExprId,
    pub(crate) value: Written,
}

#[derive(Clone, Copy)]
pub(crate) enum Written {
    Expr(ExprId),
    /// An item of this array.
    Item(ExprId),
    Index,
    /// The id of a `<send>` or an `<invoke>`.
    Id,
    /// An extension's or a let's result, or a tool's arguments.
    Returned,
    /// The answer to this `generate`, unless that is a decision.
    Generated(usize),
}

pub(crate) type Block = Vec<Action>;

pub(crate) struct Action {
    pub(crate) span: Span,
    pub(crate) kind: ActionKind,
}

pub(crate) enum ActionKind {
    Assign {
        location: ExprId,
        value: ExprId,
    },
    Script(ExprId),
    /// Each branch with its condition. `<else>` has none.
    If(Vec<(Option<ExprId>, Block)>),
    Foreach {
        array: ExprId,
        item: ExprId,
        index: Option<ExprId>,
        body: Block,
    },
    Raise(Text),
    Log {
        label: Option<Text>,
        value: Option<ExprId>,
    },
    Send(usize),
    Cancel(Either),
    Generate(usize),
    Call(usize),
    /// A note or a say.
    Utter(usize),
    EnterChat(usize),
}

/// An attribute such as `event`, or its twin such as `eventexpr`.
pub(crate) enum Either<T = Text> {
    Fixed(T),
    Computed(ExprId),
}

pub(crate) enum Payload {
    Params(Vec<(Text, ExprId)>),
    Content(ExprId),
}

impl Payload {
    pub(crate) fn expressions(&self) -> Vec<ExprId> {
        match self {
            Self::Params(params) => params.iter().map(|(_, value)| *value).collect(),
            Self::Content(value) => vec![*value],
        }
    }
}

pub(crate) struct Send {
    pub(crate) event: Either,
    pub(crate) target: Option<Either>,
    /// A type that is computed, or that will be refused at run time.
    pub(crate) processor: Option<ExprId>,
    pub(crate) delay: Either<Duration>,
    pub(crate) id: Option<Text>,
    pub(crate) id_location: Option<ExprId>,
    pub(crate) payload: Option<Payload>,
}

impl Send {
    /// Its event's name, unless that is computed.
    pub(crate) fn fixed_event(&self) -> Option<&Text> {
        if let Either::Fixed(name) = &self.event { Some(name) } else { None }
    }

    pub(crate) fn is_delayed(&self) -> bool {
        !matches!(self.delay, Either::Fixed(delay) if delay.is_zero())
    }

    pub(crate) fn may_reach_own_chart(&self) -> bool {
        match &self.target {
            Some(Either::Fixed(target)) => {
                target.as_str() == "#_internal" || target.as_str().starts_with("#_scxml_")
            }
            None | Some(Either::Computed(_)) => true,
        }
    }

    pub(crate) fn may_reach_other_charts(&self) -> bool {
        match &self.target {
            Some(Either::Fixed(target)) => target.as_str() != "#_internal",
            Some(Either::Computed(_)) => true,
            None => false,
        }
    }
}

pub(crate) struct Invoke {
    pub(crate) state: StateId,
    pub(crate) span: Span,
    pub(crate) service: Service,
    pub(crate) kind: Option<ExprId>,
    pub(crate) id: Option<Text>,
    pub(crate) id_location: Option<ExprId>,
    pub(crate) params: Vec<(Text, ExprId)>,
    pub(crate) autoforward: bool,
    pub(crate) finalize: Block,
    pub(crate) attempts: u32,
    pub(crate) timeout: Option<Duration>,
    /// Whether its result holds no text that a third party wrote.
    pub(crate) is_trusted: bool,
    pub(crate) each: Option<Each>,
}

impl Invoke {
    /// One with nothing else set.
    pub(super) fn new(state: StateId, span: Span, service: Service) -> Self {
        let (kind, id, id_location, params, finalize, timeout, each) =
            std::default::Default::default();
        Self {
            state,
            span,
            service,
            kind,
            id,
            id_location,
            params,
            autoforward: false,
            finalize,
            attempts: 1,
            timeout,
            is_trusted: false,
            each,
        }
    }
}

/// `rs:each`
pub(crate) struct Each {
    pub(crate) items: ExprId,
    pub(crate) item: ExprId,
    pub(crate) at_once: u32,
    pub(crate) keeps_going: bool,
}

pub(crate) enum Service {
    Host(Text),
    Chart(DocumentId),
    Chosen(ExprId),
    /// This call, which stands directly in the state.
    Extension(usize),
}

/// An extension's element, or a `<send>` over HTTP.
pub(crate) struct ElementCall {
    pub(crate) span: Span,
    pub(crate) site: Site,
    pub(crate) namespace: String,
    /// What the extension is given, with `null` in each hole.
    pub(crate) skeleton: Json,
    pub(crate) holes: Vec<Hole>,
    pub(crate) location: Option<ExprId>,
    /// Whether its result is private.
    pub(crate) private: bool,
    /// Whether what it gives holds no text that a third party wrote.
    pub(crate) is_trusted: bool,
    /// The schema of its result.
    pub(crate) result: Option<Json>,
    /// Those that it may send.
    pub(crate) events: Vec<String>,
    /// Whether its failure is `error.communication`.
    pub(crate) is_communication: bool,
}

impl ElementCall {
    pub(crate) fn function(&self) -> String {
        format!("{}:{}", self.namespace, self.skeleton["name"].as_str().unwrap_or_default())
    }

    /// What a checkpoint knows it by.
    pub(crate) fn label(&self, document: &Document) -> String {
        let location = self
            .location
            .map(|location| format!(" into {}", document.expressions[location].text.trimmed()));
        format!("<{}>{}", self.function(), location.unwrap_or_default())
    }
}

/// A computed attribute.
pub(crate) struct Hole {
    /// Its place in the skeleton.
    pub(crate) pointer: String,
    pub(crate) value: ExprId,
    pub(crate) untrusted: Option<Untrusted>,
    pub(crate) is_shown: bool,
}

/// Whether `rs:allow` can let a value from outside into an attribute that must not have one.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Untrusted {
    Allowable,
    Forbidden,
}

pub(crate) struct Generate {
    pub(crate) span: Span,
    pub(crate) site: Site,
    pub(crate) provider: Option<Provider>,
    pub(crate) model: Option<String>,
    pub(crate) model_expr: Option<ExprId>,
    pub(crate) prompt: Vec<Piece>,
    pub(crate) location: Option<ExprId>,
    pub(crate) attempts: u32,
    pub(crate) max_output_tokens: Option<u32>,
    pub(crate) temperature: Option<f64>,
    pub(crate) reasoning: Option<String>,
    /// Each variable in `shows`, as an expression.
    pub(crate) shows: Option<Vec<ExprId>>,
    pub(crate) attach: Option<ExprId>,
    /// The chat whose settings these are, if they are no `generate`'s.
    pub(crate) chat: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

impl Provider {
    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::OpenAi, Self::Anthropic, Self::Gemini, Self::Ollama]
            .into_iter()
            .find(|own| own.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        }
    }
}

/// A part of a prompt.
pub(crate) enum Piece {
    Text(String),
    Value(ExprId),
    /// A path from the item of the innermost `range`.
    Item(Vec<String>),
    If {
        test: Box<Piece>,
        then: Vec<Piece>,
        otherwise: Vec<Piece>,
    },
    Range {
        over: Box<Piece>,
        each: Vec<Piece>,
        otherwise: Vec<Piece>,
    },
    Fetch(String),
}

impl Piece {
    /// This piece and those inside it, leaving out the conditions.
    pub(crate) fn shown(&self) -> Vec<&Piece> {
        let inner: Vec<&Piece> = match self {
            Self::If { then, otherwise, .. } => then.iter().chain(otherwise).collect(),
            Self::Range { over, each, otherwise } => {
                each.iter().chain(otherwise).chain([&**over]).collect()
            }
            _ => Vec::new(),
        };
        inner.into_iter().flat_map(Self::shown).chain([self]).collect()
    }
}
