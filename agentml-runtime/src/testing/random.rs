//! A model that answers at random, but validly.

use std::sync::{Mutex, PoisonError};

use rand::seq::IndexedRandom;

use super::values::Values;
use crate::protocol::{Expects, ModelError, ModelErrorKind, Reply, Request};
use crate::services::model::{Model, ModelFuture};

/// A model that picks one of the offered events at random, with data that fits its schema.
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
