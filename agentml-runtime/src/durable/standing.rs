//! How a stored conversation stands, with nothing private.

use serde_json::Value as Json;

use crate::chart::Chart;
use crate::chart::table::Tables;
use crate::checkpoint::Known;
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::Approval;

/// What is shown of a conversation besides its history.
#[derive(Debug, Clone)]
pub struct Standing {
    /// How many entries its history has had.
    pub entries: u64,
    /// The ids of the active states.
    pub states: Vec<&'static str>,
    /// The serialised `Output`, with `<private>` for each part that is.
    pub output: Option<Json>,
    /// The calls that wait for any role.
    pub approvals: Vec<Approval>,
    /// Whether it waits for a model or a host function.
    pub is_busy: bool,
    /// Whether the chart has ended.
    pub is_done: bool,
    /// Tells it from another conversation that has had its id.
    pub incarnation: Option<String>,
}

impl Standing {
    /// That of a checkpoint whose history has had so many entries.
    pub fn of<C: Chart>(mut checkpoint: Known, entries: u64) -> Result<Self, Error> {
        let machine = Machine::<C>::builder("").restore_from(checkpoint.read()?)?;
        let output = machine.output().and_then(|output| serde_json::to_value(output).ok());
        let conversation = machine.conversation();
        Ok(Self {
            entries,
            states: conversation.active_ids(),
            output: output.map(|output| masked(C::TABLES, output)),
            approvals: conversation.approvals(),
            is_busy: conversation.awaits_call(),
            is_done: machine.is_done(),
            incarnation: conversation.world.incarnation().map(Into::into),
        })
    }
}

fn masked(tables: &Tables, mut output: Json) -> Json {
    for &(state, field) in tables.private_outputs {
        let part = match (output.get_mut(state), field) {
            (Some(data), Some(field)) => data.get_mut(field),
            (data, _) => data,
        };
        part.into_iter().for_each(|part| *part = "<private>".into());
    }
    output
}
