//! The one task that owns the conversation. It takes the page's actions, the program's reports and the saved files in turn.

mod acting;
mod reloading;

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;

use agentml_eval::trial::{Conversation, Setback, Step, Wake, span};
use agentml_runtime::__private::trial::{Callee, Order, Ticket};
use anyhow::Result;
use tempfile::TempDir;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::Options;
use super::action::Asked;
use super::board::{Board, Choice, Live, Problem};
use super::diagram::Diagram;
use super::edits::{Edition, Launched, Reading};
use super::history::{Cause, History, Occasion, Serial};
use super::watch::PERIOD;
use crate::trial::Process;

/// A chart that goes round by itself is paused after so many steps, before it fills the page or spends much.
const MAX_UNATTENDED_STEPS: usize = 100;
const NOT_RUNNING: &str = "the agent is not running";

pub(super) struct Studio {
    options: Options,
    board: watch::Sender<Board>,
    /// The files as they were last saved.
    reading: Option<Reading>,
    readings: u64,
    /// That of the last reading which had one.
    diagram: Option<Arc<Diagram>>,
    /// It has one task at most.
    building: JoinSet<(Arc<Edition>, Launched)>,
    progress: watch::Sender<String>,
    running: Option<Running>,
    waiting: Option<Waiting>,
    /// Whether the program has broken during a call that may have changed something.
    is_cut_off: bool,
    /// How many steps there have been since the person last did something.
    unattended: usize,
    /// Why the document, though it has no errors, is not what is running.
    failure: Option<Problem>,
    history: History,
    drafts: BTreeMap<Ticket, String>,
    /// Where conversations keep their own memory, which has to outlive a program.
    memory: TempDir,
}

struct Running {
    edition: Arc<Edition>,
    conversation: Conversation,
    process: Process,
}

/// A newer program, which has yet to get the conversation.
struct Waiting {
    program: Running,
    /// The last step that it could not go on from, and why.
    objection: Option<(Serial, String)>,
}

impl Studio {
    pub(super) fn new(options: Options, board: watch::Sender<Board>) -> std::io::Result<Self> {
        Ok(Self {
            options,
            board,
            reading: None,
            readings: 0,
            diagram: None,
            building: JoinSet::new(),
            progress: watch::Sender::default(),
            running: None,
            waiting: None,
            is_cut_off: false,
            unattended: 0,
            failure: None,
            history: History::default(),
            drafts: BTreeMap::new(),
            memory: tempfile::tempdir()?,
        })
    }

    pub(super) async fn work(mut self, mut actions: mpsc::Receiver<Asked>) {
        let (mut polls, mut progress) = (interval(PERIOD), self.progress.subscribe());
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some((action, reply)) = actions.recv() => {
                    let result = self.act(action).await;
                    _ = reply.send(result.map_err(|setback| self.explain(setback)));
                }
                wake = next_wake(&mut self.running), if self.unattended < MAX_UNATTENDED_STEPS => {
                    // A call may have been given up since its result came.
                    _ = self.attend(wake).await.map_err(|setback| self.explain(setback));
                }
                Some(Ok((edition, launched))) = self.building.join_next() => self.receive(edition, launched),
                _ = progress.changed() => {}
                _ = polls.tick() => match self.reading.as_ref().is_none_or(Reading::is_stale) {
                    true => self.read_again(),
                    false => continue,
                },
            }
            _ = self.skip_pauses().await.map_err(|setback| self.explain(setback));
            self.hand_over().await;
            self.publish();
        }
    }

    /// Gives the reason for a setback. If the program has broken, the next save starts another.
    fn explain(&mut self, setback: Setback) -> String {
        match setback {
            Setback::Refused(reason) => reason,
            Setback::Broken(error) => {
                if let Some(Running { conversation, .. }) = self.running.take() {
                    self.is_cut_off =
                        conversation.calls_made().any(|call| call.callee == Callee::Writer);
                }
                self.failure.insert(Problem::of_error(&error)).message.clone()
            }
        }
    }

    fn running(&mut self) -> Result<&mut Running, String> {
        self.running.as_mut().ok_or_else(|| NOT_RUNNING.to_owned())
    }

    async fn attend(&mut self, wake: Result<Wake>) -> Result<(), Setback> {
        match wake? {
            Wake::Text(ticket, text) => self.drafts.entry(ticket).or_default().push_str(&text),
            Wake::Due(order) => {
                let name = self.running()?.conversation.name_of_call(&order);
                self.unattended += 1;
                self.step(&order, Cause::Returned(name)).await?;
            }
        }
        Ok(())
    }

    /// The clock moves only by hand, but nobody wants to move it past the pause before a call's next attempt.
    async fn skip_pauses(&mut self) -> Result<(), Setback> {
        loop {
            let moment = self.running.as_ref().and_then(|running| running.conversation.moment());
            let pausing = moment.filter(|moment| moment.is_pausing && moment.calls.is_empty());
            let Some(time) = pausing.and_then(|moment| moment.next_timer) else { return Ok(()) };
            self.step(&Order::Advance(time), Cause::Retried).await?;
        }
    }

    async fn step(&mut self, order: &Order, cause: Cause) -> Result<(), Setback> {
        let conversation = &mut self.running()?.conversation;
        let has_interrupted = conversation.moment().is_some_and(|moment| moment.awaits_result());
        let step = conversation.order(order).await?;
        self.keep(step, cause, has_interrupted);
        Ok(())
    }

    fn keep(&mut self, step: Step, cause: Cause, has_interrupted: bool) {
        let Some(Running { edition, conversation, .. }) = &self.running else { return };
        let Some(moment) = conversation.moment() else { return };
        self.history.push(
            step,
            moment,
            Occasion { cause, version: edition.version, has_interrupted },
        );
    }

    fn publish(&mut self) {
        let problems = self.reading.iter().flat_map(|reading| &reading.problems);
        let objection = self.waiting.as_ref().and_then(|waiting| waiting.objection.as_ref());
        let stranding = objection.map(|(_, reason)| Problem::of_stranding(reason));
        let mut live = Live {
            file: self.options.trial.document.file.display().to_string(),
            progress: (!self.building.is_empty()).then(|| self.progress.borrow().clone()),
            problems: self.failure.iter().chain(&stranding).chain(problems).cloned().collect(),
            is_edit_waiting: self.waiting.is_some(),
            is_paused: self.unattended >= MAX_UNATTENDED_STEPS,
            ..Live::default()
        };
        if let Some(Running { edition, conversation, .. }) = &self.running
            && let Some(moment) = conversation.moment()
        {
            self.drafts.retain(|ticket, _| conversation.is_open(*ticket));
            live = Live {
                model: Some(edition.model.to_string()),
                version: Some(edition.version),
                drafts: self.drafts.values().cloned().collect(),
                is_busy: conversation.is_busy(),
                has_ended: moment.ending.is_some(),
                events: moment.events.iter().map(Choice::of).collect(),
                approvals: moment.approvals.clone(),
                questions: conversation.questions().cloned().collect(),
                next_timer: moment.next_timer.map(span),
                ..live
            };
        }
        let steps = self.history.entries.iter().map(|entry| Arc::clone(&entry.summary)).collect();
        self.board.send_replace(Board { diagram: self.diagram.clone(), steps, live: live.into() });
    }
}

async fn next_wake(running: &mut Option<Running>) -> Result<Wake> {
    match running {
        Some(running) => running.conversation.wake().await,
        None => pending().await,
    }
}
