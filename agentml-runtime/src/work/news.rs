//! A conversation's steps and incidents in one order, and what of a step others may be shown.

use serde_json::Value as Json;

use super::{Conversation, Incident, Record};
use crate::chart::table::{EventPurpose, Tables};
use crate::checkpoint::values::is_shallow;
use crate::protocol::Update;

pub(crate) enum News {
    Step(Record),
    Incident(Incident),
}

impl Conversation {
    /// What has happened since this was last asked.
    pub(crate) fn take_news(&mut self) -> Vec<News> {
        let work = self.root.work_mut();
        work.collect_incidents(&mut self.world);
        let Some(journal) = &mut work.journal else { return Vec::new() };
        let (mut incidents, mut news) = (std::mem::take(&mut journal.incidents), Vec::new());
        for (position, step) in std::iter::from_fn(|| journal.poll_step()).enumerate() {
            while let Some((_, incident)) = incidents.pop_front_if(|(steps, _)| *steps <= position)
            {
                news.push(News::Incident(incident));
            }
            news.push(News::Step(step));
        }
        news.extend(incidents.into_iter().map(|(_, incident)| News::Incident(incident)));
        news
    }

    pub(crate) fn tables(&self) -> &'static Tables {
        self.root.work().tables
    }
}

impl Record {
    /// Its payload, unless that is private. The content of an attachment is in the transcript alone.
    pub(crate) fn public_data(&self, tables: &Tables) -> Option<Json> {
        let event = tables.event(tables.code.event_id(&*self.event));
        let mut data =
            tables.code.payload(&*self.event).filter(|data| !event.private && is_shallow(data))?;
        if let (EventPurpose::Message, Some(Json::Array(attachments))) =
            (event.purpose, data.get_mut("attachments"))
        {
            attachments
                .iter_mut()
                .filter_map(Json::as_object_mut)
                .for_each(|own| drop(own.remove("data")));
        }
        Some(data)
    }

    pub(crate) fn entered_ids(&self, tables: &Tables) -> Vec<String> {
        self.entered.iter().map(|&state| tables.state(state).id.to_owned()).collect()
    }

    pub(crate) fn to_update(&self, tables: &Tables) -> Update {
        Update::step(&self.name, &self.sender, self.public_data(tables), self.entered_ids(tables))
    }
}
