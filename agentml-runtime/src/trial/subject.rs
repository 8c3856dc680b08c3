//! A machine with its chart's types erased, so that an edit compiles little besides the chart.

use std::time::SystemTime;

use serde_json::Value as Json;

use super::wire::Setup;
use crate::chart::Chart;
use crate::chart::table::Tables;
use crate::error::Error;
use crate::machine::{Machine, MachineBuilder};
use crate::protocol::Usage;
use crate::work::Conversation;

pub(super) trait Subject: Send {
    fn conversation(&mut self) -> &mut Conversation;
    fn spent(&self) -> Usage;
    /// As `Debug` shows it, and so without private values.
    fn shown_output(&self) -> Option<String>;
    fn whole_output(&self) -> Option<Json>;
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

    fn whole_output(&self) -> Option<Json> {
        serde_json::to_value(self.output()?).ok()
    }
}

type Loaded = Result<Box<dyn Subject>, Error>;

/// Makes one chart's machines.
#[derive(Clone, Copy)]
pub(super) struct Loader {
    pub(super) tables: &'static Tables,
    pub(super) start: fn(&Setup, Json, SystemTime) -> Loaded,
    pub(super) restore: fn(&Setup, &str) -> Loaded,
}

impl Loader {
    pub(super) fn of<C: Chart>() -> Self {
        Self {
            tables: C::TABLES,
            start: |setup, data, now| Ok(Box::new(builder::<C>(setup).now(now).start_with(data)?)),
            restore: |setup, saved| Ok(Box::new(builder::<C>(setup).restore(saved.as_bytes())?)),
        }
    }
}

fn builder<C: Chart>(setup: &Setup) -> MachineBuilder<C> {
    let id = setup.id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let mut builder = Machine::builder(id).record_steps();
    (builder.settings.is_watched, builder.settings.is_audited) = (true, setup.is_audited);
    builder
}
