//! The service as a process, with a model on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use agentml_runtime::__private::client_builder;
use agentml_runtime::serde_json::{Value, json};

const TOKEN: &str = "0123456789abcdef";

fn client() -> reqwest::Client {
    client_builder().unwrap().build().unwrap()
}

struct Service(Child, String);

impl Service {
    fn start(model: &str, storage: [&str; 2]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_refund_service"));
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

    async fn post(&self, path: &str, token: &str, body: Value) -> (u16, Value) {
        let request = client()
            .post(format!("{}{path}", self.1))
            .bearer_auth(token)
            .header("idempotency-key", "same");
        let response = request.json(&body).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    }

    /// The stream of steps up to the one that holds `last`, or to its end.
    async fn steps(&self, id: &str, after: &str, last: &str) -> String {
        let request = client()
            .get(format!("{}/conversations/{id}/steps", self.1))
            .header("last-event-id", after);
        let (mut response, mut text) = (request.send().await.unwrap(), String::new());
        while !text.contains(last)
            && let Some(chunk) = response.chunk().await.unwrap()
        {
            text += str::from_utf8(&chunk).unwrap();
        }
        text
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

async fn refund_across_a_restart(storage: [&str; 2]) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let model = listener.local_addr().unwrap().to_string();
    let reply = json!({"event": "intent.refund", "data": {"order_id": "B-42"}}).to_string();
    let answer = axum::Json(json!({"message": {"content": reply}, "done": true}));
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(|| async { answer })).into_future(),
    );

    let service = Service::start(&model, storage);
    assert!(service.1.starts_with("http://127.0.0.1:"));
    let id =
        &service.post("/conversations", "", Value::Null).await.1["id"].as_str().unwrap().to_owned();
    let (customer, staff) =
        (&format!("/conversations/{id}/events"), &format!("/staff/conversations/{id}/events"));
    let (message, approval) = (
        json!({"name": "customer.message", "data": {"text": "B-42"}}),
        json!({"name": "staff.approved"}),
    );
    assert_eq!(
        service.post(customer, "", message.clone()).await,
        (200, json!({"disposition": "taken"}))
    );
    assert!(
        service
            .steps(id, "0", "await_staff")
            .await
            .contains(r#""name":"intent.refund","sender":"model""#)
    );
    let refused = [
        (customer, TOKEN, &approval, 422),
        (staff, "", &approval, 401),
        (staff, "0123456789abcdeX", &approval, 401),
        (staff, TOKEN, &message, 422),
        (&"/conversations/1/events".to_owned(), "", &message, 404),
    ];
    for (path, token, body, status) in refused {
        assert_eq!(service.post(path, token, body.clone()).await.0, status, "{path} {body}");
    }

    drop(service);
    let service = Service::start(&model, storage);
    assert_eq!(service.post(staff, TOKEN, approval).await.0, 200);
    let rest = service.steps(id, "3", "the stream ends by itself").await;
    assert!(
        rest.starts_with("id: 4\n") && rest.trim_end().ends_with(r#""entered":["paid"]}"#),
        "{rest}"
    );
}

#[tokio::test]
async fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    refund_across_a_restart(["--database", folder.path().join("db").to_str().unwrap()]).await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn on_temporal() {
    refund_across_a_restart(["--temporal", &std::env::var("TEST_TEMPORAL_URL").unwrap()]).await;
}
