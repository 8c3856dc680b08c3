//! What conversations add to the metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use agentml_runtime::durable::{Conversations, Sqlite};
use agentml_runtime::model::{Reply, Usage};
use agentml_runtime::serde_json::json;
use agentml_runtime::{Call, HostError, ScriptedModel};
use metrics_util::debugging::{DebugValue, DebuggingRecorder};

use crate::bank::{Bank, Mood, Site, begin};
use crate::chats::{Clerk, payments, write};
use crate::{till, until};

agentml_runtime::agentml!("rationed.aml");

impl rationed::Host for Bank {
    async fn draw(&self, _: rationed::DrawArgs, call: Call) -> Result<(), HostError> {
        self.serve(String::new(), call).await.map(drop)
    }
}

/// The test's runtime has one thread, so its recorder hears this test alone.
#[tokio::test]
async fn each_metric_counts_what_has_happened() {
    let (recorder, folder) = (DebuggingRecorder::new(), tempfile::tempdir().unwrap());
    let (_guard, file) = (metrics::set_default_local_recorder(&recorder), folder.path().join("db"));

    let mut last = Reply::new("Done.");
    last.usage = Usage::new(100, 60, 7);
    let model = ScriptedModel::new()
        .call("pay", json!({"order": 7}))
        .call("pay", json!({"order": "large"}));
    model.push(last);
    let agent =
        payments::Session::builder().host(Clerk::default()).model(model).into_agent().unwrap();
    let chats = Conversations::builder(agent, Sqlite::open(&file).unwrap()).start();
    chats.create("c", Default::default()).await.unwrap();
    write(&chats, "c", json!({"text": "Pay"})).await;
    chats.update_gauges().await.unwrap();

    let (site, model) = (
        Site::default(),
        ScriptedModel::new().event("unheard_of", json!({})).event("found", json!("1")),
    );
    let tills = site.serve::<till::Chart>(Bank::new(Mood::Fails).agent_with(model), &file);
    for event in ["pay", "think"] {
        begin(&tills, event, &[event]).await;
        tills.settled(event).await.unwrap();
    }
    tills.update_gauges().await.unwrap();
    let rations = site.serve::<rationed::Chart>(Bank::working().agent(), &file);
    begin(&rations, "twice", &[]).await;
    for _ in 0..2 {
        rations.send_json("twice", "draw", Default::default()).await.unwrap();
        rations.settled("twice").await.unwrap();
    }
    let slow = site.serve::<crate::reminder::Chart>(
        crate::reminder::Session::builder().host(crate::store::desk(true).0).into_agent().unwrap(),
        &file,
    );
    begin(&slow, "late", &["start"]).await;
    site.let_pass(Duration::from_secs(61));
    until(async || slow.machine("late").await.unwrap().is_done()).await;

    let mut seen = BTreeMap::new();
    for (key, _, _, value) in recorder.snapshotter().snapshot().into_vec() {
        let labels: Vec<_> = key.key().labels().map(|label| label.value()).collect();
        let value = match value {
            DebugValue::Counter(count) => count as f64,
            DebugValue::Gauge(level) => level.0,
            DebugValue::Histogram(samples) => samples.iter().map(|sample| sample.0).sum(),
        };
        seen.insert(format!("{} {}", key.key().name(), labels.join(" ")), value);
    }
    for (name, value) in [
        ("turns_total payments", 1),
        ("turns_total till", 2),
        ("model_calls_total payments ok", 3),
        ("host_calls_total payments find ok", 1),
        ("host_calls_total till work error", 1),
        ("tokens_total payments input", 100),
        ("tokens_total payments cached", 60),
        ("tokens_total payments output", 7),
        ("refusals_total payments call", 1),
        ("refusals_total till reply", 1),
        ("host_calls_total rationed draw ok", 1),
        ("refusals_total rationed policy", 1),
        ("approvals_waiting payments staff", 1),
        ("conversations_stuck payments", 0),
        ("conversations_stuck till", 1),
    ] {
        assert_eq!(
            seen.get(&format!("agentml_{name}")),
            Some(&f64::from(value)),
            "{name} in {seen:#?}"
        );
    }
    assert!(seen["agentml_timer_lateness_seconds reminder"] > 59.0);
}
