//! One element on a connection: in the transaction that its conversation believes it is in, and only once.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::database::atomically;
use super::sql::Counters;
use super::{Element, Result, graph, keys, once, records, sql, vectors};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transaction {
    Plain,
    /// It has a savepoint, so a failure leaves it to the chart.
    Nested,
}

impl Transaction {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Plain => "transaction",
            Self::Nested => "savepoint",
        }
    }

    pub(super) fn remembered(name: Option<&Json>) -> Option<Self> {
        [Self::Plain, Self::Nested]
            .into_iter()
            .find(|kind| name.is_some_and(|name| name == kind.name()))
    }
}

/// What an element does to its database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Reads,
    Writes,
    /// It may commit a transaction.
    Commits,
    /// It can be repeated, and may not stand in a transaction of ours: it starts one, say.
    Controls,
}

pub(super) struct Statement {
    element: Element,
    pub(super) access: Access,
    transaction: Option<Transaction>,
    counters: Option<Counters>,
    /// The vector of its text.
    embedded: Option<Vec<f32>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Done {
    pub(super) value: Json,
    /// They are there after SQL that writes.
    pub(super) counters: Option<Counters>,
    #[serde(skip)]
    pub(super) transaction: Option<Transaction>,
    /// It has rolled back a transaction that this connection did not have.
    #[serde(skip)]
    pub(super) was_lost: bool,
}

impl Statement {
    pub(super) fn new(
        element: Element,
        transaction: Option<Transaction>,
        counters: Option<Counters>,
        embedded: Option<Vec<f32>>,
    ) -> Result<Self> {
        let access = match element.name() {
            "get" | "search" | "recall" | "vectorindex" | "getnode" | "getedge" | "graphquery"
            | "graphpath" | "neighbors" => Access::Reads,
            "embed" if element.get::<String>("key")?.is_none() => Access::Reads,
            "commit" | "release" => Access::Commits,
            "begin" | "rollback" | "savepoint" => Access::Controls,
            "query" | "sql" | "exec" => sql::access(&element.require::<String>("sql")?),
            _ => Access::Writes,
        };
        Ok(Self { element, access, transaction, counters, embedded })
    }

    pub(super) fn run(self, connection: &Connection) -> Result<Done> {
        match (self.transaction, connection.is_autocommit()) {
            (Some(_), true) if self.element.name() == "rollback" => {
                return Ok(Done { was_lost: true, ..Done::default() });
            }
            (Some(_), true) => {
                let lost = "its transaction has been lost to a failure or a restart; <memory:rollback> accepts that";
                return Ok(once::earlier(connection, &self.element)?.ok_or(lost)?);
            }
            _ => {}
        }
        let done = self.run_once(connection);
        let is_nested = self.transaction == Some(Transaction::Nested);
        // The failure skips the block's <memory:commit>, and later writes must not join what is never committed.
        if done.is_err() && !connection.is_autocommit() && !is_nested {
            connection.execute_batch("ROLLBACK")?;
        }
        let kind = if is_nested || self.element.name() == "savepoint" {
            Transaction::Nested
        } else {
            Transaction::Plain
        };
        Ok(Done { transaction: (!connection.is_autocommit()).then_some(kind), ..done? })
    }

    fn run_once(&self, connection: &Connection) -> Result<Done> {
        let element = &self.element;
        match self.access {
            Access::Writes if element.is_stored() && !sql::only_reads(connection, element) => {
                atomically(connection, || {
                    if let Some(done) = once::earlier(connection, element)? {
                        return Ok(done);
                    }
                    let done = self.execute(connection)?;
                    once::record(connection, element, &done).map(|()| done)
                })
            }
            Access::Commits if element.is_stored() && !connection.is_autocommit() => {
                once::record(connection, element, &Done::default())?;
                self.execute(connection)
            }
            _ => self.execute(connection),
        }
    }

    fn execute(&self, connection: &Connection) -> Result<Done> {
        let (element, embedded) = (&self.element, self.embedded.as_deref());
        let value = match element.name() {
            "put" | "get" | "delete" | "copy" | "move" | "kvtruncate" => {
                keys::run(connection, element)?
            }
            "begin" | "commit" | "rollback" | "savepoint" | "release" => {
                sql::control(connection, element)?
            }
            "query" | "sql" | "exec" => {
                let (value, counters) = sql::query(connection, element, self.counters)?;
                return Ok(Done { value, counters, ..Done::default() });
            }
            "embed" | "search" | "upsertvector" | "deletevector" | "vectorindex" => {
                vectors::run(connection, element, embedded.map(<[f32]>::to_vec))?
            }
            "remember" | "recall" => {
                records::run(connection, element, embedded.ok_or("`text` has no value")?)?
            }
            _ => graph::run(connection, element)?,
        };
        Ok(Done { value, ..Done::default() })
    }
}
