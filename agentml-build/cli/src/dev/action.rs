//! What the page can ask for. `page/api.js` has the same list.

use agentml_runtime::__private::trial::Ticket;
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::sync::oneshot;

use super::history::Serial;

/// An action, and where its result goes, or the reason that it is refused.
pub(super) type Asked = (Action, oneshot::Sender<Result<Json, String>>);

#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Action {
    /// `text` is the payload as JSON, unless the event only carries a string.
    Send {
        event: String,
        text: String,
    },
    /// A call is allowed unless there is a `denial`, which is the reason and may be empty.
    Judge {
        call: String,
        role: String,
        denial: Option<String>,
    },
    /// Gives a call its result, or with `fails`, the message of its error.
    Answer {
        ticket: Ticket,
        text: String,
        fails: bool,
    },
    /// Moves the clock on by a time such as `5m`, or else to the next timer.
    Wait {
        time: Option<String>,
    },
    /// Forgets the steps after this one.
    GoBack {
        step: Serial,
    },
    Restart,
    /// Ends a pause.
    GoOn,
    Inspect {
        step: Serial,
    },
    Record {
        name: String,
        with_private: bool,
    },
    SaveCase {
        name: String,
        with_private: bool,
    },
}
