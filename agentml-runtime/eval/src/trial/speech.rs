//! Which event a person's plain words become.

use agentml_runtime::__private::trial::{Moment, Order};

use super::payload_of_text;

/// That of the chat's person, or of whoever the chart waits for.
pub fn likeliest_role(moment: &Moment) -> Option<&str> {
    let events = moment.events.iter();
    let likeliest =
        events.min_by_key(|event| (!event.is_message, !event.is_awaited, event.schema.is_none()));
    Some(&likeliest?.role)
}

/// Text goes to a chat, or else to the one event of this role that can carry it. If there is no such one, the error
/// has the events that are awaited from the role.
pub fn carrier<'a>(moment: &'a Moment, role: &str, text: &str) -> Result<Order, Vec<&'a str>> {
    let own: Vec<_> =
        moment.events.iter().filter(|event| event.role == role && event.is_awaited).collect();
    let has_chat = own.iter().any(|event| event.is_message);
    let mut carriers =
        (own.iter().filter(|event| event.is_message == has_chat)).filter_map(|event| {
            Some((event.name.clone(), payload_of_text(event.schema.as_ref(), text)?))
        });
    match (carriers.next(), carriers.next()) {
        (Some((name, data)), None) => Ok(Order::Send { name, data }),
        _ => Err(own.iter().map(|event| &*event.name).collect()),
    }
}
