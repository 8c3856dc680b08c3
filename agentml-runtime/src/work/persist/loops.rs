//! A `<foreach>` that goes on after an edit.

use std::collections::HashMap;

use super::Misfit;
use crate::chart::program::Op;
use crate::chart::table::Variable;
use crate::checkpoint::format::{self, Name};
use crate::checkpoint::values::Reader;
use crate::value::js::Value;
use crate::work::Worker;

impl Worker<'_> {
    /// The script tier loops over indices, and keeps the items with its variables.
    pub(super) fn restore_script_loops(&mut self, saved: &format::Chart) -> Result<(), Misfit> {
        let tables = self.work.tables;
        let (Some(script), None, Some(suspended), Some(cursor)) =
            (&saved.script, self.scope.script(), &self.work.suspended, &mut self.work.cursor)
        else {
            return Ok(());
        };
        // An item can refer to any value that was written before it.
        let mut reader = Reader::default();
        let values = saved.data.iter().chain(&script.globals).chain(&script.loops);
        let values: HashMap<_, _> = values.map(|(key, json)| (&**key, reader.read(json))).collect();
        let (_, block) = suspended.block(tables).expect("a suspended step has a block");
        let position = cursor.next - 1;
        let open = block[..position].windows(2).filter_map(|pair| match (&pair[0].1, &pair[1].1) {
            (Op::Loop(_, key), Op::Next { end, .. }) if usize::from(*end) > position => Some(*key),
            _ => None,
        });
        for (key, (items, _)) in open.zip(&mut cursor.loops) {
            let Some(Ok(Value::Array(own))) = values.get(key) else {
                return Err(format!("it is in a <foreach> whose items, `{key}`, it cannot find"));
            };
            items.clone_from(own);
        }
        Ok(())
    }

    /// A loop's own variables have no `<data>` to take an `rs:was`. If one is new, each open loop sets its own again.
    pub(super) fn rebind_loops(&mut self, saved: &format::Chart) -> Result<(), Misfit> {
        let tables = self.work.tables;
        let is_new =
            |own: &Variable| own.is_loop && saved.undeclared.iter().all(|name| *name != own.name);
        let is_gone = |name: &Name| tables.find_variable(name).is_none();
        let (Some(suspended), Some(cursor)) = (&self.work.suspended, &self.work.cursor) else {
            return Ok(());
        };
        if !tables.variables.iter().any(is_new) || !saved.undeclared.iter().any(is_gone) {
            return Ok(());
        }
        let (_, block) = suspended.block(tables).expect("a suspended step has a block");
        let position = cursor.next - 1;
        let open = block[..position].iter().filter_map(|(_, op)| match *op {
            Op::Next { item, index, end } if usize::from(end) > position => Some((item, index)),
            _ => None,
        });
        for ((item, index), (items, taken)) in open.zip(&cursor.loops) {
            let Some(at) = taken.checked_sub(1) else { continue };
            let value = items.get(at).cloned().unwrap_or_default();
            let stores = [(item, value)]
                .into_iter()
                .chain(index.map(|index| (index, Value::Number(at as f64))));
            for (store, value) in stores {
                self.scope.store(store, value).map_err(|fault| fault.message().to_owned())?;
            }
        }
        Ok(())
    }
}
