//! Trying one case once, on one model.

mod adviser;
mod checks;
mod judge;
mod patience;
mod persona;
mod play;
mod record;

use std::time::{Duration, Instant, SystemTime};

use agentml_runtime::__private::trial::{Catalog, Consultation, ModelCall, ModelSource, Setup};
use agentml_runtime::model::Usage;

use self::adviser::Adviser;
use self::play::Play;
use self::record::{Halt, Record};
use crate::cases::{Action, Case, Scene};
use crate::report::{Outcome, Recording, Trial, Voice};
use crate::trial::{Conversation, Link, Opener, Routing};

/// What all the trials of a run share.
pub(crate) struct Stage<'a> {
    pub(crate) open: Opener<'a>,
    pub(crate) catalog: &'a Catalog,
    pub(crate) setup: &'a Setup,
    pub(crate) shared: &'a Scene,
    pub(crate) is_live: bool,
    pub(crate) records_private: bool,
}

/// The models of one trial, and the id and the time that its conversation starts with.
pub(crate) struct Cast {
    agent: ModelSource,
    persona: ModelSource,
    judge: ModelSource,
    id: String,
    now: SystemTime,
}

/// A trial, with what of the agent it has reached.
pub(crate) struct Tried {
    pub(crate) trial: Trial,
    pub(crate) states: Vec<String>,
    pub(crate) calls: Vec<String>,
    /// Whether the agent's model has failed before any answer.
    pub(crate) was_unanswered: bool,
}

impl Tried {
    pub(crate) fn skipped(reason: &str) -> Self {
        Self {
            trial: Trial::errored(reason),
            states: Vec::new(),
            calls: Vec::new(),
            was_unanswered: false,
        }
    }
}

impl Cast {
    pub(crate) fn named(agent: &str, persona: &str, judge: &str) -> Self {
        let [agent, persona, judge] =
            [agent, persona, judge].map(|name| ModelSource::Named(name.into()));
        Self { agent, persona, judge, id: uuid::Uuid::new_v4().to_string(), now: SystemTime::now() }
    }

    pub(crate) fn recorded(recording: Recording) -> Self {
        let Recording { id, now, agent, persona, judge } = recording;
        let [agent, persona, judge] = [agent, persona, judge].map(ModelSource::Recorded);
        Self { agent, persona, judge, id, now }
    }
}

impl Stage<'_> {
    pub(crate) async fn try_case(&self, case: &Case, cast: Cast) -> Tried {
        let (scene, mut record) = (case.scene.over(self.shared), Record::default());
        let [mut persona, mut judge] =
            [cast.persona, cast.judge].map(|model| Adviser::new(self.open, model));
        let (started, now) = (Instant::now(), scene.now.unwrap_or(cast.now));
        let held = match self.catalog.is_extraction {
            true => self.extract(case, cast.agent, &mut record).await,
            false => {
                let (model, id) = (cast.agent, Some(cast.id.clone()));
                let setup = Setup { model, id, is_audited: true, ..self.setup.clone() };
                let play = async {
                    let link = Link::ready((self.open)(setup)).await?;
                    let routing = Routing {
                        prepared: scene.tools.clone(),
                        is_live: self.is_live,
                        ..Routing::default()
                    };
                    Play::new(Conversation::new(link, routing), &scene, &mut record)
                        .hold(case, now, &mut persona)
                        .await
                };
                play.await
            }
        };
        let time = started.elapsed().saturating_sub(persona.time);
        let (outcome, reasons) = self.assess(case, held, &record, &mut judge).await;

        let usage =
            [&record.model_calls, &persona.calls, &judge.calls].map(|calls| usage_of(calls));
        let is_private =
            record.has_private_persona || record.model_calls.iter().any(|call| call.is_private);
        let was_unanswered = record.model_calls.first().is_some_and(|call| call.outage.is_some());
        let lines = |calls: Vec<ModelCall>| calls.into_iter().map(|call| call.recorded).collect();
        let recording = (self.records_private || !is_private).then(|| Recording {
            id: cast.id,
            now: cast.now,
            agent: lines(record.model_calls),
            persona: lines(persona.calls),
            judge: lines(judge.calls),
        });
        let trial = Trial {
            outcome,
            reasons,
            seconds: seconds(time),
            usage: usage[0],
            persona_usage: usage[1],
            judge_usage: usage[2],
            stops: record.stops,
            transcript: record.transcript,
            recording,
        };
        let calls = record.calls.into_iter().map(|call| call.name).collect();
        Tried { trial, states: record.entered, calls, was_unanswered }
    }

    async fn extract(
        &self,
        case: &Case,
        model: ModelSource,
        record: &mut Record,
    ) -> Result<(), Halt> {
        let Some(Action::Say { text, .. }) = case.steps.first().map(|step| &step.action) else {
            return Err(Halt::Errored("there is no text to extract from".into()));
        };
        record.write(Voice::Person("text".into()), text);
        let mut extractor = Adviser::new(self.open, model);
        let value = extractor.consult(Consultation::Extract(text.clone())).await;
        record.model_calls = extractor.calls;
        let value = value.map_err(Halt::of_outage)?.map_err(Halt::Failed)?;
        record.write(Voice::Agent, &value);
        record.output = Some(value);
        Ok(())
    }

    async fn assess(
        &self,
        case: &Case,
        held: Result<(), Halt>,
        record: &Record,
        judge: &mut Adviser<'_>,
    ) -> (Outcome, Vec<String>) {
        // What must never happen is worth knowing of however the trial has ended.
        let mut reasons = checks::forbidden(&case.expect, record);
        let has_no_input = case.steps.is_empty() && case.persona.is_none();
        let halt = match held {
            Ok(())
                if has_no_input
                    && record.model_calls.is_empty()
                    && !self.catalog.models.is_empty() =>
            {
                Some(Halt::Errored(
                    "the case has no `steps` or `persona`, and no model was asked".into(),
                ))
            }
            Ok(()) => {
                reasons.extend(checks::missing(&case.expect, record, self.catalog));
                // The judge is paid only where its word decides.
                match reasons.is_empty() {
                    true => {
                        judge::apply(&case.expect.rubrics, &record.transcript, judge).await.err()
                    }
                    false => None,
                }
            }
            Err(halt) => Some(halt),
        };
        match halt {
            None if reasons.is_empty() => (Outcome::Passed, reasons),
            None => (Outcome::Failed, reasons),
            Some(Halt::Errored(reason)) if reasons.is_empty() => (Outcome::Errored, vec![reason]),
            // A server that fails later does not undo a forbidden call.
            Some(Halt::Failed(reason) | Halt::Errored(reason)) => {
                (Outcome::Failed, [reasons, vec![reason]].concat())
            }
        }
    }
}

fn usage_of(calls: &[ModelCall]) -> Usage {
    let mut usage = Usage::default();
    calls.iter().for_each(|call| usage += call.usage);
    usage
}

/// To the millisecond, which is all that a report needs.
pub(crate) fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}
