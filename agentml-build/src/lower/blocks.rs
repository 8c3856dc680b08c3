//! Nested executable content to flat lists of instructions.

use std::collections::{BTreeSet, HashMap};

use crate::check::Proved;
use crate::parse::syntax::{Action, ActionKind, Block, Document, ExprId};
use crate::resolve::code::term::VariableId;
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
    Wrote(VariableId),
    EndBlock,
}

pub(crate) struct Flattener<'a> {
    document: &'a Document,
    /// The expressions whose writes a policy must see succeed, each with the variables that it writes.
    watched: HashMap<ExprId, BTreeSet<VariableId>>,
}

impl<'a> Flattener<'a> {
    pub(super) fn new(document: &'a Document, policies: &[Proved]) -> Self {
        let mut watched: HashMap<_, BTreeSet<_>> = HashMap::new();
        for &(expression, variable) in policies.iter().flat_map(|policy| &policy.enforcement.writes)
        {
            watched.entry(expression).or_default().insert(variable);
        }
        Self { document, watched }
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
        for block in blocks {
            block.iter().for_each(|action| self.append(action, &mut list));
            list.extend(block.last().map(|action| (action.span, Op::EndBlock)));
        }
        list.pop();
        list
    }

    fn append(&self, action: &'a Action, list: &mut Instructions<'a>) {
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
            ActionKind::If(branches) => return self.append_branches(span, branches, list),
            ActionKind::Foreach { array, item, index, body } => {
                let next = |end| Op::Next { array: *array, item: *item, index: *index, end };
                list.extend([(span, Op::Loop(*array)), (span, next(0))]);
                let head = list.len() - 1;
                body.iter().for_each(|action| self.append(action, list));
                list[head].1 = next(list.len() + 1);
                Op::Jump(head)
            }
        };
        list.push((span, op));
        let written = self.target(action).and_then(|target| self.watched.get(&target));
        list.extend(written.into_iter().flatten().map(|&variable| (span, Op::Wrote(variable))));
    }

    /// The location that an element writes, or the script that it runs.
    fn target(&self, action: &Action) -> Option<ExprId> {
        match action.kind {
            ActionKind::Assign { location, .. } | ActionKind::Script(location) => Some(location),
            ActionKind::Generate(generate) => self.document.generates[generate].location,
            ActionKind::Call(call) => self.document.element_calls[call].location,
            _ => None,
        }
    }

    fn append_branches(
        &self,
        span: Span,
        branches: &'a [(Option<ExprId>, Block)],
        list: &mut Instructions<'a>,
    ) {
        let mut exits = Vec::new();
        for (position, (cond, branch)) in branches.iter().enumerate() {
            let head = list.len();
            list.extend(cond.map(|cond| (span, Op::JumpUnless(cond, 0))));
            branch.iter().for_each(|action| self.append(action, list));
            if position + 1 < branches.len() {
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
