//! How a conversation stands.

use serde_json::Value as Json;

use super::calls::any_of;
use super::catalog::{HOST, is_sendable};
use super::evidence::Evidence;
use super::subject::Subject;
use super::wire::{Moment, News, Sendable, Setup, Variable};
use crate::chart::table::{EventPurpose, Tables};
use crate::work::{self, Conversation, Incident, Record};

/// It has no calls and no exchanges, since the conversation does not know how far those have got.
pub(super) fn of(subject: &mut dyn Subject, setup: &Setup, mut evidence: Evidence) -> Moment {
    if setup.is_audited {
        evidence.note_standing(subject);
    }
    let (usage, output) = (subject.spent(), subject.shown_output());
    let conversation = subject.conversation();
    let (tables, now) = (conversation.tables(), conversation.now());
    let mut news = Vec::new();
    for happened in conversation.take_news() {
        match happened {
            work::News::Step(step) => {
                if setup.is_audited {
                    evidence.note_step(&step, tables);
                }
                news.extend(event_of(&step, tables));
                news.extend(
                    (!step.entered.is_empty()).then(|| News::Entered(step.entered_ids(tables))),
                );
            }
            work::News::Incident(Incident::Update(_, update)) => news.push(News::Chat(update)),
            work::News::Incident(_) => {}
        }
    }
    let journal = conversation.root.work_mut().journal.as_mut();
    let taken = journal.map(|journal| std::mem::take(&mut journal.taken)).unwrap_or_default();
    Moment {
        news,
        exchanges: Vec::new(),
        taken: taken.into_iter().collect(),
        checkpoint: setup
            .is_inspected
            .then(|| conversation.checkpoint().map_err(|error| error.to_string())),
        now,
        next_timer: conversation
            .next_deadline()
            .map(|due| due.duration_since(now).unwrap_or_default()),
        is_pausing: conversation.is_pausing(),
        states: conversation.active_ids().into_iter().map(Into::into).collect(),
        data: variables(conversation),
        ending: conversation.root.work().is_done().then(|| output.unwrap_or_default()),
        usage,
        approvals: conversation.approvals(),
        events: sendable(conversation),
        calls: Vec::new(),
        evidence,
    }
}

/// There is none for the events of which a chat tells in plainer words.
fn event_of(step: &Record, tables: &Tables) -> Option<News> {
    let mut data = step.public_data(tables);
    match tables.event(tables.resolve(&step.name)).purpose {
        EventPurpose::Reserved if !step.name.ends_with(".voided") => return None,
        EventPurpose::Message if data.is_some() => return None,
        // All that these hold is the id of a call, and a reason that the call's result repeats.
        EventPurpose::Reserved | EventPurpose::Allow | EventPurpose::Deny => data = None,
        EventPurpose::Message | EventPurpose::Other => {}
    }
    Some(News::Event { name: step.name.clone(), sender: step.sender.to_string(), data })
}

fn variables(conversation: &Conversation) -> Vec<Variable> {
    // A snapshot has the variables that are not private, in their order.
    let mut values = conversation.snapshot().data.into_iter().map(|(_, value)| value);
    let all = conversation.tables().variables.iter().map(|variable| Variable {
        name: variable.name.to_owned(),
        is_private: variable.private,
        value: if variable.private { Json::Null } else { values.next().unwrap_or_default() },
    });
    all.collect()
}

fn sendable(conversation: &Conversation) -> Vec<Sendable> {
    let tables = conversation.tables();
    let events = (0..).zip(tables.events).filter(|(_, event)| is_sendable(tables, event));
    let sendable = events.map(|(id, event)| {
        let is_message = event.purpose == EventPurpose::Message;
        Sendable {
            name: event.name.to_owned(),
            role: event.role.unwrap_or(HOST).to_owned(),
            schema: any_of(event.schemas),
            is_message,
            is_awaited: is_message || conversation.listens_for(id),
            is_private: event.private,
        }
    });
    sendable.collect()
}
