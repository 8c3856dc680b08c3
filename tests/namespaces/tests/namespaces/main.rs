//! The built-in namespaces, and the mechanism under them. One binary keeps linking short.

mod http;
mod mcp;
mod mechanism;
mod memory;
mod terminal;

use std::sync::{Arc, Mutex};

use agentml_runtime::serde_json::Value;
use agentml_runtime::{Chart, Dispatch, Session, SessionBuilder};

/// A session, with what it has logged and the errors that it has left to its caller.
struct Heard<C: Chart> {
    session: Session<C>,
    lines: Arc<Mutex<Vec<String>>>,
}

impl<C: Chart> Heard<C> {
    async fn start<H: Send + Sync + 'static>(builder: SessionBuilder<C, H>) -> Self
    where
        C: Dispatch<H>,
    {
        let lines = Arc::<Mutex<Vec<_>>>::default();
        let logged = Arc::clone(&lines);
        let builder = builder.on_log(move |log| logged.lock().unwrap().push(log.to_string()));
        Self { session: builder.start().await.unwrap(), lines }
    }

    async fn settle(&mut self) -> Vec<String> {
        loop {
            match self.session.next().await {
                Ok(Some(_)) => {}
                Ok(None) => return std::mem::take(&mut self.lines.lock().unwrap()),
                Err(error) => self.lines.lock().unwrap().push(error.to_string()),
            }
        }
    }

    async fn send_with(&mut self, event: &str, data: impl Into<Value>) -> Vec<String> {
        self.session.send_json(event, data.into()).await.unwrap();
        self.settle().await
    }

    async fn send(&mut self, event: &str) -> Vec<String> {
        self.send_with(event, ()).await
    }
}

/// Each line must hold its text.
#[track_caller]
fn expect(lines: Vec<String>, texts: &[&str]) {
    assert!(
        lines.len() == texts.len()
            && lines.iter().zip(texts).all(|(line, text)| line.contains(text)),
        "{lines:#?}"
    );
}
