//! A decision: a `generate` on entry into a state, whose answer is one of the events on offer.

use serde::Deserialize;
use serde_json::Value as Json;

use super::audit::Stop;
use super::generate::{Generation, Goal};
use super::{Arrival, View, Worker};
use crate::chart::envelope::{Envelope, Source};
use crate::chart::program::Decision;
use crate::chart::table::{EventId, StateId, Tables, TransitionId, TransitionNode};
use crate::protocol::{ModelError, Offer, Reply, json_in, quoted_name};
use crate::value::js::{Eval, Fault};

/// A model's valid answer to a decision, which the chart's guards have yet to judge.
pub(crate) struct Choice {
    generation: Box<Generation>,
    reply: Reply,
    /// The state that made the decision.
    state: StateId,
    event: EventId,
}

impl Choice {
    /// Whether one of the decision's own transitions is among those that the event enables.
    pub(crate) fn is_among(&self, tables: &Tables, enabled: &[TransitionId]) -> bool {
        // `*` is never offered, so it does not make up for a guard that has refused the event.
        enabled.iter().map(|&id| tables.transition(id)).any(|transition| {
            self.owns(tables, transition) && transition.events().any(|name| name != "*")
        })
    }

    /// Whether `transition` stands in the decision's state, above it or below it.
    fn owns(&self, tables: &Tables, transition: &TransitionNode) -> bool {
        tables.contains(transition.source, self.state)
            || tables.contains(self.state, transition.source)
    }
}

impl View<'_> {
    pub(super) fn offers(self, decision: &Decision) -> Vec<Offer> {
        let candidates = decision.candidates.iter();
        let active = candidates.filter(|candidate| self.scope.is_active(candidate.source));
        Offer::all(self.work.tables, active)
    }

    /// What all the decisions that are under way offer.
    pub(super) fn all_offers(self) -> Vec<Offer> {
        let calls = self.world.calls().of(self.work.address());
        let generations = calls.filter_map(|(_, purpose)| purpose.generation());
        let planned = self.work.planned.iter().map(Box::as_ref);
        let decisions = generations.chain(planned).filter_map(Generation::decision);
        decisions.flat_map(|decision| self.offers(decision)).collect()
    }

    /// The event in a reply, or the reason to send it back.
    fn read_event(self, decision: &Decision, text: &str) -> Result<Envelope, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Answer {
            event: String,
            data: Option<Json>,
        }

        let malformed = |error| {
            format!(
                r#"the reply is not one JSON object of the form {{"event": NAME, "data": {{...}}}}: {error}"#
            )
        };
        // Going through a map keeps serde from accepting an array for the struct.
        let object: serde_json::Map<String, Json> = match json_in(text).map_err(malformed)? {
            Json::Object(object) => object,
            other => serde_json::from_value(other).map_err(malformed)?,
        };
        let Answer { event, data } = serde_json::from_value(object.into()).map_err(malformed)?;
        let offers = self.offers(decision);
        let Some(offer) = offers.iter().find(|offer| offer.name == event) else {
            let names: Vec<_> = offers.iter().map(|offer| offer.name).collect();
            let event = quoted_name(&event);
            return Err(format!(
                "`{event}` is not an offered event; choose one of: {}",
                names.join(", ")
            ));
        };
        let (tables, data) = (self.work.tables, data.filter(|_| !offer.schemas.is_empty()));
        let data = data.map(|data| decoded(data, offer));
        let id = tables.resolve(offer.name);
        Envelope::validated(tables, id, offer.name, data, Source::Model, &offer.schemas)
            .map_err(|reason| format!("the data of `{event}` breaks its schema: {reason}"))
    }
}

/// The object in `data`, if a model has encoded it twice. Where a string is valid, it stays one.
fn decoded(data: Json, offer: &Offer) -> Json {
    let is_valid = || offer.schemas.iter().any(|schema| schema.accepts(&data));
    let inner = data.as_str().filter(|_| !is_valid()).and_then(|it| serde_json::from_str(it).ok());
    inner.map_or(data, Json::Object)
}

impl Worker<'_> {
    pub(super) fn plan_decision(&mut self, decision: &'static Decision) -> Eval<()> {
        let generation = self.plan(Goal::Decision(decision))?;
        self.work.planned.push_back(generation);
        Ok(())
    }

    /// Starts the decisions that this macrostep planned. False means that one raised an error instead.
    pub(super) fn start_decisions(&mut self) -> bool {
        while let Some(generation) = self.work.planned.pop_front() {
            if let Some(decision) = generation.decision()
                && self.view().offers(decision).is_empty()
            {
                let state = self.work.tables.state(decision.state);
                let fault = Fault::new(format!("`{}` has no event to offer the model", state.id));
                self.work.raise_fault(fault, state.line);
                return false;
            }
            if !self.start_generation(generation) {
                return false;
            }
        }
        true
    }

    pub(super) fn cancel_decisions(&mut self, state: StateId) {
        let is_its =
            |generation: &Generation| generation.decision().is_some_and(|own| own.state == state);
        if !self.work.planned.is_empty() {
            self.work.planned.retain(|generation| !is_its(generation));
        }
        self.cancel_calls(|purpose| purpose.generation().is_some_and(is_its));
    }

    /// Turns a model's reply into an event, or sends it back.
    pub(super) fn read_decision(
        &mut self,
        generation: Box<Generation>,
        result: Result<Reply, ModelError>,
    ) -> Arrival {
        let Some(decision) = generation.decision() else { return Arrival::Nothing };
        let reply = match result {
            Ok(reply) => reply,
            Err(error) => return Arrival::Internal(self.fail_generation(generation, error.into())),
        };
        match self.view().read_event(decision, &reply.text) {
            Ok(envelope) => {
                let choice =
                    Choice { generation, reply, state: decision.state, event: envelope.id };
                Arrival::Choice(envelope, choice)
            }
            Err(reason) => {
                self.repair(generation, reply, reason).map_or(Arrival::Nothing, Arrival::Internal)
            }
        }
    }

    /// Sends back a choice that the guards have refused, so that nothing comes of it. After the last
    /// attempt it gives the error event instead.
    pub(crate) fn refuse_choice(&mut self, choice: Choice) -> Option<Envelope> {
        let tables = self.work.tables;
        let refuses = |(_, transition): &(TransitionId, &TransitionNode)| {
            self.scope.is_active(transition.source)
                && transition.matches(choice.event)
                && choice.owns(tables, transition)
        };
        let refusers: Vec<_> =
            (0..).zip(tables.transitions()).filter(refuses).map(|(id, _)| id).collect();
        let reason = self.explain_refusal(choice.event, &refusers);
        self.repair(choice.generation, choice.reply, reason)
    }

    /// Why the guards of `refusers` have refused the current event, which is then forgotten.
    pub(super) fn explain_refusal(&mut self, event: EventId, refusers: &[TransitionId]) -> String {
        self.note_stop(Stop::Check);
        let tables = self.work.tables;
        let (mut reasons, mut guards) = (Vec::new(), Vec::new());
        for &id in refusers {
            match tables.reasons.iter().find(|(own, _)| *own == id) {
                // The guard's text is no stand-in for a reason that fails, which may be there to hide it.
                Some((_, reason)) => reasons.extend(self.render(reason).ok()),
                None => guards.extend(tables.transition(id).cond),
            }
        }
        // The queue was empty, so all that it holds now are the faults of those guards.
        self.work.internal.clear();
        self.scope.set_event(None);
        reasons.extend((!guards.is_empty()).then(|| format!("it needs: {}", guards.join(", or "))));
        let because = if reasons.len() == 1 && !guards.is_empty() { ", because" } else { ":" };
        format!("`{}` was refused{because} {}", tables.event(event).name, reasons.join(" Or: "))
    }
}
