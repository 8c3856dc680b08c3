//! `agentml lsp`
//!
//! One thread reads messages, and this one does all the rest. It takes every message that has come before it checks a
//! document, so a burst of keystrokes costs one check, and a request waits for at most one.

mod checks;
mod convert;
mod documents;
mod requests;
mod server;

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use lsp_server::{ErrorCode, Message, Request, Response};

use self::server::Server;

/// How often the files that the open documents read are looked at. Not every editor can watch files for a server.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub(crate) struct Options {
    /// Only warn of code that SCXML lets fail at run time
    #[arg(long)]
    lenient: bool,
    /// Some editors pass this. There is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
}

pub(crate) fn run(options: &Options, out: &mut impl Write) -> io::Result<()> {
    let (incoming, mut server) = (read_messages(), Server::new(options.lenient));
    let (mut queue, mut next_poll) = (VecDeque::new(), Instant::now());
    loop {
        queue.extend(incoming.try_iter());
        let outgoing = match queue.pop_front() {
            Some(Message::Request(request)) if is_cancelled(&request, &queue) => {
                let code = ErrorCode::RequestCanceled as i32;
                vec![Response::new_err(request.id, code, "it was cancelled".to_owned()).into()]
            }
            Some(Message::Request(request)) => vec![server.answer(request).into()],
            Some(Message::Notification(notification)) if notification.method == "exit" => break,
            Some(Message::Notification(notification)) => server.note(notification),
            Some(Message::Response(_)) => Vec::new(),
            None if let Some(published) = server.work() => published,
            None => {
                match incoming.recv_timeout(next_poll.saturating_duration_since(Instant::now())) {
                    Ok(message) => queue.push_back(message),
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {
                        server.look_at_disk();
                        next_poll = Instant::now() + POLL_INTERVAL;
                    }
                }
                Vec::new()
            }
        };
        outgoing.iter().try_for_each(|message| message.write(out))?;
    }
    match server.is_shut_down() {
        true => Ok(()),
        false => Err(io::Error::other("the editor left without a `shutdown` request")),
    }
}

/// `lsp_server::Connection` would stop reading at the first message that is not valid.
fn read_messages() -> Receiver<Message> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        loop {
            match Message::read(&mut input) {
                Ok(Some(message)) => _ = sender.send(message),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    _ = writeln!(io::stderr(), "ignoring a message: {:.200}", error.to_string());
                }
                Ok(None) | Err(_) => break,
            }
        }
    });
    receiver
}

fn is_cancelled(request: &Request, later: &VecDeque<Message>) -> bool {
    let id = serde_json::json!(request.id);
    later.iter().any(|message| {
        matches!(message, Message::Notification(note) if note.method == "$/cancelRequest" && note.params["id"] == id)
    })
}
