//! The calls of a reply, in their order: which may start, and which event comes of each.

use super::Run;
use super::judging::Verdict;
use crate::chart::chat::{Chat, Tool};
use crate::chart::envelope::{Envelope, Source};
use crate::chart::program::Invoke;
use crate::chart::table::{EventId, Tables, TransitionId};
use crate::checkpoint::chat::{ToolUse, Unsettled, UseStage};
use crate::checkpoint::format::Ending;
use crate::error::Error;
use crate::work::{Arrival, View, Worker};

/// A tool's result, for the engine to take.
pub(crate) struct ToolEnding {
    pub(super) chat: usize,
    pub(super) serial: u64,
    pub(crate) transition: TransitionId,
    /// If not, only the transition's content runs.
    pub(crate) takes_target: bool,
}

/// A model's call of one of the chart's own transitions, which the guards have yet to judge.
pub(crate) struct ChatChoice {
    pub(super) chat: usize,
    pub(super) serial: u64,
    pub(super) event: EventId,
}

impl ChatChoice {
    pub(super) fn transitions(&self, tables: &Tables) -> impl Iterator<Item = TransitionId> {
        let events = tables.chats[self.chat].events.iter();
        events.filter(|own| own.event == self.event).map(|own| own.transition)
    }
}

impl Run {
    pub(super) fn position_of(&self, serial: u64) -> Option<usize> {
        self.progress.calls.iter().position(|call| call.serial == serial)
    }
}

impl View<'_> {
    /// The tool of this name that is on offer.
    pub(super) fn active_tool(self, chat: &Chat, name: &str) -> Option<&'static Tool> {
        chat.tools.iter().find(|tool| tool.name == name && self.scope.is_active(tool.state))
    }

    /// The tool that `call` was last judged by.
    pub(in crate::work) fn tool_for(self, chat: &Chat, call: &ToolUse) -> Option<&'static Tool> {
        let state = call.state.as_deref()?;
        let mut named = chat.tools.iter().filter(|tool| tool.name == call.name);
        named.find(|tool| self.work.tables.state(tool.state).id == state)
    }
}

impl Worker<'_> {
    /// Moves each call on as far as it can go, up to the first event that comes of one.
    pub(super) fn advance_calls(
        &mut self,
        chat: usize,
        run: &mut Run,
        unsettled: &mut Vec<Unsettled>,
    ) -> Result<Option<Arrival>, Error> {
        for mut call in run.progress.calls.extract_if(.., |call| call.stage == UseStage::Applying) {
            self.end_write_turn(&mut call);
            self.unbind_locals(run.chat, &call);
        }
        if !self.scope.is_active(run.chat.state) {
            self.cancel_unstarted(run, "the chat was left before it started");
        }
        self.void_stale_approvals(run);
        if !run.progress.voided.is_empty() {
            let data = serde_json::json!({"call": run.progress.voided.remove(0)});
            return Ok(Some(Arrival::Internal(self.chat_event(
                run,
                "voided",
                data,
                Source::Platform,
            ))));
        }
        run.release_queued_questions();
        // Of the reply's calls that come before this one: whether there is any, and whether all only read.
        let (mut has_earlier, mut all_read, mut position) = (false, true, 0);
        while let Some(call) = run.progress.calls.get(position) {
            let tool = self.view().active_tool(run.chat, &call.name);
            let only_reads = tool.is_some_and(|tool| tool.is_readonly);
            let (is_detached, is_next) = (call.is_detached, call.is_detached || !has_earlier);
            let verdict = match call.stage {
                UseStage::Ended(..) | UseStage::Refused(_) if is_next => {
                    match self.end_call(chat, run, position, unsettled) {
                        None => continue,
                        arrival => return Ok(arrival),
                    }
                }
                UseStage::Ready | UseStage::Deferred if is_next => {
                    self.judge(chat, run, position, unsettled)?
                }
                UseStage::Ready if all_read && only_reads => {
                    self.judge(chat, run, position, unsettled)?
                }
                _ => Verdict::Pending,
            };
            // A call that is not next will be judged again.
            if let (&Verdict::Stopped(stop, _), true) = (&verdict, is_next) {
                self.note_stop(stop);
            }
            let call = &mut run.progress.calls[position];
            match verdict {
                Verdict::Event(arrival) => return Ok(Some(arrival)),
                Verdict::Refused(why) | Verdict::Stopped(_, why) if is_next => {
                    self.refuse_call(call, format!("Refused: {why}"));
                    continue;
                }
                Verdict::Refused(_) | Verdict::Stopped(..) => {
                    (call.stage, all_read) = (UseStage::Deferred, false)
                }
                Verdict::Pending => {}
            }
            if !is_detached {
                let is_held_up = matches!(
                    call.stage,
                    UseStage::Deferred | UseStage::Queued | UseStage::Waiting(_)
                );
                (has_earlier, all_read) = (true, all_read && only_reads && !is_held_up);
            }
            position += 1;
        }
        Ok(None)
    }

    /// Has a call that has not started end with this text.
    pub(super) fn refuse_call(&mut self, call: &mut ToolUse, text: String) {
        self.work.cancel_alarm(call.serial);
        self.end_write_turn(call);
        if let UseStage::Fetching(serial) =
            std::mem::replace(&mut call.stage, UseStage::Refused(text))
        {
            self.drop_invocation(serial);
        }
    }

    /// Notes how the invocation of a tool or of a let has ended.
    pub(in crate::work) fn end_tool_invocation(
        &mut self,
        serial: u64,
        invoke: &Invoke,
        ending: Ending,
    ) {
        let Some((_, let_name, callee)) = self.work.tables.tool_of(invoke) else { return };
        let ending = super::results::validated(ending, callee);
        let taints = callee.taints && !matches!(ending, Ending::Done(_));
        let mut ending = Some(ending);
        self.with_each_chat(|this, run| {
            let was_open = ending.is_some();
            for call in &mut run.progress.calls {
                match (&call.stage, let_name) {
                    (UseStage::Running(key), None) if call.serial == serial => {
                        let key = key.clone();
                        call.stage =
                            ending.take().map_or(UseStage::Ready, |own| UseStage::Ended(key, own));
                    }
                    (UseStage::Fetching(own), Some(name)) if *own == serial => {
                        ending
                            .take()
                            .into_iter()
                            .for_each(|ending| this.take_let(call, name, ending));
                    }
                    _ => {}
                }
            }
            run.taint_if(taints && was_open && ending.is_none());
        });
    }

    /// Takes the transition that a model has called, if `enabled` has it. Otherwise the model is told why not.
    pub(crate) fn settle_choice(&mut self, choice: &ChatChoice, enabled: &[TransitionId]) -> bool {
        let tables = self.work.tables;
        let is_taken = choice.transitions(tables).any(|own| enabled.contains(&own));
        let mut refusers = Vec::new();
        let text = if is_taken {
            "Done.".to_owned()
        } else {
            let is_active =
                |&own: &TransitionId| self.scope.is_active(tables.transition(own).source);
            refusers.extend(choice.transitions(tables).filter(is_active));
            self.explain_refusal(choice.event, &refusers)
        };
        self.with_chat(choice.chat, |this, run| {
            if let Some(position) = run.position_of(choice.serial) {
                let call = run.progress.calls.remove(position);
                let is_told = |id| refusers.contains(id);
                run.taint_if(run.chat.is_exposed_by(|own| own.reasons.iter().any(is_told)));
                this.tell(run, &call, text, !is_taken);
            }
        });
        is_taken
    }

    /// A model that has handed the conversation over has answered, and says nothing more when it comes back.
    pub(crate) fn note_choice_taken(&mut self, choice: &ChatChoice) {
        self.with_chat(choice.chat, |this, run| {
            if !this.scope.is_active(run.chat.state) {
                this.cancel_unstarted(run, "the chat was left before it started");
                run.progress.owes_reply = false;
            }
        });
    }

    /// The event for a call of one of the chart's own transitions, or why there is none.
    pub(super) fn choose(&self, chat: usize, run: &Run, call: &ToolUse) -> Option<Verdict> {
        let tables = self.work.tables;
        let offered: Vec<_> = (run.chat.events.iter())
            .filter(|own| {
                own.name == call.name
                    && self.scope.is_active(tables.transition(own.transition).source)
            })
            .collect();
        let event = offered.first()?.event;
        let schemas: Vec<_> = offered.iter().filter_map(|own| own.schema).collect();
        let data = (!schemas.is_empty()).then(|| call.written.clone());
        Some(
            match Envelope::validated(
                tables,
                event,
                tables.event(event).name,
                data,
                Source::Model,
                &schemas,
            ) {
                Ok(envelope) => Verdict::Event(Arrival::ChatChoice(
                    envelope,
                    ChatChoice { chat, serial: call.serial, event },
                )),
                Err(reason) => {
                    Verdict::Refused(format!("the arguments break the schema: {reason}"))
                }
            },
        )
    }

    /// Gives each call that is left its result, as the chart ends.
    pub(super) fn close_calls(&mut self, run: &mut Run) {
        for mut call in std::mem::take(&mut run.progress.calls) {
            self.orphan_write(&call);
            self.end_write_turn(&mut call);
            let text = match std::mem::take(&mut call.stage) {
                UseStage::Applying => continue,
                UseStage::Refused(text) => text,
                UseStage::Running(_) | UseStage::Ended(..) => {
                    self.drop_invocation(call.serial);
                    "Outcome unknown: the conversation ended first.".to_owned()
                }
                stage => {
                    if let UseStage::Fetching(serial) = stage {
                        self.drop_invocation(serial);
                    }
                    "Cancelled: the conversation ended before it started.".to_owned()
                }
            };
            self.tell(run, &call, text, true);
        }
    }
}
