//! What holds on every driver. It is written once, for `Conversations`, and run on SQLite and on Temporal.

use std::time::Duration;

use agentml_runtime::durable::Conversations;
use agentml_runtime::serde_json::json;
use agentml_runtime::{Disposition, Error};

use crate::{spinner, stranding};

/// Waits until `list` agrees that `id` exists, or does not. Temporal's index can be behind.
pub(crate) async fn until_listed(all: &Conversations<spinner::Chart>, id: &str, exists: bool) {
    let agreed = async {
        while all.list(None).await.unwrap().iter().any(|listed| listed == id) != exists {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), agreed).await.unwrap();
}

pub(crate) async fn every_method_works(all: &Conversations<spinner::Chart>, id: &str) {
    let unknown = Error::UnknownConversation { id: id.into() };
    assert_eq!(all.send(id, spinner::Event::Poke).await, Err(unknown.clone()));
    assert_eq!(all.delete(id).await, Ok(false));

    all.create(id, Default::default()).await.unwrap();
    let again = all.create(id, Default::default()).await;
    assert_eq!(again, Err(Error::ConversationExists { id: id.into() }));
    // Enough for Temporal to continue as new.
    for number in [0, 0].into_iter().chain(1..12) {
        let sent = all.send_once(id, &number.to_string(), spinner::Event::Poke).await;
        assert_eq!(sent, Ok(Disposition::Taken));
    }
    assert_eq!(all.history(id, 0).await.unwrap().len(), 12);

    let unsettled = Error::Unsettled { limit: 100_000, states: vec!["here", "there"] };
    assert_eq!(all.send(id, spinner::Event::Spin).await, Err(unsettled));
    let reserved = Error::ReservedEvent { event: "error.forged".into() };
    assert_eq!(all.send_json(id, "error.forged", json!(null)).await, Err(reserved));
    assert!(all.settled(id).await.unwrap().is_active(spinner::State::Still));

    until_listed(all, id, true).await;
    assert!(all.list(Some(spinner::State::Still)).await.unwrap().contains(&id.to_owned()));
    assert!(!all.list(Some(spinner::State::Here)).await.unwrap().contains(&id.to_owned()));

    assert_eq!(all.delete(id).await, Ok(true));
    assert_eq!(all.machine(id).await.unwrap_err(), unknown);
    until_listed(all, id, false).await;
    all.create(id, Default::default()).await.unwrap();
    assert_eq!(all.history(id, 0).await, Ok(Vec::new()));

    // A conversation that takes the id as soon as it is free is not deleted with the old one.
    let create_again = async {
        while all.create(id, Default::default()).await.is_err() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    assert_eq!(tokio::join!(all.delete(id), create_again).0, Ok(true));
    assert_eq!(all.send(id, spinner::Event::Poke).await, Ok(Disposition::Taken));
}

/// `id` must be a conversation of `reminder` that is in `open`.
pub(crate) async fn a_stranded_conversation_says_why(
    all: &Conversations<stranding::Chart>,
    id: &str,
) {
    let refusal = all.send(id, stranding::UserEvent::Add).await.unwrap_err();
    let Error::IncompatibleCheckpoint { chart: "reminder", reason } = refusal else {
        panic!("{refusal:?}")
    };
    assert!(reason.starts_with("its state `open` is gone"), "{reason}");
}
