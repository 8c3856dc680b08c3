//! Putting an edited document in the place of the running one.

use std::io::{self, Write};
use std::sync::Arc;

use agentml_runtime::__private::trial::{Order, Setup};
use anyhow::{Result, anyhow};

use super::{Running, Studio};
use crate::dev::board::Problem;
use crate::dev::edits::{Edition, Reading, launch};
use crate::dev::history::Cause;
use crate::trial::{Conversation, Process, Routing, Setback, Step};

impl Studio {
    pub(super) fn read_again(&mut self) {
        self.readings += 1;
        let last = self.wanted().or_else(|| Some(Arc::clone(&self.running.as_ref()?.edition)));
        let reading = Reading::new(&self.options, last.as_deref(), self.readings);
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
        Routing::new(&edition.program, self.options.trial.tools.as_deref(), self.options.live)
    }

    /// Starts to build what was last saved, unless that is running. A build that is under way ends first.
    fn catch_up(&mut self) {
        let Some(edition) = self.wanted().filter(|_| self.building.is_empty()) else { return };
        match (self.routing(&edition), &mut self.running) {
            (Err(error), _) => self.fail(&error),
            (Ok(routing), Some(running)) if running.edition.version == edition.version => {
                running.conversation.reroute(routing);
            }
            (Ok(_), _) => {
                let trial = &self.options.trial;
                let memory = Some(self.memory.path().to_owned());
                let setup =
                    Setup { is_inspected: true, memory, mcp_variables: trial.mcp_env.clone() };
                let launched = launch(
                    trial.document.file.clone(),
                    Arc::clone(&edition),
                    setup,
                    self.progress.clone(),
                );
                self.building.spawn(async move { (edition, launched.await) });
            }
        }
    }

    fn fail(&mut self, error: &anyhow::Error) {
        _ = writeln!(io::stderr(), "error: {error:#}");
        self.failure = Some(Problem::of_error(error));
    }

    pub(super) async fn take_over(&mut self, edition: Arc<Edition>, launched: Result<Process>) {
        if self.wanted().is_some_and(|wanted| wanted.version != edition.version) {
            return self.catch_up();
        }
        let conversation = launched.and_then(|process| {
            Ok(Conversation::new(process, self.routing(&edition)?, &edition.outline))
        });
        let conversation = match conversation {
            Ok(conversation) => conversation,
            Err(error) => return self.fail(&error),
        };
        if let Some(old) = self.running.replace(Running { edition, conversation }) {
            old.conversation.stop().await;
        }
        self.drafts.clear();
        if let Err(setback) = self.carry_on().await {
            self.running = None;
            self.fail(&match setback {
                Setback::Refused(reason) => anyhow!(reason),
                Setback::Broken(error) => error,
            });
        }
    }

    /// Gives the new program the conversation, from the latest step at which the edit would not strand it.
    async fn carry_on(&mut self) -> Result<(), Setback> {
        let mut objection = None;
        // A conversation that has not moved starts again, so that an edit of its beginning shows.
        for position in (1..self.history.entries.len()).rev() {
            let restored = match self.history.checkpoint(position) {
                Ok(checkpoint) => {
                    self.running()?.conversation.order(&Order::Restore(checkpoint)).await
                }
                Err(reason) => Err(reason.into()),
            };
            match restored {
                Ok(step) => {
                    self.history.entries.truncate(position + 1);
                    self.history.entries.pop_if(|entry| matches!(entry.cause, Cause::Edit));
                    let note = match objection {
                        Some(reason) => {
                            format!("The edit took the conversation back to here: {reason}")
                        }
                        None => "The edit is live.".to_owned(),
                    };
                    self.keep(Step { lines: Vec::new(), ..step }, Cause::Edit, false, Some(note));
                    return Ok(());
                }
                Err(Setback::Refused(reason)) => _ = objection.get_or_insert(reason),
                Err(broken) => return Err(broken),
            }
        }
        self.restart(
            objection.map(|reason| format!("The edit started the conversation again: {reason}")),
        )
        .await
    }
}
