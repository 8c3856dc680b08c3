//! The datamodel, in either tier.

use std::time::Duration;

use serde_json::{Map, Value as Json};

use super::{Misfit, unsaveable};
use crate::chart::program::Op;
use crate::chart::set::States;
use crate::chart::table::{ROOT, Tables, Variable, VariableId};
use crate::checkpoint::format::{self, Name};
use crate::checkpoint::values::{Reader, Writer, read_one, write_one};
use crate::error::Error;
use crate::value::js::Value;
use crate::work::{View, Worker};

pub(super) fn former_names(tables: &Tables) -> Vec<(Name, Vec<Name>)> {
    let names = |Variable { name, was, .. }: &Variable| {
        (Name::from(*name), was.iter().map(|&old| old.into()).collect())
    };
    tables.variables.iter().filter(|variable| !variable.was.is_empty()).map(names).collect()
}

/// Gives the variables that a later version of the chart has renamed the names that they have here.
pub(super) fn undo_later_renames(tables: &Tables, saved: &mut format::Chart) {
    for (new, former) in std::mem::take(&mut saved.was) {
        let old = former.into_iter().find(|old| tables.find_variable(old).is_some());
        let (None, Some(old)) = (tables.find_variable(&new), old) else { continue };
        // In place, since a shared value must be read before the references to it.
        for values in [Some(&mut saved.data), saved.presets.as_object_mut()].into_iter().flatten() {
            let rename = |(name, json)| (if name == new { old.to_string() } else { name }, json);
            *values = std::mem::take(values).into_iter().map(rename).collect();
        }
        for name in saved.bound.iter_mut().filter(|name| **name == new) {
            name.clone_from(&old);
        }
    }
}

/// A variable that is gone beside one that is new may have been renamed, and its value would be lost unseen.
pub(super) fn check_renames(tables: &Tables, saved: &format::Chart) -> Result<(), Misfit> {
    let is_lost = |(name, value): &(&String, &Json)| {
        tables.find_variable(name).is_none()
            && value["$"] != "undefined"
            && !tables.dropped.contains(&name.as_str())
            && !saved.undeclared.iter().any(|other| other == *name)
    };
    let Some((gone, _)) = saved.data.iter().find(is_lost) else { return Ok(()) };
    let globals = saved.script.as_ref().map(|script| &script.globals);
    let is_stored = |name: &&str| {
        saved.data.contains_key(*name) || globals.is_some_and(|globals| globals.contains_key(*name))
    };
    let is_new = |variable: &&Variable| {
        !variable.is_loop && !is_stored(&variable.name) && !variable.was.iter().any(is_stored)
    };
    match tables.variables.iter().find(is_new) {
        None => Ok(()),
        Some(Variable { name: new, .. }) => Err(format!(
            "its variable `{gone}` is gone and `{new}` is new; if that is a rename, give `{new}` \
             `rs:was=\"{gone}\"`, and if not, give the <datamodel> `rs:dropped=\"{gone}\"`"
        )),
    }
}

impl View<'_> {
    pub(super) fn undeclared_variables(self) -> Vec<Name> {
        let loops = self.work.tables.variables.iter().filter(|variable| variable.is_loop);
        let strays = self.work.variables.strays.iter().map(|(name, _)| name.clone().into());
        loops.map(|variable| variable.name.into()).chain(strays).collect()
    }

    pub(super) fn save_presets(self) -> Result<Json, Error> {
        let presets = self.work.variables.presets.as_ref();
        presets.map_or(Ok(Json::Null), write_one).map_err(unsaveable("the starting data"))
    }

    pub(super) fn save_data(self) -> Result<(Map<String, Json>, Option<format::Script>), Error> {
        let blame = |name: &str, reason| unsaveable(format!("`{name}`"))(reason);
        let variables = self.work.tables.variables;
        if let Some(script) = self.scope.script() {
            let names: Vec<_> = variables.iter().map(|variable| variable.name).collect();
            let saved = script.save(&names, self.work.suspended.is_some());
            let saved = saved.map_err(|(name, reason)| blame(&name, reason))?;
            return serde_json::from_str(&saved)
                .map_err(|error| unsaveable("the script")(error.to_string()));
        }
        let own =
            (0..).zip(variables).map(|(id, variable)| (variable.name, self.scope.variable(id)));
        let strays = self.work.variables.strays.iter();
        let (names, values): (Vec<_>, Vec<_>) =
            own.chain(strays.map(|(name, value)| (name.as_str(), value.clone()))).unzip();
        let mut writer = Writer::new(&values);
        let entries = names.into_iter().zip(&values).map(|(name, value)| {
            Ok((name.to_owned(), writer.write(value).map_err(|reason| blame(name, reason))?))
        });
        Ok((entries.collect::<Result<_, Error>>()?, None))
    }
}

impl Worker<'_> {
    /// A new variable gets its initial value, and so does one that was unset and no longer can be. One that the chart does not have is carried along, in the
    /// script tier as a global, unless it has been dropped.
    pub(super) fn restore_data(
        &mut self,
        saved: &format::Chart,
        active: &States,
    ) -> Result<(), Misfit> {
        let (tables, is_script) = (self.work.tables, self.scope.script().is_some());
        if !saved.bound.is_empty() {
            self.work.variables.bound = tables.remaining_variables(&saved.bound);
        }
        let globals = saved.script.iter().flat_map(|script| script.globals.keys());
        let names = saved.data.keys().chain(globals.filter(|_| is_script));
        let mut known: Vec<_> = names.map(|name| tables.find_variable(name)).collect();
        if is_script {
            self.restore_script(saved, &known, active)?;
        } else {
            let mut reader = Reader::default();
            for ((name, json), id) in saved.data.iter().zip(&mut known) {
                let value = reader.read(json).map_err(|reason| format!("`{name}`: {reason}"))?;
                match *id {
                    Some(variable) if self.refuses_unset(variable, json) => *id = None,
                    Some(variable) => self.restore_variable(variable, value)?,
                    None if tables.dropped.contains(&name.as_str()) => {}
                    None => self.work.variables.strays.push((name.clone(), value)),
                }
            }
        }
        for &state in [ROOT].iter().chain(active) {
            for (_, op) in tables.state(state).on_entry {
                if let Op::Bind { variable, action, late } = *op
                    && !known.contains(&Some(variable))
                {
                    if late {
                        self.work.variables.bound.push(variable);
                    }
                    // As at the start, a variable whose expression fails is left without a value.
                    _ = self.scope.run(action);
                }
            }
        }
        Ok(())
    }

    fn restore_script(
        &mut self,
        saved: &format::Chart,
        known: &[Option<VariableId>],
        active: &States,
    ) -> Result<(), Misfit> {
        let tables = self.work.tables;
        // The top level runs as it did at the start, to declare its functions again.
        if !saved.presets.is_null() {
            let presets = read_one(&saved.presets)?;
            let kept = presets
                .entries()
                .into_iter()
                .filter(|(name, _)| !tables.dropped.contains(&&**name));
            let presets = Value::object(kept);
            for (name, value) in presets.entries() {
                // One that no longer fits has been overwritten since, or is refused below.
                _ = tables.find_variable(&name).map(|id| self.restore_variable(id, value));
            }
            self.work.variables.presets = Some(presets);
        }
        let started = saved.script.as_ref().map(|script| script.started / 1e3);
        let started = started.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let now = self.scope.system().now;
        // Half a millisecond keeps rounding from giving the millisecond before.
        self.scope.system_mut().now =
            started.map_or(now, |started| started + Duration::from_micros(500));
        self.scope.set_active(&States::new());
        self.run_top_level();
        self.work.internal.clear();
        self.scope.system_mut().now = now;
        self.scope.set_active(active);

        let mut entries = Vec::new();
        for ((name, json), &id) in saved.data.iter().zip(known) {
            if !id.is_some_and(|id| self.refuses_unset(id, json)) {
                entries.push((id.map_or(&**name, |id| tables.variable(id).name), json));
            }
        }
        // A global that has become a variable may have another name as one.
        let mut script = serde_json::json!(saved.script);
        if let Some(Json::Object(globals)) = script.get_mut("globals") {
            let present = |name: String| {
                tables.find_variable(&name).map_or(name, |id| tables.variable(id).name.into())
            };
            *globals = std::mem::take(globals)
                .into_iter()
                .map(|(name, json)| (present(name), json))
                .collect();
        }
        let text = serde_json::json!([entries, script]).to_string();
        self.load_script(&text)?;
        for &id in known.iter().flatten() {
            self.restore_variable(id, self.scope.variable(id))?;
        }
        // Checking each variable has put a copy in its place, which has lost its identity.
        self.load_script(&text)
    }

    fn load_script(&self, saved: &str) -> Result<(), Misfit> {
        self.scope.script().map_or(Ok(()), |script| script.load(saved, self.work.tables.dropped))
    }

    /// Whether `saved` is no value at all, and the variable must now have one. It then keeps the one that it has.
    fn refuses_unset(&mut self, id: VariableId, saved: &Json) -> bool {
        if saved["$"] != "undefined" {
            return false;
        }
        let initial = self.scope.variable(id);
        _ = self.scope.set_variable(id, Value::Undefined);
        let is_refused = !self.scope.variable(id).is_nullish();
        if is_refused {
            _ = self.scope.set_variable(id, initial);
        }
        is_refused
    }

    fn restore_variable(&mut self, id: VariableId, value: Value) -> Result<(), Misfit> {
        match self.scope.set_variable(id, value.clone()) {
            Ok(()) if self.scope.variable(id).type_of() == value.type_of() => Ok(()),
            Ok(()) => Err(format!(
                "`{}` has changed its type, and no longer takes a {}",
                self.work.tables.variable(id).name,
                value.type_of()
            )),
            // A variable that was never assigned holds a blank, which need not fit its schema.
            Err(_) if value.is_nullish() && self.scope.variable(id).is_nullish() => Ok(()),
            Err(_) if self.scope.blank_variable(id).to_json().ok() == value.to_json().ok() => {
                Ok(())
            }
            Err(fault) => Err(fault.message().to_owned()),
        }
    }
}
