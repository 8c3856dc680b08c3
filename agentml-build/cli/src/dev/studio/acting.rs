//! Doing what the page asks.

use agentml_eval::trial::{Setback, Verdict, carrier, payload_of_text, read_json, read_span};
use agentml_runtime::__private::trial::{Moment, Order};
use serde_json::Value as Json;

use super::{NOT_RUNNING, Studio};
use crate::dev::action::Action;
use crate::dev::case;
use crate::dev::history::Cause;
use crate::dev::recording::{self, Subject};

impl Studio {
    pub(super) async fn act(&mut self, action: Action) -> Result<Json, Setback> {
        if !matches!(
            action,
            Action::Inspect { .. } | Action::Record { .. } | Action::SaveCase { .. }
        ) {
            self.unattended = 0;
        }
        let (order, cause) = match action {
            Action::GoOn => return Ok(Json::Null),
            Action::Inspect { step } => return Ok(self.history.inspect(step)?),
            Action::Record { name, with_private } => {
                return Ok(recording::save(&self.history, &self.subject()?, &name, with_private)?);
            }
            Action::SaveCase { name, with_private } => {
                let saved = case::save(&self.history, &self.subject()?, &name, with_private);
                return Ok(saved.map_err(|error| format!("{error:#}"))?);
            }
            Action::Restart => return self.restart().await.map(|()| Json::Null),
            Action::GoBack { step } => {
                return self.go_back(self.history.position(step)?).await.map(|()| Json::Null);
            }
            Action::Send { event, text } => {
                let moment = self.moment()?;
                let event = moment.events.iter().find(|own| own.name == event);
                let event = event.ok_or_else(|| "a person cannot send that event".to_owned())?;
                let (name, schema) = (event.name.clone(), event.schema.as_ref());
                let data =
                    payload_of_text(schema, &text).map_or_else(|| read_json(&text, schema), Ok)?;
                let is_speech = matches!(carrier(moment, &event.role, &text), Ok(Order::Send { name: own, .. }) if own == name);
                let cause = Cause::Sent {
                    said: (is_speech && !text.trim().is_empty())
                        .then(|| (event.role.clone(), text)),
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
                let outcome = if fails { Err(text.clone()) } else { Ok(question.read(&text)?) };
                let cause = if question.wants_line {
                    Cause::Typed(text)
                } else {
                    let mut args = question.args.as_object().cloned().unwrap_or_default();
                    args.retain(|name, _| !question.hidden.contains(name));
                    Cause::Answered {
                        name: question.name.clone(),
                        args: args.into(),
                        outcome: outcome.clone(),
                    }
                };
                (Order::Answer(ticket, outcome), cause)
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

    fn moment(&self) -> Result<&Moment, String> {
        let running = self.running.as_ref().ok_or(NOT_RUNNING)?;
        running.conversation.moment().ok_or_else(|| "no conversation has started".to_owned())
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

    /// What a saved test or case has to know besides the steps.
    fn subject(&self) -> Result<Subject<'_>, String> {
        let (edition, moment) =
            (&self.running.as_ref().ok_or(NOT_RUNNING)?.edition, self.moment()?);
        if moment.awaits_result() {
            return Err("a call has no result yet, so a replay could not finish".into());
        }
        let (trial, private) =
            (&self.options.trial, moment.data.iter().filter(|own| own.is_private));
        Ok(Subject {
            document: &trial.document.file,
            data: &trial.data,
            tools: trial.tools.as_deref(),
            has_private_data: private.clone().any(|own| trial.data.contains_key(&own.name)),
            has_private_variables: private.count() > 0,
            has_host: edition.program.has_host,
            version: edition.version,
        })
    }
}
