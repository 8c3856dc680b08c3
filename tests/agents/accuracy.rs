//! How often a small model on a real server understands the flight search example's requests.
//!
//! One reply can differ between CPUs, so each is only reported. The floor is there to catch a broken
//! prompt, decoder or conversion of the weights, and stands well under what is measured.

use std::time::Instant;

use agentml_runtime::serde_json::json;
use agentml_runtime::{Error, Model};

use crate::flight_search::{Event, Session};

/// Each request with its meaning, as `summary` writes it. A model wrote and labelled them.
pub(crate) const REQUESTS: [(&str, &str); 30] = [
    ("I need a flight from Boston to Paris", "flight Boston Paris"),
    ("Any planes from Madrid to Lisbon tomorrow morning?", "flight Madrid Lisbon"),
    ("I want to fly to Tokyo from Sydney", "flight Sydney Tokyo"),
    ("Get me an airline ticket, Chicago to Denver", "flight Chicago Denver"),
    ("Find me a hotel in Rome", "hotel Rome"),
    ("We need somewhere to sleep in Berlin for two nights", "hotel Berlin"),
    ("Is there a double room free in Vienna this weekend?", "hotel Vienna"),
    ("I want to rent a car in Denver", "car Denver"),
    ("Can I hire an SUV in Madrid?", "car Madrid"),
    ("I need a vehicle to drive around Dublin", "car Dublin"),
    ("Book two seats on a flight from Oslo to Athens", "flight Oslo Athens"),
    ("What does it cost to fly from Toronto to Lima?", "flight Toronto Lima"),
    ("I'm in Cairo and must catch a plane to Nairobi", "flight Cairo Nairobi"),
    ("One-way flight to Seoul, leaving from Seattle", "flight Seattle Seoul"),
    ("Are there direct flights from Warsaw to Milan?", "flight Warsaw Milan"),
    ("My mother wants to go from Delhi to London by air", "flight Delhi London"),
    ("Book a cheap hotel in Prague", "hotel Prague"),
    ("Where can I stay in Kyoto?", "hotel Kyoto"),
    ("A room with a sea view in Barcelona, please", "hotel Barcelona"),
    ("We are looking for a bed and breakfast in Edinburgh", "hotel Edinburgh"),
    ("I need accommodation in Montreal from Monday", "hotel Montreal"),
    ("My flight lands late, so I need a hotel in Frankfurt", "hotel Frankfurt"),
    ("Any hostels in Amsterdam?", "hotel Amsterdam"),
    ("Rental car in Miami for a week", "car Miami"),
    ("I'd like to hire a van in Manchester", "car Manchester"),
    ("How much is it to rent a convertible in Naples?", "car Naples"),
    ("We want to pick up a car in Munich on Friday", "car Munich"),
    ("Find me a small automatic to drive in Auckland", "car Auckland"),
    ("I have a hotel already, but need a car in Houston", "car Houston"),
    ("Is there any car hire in Porto?", "car Porto"),
];

fn summary(event: Event) -> String {
    match event {
        Event::IntentFlightSearch(search) => {
            let route = search.details.unwrap_or_default();
            format!("flight {} {}", route.from.unwrap_or_default(), route.to.unwrap_or_default())
        }
        Event::IntentHotelSearch(search) => format!("hotel {}", search.city),
        Event::IntentCarRental(rental) => format!("car {}", rental.city),
        Event::TravellerMessage(message) => panic!("the model sent the traveller's {message:?}"),
    }
}

/// Whether the model rambled or used up its repairs. The wire has worked in both cases.
pub(crate) fn model_gave_up(error: &Error) -> bool {
    let Error::Unhandled { event, .. } = error else { return false };
    matches!(event.as_str(), "error.communication.truncated" | "error.execution.validation")
}

/// Prints what `model` makes of each request, and fails if it gets fewer than half right.
pub(crate) async fn measure(
    model: impl Model + Clone,
    requests: impl ExactSizeIterator<Item = (&str, &str)>,
) {
    let (mut right, all) = (0, requests.len());
    for (text, expected) in requests {
        let started = Instant::now();
        let mut session = Session::builder().model(model.clone()).start().await.unwrap();
        session.send_json("traveller.message", json!({"text": text})).await.unwrap();
        session.next().await.unwrap();
        let found = match session.next().await {
            Ok(step) => summary(step.unwrap().into_event()),
            Err(error) if model_gave_up(&error) => error.to_string(),
            Err(error) => panic!("{text}: {error}"),
        };
        let is_right = found.eq_ignore_ascii_case(expected);
        println!("{is_right:5} {:5.1?} {text} -> {found}", started.elapsed());
        right += usize::from(is_right);
    }
    println!("{right} of {all} are right");
    assert!(right * 2 >= all, "{right} of {all} is under the floor");
}
