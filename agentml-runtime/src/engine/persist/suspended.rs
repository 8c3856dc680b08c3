//! A microstep that waits in the middle of a block.

use std::time::SystemTime;

use super::data::find_variable;
use super::states::{find, find_all, find_histories, name, names, save_history};
use super::{Refusal, unsaveable};
use crate::chart::envelope::{Envelope, Source};
use crate::chart::program::{Block, Content, Op};
use crate::chart::set::Set;
use crate::chart::table::{StateId, TransitionId};
use crate::chart::{Chart, Transition};
use crate::checkpoint::format::{self, Name, Stage, Taker};
use crate::checkpoint::values::{read_one, write_one};
use crate::engine::content::Cursor;
use crate::engine::microstep::{Microstep, Suspended};
use crate::engine::select::Selection;
use crate::engine::{Engine, Status, Step};
use crate::error::Error;
use crate::protocol::{EffectId, Usage};
use crate::value::js::Value;

fn state_name<C: Chart>(state: &C::State) -> Name {
    C::TABLES.id_of(*state).into()
}

fn public_states<C: Chart>(names: &[Name]) -> Vec<C::State> {
    names.iter().filter_map(|name| C::TABLES.state(find::<C>(name).ok()?).state).collect()
}

fn save_transition<C: Chart>(transition: &Transition<C>) -> format::Transition {
    format::Transition {
        source: name::<C>(transition.source),
        events: transition.events().map(Name::from).collect(),
        targets: transition.targets.iter().map(state_name::<C>).collect(),
        cond: transition.cond().map(Name::from),
    }
}

/// Its guard matters only where its source, events and targets do not tell it from another.
fn find_transition<C: Chart>(saved: &format::Transition) -> Result<TransitionId, Refusal> {
    let (source, targets) = (find::<C>(&saved.source)?, public_states::<C>(&saved.targets));
    let alike = (0..).zip(C::TABLES.transitions).filter(|(_, it)| {
        it.source == source
            && it.targets == targets
            && it.events().eq(saved.events.iter().map(|it| &**it))
    });
    let alike: Vec<_> = alike.collect();
    let found = alike.iter().find(|(_, it)| alike.len() == 1 || it.cond() == saved.cond.as_deref());
    found.map(|(id, _)| *id).ok_or_else(|| {
        format!("it is in the middle of a transition that `{}` no longer has", saved.source)
    })
}

/// The position of each element in a block that waits, and that has this location or label.
fn waits<C: Chart>(block: Block<C>, name: &str) -> impl Iterator<Item = usize> {
    let variable = find_variable::<C>(name);
    (0..block.len()).filter(move |&position| match block[position].1 {
        Op::Generate(it) => {
            it.location == name
                || (variable.is_some() && variable == find_variable::<C>(it.location))
        }
        Op::Call(it) => it.label == name,
        _ => false,
    })
}

impl<C: Chart> Engine<C> {
    /// The block that `step` would resume, and the state that has it.
    pub(in crate::engine) fn waiting_block(
        &self,
        Suspended { selection, step }: &Suspended<C>,
    ) -> Option<(StateId, Block<C>)> {
        if let Some(state) = step.exit.last() {
            return Some((state, C::TABLES.state(state).on_exit));
        }
        if let Some(transition) = selection.iter().nth(step.taken) {
            return Some((transition.source, transition.actions));
        }
        let state = step.enter.first()?;
        let block = match step.stage {
            Stage::Outside => return None,
            Stage::OnEntry { .. } => C::TABLES.state(state).on_entry,
            Stage::Initial => C::TABLES.state(state).initial_actions,
            Stage::History => {
                C::TABLES.histories[usize::from(self.defaulted_history(state, step)?)]
                    .default_actions
            }
            Stage::Finishing => C::TABLES.state(state).on_exit,
        };
        Some((state, block))
    }

    pub(super) fn save_suspended(&self) -> Result<Option<format::Suspended>, Error> {
        let (Some(suspended), Some(cursor)) = (&self.suspended, &self.cursor) else {
            return Ok(None);
        };
        let Suspended { selection, step } = &**suspended;
        let (state, block) = self.waiting_block(suspended).expect("a suspended step has a block");
        let label = match block[cursor.next - 1].1 {
            Op::Generate(content) => content.location,
            Op::Call(call) => call.label,
            _ => unreachable!("nothing else waits"),
        };
        let earlier = waits::<C>(block, label).take_while(|position| position + 1 < cursor.next);
        let loops = cursor
            .loops
            .iter()
            .map(|(items, next)| Ok((write_one(&Value::Array(items.clone()))?, *next)));
        let open = self.journal.as_ref().and_then(|journal| journal.open.as_ref());
        // The event has been taken, whatever takes it from now on.
        let taken = |event| {
            self.save_event(event).map(|event| format::Event { taker: Taker::None, ..event })
        };
        Ok(Some(format::Suspended {
            state: name::<C>(state),
            stage: step.stage,
            generate: (label.into(), earlier.count()),
            call: cursor.call.map(|effect| effect.0),
            loops: loops
                .collect::<Result<_, _>>()
                .map_err(unsaveable("the array of a <foreach>"))?,
            exit: names::<C>(step.exit),
            transitions: selection.iter().skip(step.taken).map(save_transition).collect(),
            enter: names::<C>(step.enter),
            defaulted: step
                .defaulted
                .iter()
                .map(|history| save_history::<C>(history, C::Set::EMPTY))
                .collect(),
            event: self.context.event.as_ref().map(taken).transpose()?,
            step: open.map(save_step).transpose()?,
        }))
    }

    /// Gives the `generate` that the block waits in, if it is one.
    pub(super) fn restore_suspended(
        &mut self,
        saved: format::Suspended,
    ) -> Result<Option<(&'static Content<C>, u32)>, Refusal> {
        let (location, earlier) = &saved.generate;
        let moved =
            || format!("it waits in `{}` for `{location}`, which has moved or gone", saved.state);
        let transitions =
            saved.transitions.iter().map(find_transition::<C>).collect::<Result<Vec<_>, _>>()?;
        let mut step = Microstep::<C>::new();
        (step.exit, step.enter, step.stage) =
            (find_all::<C>(&saved.exit)?, find_all::<C>(&saved.enter)?, saved.stage);
        saved
            .defaulted
            .iter()
            .filter_map(|it| find_histories::<C>(it).next())
            .for_each(|history| step.defaulted.insert(history));

        let suspended =
            Suspended { selection: Selection::of(&transitions).ok_or_else(moved)?, step };
        let holder = find::<C>(&saved.state)?;
        let (_, block) = self
            .waiting_block(&suspended)
            .filter(|(state, _)| *state == holder)
            .ok_or_else(moved)?;
        let position = waits::<C>(block, location).nth(*earlier).ok_or_else(moved)?;
        let around = block[..position]
            .iter()
            .filter(|(_, op)| matches!(op, Op::Next { end, .. } if usize::from(*end) > position));
        let loops = saved.loops.iter().filter_map(|(items, next)| match read_one(items) {
            Ok(Value::Array(items)) => Some((items, *next)),
            _ => None,
        });
        let cursor = Cursor {
            next: position + 1,
            loops: loops.collect(),
            failed: false,
            call: saved.call.map(EffectId),
        };
        if around.count() != cursor.loops.len() {
            return Err(moved());
        }

        if let Some(event) = saved.event {
            self.context.bind(self.restore_event(event)?);
        }
        if let Some(journal) = &mut self.journal {
            journal.open = saved.step.and_then(restore_step);
        }
        (self.suspended, self.cursor, self.status) =
            (Some(Box::new(suspended)), Some(Box::new(cursor)), Status::Blocked);
        Ok(match block[position] {
            (line, Op::Generate(content)) => Some((content, line)),
            _ => None,
        })
    }
}

fn save_step<C: Chart>(step: &Step<C>) -> Result<format::Step, Error> {
    let data =
        C::encode(&step.event).1.and_then(Result::ok).map(|json| write_one(&Value::from(&json)));
    Ok(format::Step {
        name: step.name.clone(),
        sender: step.sender.clone(),
        time: step.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default(),
        data: data
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(unsaveable(format!("the data of `{}`", step.name)))?,
        exited: step.exited.iter().map(state_name::<C>).collect(),
        entered: step.entered.iter().map(state_name::<C>).collect(),
    })
}

/// A step is only a report, so one whose event the chart no longer has is dropped.
fn restore_step<C: Chart>(saved: format::Step) -> Option<Step<C>> {
    let data = saved.data.first().map(read_one).transpose().ok()?;
    let envelope = Envelope::<C>::internal(
        C::TABLES.resolve(&saved.name),
        &saved.name,
        data,
        Source::Platform,
    );
    Some(Step {
        event: envelope.ok()?.event?,
        exited: public_states::<C>(&saved.exited),
        entered: public_states::<C>(&saved.entered),
        name: saved.name,
        sender: saved.sender,
        time: SystemTime::UNIX_EPOCH.checked_add(saved.time)?,
        usage: Usage::default(),
    })
}
