//! Stored conversations in the script tier.

use std::time::Duration;

use agentml_runtime::durable::Sqlite;
use agentml_runtime::serde_json::{self, json};
use agentml_runtime::{Call, Error, HostError};

use crate::bank::{Bank, DAY, Site, begin};
use crate::until;

agentml_runtime::agentml!("hoard.aml");
agentml_runtime::agentml!("hoard_corrected.aml");

impl hoard::Host for Bank {
    async fn ping(&self, _: hoard::PingArgs, call: Call) -> Result<(), HostError> {
        self.serve(String::new(), call).await.map(drop)
    }
}

impl hoard_corrected::Host for Bank {
    async fn ping(&self, _: hoard_corrected::PingArgs, call: Call) -> Result<(), HostError> {
        self.serve(String::new(), call).await.map(drop)
    }
}

fn items(machine: &hoard::Machine) -> usize {
    serde_json::to_value(machine.data()).unwrap()["items"].as_array().unwrap().len()
}

#[tokio::test]
async fn what_is_committed_can_be_restored_and_the_rest_is_refused_at_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let all =
        Site::default().serve::<hoard::Chart>(Bank::working().agent(), &folder.path().join("db"));
    begin(&all, "c", &[]).await;
    let append = || all.send_json("c", "append", json!("x".repeat(8_000_000)));
    for _ in 0..4 {
        append().await.unwrap();
    }
    let refusal = append().await.unwrap_err().to_string();
    assert_eq!(
        refusal,
        "`items` cannot be saved: with it, the script's variables come to more than 32 MiB"
    );
    assert_eq!(items(&all.machine("c").await.unwrap()), 4);
}

#[tokio::test]
async fn saving_does_not_count_as_the_scripts_own_work() {
    let folder = tempfile::tempdir().unwrap();
    let all =
        Site::default().serve::<hoard::Chart>(Bank::working().agent(), &folder.path().join("db"));
    begin(&all, "c", &["fill"; 3]).await;
    assert_eq!(items(&all.machine("c").await.unwrap()), 60_000);
}

#[tokio::test]
async fn a_result_that_makes_a_value_unsaveable_is_held_across_restarts() {
    let (folder, site, bank) = (tempfile::tempdir().unwrap(), Site::default(), Bank::working());
    let path = folder.path().join("db");
    for is_first in [true, false] {
        let all = site.builder::<hoard::Chart>(bank.agent(), Sqlite::open(&path).unwrap()).start();
        if is_first {
            begin(&all, "c", &["call"]).await;
        }
        assert!(
            matches!(all.settled("c").await, Err(Error::Unsaveable { what, .. }) if what == "`caught`")
        );
        site.let_pass(DAY);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    assert_eq!(site.errors().len(), 2, "each process reports it once");
    let all = site.serve::<hoard_corrected::Chart>(bank.agent(), &path);
    until(async || all.machine("c").await.unwrap().is_active(hoard_corrected::State::Idle)).await;
    assert_eq!(all.history("c", 1).await.unwrap()[0].name, "done.invoke.ping");
    assert_eq!(bank.calls("c").len(), 1);
}
