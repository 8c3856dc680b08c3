//! How often the default embedded model understands the flight search example's requests.

use std::time::Instant;

use agentml_embedded::{DEFAULT_MODEL, Embedded};
use agentml_runtime::serde_json::json;

use crate::flight_search::{Event, Session};

/// Each request with its meaning, as `summary` writes it. The labels are model-labelled.
const REQUESTS: [(&str, &str); 10] = [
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
];

fn summary(event: Event) -> String {
    match event {
        Event::IntentFlightSearch(search) => {
            let route = search.details.unwrap_or_default();
            format!("flight {} {}", route.from.unwrap_or_default(), route.to.unwrap_or_default())
        }
        Event::IntentHotelSearch(search) => format!("hotel {}", search.city),
        Event::IntentCarRental(rental) => format!("car {}", rental.city),
        Event::TravellerMessage(message) => message.text,
    }
}

#[tokio::test]
#[ignore = "downloads a model of 724 MB"]
async fn the_default_model_gets_eight_of_ten_requests_right() {
    let model = Embedded::from_hub(DEFAULT_MODEL).await.unwrap();
    let mut right = 0;
    for (text, expected) in REQUESTS {
        let started = Instant::now();
        let mut session = Session::builder().model(model.clone()).start().await.unwrap();
        session.send_json("traveller.message", json!({"text": text})).await.unwrap();
        session.next().await.unwrap();
        let found = session
            .next()
            .await
            .map_or_else(|error| error.to_string(), |step| summary(step.unwrap().into_event()));
        println!(
            "{:5} {:5.1?} {text} -> {found}",
            found.eq_ignore_ascii_case(expected),
            started.elapsed()
        );
        right += usize::from(found.eq_ignore_ascii_case(expected));
    }
    assert!(right >= 8, "{right} of 10");
}
