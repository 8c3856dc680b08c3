//! The workflow: it takes one input at a time, and keeps the calls and the timer that the chart asks for.
//!
//! Histories replay through this code, so a change to the order of its commands needs a patch marker.
//! This file has its handlers, which only queue and answer.

mod calls;
mod run;

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use agentml_runtime::__private::driver::{Input, write_error};
use agentml_runtime::durable::Entry;
use agentml_runtime::{Disposition, Error};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use self::run::Run;
use crate::protocol::{Answer, Beginning, CLOSING, Carried, Report, Update, View};

type HandlerError = Box<dyn std::error::Error + Send + Sync>;

#[workflow]
pub struct Conversation {
    /// It runs only on updates that are not in the history yet, so it may differ between workers.
    validate_input: fn(&Input) -> Result<(), Error>,
    carried: Carried,
    /// Each update with its ticket and its time. Handlers only queue, since one can run before `run` does.
    inbox: VecDeque<(u64, SystemTime, Update)>,
    tickets: u64,
    answers: BTreeMap<u64, Answer>,
    reports: VecDeque<Report>,
    /// The time in the last `prune` signal.
    pruned: Option<SystemTime>,
    /// Why the chart has not taken a timer or a result. Nothing else can come before that.
    refusal: Option<String>,
    is_waiting: bool,
    is_closing: bool,
}

impl Conversation {
    pub(crate) fn new(validate_input: fn(&Input) -> Result<(), Error>) -> Self {
        Self {
            validate_input,
            carried: Carried::default(),
            inbox: VecDeque::new(),
            tickets: 0,
            answers: BTreeMap::new(),
            reports: VecDeque::new(),
            pruned: None,
            refusal: None,
            is_waiting: false,
            is_closing: false,
        }
    }
}

#[workflow_methods(factory_only)]
impl Conversation {
    /// Gives the last checkpoint.
    #[run(name = "agentml.conversation")]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        beginning: Beginning,
    ) -> WorkflowResult<String> {
        context.state_mut(|this| {
            this.carried = beginning.carried;
            this.pruned.inspect(|before| this.carried.trim(*before));
        });
        let is_over = Run::new(context).serve(beginning.input).await?;
        let carried = context.state(|this| this.carried.clone());
        if is_over {
            return Ok(carried.checkpoint);
        }
        match context.continue_as_new(
            Beginning { input: Input::Tick, carried },
            ContinueAsNewOptions::default(),
        )? {}
    }

    #[update_validator(send)]
    fn validate_send(
        &self,
        _context: &WorkflowContextView,
        message: &Update,
    ) -> Result<(), HandlerError> {
        if self.is_closing {
            Err(CLOSING.into())
        } else {
            Ok(message.validate(self.validate_input).map_err(|error| write_error(&error))?)
        }
    }

    #[update]
    pub async fn send(
        context: &mut WorkflowContext<Self>,
        message: Update,
    ) -> Result<Answer, HandlerError> {
        let time = calls::now(context);
        let ticket = context.state_mut(|this| {
            this.tickets += 1;
            this.inbox.push_back((this.tickets, time, message));
            this.tickets
        });
        context.wait_condition(|this| this.answers.contains_key(&ticket)).await?;
        context.state_mut(|this| this.answers.remove(&ticket)).ok_or("the answer is gone".into())
    }

    #[signal]
    pub fn report(&mut self, _context: &mut SyncWorkflowContext<Self>, report: Report) {
        self.reports.push_back(report);
    }

    #[signal]
    pub fn prune(&mut self, _context: &mut SyncWorkflowContext<Self>, before: SystemTime) {
        self.pruned = Some(before);
        self.carried.trim(before);
    }

    #[query]
    pub fn view(&self, _context: &WorkflowContextView) -> View {
        let is_settled = self.is_waiting && self.inbox.is_empty();
        View {
            checkpoint: self.carried.checkpoint.clone(),
            is_settled,
            refusal: self.refusal.clone(),
            entries: self.carried.recent.count,
        }
    }

    #[query]
    pub fn history(&self, _context: &WorkflowContextView, after: u64) -> Vec<Entry> {
        self.carried.recent.entries.iter().filter(|entry| entry.number > after).cloned().collect()
    }

    #[query]
    pub fn receipt(
        &self,
        _context: &WorkflowContextView,
        message_id: String,
    ) -> Option<Disposition> {
        self.carried.receipt(&message_id)
    }
}
