//! A `<foreach>` that began in the script tier and goes on natively.

use std::collections::HashMap;

use super::Misfit;
use crate::chart::program::Op;
use crate::checkpoint::format;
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
}
