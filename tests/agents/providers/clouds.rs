//! Azure, Bedrock and Vertex, with the paths and headers that their SDKs send.

use std::sync::atomic::{AtomicUsize, Ordering};

use agentml_runtime::model::{Api, HttpModel, Model, ModelErrorKind};
use agentml_runtime::serde_json::json;

use super::answers::End;
use super::server::{KEY, Say, Server};
use super::{CONFIRM, confirm, request, started, tea};
use crate::taken;

type Connect = fn(Api, String) -> HttpModel;

fn azure(api: Api, endpoint: String) -> HttpModel {
    HttpModel::azure(api, &endpoint).unwrap().key(KEY).unwrap()
}

fn vertex(api: Api, base: String) -> HttpModel {
    let model = HttpModel::vertex(api, "shop", "us-east5").unwrap().base_url(&base).unwrap();
    model.token(async || Ok::<_, String>(KEY.to_owned()))
}

#[tokio::test]
async fn an_agent_runs_on_each_cloud() {
    const PASTED: &str = "/openai/deployments/other/chat/completions?api-version=2024-10-21";
    let bedrock = |_, base: String| {
        let model = HttpModel::bedrock("us-east-1").unwrap().base_url(&base).unwrap();
        model.key(KEY).unwrap().model("arn:aws:bedrock:us-east-1:1:profile/claude-v1:0")
    };
    let cases: [(_, Connect, _, _); 7] = [
        (Api::OpenAiChat, azure, "", "/openai/v1/chat/completions"),
        (Api::OpenAiResponses, azure, "/openai/v1/", "/openai/v1/responses"),
        (Api::OpenAiChat, azure, PASTED, "/openai/deployments/m/chat/completions"),
        (Api::OpenAiResponses, azure, PASTED, "/openai/responses"),
        (
            Api::Anthropic,
            bedrock,
            "",
            "/model/arn:aws:bedrock:us-east-1:1:profile%2Fclaude-v1:0/invoke",
        ),
        (
            Api::Anthropic,
            vertex,
            "/v1",
            "/v1/projects/shop/locations/us-east5/publishers/anthropic/models/m:rawPredict",
        ),
        (
            Api::Gemini,
            vertex,
            "",
            "/v1beta1/projects/shop/locations/us-east5/publishers/google/models/m:generateContent",
        ),
    ];
    for (api, connect, base, path) in cases {
        let server = Server::start(api, [Say::Events(vec![tea()]), confirm()]).await;
        match path.starts_with("/openai") {
            true => server.expect(path, "api-key", KEY),
            false => server.expect(path, "authorization", &format!("Bearer {KEY}")),
        }
        let mut session = started(connect(api, format!("{}{base}", server.url))).await;
        assert_eq!(taken(&mut session).await, ["start", "order.place", CONFIRM], "{path}");
        assert_eq!(server.seen()[0].uri.ends_with("?api-version=2024-10-21"), base == PASTED);
    }
}

#[tokio::test]
async fn vertex_streams() {
    for (api, base, version, call) in [
        (Api::Anthropic, "/v1", "v1", "anthropic/models/m:streamRawPredict"),
        (Api::Gemini, "", "v1beta1", "google/models/m:streamGenerateContent"),
    ] {
        let server = Server::start(api, [Say::Stream(&["H", "i"], Some(Ok(())))]).await;
        let path = format!("/{version}/projects/shop/locations/us-east5/publishers/{call}");
        server.expect(&path, "authorization", &format!("Bearer {KEY}"));
        let model = vertex(api, format!("{}{base}", server.url));
        assert_eq!(model.stream(&request("write"), &|_| {}).await.unwrap().text, "Hi");
    }
}

#[tokio::test]
async fn a_model_on_vertex_may_be_named_by_its_path() {
    for (name, path) in [
        ("google/m", "shop/locations/us-east5/publishers/google/models/m"),
        ("projects/p/locations/l/endpoints/7", "p/locations/l/endpoints/7"),
    ] {
        let server = Server::start(Api::Gemini, [Say::Text("Hi", End::Done)]).await;
        server.expect(
            &format!("/v1beta1/projects/{path}:generateContent"),
            "authorization",
            &format!("Bearer {KEY}"),
        );
        vertex(Api::Gemini, server.url.clone())
            .model(name)
            .generate(&request("write"))
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn a_limit_that_a_deployment_refuses_is_sent_by_its_other_name() {
    let server = Server::start(Api::OpenAiChat, [Say::Text("Hi", End::Done)]).await;
    server.expect("/openai/v1/chat/completions", "api-key", KEY);
    let model = azure(Api::OpenAiChat, server.url.clone()).model("mistral");
    model.generate(&request("write")).await.unwrap();
    let seen = server.seen();
    assert_eq!([&seen[0].body["max_completion_tokens"], &seen[1].body["max_tokens"]], [120, 120]);
}

#[tokio::test]
async fn a_token_is_fetched_anew_after_a_401_and_is_never_shown() {
    let echo = Say::json(403, json!({"error": {"message": format!("{KEY} may not")}}));
    let server = Server::start(Api::OpenAiChat, [Say::Text("Hi", End::Done), echo]).await;
    let base = format!("{}/v1", server.url);
    let fetched = AtomicUsize::new(0);
    let model =
        HttpModel::new(Api::OpenAiChat).unwrap().base_url(&base).unwrap().token(move || {
            std::future::ready(match fetched.fetch_add(1, Ordering::Relaxed) {
                1 | 2 => Ok(KEY.to_owned()),
                5 => Err("signed out"),
                _ => Ok("expired".to_owned()),
            })
        });
    let model = model.retries(0);
    let ask = async || model.generate(&request("write")).await;
    assert_eq!(ask().await.unwrap().text, "Hi");
    assert!(ask().await.unwrap_err().to_string().ends_with("[key] may not"));
    assert_eq!(ask().await.unwrap_err().kind(), ModelErrorKind::Status(401));
    assert!(ask().await.unwrap_err().to_string().contains("signed out"));
    assert_eq!(server.seen().len(), 5);
}

#[tokio::test]
async fn a_rate_limit_on_a_cloud_is_no_spent_quota() {
    let script =
        [Say::json(429, json!({"message": "Too many requests"})), Say::Text("Hi", End::Done)];
    let server = Server::start(Api::Anthropic, script).await;
    server.expect("/model/m/invoke", "authorization", &format!("Bearer {KEY}"));
    let model = HttpModel::bedrock("us-east-1").unwrap().base_url(&server.url).unwrap();
    assert_eq!(model.key(KEY).unwrap().generate(&request("write")).await.unwrap().text, "Hi");
}
