//! The default embedded model, with its real weights.

use agentml_embedded::{DEFAULT_MODEL, Embedded};

use crate::accuracy::{REQUESTS, measure};

#[tokio::test]
#[ignore = "downloads a model of 724 MB"]
async fn the_default_model_understands_enough_requests() {
    measure(Embedded::from_hub(DEFAULT_MODEL).await.unwrap(), REQUESTS.into_iter()).await;
}
