//! Writing a conversation's next version, in one statement where that can be done.

use deadpool_postgres::{GenericClient, Object};
use tokio_postgres::types::ToSql;

use super::Result;
use super::tables::{lines_of, storable};
use crate::durable::approvals::nanos;
use crate::durable::{Commit, Key};
use crate::protocol::Approval;

/// What starts within the same stretch of so many bytes shares a block.
const BLOCK_BYTES: usize = 4096;

/// A statement of as many parts as a commit needs, each of which does nothing unless the first has found its row.
#[derive(Default)]
struct Statement<'a> {
    parts: Vec<String>,
    values: Vec<Box<dyn ToSql + Send + Sync + 'a>>,
}

impl<'a> Statement<'a> {
    /// Gives what stands for `value` in the text.
    fn bind(&mut self, value: impl ToSql + Send + Sync + 'a) -> String {
        self.values.push(Box::new(value));
        format!("${}", self.values.len())
    }

    /// It has `own`, with the conversation's `serial` and the `start` of its new entries.
    fn new(commit: &'a Commit, front: &'a [u8], kept: usize, history_bytes: usize) -> Result<Self> {
        let mut this = Self::default();
        let (chart, id) = (this.bind(commit.key.chart), this.bind(&commit.key.id));
        let (version, wake_at) =
            (this.bind(commit.record.version), this.bind(commit.wake_at.map(storable)));
        let turns = this.bind(i64::try_from(commit.record.bytes.len() - front.len())?);
        let (history, states) =
            (this.bind(i64::try_from(history_bytes)?), this.bind(&commit.states));
        let record = this.bind(front);
        let change = match commit.expected {
            None => format!(
                "INSERT INTO agentml_conversations VALUES (DEFAULT, {version}, {wake_at}, {turns}, {history}, {chart}, {id},
                 coalesce({states}::text[], '{{}}'), {record}) ON CONFLICT DO NOTHING"
            ),
            Some(expected) => format!(
                "UPDATE agentml_conversations SET version = {version}, wake_at = {wake_at}, turn_bytes = {turns},
                 history_bytes = history_bytes + {history}, states = coalesce({states}, states), record = {record}
                 WHERE chart = {chart} AND id = {id} AND version = {} AND turn_bytes = {}",
                this.bind(expected),
                this.bind(i64::try_from(kept)?),
            ),
        };
        this.parts.push(format!(
            "own AS ({change} RETURNING serial, chart, history_bytes - {history} AS start)"
        ));
        Ok(this)
    }

    fn append_turns(&mut self, start: usize, bytes: &'a [u8]) -> Result<()> {
        let (block, bytes) = (self.bind(i64::try_from(start / BLOCK_BYTES)?), self.bind(bytes));
        self.parts.push(format!(
            "turns AS (INSERT INTO agentml_turns AS old SELECT serial, {block}, {bytes} FROM own
             ON CONFLICT (conversation, block) DO UPDATE SET bytes = old.bytes || excluded.bytes)"
        ));
        Ok(())
    }

    fn append_history(&mut self, commit: &Commit, lines: Vec<u8>) {
        let last = self.bind(commit.entries.last().map(|entry| entry.number.cast_signed()));
        let first = self.bind(commit.entries.iter().map(|entry| storable(entry.time)).min());
        let lines = self.bind(lines);
        self.parts.push(format!(
            "history AS (INSERT INTO agentml_history AS old SELECT serial, start / {BLOCK_BYTES}, {last}, {first}, {lines} FROM own
             ON CONFLICT (conversation, block) DO UPDATE SET last_number = excluded.last_number,
             first_time = least(old.first_time, excluded.first_time), lines = old.lines || excluded.lines)"
        ));
    }

    fn replace_approvals(&mut self, approvals: &'a [Approval]) -> Result<()> {
        let (mut times, mut roles, mut calls, mut bodies) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (approval, role) in
            approvals.iter().flat_map(|own| own.by.iter().map(move |role| (own, role)))
        {
            times.push(nanos(approval.since));
            roles.push(role);
            calls.push(approval.call.as_bytes());
            bodies.push(serde_json::to_vec(approval)?);
        }
        let (times, roles, calls, bodies) =
            (self.bind(times), self.bind(roles), self.bind(calls), self.bind(bodies));
        self.parts.push(format!(
            "waiting (since_nanos, role, call, approval) AS (
                 SELECT * FROM unnest({times}::bigint[], {roles}::text[], {calls}::bytea[], {bodies}::bytea[])),
             answered AS (DELETE FROM agentml_approvals WHERE conversation = (SELECT serial FROM own)
                 AND (since_nanos, role, call) NOT IN (SELECT since_nanos, role, call FROM waiting)),
             asked AS (INSERT INTO agentml_approvals SELECT serial, since_nanos, chart, role, call, approval
                 FROM own, waiting ON CONFLICT DO NOTHING)"
        ));
        Ok(())
    }

    async fn run(self, client: &impl GenericClient) -> Result<bool> {
        let statement = client
            .prepare_cached(&format!("WITH {} SELECT FROM own", self.parts.join(", ")))
            .await?;
        let values: Vec<_> = self.values.iter().map(|value| &**value as _).collect();
        Ok(client.execute(&statement, &values).await? > 0)
    }
}

pub(super) async fn write(client: &mut Object, commit: &Commit) -> Result<bool> {
    let is_written = append(client, commit, commit.transcript.unchanged).await?;
    let (false, Some(expected)) = (is_written, commit.expected) else { return Ok(is_written) };

    // Another writer came first, or else the stored turns are not the start of these, as after a summary.
    let (transaction, Key { chart, id }) = (client.transaction().await?, &commit.key);
    let sql = "WITH own AS (UPDATE agentml_conversations SET turn_bytes = 0 WHERE chart = $1 AND id = $2 AND version = $3 RETURNING serial),
               turns AS (DELETE FROM agentml_turns WHERE conversation = (SELECT serial FROM own)) SELECT FROM own";
    let is_next = transaction
        .execute(&transaction.prepare_cached(sql).await?, &[chart, id, &expected])
        .await?
        > 0;
    let is_written = is_next && append(&transaction, commit, 0).await?;
    transaction.commit().await?;
    Ok(is_written)
}

/// Commits if the conversation has the expected version, and exactly `kept` bytes of turns.
async fn append(client: &impl GenericClient, commit: &Commit, kept: usize) -> Result<bool> {
    let bytes = &commit.record.bytes;
    let (front, turns) = bytes.split_at(commit.transcript.start.min(bytes.len()));
    let kept = if commit.expected.is_some() && kept <= turns.len() { kept } else { 0 };
    let lines = lines_of(&commit.entries)?;
    let mut statement = Statement::new(commit, front, kept, lines.len())?;
    if kept < turns.len() {
        statement.append_turns(kept, &turns[kept..])?;
    }
    if !lines.is_empty() {
        statement.append_history(commit, lines);
    }
    if let Some(approvals) = &commit.approvals {
        statement.replace_approvals(approvals)?;
    }
    if let Some((message_id, disposition)) = &commit.receipt {
        let (time, message) =
            (statement.bind(storable(commit.time)), statement.bind(message_id.as_bytes()));
        let disposition = statement.bind(serde_json::to_string(disposition)?);
        statement.parts.push(format!(
            "receipt AS (INSERT INTO agentml_receipts SELECT serial, {time}, sha256({message}), {disposition} FROM own)"
        ));
    }
    statement.run(client).await
}
