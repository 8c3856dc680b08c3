//! What goes into a transcript besides the model's replies: messages, prompts, notes and says.

use serde_json::Value as Json;

use super::Run;
use crate::chart::envelope::{Envelope, Source};
use crate::chart::program::Piece;
use crate::chart::table::{EventPurpose, TransitionId};
use crate::checkpoint::chat::UseStage;
use crate::error::Error;
use crate::protocol::{Attachment, Turn, Update, quoted_value};
use crate::value::js::{Eval, Fault, Value};
use crate::work::Worker;
use crate::work::repeats::Site;

/// Of a message, a prompt, a note, a say or what is told of a result.
pub(super) const MAX_TEXT_BYTES: usize = 256 << 10;

/// The text and the attachments in the data of `ROLE.message`.
fn read_message(data: Option<Value>) -> Result<(String, Vec<Attachment>), String> {
    let mut data = data.and_then(|data| data.to_json().ok()).unwrap_or_default();
    let attachments =
        Attachment::list(data.get_mut("attachments").map(Json::take).unwrap_or_default())?;
    match data["text"].as_str().unwrap_or_default() {
        text if text.len() > MAX_TEXT_BYTES => {
            Err(format!("its text has more than {MAX_TEXT_BYTES} bytes"))
        }
        text => Ok((text.to_owned(), attachments)),
    }
}

impl Worker<'_> {
    /// Refuses a message that is past a limit, and an answer to no approval.
    pub(crate) fn screen(&self, envelope: &Envelope) -> Result<(), Error> {
        let event = envelope.view(self.work.tables);
        match self.work.tables.event(event.id).purpose {
            EventPurpose::Message => read_message(event.data())
                .map(drop)
                .map_err(|reason| Error::InvalidPayload { event: event.name().to_owned(), reason }),
            EventPurpose::Allow | EventPurpose::Deny => self.work.check_answer(event),
            EventPurpose::Other | EventPurpose::Reserved => Ok(()),
        }
    }

    /// Lets the chats hear the current event, before the transitions that it has enabled are taken. It says
    /// whether the event is a step even if there are none.
    pub(crate) fn hear(&mut self, enabled: &[TransitionId]) -> bool {
        let Some(event) = self.scope.event() else { return false };
        match (self.work.tables.event(event.id).purpose, event.source) {
            (EventPurpose::Reserved, _) => true,
            (EventPurpose::Allow | EventPurpose::Deny, Source::Host) => {
                self.hear_answer();
                true
            }
            (EventPurpose::Message, Source::Host) => {
                let (id, Ok((text, attachments))) = (event.id, read_message(event.data())) else {
                    return false;
                };
                self.with_each_chat(|this, run| {
                    let is_withheld = enabled.iter().any(|own| run.chat.withholding.contains(own));
                    if run.chat.person.is_none_or(|(_, own)| own != id) {
                        return;
                    }
                    // A yes lets the rest of the reply go on. Anything else may say "stop".
                    if !this.answer_by_message(run) {
                        this.cancel_unstarted(run, "the person wrote again before it started");
                    }
                    if !is_withheld {
                        let is_marked = run.chat.is_exposed_by(|own| own.events.contains(&id));
                        run.taint_if(is_marked || !attachments.is_empty());
                        this.publish(run.chat, || Update::Message {
                            chat: run.chat.label.into(),
                            text: text.clone(),
                            attachments: attachments
                                .iter()
                                .map(|own| own.media_type.clone())
                                .collect(),
                        });
                        let (text, attachments) = (text.clone(), attachments.clone());
                        this.take_message(run, Turn::Message { text, attachments });
                    }
                });
                true
            }
            _ => false,
        }
    }

    fn take_message(&mut self, run: &mut Run, message: Turn) {
        self.stop_asking(run);
        self.append(run, message);
        run.progress.model_calls = 0;
        run.wake();
    }

    pub(super) fn cancel_unstarted(&mut self, run: &mut Run, why: &str) {
        for position in 0..run.progress.calls.len() {
            let call = &run.progress.calls[position];
            let is_unstarted = matches!(
                call.stage,
                UseStage::Ready | UseStage::Deferred | UseStage::Fetching(_) | UseStage::Queued
            );
            if is_unstarted && !call.is_detached {
                self.refuse_call(&mut run.progress.calls[position], format!("Cancelled: {why}."));
            }
        }
    }

    pub(in crate::work) fn enter_chat(&mut self, position: u16) -> Eval<()> {
        let settings = &self.work.tables.chats[usize::from(position)].generate;
        let (model, prompt) = (self.model_name(settings)?, self.bounded_text(settings.prompt)?);
        self.with_chat(position.into(), |this, run| {
            (run.progress.model, run.progress.is_stalled) = (model, false);
            if !settings.prompt.is_empty() {
                run.taint_if(run.chat.is_exposed_by(|own| own.prompt));
                this.append(run, Turn::Prompt(prompt));
                run.progress.model_calls = 0;
                run.wake();
            }
        });
        Ok(())
    }

    pub(in crate::work) fn add_note(
        &mut self,
        chat: u16,
        text: &[Piece],
        wakes: bool,
        taints: bool,
    ) -> Eval<()> {
        let text = self.bounded_text(text)?;
        self.with_chat(chat.into(), |this, run| {
            run.taint_if(taints);
            this.append(run, Turn::Note(text));
            if wakes {
                this.wake_by_note(run);
            }
        });
        Ok(())
    }

    /// A chart that answers each reply with a note must still run into `max-calls`, and one that is woken by a
    /// daily timer must not.
    pub(super) fn wake_by_note(&mut self, run: &mut Run) {
        if !self.has_repeated(Site::Chat(run.chat.id)) {
            run.progress.model_calls = 0;
        }
        run.wake();
    }

    pub(in crate::work) fn say(&mut self, chat: u16, text: &[Piece], taints: bool) -> Eval<()> {
        let text = self.bounded_text(text)?;
        if text.trim().is_empty() || self.work.chats.runs.iter().any(|run| run.progress.is_saying) {
            return Ok(());
        }
        self.with_chat(chat.into(), |this, run| {
            // While a person has taken over, it is their answer to the messages so far.
            if !this.scope.is_active(run.chat.state) {
                run.progress.is_spoken_for |= std::mem::take(&mut run.progress.owes_reply);
            }
            run.taint_if(taints);
            this.append(run, Turn::Say(text.clone()));
            run.progress.says.push(text);
        });
        Ok(())
    }

    pub(super) fn bounded_text(&mut self, pieces: &[Piece]) -> Eval<String> {
        let text = self.render(pieces)?;
        match text.len() > MAX_TEXT_BYTES {
            true => Err(Fault::new(format!("the text has more than {MAX_TEXT_BYTES} bytes"))),
            false => Ok(text),
        }
    }

    /// Gives the instructions of the states that have been entered.
    pub(super) fn instruct(&mut self, run: &mut Run) {
        for &(state, text) in run.chat.instructions {
            let name = self.work.tables.state(state).id;
            if self.scope.is_active(state) && !run.progress.instructed.iter().any(|own| own == name)
            {
                run.progress.instructed.push(name.into());
                self.append(run, Turn::Note(text.to_owned()));
            }
        }
    }

    /// Tells the model what has changed since it last heard: the variables in `shows`, and the tools on offer.
    pub(super) fn brief(&mut self, run: &mut Run) {
        let mut lines = Vec::new();
        for &id in run.chat.shows {
            let name = self.work.tables.variable(id).name;
            let value = self.view().variable_json(id);
            if run.progress.shown.get(name) != Some(&value) {
                // A variable that can be untrusted is not, while it holds what the document gave it.
                let is_blank = self.scope.blank_variable(id).to_json().is_ok_and(|it| it == value);
                run.taint_if(!is_blank && run.chat.is_exposed_by(|own| own.shows.contains(&id)));
                lines.push(format!("{name} = {}", quoted_value(&value, MAX_TEXT_BYTES)));
                run.progress.shown.insert(name.to_owned(), value);
            }
        }
        let offered = self.view().offered_tools(run.chat);
        let some = (offered.len() < run.chat.definitions.len())
            .then(|| offered.iter().map(|&name| name.into()).collect());
        if some != run.progress.offered {
            lines.push(match (&some, offered.is_empty()) {
                (None, _) => "All tools can be called now.".to_owned(),
                (Some(_), true) => "No tool can be called now.".to_owned(),
                (Some(_), false) => {
                    format!("Only these tools can be called now: {}.", offered.join(", "))
                }
            });
            run.progress.offered = some;
        }
        // Some models take a last turn of their own for the start of their reply, and others refuse it.
        if lines.is_empty() && run.transcript.turns().next_back().is_none_or(Turn::is_agents) {
            lines.push("Go on.".to_owned());
        }
        if !lines.is_empty() {
            self.append(run, Turn::Note(lines.join("\n")));
        }
    }
}
