//! The bytes of a stored conversation: a line of bookkeeping, and then its checkpoint.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Record;
use crate::checkpoint::damaged;
use crate::error::Error;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) incarnation: String,
    /// How many entries its history has.
    pub(super) entries: u64,
    pub(super) deadline: Option<SystemTime>,
    /// Each effect in flight, and until when the process that runs it can be trusted to be alive.
    pub(super) leases: Vec<(u64, SystemTime)>,
}

impl Header {
    pub(super) fn read(record: &Record) -> Result<(Self, &[u8]), Error> {
        let mut lines = record.bytes.splitn(2, |byte| *byte == b'\n');
        let header = serde_json::from_slice(lines.next().unwrap_or_default());
        Ok((
            header.map_err(|error| damaged(format!("its record is malformed: {error}")))?,
            lines.next().unwrap_or_default(),
        ))
    }

    pub(super) fn write(&self, checkpoint: &[u8]) -> Record {
        let mut bytes = serde_json::to_vec(self).expect("the times are after 1970");
        bytes.push(b'\n');
        bytes.extend(checkpoint);
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Record { version: (high ^ low).cast_signed(), bytes }
    }

    pub(super) fn wake_at(&self) -> Option<SystemTime> {
        self.leases.iter().map(|(_, until)| *until).chain(self.deadline).min()
    }

    pub(super) fn lease(&mut self, effect: u64) -> Option<&mut SystemTime> {
        self.leases.iter_mut().find(|(own, _)| *own == effect).map(|(_, until)| until)
    }
}
