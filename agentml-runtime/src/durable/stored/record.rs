//! The bytes of a stored conversation: a line of bookkeeping, and then its checkpoint.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::checkpoint::damaged;
use crate::durable::Record;
use crate::durable::turn::{Held, Turn};
use crate::error::Error;
use crate::protocol::Effect;

/// A time's nanoseconds have up to this many more digits after a renewal.
const ROOM_PER_LEASE: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) incarnation: String,
    /// How many entries its history has had.
    pub(super) entries: u64,
    pub(super) deadline: Option<SystemTime>,
    /// Each effect in flight, and until when the process that runs it can be trusted to be alive.
    pub(super) leases: Vec<(u64, SystemTime)>,
    /// The results that the chart has yet to take, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) held: Vec<Held>,
    /// Since when it has had a held result or an untaken error. It stays due meanwhile, so that a process
    /// with a corrected chart finds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) troubled: Option<SystemTime>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ended: Option<SystemTime>,
    /// Whether the store has approvals of it listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_approvals: bool,
}

/// A record without its checkpoint, which is all that renewing a lease needs.
#[derive(Clone)]
pub(super) struct Head {
    pub(super) version: i64,
    pub(super) header: Header,
    /// The length of the header's line.
    pub(super) bytes: usize,
}

impl Head {
    pub(super) fn of(record: &Record) -> Result<Self, Error> {
        let line = record.bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
        // serde's own message could quote a held result.
        let header = serde_json::from_slice(line).map_err(|error| {
            damaged(format!("its record is malformed at column {}", error.column()))
        })?;
        Ok(Self { version: record.version, header, bytes: line.len() })
    }

    /// The checkpoint in the record that this was read from.
    pub(super) fn checkpoint<'a>(&self, record: &'a Record) -> &'a [u8] {
        record.bytes.get(self.bytes + 1..).unwrap_or_default()
    }

    /// The header's line for a new version, if it still fits in the place of the old one.
    pub(super) fn rewritten(&self) -> Option<Record> {
        let mut bytes = self.header.line();
        (bytes.len() <= self.bytes).then(|| {
            bytes.resize(self.bytes, b' ');
            Record { version: new_version(), bytes }
        })
    }
}

fn new_version() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    (high ^ low).cast_signed()
}

impl Header {
    fn line(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("the times are after 1970")
    }

    pub(super) fn write(self, checkpoint: &[u8]) -> (Head, Record) {
        let mut bytes = self.line();
        bytes.resize(bytes.len() + ROOM_PER_LEASE * self.leases.len(), b' ');
        let head = Head { version: new_version(), header: self, bytes: bytes.len() };
        bytes.push(b'\n');
        bytes.extend(checkpoint);
        let record = Record { version: head.version, bytes };
        (head, record)
    }

    /// When the next timer falls due, or the next lease runs out.
    pub(super) fn next_due(&self) -> Option<SystemTime> {
        self.leases.iter().map(|(_, until)| *until).chain(self.deadline).min()
    }

    pub(super) fn wake_at(&self) -> Option<SystemTime> {
        if self.held.is_empty() { self.next_due().or(self.troubled) } else { self.troubled }
    }

    pub(super) fn lease(&mut self, effect: u64) -> Option<&mut SystemTime> {
        self.leases.iter_mut().find(|(own, _)| *own == effect).map(|(_, until)| until)
    }

    /// Keeps a call's result in place of its lease, so that the call is not made again.
    pub(super) fn hold(&mut self, result: Held, now: SystemTime) {
        self.leases.retain(|(effect, _)| *effect != result.effect);
        self.held.push(result);
        self.troubled = Some(now);
    }

    /// Brings this up to `turn`, and leases the effects that no living process is running. It gives those,
    /// each with whether a process had it before.
    pub(super) fn follow(
        &mut self,
        turn: &mut Turn,
        now: SystemTime,
        until: SystemTime,
    ) -> Vec<(Effect, bool)> {
        for entry in &mut turn.entries {
            self.entries += 1;
            entry.number = self.entries;
        }
        (self.deadline, self.has_approvals) = (turn.deadline, !turn.approvals.is_empty());
        self.troubled = (turn.has_untaken_error || !self.held.is_empty()).then_some(now);
        // A late result is part of the end, and must stay in the history for as long.
        self.ended = self.ended.filter(|_| turn.entries.is_empty()).or(turn.is_done.then_some(now));
        let (earlier, mut claimed) = (std::mem::take(&mut self.leases), Vec::new());
        for effect in turn.effects.drain(..) {
            let number = effect.id.0;
            match earlier.iter().find(|(own, _)| *own == number) {
                Some(&lease) if lease.1 > now => self.leases.push(lease),
                None if self.held.iter().any(|held| held.effect == number) => {}
                lapsed => {
                    self.leases.push((number, until));
                    claimed.push((effect, lapsed.is_some()));
                }
            }
        }
        claimed
    }
}
