//! Lines from standard input.

use std::io::{self, BufRead, Read};
use std::thread;

use tokio::sync::mpsc;

const MAX_LINE_BYTES: u64 = 1 << 20;

/// They are read on a thread of their own, which nothing waits for when the command ends.
pub(super) fn lines() -> mpsc::Receiver<Result<String, String>> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(line) = read_line(&mut input).transpose() {
            if sender.blocking_send(line.map_err(|error| error.to_string())).is_err() {
                break;
            }
        }
    });
    lines
}

fn read_line(input: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = String::new();
    let length = input.take(MAX_LINE_BYTES + 1).read_line(&mut line)?;
    if length as u64 > MAX_LINE_BYTES {
        return Err(io::Error::other(format!("it is longer than {MAX_LINE_BYTES} bytes")));
    }
    Ok((length > 0)
        .then(|| line.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']).to_owned()))
}
