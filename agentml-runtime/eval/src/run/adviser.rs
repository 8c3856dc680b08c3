//! A model that is asked for values apart from the chart: a persona's, a judge's or an extraction's.

use std::time::{Duration, Instant};

use agentml_runtime::__private::trial::{
    Consultation, ModelCall, ModelSource, Order, Report, Setup,
};
use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::patience::within_patience;
use super::record::Halt;
use crate::trial::{Link, Opener};

pub(super) struct Adviser<'a> {
    open: Opener<'a>,
    model: ModelSource,
    /// Most trials never ask, so it is opened late.
    link: Option<Link>,
    pub(super) calls: Vec<ModelCall>,
    /// How long its answers have taken.
    pub(super) time: Duration,
}

impl<'a> Adviser<'a> {
    pub(super) fn new(open: Opener<'a>, model: ModelSource) -> Self {
        Self { open, model, link: None, calls: Vec::new(), time: Duration::ZERO }
    }

    /// Whatever keeps `who` from answering says nothing of the agent.
    pub(super) async fn ask<T: DeserializeOwned>(
        &mut self,
        who: &str,
        system: &str,
        prompt: String,
        schema: Json,
    ) -> Result<T, Halt> {
        let value = self.consult(Consultation::Ask { system: system.into(), prompt, schema }).await;
        let value = value
            .flatten()
            .and_then(|json| T::deserialize(json).map_err(|error| error.to_string()));
        value.map_err(|reason| Halt::Errored(format!("the {who} gave no answer: {reason}")))
    }

    /// The outer error is an outage, and the inner one the model's own.
    pub(super) async fn consult(
        &mut self,
        question: Consultation,
    ) -> Result<Result<Json, String>, String> {
        let started = Instant::now();
        let answer = within_patience(self.exchange(question)).await;
        self.time += started.elapsed();
        let (value, calls) = answer.map_err(|error| format!("{error:#}"))?;
        let outage = calls.iter().find_map(|call| call.outage.clone());
        self.calls.extend(calls);
        outage.map_or(Ok(value), Err)
    }

    async fn exchange(
        &mut self,
        question: Consultation,
    ) -> Result<(Result<Json, String>, Vec<ModelCall>)> {
        let link = match &mut self.link {
            Some(link) => link,
            unopened => {
                let setup = Setup {
                    model: self.model.clone(),
                    is_only_consulted: true,
                    ..Setup::default()
                };
                unopened.insert(Link::ready((self.open)(setup)).await?)
            }
        };
        link.tell(Order::Consult(question))?;
        match link.next().await? {
            Report::Consulted(value, calls) => Ok((value, calls)),
            _ => bail!("the agent's process did not answer what it was asked"),
        }
    }
}
