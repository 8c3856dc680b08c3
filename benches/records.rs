//! Searching records, beside sqlite-vec called directly. `docs/performance.md` has the figures.

use std::time::Instant;

use agentml_runtime::extension::Memory;
use agentml_runtime::model::{Embedder, EmbeddingFuture};
use rusqlite::{Connection, ffi};

const RECORDS: u64 = 100_000;
const DIMENSIONS: usize = 384;
const ROUNDS: u64 = 31;

/// A text is a number, and seeds its vector. So no model's time is in the figures.
struct Seeded;

fn vector(seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..DIMENSIONS).map(|_| rng.f32() - 0.5).collect()
}

fn blob(seed: u64) -> Vec<u8> {
    vector(seed).iter().flat_map(|it| it.to_ne_bytes()).collect()
}

impl Embedder for Seeded {
    fn embed<'a>(&'a self, text: &'a str) -> EmbeddingFuture<'a> {
        Box::pin(std::future::ready(Ok(vector(text.parse().unwrap()))))
    }
}

fn main() {
    // SAFETY: sqlite-vec declares its entry point without its parameters, which are an extension's usual ones.
    unsafe {
        let init = std::mem::transmute::<
            unsafe extern "C" fn(),
            rusqlite::auto_extension::RawAutoExtension,
        >(sqlite_vec::sqlite3_vec_init);
        ffi::sqlite3_auto_extension(Some(init));
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let direct = Connection::open(folder.path().join("direct.db")).unwrap();
    rusqlite::auto_extension::reset_auto_extension();
    direct.execute_batch(&format!("CREATE VIRTUAL TABLE v USING vec0(embedding float[{DIMENSIONS}] distance_metric=cosine); BEGIN")).unwrap();
    for id in 0..RECORDS {
        direct
            .prepare_cached("INSERT INTO v (rowid, embedding) VALUES (?, ?)")
            .unwrap()
            .execute((id as i64, blob(id)))
            .unwrap();
    }
    direct.execute_batch("COMMIT").unwrap();
    let mut select = direct
        .prepare("SELECT rowid FROM v WHERE embedding MATCH ? AND k = 5 ORDER BY distance")
        .unwrap();

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let memory = Memory::new().shared(folder.path().join("ours.db")).embedder(Seeded);
    let records = memory.records("numbers", |record: &String| record).unwrap();
    runtime
        .block_on(records.add(&(0..RECORDS).map(|id| id.to_string()).collect::<Vec<_>>()))
        .unwrap();

    let round = |round| {
        let (query, start) = (RECORDS + round, Instant::now());
        let ids = select.query_map([blob(query)], |row| row.get::<_, i64>(0)).unwrap();
        let (expected, middle) =
            (ids.map(|id| id.unwrap().to_string()).collect::<Vec<_>>(), Instant::now());
        let found = runtime.block_on(records.search(&query.to_string(), 5)).unwrap();
        let times = (middle - start, middle.elapsed());
        assert_eq!(found.into_iter().map(|it| it.record).collect::<Vec<_>>(), expected);
        times
    };
    let (direct, ours): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let [direct, ours] = [direct, ours].map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e3
    });
    println!(
        "5 of {RECORDS} records: {ours:.1} ms; sqlite-vec directly: {direct:.1} ms; ratio {:.2}",
        ours / direct
    );
}
