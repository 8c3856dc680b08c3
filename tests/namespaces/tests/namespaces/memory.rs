//! `memory`.

use agentml_embedded::{DEFAULT_EMBEDDING_MODEL, Embeddings};
use agentml_runtime::extension::{Attempt, Memory};
use agentml_runtime::model::{Api, Embedder, EmbeddingFuture, HttpModel};
use agentml_runtime::serde_json::json;
use axum::http::Uri;

use crate::{Heard, expect};

agentml_runtime::agentml!("archive.aml");
agentml_runtime::agentml!("ledger.aml");
agentml_runtime::agentml!("notebook.aml");
agentml_runtime::agentml!("wallet.aml");

/// Counts a text's `a`s and `b`s.
struct Letters;

impl Embedder for Letters {
    fn embed<'a>(&'a self, text: &'a str) -> EmbeddingFuture<'a> {
        Box::pin(std::future::ready(Ok(['a', 'b']
            .map(|it| text.matches(it).count() as f32)
            .into())))
    }
}

async fn notebook(memory: &Memory, id: &str) -> Heard<notebook::Chart> {
    Heard::start(notebook::Session::builder().id(id).extension("memory", memory.clone())).await
}

/// The conversation, as another process would have it.
async fn moved(mut heard: Heard<notebook::Chart>, memory: Memory) -> Heard<notebook::Chart> {
    let checkpoint = heard.session.checkpoint().unwrap();
    drop(heard);
    Heard::start(notebook::Session::builder().restore(checkpoint).extension("memory", memory)).await
}

#[tokio::test]
async fn keys_sql_graphs_and_vectors() {
    let mut heard = notebook(&Memory::new().embedder(Letters), "c").await;
    expect(heard.send("keys").await, &[r#"[null,{"n":1},{"n":1}]"#, "[null,null]", "names no key"]);
    let rows = r#"[{"name":"'); DROP TABLE t; --","n":1.5}]"#;
    expect(heard.send_with("sql", "'); DROP TABLE t; --").await, &[rows, "no value for ?1"]);
    let node = r#"{"id":1,"labels":["Person","Cook"],"properties":{"name":"Ada"}}"#;
    assert_eq!(
        heard.send("graph").await,
        [node, "knows", "[[1,2,3],[3]]", "[null,[],2]", "[null]"]
    );
    expect(
        heard.send("vectors").await,
        &["[]", r#"[{"id":"b","distance":0}]"#, "mostly a", "Dimension mismatch"],
    );
}

#[tokio::test]
async fn memory_is_one_conversations_unless_the_host_shares_it() {
    let folder = tempfile::tempdir().unwrap();
    let homes = [
        Memory::new(),
        Memory::new().in_folder(folder.path()),
        Memory::new().shared(folder.path().join("all")),
    ];
    for (memory, seen) in homes.iter().zip(["[null]", "[null]", "[7]"]) {
        let (mut one, mut other) = (notebook(memory, "../A").await, notebook(memory, "../a").await);
        one.send_with("put", 7).await;
        assert_eq!([one.send("get").await, other.send("get").await], [["[7]"], [seen]]);
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 3);
}

#[tokio::test]
async fn a_document_can_name_a_shared_database_beside_its_own() {
    let (folder, memory) = (tempfile::tempdir().unwrap(), Memory::new());
    let init = || ledger::Init { path: Some(folder.path().join("common").display().to_string()) };
    let start = || {
        Heard::start(ledger::Session::builder().data(init()).extension("memory", memory.clone()))
    };
    start().await.send("put").await;
    expect(start().await.send("get").await, &[r#"["1",null]"#, "it needs `db`"]);
}

#[tokio::test]
async fn a_restored_conversation_has_its_memory_or_is_told_what_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let on_disk = || Memory::new().in_folder(folder.path());
    let mut heard = notebook(&on_disk(), "c").await;
    heard.send_with("put", 1).await;
    heard.send("begin").await;
    heard.send_with("put", 2).await;
    let mut heard = moved(heard, on_disk()).await;
    expect(heard.send("get").await, &["transaction has been lost"]);
    assert_eq!([heard.send("rollback").await, heard.send("get").await].concat(), ["[1]"]);

    let mut heard = notebook(&Memory::new(), "c").await;
    heard.send_with("put", 1).await;
    expect(moved(heard, Memory::new()).await.send("get").await, &["a process that has ended"]);
}

/// Written by the first release. Every later one must read it, so it is never rewritten.
#[tokio::test]
async fn the_first_releases_database_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    std::fs::copy("tests/namespaces/fixtures/memory-1.sqlite", &path).unwrap();
    let memory = Memory::new().shared(path).embedder(Letters);
    let mut heard = Heard::start(archive::Session::builder().extension("memory", memory)).await;
    let stored = [
        r#"{"n":1}"#,
        r#"{"id":1,"labels":["Cook"],"properties":{"name":"Ada"}}"#,
        "knows",
        r#"[{"id":"up","distance":0}]"#,
        r#"[{"task_summary":"aab","answer":42}]"#,
    ];
    assert_eq!(heard.send("read").await, stored);
}

fn attempt(task: &str) -> Attempt {
    let [task_summary, approach, final_answer] = [task, "By hand", "42"].map(str::to_owned);
    Attempt {
        task_summary,
        approach,
        final_answer,
        correct: false,
        error_analysis: Some("Off by one".into()),
    }
}

#[tokio::test]
async fn a_document_and_rust_find_each_others_records_whole() {
    let folder = tempfile::tempdir().unwrap();
    let memory = Memory::new().shared(folder.path().join("db")).embedder(Letters);
    let [attempts, others] = ["attempts", "others"]
        .map(|name| memory.records(name, |it: &Attempt| &it.task_summary).unwrap());
    attempts.add(&[attempt("aaab")]).await.unwrap();
    others.add(&[attempt("a")]).await.unwrap();
    let mut heard = notebook(&memory, "c").await;
    heard.send_with("remember", json!(attempt("abbb"))).await;
    assert_eq!(heard.send_with("recall", "a").await, [json!([attempt("aaab")]).to_string()]);
    let found = attempts.search("b", 5).await.unwrap();
    assert_eq!(
        found.into_iter().map(|it| it.record).collect::<Vec<_>>(),
        [attempt("abbb"), attempt("aaab")]
    );
    expect(heard.send_with("remember", json!({})).await, &["no text in `task_summary`"]);
}

#[tokio::test]
async fn each_providers_embedding_api_is_read() {
    let answer = async |uri: Uri, body: String| {
        assert!(body.contains("some text"));
        axum::Json(match uri.path() {
            "/embeddings" => json!({"data": [{"embedding": [1.0, 2.0]}]}),
            "/api/embed" if body.contains(r#""truncate":false"#) => {
                json!({"embeddings": [[1.0, 2.0]]})
            }
            "/v1beta/models/m:embedContent" => json!({"embedding": {"values": [1.0, 2.0]}}),
            other => panic!("{other}"),
        })
    };
    let url = crate::http::serve(axum::Router::new().fallback(answer)).await;
    for api in [Api::OpenAiResponses, Api::Ollama, Api::Gemini] {
        assert_eq!(
            HttpModel::new(api)
                .unwrap()
                .base_url(&url)
                .unwrap()
                .model("m")
                .embed("some text")
                .await,
            Ok(vec![1.0, 2.0])
        );
    }
}

#[tokio::test]
#[ignore = "downloads a model of 91 MB"]
async fn a_paraphrased_task_finds_its_record_first_among_a_hundred_others() {
    let verbs = [
        "Estimate the cost of",
        "Write a poem about",
        "Draw a diagram of",
        "List the risks of",
        "Plan a visit to",
        "Explain the history of",
        "Translate a leaflet on",
        "Compute the area of",
        "Find a photo of",
        "Summarise a report on",
    ];
    let things = [
        "a bridge",
        "a vineyard",
        "the harbour",
        "a solar farm",
        "an orchestra",
        "a bakery",
        "the night train",
        "a glacier",
        "a football stadium",
        "a beehive",
    ];
    let pairs = [
        (
            "Work out how long a train needs for 300 km at 120 km/h",
            "Travel time by rail, given the distance and the speed",
        ),
        ("Sort a list of names in alphabetical order", "Arrange these people from A to Z"),
        (
            "Convert 70 degrees Fahrenheit to Celsius",
            "What is this American temperature in centigrade?",
        ),
        ("Reset a forgotten password", "I cannot log in and need new credentials"),
        (
            "Book a table for dinner on Friday",
            "Reserve seats at a restaurant for the end of the week",
        ),
        ("Find the largest number in an array", "Get the maximum element of a list"),
        ("Remove a red wine stain from a shirt", "Clean spilled merlot out of clothing"),
        ("Cancel a magazine subscription", "Stop the monthly issues from being delivered"),
        ("Repair a flat bicycle tyre", "Fix a puncture on my bike"),
        ("Check whether a word is a palindrome", "Does this text read the same backwards?"),
        ("Teach a puppy to sit", "Obedience training for a young dog"),
        ("Merge two PDF files into one", "Combine several documents in Acrobat format"),
        ("Renew an expired passport", "My travel document is out of date and I need a new one"),
        ("Water houseplants during a holiday", "Keep indoor flowers alive while I am away"),
        (
            "Split a bill between four friends",
            "How much does each of us pay if we share the cost equally?",
        ),
    ];
    let others =
        verbs.iter().flat_map(|verb| things.map(|thing| attempt(&format!("{verb} {thing}"))));
    let folder = tempfile::tempdir().unwrap();
    let memory = Memory::new()
        .shared(folder.path().join("db"))
        .embedder(Embeddings::from_hub(DEFAULT_EMBEDDING_MODEL).await.unwrap());
    let attempts = memory.records("attempts", |it: &Attempt| &it.task_summary).unwrap();
    attempts
        .add(&others.chain(pairs.map(|(task, _)| attempt(task))).collect::<Vec<_>>())
        .await
        .unwrap();
    let mut found = 0;
    for (task, paraphrase) in pairs {
        let nearest = attempts.search(paraphrase, 1).await.unwrap();
        assert_eq!(nearest.len(), 1);
        found += usize::from(nearest[0].record == attempt(task));
    }
    // Chance would find none. The floor leaves room for another CPU's arithmetic.
    let score = format!("{found} of {} paraphrases find their record first", pairs.len());
    println!("{score}");
    assert!(3 * found >= 2 * pairs.len(), "{score}");
}

#[tokio::test]
async fn no_write_joins_a_transaction_that_has_failed() {
    let folder = tempfile::tempdir().unwrap();
    let memory = Memory::new().in_folder(folder.path().join("not/yet"));
    let mut heard = notebook(&memory, &"A".repeat(90)).await;
    expect(heard.send("fail").await, &["no such table"]);
    expect(heard.send_with("put", 2).await, &["transaction has been lost"]);
    assert_eq!([heard.send("rollback").await, heard.send("get").await].concat(), ["[null]"]);
}

#[tokio::test]
async fn sqlites_errors_keep_their_reason_and_lose_what_is_private() {
    let mut heard = Heard::start(wallet::Session::builder()).await;
    expect(heard.send("paste").await, &["no such column: <private>"]);
    expect(heard.send("misspell").await, &["no such table: cadrs"]);
}
