//! The service as a process, with a model on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use agentml_runtime::__private::client_builder;
use agentml_runtime::serde_json::{Value, json};
use agentml_serve::axum::{self, Json, Router};

const TOKEN: &str = "0123456789abcdef";

struct Service(Child, String);

impl Service {
    fn start(model: &str, storage: [&str; 2]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_support_service"));
        command.env_clear().envs([
            ("STAFF_TOKEN", TOKEN),
            ("AGENTML_MODEL", "ollama/m"),
            ("OLLAMA_HOST", model),
        ]);
        let mut child =
            command.args(["--port", "0"]).args(storage).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self(child, line.replace("Listening on ", ""))
    }

    /// `route` is a method and a path.
    async fn ask(&self, token: Option<&str>, route: &str, body: &Value) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let client = client_builder().unwrap().no_proxy().build().unwrap();
        let request =
            client.request(method.parse().unwrap(), format!("{}{path}", self.1)).json(body);
        let response = token
            .into_iter()
            .fold(request, reqwest::RequestBuilder::bearer_auth)
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// The conversation as staff see it, once it has these words and has come to rest.
    async fn until(&self, id: &str, words: &str) -> Value {
        for _ in 0..3000 {
            let seen =
                self.ask(Some(TOKEN), &format!("GET /conversations/{id}"), &Value::Null).await.1;
            if seen["is_busy"] == false && seen.to_string().contains(words) {
                return seen;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("it never had {words}");
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Signs in, asks for a refund, and then only talks.
async fn reply(Json(request): Json<Value>) -> Json<Value> {
    let call = |name, arguments| json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]});
    let message = match request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|own| own["role"] == "assistant")
        .count()
    {
        0 => call("sign_in", json!({"email": "ada@example.com", "code": "4711"})),
        1 => call("refund", json!({"order_id": "B-42", "cents": 48_000})),
        _ => json!({"content": "Very well."}),
    };
    Json(json!({"message": message, "done": true}))
}

async fn refund_across_a_restart(storage: [&str; 2]) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let model = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, Router::new().fallback(reply)).into_future());

    let (service, id) = (Service::start(&model, storage), &uuid::Uuid::new_v4().to_string());
    assert!(service.1.starts_with("http://127.0.0.1:"));
    let events = &format!("POST /conversations/{id}/events");
    let message = json!({"name": "customer.message", "data": {"text": "Refund B-42"}});
    assert_eq!(service.ask(None, &format!("PUT /conversations/{id}"), &Value::Null).await.0, 201);
    assert_eq!(service.ask(None, events, &message).await, (200, json!({"disposition": "taken"})));
    let call = &service.until(id, "Very well.").await["approvals"][0]["call"];
    let allow = json!({"name": "staff.allow", "data": {"call": call}});
    for (token, route, body) in [
        (None, &**events, &allow),
        (Some("0123456789abcdeX"), events, &allow),
        (Some(TOKEN), events, &message),
        (None, "GET /approvals", &Value::Null),
        (None, "PUT /conversations/1", &Value::Null),
        (None, "PUT /conversations/00000000-0000-0000-0000-000000000001", &Value::Null),
    ] {
        assert_eq!(service.ask(token, route, body).await.0, 403, "{route} {body}");
    }

    drop(service);
    let mut service = Service::start(&model, storage);
    assert_eq!(service.ask(Some(TOKEN), events, &allow).await.0, 200);
    let paid = service.until(id, r#"{\"refunded\":48000}"#).await;
    assert!(
        paid["approvals"] == json!([]) && !paid.to_string().contains("customer-8841"),
        "{paid}"
    );
    if cfg!(unix) {
        Command::new("sh").args(["-c", &format!("kill {}", service.0.id())]).status().unwrap();
        assert!(service.0.wait().unwrap().success());
    }
}

#[tokio::test]
async fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    refund_across_a_restart(["--database", folder.path().join("db").to_str().unwrap()]).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn on_postgres() {
    refund_across_a_restart([
        "--postgres",
        &(std::env::var("TEST_POSTGRES_URL").unwrap() + "/postgres"),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn on_temporal() {
    refund_across_a_restart(["--temporal", &std::env::var("TEST_TEMPORAL_URL").unwrap()]).await;
}
