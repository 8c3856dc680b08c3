//! A conversation's updates, worked out from its history and its transcripts, since the worker may be elsewhere.

use std::collections::HashSet;

use agentml_runtime::__private::driver::{Backend, Feed, chat_ids, shown_arguments, step_update};
use agentml_runtime::durable::Entry;
use agentml_runtime::{Chart, Error, Machine, Turn, Update, Updates};
use tokio::time::sleep;

use crate::POLL_INTERVAL;

/// What has been passed on already.
#[derive(Default)]
struct Seen {
    entries: u64,
    /// Each call, result and approval, by its kind, its chat and its id.
    parts: HashSet<(&'static str, String, String)>,
}

pub(crate) async fn follow<C: Chart>(
    backend: impl Backend<C>,
    id: String,
) -> Result<Updates, Error> {
    let (mut seen, (feed, updates)) = (Seen::default(), Feed::new());
    let mut is_done = seen.look(&backend, &id, |_| {}).await?;
    tokio::spawn(async move {
        while !is_done && feed.is_read() {
            sleep(POLL_INTERVAL).await;
            match seen.look(&backend, &id, |update| feed.send(update)).await {
                Ok(has_ended) => is_done = has_ended,
                Err(Error::Store(_)) => {}
                Err(_) => break,
            }
        }
    });
    Ok(updates)
}

impl Seen {
    /// Says whether the conversation is done.
    async fn look<C: Chart>(
        &mut self,
        backend: &impl Backend<C>,
        id: &str,
        send: impl Fn(Update),
    ) -> Result<bool, Error> {
        let machine = backend.machine(id).await?;
        let entries = backend.history(id, self.entries).await?;
        if let Some(first) = entries.first().filter(|first| first.number > self.entries + 1) {
            send(Update::Missed { count: first.number - self.entries - 1 });
        }
        self.entries = entries.last().map_or(self.entries, |last| last.number);
        let mut entries = entries.into_iter().filter(|entry| entry.kind.is_taken()).peekable();
        // What came from outside goes before the calls that followed from it.
        let is_input = |entry: &Entry| !matches!(&*entry.sender, "model" | "platform" | "chart");
        std::iter::from_fn(|| entries.next_if(is_input)).for_each(|entry| send(step_update(entry)));
        self.new_parts(&machine).into_iter().for_each(&send);
        for entry in entries {
            let chat = entry
                .name
                .strip_suffix(".reply")
                .filter(|chat| chat_ids::<C>().any(|own| own == *chat));
            if let (Some(chat), Some(text)) =
                (chat, entry.data.as_ref().and_then(|data| data["text"].as_str()))
            {
                send(Update::Text { chat: chat.into(), text: text.into() });
            }
            send(step_update(entry));
        }
        Ok(machine.is_done())
    }

    fn new_parts<C: Chart>(&mut self, machine: &Machine<C>) -> Vec<Update> {
        let mut parts = Vec::new();
        for chat in chat_ids::<C>() {
            for turn in machine.transcript(chat) {
                for call in turn.calls() {
                    let (id, tool, args) = (
                        call.id.clone().unwrap_or_default(),
                        call.name.clone(),
                        shown_arguments::<C>(chat, call),
                    );
                    parts.push((
                        ("call", chat.into(), id.clone()),
                        Update::Call { chat: chat.into(), id, tool, args },
                    ));
                }
                if let Turn::Result(result) = turn {
                    let (id, text, is_error) = (
                        result.call_id.clone().unwrap_or_default(),
                        result.content.clone(),
                        result.is_error,
                    );
                    parts.push((
                        ("result", chat.into(), id.clone()),
                        Update::Result { chat: chat.into(), id, text, is_error },
                    ));
                }
            }
        }
        for approval in machine.approvals() {
            let key = ("approval", approval.by.join(" "), approval.call.clone());
            parts.push((key, Update::Approval(approval)));
        }
        let earlier =
            std::mem::replace(&mut self.parts, parts.iter().map(|(key, _)| key.clone()).collect());
        parts
            .into_iter()
            .filter(|(key, _)| !earlier.contains(key))
            .map(|(_, update)| update)
            .collect()
    }
}
