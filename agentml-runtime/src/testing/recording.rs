//! A conversation's model calls in a file, one JSON object a line after a header.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::protocol::{
    Attachment, AttachmentContent, Expects, ModelError, ModelErrorKind, Reply, Request, ToolCall,
    Tools, Turn, Usage, usage_of,
};
use crate::services::model::{Model, ModelFuture, OnText};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    agentml_recording: u32,
}

/// The parts of a request that the document and the conversation decide.
#[derive(Debug, Serialize, Deserialize)]
struct Asked {
    prefix: String,
    snapshot: String,
    prompt: String,
    /// The `generate` element's attributes.
    settings: Json,
    /// That of content which must fit one.
    schema: Option<Json>,
    /// The earlier attempts' replies.
    attempts: Vec<String>,
    /// A line for each of a chat's tools, and for each attachment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extras: Vec<String>,
    /// A line for each of a chat's turns, without what only a provider reads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    transcript: Vec<String>,
}

fn attachment_line(attachment: &Attachment) -> String {
    let (AttachmentContent::Data(content) | AttachmentContent::Url(content)) = &attachment.content;
    format!("attached {} {:08x}", attachment.media_type, crc32fast::hash(content.as_bytes()))
}

fn turn_line(turn: &Turn) -> String {
    match turn {
        Turn::Message { text, attachments } => {
            json!({"message": text, "attachments": attachments.iter().map(attachment_line).collect::<Json>()})
        }
        Turn::Reply { text, calls, .. } => json!({"reply": text, "calls": calls}),
        other => json!(other),
    }
    .to_string()
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answered {
    Text(String),
    /// A chat's, from an API that has tools of its own.
    Turn {
        text: String,
        calls: Vec<ToolCall>,
    },
    Error {
        kind: ModelErrorKind,
        message: String,
    },
    /// The call was given up before its answer came.
    Cancelled,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Exchange {
    request: Asked,
    reply: Answered,
    usage: Usage,
}

/// A recording's first line.
#[cfg_attr(not(feature = "trial"), expect(unreachable_pub))]
pub fn header() -> Json {
    json!(Header { agentml_recording: VERSION })
}

impl Exchange {
    /// A call that was given up has no result.
    pub(crate) fn of(request: &Request, result: Option<&Result<Reply, ModelError>>) -> Self {
        let reply = match result {
            Some(Ok(Reply { text, calls, native, .. }))
                if request.tools().is_some() && (native.is_some() || !calls.is_empty()) =>
            {
                Answered::Turn { text: text.clone(), calls: calls.clone() }
            }
            Some(Ok(reply)) => Answered::Text(reply.text.clone()),
            Some(Err(error)) => Answered::Error { kind: error.kind(), message: error.to_string() },
            None => Answered::Cancelled,
        };
        Self { request: Asked::of(request), reply, usage: result.map(usage_of).unwrap_or_default() }
    }
}

impl Asked {
    fn of(request: &Request) -> Self {
        Self {
            prefix: request.prefix.to_owned(),
            snapshot: request.snapshot.clone(),
            prompt: request.prompt.clone(),
            settings: json!({
                "provider": request.provider.map(|provider| provider.to_string()),
                "model": request.model,
                "max_output_tokens": request.max_output_tokens,
                "temperature": request.temperature,
                "reasoning": request.reasoning,
            }),
            schema: if let Expects::Value(value) = &request.expects {
                Some(value.json().clone())
            } else {
                None
            },
            attempts: request.repairs.iter().map(|repair| repair.reply.clone()).collect(),
            extras: (request.tools().into_iter().flat_map(Tools::all))
                .map(|tool| format!("{} {:?} {}", tool.name(), tool.description(), tool.schema()))
                .chain(request.attachments.iter().map(attachment_line))
                .collect(),
            transcript: request.transcript.iter().map(|turn| turn_line(turn)).collect(),
        }
    }

    /// Where the prefix breaks its lines, and which draft the schema names, make no other request of it.
    fn is(&self, other: &Self) -> bool {
        fn keywords(asked: &Asked) -> Option<BTreeMap<&String, &Json>> {
            let all = asked.schema.as_ref()?.as_object()?;
            Some(all.iter().filter(|(keyword, _)| *keyword != "$schema").collect())
        }
        (&self.snapshot, &self.prompt, &self.settings, &self.attempts)
            == (&other.snapshot, &other.prompt, &other.settings, &other.attempts)
            && (&self.extras, &self.transcript) == (&other.extras, &other.transcript)
            && self.has_prefix_of(other)
            && keywords(self) == keywords(other)
    }

    fn has_prefix_of(&self, other: &Self) -> bool {
        self.prefix.split_whitespace().eq(other.prefix.split_whitespace())
    }

    fn parts(&self) -> [(&'static str, String); 8] {
        let schema = self.schema.as_ref().map(|schema| format!("{schema:#}")).unwrap_or_default();
        [
            ("prefix", self.prefix.clone()),
            ("snapshot", self.snapshot.clone()),
            ("prompt", self.prompt.clone()),
            ("settings", format!("{:#}", self.settings)),
            ("schema", schema),
            ("list of attempts", format!("{:#?}", self.attempts)),
            ("list of tools and attachments", self.extras.join("\n")),
            ("transcript", self.transcript.join("\n")),
        ]
    }

    /// The first line in which `now` differs.
    fn difference(&self, now: &Self) -> Option<String> {
        let pairs = self.parts().into_iter().zip(now.parts());
        let ((part, then), (_, now)) =
            pairs.skip(self.has_prefix_of(now).into()).find(|(then, now)| then != now)?;
        let [then, now] = [&then, &now].map(|text| text.split('\n').map(Some).chain([None]));
        let (number, (then, now)) =
            then.zip(now).enumerate().find(|(_, (then, now))| then != now)?;
        Some(format!(
            "line {} of its {part} differs\n  recorded: {}\n  now:      {}",
            number + 1,
            then.unwrap_or("(nothing)"),
            now.unwrap_or("(nothing)")
        ))
    }
}

/// Passes each call on to a model, and writes it to a file for [`Replay`].
///
/// The file holds no keys. A reply that fills a private variable is not written, and fails the test, unless
/// [`Self::with_private_replies`] allows it.
#[derive(Debug)]
pub struct Recorder<M> {
    model: M,
    file: Mutex<File>,
    writes_private: bool,
}

impl<M: Model> Recorder<M> {
    /// Starts a recording at `path`, in place of any that is there.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn create(path: impl AsRef<Path>, model: M) -> io::Result<Self> {
        let file = File::create(&path).map_err(|error| about(path.as_ref(), error))?;
        let recorder = Self { model, file: Mutex::new(file), writes_private: false };
        recorder.write(&header()).map(|()| recorder)
    }

    /// Also writes the replies that fill private variables, in the clear. It is for made-up data.
    #[must_use]
    pub fn with_private_replies(self) -> Self {
        Self { writes_private: true, ..self }
    }

    fn write(&self, line: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.file.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes())
    }

    async fn record(
        &self,
        request: &Request,
        answer: ModelFuture<'_>,
    ) -> Result<Reply, ModelError> {
        let mut unanswered = Unanswered(self, Some(request));
        let result = answer.await;
        unanswered.1 = None;
        if let Ok(reply) = &result
            && !self.writes_private
            && request.has_private_reply(&reply.text)
        {
            let message = "the reply may hold private data, so it was not recorded; \
                           if that data is made up, use `Recorder::with_private_replies`";
            return Err(
                ModelError::new(ModelErrorKind::NotRecorded, message).with_usage(reply.usage)
            );
        }
        self.write(&Exchange::of(request, Some(&result)))
            .map_err(|error| {
                ModelError::new(
                    ModelErrorKind::NotRecorded,
                    format!("cannot write the recording: {error}"),
                )
            })
            .and(result)
    }
}

/// Records a call whose future is dropped, so that a replay leaves it to the same timer.
struct Unanswered<'a, M: Model>(&'a Recorder<M>, Option<&'a Request>);

impl<M: Model> Drop for Unanswered<'_, M> {
    fn drop(&mut self) {
        if let Some(request) = self.1 {
            // There is no one to tell. A replay will name the missing call.
            _ = self.0.write(&Exchange::of(request, None));
        }
    }
}

impl<M: Model> Model for Recorder<M> {
    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(self.record(request, self.model.generate(request)))
    }

    fn stream<'a>(&'a self, request: &'a Request, on_text: OnText<'a>) -> ModelFuture<'a> {
        Box::pin(self.record(request, self.model.stream(request, on_text)))
    }

    fn takes_attachments(&self) -> bool {
        self.model.takes_attachments()
    }

    fn time_limit(&self) -> Duration {
        self.model.time_limit()
    }
}

/// Answers from a [`Recorder`]'s file. Each answer is given once, to the very request that it was for.
///
/// Any other request fails with the first line that differs, and the session returns that error even if
/// the chart takes `error.communication`. Clones share one recording.
#[derive(Debug, Clone)]
pub struct Replay {
    path: PathBuf,
    unused: Arc<Mutex<Vec<Exchange>>>,
}

impl Replay {
    /// Reads a recording.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, or is of a newer format.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let text = fs::read_to_string(path).map_err(|error| about(path, error))?;
        let mut values = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let invalid =
            |reason: String| about(path, io::Error::new(io::ErrorKind::InvalidData, reason));
        match Header::deserialize(&mut values)
            .map_err(|error| invalid(format!("this is not a recording: {error}")))?
        {
            Header { agentml_recording: VERSION } => {}
            Header { agentml_recording: other } => {
                return Err(invalid(format!(
                    "its format is version {other}, and this release reads {VERSION}"
                )));
            }
        }
        let exchanges = values
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|error| invalid(error.to_string()))?;
        Ok(Self { path: path.to_owned(), unused: Arc::new(Mutex::new(exchanges)) })
    }

    /// Answers from these lines of a recording. Its errors call that `name`.
    #[cfg(feature = "trial")]
    pub(crate) fn of_lines(name: &str, lines: &[Json]) -> serde_json::Result<Self> {
        let exchanges = lines.iter().map(Exchange::deserialize).collect::<Result<_, _>>()?;
        Ok(Self { path: name.into(), unused: Arc::new(Mutex::new(exchanges)) })
    }

    /// How many recorded calls have not been asked for.
    pub fn remaining(&self) -> usize {
        self.unused.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    fn take(&self, request: &Request) -> Result<Exchange, ModelError> {
        let (asked, mut unused) =
            (Asked::of(request), self.unused.lock().unwrap_or_else(PoisonError::into_inner));
        // Parallel regions may ask in any order.
        let Some(position) = unused.iter().position(|exchange| exchange.request.is(&asked)) else {
            let why = unused
                .first()
                .and_then(|next| next.request.difference(&asked))
                .unwrap_or_else(|| "every recorded call has been used".into());
            return Err(ModelError::new(
                ModelErrorKind::NotRecorded,
                format!("{} has no such request: {why}", self.path.display()),
            ));
        };
        Ok(unused.remove(position))
    }
}

impl Model for Replay {
    fn takes_attachments(&self) -> bool {
        true
    }

    fn generate<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(async move {
            let Exchange { reply, usage, .. } = self.take(request)?;
            match reply {
                Answered::Text(text) => Ok(Reply::new(text).with_usage(usage)),
                Answered::Turn { text, calls } => {
                    Ok(Reply { text, calls, usage, native: Some(json!({})) })
                }
                Answered::Error { kind, message } => {
                    Err(ModelError::new(kind, message).with_usage(usage))
                }
                Answered::Cancelled => std::future::pending().await,
            }
        })
    }

    /// A call that was cancelled must last until the same timer ends it.
    fn time_limit(&self) -> Duration {
        Duration::MAX
    }
}

fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
