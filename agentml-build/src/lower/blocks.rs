//! Nested executable content to flat lists of instructions.

use crate::parse::syntax::{Action, ActionKind, Block, ExprId};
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
    EndBlock,
}

/// `bindings` and then `blocks`, each of which an error ends on its own.
pub(super) fn flatten<'a>(bindings: Instructions<'a>, blocks: &'a [Block]) -> Instructions<'a> {
    let mut list = Instructions::new();
    for (span, binding) in bindings {
        list.extend([(span, binding), (span, Op::EndBlock)]);
    }
    for block in blocks {
        block.iter().for_each(|action| append(action, &mut list));
        list.extend(block.last().map(|action| (action.span, Op::EndBlock)));
    }
    list.pop();
    list
}

fn append<'a>(action: &'a Action, list: &mut Instructions<'a>) {
    let span = action.span;
    let op = match &action.kind {
        ActionKind::Assign { location, value } => Op::Assign { location: *location, value: *value },
        ActionKind::Script(script) => Op::Script(*script),
        ActionKind::Raise(name) => Op::Raise(name),
        ActionKind::Log { label, value } => Op::Log { label: label.as_ref(), value: *value },
        ActionKind::Send(send) => Op::Send(*send),
        ActionKind::Cancel(id) => Op::Cancel(id),
        ActionKind::Generate(generate) => Op::Generate(*generate),
        ActionKind::Call(call) => Op::Call(*call),
        ActionKind::If(branches) => return append_branches(span, branches, list),
        ActionKind::Foreach { array, item, index, body } => {
            let next = |end| Op::Next { array: *array, item: *item, index: *index, end };
            list.extend([(span, Op::Loop(*array)), (span, next(0))]);
            let head = list.len() - 1;
            body.iter().for_each(|action| append(action, list));
            list[head].1 = next(list.len() + 1);
            Op::Jump(head)
        }
    };
    list.push((span, op));
}

fn append_branches<'a>(
    span: Span,
    branches: &'a [(Option<ExprId>, Block)],
    list: &mut Instructions<'a>,
) {
    let mut exits = Vec::new();
    for (position, (cond, branch)) in branches.iter().enumerate() {
        let head = list.len();
        list.extend(cond.map(|cond| (span, Op::JumpUnless(cond, 0))));
        branch.iter().for_each(|action| append(action, list));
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
