//! A machine with its chart's types erased, so that an edit compiles little besides the chart.

use std::time::SystemTime;

use serde_json::Value as Json;

use crate::chart::Chart;
use crate::chart::table::Tables;
use crate::error::Error;
use crate::machine::{Machine, MachineBuilder};
use crate::protocol::Usage;
use crate::work::Conversation;

pub(super) trait Subject {
    fn conversation(&mut self) -> &mut Conversation;
    fn spent(&self) -> Usage;
    /// As `Debug` shows it, and so without private values.
    fn shown_output(&self) -> Option<String>;
}

impl<C: Chart> Subject for Machine<C> {
    fn conversation(&mut self) -> &mut Conversation {
        self.conversation_mut()
    }

    fn spent(&self) -> Usage {
        self.usage()
    }

    fn shown_output(&self) -> Option<String> {
        self.output().map(|output| format!("{output:?}"))
    }
}

type Loaded = Result<Box<dyn Subject>, Error>;

/// Makes one chart's machines.
pub(super) struct Loader {
    pub(super) tables: &'static Tables,
    pub(super) start: fn(Json, SystemTime) -> Loaded,
    pub(super) restore: fn(&str) -> Loaded,
}

impl Loader {
    pub(super) fn of<C: Chart>() -> Self {
        Self {
            tables: C::TABLES,
            start: |data, now| Ok(Box::new(builder::<C>().now(now).start_with(data)?)),
            restore: |checkpoint| Ok(Box::new(builder::<C>().restore(checkpoint.as_bytes())?)),
        }
    }
}

fn builder<C: Chart>() -> MachineBuilder<C> {
    let mut builder = Machine::builder(uuid::Uuid::new_v4().to_string()).record_steps();
    builder.settings.is_watched = true;
    builder
}
