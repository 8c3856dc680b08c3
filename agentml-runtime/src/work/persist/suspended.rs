//! A microstep that waits in the middle of a block.

use std::time::SystemTime;

use super::events::save_current_event;
use super::states::{find_histories, save_history};
use super::{Misfit, unsaveable};
use crate::chart::envelope::{Envelope, Source};
use crate::chart::program::{Block, Op};
use crate::chart::set::States;
use crate::chart::table::{Tables, TransitionId};
use crate::checkpoint::format::{self, Name};
use crate::checkpoint::values::{read_one, write_one};
use crate::error::Error;
use crate::protocol::{EffectId, Usage};
use crate::value::js::Value;
use crate::work::calls::Purpose;
use crate::work::content::Cursor;
use crate::work::generate::Goal;
use crate::work::{Record, Suspended, View, Worker};

fn save_transition(tables: &Tables, id: TransitionId) -> format::Transition {
    let transition = tables.transition(id);
    format::Transition {
        source: tables.state_name(transition.source),
        events: transition.events().map(Name::from).collect(),
        targets: tables.state_names(&tables.code.targets(id)),
        cond: transition.cond.map(Name::from),
    }
}

/// Its guard matters only where its source, events and targets do not tell it from another.
fn find_transition(tables: &Tables, saved: &format::Transition) -> Result<TransitionId, Misfit> {
    let (source, targets) =
        (tables.find_state(&saved.source)?, tables.remaining_states(&saved.targets));
    let alike = (0..).zip(tables.transitions()).filter(|&(id, transition)| {
        transition.source == source
            && tables.code.targets(id) == targets
            && transition.events().eq(saved.events.iter().map(|event| &**event))
    });
    let alike: Vec<_> = alike.collect();
    let found = alike
        .iter()
        .find(|(_, transition)| alike.len() == 1 || transition.cond == saved.cond.as_deref());
    found.map(|(id, _)| *id).ok_or_else(|| {
        format!("it is in the middle of a transition that `{}` no longer has", saved.source)
    })
}

/// The position of each element in a block that waits, and that has this location or label.
fn waits(tables: &Tables, block: Block, name: &str) -> impl Iterator<Item = usize> {
    let variable = tables.find_variable(name);
    (0..block.len()).filter(move |&position| match block[position].1 {
        Op::Generate(content) => {
            content.location == name
                || (variable.is_some() && variable == tables.find_variable(content.location))
        }
        Op::Call(call) => call.label == name,
        _ => false,
    })
}

impl View<'_> {
    pub(super) fn save_suspended(self) -> Result<Option<format::Suspended>, Error> {
        let (work, tables) = (self.work, self.work.tables);
        let (Some(suspended), Some(cursor)) = (&work.suspended, &work.cursor) else {
            return Ok(None);
        };
        let (state, block) = suspended.block(tables).expect("a suspended step has a block");
        let label = match block[cursor.next - 1].1 {
            Op::Generate(content) => content.location,
            Op::Call(call) => call.label,
            _ => unreachable!("nothing else waits"),
        };
        let earlier = waits(tables, block, label).take_while(|position| position + 1 < cursor.next);
        let loops = cursor
            .loops
            .iter()
            .map(|(items, next)| Ok((write_one(&Value::Array(items.clone()))?, *next)));
        let open = work.journal.as_ref().and_then(|journal| journal.open.as_ref());
        let defaulted = suspended.defaulted.iter();
        Ok(Some(format::Suspended {
            state: tables.state_name(state),
            stage: suspended.stage,
            generate: (label.into(), earlier.count()),
            call: self.world.calls().find(work.address(), Purpose::is_element).map(|id| id.0),
            loops: loops
                .collect::<Result<_, _>>()
                .map_err(unsaveable("the array of a <foreach>"))?,
            exit: tables.state_names(&suspended.exit),
            transitions: suspended
                .transitions
                .iter()
                .map(|&id| save_transition(tables, id))
                .collect(),
            enter: tables.state_names(&suspended.enter),
            defaulted: defaulted.map(|&id| save_history(tables, id, &States::new())).collect(),
            event: self.scope.event().map(save_current_event).transpose()?,
            step: open.map(|step| save_step(tables, step)).transpose()?,
        }))
    }
}

impl Worker<'_> {
    /// Gives the content that the block waits for, if it waits in a `generate`.
    pub(super) fn restore_suspended(
        &mut self,
        saved: format::Suspended,
    ) -> Result<Option<Goal>, Misfit> {
        let tables = self.work.tables;
        let (location, earlier) = &saved.generate;
        let moved =
            || format!("it waits in `{}` for `{location}`, which has moved or gone", saved.state);
        let transitions = saved.transitions.iter().map(|saved| find_transition(tables, saved));
        let defaulted = saved.defaulted.iter();
        let suspended = Suspended {
            transitions: transitions.collect::<Result<_, _>>()?,
            exit: tables.find_states(&saved.exit)?,
            enter: tables.find_states(&saved.enter)?,
            defaulted: defaulted.filter_map(|saved| find_histories(tables, saved).next()).collect(),
            stage: saved.stage,
        };
        if suspended.transitions.len() > tables.code.most_transitions() {
            return Err(moved());
        }
        let holder = tables.find_state(&saved.state)?;
        let (_, block) =
            suspended.block(tables).filter(|(state, _)| *state == holder).ok_or_else(moved)?;
        let position = waits(tables, block, location).nth(*earlier).ok_or_else(moved)?;
        let around = block[..position]
            .iter()
            .filter(|(_, op)| matches!(op, Op::Next { end, .. } if usize::from(*end) > position));
        let loops = saved.loops.iter().filter_map(|(items, next)| match read_one(items) {
            Ok(Value::Array(items)) => Some((items, *next)),
            _ => None,
        });
        let cursor = Cursor { next: position + 1, loops: loops.collect(), failed: false };
        if around.count() != cursor.loops.len() {
            return Err(moved());
        }

        if let Some(event) = saved.event {
            let envelope = self.view().restore_event(event)?;
            self.scope.set_event(Some(envelope));
        }
        if let Some(journal) = &mut self.work.journal {
            journal.open = saved.step.and_then(|step| restore_step(tables, step));
        }
        self.work.suspend(suspended);
        self.work.cursor = Some(Box::new(cursor));
        match (&block[position], saved.call) {
            (&(line, Op::Generate(content)), _) => return Ok(Some(Goal::Content(content, line))),
            (&(line, Op::Call(call)), Some(id)) => {
                self.wait_for(EffectId(id), Purpose::Element(call, line))
            }
            _ => {}
        }
        Ok(None)
    }
}

fn save_step(tables: &Tables, step: &Record) -> Result<format::Step, Error> {
    let data = tables.code.payload(&*step.event).map(|json| write_one(&Value::from(&json)));
    Ok(format::Step {
        name: step.name.clone(),
        sender: step.sender.clone(),
        time: step.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default(),
        data: data
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(unsaveable(format!("the data of `{}`", step.name)))?,
        exited: tables.state_names(&step.exited),
        entered: tables.state_names(&step.entered),
    })
}

/// A step is only a report, so one whose event the chart no longer has is dropped.
fn restore_step(tables: &Tables, saved: format::Step) -> Option<Record> {
    let (id, data) =
        (tables.resolve(&saved.name), saved.data.first().map(read_one).transpose().ok()?);
    let envelope = Envelope::internal(tables, id, &saved.name, data, Source::Platform);
    Some(Record {
        event: envelope.ok()?.event?,
        exited: tables.remaining_states(&saved.exited),
        entered: tables.remaining_states(&saved.entered),
        name: saved.name,
        sender: saved.sender,
        time: SystemTime::UNIX_EPOCH.checked_add(saved.time)?,
        usage: Usage::default(),
    })
}
