//! The charts and types that the cases are put to.

use agentml_runtime::model::{Model, Reply, Request};
use agentml_runtime::serde_json::{self, Value as Json, json};
use agentml_runtime::{Chart, Effect, EffectKind, Machine, Outcome, extract};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::flight_search;

agentml_runtime::agentml!("bank.aml");
agentml_runtime::agentml!("courier.aml");
agentml_runtime::agentml!("desk.aml");
agentml_runtime::agentml!("office.aml");
agentml_runtime::agentml!("shop.aml");

/// How to reach a person
#[derive(Deserialize, Serialize, JsonSchema)]
struct Contact {
    /// The person's full name
    name: String,
    /// Their email address
    #[schemars(email)]
    email: String,
    /// Their phone number, if the text gives one
    phone: Option<String>,
}

/// Where a parcel is to go
#[derive(Deserialize, Serialize, JsonSchema)]
struct Parcel {
    /// The full name of the person who gets it
    recipient: String,
    /// The company that they work at
    company: Option<String>,
    /// The street and house number
    street: Option<String>,
    city: Option<String>,
    postcode: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Invoice {
    /// The company that sent the invoice
    supplier: String,
    /// The invoice's number
    number: Option<String>,
    /// The amount to pay
    total: Option<f64>,
    /// The date by which it must be paid
    #[schemars(extend("format" = "date"))]
    due: Option<String>,
    /// The number of our purchase order
    purchase_order: Option<String>,
}

/// A review of a product
#[derive(Deserialize, Serialize, JsonSchema)]
struct Review {
    /// Who wrote it
    author: Option<String>,
    /// How many stars they gave
    #[schemars(range(min = 1, max = 5))]
    stars: Option<u8>,
    mood: Option<Mood>,
    /// What it comes to, in a few words of your own
    summary: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mood {
    Pleased,
    Displeased,
}

/// A message to a help desk
#[derive(Deserialize, Serialize, JsonSchema)]
struct Ticket {
    /// The language that it is written in
    language: Option<String>,
    /// The currency that it speaks of, as a code of three letters
    currency: Option<String>,
    /// The name of the sender
    sender: Option<String>,
    /// A short and polite answer to send back
    answer: Option<String>,
}

/// Someone who applies for a job
#[derive(Deserialize, Serialize, JsonSchema)]
struct Applicant {
    name: String,
    /// Where they have worked
    employer: Option<String>,
    /// Their years of experience
    years: Option<u32>,
    website: Option<String>,
    /// The yearly pay that they ask for
    salary: Option<u32>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Booking {
    /// The numbers of the rooms
    rooms: Vec<u32>,
    /// The names of the guests
    guests: Vec<String>,
}

/// A parcel's recipient
#[derive(Deserialize, Serialize, JsonSchema)]
struct Recipient {
    /// Full name
    name: String,
    /// Email address
    email: Option<String>,
    /// Phone number
    phone: Option<String>,
    /// Street and house number
    street: Option<String>,
    /// Postal code
    postcode: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Post {
    /// The broad topics that it falls under
    topics: Vec<String>,
    /// Catchy titles for it
    titles: Vec<String>,
}

/// The event or the tool that a model chose, or `text` if it chose to speak, and the data.
pub(super) type Answer = (Option<String>, Json);

pub(super) async fn answer(
    model: &dyn Model,
    task: &str,
    before: &[String],
    text: &str,
) -> Result<Answer, String> {
    let request = match task {
        "applicant" => return read::<Applicant>(model, text).await,
        "booking" => return read::<Booking>(model, text).await,
        "contact" => return read::<Contact>(model, text).await,
        "invoice" => return read::<Invoice>(model, text).await,
        "parcel" => return read::<Parcel>(model, text).await,
        "post" => return read::<Post>(model, text).await,
        "recipient" => return read::<Recipient>(model, text).await,
        "review" => return read::<Review>(model, text).await,
        "ticket" => return read::<Ticket>(model, text).await,
        "bank" => request::<bank::Chart>("user.message", before, text),
        "courier" => request::<courier::Chart>("user.message", before, text),
        "desk" => request::<desk::Chart>("user.message", before, text),
        "office" => request::<office::Chart>("user.message", before, text),
        "shop" => request::<shop::Chart>("user.message", before, text),
        "travel" => request::<flight_search::Chart>("traveller.message", before, text),
        _ => panic!("there is no task {task}"),
    };
    let reply = model.generate(&request).await.map_err(|error| error.to_string())?;
    Ok(match serde_json::from_str::<Json>(&reply.text) {
        Ok(mut json @ Json::Object(_)) => {
            (json["event"].as_str().map(str::to_owned), json["data"].take())
        }
        _ => (Some("text".to_owned()), reply.text.into()),
    })
}

async fn read<T>(model: &dyn Model, text: &str) -> Result<Answer, String>
where
    T: JsonSchema + DeserializeOwned + Serialize + 'static,
{
    let value: T = extract(model, text).await.map_err(|error| error.to_string())?;
    Ok((None, json!(value)))
}

fn request<C: Chart>(event: &str, before: &[String], text: &str) -> Request {
    let mut machine = Machine::<C>::builder("c").start().unwrap();
    for text in before.iter().map(String::as_str).chain([text]) {
        let taken = match machine.poll_effect() {
            Some(Effect { id, kind: EffectKind::Model(_), .. }) => {
                machine.complete(id, Reply::new(text))
            }
            Some(Effect { id, .. }) => machine.complete(id, Outcome::Host(Ok(text.into()))),
            None => machine.send_json(event, json!({"text": text})).map(drop),
        };
        taken.unwrap();
    }
    crate::model_call(&mut machine).1
}
