//! The airline agent on AgentML, with the chart's checks and the validation of arguments.

use std::sync::Arc;

use agentml_runtime::model::{Api, HttpModel};
use agentml_runtime::{Call, HostError};
use serde_json::{Value, json};

use crate::corpus::structured;
use crate::job::{Job, Results};

agentml_runtime::include_agent!("airline");

struct Airline(Arc<Results<Result<Value, String>>>);

macro_rules! recorded_tools {
    ($($tool:ident($args:ident),)*) => {
        $(async fn $tool(&self, _: airline::$args, _: Call) -> Result<Value, HostError> {
            self.0.next().map_err(HostError::new)
        })*
    };
}

impl airline::Host for Airline {
    recorded_tools! {
        book_reservation(BookReservationArgs),
        calculate(CalculateArgs),
        cancel_reservation(CancelReservationArgs),
        get_reservation_details(GetReservationDetailsArgs),
        get_user_details(GetUserDetailsArgs),
        list_all_airports(ListAllAirportsArgs),
        search_direct_flight(SearchDirectFlightArgs),
        search_onestop_flight(SearchOnestopFlightArgs),
        send_certificate(SendCertificateArgs),
        think(ThinkArgs),
        transfer_to_human_agents(TransferToHumanAgentsArgs),
        update_reservation_baggages(UpdateReservationBaggagesArgs),
        update_reservation_flights(UpdateReservationFlightsArgs),
        update_reservation_passengers(UpdateReservationPassengersArgs),
    }
}

/// The chart reads the results, so they are values or errors where the peers' are text.
fn result_in(text: &str) -> Result<Value, String> {
    match text.strip_prefix("Error: ") {
        Some(why) => Err(why.into()),
        None => Ok(structured(text).unwrap_or_else(|| text.into())),
    }
}

pub async fn run(job: Job) {
    let results = Results::new(&job, result_in);
    let model = HttpModel::new(Api::OpenAiChat).unwrap().base_url(&job.base_url).unwrap();
    let model = model.key("none").unwrap();
    let converse = async |messages: &[String]| {
        let builder = airline::Session::builder().host(Airline(results.clone()));
        let mut session = builder.model(model.clone()).start().await.unwrap();
        for text in messages {
            session.send_json("user.message", json!({"text": text})).await.unwrap();
            while session.next().await.unwrap().is_some() {}
        }
    };
    job.run(&results, converse).await;
}
