//! Asking a chat's model, and taking its reply into the transcript.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::Run;
use super::summary::SUMMARY_REQUEST;
use crate::chart::chat::Chat;
use crate::chart::envelope::{Envelope, Source};
use crate::checkpoint::chat::{Asking, ToolUse, UseStage};
use crate::checkpoint::values::is_shallow;
use crate::protocol::{
    EffectId, EffectKind, Expects, ModelError, ModelErrorKind, Native, Reply, Request, ToolCall,
    Tools, Turn, Update,
};
use crate::value::payload;
use crate::work::calls::Purpose;
use crate::work::raise::{BUDGET, Failure};
use crate::work::repeats::Site;
use crate::work::{Arrival, Incident, View, Worker};

/// The later calls of a reply are refused.
const MAX_CALLS_OF_A_REPLY: usize = 64;
/// OpenAI takes no longer id on its Chat API.
const MAX_ID_BYTES: usize = 40;
const MAX_NAME_BYTES: usize = 64;
const REMINDER: &str = "No one reads a reply in text. Call one of the tools.";

fn is_legal(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(&byte)
}

/// The object that a model meant as its arguments, or why it is none.
fn arguments_in(written: Json) -> Result<Json, String> {
    let mut json = match written {
        Json::Null => Json::Object(Default::default()),
        Json::String(text) if text.trim().is_empty() => Json::Object(Default::default()),
        Json::String(text) => {
            serde_json::from_str(&text).map_err(|error| format!("they are not JSON: {error}"))?
        }
        other => other,
    };
    payload::normalize(&mut json)?;
    match json.is_object() && is_shallow(&json) {
        true => Ok(json),
        false => Err("they are not a JSON object of a usable depth".into()),
    }
}

impl View<'_> {
    /// The names of the tools on offer, in the order of the chat's list.
    pub(super) fn offered_tools(self, chat: &Chat) -> Vec<&'static str> {
        let tools = chat.tools.iter().map(|tool| (tool.name, tool.state));
        let events = (chat.events.iter())
            .map(|event| (event.name, self.work.tables.transition(event.transition).source));
        let active: HashSet<_> = (tools.chain(events))
            .filter_map(|(name, state)| self.scope.is_active(state).then_some(name))
            .collect();
        chat.definitions.iter().map(|own| own.name).filter(|name| active.contains(name)).collect()
    }

    pub(in crate::work) fn chat_request(self, run: &Run, asking: &Asking) -> Request {
        let (chat, is_for_summary) = (run.chat, asking.is_for_summary);
        let offered = if is_for_summary { Vec::new() } else { self.offered_tools(chat) };
        let mut transcript = run.transcript.shared(asking.turns);
        transcript.extend(is_for_summary.then(|| Turn::Note(SUMMARY_REQUEST.into()).into()));
        let expects = Expects::Turn(Tools { chat, offered, is_for_summary });
        let request = self.blank_request(&chat.generate, expects);
        Request {
            prefix: chat.system,
            transcript,
            model: run.progress.model.clone().or(chat.generate.model.map(str::to_owned)),
            max_output_tokens: request.max_output_tokens.filter(|_| !is_for_summary),
            fills_private: chat.writes_private,
            ..request
        }
    }
}

impl Worker<'_> {
    /// Asks for the model's next turn, or first for a summary. It fails with the error event to raise.
    pub(super) fn ask(&mut self, position: usize, run: &mut Run) -> Result<(), Envelope> {
        let Chat { id, max_calls, .. } = *run.chat;
        if run.progress.model_calls >= max_calls {
            let message = format!(
                "the chat `{id}` has called its model {max_calls} times for one message or prompt"
            );
            return Err(self.stall(run, Failure { event: BUDGET, message }));
        }
        if let Some(turns) = self.turns_to_summarise(run) {
            return self.send_request(position, run, turns, true);
        }
        if run.progress.model_calls == 0 {
            self.check_repeats(Site::Chat(id)).map_err(|failure| self.stall(run, failure))?;
            self.count_repeat(Site::Chat(id));
        }
        self.brief(run);
        self.send_request(position, run, run.transcript.len(), false)?;
        run.progress.model_calls += 1;
        run.progress.owes_reply = false;
        Ok(())
    }

    pub(super) fn send_request(
        &mut self,
        position: usize,
        run: &mut Run,
        turns: usize,
        is_for_summary: bool,
    ) -> Result<(), Envelope> {
        self.admit_model_call().map_err(|failure| self.stall(run, failure))?;
        let mut asking = Asking { effect: 0, turns, is_for_summary };
        let id = self.world.emit(EffectKind::Model(self.view().chat_request(run, &asking).into()));
        self.wait_for(id, Purpose::Chat(position));
        asking.effect = id.0;
        run.progress.asking = Some(asking);
        Ok(())
    }

    /// Gives up the request that is on its way. Its turns are still owed a reply.
    pub(super) fn stop_asking(&mut self, run: &mut Run) {
        if let Some(asking) = run.progress.asking.take() {
            self.world.cancel(EffectId(asking.effect));
            run.progress.owes_reply = true;
            self.publish(run.chat, || Update::Retracted { chat: run.chat.label.into() });
        }
    }

    /// The event for a failure, after which the model is not asked until something new comes.
    pub(super) fn stall(&mut self, run: &mut Run, failure: Failure) -> Envelope {
        (run.progress.owes_reply, run.progress.is_stalled) = (true, true);
        self.view().model_failure(failure)
    }

    pub(in crate::work) fn take_chat_reply(
        &mut self,
        position: usize,
        result: Result<Reply, ModelError>,
    ) -> Arrival {
        let event = self.with_chat(position, |this, run| {
            let asking = run.progress.asking.take()?;
            let taken = result.and_then(|reply| match asking.is_for_summary {
                true => this.take_summary(run, asking.turns, &reply).map(|()| None),
                false => this.take_turn(run, asking.turns, reply),
            });
            taken.unwrap_or_else(|error| {
                run.progress.owes_reply = true;
                this.publish(run.chat, || Update::Retracted { chat: run.chat.label.into() });
                match error.kind() {
                    ModelErrorKind::Overflow => this.make_room(position, run, &asking, error).err(),
                    ModelErrorKind::Status(400 | 413 | 415 | 422)
                        if this.drop_new_attachments(run) =>
                    {
                        None
                    }
                    _ => Some(this.stall(run, error.into())),
                }
            })
        });
        event.map_or(Arrival::Nothing, Arrival::Internal)
    }

    /// A file that the provider refuses would fail every later request too. This puts a note in place of
    /// each that no reply has followed, and says whether there was one.
    fn drop_new_attachments(&mut self, run: &mut Run) -> bool {
        let is_reply = |turn: &Turn| matches!(turn, Turn::Reply { .. });
        let start = run.transcript.turns().rposition(is_reply).unwrap_or(0);
        if run.transcript.turns().skip(start).all(|turn| turn.attachments().is_empty()) {
            return false;
        }
        run.transcript.rewrite(self.world, |turns| {
            let mut notes = Vec::new();
            for turn in &mut turns[start..] {
                if let Turn::Message { attachments, .. } = turn {
                    notes.extend(attachments.drain(..).map(|own| Turn::Note(own.absence())));
                }
            }
            turns.extend(notes);
        });
        true
    }

    /// Puts a reply after the `asked` turns that it answers, and gives `ID.reply` if it calls nothing.
    fn take_turn(
        &mut self,
        run: &mut Run,
        asked: usize,
        reply: Reply,
    ) -> Result<Option<Envelope>, ModelError> {
        let empty = |why: String| ModelError::new(ModelErrorKind::Empty, why);
        let (text, written) = reply.as_turn().map_err(empty)?;
        if written.is_empty() && text.trim().is_empty() {
            return Err(empty("the reply has no text".into()));
        }
        if !text.trim().is_empty() && run.chat.shows_text() && self.world.is_stored() {
            self.note(Incident::Replied(run.chat, text.to_owned()));
        }
        let (text, calls) = (text.to_owned(), self.open_calls(run, &written));
        let event = calls.is_empty().then(|| Json::from_iter([("text", text.as_str())]));
        let native =
            reply.native.filter(is_shallow).map(|turn| Native::new(turn, calls != written));
        run.transcript.insert(asked, Turn::Reply { text, calls, native }, self.world);
        if reply.usage.input > 0 {
            run.progress.measured = (asked + 1, reply.usage.total());
        }
        let event = event.map(|data| self.chat_event(run, "reply", data, Source::Model));
        // The outcome of a call that waits for approval will wake the model.
        if let (Some(event), None, []) = (&event, run.chat.person, &run.progress.calls[..])
            && !self.view().active_transitions().any(|transition| transition.matches(event.id))
        {
            self.append(run, Turn::Note(REMINDER.into()));
            run.wake();
        }
        Ok(event)
    }

    /// Notes a reply's calls, and gives them in a form that every API takes back.
    fn open_calls(&mut self, run: &mut Run, written: &[ToolCall]) -> Vec<ToolCall> {
        if written.is_empty() {
            return Vec::new();
        }
        let earlier = run.transcript.turns().flat_map(Turn::calls);
        let mut ids: HashSet<String> = earlier.filter_map(|call| call.id.clone()).collect();
        let mut calls = Vec::new();
        for (position, call) in written.iter().enumerate() {
            let serial = self.work.next_serial();
            let own = call
                .id
                .clone()
                .filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(is_legal));
            // Mistral takes nine letters or digits, and nothing else.
            let fresh = (serial..).map(|number| format!("call{number:05}"));
            let id =
                own.into_iter().chain(fresh).find(|id| ids.insert(id.clone())).unwrap_or_default();
            let name = match run
                .chat
                .events
                .iter()
                .find(|own| self.work.tables.event(own.event).name == call.name)
            {
                Some(event) => event.name.to_owned(),
                None if call.name.is_empty() => "unnamed".to_owned(),
                None => (call.name.bytes().take(MAX_NAME_BYTES))
                    .map(|byte| if is_legal(byte) { char::from(byte) } else { '_' })
                    .collect(),
            };
            let arguments = arguments_in(call.arguments.clone());
            let stage = match &arguments {
                _ if position >= MAX_CALLS_OF_A_REPLY => UseStage::Refused(format!(
                    "Refused: one reply can make at most {MAX_CALLS_OF_A_REPLY} calls."
                )),
                Err(why) => {
                    UseStage::Refused(format!("Refused: the arguments cannot be used, as {why}."))
                }
                Ok(_) => UseStage::Ready,
            };
            let arguments = arguments.unwrap_or_else(|_| Json::Object(Default::default()));
            let tables = self.work.tables;
            self.publish(run.chat, || Update::Call {
                chat: run.chat.label.into(),
                id: id.clone(),
                tool: name.clone(),
                args: run.chat.shown_arguments(tables, &name, &arguments),
            });
            run.progress.calls.push(ToolUse {
                serial,
                id: id.clone(),
                name: name.clone(),
                written: arguments.clone(),
                made_at: self.scope.system().now,
                stage,
                ..ToolUse::default()
            });
            calls.push(ToolCall { id: Some(id), name, arguments });
        }
        calls
    }
}
