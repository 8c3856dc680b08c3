//! `generate`: asking a model, and asking again until its answer is one that the chart can use.

use super::calls::Purpose;
use super::prompt::Prompt;
use super::raise::{Failure, VALIDATION, raised};
use super::repeats::Site;
use super::setbacks::FailedCall;
use super::{Incident, View, Worker};
use crate::chart::envelope::{Envelope, Source};
use crate::chart::program::{Content, Decision, Generate};
use crate::protocol::{
    Attachment, EffectKind, Expects, ModelError, Repair, Reply, Request, ValueSchema, text_in,
    value_in,
};
use crate::value::js::{Eval, Fault, Value};

/// What upstream's documentation calls a failed `generate`.
const ACTION_ERROR: &str = "action.error";

/// One run of a `generate`, through its fetches and its repairs.
pub(super) struct Generation {
    pub(super) goal: Goal,
    pub(super) model: Option<String>,
    pub(super) prompt: Prompt,
    pub(super) attachments: Vec<Attachment>,
    /// The last request, which a repair extends. There is none until the prompt is whole.
    pub(super) request: Option<Request>,
}

#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// An event.
    Decision(&'static Decision),
    /// A value, for the block that waits on this line.
    Content(&'static Content, u32),
}

impl Goal {
    pub(super) fn settings(self) -> &'static Generate {
        match self {
            Self::Decision(decision) => &decision.generate,
            Self::Content(content, _) => &content.generate,
        }
    }
}

impl Generation {
    pub(super) fn decision(&self) -> Option<&'static Decision> {
        match self.goal {
            Goal::Decision(decision) => Some(decision),
            Goal::Content(..) => None,
        }
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self { event: error.event_name(), message: error.to_string() }
    }
}

impl View<'_> {
    /// Moves the prompt and the model's name into the first request.
    pub(super) fn request(self, generation: &mut Generation, snapshot: String) -> Request {
        let settings = generation.goal.settings();
        let expects = match generation.goal {
            Goal::Decision(decision) => Expects::Event(self.offers(decision)),
            Goal::Content(Content { schema: Some((schema, notation)), .. }, _) => {
                Expects::Value(ValueSchema { schema, notation: Some(notation) })
            }
            Goal::Content(..) => Expects::Text,
        };
        Request {
            snapshot,
            prompt: std::mem::take(&mut generation.prompt.text),
            attachments: std::mem::take(&mut generation.attachments),
            model: generation.model.take(),
            fills_private: matches!(
                generation.goal,
                Goal::Content(Content { private: true, .. }, _)
            ),
            ..self.blank_request(settings, expects)
        }
    }

    pub(super) fn blank_request(self, settings: &Generate, expects: Expects) -> Request {
        Request {
            provider: settings.provider,
            max_output_tokens: settings.max_output_tokens,
            temperature: settings.temperature,
            reasoning: settings.reasoning,
            chart: Some(self.work.tables),
            ..Request::new(self.work.tables.prefix, expects)
        }
    }

    /// The event for a `generate` that has failed, in the spelling that an active state waits for.
    pub(super) fn model_failure(self, Failure { event, message }: Failure) -> Envelope {
        let (tables, envelope) = (self.work.tables, self.work.error(event, &message));
        if !self.awaits(ACTION_ERROR)
            || self.active_transitions().any(|transition| transition.matches(envelope.id))
        {
            return envelope;
        }
        let data = ["error", "message"].map(|key| (key, message.as_str().into()));
        let id = tables.resolve(ACTION_ERROR);
        Envelope::internal(tables, id, ACTION_ERROR, Some(Value::object(data)), Source::Platform)
            .unwrap_or(envelope)
    }
}

impl Worker<'_> {
    /// Evaluates the model's name and the prompt.
    pub(super) fn plan(&mut self, goal: Goal) -> Eval<Box<Generation>> {
        let settings = goal.settings();
        let model = self.model_name(settings)?.or(settings.model.map(str::to_owned));
        let mut prompt = Prompt::default();
        prompt.render(settings.prompt, &Value::Undefined, self.scope)?;
        let attached = settings.attach.map(|expr| self.scope.value(expr)?.to_json()).transpose()?;
        let attachments = Attachment::list(attached.unwrap_or_default()).map_err(Fault::new)?;
        Ok(Box::new(Generation { goal, model, prompt, attachments, request: None }))
    }

    /// The name that `modelexpr` gives, if it gives one.
    pub(super) fn model_name(&mut self, settings: &Generate) -> Eval<Option<String>> {
        Ok(match settings.model_expr.map(|expr| self.scope.value(expr)).transpose()? {
            Some(Value::String(name)) if !name.trim().is_empty() => Some(name.trim().to_owned()),
            _ => None,
        })
    }

    /// False means that the budget is spent, and that an error has been raised instead.
    pub(super) fn request_content(&mut self, content: &'static Content, line: u32) -> Eval<bool> {
        let generation = self.plan(Goal::Content(content, line))?;
        Ok(self.start_generation(generation))
    }

    /// False means that the budget is spent, and that an error has been raised instead.
    pub(super) fn start_generation(&mut self, generation: Box<Generation>) -> bool {
        let site = Site::from(generation.goal);
        let admitted = self.check_repeats(site).and_then(|()| {
            let admitted = self.admit_model_call();
            if generation.decision().is_some() || admitted.is_err() {
                self.count_repeat(site);
            }
            admitted
        });
        let Err(failure) = admitted else {
            self.issue(generation);
            return true;
        };
        let error = self.fail_generation(generation, failure);
        self.work.internal.push_back(error);
        false
    }

    /// The error event that ends `generation`. A decision is kept, so that it can be asked again.
    pub(super) fn fail_generation(
        &mut self,
        mut generation: Box<Generation>,
        failure: Failure,
    ) -> Envelope {
        let envelope = self.view().model_failure(failure);
        if let Some(decision) = generation.decision() {
            generation.request.iter_mut().for_each(|request| request.repairs.clear());
            let error = raised(envelope.view(self.work.tables));
            self.keep_failed_call(
                decision.state,
                None,
                FailedCall::Decision(generation),
                Some(error),
            );
        }
        envelope
    }

    /// Asks for the next thing that `generation` needs: a fetch, else the model's answer.
    pub(super) fn issue(&mut self, mut generation: Box<Generation>) {
        let kind = match generation.prompt.next_url() {
            Some(url) => EffectKind::Fetch(url),
            None => {
                let request = generation.request.take().unwrap_or_else(|| {
                    let view = self.view();
                    let offers = generation.decision().map(|decision| view.offers(decision));
                    let snapshot = view
                        .snapshot(&offers.unwrap_or_default(), generation.goal.settings().shows)
                        .to_string();
                    view.request(&mut generation, snapshot)
                });
                EffectKind::Model(Box::new(generation.request.insert(request).clone()))
            }
        };
        let id = self.world.emit(kind);
        self.wait_for(id, Purpose::Generation(generation));
    }

    /// Stores a model's content, or sends it back. Says whether the block that asked for it can go on.
    pub(super) fn take_content(
        &mut self,
        generation: Box<Generation>,
        result: Result<Reply, ModelError>,
    ) -> bool {
        let Goal::Content(content, line) = generation.goal else { return false };
        let error = match result {
            Err(error) => Some(self.view().model_failure(error.into())),
            Ok(reply) => match read_content(content, &reply.text) {
                Ok(value) => {
                    let fault = self.scope.store(content.store, value).err();
                    fault.map(|fault| self.work.located_error(&fault.into(), line))
                }
                Err(reason) => match self.repair(generation, reply, reason) {
                    None => return false,
                    error => error,
                },
            },
        };
        self.count_result(Site::Content(content, line), error.is_some());
        if let Some(cursor) = &mut self.work.cursor {
            cursor.failed = error.is_some();
        }
        self.work.internal.extend(error);
        true
    }

    /// Sends a reply back with the reason. After the last attempt it gives the error event instead.
    pub(super) fn repair(
        &mut self,
        mut generation: Box<Generation>,
        reply: Reply,
        reason: String,
    ) -> Option<Envelope> {
        let repair = Repair::new(reply, reason);
        let reason = match self.work.has_private_data() {
            true => repair
                .discreet_reason(generation.request.as_ref().map_or(&[], |it| it.expects.offers())),
            false => repair.reason.clone(),
        };
        self.note(Incident::Refused { reason: reason.clone() });
        let attempts = generation.goal.settings().attempts;
        let failure = match &mut generation.request {
            Some(request) if request.repairs.len() + 1 < attempts as usize => {
                request.repairs.push(repair);
                let Err(failure) = self.admit_model_call() else {
                    self.issue(generation);
                    return None;
                };
                failure
            }
            _ => {
                let attempt = format!("on attempt {attempts} of {attempts}");
                let message = format!("the model's reply could not be used, {attempt}: {reason}");
                Failure { event: VALIDATION, message }
            }
        };
        Some(self.fail_generation(generation, failure))
    }
}

/// The value in a reply, or the reason to send it back.
fn read_content(content: &Content, text: &str) -> Result<Value, String> {
    match content.schema {
        Some((schema, _)) => Ok(Value::from(&value_in(text, schema)?)),
        None => Ok(text_in(text)?.into()),
    }
}
