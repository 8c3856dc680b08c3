//! A chart together with what carries out its effects.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::Services;
use crate::chart::Chart;
use crate::error::Error;
use crate::protocol::{ModelErrorKind, Outcome};
use crate::work::Limits;

/// A chart with its host, its model and its limits, from [`SessionBuilder::into_agent`](crate::SessionBuilder::into_agent).
/// Clones share the host and the model.
pub struct Agent<C: Chart> {
    pub(crate) services: Arc<Services>,
    pub(crate) limits: Limits,
    chart: PhantomData<fn() -> C>,
}

impl<C: Chart> Agent<C> {
    pub(crate) fn new(services: Arc<Services>, limits: Limits) -> Self {
        Self { services, limits, chart: PhantomData }
    }
}

impl<C: Chart> Clone for Agent<C> {
    fn clone(&self) -> Self {
        Self { services: Arc::clone(&self.services), ..*self }
    }
}

impl<C: Chart> fmt::Debug for Agent<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("chart", &C::TABLES.name).finish_non_exhaustive()
    }
}

/// The error for a test whose recording or script had no answer. A chart that recovers from failed calls must not
/// hide that, so each driver also hands it to its caller.
pub(crate) fn missing_answer(outcome: &Outcome) -> Option<Error> {
    match outcome {
        Outcome::Model(Err(error)) if error.kind() == ModelErrorKind::NotRecorded => {
            Some(Error::NotRecorded(error.to_string()))
        }
        _ => None,
    }
}
