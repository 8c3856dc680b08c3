//! A run's events: a snapshot of all that came before, then what happens, and then how it has ended.

use std::collections::HashSet;

use agentml_runtime::__private::serving::{Sight, Standing};
use agentml_runtime::Update;
use serde_json::{Value as Json, json};

use super::input::RunInput;
use super::thread::Thread;
use crate::view::{Content, Viewer};

pub(super) struct Run {
    thread_id: String,
    run_id: String,
    viewer: Viewer,
    thread: Thread,
    /// How many entries the history had before the run.
    earlier: u64,
    /// The chats in which a reply is being written.
    drafting: HashSet<String>,
    /// Whether it sends anything. If so it may be a repeat, and an error from before it may be its own outcome.
    sends: bool,
    /// Whether the caller talks with the agent, and does not only watch or approve.
    is_talking: bool,
    /// Whether there has been an error since the caller's last message that the chart has not taken.
    has_failed: bool,
    is_over: bool,
}

pub(super) fn run_error(message: &str) -> Json {
    json!({"type": "RUN_ERROR", "message": message})
}

impl Run {
    pub(super) fn new(input: RunInput, viewer: Viewer, earlier: u64, sends: bool) -> Self {
        Self {
            thread: Thread::new(input.messages.into_iter().map(|message| message.id).collect()),
            thread_id: input.thread_id,
            run_id: input.run_id,
            is_talking: viewer.is_in_a_chat,
            viewer,
            earlier,
            sends,
            drafting: HashSet::new(),
            has_failed: false,
            is_over: false,
        }
    }

    pub(super) fn started(&self) -> Json {
        json!({"type": "RUN_STARTED", "threadId": self.thread_id, "runId": self.run_id})
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over
    }

    pub(super) fn see(&mut self, sight: Option<Sight>, standing: &Standing) -> Vec<Json> {
        match sight {
            // A thread is what a person has said and been told, so a chat with nobody in it stays out.
            Some(Sight::Kept { number, with, update, drafted })
                if with.is_some() || matches!(update, Update::Step { .. }) =>
            {
                if self.is_own_message(with.as_deref(), &update) {
                    (self.is_talking, self.has_failed) = (true, false);
                }
                let Some(message) = self.viewer.message(number, with.as_deref(), update) else {
                    return Vec::new();
                };
                if let Content::Reply { chat, .. } = &message.content {
                    self.drafting.remove(chat);
                }
                // The client has its own message already, so that goes into the snapshot.
                let is_past =
                    number <= self.earlier || matches!(message.content, Content::Message { .. });
                if is_past && !self.thread.has_been_sent() {
                    self.thread.add(message, drafted);
                    return Vec::new();
                }
                [self.snapshot_once(), self.thread.add(message, drafted)].concat()
            }
            Some(Sight::Draft { with: Some(with), update })
                if self.viewer.sees_chat(Some(&with)) =>
            {
                match update {
                    Update::Text { chat, text } => {
                        let is_first = self.drafting.insert(chat.clone());
                        [self.snapshot_once(), self.thread.piece(chat, &text, is_first)].concat()
                    }
                    Update::Retracted { chat } if self.drafting.remove(&chat) => {
                        self.thread.snapshot()
                    }
                    _ => Vec::new(),
                }
            }
            Some(Sight::Failure { number }) => {
                self.has_failed = self.is_talking && (self.sends || number > self.earlier);
                Vec::new()
            }
            Some(Sight::CaughtUp) if standing.is_busy && !standing.is_done => self.snapshot_once(),
            Some(Sight::CaughtUp) | None => [self.snapshot_once(), self.finish(standing)].concat(),
            Some(_) => Vec::new(),
        }
    }

    fn is_own_message(&self, with: Option<&str>, update: &Update) -> bool {
        let role = match update {
            Update::Message { .. } => with,
            Update::Step { name, .. } => name.strip_suffix(".message"),
            _ => None,
        };
        role == Some(&self.viewer.role)
    }

    fn snapshot_once(&mut self) -> Vec<Json> {
        if self.thread.has_been_sent() { Vec::new() } else { self.thread.snapshot() }
    }

    fn finish(&mut self, standing: &Standing) -> Vec<Json> {
        self.is_over = true;
        let (state, mut events) = (self.viewer.state(standing), self.thread.end_drafts());
        events.push(json!({"type": "STATE_SNAPSHOT", "snapshot": state}));
        let interrupts: Vec<_> =
            state.approvals.iter().map(|question| self.thread.interrupt(question)).collect();
        let mut last =
            json!({"type": "RUN_FINISHED", "threadId": self.thread_id, "runId": self.run_id});
        // The error may be of another person's chat.
        let has_failed = self.has_failed && !self.thread.ends_with_reply();
        match (interrupts.is_empty(), has_failed) {
            (false, _) => last["outcome"] = json!({"type": "interrupt", "interrupts": interrupts}),
            (true, false) => last["outcome"] = json!({"type": "success"}),
            (true, true) => last = run_error("the agent could not answer"),
        }
        if let Some(output) = state.output.filter(|_| !has_failed) {
            last["result"] = output;
        }
        events.push(last);
        events
    }
}
