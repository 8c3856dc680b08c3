//! Running a block of executable content.

use std::borrow::Cow;
use std::sync::Arc;

use super::Worker;
use super::calls::Purpose;
use super::raise::Failure;
use crate::chart::program::{Block, Op, Payload, Text};
use crate::chart::table::ROOT;
use crate::error::Error;
use crate::protocol::{EffectKind, Log};
use crate::value::js::{Array, Eval, Fault, Value};

/// A block is waiting for an effect.
pub(crate) struct Blocked;

pub(crate) type Flow = Result<(), Blocked>;

/// A place in a block.
#[derive(Default)]
pub(super) struct Cursor {
    pub(super) next: usize,
    /// Each open `<foreach>`: its own copy of the array, and the index that comes next.
    pub(super) loops: Vec<(Arc<Array>, usize)>,
    /// An element failed, so the rest of its block is passed over.
    pub(super) failed: bool,
}

enum After {
    Continue,
    Wait,
}

impl Worker<'_> {
    /// Puts `values` in place of the initial values of the variables that they name.
    pub(super) fn preset(&mut self, values: &Value) -> Result<(), Error> {
        for (name, value) in values.entries() {
            let mut variables = (0..).zip(self.work.tables.variables);
            let Some((id, _)) = variables.find(|(_, variable)| variable.name == name) else {
                continue;
            };
            self.scope
                .set_variable(id, value)
                .map_err(|fault| Error::InvalidData { reason: fault.message().to_owned() })?;
            self.work.variables.bound.push(id);
        }
        if self.scope.script().is_some() && !self.work.variables.bound.is_empty() {
            self.work.variables.presets = Some(values.clone());
        }
        Ok(())
    }

    /// Binds the datamodel and runs the top-level scripts.
    pub(crate) fn run_top_level(&mut self) {
        self.run_without_blocking(self.work.tables.state(ROOT).on_entry);
        if let Some(script) = self.scope.script() {
            script.note_declarations(self.scope.system().now_millis());
        }
    }

    /// Runs `block` where nothing can wait. A blocking element ends it, and its answer will be dropped.
    pub(super) fn run_without_blocking(&mut self, block: Block) {
        if let Err(Blocked) = self.run_block(block, 0, None) {
            self.work.cursor = None;
            if let Some(id) = self.world.calls().find(self.work.address(), Purpose::is_element) {
                self.world.calls_mut().release(id);
            }
        }
    }

    /// Runs `block` from where it was stopped, or else from the instruction `start`. The engine passes the
    /// `fault` of that instruction if it has tried it already.
    pub(crate) fn run_block(&mut self, block: Block, start: usize, fault: Option<Fault>) -> Flow {
        let mut cursor = match self.work.cursor.take() {
            Some(cursor) => *cursor,
            None => Cursor { next: start, failed: fault.is_some(), loops: Vec::new() },
        };
        if let Some(fault) = fault {
            self.work.raise_fault(fault, block[start].0);
        }
        while let Some((line, op)) = block.get(cursor.next) {
            cursor.next += 1;
            if cursor.failed && !matches!(op, Op::EndBlock) {
                self.work.note_skipped(&block[cursor.next - 1..cursor.next]);
                continue;
            }
            match self.execute(block, &mut cursor) {
                Ok(After::Continue) => {}
                Ok(After::Wait) => {
                    self.work.cursor = Some(Box::new(cursor));
                    return Err(Blocked);
                }
                Err(failure) => {
                    self.work.raise_failure(&failure, *line);
                    cursor.failed = true;
                }
            }
        }
        Ok(())
    }

    /// Runs the instruction that `cursor` has just passed.
    fn execute(&mut self, block: Block, cursor: &mut Cursor) -> Result<After, Failure> {
        let (line, ref op) = block[cursor.next - 1];
        match *op {
            Op::Run(action) => self.scope.run(action)?,
            Op::Bind { variable, action, late } => {
                if !self.work.variables.bound.contains(&variable) {
                    if late {
                        self.work.variables.bound.push(variable);
                    }
                    self.scope.run(action)?;
                }
            }
            Op::JumpUnless(test, target) => {
                // A condition that fails is false, and its block goes on.
                let passes = self.scope.test(test).unwrap_or_else(|fault| {
                    self.work.raise_fault(fault, line);
                    self.work.note_skipped(&block[cursor.next..target.into()]);
                    false
                });
                if !passes {
                    cursor.next = target.into();
                }
            }
            Op::Jump(target) => cursor.next = target.into(),
            Op::Loop(array, _) => match self.scope.value(array)? {
                Value::Array(items) => cursor.loops.push((items, 0)),
                other => {
                    let message = format!("<foreach> needs an array, not {}", other.type_of());
                    return Err(Fault::new(message).into());
                }
            },
            Op::Next { item, index, end } => match cursor.next_item() {
                Some((position, value)) => {
                    self.scope.store(item, value)?;
                    if let Some(index) = index {
                        self.scope.store(index, Value::Number(position as f64))?;
                    }
                }
                None => cursor.next = end.into(),
            },
            Op::Raise(name) => {
                self.work.check_room_for_event()?;
                self.work.raise(name);
            }
            Op::Log { label, value } => {
                let value = value.map(|value| self.scope.value(value)).transpose()?;
                let message = value.as_ref().map(Value::display).unwrap_or_default();
                self.world.emit(EffectKind::Log(Log { label: label.map(str::to_owned), message }));
            }
            Op::Send(send) => cursor.failed = !self.send(send, line),
            Op::Cancel(ref id) => {
                let id = self.evaluate_text(id)?;
                self.work.cancel_timers(&id);
            }
            Op::Decide(decision) => self.plan_decision(decision)?,
            Op::Generate(content) => {
                if self.request_content(content, line)? {
                    return Ok(After::Wait);
                }
                cursor.failed = true;
            }
            Op::Call(call) => {
                self.call_element(call, line, Purpose::Element(call, line))?;
                return Ok(After::Wait);
            }
            Op::EnterChat(position) => self.enter_chat(position)?,
            Op::Note { chat, text, wakes, taints } => self.add_note(chat, text, wakes, taints)?,
            Op::Say { chat, text, taints } => self.say(chat, text, taints)?,
            Op::WillWrite(write) => self.work.note_made_good(write, false),
            Op::Wrote(write) if write.is_whole => self.work.note_made_good(write, true),
            Op::Wrote(_) => {}
            Op::EndBlock => *cursor = Cursor { next: cursor.next, ..Cursor::default() },
        }
        Ok(After::Continue)
    }

    pub(super) fn evaluate_text(&mut self, text: &Text) -> Eval<Cow<'static, str>> {
        Ok(match *text {
            Text::Fixed(text) => text.into(),
            Text::Computed(expr) => self.scope.value(expr)?.to_text().into_owned().into(),
        })
    }

    pub(super) fn evaluate_payload(&mut self, payload: &Payload) -> Eval<Value> {
        match *payload {
            Payload::Content(expr) => self.scope.value(expr),
            Payload::Params(params) => {
                let values = params.iter().map(|&(name, expr)| Ok((name, self.scope.value(expr)?)));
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
