//! A model that answers at random, but validly.

use std::sync::{Mutex, PoisonError};

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::values::Values;
use crate::protocol::{Expects, ModelError, ModelErrorKind, Reply, Request, ToolCall};
use crate::services::model::{Model, ModelFuture};

/// How often a chat's turn is a call.
const CALL_RATE: f64 = 0.7;

/// A model that picks one of the offered events or tools at random, with data that fits its schema.
///
/// The same seed gives the same answers. Where no fitting value is found, the call fails and names the
/// event; `examples` in the schema will help it.
#[derive(Debug)]
pub struct RandomModel(Mutex<Values>);

impl RandomModel {
    /// A model whose choices follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(Values::new(seed)))
    }
}

impl Model for RandomModel {
    fn takes_attachments(&self) -> bool {
        true
    }

    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(std::future::ready(answer(
            request,
            &mut self.0.lock().unwrap_or_else(PoisonError::into_inner),
        )))
    }
}

pub(super) fn answer(request: &Request, values: &mut Values) -> Result<Reply, ModelError> {
    let (reply, subject) = match &request.expects {
        Expects::Text => return Ok(Reply::new(values.text())),
        Expects::Turn(tools) => {
            let name = tools
                .offered()
                .choose(&mut values.rng)
                .filter(|_| values.rng.random_bool(CALL_RATE));
            let Some(tool) = tools.all().iter().find(|tool| Some(&tool.name) == name) else {
                return Ok(Reply::new(format!("{}.", values.text())));
            };
            let is_its = |event: &str| event.replace('.', "_") == tool.name;
            let args = values.payload(is_its, &[tool.schema]);
            (args.map(|args| Reply::calling([ToolCall::new(tool.name, args)])), tool.name)
        }
        Expects::Value(value) => (
            values.fitting(&[value.schema]).map(|json| Reply::new(json.to_string())),
            "the variable",
        ),
        Expects::Event(offers) => match offers.choose(&mut values.rng) {
            Some(offer) => (
                values
                    .payload(|name| name == offer.name, &offer.schemas)
                    .map(|data| Reply::event(offer.name, data)),
                offer.name,
            ),
            None => (None, "any event"),
        },
    };
    reply.ok_or_else(|| {
        ModelError::new(
            ModelErrorKind::Unsupported,
            format!("no random value fits the schema of {subject}"),
        )
    })
}
