//! A model turns a traveller's words into one of three typed events.
//!
//! ```sh
//! cargo run --release --example flight_search -- "I need a flight from Boston to Paris"
//! ```

agentml_runtime::agentml!("flight_search.aml");

use agentml_examples::{argument_or, with_model};
use flight_search::{Event, Session, TravellerEvent, TravellerMessage};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let text = argument_or("I need a flight from Boston to Paris");
    let mut session = with_model(Session::builder()).await?.start().await?;
    session.send(TravellerEvent::TravellerMessage(TravellerMessage { text })).await?;

    while let Some(step) = session.next().await? {
        // Add an event to the document, and this stops compiling until it has an arm.
        match step.event() {
            Event::TravellerMessage(message) => println!("Traveller: {}", message.text),
            Event::IntentFlightSearch(search) => println!("{search:#?}"),
            Event::IntentHotelSearch(search) => println!("{search:#?}"),
            Event::IntentCarRental(rental) => println!("{rental:#?}"),
        }
    }
    Ok(())
}
