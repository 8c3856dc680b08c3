//! Putting an edited document in the place of the running one.

use std::io::{self, Write};
use std::sync::Arc;

use agentml_eval::trial::{Conversation, Routing, Setback, Step};
use agentml_runtime::__private::trial::{Order, Setup};
use anyhow::{Result, anyhow};

use super::{Running, Studio, Waiting};
use crate::dev::board::Problem;
use crate::dev::edits::{Edition, Launched, Reading, launch};
use crate::dev::history::Cause;

impl Studio {
    pub(super) fn read_again(&mut self) {
        self.readings += 1;
        let last = self.wanted().or_else(|| Some(Arc::clone(&self.running.as_ref()?.edition)));
        let reading =
            Reading::new(&self.options, last.as_deref(), self.diagram.as_deref(), self.readings);
        let texts = |reading: &Reading| {
            reading.problems.iter().map(|own| own.rendered.clone() + "\n\n").collect::<String>()
        };
        if self.reading.as_ref().map(texts).unwrap_or_default() != texts(&reading) {
            _ = io::stderr().write_all(texts(&reading).as_bytes());
        }
        self.diagram = reading.diagram.clone().or(self.diagram.take());
        (self.reading, self.failure) = (Some(reading), None);
        self.catch_up();
    }

    fn wanted(&self) -> Option<Arc<Edition>> {
        self.reading.as_ref()?.edition.clone()
    }

    fn routing(&self, edition: &Edition) -> Result<Routing> {
        self.options.trial.routing(&edition.program, self.options.live)
    }

    /// Starts to build what was last saved, unless that is built. A build that is under way ends first.
    fn catch_up(&mut self) {
        let Some(edition) = self.wanted().filter(|_| self.building.is_empty()) else { return };
        self.waiting.take_if(|waiting| waiting.program.edition.version != edition.version);
        let routing = match self.routing(&edition) {
            Ok(routing) => routing,
            Err(error) => return self.fail(&error),
        };
        let mut built = self
            .running
            .iter_mut()
            .chain(self.waiting.iter_mut().map(|waiting| &mut waiting.program));
        if let Some(program) = built.find(|program| program.edition.version == edition.version) {
            return program.conversation.reroute(routing);
        }
        let (trial, memory) = (&self.options.trial, Some(self.memory.path().to_owned()));
        let setup =
            Setup { is_inspected: true, is_audited: true, memory, ..trial.permissions.setup() };
        let launched =
            launch(trial.document.file.clone(), Arc::clone(&edition), setup, self.progress.clone());
        self.building.spawn(async move { (edition, launched.await) });
    }

    fn fail(&mut self, error: &anyhow::Error) {
        _ = writeln!(io::stderr(), "error: {error:#}");
        self.failure = Some(Problem::of_error(error));
    }

    pub(super) fn receive(&mut self, edition: Arc<Edition>, launched: Launched) {
        if self.wanted().is_some_and(|wanted| wanted.version != edition.version) {
            return self.catch_up();
        }
        match launched.and_then(|(process, link)| {
            let conversation = Conversation::new(link, self.routing(&edition)?);
            Ok(Running { edition, conversation, process })
        }) {
            Ok(program) => self.waiting = Some(Waiting { program, objection: None }),
            Err(error) => self.fail(&error),
        }
    }

    /// Gives a new program the conversation as soon as it can take it. That is never in the middle of a call, which it
    /// would make again, and never at the price of a step.
    pub(super) async fn hand_over(&mut self) {
        let is_calling =
            self.running.iter().any(|running| running.conversation.calls_made().next().is_some());
        let latest = self.history.entries.last().map_or(0, |entry| entry.summary.serial);
        let Some(waiting) = self.waiting.as_mut().filter(|_| !is_calling) else { return };
        match self.history.entries.len() {
            _ if waiting.objection.as_ref().is_some_and(|(step, _)| *step == latest) => {}
            _ if self.is_cut_off => {
                let reason =
                    "the agent's process ended during a call, which may have done its work";
                waiting.objection = Some((latest, reason.into()));
            }
            // A conversation that has not moved starts again, so that an edit of its beginning shows.
            0 | 1 => _ = self.start_in_waiting().await,
            steps => _ = self.restore_in_waiting(steps - 1).await,
        }
    }

    /// Says whether a program waited, and has started a new conversation. If it cannot, it is given up.
    pub(super) async fn start_in_waiting(&mut self) -> bool {
        let Some(Waiting { mut program, .. }) = self.waiting.take() else { return false };
        match program.conversation.start(&self.options.trial.data).await {
            Ok(step) => {
                self.install(program).await;
                self.keep(step, Cause::Start, false);
                return true;
            }
            Err(Setback::Refused(reason)) => self.fail(&anyhow!(reason)),
            Err(Setback::Broken(error)) => self.fail(&error),
        }
        false
    }

    /// Says whether a program waited, and has taken the conversation over at this step.
    pub(super) async fn restore_in_waiting(&mut self, position: usize) -> bool {
        let Some(mut waiting) = self.waiting.take() else { return false };
        let restored = match self.history.checkpoint(position) {
            Ok(checkpoint) => waiting.program.conversation.order(&Order::Restore(checkpoint)).await,
            Err(reason) => Err(reason.into()),
        };
        let step = match restored {
            Err(Setback::Refused(reason)) => {
                waiting.objection = Some((self.history.entries[position].summary.serial, reason));
                self.waiting = Some(waiting);
                return false;
            }
            Err(Setback::Broken(error)) => {
                self.fail(&error);
                return false;
            }
            Ok(step) => step,
        };
        self.install(waiting.program).await;
        self.history.entries.truncate(position + 1);
        self.history.entries.pop_if(|entry| matches!(entry.cause, Cause::Edit));
        self.keep(Step { lines: Vec::new(), ..step }, Cause::Edit, false);
        true
    }

    async fn install(&mut self, program: Running) {
        self.drafts.clear();
        (self.is_cut_off, self.failure) = (false, None);
        if let Some(old) = self.running.replace(program) {
            old.process.stop().await;
        }
    }
}
