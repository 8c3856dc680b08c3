//! A table booking, compiled by `build.rs` from a document and a schema file.
//!
//! The model gives the time and the size of the party. The restaurant's id comes from this program.
//!
//! ```sh
//! cargo run --release --example reservation -- "A table for 4 on 2027-03-05 at 19:30, please"
//! ```

agentml_runtime::include_agent!("reservation");

use std::time::SystemTime;

use agentml_examples::{argument_or, with_model};
use agentml_runtime::chrono::{DateTime, Utc};
use agentml_runtime::{Call, HostError};
use reservation::{
    GuestEvent, GuestMessage, Init, Output, ReserveTableArgs, ReserveTableResult, Session,
};

struct BookingSystem;

impl reservation::Host for BookingSystem {
    async fn reserve_table(
        &self,
        args: ReserveTableArgs,
        call: Call,
    ) -> Result<ReserveTableResult, HostError> {
        let ReserveTableArgs { restaurant_id, table } = args;
        println!("Reserving at {restaurant_id} for {} on {}", table.party_size, table.datetime);
        if let Some(notes) = table.notes {
            println!("Notes: {notes}");
        }
        // A real system would store the key, so that a repeated call finds the same booking.
        Ok(ReserveTableResult { reference: call.idempotency_key().to_owned() })
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let text = argument_or("A table for 4 on 2027-03-05 at 19:30, please");
    let sent = DateTime::<Utc>::from(SystemTime::now()).to_rfc2822();

    let builder =
        Session::builder().host(BookingSystem).data(Init { restaurant_id: Some("rst_123".into()) });
    let mut session = with_model(builder).await?.start().await?;
    session.send(GuestEvent::GuestMessage(GuestMessage { text, sent })).await?;
    while session.next().await?.is_some() {}

    match session.machine().output() {
        Some(Output::Booked { reference }) => println!("Booked, reference {reference}"),
        Some(Output::Failed { reason }) => anyhow::bail!("the booking failed: {reason}"),
        None => anyhow::bail!("the conversation did not finish"),
    }
    Ok(())
}
