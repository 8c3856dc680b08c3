//! Playing the people's side of a conversation.

use std::time::SystemTime;

use agentml_runtime::__private::has_prefix;
use agentml_runtime::__private::trial::{Callee, Moment, Order};

use super::adviser::Adviser;
use super::patience::within_patience;
use super::persona::{self, Move};
use super::record::{Halt, Record};
use crate::cases::{Action, Case, Persona, Scene, Step};
use crate::report::Voice;
use crate::trial::{Conversation, Question, Setback, Verdict, Wake, carrier, likeliest_role, span};
use crate::yaml::Node;

const DEFAULT_MAX_MODEL_CALLS: u32 = 100;
/// A chart that goes round by itself is given up after so many results and answers in a row.
const MAX_UNATTENDED_STEPS: usize = 25_000;

pub(super) struct Play<'a> {
    conversation: Conversation,
    scene: &'a Scene,
    record: &'a mut Record,
}

impl From<Setback> for Halt {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Refused(reason) => {
                Self::Errored(format!("the agent refused a step: {reason}"))
            }
            Setback::Broken(error) => error.into(),
        }
    }
}

impl<'a> Play<'a> {
    pub(super) fn new(
        conversation: Conversation,
        scene: &'a Scene,
        record: &'a mut Record,
    ) -> Self {
        Self { conversation, scene, record }
    }

    pub(super) async fn hold(
        mut self,
        case: &Case,
        now: SystemTime,
        actor: &mut Adviser<'_>,
    ) -> Result<(), Halt> {
        self.give(Order::Start { data: self.scene.starting_data(), now }).await?;
        for Step { place, action } in &case.steps {
            let unfit = |why| {
                Halt::Failed(format!("the step on line {} cannot be taken: {why}", place.line))
            };
            let order = self.order_for(action).map_err(unfit)?;
            self.note_line(&order);
            self.give(order).await?;
        }
        if let Some(persona) = &case.persona {
            self.improvise(persona, actor).await?;
        }
        self.record.active = self.moment().states.clone();
        Ok(())
    }

    fn moment(&self) -> &Moment {
        self.conversation.moment().expect("the conversation has started")
    }

    fn order_for(&mut self, action: &Action) -> Result<Order, String> {
        match action {
            _ if self.moment().ending.is_some() => Err("the conversation has ended".into()),
            Action::Say { text, role } => {
                self.saying(&self.role(role.as_ref().map(|role| &*role.text)), text)
            }
            Action::Send { event, .. } if !self.awaits(&event.text) => {
                Err(format!("no active state takes `{}`", event.text))
            }
            Action::Send { event, data } => {
                let data = data.as_ref().map(Node::to_json).unwrap_or_default();
                Ok(Order::Send { name: event.text.clone(), data })
            }
            Action::Judge { role, denial } => self
                .judging(&role.text, denial.as_deref())
                .ok_or_else(|| format!("no call waits for the approval of `{}`", role.text)),
            Action::Wait(time) => {
                self.record.write(Voice::Chart, format_args!("{} later", span(*time)));
                Ok(Order::Advance(*time))
            }
        }
    }

    /// A guard may still refuse it, which can be what a case is about.
    fn awaits(&self, name: &str) -> bool {
        self.moment().events.iter().any(|own| own.is_awaited && has_prefix(name, &own.name))
    }

    fn role(&self, named: Option<&str>) -> String {
        named.or_else(|| likeliest_role(self.moment())).unwrap_or("person").to_owned()
    }

    fn line_reader(&self) -> Option<&Question> {
        self.conversation.questions().find(|question| question.wants_line)
    }

    fn saying(&self, role: &str, text: &str) -> Result<Order, String> {
        match (carrier(self.moment(), role, text), self.line_reader()) {
            (Ok(order), _) => Ok(order),
            (Err(_), Some(reader)) => Ok(Order::Answer(reader.ticket, Ok(text.into()))),
            (Err(awaited), None) if awaited.is_empty() => {
                Err(format!("the agent waits for nothing from `{role}`"))
            }
            (Err(awaited), None) => {
                Err(format!("text does not say which of `{}` to send", awaited.join("`, `")))
            }
        }
    }

    /// Answers the oldest call that waits for `role`, if any does.
    fn judging(&self, role: &str, denial: Option<&str>) -> Option<Order> {
        let mut approvals = self.moment().approvals.iter();
        let approval = approvals.find(|approval| approval.by.iter().any(|by| by == role))?;
        Some(Verdict::new(role, denial).on(approval))
    }

    async fn improvise(&mut self, persona: &Persona, actor: &mut Adviser<'_>) -> Result<(), Halt> {
        let role = self.role(persona.role.as_ref().map(|role| &*role.text));
        for turn in 0..persona.turns {
            let (can_say, can_judge) =
                (self.saying(&role, "").is_ok(), self.judging(&role, None).is_some());
            if self.moment().ending.is_some() || !(can_say || can_judge) {
                let unheard =
                    format!("the persona has no turn: the agent waits for no text from `{role}`");
                return if turn == 0 { Err(Halt::Failed(unheard)) } else { Ok(()) };
            }
            let has_chat = self.conversation.catalog().people.values().any(|own| *own == role);
            let view = persona::View {
                role: &role,
                lines: &self.record.lines,
                has_chat,
                can_say,
                can_judge,
            };
            let order = match persona::next_move(&persona.description.text, &view, actor).await? {
                Move::Say(text) => self.saying(&role, &text).ok(),
                Move::Judge { denial } => self.judging(&role, denial.as_deref()),
                Move::Leave => return Ok(()),
            };
            let order =
                order.ok_or_else(|| Halt::Errored("the persona's move cannot be made".into()))?;
            self.record.has_private_persona |= self.may_be_private(&order);
            self.note_line(&order);
            self.give(order).await?;
        }
        self.record
            .write(Voice::Chart, format_args!("the persona has had its {} turns", persona.turns));
        Ok(())
    }

    /// The chart has no news of a line of standard input.
    fn note_line(&mut self, order: &Order) {
        if let Order::Answer(_, Ok(line)) = order {
            let shown = line.as_str().filter(|_| !self.may_be_private(order));
            self.record.write(Voice::Person("stdin".into()), shown.unwrap_or("<private>"));
        }
    }

    fn may_be_private(&self, order: &Order) -> bool {
        let catalog = self.conversation.catalog();
        match order {
            Order::Send { name, .. } => {
                catalog.events.get(name).is_some_and(|event| event.is_private)
            }
            // Nothing says where a line of standard input goes.
            _ => catalog.variables.values().any(|is_private| *is_private),
        }
    }

    /// Gives an order, and goes on until the agent waits for a person.
    async fn give(&mut self, mut order: Order) -> Result<(), Halt> {
        for _ in 0..MAX_UNATTENDED_STEPS {
            let step = self.conversation.order(&order).await?;
            self.record.absorb(step, self.conversation.catalog())?;
            match self.next_order().await? {
                Some(next) => order = next,
                None => return Ok(()),
            }
        }
        Err(Halt::Failed(format!("the agent did not come to rest in {MAX_UNATTENDED_STEPS} steps")))
    }

    /// What happens next without a word from the case's steps or its persona.
    async fn next_order(&mut self) -> Result<Option<Order>, Halt> {
        if self.moment().ending.is_some() {
            return Ok(None);
        }
        if let Some(question) = self.conversation.questions().find(|question| !question.wants_line)
        {
            return Err(unanswered(question));
        }
        let most = self.scene.max_model_calls.unwrap_or(DEFAULT_MAX_MODEL_CALLS);
        if self.record.model_calls.len() >= most as usize
            && self.conversation.calls_made().any(|call| call.callee == Callee::Model)
        {
            return Err(Halt::Failed(format!(
                "the agent wants more than {most} model calls (`max_model_calls`)"
            )));
        }
        while self.conversation.is_busy() {
            if let Wake::Due(order) = within_patience(self.conversation.wake()).await? {
                return Ok(Some(order));
            }
        }
        let moment = self.moment();
        let pause = moment.next_timer.filter(|time| moment.is_pausing || time.is_zero());
        let mut standing = self.scene.approvals.iter();
        Ok(pause.map(Order::Advance).or_else(|| {
            standing.find_map(|(role, allows)| self.judging(&role.text, (!allows).then_some("")))
        }))
    }
}

/// A call that the case did not foresee counts against the agent, or a wrong argument would never be a failure.
fn unanswered(question: &Question) -> Halt {
    let advice = if question.is_held_back { ", and which only a live run makes" } else { "" };
    match &question.fault {
        Some(fault) => Halt::Errored(fault.clone()),
        None => Halt::Failed(format!(
            "the agent made a call of `{}` for which no result is prepared{advice}",
            question.name
        )),
    }
}
