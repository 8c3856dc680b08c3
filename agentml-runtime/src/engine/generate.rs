//! `generate`: asking a model, and asking again until its answer is one that the chart can use.

use serde::Deserialize;
use serde_json::Value as Json;

use super::prompt::Prompt;
use super::raise::{BUDGET, VALIDATION};
use super::select::Selection;
use super::{Engine, Queued, World};
use crate::chart::envelope::{Envelope, Source};
use crate::chart::program::{Candidate, Content, Decision, Generate};
use crate::chart::set::Set;
use crate::chart::table::{EventInfo, StateId};
use crate::chart::{Chart, Transition};
use crate::error::Error;
use crate::protocol::{
    EffectId, EffectKind, Expects, ModelError, Offer, Outcome, Repair, Reply, Request, ValueSchema,
    json_in, value_in,
};
use crate::value::js::{Eval, Value};

/// What upstream's documentation calls a failed `generate`.
const ACTION_ERROR: &str = "action.error";

pub(super) struct ModelCall<C: Chart> {
    pub(super) purpose: Purpose<C>,
    pub(super) model: Option<String>,
    pub(super) prompt: Prompt,
    /// The last request, which a repair extends. There is none until the prompt is whole.
    pub(super) request: Option<Request>,
    /// There is none until the macrostep that planned a decision ends.
    pub(super) effect: Option<EffectId>,
}

pub(super) enum Purpose<C: Chart> {
    Decision(&'static Decision<C>),
    Content(&'static Content<C>, u32),
}

impl<C: Chart> ModelCall<C> {
    pub(super) fn generate(&self) -> &'static Generate<C> {
        match self.purpose {
            Purpose::Decision(decision) => &decision.generate,
            Purpose::Content(content, _) => &content.generate,
        }
    }

    pub(super) fn decision(&self) -> Option<&'static Decision<C>> {
        match self.purpose {
            Purpose::Decision(decision) => Some(decision),
            Purpose::Content(..) => None,
        }
    }
}

impl<C: Chart> Engine<C> {
    pub(super) fn plan_decision(&mut self, decision: &'static Decision<C>) -> Eval<()> {
        let call = self.plan(Purpose::Decision(decision), &decision.generate)?;
        self.calls.push(call);
        Ok(())
    }

    /// False means that the budget is spent, and that an error has been raised instead.
    pub(super) fn request_content(
        &mut self,
        content: &'static Content<C>,
        line: u32,
        world: &mut World,
    ) -> Eval<bool> {
        let call = self.plan(Purpose::Content(content, line), &content.generate)?;
        Ok(self.issue_or_raise(call, world))
    }

    fn issue_or_raise(&mut self, call: ModelCall<C>, world: &mut World) -> bool {
        let failure = self.issue_within_budget(call, world);
        failure.map(|failure| self.internal.push_back(failure)).is_none()
    }

    fn issue_within_budget(
        &mut self,
        call: ModelCall<C>,
        world: &mut World,
    ) -> Option<Envelope<C>> {
        let charged = world.ledger().account.charge_call();
        charged
            .map(|()| self.issue(call, world))
            .err()
            .map(|spent| self.model_failure(BUDGET, &spent))
    }

    fn plan(&mut self, purpose: Purpose<C>, generate: &Generate<C>) -> Eval<ModelCall<C>> {
        let computed =
            generate.model_expr.map(|expr| expr(&mut self.data, &self.context)).transpose()?;
        let model = match computed {
            Some(Value::String(name)) if !name.trim().is_empty() => Some(name.trim().to_owned()),
            _ => generate.model.map(str::to_owned),
        };
        let mut prompt = Prompt::default();
        self.render(generate.prompt, &Value::Undefined, &mut prompt)?;
        Ok(ModelCall { purpose, model, prompt, request: None, effect: None })
    }

    /// Starts the decisions that this macrostep planned. False means that one raised an error instead.
    pub(super) fn start_decisions(&mut self, world: &mut World) -> bool {
        while let Some(position) = self.calls.iter().position(|call| call.effect.is_none()) {
            let call = self.calls.remove(position);
            if let Some(decision) =
                call.decision().filter(|decision| self.offers(decision).is_empty())
            {
                let state = C::TABLES.state(decision.state);
                self.raise_fault(
                    &crate::value::js::Fault::new(format!(
                        "`{}` has no event to offer the model",
                        state.id
                    )),
                    state.line,
                );
                return false;
            }
            if !self.issue_or_raise(call, world) {
                return false;
            }
        }
        true
    }

    /// Asks for the next thing that `call` needs: a fetch, else the model's answer.
    fn issue(&mut self, mut call: ModelCall<C>, world: &mut World) {
        let kind = match call.prompt.next_url() {
            Some(url) => EffectKind::Fetch(url),
            None => {
                let request = call.request.take().unwrap_or_else(|| self.first_request(&mut call));
                EffectKind::Model(Box::new(call.request.insert(request).clone()))
            }
        };
        call.effect = Some(world.emit(kind));
        self.calls.push(call);
    }

    fn first_request(&self, call: &mut ModelCall<C>) -> Request {
        let offered = call.decision().map(|decision| self.offers(decision)).unwrap_or_default();
        self.request(call, self.snapshot_offering(&offered).to_string())
    }

    pub(super) fn request(&self, call: &mut ModelCall<C>, snapshot: String) -> Request {
        let generate = call.generate();
        let expects = match call.purpose {
            Purpose::Decision(decision) => Expects::Event(self.offers(decision)),
            Purpose::Content(Content { schema: Some((schema, notation)), .. }, _) => {
                Expects::Value(ValueSchema { schema, notation: Some(notation) })
            }
            Purpose::Content(..) => Expects::Text,
        };
        Request {
            prefix: C::TABLES.prefix,
            snapshot,
            prompt: std::mem::take(&mut call.prompt.text),
            expects,
            repairs: Vec::new(),
            provider: generate.provider,
            model: call.model.take(),
            max_output_tokens: generate.max_output_tokens,
            temperature: generate.temperature,
            reasoning: generate.reasoning,
            chart_events: chart_events::<C>,
        }
    }

    fn offers(&self, decision: &Decision<C>) -> Vec<Offer> {
        offers::<C>(decision.candidates.iter().filter(|it| self.context.active.contains(it.source)))
    }

    /// What all the decisions that are under way offer.
    pub(crate) fn all_offers(&self) -> Vec<Offer> {
        self.calls
            .iter()
            .filter_map(ModelCall::decision)
            .flat_map(|decision| self.offers(decision))
            .collect()
    }

    pub(super) fn cancel_decision(&mut self, state: StateId, world: &mut World) {
        let cancelled =
            self.calls.extract_if(.., |call| call.decision().is_some_and(|it| it.state == state));
        cancelled.filter_map(|call| call.effect).for_each(|effect| world.cancel(effect));
    }

    pub(super) fn cancel_model_calls(&mut self, world: &mut World) {
        self.calls.drain(..).filter_map(|call| call.effect).for_each(|effect| world.cancel(effect));
    }

    pub(super) fn awaits_model_effect(&self, id: EffectId) -> bool {
        self.calls.iter().any(|call| call.effect == Some(id))
    }

    pub(super) fn complete_model_effect(
        &mut self,
        id: EffectId,
        outcome: Outcome,
        world: &mut World,
    ) -> Result<(), Error> {
        let Some(position) = self.calls.iter().position(|call| call.effect == Some(id)) else {
            return Ok(());
        };
        let call = &self.calls[position];
        match (outcome, call.prompt.next_url(), &call.purpose) {
            (Outcome::Fetch(Ok(text)), Some(_), _) => {
                let mut call = self.calls.remove(position);
                call.prompt.fill_next_gap(&text);
                self.issue(call, world);
                Ok(())
            }
            (Outcome::Fetch(Err(error)), Some(url), _) => {
                let error = ModelError::transport(format!("could not fetch {url}: {error}"));
                self.answer(position, id, Err(error), world)
            }
            (Outcome::Model(result), None, _) => self.answer(position, id, result, world),
            _ => Err(Error::WrongOutcome),
        }
    }

    /// A decision is an external event and waits its turn. Content wakes the block that asked.
    fn answer(
        &mut self,
        position: usize,
        id: EffectId,
        result: Result<Reply, ModelError>,
        world: &mut World,
    ) -> Result<(), Error> {
        let Purpose::Content(content, line) = self.calls[position].purpose else {
            self.external.push_back(Queued::Outcome(id, Box::new(Outcome::Model(result))));
            return Ok(());
        };
        let call = self.calls.remove(position);
        let failure = match result {
            Err(error) => Some(self.model_failure(error.event_name(), &error.to_string())),
            Ok(reply) => match content.schema.map_or_else(
                || Ok(reply.text.as_str().into()),
                |(schema, _)| value_in(&reply.text, schema).map(|json| Value::from(&json)),
            ) {
                Ok(value) => {
                    (content.store)(&mut self.data, &self.context, value).err().map(|fault| {
                        Self::located_error(super::raise::EXECUTION, fault.message(), line)
                    })
                }
                Err(reason) => match self.repair(call, reply, reason, world) {
                    None => return Ok(()),
                    failure => failure,
                },
            },
        };
        self.cursor.iter_mut().for_each(|cursor| cursor.failed = failure.is_some());
        self.internal.extend(failure);
        self.resume(world);
        self.finish_macrostep(world)
    }

    /// Turns a model's reply into the current event, or sends it back.
    pub(super) fn decide(
        &mut self,
        id: EffectId,
        result: Result<Reply, ModelError>,
        world: &mut World,
    ) {
        let Some(position) = self.calls.iter().position(|call| call.effect == Some(id)) else {
            return;
        };
        let call = self.calls.remove(position);
        let Some(decision) = call.decision() else { return };
        let failure = match result {
            Err(error) => Some(self.model_failure(error.event_name(), &error.to_string())),
            Ok(reply) => match self
                .read_event(decision, &reply.text)
                .and_then(|envelope| self.try_event(decision, envelope))
            {
                Ok(selection) => {
                    self.finalize_and_forward(world);
                    self.open_step(&selection);
                    self.microstep(&selection, world);
                    None
                }
                Err(reason) => self.repair(call, reply, reason, world),
            },
        };
        if let Some(failure) = failure {
            self.context.bind(failure);
            self.take_bound_event(world);
        }
    }

    fn read_event(&self, decision: &Decision<C>, text: &str) -> Result<Envelope<C>, String> {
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
        let object: serde_json::Map<String, Json> =
            json_in(text).and_then(serde_json::from_value).map_err(malformed)?;
        let Answer { event, data } = serde_json::from_value(object.into()).map_err(malformed)?;
        let offers = self.offers(decision);
        let Some(offer) = offers.iter().find(|offer| offer.name == event) else {
            let names: Vec<_> = offers.iter().map(|offer| offer.name).collect();
            let event: String = event.chars().take(80).collect();
            return Err(format!(
                "`{event}` is not an offered event; choose one of: {}",
                names.join(", ")
            ));
        };
        let data = data.filter(|_| !offer.schemas.is_empty());
        Envelope::validated(
            C::TABLES.resolve(offer.name),
            offer.name,
            data,
            Source::Model,
            &offer.schemas,
        )
        .map_err(|reason| format!("the data of `{event}` breaks its schema: {reason}"))
    }

    /// The transitions for a model's event. If none of the decision's own is enabled, nothing changes.
    fn try_event(
        &mut self,
        decision: &Decision<C>,
        envelope: Envelope<C>,
    ) -> Result<Selection<C>, String> {
        let id = envelope.id;
        self.context.bind(envelope);
        let selection = self.select(Some(id));
        let related = |source| {
            C::TABLES.contains(source, decision.state) || C::TABLES.contains(decision.state, source)
        };
        // `*` is never offered, so it does not make up for a guard that has refused the event.
        let is_chosen =
            |it: &Transition<C>| related(it.source) && it.events().any(|name| name != "*");
        if selection.iter().any(is_chosen) {
            return Ok(selection);
        }
        // The queue was empty, so all that it holds now are the faults of those guards.
        self.internal.clear();
        self.context.unbind();
        let refusers = self.active_transitions().filter(|it| it.matches(id) && related(it.source));
        let guards: Vec<_> = refusers.filter_map(|transition| transition.cond()).collect();
        Err(format!(
            "`{}` was refused, because it needs: {}",
            C::TABLES.event(id).name,
            guards.join(", or ")
        ))
    }

    /// Sends a reply back with the reason. After the last attempt it gives the error event instead.
    fn repair(
        &mut self,
        mut call: ModelCall<C>,
        reply: Reply,
        reason: String,
        world: &mut World,
    ) -> Option<Envelope<C>> {
        let repair = Repair::new(reply, reason);
        let attempts = call.generate().attempts;
        match call.request.as_mut().filter(|request| request.repairs.len() + 1 < attempts as usize)
        {
            Some(request) => {
                request.repairs.push(repair);
                self.issue_within_budget(call, world)
            }
            None => {
                let attempt = format!("on attempt {attempts} of {attempts}");
                let message =
                    format!("the model's reply could not be used, {attempt}: {}", repair.reason);
                Some(self.model_failure(VALIDATION, &message))
            }
        }
    }

    fn model_failure(&self, name: &str, message: &str) -> Envelope<C> {
        let envelope = Self::error(name, message);
        if !self.awaits(ACTION_ERROR) || self.active_transitions().any(|it| it.matches(envelope.id))
        {
            return envelope;
        }
        let data = Value::object([("error", message.into()), ("message", message.into())]);
        Envelope::internal(
            C::TABLES.resolve(ACTION_ERROR),
            ACTION_ERROR,
            Some(data),
            Source::Platform,
        )
        .unwrap_or(envelope)
    }
}

/// One offer for each event, with all of its candidates' schemas.
fn offers<'a, C: Chart>(candidates: impl Iterator<Item = &'a Candidate>) -> Vec<Offer> {
    let mut offers: Vec<Offer> = Vec::new();
    for candidate in candidates {
        let EventInfo { name, dynamic, .. } = *C::TABLES.event(candidate.event);
        let offer = match offers.iter().position(|offer| offer.name == name) {
            Some(position) => &mut offers[position],
            None => offers.push_mut(Offer { name, schemas: Vec::new(), is_read: dynamic }),
        };
        for &schema in candidate.schemas {
            if !offer.schemas.iter().any(|known| std::ptr::eq(*known, schema)) {
                offer.schemas.push(schema);
            }
        }
    }
    offers
}

fn chart_events<C: Chart>() -> Vec<Offer> {
    let decisions = C::TABLES.states.iter().flat_map(|state| state.decisions());
    offers::<C>(decisions.flat_map(|decision| decision.candidates))
}
