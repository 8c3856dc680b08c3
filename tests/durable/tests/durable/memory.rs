//! The `memory` namespace in stored conversations.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agentml_runtime::durable::{Conversations, Sqlite, Store};
use agentml_runtime::extension::Memory;
use agentml_runtime::serde_json::{self, Value, json};

use crate::bank::{DAY, Site, begin, begin_many};
use crate::plain_store::{Asked, PlainStore, pass, tapped};

agentml_runtime::agentml!("notes.aml");

type Notes = Conversations<notes::Chart>;

fn serve(site: &Site, store: impl Store, memory: &Memory) -> Notes {
    site.builder(
        notes::Session::builder().extension("memory", memory.clone()).into_agent().unwrap(),
        store,
    )
    .start()
}

/// What the event has found, or else its failure.
async fn ask(all: &Notes, id: &str, event: &str) -> Result<Value, String> {
    all.send_json(id, event, Value::Null).await.unwrap();
    let machine = all.settled(id).await.unwrap();
    match &*machine.data().failure {
        "" => Ok(serde_json::to_value(machine.data()).unwrap()["found"].take()),
        failure => Err(failure.to_owned()),
    }
}

#[tokio::test]
async fn deleting_a_conversation_frees_its_database() {
    let (store, site, memory) = (Arc::new(PlainStore::default()), Site::default(), Memory::new());
    let all = serve(&site, store, &memory);
    begin(&all, "c", &["put"]).await;
    let checkpoint = all.settled("c").await.unwrap().checkpoint().unwrap();
    all.delete("c").await.unwrap();

    // Only a copy of the conversation can still ask for that database.
    let builder = notes::Session::builder().extension("memory", memory).restore(checkpoint);
    let mut copy = builder.start().await.unwrap();
    copy.send(notes::Event::Get).await.unwrap();
    while copy.next().await.unwrap().is_some() {}
    assert!(copy.machine().data().failure.contains("a process that has ended"));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn files_are_private_few_stay_open_and_they_go_with_their_conversations() {
    let (folder, site) = (tempfile::tempdir().unwrap(), Site::default());
    let all = serve(&site, PlainStore::default(), &Memory::new().in_folder(folder.path()));
    begin_many(&all, "c", 150, &["put"]).await;
    let ids = all.list(None).await.unwrap();
    for id in &ids {
        assert_eq!(ask(&all, id, "get").await, Ok(json!("v")));
    }
    let open = || {
        let descriptors = std::fs::read_dir("/proc/self/fd").unwrap();
        descriptors
            .filter_map(|fd| fd.ok()?.path().read_link().ok())
            .filter(|path| path.starts_with(&folder))
            .count()
    };
    assert!((1..=32).contains(&open()), "{}", open());
    assert_eq!(crate::privacy::modes(folder.path()), [0o600; 150]);
    // One of another name, which nothing in its conversation's checkpoint speaks of.
    let first = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    std::fs::copy(&first, first.to_str().unwrap().replace("..sqlite", ".named.sqlite")).unwrap();
    for id in &ids {
        all.delete(id).await.unwrap();
    }
    assert_eq!((open(), std::fs::read_dir(&folder).unwrap().count()), (0, 0));
}

#[tokio::test]
async fn many_conversations_write_to_a_shared_file_and_each_has_its_own_counters() {
    let (folder, site) = (tempfile::tempdir().unwrap(), Site::default());
    let processes = [(); 2].map(|()| {
        serve(
            &site,
            Sqlite::open(":memory:").unwrap(),
            &Memory::new().shared(folder.path().join("shared")),
        )
    });
    let [one, other] =
        processes.each_ref().map(|all| begin_many(all, "c", 400, &["put", "table", "insert"]));
    tokio::join!(one, other);
    let mut rows = Vec::new();
    for all in &processes {
        for id in all.list(None).await.unwrap() {
            let counters = ask(all, &id, "counters").await.unwrap();
            assert_eq!(counters[0]["changed"], 1);
            rows.push(counters[0]["id"].as_u64().unwrap());
        }
    }
    rows.sort_unstable();
    assert!(rows.into_iter().eq(1..=800));
}

#[tokio::test]
async fn a_write_is_made_once_though_its_process_dies_before_recording_it() {
    let (folder, site, store) =
        (tempfile::tempdir().unwrap(), Site::default(), Arc::new(PlainStore::default()));
    let memory = || Memory::new().shared(folder.path().join("shared"));
    let first = serve(&site, Arc::clone(&store), &memory());
    begin(&first, "c", &[]).await;
    ask(&first, "c", "table").await.unwrap();
    drop(first);
    for event in ["insert"; 20].into_iter().chain(["batch"]) {
        let has_died = Arc::new(AtomicBool::new(false));
        let dies = Arc::clone(&has_died);
        // The event's entry comes with the result of its last element.
        let doomed = tapped(Arc::clone(&store), move |asked| match asked {
            Asked::Commit(commit) if !commit.entries.is_empty() => {
                dies.store(true, Ordering::SeqCst);
                Box::pin(std::future::pending())
            }
            _ => pass(),
        });
        let doomed = serve(&site, doomed, &memory());
        doomed.send_json("c", event, Value::Null).await.unwrap();
        crate::until(async || has_died.load(Ordering::SeqCst)).await;
        drop(doomed);
        site.let_pass(DAY);
        let next = serve(&site, Arc::clone(&store), &memory());
        assert_eq!(next.settled("c").await.unwrap().data().failure, "");
    }
    let last = serve(&site, store, &memory());
    assert_eq!(ask(&last, "c", "counters").await, Ok(json!([{"id": 22, "changed": 2}])));
    assert_eq!(ask(&last, "c", "count").await, Ok(json!([{"c": 22}])));

    last.delete("c").await.unwrap();
    let connection = rusqlite::Connection::open(folder.path().join("shared")).unwrap();
    assert!(!connection.prepare("SELECT 1 FROM agentml_calls").unwrap().exists([]).unwrap());
}

#[tokio::test]
async fn a_process_that_lacks_the_database_never_answers_from_another() {
    let (folders, site) = ([(); 2].map(|()| tempfile::tempdir().unwrap()), Site::default());
    let on_disk = folders.each_ref().map(|folder| Memory::new().in_folder(folder.path()));
    for memories in [[Memory::new(), Memory::new()], on_disk] {
        let store = Arc::new(PlainStore::default());
        let [one, other] =
            memories.each_ref().map(|memory| serve(&site, Arc::clone(&store), memory));
        begin(&one, "c", &[]).await;
        ask(&one, "c", "put").await.unwrap();
        for _ in 0..3 {
            assert!(ask(&other, "c", "get").await.unwrap_err().contains("its database is"));
        }
        assert_eq!(ask(&one, "c", "get").await, Ok(json!("v")));
    }
}
