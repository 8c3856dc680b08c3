//! Structured output with no chart.

use agentml_runtime::model::{ModelError, ScriptedModel};
use agentml_runtime::{ExtractError, extract};

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Contact {
    /// Where to write
    #[schemars(email)]
    email: String,
    phone: Option<String>,
    #[serde(default)]
    deputies: Vec<Contact>,
}

#[tokio::test]
async fn what_serde_would_accept_is_still_validated_and_repaired() {
    let model = ScriptedModel::new()
        .text(r#"{"email": "nowhere"}"#)
        .text("```json\n{\"email\": \"ada@example.com\"}\n```");
    let contact: Contact = extract(&model, "Ada's mail").await.unwrap();
    assert_eq!(
        contact,
        Contact { email: "ada@example.com".into(), phone: None, deputies: Vec::new() }
    );
    let second = model.requests().remove(1);
    assert!(
        second.prefix.contains("Where to write") && second.repairs[0].reason.contains("/email")
    );
    assert_eq!(second.question(), "Ada's mail");
}

#[tokio::test]
async fn any_root_type_works() {
    let model = ScriptedModel::new().text("[4.0, 256]").text("[4.0]").text("null").text("42");
    assert_eq!(extract::<Vec<u8>>(&model, "four").await, Ok(vec![4]));
    assert_eq!(extract::<String>(&model, "the number").await, Ok("42".into()));
}

#[tokio::test]
async fn it_gives_up_after_three_attempts_or_a_failed_call() {
    let model =
        ScriptedModel::new().text("a").text("b").text("{}").error(ModelError::transport("down"));
    let Err(ExtractError::Invalid(reason)) = extract::<Contact>(&model, "").await else { panic!() };
    assert!(reason.contains("email"), "{reason}");
    assert_eq!(extract::<Contact>(&model, "").await, Err(ModelError::transport("down").into()));
}
