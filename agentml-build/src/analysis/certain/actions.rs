//! Whether an element of executable content can fail, and so cut its block short.

use super::candidates::Candidate;
use super::inclusion::constraints;
use super::{Certain, Setting};
use crate::parse::syntax::{Action, ActionKind, Either, ExprId, Payload, Piece, Send};
use crate::resolve::code::term::{Base, Kind};
use crate::resolve::schema::walk;
use crate::source::Span;

#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub(crate) span: Span,
    pub(crate) cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// It waits for a model or an extension.
    Call,
    /// It assigns a value that may be missing, to a variable that has a schema.
    Missing,
    /// It assigns a value whose own schema allows more than the variable's does.
    Misfit,
    /// Nothing shows that it cannot fail.
    Unproved,
}

impl<'a> Certain<'a> {
    /// The first way in which `action`, or an element inside it, may fail.
    pub(crate) fn failure(&self, action: &'a Action, setting: &Setting<'a>) -> Option<Failure> {
        let term = |id: ExprId| &self.chart.code[id].term;
        let unless = |is_sure: bool| (!is_sure).then_some(Cause::Unproved);
        let inside = |block: &'a [Action], setting: &Setting<'a>| {
            block.iter().find_map(|action| self.failure(action, setting))
        };
        let is_fixed = |text: &[Piece]| text.iter().all(|piece| matches!(piece, Piece::Text(_)));
        let cause = match &action.kind {
            ActionKind::Assign { location, value } => self.assignment(*location, *value, setting),
            ActionKind::Log { value, .. } => {
                unless(value.is_none_or(|value| self.value(term(value), setting).is_some()))
            }
            ActionKind::Raise(_) | ActionKind::Cancel(Either::Fixed(_)) => None,
            ActionKind::Send(send) => {
                unless(self.is_sent(&self.chart.document.sends[*send], setting))
            }
            ActionKind::Generate(_) | ActionKind::Call(_) => Some(Cause::Call),
            ActionKind::Utter(own) => unless(is_fixed(&self.chart.document.utterances[*own].text)),
            ActionKind::EnterChat(chat) => {
                let settings =
                    &self.chart.document.generates[self.chart.document.chats[*chat].generate];
                unless(is_fixed(&settings.prompt) && settings.model_expr.is_none())
            }
            ActionKind::Script(_) | ActionKind::Cancel(Either::Computed(_)) => {
                Some(Cause::Unproved)
            }
            // A condition that fails is false, and its block goes on.
            ActionKind::If(branches) => {
                let mut rest = setting.clone();
                return branches.iter().find_map(|(cond, branch)| {
                    let Some(cond) = cond.map(term) else { return inside(branch, &rest) };
                    let failure = inside(branch, &rest.given(cond));
                    if self.value(cond, &rest).is_some() {
                        rest = rest.given_not(cond);
                    }
                    failure
                });
            }
            ActionKind::Foreach { array, item, index, body } => {
                let is_array = |own: &Candidate<'_>| own.kind() == Some("array");
                let is_untyped = |id: &ExprId| matches!(term(*id).kind, Kind::Variable(own) if self.chart.variables[own].schema.is_none());
                let starts =
                    self.value(term(*array), setting).is_some_and(|all| all.iter().all(is_array));
                match unless(starts && index.iter().chain([item]).all(is_untyped)) {
                    None => return inside(body, setting),
                    cause => cause,
                }
            }
        };
        cause.map(|cause| Failure { span: action.span, cause })
    }

    fn assignment(&self, location: ExprId, value: ExprId, setting: &Setting<'a>) -> Option<Cause> {
        let (Some(values), Some((Base::Variable(variable), steps))) = (
            self.value(&self.chart.code[value].term, setting),
            self.chart.code[location].term.path(),
        ) else {
            return Some(Cause::Unproved);
        };
        let Some(schema) = self.chart.variables[variable].schema else {
            return (!steps.is_empty()).then_some(Cause::Unproved);
        };
        let root = &self.analysis.schemas[schema].json;
        let (mut schemas, mut holders) = (vec![root], self.variable(variable));
        for step in steps {
            let parts: Vec<_> = schemas.iter().flat_map(|own| walk::conjoined(own, root)).collect();
            // Any other keyword could tie this field to its neighbours.
            let is_plain = |part: &&serde_json::Value| {
                let plain = ["type", "required", "properties", "additionalProperties"];
                constraints(part).is_some_and(|mut all| all.all(|(own, _)| plain.contains(&own)))
                    && (part.get("additionalProperties").is_none()
                        || part["properties"].get(step.key).is_some())
            };
            if !parts.iter().all(is_plain) || holders.iter().any(|own| own.kind() != Some("object"))
            {
                return Some(Cause::Unproved);
            }
            schemas = parts.iter().filter_map(|part| part["properties"].get(step.key)).collect();
            holders =
                holders.iter().filter_map(|own| own.member(Some(step.key))).flatten().collect();
        }
        let misfit =
            values.iter().find(|value| !schemas.iter().all(|own| value.fits(own, root)))?;
        Some(match misfit {
            Candidate::Undefined => Cause::Missing,
            Candidate::Constant(_) => Cause::Misfit,
            Candidate::Typed(typed) if !typed.parts.is_empty() => Cause::Misfit,
            Candidate::Typed(_) | Candidate::Double | Candidate::Unknown => Cause::Unproved,
        })
    }

    /// Whether a `<send>` is sure to find its target, and to carry nothing that may be refused.
    fn is_sent(&self, send: &'a Send, setting: &Setting<'a>) -> bool {
        let Send { event: Either::Fixed(name), delay: Either::Fixed(_), .. } = send else {
            return false;
        };
        let events = &self.chart.events;
        let arrives = match &send.target {
            Some(Either::Fixed(target)) if target.as_str() == "#_parent" => self.id != 0,
            Some(Either::Fixed(target)) if target.as_str() != "#_internal" => false,
            Some(Either::Computed(_)) => false,
            _ => events.all[events.resolve(name.as_str())].schemas.is_empty(),
        };
        let mut values = send.payload.iter().flat_map(Payload::expressions);
        arrives
            && send.processor.or(send.id_location).is_none()
            && values.all(|value| self.value(&self.chart.code[value].term, setting).is_some())
    }
}
