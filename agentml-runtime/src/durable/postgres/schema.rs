//! The tables, and bringing a database up to date with them.

use deadpool_postgres::{GenericClient, Object};

use super::Result;

/// The advisory lock under which one process at a time migrates: `AGML`.
const LOCK: i64 = 0x4147_4d4c;

/// Each takes the format from its own position to the next. Add to them, and never edit one.
///
/// A chat's turns and the history are kept in blocks of a few kilobytes, of which only the last grows. A commit thus
/// writes little however long the conversation is, and a block is large enough for Postgres to compress.
const MIGRATIONS: &[&str] = &[r#"
    CREATE TABLE agentml_format (version integer NOT NULL, channel text NOT NULL);
    INSERT INTO agentml_format VALUES (0, 'agentml_' || replace(gen_random_uuid()::text, '-', ''));

    CREATE TABLE agentml_conversations (
        serial bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        version bigint NOT NULL, wake_at timestamptz, turn_bytes bigint NOT NULL, history_bytes bigint NOT NULL,
        chart text COLLATE "C" NOT NULL, id text COLLATE "C" NOT NULL, states text[] NOT NULL, record bytea NOT NULL,
        UNIQUE (chart, id)
    );
    CREATE INDEX agentml_due ON agentml_conversations (chart, wake_at) WHERE wake_at IS NOT NULL;
    CREATE TABLE agentml_turns (
        conversation bigint REFERENCES agentml_conversations ON DELETE CASCADE,
        block bigint, bytes bytea NOT NULL, PRIMARY KEY (conversation, block)
    );
    CREATE TABLE agentml_history (
        conversation bigint REFERENCES agentml_conversations ON DELETE CASCADE,
        block bigint, last_number bigint NOT NULL, first_time timestamptz NOT NULL, lines bytea NOT NULL,
        PRIMARY KEY (conversation, block)
    );
    CREATE TABLE agentml_receipts (
        conversation bigint REFERENCES agentml_conversations ON DELETE CASCADE,
        time timestamptz NOT NULL, message_hash bytea, disposition text NOT NULL, PRIMARY KEY (conversation, message_hash)
    );
    CREATE TABLE agentml_approvals (
        conversation bigint REFERENCES agentml_conversations ON DELETE CASCADE,
        since_nanos bigint, chart text NOT NULL, role text, call bytea, approval bytea NOT NULL,
        PRIMARY KEY (conversation, role, since_nanos, call)
    );
    CREATE INDEX agentml_by_role ON agentml_approvals (chart, role, since_nanos, call);

    ALTER TABLE agentml_turns ALTER bytes SET STORAGE MAIN;
    ALTER TABLE agentml_history ALTER lines SET STORAGE MAIN;
    DO $$ BEGIN
        ALTER TABLE agentml_conversations ALTER record SET COMPRESSION lz4;
        ALTER TABLE agentml_turns ALTER bytes SET COMPRESSION lz4;
        ALTER TABLE agentml_history ALTER lines SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN NULL;
    END $$;
"#];

/// Gives the name of the channel for notifications. It is a secret, since any user of the database may listen on a
/// channel, and a conversation's id may be all that its owner needs to open it.
pub(super) async fn migrate(client: &mut Object) -> Result<String> {
    // An up-to-date database needs no lock, and no right to create tables.
    if version(client).await? < MIGRATIONS.len() {
        // The lock is taken before the transaction starts, which would not see a table that was created meanwhile.
        client.execute("SELECT pg_advisory_lock($1)", &[&LOCK]).await?;
        let transaction = client.transaction().await?;
        for migration in &MIGRATIONS[version(&transaction).await?..] {
            transaction.batch_execute(migration).await?;
            transaction.batch_execute("UPDATE agentml_format SET version = version + 1").await?;
        }
        transaction.commit().await?;
        client.execute("SELECT pg_advisory_unlock($1)", &[&LOCK]).await?;
    }
    Ok(client.query_one("SELECT channel FROM agentml_format", &[]).await?.try_get(0)?)
}

async fn version(client: &impl GenericClient) -> Result<usize> {
    let exists = "SELECT to_regclass('agentml_format') IS NOT NULL";
    if !client.query_one(exists, &[]).await?.try_get(0)? {
        return Ok(0);
    }
    let version: i32 =
        client.query_one("SELECT version FROM agentml_format", &[]).await?.try_get(0)?;
    let known = usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len());
    Ok(known.ok_or_else(|| {
        format!("its format is version {version}, and this release reads {}", MIGRATIONS.len())
    })?)
}
