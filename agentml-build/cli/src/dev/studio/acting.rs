//! Doing what the page asks.

use agentml_runtime::__private::trial::{Moment, Order};
use serde_json::Value as Json;

use super::Studio;
use crate::dev::action::Action;
use crate::dev::history::Cause;
use crate::dev::recording::{self, Subject};
use crate::trial::{Setback, Verdict, payload_of_text, read_json, read_span};

impl Studio {
    pub(super) async fn act(&mut self, action: Action) -> Result<Json, Setback> {
        if !matches!(action, Action::Inspect { .. } | Action::Record { .. }) {
            self.unattended = 0;
        }
        let (order, cause) = match action {
            Action::GoOn => return Ok(Json::Null),
            Action::Inspect { step } => return Ok(self.history.inspect(step)?),
            Action::Record { name, with_private } => return Ok(self.record(&name, with_private)?),
            Action::Restart => return self.restart().await.map(|()| Json::Null),
            Action::GoBack { step } => {
                return self.go_back(self.history.position(step)?).await.map(|()| Json::Null);
            }
            Action::Send { event, text } => {
                let event = self.moment()?.events.iter().find(|own| own.name == event);
                let event = event.ok_or_else(|| "a person cannot send that event".to_owned())?;
                let (name, schema) = (event.name.clone(), event.schema.as_ref());
                let data =
                    payload_of_text(schema, &text).map_or_else(|| read_json(&text, schema), Ok)?;
                let cause = Cause::Sent {
                    name: name.clone(),
                    data: data.clone(),
                    is_private: event.is_private,
                };
                (Order::Send { name, data }, cause)
            }
            Action::Judge { call, role, denial } => {
                let mut approvals = self.moment()?.approvals.iter().enumerate();
                let found = approvals
                    .find(|(_, approval)| approval.call == call && approval.by.contains(&role));
                let (position, approval) =
                    found.ok_or_else(|| "that call no longer waits".to_owned())?;
                let verdict = Verdict::new(&role, denial.as_deref());
                (verdict.on(approval), Cause::Judged { position, verdict })
            }
            Action::Answer { ticket, text, fails } => {
                let question = self
                    .running()?
                    .conversation
                    .questions()
                    .find(|question| question.ticket == ticket);
                let question = question.ok_or_else(|| "that call no longer waits".to_owned())?;
                let outcome = if fails { Err(text) } else { Ok(question.read(&text)?) };
                (
                    Order::Answer(ticket, outcome),
                    if question.wants_line {
                        Cause::Typed
                    } else {
                        Cause::Returned(question.name.clone())
                    },
                )
            }
            Action::Wait { time } => {
                let time = match time {
                    Some(text) => read_span(&text)?,
                    None => {
                        self.moment()?.next_timer.ok_or_else(|| "no timer is set".to_owned())?
                    }
                };
                (Order::Advance(time), Cause::Waited(time))
            }
        };
        if self.moment()?.ending.is_some() {
            return Err("the conversation has ended: go back, or start again".to_owned().into());
        }
        self.step(&order, cause).await.map(|()| Json::Null)
    }

    fn moment(&mut self) -> Result<&Moment, String> {
        self.running()?
            .conversation
            .moment()
            .ok_or_else(|| "no conversation has started".to_owned())
    }

    async fn restart(&mut self) -> Result<(), Setback> {
        if self.start_in_waiting().await {
            return Ok(());
        }
        let data = self.options.trial.data.clone();
        let step = self.running()?.conversation.start(&data).await?;
        self.keep(step, Cause::Start, false);
        Ok(())
    }

    /// The calls that were under way at that step are made again.
    async fn go_back(&mut self, position: usize) -> Result<(), Setback> {
        if self.restore_in_waiting(position).await {
            return Ok(());
        }
        let checkpoint = self.history.checkpoint(position)?;
        self.running()?.conversation.order(&Order::Restore(checkpoint)).await?;
        self.history.entries.truncate(position + 1);
        Ok(())
    }

    fn record(&mut self, name: &str, with_private: bool) -> Result<Json, String> {
        let running = self.running()?;
        let (has_host, version) = (running.edition.program.has_host, running.edition.version);
        if self.moment()?.awaits_result() {
            return Err("a call has no result yet, so a replay could not finish".into());
        }
        let private: Vec<_> = self
            .moment()?
            .data
            .iter()
            .filter(|own| own.is_private)
            .map(|own| own.name.clone())
            .collect();
        let trial = &self.options.trial;
        let has_private_data = private.iter().any(|name| trial.data.contains_key(name));
        let subject = Subject {
            document: &trial.document.file,
            data: &trial.data,
            has_private_data,
            has_host,
            version,
        };
        recording::save(&self.history, &subject, name, with_private)
    }
}
