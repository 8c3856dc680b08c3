//! Downloading a model from Hugging Face into a cache.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use agentml_runtime::__private::client_builder;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{ClientBuilder, Response, StatusCode};
use serde::de::IgnoredAny;
use tempfile::NamedTempFile;

use crate::error::Error;
use crate::folder::{CHAT_TEMPLATE, CONFIG, Folder, POOLING, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// How long the server may stay silent.
const PATIENCE: Duration = Duration::from_secs(300);
const PROGRESS: &str = "{msg} [{wide_bar}] {bytes}/{total_bytes}, {eta} left";

pub(crate) struct Hub {
    endpoint: String,
    token: Option<String>,
    cache: PathBuf,
}

impl Hub {
    pub(crate) fn from_env() -> Result<Self, Error> {
        let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let cache = variable("AGENTML_CACHE_DIR").map(PathBuf::from);
        Ok(Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned()),
            token: variable("HF_TOKEN"),
            cache: cache
                .or_else(|| Some(dirs::cache_dir()?.join("agentml")))
                .ok_or(Error::NoCache)?,
        })
    }

    /// The folder that holds the model `name`, which is of `architecture`, with any missing file fetched.
    pub(crate) async fn download(&self, name: &str, architecture: &str) -> Result<PathBuf, Error> {
        if !name
            .split_once('/')
            .is_some_and(|(owner, model)| is_segment(owner) && is_segment(model))
        {
            return Err(Error::Name(name.to_owned()));
        }
        let folder = self.cache.join("models").join(name);
        self.fetch(name, CONFIG, &folder).await?;
        // Nobody should wait for gigabytes of a model that cannot run.
        Folder::new(folder.clone()).config::<IgnoredAny>(architecture)?;
        // A model that is in the cache is used as it is: it needs no network, and its vectors never change.
        let is_new = !folder.join(WEIGHTS).is_file();
        let optional = if architecture == "bert" { POOLING } else { CHAT_TEMPLATE };
        for file in [TOKENIZER, TOKENIZER_CONFIG].into_iter().chain(is_new.then_some(optional)) {
            self.fetch(name, file, &folder).await?;
        }
        self.fetch(name, WEIGHTS, &folder).await?;
        Ok(folder)
    }

    async fn fetch(&self, name: &str, file: &str, folder: &Path) -> Result<(), Error> {
        let target = folder.join(file);
        if target.is_file() {
            return Ok(());
        }
        let failed = |reason| Error::Download { file: format!("{name}/{file}"), reason };
        let unreachable = |error: reqwest::Error| {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
                cause.source()
            });
            failed(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
        };
        let unwritable = |error| Error::file(&target, error);

        let client = client_builder().map_err(|error| failed(error.to_string()))?;
        let is_optional = [POOLING, CHAT_TEMPLATE].contains(&file);
        let mut response = match self.get(client, name, file).await {
            Err(error) if is_optional && error.status() == Some(StatusCode::NOT_FOUND) => {
                return Ok(());
            }
            response => response.map_err(unreachable)?,
        };
        let folder = target.parent().unwrap_or(folder);
        // The file gets its name only once it is whole, so an interrupted download is never loaded.
        let partial = fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
        let mut partial = partial.map_err(unwritable)?;
        let progress = ProgressBar::new(response.content_length().unwrap_or(0))
            .with_style(ProgressStyle::with_template(PROGRESS).expect("the template is valid"))
            .with_message(file.to_owned());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            partial.write_all(&chunk).map_err(unwritable)?;
            progress.inc(chunk.len() as u64);
        }
        partial.persist(&target).map(drop).map_err(|error| unwritable(error.error))
    }

    async fn get(
        &self,
        client: ClientBuilder,
        name: &str,
        file: &str,
    ) -> reqwest::Result<Response> {
        let url =
            format!("{}/{name}/resolve/main/{file}", self.endpoint.trim().trim_end_matches('/'));
        let mut request = client.read_timeout(PATIENCE).build()?.get(url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        request.send().await?.error_for_status()
    }
}

/// Whether `text` is safe as one part of both a URL and a path.
fn is_segment(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;
    use std::sync::mpsc;

    use super::*;

    const LLAMA: &str = r#"{"model_type": "llama", "hidden_size": 8, "intermediate_size": 8,
        "vocab_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 8}"#;

    fn whole(body: &str) -> String {
        format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    }

    /// A hub on loopback that gives these responses in turn, and the request lines that it gets.
    fn serve(responses: Vec<String>, cache: &Path) -> (Hub, mpsc::Receiver<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let (seen, requests) = mpsc::channel();
        std::thread::spawn(move || {
            for (response, stream) in responses.into_iter().zip(listener.incoming()) {
                let mut stream = stream.unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                seen.send(head[0].clone()).unwrap();
                stream.write_all(response.as_bytes()).unwrap();
            }
        });
        (Hub { endpoint, token: None, cache: cache.to_owned() }, requests)
    }

    #[tokio::test]
    async fn an_interrupted_download_leaves_no_file_and_is_taken_up_again() {
        let cache = tempfile::tempdir().unwrap();
        let cut_short = "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nweig".to_owned();
        let none = "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n".to_owned();
        let responses = vec![
            whole(LLAMA),
            whole("{}"),
            whole("{}"),
            none,
            cut_short,
            whole("Hi"),
            whole("weights"),
        ];
        let (hub, requests) = serve(responses, cache.path());

        let error = hub.download("acme/tiny", "llama").await.unwrap_err().to_string();
        assert!(error.starts_with("cannot download acme/tiny/model.safetensors"), "{error}");
        assert_eq!(fs::read_dir(cache.path().join("models/acme/tiny")).unwrap().count(), 3);

        let folder = hub.download("acme/tiny", "llama").await.unwrap();
        assert_eq!(fs::read_to_string(folder.join(WEIGHTS)).unwrap(), "weights");
        assert_eq!(fs::read_to_string(folder.join(CHAT_TEMPLATE)).unwrap(), "Hi");
        assert_eq!(hub.download("acme/tiny", "llama").await.unwrap(), folder);
        let requests: Vec<_> = requests.try_iter().collect();
        assert_eq!(requests.len(), 7);
        assert_eq!(requests[6], "GET /acme/tiny/resolve/main/model.safetensors HTTP/1.1");
    }

    #[tokio::test]
    async fn another_architecture_is_refused_before_its_weights_are_fetched() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, requests) = serve(vec![whole(r#"{"model_type": "bert"}"#)], cache.path());
        let error = hub.download("acme/bert", "llama").await.unwrap_err().to_string();
        assert!(error.contains("\"bert\""), "{error}");
        assert_eq!(requests.try_iter().count(), 1);
    }

    #[tokio::test]
    async fn a_name_cannot_leave_the_cache() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, _) = serve(Vec::new(), cache.path());
        for name in ["tiny", "../tiny", "acme/..", "/etc/passwd", "a/b/c", "a/b?x=1", ""] {
            assert!(matches!(hub.download(name, "llama").await, Err(Error::Name(_))), "{name}");
        }
    }
}
