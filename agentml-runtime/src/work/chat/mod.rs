//! `<rs:chat>`: the loop of asking a model and making its calls.
//!
//! Events, content and results only note what has happened. [`Worker::advance_chats`] then does the next
//! thing that is due, whenever the chart has no event left to take. So a message that is already waiting
//! always comes before the next call or request.

mod approvals;
mod asking;
mod judging;
mod masking;
mod messages;
mod results;
mod summary;
mod transcript;
mod turns;
mod uses;

use serde_json::Value as Json;

pub(super) use self::transcript::Transcript;
pub(crate) use self::uses::{ChatChoice, ToolEnding};
use super::lazy::Empty;
use super::{Arrival, Incident, Work, Worker};
use crate::chart::chat::Chat;
use crate::chart::envelope::{Envelope, Source};
use crate::chart::table::StateId;
use crate::checkpoint::chat::{self as saved, Unsettled, UseStage};
use crate::error::Error;
use crate::protocol::{Turn, Update};
use crate::value::js::Value;

/// A chart's chats, in the order of its tables. There are none until one is first used.
#[derive(Default)]
pub(super) struct Chats {
    pub(super) runs: Vec<Run>,
    pub(super) unsettled: Vec<Unsettled>,
}

impl Empty for Chats {
    const EMPTY: &'static Self = &Self { runs: Vec::new(), unsettled: Vec::new() };
}

impl Chats {
    /// Whether the call with this serial number repeats one whose outcome is unknown.
    pub(super) fn is_repeat(&self, serial: u64) -> bool {
        self.runs.iter().flat_map(|run| &run.progress.calls).any(|call| {
            matches!(&call.stage, UseStage::Running(key) if call.serial == serial && self.unsettled.iter().any(|own| own.key == *key))
        })
    }
}

/// One chat, as far as it has got.
pub(super) struct Run {
    pub(super) chat: &'static Chat,
    pub(super) progress: saved::Chat,
    pub(super) transcript: Transcript,
}

impl Run {
    pub(super) fn new(chat: &'static Chat, number: u64) -> Self {
        let (id, stamp, is_untainted) = (chat.id.into(), stamp(chat), chat.exposure.is_some());
        let progress = saved::Chat { id, number, stamp, is_untainted, ..Default::default() };
        Self { chat, progress, transcript: Transcript::new(number) }
    }

    /// Whether the model is at work, or the calls of its last reply are.
    fn is_busy(&self) -> bool {
        self.progress.asking.is_some() || self.progress.calls.iter().any(|call| !call.is_detached)
    }

    /// Nothing clears a chat again, not even a summary.
    fn taint_if(&mut self, is_untrusted: bool) {
        self.progress.is_untainted &= !is_untrusted;
    }

    /// Has the model speak next.
    fn wake(&mut self) {
        (self.progress.owes_reply, self.progress.is_stalled) = (true, false);
    }
}

/// A checksum of all that comes before the turns in a request.
pub(super) fn stamp(chat: &Chat) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    let tools =
        chat.definitions.iter().flat_map(|own| [own.name, own.description, own.schema.text()]);
    for text in tools.chain([chat.system]) {
        checksum.update(text.as_bytes());
    }
    checksum.finalize()
}

impl Work {
    /// The turns of the chat with this id, here or else in a child.
    pub(super) fn transcript(&self, id: &str) -> Option<&Transcript> {
        let own = self.chats.runs.iter().find(|run| run.chat.id == id);
        own.map(|run| &run.transcript)
            .or_else(|| self.children().find_map(|child| child.work().transcript(id)))
    }
}

impl Worker<'_> {
    /// Lends the chats out. Nothing that `work` calls may reach for them again.
    fn with_chats<T>(&mut self, work: impl FnOnce(&mut Self, &mut Chats) -> T) -> T {
        let mut chats = std::mem::take(&mut *self.work.chats);
        for chat in &self.work.tables.chats[chats.runs.len()..] {
            chats.runs.push(Run::new(chat, self.world.count()));
        }
        let result = work(self, &mut chats);
        *self.work.chats = chats;
        result
    }

    fn with_chat<T>(&mut self, position: usize, work: impl FnOnce(&mut Self, &mut Run) -> T) -> T {
        self.with_chats(|this, chats| work(this, &mut chats.runs[position]))
    }

    fn with_each_chat(&mut self, mut work: impl FnMut(&mut Self, &mut Run)) {
        if !self.work.tables.chats.is_empty() {
            self.with_chats(|this, chats| chats.runs.iter_mut().for_each(|run| work(this, run)));
        }
    }

    /// Notes that a macrostep has ended, and with it all that a say's reply has set off.
    pub(super) fn end_saying(&mut self) {
        if self.work.chats.runs.iter().any(|run| run.progress.is_saying) {
            self.with_each_chat(|_, run| run.progress.is_saying = false);
        }
    }

    /// Does what is due in each chat, up to the first event that comes of it.
    pub(super) fn advance_chats(&mut self) -> Result<Option<Arrival>, Error> {
        if self.work.tables.chats.is_empty() {
            return Ok(None);
        }
        self.with_chats(|this, Chats { runs, unsettled }| {
            for (position, run) in runs.iter_mut().enumerate() {
                let arrival = match this.advance_calls(position, run, unsettled)? {
                    None if !run.is_busy() => this.speak(position, run),
                    arrival => arrival,
                };
                if arrival.is_some() {
                    return Ok(arrival);
                }
            }
            Ok(None)
        })
    }

    /// Raises the reply of a say, or else asks the model if that is due.
    fn speak(&mut self, position: usize, run: &mut Run) -> Option<Arrival> {
        // A say on the way into the chat, such as "One moment", is no answer.
        if std::mem::take(&mut run.progress.is_spoken_for) && self.scope.is_active(run.chat.state) {
            run.progress.owes_reply = true;
        }
        if !run.progress.says.is_empty() {
            run.progress.is_saying = true;
            let text = run.progress.says.remove(0);
            return Some(Arrival::Internal(self.said(run, text)));
        }
        if !self.scope.is_active(run.chat.state) {
            return None;
        }
        self.instruct(run);
        let is_due = run.progress.owes_reply && !run.progress.is_stalled;
        is_due.then(|| self.ask(position, run).err()).flatten().map(Arrival::Internal)
    }

    /// `ID.reply` for a say.
    fn said(&mut self, run: &Run, text: String) -> Envelope {
        self.publish(run.chat, || Update::Text { chat: run.chat.label.into(), text: text.clone() });
        self.chat_event(run, "reply", Json::from_iter([("text", text)]), Source::Raise)
    }

    fn chat_event(&self, run: &Run, name: &str, data: Json, source: Source) -> Envelope {
        let (tables, name) = (self.work.tables, format!("{}.{name}", run.chat.id));
        Envelope::internal(tables, tables.resolve(&name), &name, Some(Value::from(&data)), source)
            .unwrap_or_else(|error| self.work.refusal(&error))
    }

    fn publish(&mut self, chat: &'static Chat, update: impl FnOnce() -> Update) {
        if self.world.ledger().is_watched {
            self.note(Incident::Update(chat, update()));
        }
    }

    fn append(&mut self, run: &mut Run, turn: Turn) {
        run.transcript.insert(run.transcript.len(), turn, self.world);
    }

    /// Notes that `state` is being left. Calls that have started go on.
    pub(super) fn leave_chats(&mut self, state: StateId) {
        let name = self.work.tables.state(state).id;
        self.with_each_chat(|this, run| {
            run.progress.instructed.retain(|own| own != name);
            for call in &mut run.progress.calls {
                call.is_state_left |= call.state.as_deref() == Some(name);
            }
            if run.chat.state == state {
                this.stop_asking(run);
            }
        });
    }

    /// Gives every call its result and every say its step, as the chart ends.
    pub(super) fn close_chats(&mut self) {
        self.with_each_chat(|this, run| {
            this.stop_asking(run);
            this.close_calls(run);
            for text in std::mem::take(&mut run.progress.says) {
                if let Some(journal) = &mut this.work.journal {
                    journal.close_step();
                }
                let mut reply = this.said(run, text);
                if let (Some(typed), Some(journal)) = (reply.event.take(), &mut this.work.journal) {
                    journal.open_step(typed, reply.view(this.work.tables), this.scope.system().now);
                }
            }
        });
    }
}
