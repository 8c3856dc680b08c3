//! Nested executable content to flat lists of instructions.

use std::collections::{BTreeSet, HashMap};

use crate::check::Proved;
use crate::parse::syntax::{Action, ActionKind, Block, ExprId, Site};
use crate::resolve::Chart;
use crate::resolve::code::term::{Kind, VariableId};
use crate::source::{Span, Text};

pub(crate) type Instructions<'a> = Vec<(Span, Op<'a>)>;

/// Mirrors the runtime's `Op`. Positions are those of instructions in the same list.
pub(crate) enum Op<'a> {
    Assign { location: ExprId, value: ExprId },
    Script(ExprId),
    Bind { variable: VariableId, location: ExprId, value: ExprId, late: bool },
    JumpUnless(ExprId, usize),
    Jump(usize),
    Loop(ExprId),
    Next { array: ExprId, item: ExprId, index: Option<ExprId>, end: usize },
    Raise(&'a Text),
    Log { label: Option<&'a Text>, value: Option<ExprId> },
    Send(usize),
    Cancel(&'a crate::parse::syntax::Either),
    Generate(usize),
    Call(usize),
    Utter(usize),
    EnterChat(usize),
    WillWrite(WatchedWrite),
    Wrote(WatchedWrite),
    EndBlock,
}

/// Mirrors the runtime's.
#[derive(Clone)]
pub(crate) struct WatchedWrite {
    pub(crate) variable: VariableId,
    pub(crate) block: String,
    pub(crate) is_whole: bool,
}

pub(crate) struct Flattener<'a> {
    chart: &'a Chart,
    /// The expressions whose writes a policy must see succeed, each with the variables that it writes.
    watched: HashMap<ExprId, BTreeSet<VariableId>>,
}

impl<'a> Flattener<'a> {
    pub(super) fn new(chart: &'a Chart, policies: &[Proved]) -> Self {
        let mut watched: HashMap<_, BTreeSet<_>> = HashMap::new();
        for &(expression, variable) in policies.iter().flat_map(|policy| &policy.enforcement.writes)
        {
            watched.entry(expression).or_default().insert(variable);
        }
        Self { chart, watched }
    }

    pub(crate) fn block(&self, block: &'a Block) -> Instructions<'a> {
        self.flatten(Vec::new(), std::slice::from_ref(block))
    }

    /// `bindings` and then `blocks`, each of which an error ends on its own.
    pub(super) fn flatten(
        &self,
        bindings: Instructions<'a>,
        blocks: &'a [Block],
    ) -> Instructions<'a> {
        let mut list = Instructions::new();
        for (span, binding) in bindings {
            list.extend([(span, binding), (span, Op::EndBlock)]);
        }
        for (position, block) in blocks.iter().enumerate() {
            let writes = self.writes_in(block, position);
            list.extend(writes.into_iter().map(|(span, write)| (span, Op::WillWrite(write))));
            block.iter().for_each(|action| self.append(action, position, &mut list));
            list.extend(block.last().map(|action| (action.span, Op::EndBlock)));
        }
        list.pop();
        list
    }

    /// `position` is that of the element's block, among those that run together.
    fn append(&self, action: &'a Action, position: usize, list: &mut Instructions<'a>) {
        let span = action.span;
        let op = match &action.kind {
            ActionKind::Assign { location, value } => {
                Op::Assign { location: *location, value: *value }
            }
            ActionKind::Script(script) => Op::Script(*script),
            ActionKind::Raise(name) => Op::Raise(name),
            ActionKind::Log { label, value } => Op::Log { label: label.as_ref(), value: *value },
            ActionKind::Send(send) => Op::Send(*send),
            ActionKind::Cancel(id) => Op::Cancel(id),
            ActionKind::Generate(generate) => Op::Generate(*generate),
            ActionKind::Call(call) => Op::Call(*call),
            ActionKind::Utter(utterance) => Op::Utter(*utterance),
            ActionKind::EnterChat(chat) => Op::EnterChat(*chat),
            ActionKind::If(branches) => {
                return self.append_branches(span, branches, position, list);
            }
            ActionKind::Foreach { array, item, index, body } => {
                let next = |end| Op::Next { array: *array, item: *item, index: *index, end };
                list.extend([(span, Op::Loop(*array)), (span, next(0))]);
                let head = list.len() - 1;
                body.iter().for_each(|action| self.append(action, position, list));
                list[head].1 = next(list.len() + 1);
                Op::Jump(head)
            }
        };
        list.push((span, op));
        list.extend(self.writes(action, position).map(|write| (span, Op::Wrote(write))));
    }

    /// The watched writes of a block, at any depth.
    fn writes_in(&self, block: &Block, position: usize) -> Vec<(Span, WatchedWrite)> {
        let of_action = |action: &Action| match &action.kind {
            ActionKind::If(branches) => {
                branches.iter().flat_map(|(_, branch)| self.writes_in(branch, position)).collect()
            }
            ActionKind::Foreach { body, .. } => self.writes_in(body, position),
            _ => self.writes(action, position).map(|write| (action.span, write)).collect(),
        };
        block.iter().flat_map(of_action).collect()
    }

    fn writes(&self, action: &Action, position: usize) -> impl Iterator<Item = WatchedWrite> {
        let (chart, target) = (self.chart, self.target(action));
        let watched = target.and_then(|target| Some((target, self.watched.get(&target)?)));
        watched.into_iter().flat_map(move |(target, variables)| {
            let site = chart.document.expressions[target].site;
            let part = match site {
                Site::Transition(id) => {
                    chart.document.transitions[id].events.first().map_or("", Text::as_str)
                }
                Site::Entry(_) => "<onentry>",
                Site::Exit(_) => "<onexit>",
                Site::Invoke(_) | Site::Finalize(_) => "<invoke>",
                Site::Tool(_) => "<rs:tool>",
            };
            let block =
                format!("{} {part} {position}", chart.states.ids[chart.document.holder(site)]);
            variables.iter().map(move |&variable| {
                let is_whole = match action.kind {
                    ActionKind::Script(_) => false,
                    ActionKind::Assign { value, .. }
                        if chart.code[value].term.variables().any(|own| own == variable) =>
                    {
                        false
                    }
                    _ => matches!(chart.code[target].term.kind, Kind::Variable(_)),
                };
                WatchedWrite { variable, block: block.clone(), is_whole }
            })
        })
    }

    /// The location that an element writes, or the script that it runs.
    fn target(&self, action: &Action) -> Option<ExprId> {
        match action.kind {
            ActionKind::Assign { location, .. } | ActionKind::Script(location) => Some(location),
            ActionKind::Generate(generate) => self.chart.document.generates[generate].location,
            ActionKind::Call(call) => self.chart.document.element_calls[call].location,
            _ => None,
        }
    }

    fn append_branches(
        &self,
        span: Span,
        branches: &'a [(Option<ExprId>, Block)],
        position: usize,
        list: &mut Instructions<'a>,
    ) {
        let mut exits = Vec::new();
        for (number, (cond, branch)) in branches.iter().enumerate() {
            let head = list.len();
            list.extend(cond.map(|cond| (span, Op::JumpUnless(cond, 0))));
            branch.iter().for_each(|action| self.append(action, position, list));
            if number + 1 < branches.len() {
                exits.push(list.len());
                list.push((span, Op::Jump(0)));
            }
            if let Some(cond) = cond {
                list[head].1 = Op::JumpUnless(*cond, list.len());
            }
        }
        for exit in exits {
            list[exit].1 = Op::Jump(list.len());
        }
    }
}
