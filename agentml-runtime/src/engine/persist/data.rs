//! The datamodel, in either tier.

use std::time::Duration;

use serde_json::{Map, Value as Json};

use super::{Refusal, unsaveable};
use crate::chart::Chart;
use crate::chart::program::Op;
use crate::chart::set::Set;
use crate::chart::table::{ROOT, Variable};
use crate::checkpoint::format::{self, Name};
use crate::checkpoint::values::{Reader, Writer, read_one, write_one};
use crate::engine::{Engine, World};
use crate::error::Error;
use crate::value::js::Value;

/// A script's variables, as a checkpoint reaches them.
pub trait Environment {
    /// Notes the functions that the top level has declared, which a restored script will have again.
    fn note_declarations(&self, now_millis: f64);
    /// JSON that holds `data` and `script`, or else the variable that cannot be saved and the reason.
    ///
    /// The copies of arrays that loops are going through are needed only `with_loops`.
    fn save(&self, variables: &[&str], with_loops: bool) -> Result<String, (String, String)>;
    /// Takes JSON as [`Self::save`] gives it, with each variable under its present name.
    fn load(&self, saved: &str) -> Result<(), String>;
}

type SavedData = Map<String, Json>;

/// What a chart holds only so as to put it in its next checkpoint.
#[derive(Default)]
pub(crate) struct Carried {
    /// Variables that another version of the chart has, and that may meet this conversation again.
    strays: Vec<(String, Value)>,
    /// The starting values, on which a script's top level runs again.
    pub(crate) presets: Option<Value>,
}

pub(super) fn find_variable<C: Chart>(name: &str) -> Option<u16> {
    let found =
        (0..).zip(C::TABLES.variables).find(|(_, it)| it.name == name || it.was.contains(&name));
    found.map(|(variable, _)| variable)
}

fn variable<C: Chart>(id: u16) -> &'static Variable<C> {
    &C::TABLES.variables[usize::from(id)]
}

pub(super) fn former_names<C: Chart>() -> Vec<(Name, Vec<Name>)> {
    let renamed = C::TABLES.variables.iter().filter(|it| !it.was.is_empty());
    renamed.map(|it| (it.name.into(), it.was.iter().map(|&old| old.into()).collect())).collect()
}

/// Gives the variables that a later version of the chart has renamed the names that they have here.
pub(super) fn undo_later_renames<C: Chart>(saved: &mut format::Chart) {
    for (new, former) in std::mem::take(&mut saved.was) {
        let old = former.into_iter().find(|old| find_variable::<C>(old).is_some());
        let (None, Some(old)) = (find_variable::<C>(&new), old) else { continue };
        // In place, since a shared value must be read before the references to it.
        for values in [Some(&mut saved.data), saved.presets.as_object_mut()].into_iter().flatten() {
            let rename = |(name, json)| (if name == new { old.to_string() } else { name }, json);
            *values = std::mem::take(values).into_iter().map(rename).collect();
        }
        saved.bound.iter_mut().filter(|name| **name == new).for_each(|name| name.clone_from(&old));
    }
}

impl<C: Chart> Engine<C> {
    pub(super) fn save_presets(&self) -> Result<Json, Error> {
        let presets = self.carried.as_ref().and_then(|carried| carried.presets.as_ref());
        presets.map_or(Ok(Json::Null), write_one).map_err(unsaveable("the starting data"))
    }

    pub(super) fn save_data(&self) -> Result<(SavedData, Option<format::Script>), Error> {
        let blame = |name: &str, reason| unsaveable(format!("`{name}`"))(reason);
        if let Some(script) = C::TABLES.script {
            let names: Vec<_> = C::TABLES.variables.iter().map(|variable| variable.name).collect();
            let saved = script(&self.data).save(&names, self.suspended.is_some());
            let saved = saved.map_err(|(name, reason)| blame(&name, reason))?;
            return serde_json::from_str(&saved)
                .map_err(|error| unsaveable("the script")(error.to_string()));
        }
        let strays = self.carried.iter().flat_map(|carried| &carried.strays);
        let own = C::TABLES.variables.iter().map(|it| (it.name, (it.get)(&self.data)));
        let (names, values): (Vec<_>, Vec<_>) =
            own.chain(strays.map(|(name, value)| (name.as_str(), value.clone()))).unzip();
        let mut writer = Writer::new(&values);
        let entries = names.into_iter().zip(&values).map(|(name, value)| {
            Ok((name.to_owned(), writer.write(value).map_err(|reason| blame(name, reason))?))
        });
        Ok((entries.collect::<Result<_, Error>>()?, None))
    }

    /// A new variable gets its initial value. One that the chart does not have is carried along, in the
    /// script tier as a global.
    pub(super) fn restore_data(
        &mut self,
        saved: &format::Chart,
        world: &mut World,
    ) -> Result<(), Refusal> {
        *self.bound = saved.bound.iter().filter_map(|name| find_variable::<C>(name)).collect();
        let globals = saved.script.iter().flat_map(|script| script.globals.keys());
        let names = saved.data.keys().chain(globals.filter(|_| C::TABLES.script.is_some()));
        let known: Vec<_> = names.map(|name| find_variable::<C>(name)).collect();
        if C::TABLES.script.is_some() {
            self.restore_script(saved, &known, world)?;
        } else {
            let mut reader = Reader::default();
            for ((name, json), id) in saved.data.iter().zip(&known) {
                let value = reader.read(json).map_err(|reason| format!("`{name}`: {reason}"))?;
                match id {
                    Some(id) => self.put(*id, value)?,
                    None => self.carried.get_or_insert_default().strays.push((name.clone(), value)),
                }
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
        let entries = saved.data.iter().zip(known);
        let entries = entries
            .map(|((name, json), id)| (id.map_or(&**name, |id| variable::<C>(id).name), json));
        let text = serde_json::json!([entries.collect::<Vec<_>>(), saved.script]).to_string();

        // The top level runs as it did at the start, to declare its functions again.
        if !saved.presets.is_null() {
            let presets = read_one(&saved.presets)?;
            for (name, value) in presets.entries() {
                // One that no longer fits has been overwritten since, or is refused below.
                _ = find_variable::<C>(&name).map(|id| self.put(id, value));
            }
            self.carried.get_or_insert_default().presets = Some(presets);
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
