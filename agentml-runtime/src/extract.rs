//! Structured output with no chart.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;

use crate::protocol::{
    Attachment, Expects, ModelError, ModelErrorKind, Repair, Request, ValueSchema, value_in,
};
use crate::services::model::{Model, traced};
use crate::value::schema::Schema;

const ATTEMPTS: usize = 3;

/// Why [`extract`] gave no value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ExtractError {
    /// The type's JSON Schema is not valid.
    #[error("the type's JSON Schema is not valid: {0}")]
    Schema(String),
    /// The model gave no reply.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// No reply fitted the type. This is what was wrong with the last.
    #[error("the model's reply could not be used in {ATTEMPTS} attempts: {0}")]
    Invalid(String),
}

/// Has a model read a `T` out of `text`.
///
/// The reply is validated against the type's JSON Schema, whose descriptions come from its doc
/// comments. One that does not fit goes back with the reason, up to three attempts in all.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Contact {
///     /// The person's full name
///     name: String,
///     phone: Option<String>,
/// }
///
/// # async fn run(model: impl agentml_runtime::Model) -> Result<(), agentml_runtime::ExtractError> {
/// let contact: Contact = agentml_runtime::extract(&model, "This is Ada Byron.").await?;
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// If the model fails, or none of its replies fits.
pub async fn extract<T: JsonSchema + DeserializeOwned + 'static>(
    model: &dyn Model,
    text: &str,
) -> Result<T, ExtractError> {
    extract_with(model, text, Vec::new()).await
}

/// As [`extract`], from images and PDFs as well as `text`.
///
/// # Errors
///
/// As for [`extract`], and if an attachment is malformed, too large, or not one that the model can take.
pub async fn extract_with<T: JsonSchema + DeserializeOwned + 'static>(
    model: &dyn Model,
    text: &str,
    attachments: Vec<Attachment>,
) -> Result<T, ExtractError> {
    Attachment::check(&attachments)
        .map_err(|why| ModelError::new(ModelErrorKind::Unsupported, why))?;
    let (schema, prefix) = describe::<T>()?;
    let expects = Expects::Value(ValueSchema { schema, notation: None });
    let request = Request { prompt: text.to_owned(), attachments, ..Request::new(prefix, expects) };
    ask_until_valid(model, request, schema).await
}

/// Sends each reply that does not fit back with the reason, until the attempts are used up.
pub(crate) async fn ask_until_valid<T: DeserializeOwned>(
    model: &dyn Model,
    mut request: Request,
    schema: &Schema,
) -> Result<T, ExtractError> {
    loop {
        let reply = traced::call(model, &request, None).await?;
        match value_in(&reply.text, schema)
            .and_then(|json| serde_json::from_value(json).map_err(|error| error.to_string()))
        {
            Ok(value) => return Ok(value),
            Err(reason) if request.repairs.len() + 1 < ATTEMPTS => {
                request.repairs.push(Repair::new(reply, reason))
            }
            Err(reason) => return Err(ExtractError::Invalid(Repair::new(reply, reason).reason)),
        }
    }
}

/// A type's schema and prefix, which are made once and kept, as a chart's are.
fn describe<T: JsonSchema + 'static>() -> Result<(&'static Schema, &'static str), ExtractError> {
    static KNOWN: Mutex<BTreeMap<TypeId, (&'static Schema, &'static str)>> =
        Mutex::new(BTreeMap::new());

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(described) = known.get(&TypeId::of::<T>()) {
        return Ok(*described);
    }
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
    let json = settings.into_generator().into_root_schema_for::<T>().to_value();
    crate::value::schema::validator(&json)
        .map_err(|error| ExtractError::Schema(error.to_string()))?;
    let prefix = format!(
        "Read the user's text, and reply with what it says as JSON that fits this schema:\n{json}"
    );
    let described = (&*Box::leak(Box::new(Schema::new(json.to_string().leak()))), &*prefix.leak());
    Ok(*known.entry(TypeId::of::<T>()).or_insert(described))
}
