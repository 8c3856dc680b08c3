//! What passes between the benchmark and a contender's process, as lines of JSON.
//!
//! A contender reads a [`Job`]. For each further line it replays all the conversations and writes a [`Round`].

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cpu_time::ProcessTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::corpus::{Corpus, content};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub base_url: String,
    pub system: String,
    pub tools: Vec<Value>,
    /// The customer's messages in each conversation.
    pub conversations: Vec<Vec<String>>,
    /// The results of all of a round's tool calls, in order.
    pub results: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Round {
    pub cpu_seconds: f64,
    pub tool_calls: usize,
}

impl Job {
    pub fn new(corpus: &Corpus, base_url: String) -> Self {
        let texts = |messages: &[Value], role: &str| -> Vec<String> {
            messages.iter().filter(|it| it["role"] == role).map(|it| content(it).into()).collect()
        };
        Self {
            base_url,
            system: corpus.system.clone(),
            tools: corpus.tools.clone(),
            conversations: corpus.conversations.iter().map(|it| texts(it, "user")).collect(),
            results: corpus.conversations.iter().flat_map(|it| texts(it, "tool")).collect(),
        }
    }

    pub fn receive() -> Self {
        serde_json::from_str(&io::stdin().lines().next().unwrap().unwrap()).unwrap()
    }

    /// Runs rounds until the input is closed. `converse` takes the customer's messages of one conversation.
    pub async fn run<T>(&self, results: &Results<T>, converse: impl AsyncFn(&[String])) {
        for _ in io::stdin().lines() {
            let start = ProcessTime::now();
            for messages in &self.conversations {
                converse(messages).await;
            }
            let cpu_seconds = start.elapsed().as_secs_f64();
            let round = Round { cpu_seconds, tool_calls: results.taken.swap(0, Relaxed) };
            println!("{}", serde_json::to_string(&round).unwrap());
        }
    }
}

/// The recorded results, in the form in which a contender's tools return them.
pub struct Results<T> {
    all: Vec<T>,
    taken: AtomicUsize,
}

impl<T: Clone> Results<T> {
    pub fn new(job: &Job, prepare: impl Fn(&str) -> T) -> Arc<Self> {
        let all = job.results.iter().map(|text| prepare(text)).collect();
        Arc::new(Self { all, taken: AtomicUsize::new(0) })
    }

    pub fn next(&self) -> T {
        self.all[self.taken.fetch_add(1, Relaxed)].clone()
    }
}
