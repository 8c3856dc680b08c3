//! Running a block of executable content.

use std::sync::Arc;

use super::{Engine, World};
use crate::chart::Chart;
use crate::chart::program::{Block, Op, Payload, Test, Text};
use crate::protocol::{EffectId, EffectKind, Log};
use crate::value::js::{Array, Eval, Fault, Value};

/// A block is waiting for an effect.
pub(super) struct Blocked;

pub(super) type Flow = Result<(), Blocked>;

/// A place in a block.
#[derive(Default)]
pub(super) struct Cursor {
    pub(super) next: usize,
    /// Each open `<foreach>`: its own copy of the array, and the index that comes next.
    pub(super) loops: Vec<(Arc<Array>, usize)>,
    /// An element failed, so the rest of its block is passed over.
    pub(super) failed: bool,
    /// The extension's call that it waits for.
    pub(super) call: Option<EffectId>,
}

enum After {
    Continue,
    Wait,
}

impl<C: Chart> Engine<C> {
    /// Runs `block`, or the rest of it if it is the one that was suspended.
    #[inline(always)]
    pub(super) fn run(&mut self, block: Block<C>, world: &mut World) -> Flow {
        if C::TABLES.uses.blocking
            && let Some(cursor) = self.cursor.take()
        {
            return self.run_from(*cursor, block, world);
        }
        // Assignments need no cursor, and most blocks hold nothing else.
        let mut rest = block;
        while let [(line, op), after @ ..] = rest {
            let fault = match op {
                Op::Run(action) => {
                    action(&mut self.data, &self.context).err().map(|it| (it, *line))
                }
                _ => return self.run_rest(block, rest.len(), None, world),
            };
            if fault.is_some() {
                return self.run_rest(block, rest.len(), fault, world);
            }
            rest = after;
        }
        Ok(())
    }

    /// Runs the last `left` steps of `block`, the first of which may have failed on some line.
    #[cold]
    #[inline(never)]
    fn run_rest(
        &mut self,
        block: Block<C>,
        left: usize,
        fault: Option<(Fault, u32)>,
        world: &mut World,
    ) -> Flow {
        let failed = fault.inspect(|(fault, line)| self.raise_fault(fault, *line)).is_some();
        self.run_from(
            Cursor { next: block.len() - left, failed, ..Cursor::default() },
            block,
            world,
        )
    }

    /// Runs `block` where nothing can wait. A blocking element ends it.
    pub(super) fn run_without_blocking(&mut self, block: Block<C>, world: &mut World) {
        if let Err(Blocked) = self.run(block, world) {
            self.cursor = None;
        }
    }

    #[inline(never)]
    fn run_from(&mut self, mut cursor: Cursor, block: Block<C>, world: &mut World) -> Flow {
        while let Some((line, op)) = block.get(cursor.next) {
            cursor.next += 1;
            if cursor.failed && !matches!(op, Op::EndBlock) {
                continue;
            }
            match self.execute(op, *line, &mut cursor, world) {
                Ok(After::Continue) => {}
                Ok(After::Wait) => {
                    self.cursor = Some(Box::new(cursor));
                    return Err(Blocked);
                }
                Err(fault) => {
                    self.raise_fault(&fault, *line);
                    cursor.failed = true;
                }
            }
        }
        Ok(())
    }

    fn execute(
        &mut self,
        op: &'static Op<C>,
        line: u32,
        cursor: &mut Cursor,
        world: &mut World,
    ) -> Eval<After> {
        match *op {
            Op::Run(action) => action(&mut self.data, &self.context)?,
            Op::Bind { variable, action, late } => {
                if !self.bound.contains(&variable) {
                    self.bound.extend(late.then_some(variable));
                    action(&mut self.data, &self.context)?;
                }
            }
            Op::JumpUnless(test, target) => {
                if !self.passes(test, line) {
                    cursor.next = target.into();
                }
            }
            Op::Jump(target) => cursor.next = target.into(),
            Op::Loop(array) => match array(&mut self.data, &self.context)? {
                Value::Array(items) => cursor.loops.push((items, 0)),
                other => {
                    return Err(Fault::new(format!(
                        "<foreach> needs an array, not {}",
                        other.type_of()
                    )));
                }
            },
            Op::Next { item, index, end } => match cursor.next_item() {
                Some((position, value)) => {
                    item(&mut self.data, &self.context, value)?;
                    if let Some(index) = index {
                        index(&mut self.data, &self.context, Value::Number(position as f64))?;
                    }
                }
                None => cursor.next = end.into(),
            },
            Op::Raise(name) => self.check_room_for_event().map(|()| self.raise(name))?,
            Op::Log { label, value } => {
                let value = value.map(|value| value(&mut self.data, &self.context)).transpose()?;
                let message = value.as_ref().map(Value::display).unwrap_or_default();
                world.emit(EffectKind::Log(Log { label: label.map(str::to_owned), message }));
            }
            Op::Send(send) => cursor.failed = !self.send(send, line, world),
            Op::Cancel(ref id) => {
                let id = self.evaluate_text(id)?;
                self.cancel_timers(&id);
            }
            Op::Decide(decision) => self.plan_decision(decision)?,
            Op::Generate(content) => {
                if self.request_content(content, line, world)? {
                    return Ok(After::Wait);
                }
                cursor.failed = true;
            }
            Op::Call(call) => {
                cursor.call = Some(self.call_element(call, world)?);
                return Ok(After::Wait);
            }
            Op::EndBlock => *cursor = Cursor { next: cursor.next, ..Cursor::default() },
        }
        Ok(After::Continue)
    }

    /// Evaluates a condition. One that fails is false, and raises `error.execution`.
    #[inline(always)]
    pub(super) fn passes(&mut self, test: Test<C>, line: u32) -> bool {
        test(&mut self.data, &self.context).unwrap_or_else(|fault| {
            self.raise_fault(&fault, line);
            false
        })
    }

    pub(super) fn evaluate_text(&mut self, text: &Text<C>) -> Eval<std::borrow::Cow<'static, str>> {
        Ok(match *text {
            Text::Fixed(text) => text.into(),
            Text::Computed(expr) => {
                expr(&mut self.data, &self.context)?.to_text().into_owned().into()
            }
        })
    }

    pub(super) fn evaluate_payload(&mut self, payload: &Payload<C>) -> Eval<Value> {
        match *payload {
            Payload::Content(expr) => expr(&mut self.data, &self.context),
            Payload::Params(params) => {
                let values = params
                    .iter()
                    .map(|(name, expr)| Ok((name, expr(&mut self.data, &self.context)?)));
                Ok(Value::object(values.collect::<Eval<Vec<_>>>()?))
            }
        }
    }
}

impl Cursor {
    /// Advances the innermost loop, and closes it once it has no more items.
    fn next_item(&mut self) -> Option<(usize, Value)> {
        let (items, position) = self.loops.pop()?;
        let item = items.get(position)?.clone();
        self.loops.push((items, position + 1));
        Some((position, item))
    }
}
