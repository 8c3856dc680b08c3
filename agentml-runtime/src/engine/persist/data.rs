//! The datamodel, in either tier.

use std::time::Duration;

use serde_json::{Map, Value as Json};

use super::{Refusal, unsaveable};
use crate::chart::Chart;
use crate::checkpoint::format;
use crate::checkpoint::values::{Reader, Writer};
use crate::engine::{Engine, World};
use crate::error::Error;
use crate::js::Value;
use crate::program::Op;
use crate::set::Set;
use crate::table::{ROOT, Variable};

/// A script's variables, as a checkpoint reaches them.
pub trait Environment {
    /// Notes the functions that the top level has declared, which a restored script will have again.
    fn note_declarations(&self, now_millis: f64);
    /// JSON that holds `data` and `script`, or else the variable that cannot be saved and the reason.
    ///
    /// The copies of arrays that loops are going through are needed only `with_loops`.
    fn save(&self, variables: &[&str], with_loops: bool) -> Result<String, (String, String)>;
    /// Takes JSON as [`Self::save`] gives it, with each variable under its present name or none.
    fn load(&self, saved: &str) -> Result<(), String>;
}

type SavedData = Map<String, Json>;

pub(super) fn find_variable<C: Chart>(name: &str) -> Option<u16> {
    let found =
        (0..).zip(C::TABLES.variables).find(|(_, it)| it.name == name || it.was.contains(&name));
    found.map(|(variable, _)| variable)
}

fn variable<C: Chart>(id: u16) -> &'static Variable<C> {
    &C::TABLES.variables[usize::from(id)]
}

impl<C: Chart> Engine<C> {
    pub(super) fn save_data(&self) -> Result<(SavedData, Option<format::Script>), Error> {
        let names = C::TABLES.variables.iter().map(|variable| variable.name);
        let blame = |name: &str, reason| unsaveable(format!("`{name}`"))(reason);
        if let Some(script) = C::TABLES.script {
            let saved =
                script(&self.data).save(&names.collect::<Vec<_>>(), self.suspended.is_some());
            let saved = saved.map_err(|(name, reason)| blame(&name, reason))?;
            return serde_json::from_str(&saved)
                .map_err(|error| unsaveable("the script")(error.to_string()));
        }
        let values: Vec<_> =
            C::TABLES.variables.iter().map(|variable| (variable.get)(&self.data)).collect();
        let mut writer = Writer::new(&values);
        let entries = names.zip(&values).map(|(name, value)| {
            Ok((name.to_owned(), writer.write(value).map_err(|reason| blame(name, reason))?))
        });
        Ok((entries.collect::<Result<_, Error>>()?, None))
    }

    /// A variable that the chart no longer has is dropped, and a new one gets its initial value.
    pub(super) fn restore_data(
        &mut self,
        saved: &format::Chart,
        world: &mut World,
    ) -> Result<(), Refusal> {
        self.bound = saved.bound.iter().filter_map(|name| find_variable::<C>(name)).collect();
        let known: Vec<_> = saved.data.keys().map(|name| find_variable::<C>(name)).collect();
        if C::TABLES.script.is_some() {
            self.restore_script(saved, &known, world)?;
        } else {
            let mut reader = Reader::default();
            for ((name, json), id) in saved.data.iter().zip(&known) {
                let value = reader.read(json).map_err(|reason| format!("`{name}`: {reason}"))?;
                id.map_or(Ok(()), |id| self.put(id, value))?;
            }
        }
        for state in [ROOT].into_iter().chain(self.context.active.iter()) {
            for (_, op) in C::TABLES.state(state).on_entry {
                if let Op::Bind { variable, action, late } = *op
                    && !known.contains(&Some(variable))
                {
                    self.bound.extend(late.then_some(variable));
                    // As at the start, a variable whose expression fails is left without a value.
                    _ = action(&mut self.data, &self.context);
                }
            }
        }
        Ok(())
    }

    fn restore_script(
        &mut self,
        saved: &format::Chart,
        known: &[Option<u16>],
        world: &mut World,
    ) -> Result<(), Refusal> {
        let Some(script) = C::TABLES.script else { return Ok(()) };
        let entries = saved
            .data
            .values()
            .zip(known)
            .map(|(json, id)| (id.map(|id| variable::<C>(id).name), json));
        let text = serde_json::json!([entries.collect::<Vec<_>>(), saved.script]).to_string();

        // The top level runs as it did at the start, to declare its functions again.
        for (json, id) in saved.data.values().zip(known) {
            if let (Some(id), Ok(value)) =
                (id.filter(|id| self.bound.contains(id)), Reader::default().read(json))
            {
                self.put(id, value)?;
            }
        }
        let started =
            saved.script.as_ref().and_then(|it| Duration::try_from_secs_f64(it.started / 1e3).ok());
        let (now, active) =
            (self.context.now, std::mem::replace(&mut self.context.active, C::Set::EMPTY));
        self.context.now = started.map_or(now, |started| started + Duration::from_micros(500));
        self.run_top_level(world);
        self.internal.clear();
        (self.context.now, self.context.active) = (now, active);

        script(&self.data).load(&text)?;
        for &id in known.iter().flatten() {
            self.put(id, (variable::<C>(id).get)(&self.data))?;
        }
        // Checking and typing each variable has put a copy in its place.
        script(&self.data).load(&text)
    }

    fn put(&mut self, id: u16, value: Value) -> Result<(), Refusal> {
        let Variable { name, get, set, .. } = variable::<C>(id);
        match set(&mut self.data, value.clone()) {
            Ok(()) if get(&self.data).type_of() == value.type_of() => Ok(()),
            Ok(()) => Err(format!(
                "`{name}` has changed its type, and no longer takes a {}",
                value.type_of()
            )),
            // It has never been given a value that fits.
            Err(_) if value.is_nullish() && get(&self.data).is_nullish() => Ok(()),
            Err(_) if get(&C::blank_data()).to_json().ok() == value.to_json().ok() => Ok(()),
            Err(fault) => Err(fault.message().to_owned()),
        }
    }
}
