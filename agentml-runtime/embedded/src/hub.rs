//! Downloading a model from Hugging Face into a cache.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use agentml_runtime::__private::client_builder;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{ClientBuilder, Response, StatusCode};
use serde::de::IgnoredAny;
use tempfile::NamedTempFile;

use crate::error::Error;
use crate::folder::{
    CHAT_TEMPLATE, CONFIG, Folder, SHARDS, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS, is_plain_name,
};
use crate::format::settings::MODEL_TYPES;
use crate::format::{gguf_shards, is_gguf, safetensors};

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

    /// The chat model `name` in the cache, with any missing file fetched: a folder, or a GGUF file if `name` ends in one.
    pub(crate) async fn download_chat(&self, name: &str) -> Result<PathBuf, Error> {
        let repository = name.match_indices('/').nth(1).map(|(slash, _)| &name[..slash]);
        let Some(repository) = repository.filter(|_| is_gguf(name)) else {
            let folder = self.download(name, MODEL_TYPES, CHAT_TEMPLATE).await?;
            if !folder.has(WEIGHTS) {
                for shard in safetensors::shards(&folder)? {
                    self.fetch(name, &shard, &folder).await?;
                }
            }
            return Ok(folder.into_path());
        };
        if !name.split('/').all(is_plain_name) {
            return Err(Error::Name(name.to_owned()));
        }
        let (folder, file) = (self.folder(repository)?, &name[repository.len() + 1..]);
        for shard in gguf_shards(file) {
            self.fetch(repository, &shard, &folder).await?;
        }
        Ok(folder.path(file))
    }

    /// The folder that holds the model `name`, which is of one of `types`, with any missing file but shards
    /// fetched. The model may have the file `optional` too.
    pub(crate) async fn download(
        &self,
        name: &str,
        types: &[&str],
        optional: &str,
    ) -> Result<Folder, Error> {
        let folder = self.folder(name)?;
        self.fetch(name, CONFIG, &folder).await?;
        // Nobody should wait for gigabytes of a model that cannot run.
        folder.config::<IgnoredAny>(types)?;
        for file in [TOKENIZER, TOKENIZER_CONFIG] {
            self.fetch(name, file, &folder).await?;
        }
        // A model that is in the cache is used as it is: it needs no network, and its vectors never change.
        if !folder.has(WEIGHTS) && !folder.has(SHARDS) {
            self.fetch_if_there(name, optional, &folder).await?;
            let is_found = self.fetch_if_there(name, WEIGHTS, &folder).await?
                || self.fetch_if_there(name, SHARDS, &folder).await?;
            if !is_found {
                return Err(not_found(name, WEIGHTS));
            }
        }
        Ok(folder)
    }

    fn folder(&self, name: &str) -> Result<Folder, Error> {
        match name.split_once('/') {
            Some((owner, model)) if is_plain_name(owner) && is_plain_name(model) => {
                Ok(Folder::new(self.cache.join("models").join(name)))
            }
            _ => Err(Error::Name(name.to_owned())),
        }
    }

    async fn fetch(&self, name: &str, file: &str, folder: &Folder) -> Result<(), Error> {
        let is_found = self.fetch_if_there(name, file, folder).await?;
        if is_found { Ok(()) } else { Err(not_found(name, file)) }
    }

    /// Whether the model has such a file.
    async fn fetch_if_there(&self, name: &str, file: &str, folder: &Folder) -> Result<bool, Error> {
        let target = folder.path(file);
        if target.is_file() {
            return Ok(true);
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
        let mut response = match self.get(client, name, file).await {
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => return Ok(false),
            response => response.map_err(unreachable)?,
        };
        let folder = target.parent().expect("it is in the cache");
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
        partial.persist(&target).map(|_| true).map_err(|error| unwritable(error.error))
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

fn not_found(name: &str, file: &str) -> Error {
    let reason = "the hub has no such file (404)".to_owned();
    Error::Download { file: format!("{name}/{file}"), reason }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;
    use std::path::Path;
    use std::sync::mpsc;

    use super::*;

    const LLAMA: &str = r#"{"model_type": "llama", "hidden_size": 8, "intermediate_size": 8,
        "vocab_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 8}"#;

    const NONE: &str = "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n";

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
        let responses = vec![
            whole(LLAMA),
            whole("{}"),
            whole("{}"),
            NONE.to_owned(),
            cut_short,
            whole("Hi"),
            whole("weights"),
        ];
        let (hub, requests) = serve(responses, cache.path());

        let error = hub.download_chat("acme/tiny").await.unwrap_err().to_string();
        assert!(error.starts_with("cannot download acme/tiny/model.safetensors"), "{error}");
        assert_eq!(fs::read_dir(cache.path().join("models/acme/tiny")).unwrap().count(), 3);

        let folder = hub.download_chat("acme/tiny").await.unwrap();
        assert_eq!(fs::read_to_string(folder.join(WEIGHTS)).unwrap(), "weights");
        assert_eq!(fs::read_to_string(folder.join(CHAT_TEMPLATE)).unwrap(), "Hi");
        assert_eq!(hub.download_chat("acme/tiny").await.unwrap(), folder);
        let requests: Vec<_> = requests.try_iter().collect();
        assert_eq!(requests.len(), 7);
        assert_eq!(requests[6], "GET /acme/tiny/resolve/main/model.safetensors HTTP/1.1");
    }

    #[tokio::test]
    async fn every_shard_is_fetched_once() {
        let cache = tempfile::tempdir().unwrap();
        let index =
            r#"{"weight_map": {"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}}"#;
        let mut responses = vec![whole(LLAMA), whole("{}"), whole("{}"), NONE.into(), NONE.into()];
        responses.extend([index, "one", "two", "three", "four"].map(whole));
        let (hub, requests) = serve(responses, cache.path());
        for _ in 0..2 {
            let folder = hub.download_chat("acme/tiny").await.unwrap();
            assert_eq!(fs::read_to_string(folder.join("2.safetensors")).unwrap(), "two");
            let file = hub.download_chat("acme/q/Q4/m-00002-of-00002.gguf").await.unwrap();
            assert_eq!(fs::read_to_string(file).unwrap(), "four");
        }
        let requests: Vec<_> = requests.try_iter().collect();
        assert_eq!(requests.len(), 10);
        assert_eq!(requests[8], "GET /acme/q/resolve/main/Q4/m-00001-of-00002.gguf HTTP/1.1");
    }

    #[tokio::test]
    async fn an_index_cannot_name_a_file_outside_the_cache() {
        let cache = tempfile::tempdir().unwrap();
        let index = whole(r#"{"weight_map": {"a": "../../../x"}}"#);
        let responses =
            vec![whole(LLAMA), whole("{}"), whole("{}"), NONE.into(), NONE.into(), index];
        let error = serve(responses, cache.path()).0.download_chat("acme/tiny").await.unwrap_err();
        assert!(error.to_string().contains("is not a file beside it"), "{error}");
    }

    #[tokio::test]
    async fn another_architecture_is_refused_before_its_weights_are_fetched() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, requests) = serve(vec![whole(r#"{"model_type": "bert"}"#)], cache.path());
        let error = hub.download_chat("acme/bert").await.unwrap_err().to_string();
        assert!(error.contains("\"bert\""), "{error}");
        assert_eq!(requests.try_iter().count(), 1);
    }

    #[tokio::test]
    async fn a_name_cannot_leave_the_cache() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, _) = serve(Vec::new(), cache.path());
        for name in [
            "tiny",
            "../tiny",
            "acme/..",
            "/etc/passwd",
            "a/b/c",
            "a/b?x=1",
            "a/b/../c.gguf",
            "a/b//c.gguf",
            "",
        ] {
            assert!(matches!(hub.download_chat(name).await, Err(Error::Name(_))), "{name}");
        }
    }
}
