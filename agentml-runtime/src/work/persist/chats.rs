//! The chats of a chart, with their transcripts and their open calls.

use super::Misfit;
use crate::checkpoint::chat::{self as saved, Line, Unsettled, UseStage};
use crate::protocol::{Effect, EffectId, EffectKind};
use crate::work::calls::Purpose;
use crate::work::chat::{Run, stamp};
use crate::work::queue::Queued;
use crate::work::{View, Work, Worker};

impl Work {
    /// Appends the turns of this chart's chats, and of its children's.
    pub(super) fn save_lines(&self, log: &mut Vec<Line>) {
        log.extend(self.chats.runs.iter().flat_map(|run| run.transcript.lines()).cloned());
        self.children().for_each(|child| child.work().save_lines(log));
    }
}

impl View<'_> {
    pub(super) fn save_chats(self) -> Vec<saved::Chat> {
        self.work.chats.runs.iter().map(|run| run.progress.clone()).collect()
    }
}

impl Worker<'_> {
    /// The chart's queues and invocations have been restored.
    pub(super) fn restore_chats(
        &mut self,
        mut chats: Vec<saved::Chat>,
        unsettled: Vec<Unsettled>,
        log: &[Line],
    ) -> Result<(), Misfit> {
        let tables = self.work.tables;
        let is_lost = |own: &&saved::Chat| {
            tables.chats.iter().all(|chat| chat.id != own.id)
                && log.iter().any(|line| line.chat == own.number)
        };
        if let Some(lost) = chats.iter().find(is_lost) {
            return Err(format!(
                "its chat `{}` is gone, and its transcript would be lost",
                lost.id
            ));
        }
        if chats.is_empty() {
            return Ok(());
        }
        for (position, chat) in tables.chats.iter().enumerate() {
            let run = match chats.iter().position(|own| own.id == chat.id) {
                Some(own) => {
                    let progress = chats.remove(own);
                    let mut run = Run::new(chat, progress.number);
                    run.progress = progress;
                    self.restore_run(position, &mut run, log)?;
                    run
                }
                None => Run::new(chat, self.world.count()),
            };
            self.work.chats.runs.push(run);
        }
        if !unsettled.is_empty() {
            self.work.chats.unsettled = unsettled;
        }
        Ok(())
    }

    fn restore_run(&mut self, position: usize, run: &mut Run, log: &[Line]) -> Result<(), Misfit> {
        let tables = self.work.tables;
        for line in log.iter().filter(|line| line.chat == run.progress.number) {
            run.transcript.replay(line.clone());
        }
        if std::mem::replace(&mut run.progress.stamp, stamp(run.chat)) != run.progress.stamp {
            run.transcript.forget_reasoning();
        }
        run.progress.is_untainted &= run.chat.exposure.is_some();
        run.progress.instructed =
            tables.state_names(&tables.remaining_states(&run.progress.instructed));
        for call in &mut run.progress.calls {
            if let Some(state) = call.state.as_ref().and_then(|name| tables.find_state(name).ok()) {
                call.state = Some(tables.state_name(state));
            }
            if matches!(call.stage, UseStage::Running(_) | UseStage::Ended(..) | UseStage::Applying)
            {
                let tool = self.view().tool_for(run.chat, call).ok_or_else(|| {
                    format!(
                        "its call of `{}` has started, and that tool has moved or gone",
                        call.name
                    )
                })?;
                if call.stage == UseStage::Applying {
                    self.bind_locals(tool, call);
                }
            }
            self.restore_write_turn(call);
        }
        if let Some(asking) = &run.progress.asking {
            if asking.turns > run.transcript.lines().len() {
                return Err(format!("some turns of its chat `{}` are missing", run.chat.id));
            }
            let id = EffectId(asking.effect);
            if !self
                .work
                .external
                .iter()
                .any(|own| matches!(own, Queued::Outcome(own, _) if *own == id))
            {
                let kind = EffectKind::Model(self.view().chat_request(run, asking).into());
                self.world.effects.push_back(Effect { id, kind });
            }
            self.wait_for(id, Purpose::Chat(position));
        }
        Ok(())
    }
}
