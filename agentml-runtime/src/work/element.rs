//! Extensions' elements. Each is a host call, so it is stored, repeated and stood in for as one is.

use serde_json::Value as Json;

use super::Worker;
use super::call_policies::Backing;
use super::calls::Purpose;
use super::gate::Proposal;
use super::raise::{COMMUNICATION, EXECUTION, Failure};
use super::repeats::Site;
use crate::chart::envelope::{Details, Parcel, Source};
use crate::chart::program::ElementCall;
use crate::protocol::{Answer, HostError, namespace_of};
use crate::value::js::Value;
use crate::value::payload;

fn failure_of(call: &ElementCall, reason: &str) -> Failure {
    let event = if call.is_communication { COMMUNICATION } else { EXECUTION };
    Failure { event, message: format!("<{}> failed: {reason}", call.function) }
}

impl Worker<'_> {
    /// Gives the conversation the name by which extensions know it, which tells a stored conversation from
    /// an earlier one of the same id.
    pub(super) fn name_conversation(&mut self) {
        if !self.work.tables.elements.is_empty() {
            let name = self.world.idempotency_key(self.scope.system().session.to_string());
            self.world.ledger().conversation = name;
        }
    }

    pub(super) fn call_element(
        &mut self,
        call: &'static ElementCall,
        line: u32,
        purpose: Purpose,
    ) -> Result<(), Failure> {
        let serial = self.work.next_serial();
        let proposal = self.propose_element(call, line, self.idempotency_key(serial))?;
        self.call_host(proposal, purpose).map(drop)
    }

    pub(super) fn propose_element(
        &mut self,
        call: &'static ElementCall,
        line: u32,
        key: String,
    ) -> Result<Proposal, Failure> {
        let mut args: Json =
            serde_json::from_str(call.skeleton).expect("the compiler emits valid JSON");
        for &(pointer, expr) in call.holes {
            *args.pointer_mut(pointer).expect("the skeleton has each hole") =
                self.scope.value(expr)?.to_json()?;
        }
        if self.world.is_stored() {
            args["is_stored"] = true.into();
        }
        let ledger = self.world.ledger();
        args["conversation"] = ledger.conversation.as_str().into();
        args["remembered"] =
            ledger.extensions.get(namespace_of(call.function)).cloned().unwrap_or_default();
        Ok(Proposal {
            function: call.function,
            args,
            state: call.state,
            key,
            is_first: true,
            backing: Backing::default(),
            result_schemas: call.result.as_slice(),
            is_element: true,
            line,
        })
    }

    /// Takes the answer of an element in a block, and says whether that block can go on.
    pub(super) fn finish_element(
        &mut self,
        call: &ElementCall,
        line: u32,
        result: Result<Json, HostError>,
    ) -> bool {
        match self.accept(call, line, result) {
            Ok(_) => !self.world.ledger().is_over,
            Err(reason) => {
                self.work.raise_failure(&failure_of(call, &reason), line);
                if let Some(cursor) = &mut self.work.cursor {
                    cursor.failed = !call.is_communication;
                }
                true
            }
        }
    }

    /// Takes the answer of an element that stands in a state. If its events then leave the state, the
    /// call that is made again is withdrawn before any driver has seen it.
    pub(super) fn hear_element(
        &mut self,
        call: &'static ElementCall,
        serial: u64,
        line: u32,
        result: Result<Json, HostError>,
    ) {
        let failure = match self.accept(call, line, result) {
            Ok(false) => return,
            Ok(true) => match self.call_element(call, line, Purpose::Invocation(serial)) {
                Ok(()) => return,
                Err(Failure { event: EXECUTION, message }) => failure_of(call, &message),
                Err(refusal) => refusal,
            },
            Err(reason) => failure_of(call, &reason),
        };
        self.work.raise_failure(&failure, line);
    }

    fn accept(
        &mut self,
        call: &ElementCall,
        line: u32,
        result: Result<Json, HostError>,
    ) -> Result<bool, String> {
        let accepted = self.carry_out(call, line, result);
        self.count_result(Site::Call(call.function, line), accepted.is_err());
        accepted
    }

    /// Holds an answer to the declaration, carries it out, and says whether it asks to be called again.
    fn carry_out(
        &mut self,
        call: &ElementCall,
        line: u32,
        result: Result<Json, HostError>,
    ) -> Result<bool, String> {
        let answer = serde_json::from_value(result.map_err(|error| error.to_string())?);
        let Answer { mut value, events, remember, again, ends, complaint } =
            answer.map_err(|_| "its result is not an `Answer`")?;
        if let Some((name, _)) = events.iter().find(|(name, _)| !call.events.contains(&&**name)) {
            return Err(format!("it sent `{name}`, which its namespace does not declare"));
        }
        let ledger = self.world.ledger();
        if !remember.is_empty() {
            let remembered =
                ledger.extensions.entry(namespace_of(call.function)).or_insert(Json::Null);
            for (key, value) in remember {
                remembered[key] = value;
            }
            if let Some(all) = remembered.as_object_mut() {
                all.retain(|_, value| !value.is_null());
            }
        }
        ledger.is_over |= ends;
        if let Some(reason) = complaint {
            self.work.raise_failure(&failure_of(call, &reason), line);
        }
        if let Some(store) = call.store.filter(|_| !ends) {
            payload::normalize_privately(&mut value)?;
            if let Some(schema) = call.result.filter(|schema| !schema.accepts(&value)) {
                return Err(format!(
                    "its result breaks its schema: {}",
                    schema.explain_privately(&value)
                ));
            }
            let stored = self.scope.store(store, Value::from(&value));
            stored.map_err(|fault| fault.message().to_owned())?;
        }
        for (name, data) in events {
            let details = Details { data: Some(Value::from(&data)), ..Details::default() };
            self.work.enqueue_parcel(Parcel { name, source: Source::Send, details });
        }
        Ok(again)
    }

    /// Ends the root chart if an extension has ended the conversation.
    pub(super) fn end_if_over(&mut self) {
        if self.world.ledger.as_mut().is_some_and(|ledger| std::mem::take(&mut ledger.is_over)) {
            self.abandon();
            self.break_off_macrostep();
        }
    }
}
