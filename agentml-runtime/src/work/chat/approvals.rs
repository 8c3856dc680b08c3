//! Calls that wait for a person: asking, the answers, and when an approval is void.

use std::time::SystemTime;

use serde_json::json;

use super::Run;
use super::judging::Verdict;
use crate::chart::chat::{Approve, Tool};
use crate::chart::envelope::{EventView, Parcel, Source};
use crate::chart::table::EventPurpose;
use crate::checkpoint::chat::{ToolUse, UseStage};
use crate::error::Error;
use crate::protocol::{Approval, Update, quoted_name, quoted_value};
use crate::value::mask::without_values;
use crate::work::{Arrival, Work, Worker};

/// A model must not be able to bury a person in questions.
const MAX_WAITING_CALLS: usize = 20;
/// A longer reason for a denial is shown as its start and its end.
const MAX_REASON_BYTES: usize = 2000;

fn approval_of(call: &ToolUse) -> Option<&Approval> {
    if let UseStage::Waiting(approval) = &call.stage { Some(approval) } else { None }
}

/// The `call` that an `allow` or a `deny` names, and the role that sends it.
fn answer_in(event: EventView<'_>) -> (String, &'static str) {
    let call = event.data().and_then(|data| data.member("call").ok());
    (call.map(|call| call.to_text().into_owned()).unwrap_or_default(), event.sender())
}

fn is_answered_by(approval: &Approval, (call, role): &(String, &str)) -> bool {
    approval.call == *call && approval.by.iter().any(|own| own == role)
}

impl Work {
    fn own_approvals(&self) -> impl Iterator<Item = &Approval> {
        self.chats.runs.iter().flat_map(|run| &run.progress.calls).filter_map(approval_of)
    }

    /// Those of this chart and of its children.
    pub(in crate::work) fn approvals(&self) -> Vec<&Approval> {
        let below = self.children().flat_map(|child| child.work().approvals());
        self.own_approvals().chain(below).collect()
    }

    pub(super) fn check_answer(&self, event: EventView<'_>) -> Result<(), Error> {
        let answer = answer_in(event);
        match self.approvals().into_iter().any(|own| is_answered_by(own, &answer)) {
            true => Ok(()),
            false => Err(Error::NoApproval { call: quoted_name(&answer.0), role: answer.1.into() }),
        }
    }

    /// Gives an answer to the child that waits for it. One that is also forwarded finds nothing left to answer.
    fn pass_answer_down(&mut self, answer: &(String, &str), parcel: &Parcel) {
        for child in self.children_mut().map(|child| child.work_mut()) {
            if child.own_approvals().any(|own| is_answered_by(own, answer)) {
                child.enqueue_parcel(parcel.clone());
            } else {
                child.pass_answer_down(answer, parcel);
            }
        }
    }
}

impl Run {
    fn is_asking_its_person(&self) -> bool {
        self.progress
            .calls
            .iter()
            .filter_map(approval_of)
            .any(|own| self.chat.asks_its_person(&own.by))
    }

    /// Lets the calls be judged again that have waited for the person to answer another.
    pub(super) fn release_queued_questions(&mut self) {
        if !self.is_asking_its_person() {
            let queued =
                self.progress.calls.iter_mut().filter(|call| call.stage == UseStage::Queued);
            queued.for_each(|call| call.stage = UseStage::Ready);
        }
    }
}

impl Worker<'_> {
    /// Gives nothing if the call has all the approvals that it needs. Otherwise it gives `ID.approval`, unless the
    /// chat's person has another question to answer first. The tool's locals are bound.
    pub(super) fn ask_next_approval(
        &mut self,
        tool: &Tool,
        run: &mut Run,
        position: usize,
        is_in_doubt: bool,
    ) -> Result<Option<Option<Arrival>>, String> {
        let call = &run.progress.calls[position];
        let mut needed = None;
        for (number, approve) in tool.approvals.iter().enumerate() {
            self.bind_arguments(tool, call);
            if !call.granted.iter().any(|(own, by)| *own == number && by == approve.by)
                && (is_in_doubt
                    || !approve.unless.is_some_and(|test| self.scope.test(test).unwrap_or(false)))
            {
                needed = Some((number, approve));
                break;
            }
        }
        let Some((number, approve)) = needed else { return Ok(None) };
        let waiting: Vec<_> =
            run.progress.calls.iter().filter(|own| approval_of(own).is_some()).collect();
        if waiting.iter().any(|own| (&own.name, &own.args) == (&call.name, &call.args)) {
            return Err("the same call is waiting for approval already.".into());
        }
        if waiting.len() >= MAX_WAITING_CALLS {
            return Err(format!("{MAX_WAITING_CALLS} calls are waiting for approval already."));
        }
        // A "yes" must have one meaning.
        let is_for_person = run.chat.asks_its_person(approve.by);
        if is_for_person && run.is_asking_its_person() {
            return Ok(Some(None));
        }
        self.bind_arguments(tool, call);
        let approval = self.word_approval(tool, approve, run, call)?;
        let Approval { call: id, tool: name, args, ask, .. } = &approval;
        let data = json!({"call": id, "tool": name, "args": args, "ask": ask});
        let event = self.chat_event(run, "approval", data, Source::Platform);
        if let Some(delay) = approve.expires {
            self.set_alarm(call.serial, delay);
        }
        if !is_for_person && !call.is_detached {
            let text = format!(
                "Waiting: this call needs the approval of {}, and has not been made. You will be told the outcome.",
                approve.by.join(" or ")
            );
            self.tell(run, &call.clone(), text, false);
            run.progress.calls[position].is_detached = true;
        }
        self.publish(run.chat, || Update::Approval(approval.clone()));
        let call = &mut run.progress.calls[position];
        (call.stage, call.asked) = (UseStage::Waiting(approval.into()), number);
        Ok(Some(Some(Arrival::Internal(event))))
    }

    fn word_approval(
        &mut self,
        tool: &Tool,
        approve: &Approve,
        run: &Run,
        call: &ToolUse,
    ) -> Result<Approval, String> {
        let mut args =
            if tool.has_private_args { without_values(&call.args) } else { call.args.clone() };
        if let Some(args) = args.as_object_mut() {
            args.retain(|name, _| !tool.callee.private_params.contains(&name.as_str()));
        }
        let ask = match approve.ask {
            [] => format!("Allow `{}` with {args}?", tool.name),
            ask => self
                .bounded_text(ask)
                .map_err(|_| "the question for its approval could not be evaluated.")?,
        };
        // An answer that is delivered twice must not count for two approvals.
        let is_asked_again = call
            .granted
            .iter()
            .flat_map(|(_, by)| by)
            .any(|role| approve.by.contains(&role.as_str()));
        let suffix =
            if is_asked_again { format!("/{}", call.granted.len() + 1) } else { String::new() };
        Ok(Approval {
            chat: run.chat.id.into(),
            call: self.idempotency_key(call.serial) + &suffix,
            tool: tool.name.into(),
            args,
            ask,
            by: approve.by.iter().map(|&role| role.into()).collect(),
            since: SystemTime::UNIX_EPOCH + self.scope.system().now,
        })
    }

    /// Takes the current event, which is an `allow` or a `deny`.
    pub(super) fn hear_answer(&mut self) {
        let Some(event) = self.scope.event() else { return };
        let (id, answer, parcel) = (event.id, answer_in(event), event.to_parcel());
        let denial = (self.work.tables.event(event.id).purpose == EventPurpose::Deny).then(|| {
            let reason = event.data().and_then(|data| data.member("reason").ok()?.to_json().ok());
            match reason
                .filter(|reason| reason.is_string() && !self.work.tables.event(event.id).private)
            {
                Some(reason) => format!(
                    "Denied by {}, who wrote: {}",
                    answer.1,
                    quoted_value(&reason, MAX_REASON_BYTES)
                ),
                None => format!("Denied by {}.", answer.1),
            }
        });
        self.work.pass_answer_down(&answer, &parcel);
        self.with_each_chat(|this, run| {
            let mut calls = run.progress.calls.iter_mut();
            if let Some(call) =
                calls.find(|call| approval_of(call).is_some_and(|own| is_answered_by(own, &answer)))
            {
                match denial.clone() {
                    Some(text) => this.refuse_call(call, text),
                    None => this.grant(call),
                }
                run.progress.model_calls = 0;
                run.taint_if(run.chat.is_exposed_by(|own| own.events.contains(&id)));
            }
        });
    }

    fn grant(&mut self, call: &mut ToolUse) {
        if let UseStage::Waiting(approval) = std::mem::take(&mut call.stage) {
            self.work.cancel_alarm(call.serial);
            call.granted.push((call.asked, approval.by));
            call.last_approval = approval.call;
        }
    }

    /// Has the current message answer the question that waits for the chat's person. It says whether that was a yes.
    pub(super) fn answer_by_message(&mut self, run: &mut Run) -> bool {
        let chat = run.chat;
        let is_asked = |call: &&mut ToolUse| {
            approval_of(call).is_some_and(|own| chat.asks_its_person(&own.by))
        };
        let Some(call) = run.progress.calls.iter_mut().find(is_asked) else { return false };
        let tool = self.view().tool_for(chat, call);
        let test = tool.and_then(|tool| Some((tool, tool.approvals.get(call.asked)?.on?)));
        let is_yes = test.is_some_and(|(tool, test)| {
            self.bind_locals(tool, call);
            self.scope.test(test).unwrap_or(false)
        });
        self.unbind_locals(chat, call);
        match is_yes {
            true => self.grant(call),
            false => self.refuse_call(
                call,
                "Denied: the person did not confirm it, and wrote again.".into(),
            ),
        }
        is_yes
    }

    /// Voids each approval whose tool's state has been left, or whose params or approvers have changed.
    pub(super) fn void_stale_approvals(&mut self, run: &mut Run) {
        for position in 0..run.progress.calls.len() {
            let call = &run.progress.calls[position];
            let Some(approval) = approval_of(call) else { continue };
            let why = match self.view().tool_for(run.chat, call).filter(|_| !call.is_state_left) {
                None => Some("its tool was taken off offer"),
                // After a deploy, those whom it asks may have no way left to answer.
                Some(tool)
                    if tool.approvals.get(call.asked).is_none_or(|own| approval.by != own.by) =>
                {
                    Some("others must approve it now")
                }
                Some(tool) => {
                    let args = self.arguments(tool, call);
                    self.unbind_locals(run.chat, call);
                    (args.as_ref() != Ok(&call.args)).then_some("its arguments have changed")
                }
            };
            why.into_iter().for_each(|why| self.void(run, position, why));
        }
    }

    /// Voids the approval of the call with this serial number, whose time has run out.
    pub(in crate::work) fn expire_approval(&mut self, serial: u64) {
        self.with_each_chat(|this, run| {
            if let Some(position) = run.position_of(serial) {
                this.void(run, position, "no answer came in time");
            }
        });
    }

    fn void(&mut self, run: &mut Run, position: usize, why: &str) {
        let call = &mut run.progress.calls[position];
        if let Some(approval) = approval_of(call) {
            run.progress.voided.push(approval.call.clone());
            self.refuse_call(call, format!("Not made: its approval is void, as {why}."));
        }
    }

    /// Voids the approvals that a call has been given, before it could use them.
    pub(super) fn void_granted(&mut self, run: &mut Run, position: usize, why: &str) -> Verdict {
        let call = &mut run.progress.calls[position];
        let data = json!({"call": call.last_approval});
        self.refuse_call(call, format!("Not made: its approval is void, as {why}."));
        Verdict::Event(Arrival::Internal(self.chat_event(run, "voided", data, Source::Platform)))
    }
}
