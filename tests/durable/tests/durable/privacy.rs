//! What a store's files and a history give away.
#![cfg(unix)]

use std::path::Path;

use agentml_runtime::serde_json::json;

use crate::bank::{Bank, DAY, Mood, Site, begin};
use crate::{till, until};

/// How often the files in a folder hold this text.
pub(crate) fn traces(folder: &Path, text: &str) -> usize {
    // Read here, a file would lose this process's locks when it is closed.
    let script = format!("cat '{}'/* | grep -a -o -F '{text}' | wc -l", folder.display());
    let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}

pub(crate) fn modes(folder: &Path) -> Vec<u32> {
    use std::os::unix::fs::PermissionsExt;
    let files = std::fs::read_dir(folder).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777).collect()
}

#[tokio::test]
async fn only_its_owner_can_read_a_new_store_or_an_old_one() {
    for fixture in [None, Some("tests/durable/fixtures/refunds-1.sqlite")] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        if let Some(fixture) = fixture {
            std::fs::write(&path, std::fs::read(fixture).unwrap()).unwrap();
        }
        let all = Site::default().serve::<till::Chart>(Bank::working().agent(), &path);
        begin(&all, "c", &[]).await;
        assert_eq!(modes(folder.path()), [0o600; 3]);
    }
}

#[tokio::test]
async fn nothing_of_a_deleted_or_pruned_conversation_stays_in_the_files() {
    let (folder, site, mut rng) =
        (tempfile::tempdir().unwrap(), Site::default(), fastrand::Rng::with_seed(14));
    let all = site.serve::<till::Chart>(Bank::working().agent(), &folder.path().join("db"));
    let ids: Vec<_> = (0..300)
        .map(|number| (format!("c-{number}"), ["deleted", "pruned", "kept"][number % 3]))
        .collect();
    for (id, _) in &ids {
        begin(&all, id, &[]).await;
    }
    // Values of many sizes, written again and again, have SQLite move rows between pages.
    for _ in 0..1500 {
        let (id, fate) = rng.choice(&ids).unwrap();
        let repeats = rng.choice([1, 10, 40, 100, 3000]).unwrap();
        all.send_json(id, "secret", json!(format!("<{fate}>").repeat(repeats))).await.unwrap();
    }
    assert!(traces(folder.path(), "<deleted>") > 0);
    for (id, fate) in &ids {
        match *fate {
            "deleted" => assert_eq!(all.delete(id).await, Ok(true)),
            "pruned" => drop(all.send(id, till::UserEvent::End).await.unwrap()),
            _ => {}
        }
    }
    assert_eq!(traces(folder.path(), "<deleted>"), 0);
    site.let_pass(2 * DAY);
    assert_eq!(all.prune(DAY).await, Ok(100));
    assert_eq!(traces(folder.path(), "<pruned>"), 0);
    assert!(traces(folder.path(), "<kept>") > 0);
}

#[tokio::test]
async fn a_hosts_panic_leaves_no_text_in_time_or_late() {
    let (folder, site, bank) =
        (tempfile::tempdir().unwrap(), Site::default(), Bank::new(Mood::Hangs));
    let all = site.serve::<till::Chart>(bank.agent(), &folder.path().join("db"));
    for event in ["pay", "hurry"] {
        begin(&all, event, &[]).await;
        all.send_json(event, "secret", json!("swordfish")).await.unwrap();
        all.send_json(event, event, json!(null)).await.unwrap();
    }
    all.settled("hurry").await.unwrap();
    bank.turns(Mood::Panics);
    let mut seen = String::new();
    for (id, entries) in [("pay", 3), ("hurry", 4)] {
        until(async || all.history(id, 0).await.unwrap().len() == entries).await;
        seen += &format!("{:?}", all.history(id, 0).await);
    }
    seen += &format!("{:?} {:?}", all.stuck().await, site.errors());
    assert!(
        seen.contains("the host panicked")
            && seen.contains("error.invoke.rush")
            && !seen.contains("swordfish"),
        "{seen}"
    );
}
