//! The main job, under a renamed dependency and the strictest lints.
#![deny(warnings, missing_docs, missing_debug_implementations, unsafe_code)]

charts::agentml!("flight_search.aml");
charts::agentml!("refund.aml");
charts::include_agent!("reservation");

use flight_search::{Event, Session, TravellerEvent, TravellerMessage};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), charts::Error> {
    let text = std::env::args().nth(1).unwrap_or_default();
    let mut session = Session::builder().start().await?;
    session.send(TravellerEvent::TravellerMessage(TravellerMessage { text })).await?;
    while let Some(step) = session.next().await? {
        if let Event::IntentFlightSearch(search) = step.event() {
            println!("{search:?}");
        }
    }
    Ok(())
}
