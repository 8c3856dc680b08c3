//! Extensions' elements. Each is a host call, so it is stored, repeated and stood in for as one is.

use serde_json::Value as Json;

use super::invoke::Work;
use super::raise::{COMMUNICATION, EXECUTION};
use super::{Engine, World};
use crate::chart::Chart;
use crate::chart::envelope::{Details, Message, Source};
use crate::chart::program::{ElementCall, Op};
use crate::error::Error;
use crate::protocol::{Answer, Call, EffectId, HostCall, HostError, namespace_of};
use crate::value::js::{Eval, Value};
use crate::value::payload;

impl<C: Chart> Engine<C> {
    /// The name tells a stored conversation from an earlier one of the same id.
    pub(super) fn name_conversation(&self, world: &mut World) {
        if self.parent.is_none() && !C::TABLES.elements.is_empty() {
            world.ledger().conversation = world.idempotency_key(self.context.session.to_string());
        }
    }

    pub(super) fn call_element(
        &mut self,
        call: &'static ElementCall<C>,
        world: &mut World,
    ) -> Eval<EffectId> {
        let mut args: Json =
            serde_json::from_str(call.skeleton).expect("the compiler emits valid JSON");
        for (pointer, expr) in call.holes {
            *args.pointer_mut(pointer).expect("the skeleton has each hole") =
                expr(&mut self.data, &self.context)?.to_json()?;
        }
        let ledger = world.ledger();
        args["conversation"] = ledger.conversation.as_str().into();
        args["remembered"] =
            ledger.extensions.get(namespace_of(call.function)).cloned().unwrap_or_default();
        self.invoked += 1;
        let key = Call::new(world.idempotency_key(self.path(self.invoked)));
        let result_schemas = call.result.as_slice();
        Ok(world.call_host(HostCall {
            function: call.function,
            args,
            call: key,
            result_schemas,
            is_element: true,
        }))
    }

    /// Wakes the block that waits for an element.
    pub(super) fn finish_element(
        &mut self,
        result: Result<Json, HostError>,
        world: &mut World,
    ) -> Result<(), Error> {
        let waiting = self
            .suspended
            .as_ref()
            .and_then(|step| self.waiting_block(step))
            .zip(self.cursor.as_ref());
        let Some(&(line, Op::Call(call))) =
            waiting.and_then(|((_, block), cursor)| block.get(cursor.next - 1))
        else {
            return Ok(());
        };
        let failure = match self.accept(call, line, result, world) {
            Ok(_) if world.ledger().is_over => return Ok(()),
            Ok(_) => None,
            Err(reason) => Some(Self::failure_of(call, &reason, line)),
        };
        if let Some(cursor) = &mut self.cursor {
            (cursor.call, cursor.failed) = (None, failure.is_some() && !call.is_communication);
        }
        self.internal.extend(failure);
        self.resume(world);
        self.finish_macrostep(world)
    }

    /// Takes the answer of an element that stands in a state. If its events then leave the state, the
    /// call that is made again is withdrawn before any driver has seen it.
    pub(super) fn hear_element(
        &mut self,
        call: &'static ElementCall<C>,
        serial: u64,
        line: u32,
        result: Result<Json, HostError>,
        world: &mut World,
    ) {
        let again = self.accept(call, line, result, world).and_then(|again| {
            again
                .then(|| self.call_element(call, world).map_err(|fault| fault.message().to_owned()))
                .transpose()
        });
        match (again, self.invocations.iter_mut().find(|invocation| invocation.serial == serial)) {
            (Ok(Some(effect)), Some(invocation)) => invocation.work = Work::Host(effect),
            (Err(reason), _) => self.internal.push_back(Self::failure_of(call, &reason, line)),
            _ => {}
        }
    }

    fn failure_of(
        call: &ElementCall<C>,
        reason: &str,
        line: u32,
    ) -> crate::chart::envelope::Envelope<C> {
        let name = if call.is_communication { COMMUNICATION } else { EXECUTION };
        Self::located_error(name, &format!("<{}> failed: {reason}", call.function), line)
    }

    /// Holds an answer to the declaration, carries it out, and says whether it asks to be called again.
    fn accept(
        &mut self,
        call: &ElementCall<C>,
        line: u32,
        result: Result<Json, HostError>,
        world: &mut World,
    ) -> Result<bool, String> {
        let answer = serde_json::from_value(result.map_err(|error| error.to_string())?);
        let Answer { mut value, events, remember, again, ends, complaint } =
            answer.map_err(|_| "its result is not an `Answer`")?;
        if let Some((name, _)) = events.iter().find(|(name, _)| !call.events.contains(&&**name)) {
            return Err(format!("it sent `{name}`, which its namespace does not declare"));
        }
        let ledger = world.ledger();
        if !remember.is_empty() {
            let remembered =
                ledger.extensions.entry(namespace_of(call.function)).or_insert(Json::Null);
            remember.into_iter().for_each(|(key, value)| remembered[key] = value);
            remembered
                .as_object_mut()
                .into_iter()
                .for_each(|all| all.retain(|_, value| !value.is_null()));
        }
        ledger.is_over |= ends;
        self.internal.extend(complaint.map(|reason| Self::failure_of(call, &reason, line)));
        if let Some(store) = call.store.filter(|_| !ends) {
            payload::normalize(&mut value)?;
            if let Some(schema) = call.result.filter(|schema| !schema.accepts(&value)) {
                return Err(format!(
                    "its result breaks its schema: {}",
                    schema.explain_masked(&value)
                ));
            }
            store(&mut self.data, &self.context, Value::from(&value))
                .map_err(|fault| fault.message().to_owned())?;
        }
        for (name, data) in events {
            let details = Details { data: Some(Value::from(&data)), ..Details::default() };
            self.enqueue_message(Message { name, source: Source::Send, details });
        }
        Ok(again)
    }

    pub(crate) fn end_if_over(&mut self, world: &mut World) {
        if world.ledger.as_mut().is_some_and(|ledger| std::mem::take(&mut ledger.is_over)) {
            self.cursor.iter_mut().for_each(|cursor| cursor.call = None);
            self.abandon(world);
            self.end_macrostep();
        }
    }
}
