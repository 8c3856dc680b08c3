//! The `stdin` namespace.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, LazyLock, PoisonError};
use std::{fmt, thread};

use tokio::sync::{Mutex, oneshot};

use super::{Answer, Element, Extension, ExtensionFuture};
use crate::protocol::HostError;

const MAX_LINE_BYTES: u64 = 1 << 20;

type Line = io::Result<Option<String>>;

/// The `stdin` namespace. It reads a line only when a chart asks for one.
#[derive(Clone)]
pub struct Stdin {
    read_line: Arc<dyn Fn() -> Line + Send + Sync>,
    /// A read whose element was cancelled, and whose line the next one gets.
    pending: Arc<Mutex<Option<oneshot::Receiver<Line>>>>,
}

impl Stdin {
    /// Reads the process's standard input.
    pub fn new() -> Self {
        static OWN: LazyLock<Stdin> =
            LazyLock::new(|| Stdin::with(|| read_line(&mut io::stdin().lock())));
        OWN.clone()
    }

    /// Reads this instead.
    pub fn reading(input: impl Read + Send + 'static) -> Self {
        let input = std::sync::Mutex::new(BufReader::new(input));
        Self::with(move || read_line(&mut *input.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    fn with(read_line: impl Fn() -> Line + Send + Sync + 'static) -> Self {
        Self { read_line: Arc::new(read_line), pending: Arc::default() }
    }

    /// What comes of a line, or of the end of the input.
    pub(crate) fn answer(element: &Element, line: Option<String>) -> Result<Answer, HostError> {
        let event = element.require::<String>("event")?;
        Ok(match line {
            None if element.has_location() => Answer::end_conversation(),
            Some(line) if element.has_location() => Answer::value(line),
            None => Answer::new().event(event, ()),
            Some(line) => Answer::new().event(event, line).again(),
        })
    }

    async fn next_line(&self) -> Line {
        let mut pending = self.pending.lock().await;
        let line = pending.get_or_insert_with(|| {
            let (read_line, (sender, receiver)) = (Arc::clone(&self.read_line), oneshot::channel());
            // Not tokio's pool, whose shutdown would wait for someone to press Enter.
            thread::spawn(move || sender.send(read_line()));
            receiver
        });
        let line = line.await;
        *pending = None;
        line.map_err(io::Error::other)?
    }
}

fn bad_line(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

fn read_line(input: &mut impl BufRead) -> Line {
    let mut bytes = Vec::new();
    let length = input.take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes)?;
    if length as u64 > MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Err(bad_line(format!("a line is longer than {MAX_LINE_BYTES} bytes")));
    }
    let line =
        String::from_utf8(bytes).map_err(|_| bad_line("a line is not valid UTF-8".into()))?;
    Ok((length > 0)
        .then(|| line.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']).to_owned()))
}

impl Extension for Stdin {
    fn call(&self, element: Element) -> ExtensionFuture<'_> {
        Box::pin(async move {
            let prompt = element.get::<String>("prompt")?.unwrap_or_default();
            _ = std::io::Write::write_all(&mut std::io::stderr(), prompt.as_bytes());
            let line = match self.next_line().await {
                Err(error)
                    if error.kind() == io::ErrorKind::InvalidData && !element.has_location() =>
                {
                    return Ok(
                        Answer { complaint: Some(error.to_string()), ..Answer::new() }.again()
                    );
                }
                line => line?,
            };
            Self::answer(&element, line)
        })
    }
}

impl Default for Stdin {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdin").finish_non_exhaustive()
    }
}
