//! What a typed line means.

use std::time::Duration;

use agentml_eval::trial::read_span;

pub(super) const HELP: &str = "\
TEXT                  says it in your role, or gives the result that is asked for
/as ROLE [TEXT]       takes that role, for this line or from now on
/send EVENT [JSON]    sends any event
/allow, /deny [WHY]   answers the oldest call that waits for your role, or else for any
/fail MESSAGE         fails the call whose result is asked for
/wait TIME            moves the clock on, such as by 90s or 3d
/state                shows the states, the data, and what can be sent
/quit                 ends, as the end of the input does
//TEXT                is text that starts with a slash";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Command<'a> {
    Text(&'a str),
    As { role: &'a str, text: &'a str },
    Send { event: &'a str, data: &'a str },
    Allow,
    Deny(&'a str),
    Fail(&'a str),
    Wait(Duration),
    State,
    Help,
    Quit,
}

impl<'a> Command<'a> {
    pub(super) fn parse(line: &'a str) -> Result<Self, String> {
        let Some(command) = line.strip_prefix('/') else { return Ok(Self::Text(line)) };
        if command.starts_with('/') {
            return Ok(Self::Text(command));
        }
        let (word, rest) = first_word(command);
        Ok(match (word, first_word(rest)) {
            ("as" | "send" | "fail" | "wait", ("", _)) => {
                return Err(format!("/{word} needs more: see /help"));
            }
            ("as", (role, text)) => Self::As { role, text },
            ("send", (event, data)) => Self::Send { event, data },
            ("deny", _) => Self::Deny(rest),
            ("fail", _) => Self::Fail(rest),
            ("wait", _) => Self::Wait(read_span(rest)?),
            ("allow", ("", _)) => Self::Allow,
            ("state", ("", _)) => Self::State,
            ("help", _) => Self::Help,
            ("quit" | "exit", ("", _)) => Self::Quit,
            ("allow" | "state" | "quit" | "exit", _) => {
                return Err(format!("/{word} takes nothing after it"));
            }
            _ => return Err(format!("there is no command /{word}: see /help")),
        })
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_text_unless_it_is_a_whole_command() {
        assert_eq!(Command::parse(" a/b "), Ok(Command::Text(" a/b ")));
        assert_eq!(Command::parse("//etc"), Ok(Command::Text("/etc")));
        assert_eq!(
            Command::parse("/as\tstaff  Hello there "),
            Ok(Command::As { role: "staff", text: "Hello there" })
        );
        assert_eq!(Command::parse("/wait 1.5h"), Ok(Command::Wait(Duration::from_secs(5400))));
        for line in ["/", "/etc", "/as", "/wait -1s", "/wait soon", "/allow the second"] {
            assert!(Command::parse(line).is_err(), "{line}");
        }
    }
}
