//! Taking turns with the person, who may be a pipe.

use std::io::{self, IsTerminal, Write};

use agentml_eval::trial::{
    Conversation, Line, Question, Setback, Step, Verdict, Wake, carrier, likeliest_role,
    payload_of_text, read_json,
};
use agentml_runtime::__private::trial::{Moment, Order, Ticket};
use anyhow::anyhow;
use serde_json::{Map, Value as Json};
use tokio::time::{Instant, sleep};

use super::command::{Command, HELP};
use super::input;
use super::screen::Screen;
use crate::Failure;

struct Talk<'a, W> {
    conversation: &'a mut Conversation,
    screen: Screen<W>,
    is_interactive: bool,
    /// The role that the person has taken.
    role: Option<String>,
    /// When the chart's clock was last moved.
    ticked: Instant,
    /// The question that was last printed.
    asked: Option<Ticket>,
    has_had_error: bool,
}

/// Goes on until the chart or the input ends. With piped input, a line that cannot be followed ends it too.
pub(super) async fn hold(
    conversation: &mut Conversation,
    data: &Map<String, Json>,
    out: impl Write,
) -> Result<(), Failure> {
    let is_interactive = io::stdin().is_terminal();
    if is_interactive {
        writeln!(io::stderr(), "Type a message, or /help. Ctrl-D ends.")?;
    }
    let screen = Screen::new(out, is_interactive);
    let mut talk = Talk {
        conversation,
        screen,
        is_interactive,
        role: None,
        ticked: Instant::now(),
        asked: None,
        has_had_error: false,
    };
    let result = talk.go(data).await;
    talk.screen.end_line()?;
    match result {
        Ok(()) if talk.has_had_error && !is_interactive => {
            Err(anyhow!("the agent had an error that it did not take").into())
        }
        Ok(()) => Ok(()),
        Err(Setback::Refused(reason)) => Err(anyhow!(reason).into()),
        Err(Setback::Broken(error)) => {
            Err(error.downcast().map_or_else(Failure::Other, Failure::Output))
        }
    }
}

impl<W: Write> Talk<'_, W> {
    async fn go(&mut self, data: &Map<String, Json>) -> Result<(), Setback> {
        let step = self.conversation.start(data).await?;
        self.show(&step)?;
        let (mut lines, mut number, mut has_ended) = (input::lines(), 0, false);
        while self.moment().ending.is_none() {
            // A line is read only once the agent waits for one, so that piped input always meets the same state.
            let is_settled = !self.conversation.is_busy()
                && (!self.moment().is_pausing || self.is_clock_stopped());
            if is_settled {
                self.prompt()?;
            }
            let timer = self.moment().next_timer.filter(|_| !self.is_clock_stopped());
            tokio::select! {
                biased;
                wake = self.conversation.wake() => match wake? {
                    Wake::Text(ticket, text) => self.screen.piece(ticket, &text)?,
                    Wake::Due(order) => {
                        self.tick().await?;
                        // A timer may just have ended the wait for that result.
                        if let Err(broken @ Setback::Broken(_)) = self.order(&order).await {
                            return Err(broken);
                        }
                    }
                },
                () = sleep(timer.unwrap_or_default().saturating_sub(self.ticked.elapsed())), if timer.is_some() => self.tick().await?,
                line = lines.recv(), if is_settled => {
                    let Some(line) = line else {
                        // Once is enough for a chart that would read for ever.
                        if std::mem::replace(&mut has_ended, true) || !self.end_input().await? {
                            break;
                        }
                        continue;
                    };
                    self.screen.prompt_answered();
                    number += 1;
                    match self.follow(line).await {
                        Ok(true) => {}
                        Ok(false) => break,
                        Err(Setback::Refused(reason)) if self.is_interactive => self.screen.print(&format!("  {reason}"))?,
                        Err(Setback::Refused(reason)) => return Err(format!("line {number} of the input: {reason}").into()),
                        Err(broken) => return Err(broken),
                    }
                }
            }
        }
        Ok(())
    }

    fn moment(&self) -> &Moment {
        self.conversation.moment().expect("the conversation has started")
    }

    /// A call's result comes before a line for `<stdin:read>`, which may wait all along.
    fn question(&self) -> Option<&Question> {
        self.conversation.questions().min_by_key(|question| question.wants_line)
    }

    /// The time that a person takes to type a result must not run a tool out of its own.
    fn is_clock_stopped(&self) -> bool {
        self.question().is_some_and(|question| !question.wants_line)
    }

    /// Brings the chart's clock up to date.
    async fn tick(&mut self) -> Result<(), Setback> {
        let elapsed = std::mem::replace(&mut self.ticked, Instant::now()).elapsed();
        if self.is_clock_stopped() { Ok(()) } else { self.order(&Order::Advance(elapsed)).await }
    }

    async fn order(&mut self, order: &Order) -> Result<(), Setback> {
        if self.moment().ending.is_some() {
            return Ok(());
        }
        let step = self.conversation.order(order).await?;
        self.show(&step)
    }

    fn show(&mut self, step: &Step) -> Result<(), Setback> {
        self.has_had_error |= step.lines.iter().any(|line| matches!(line, Line::Error { .. }));
        self.screen.step(&step.lines, |ticket| self.conversation.is_open(ticket))?;
        // A person can type the result in its place. A pipe's next line was meant for something else.
        match self
            .conversation
            .questions()
            .find_map(|question| question.fault.clone())
            .filter(|_| !self.is_interactive)
        {
            Some(fault) => Err(anyhow!(fault).into()),
            None => Ok(()),
        }
    }

    fn prompt(&mut self) -> io::Result<()> {
        let Some(question) = self.question().cloned() else {
            return self.screen.prompt(&self.role());
        };
        if self.asked.replace(question.ticket) != Some(question.ticket) {
            self.screen.question(&question)?;
        }
        let own = question.args["prompt"].as_str().unwrap_or_default().trim_end_matches([' ', '>']);
        self.screen.prompt(if question.wants_line { own } else { "result" })
    }

    /// Until the person takes a role, they have that of the chat's person, or of whoever the chart waits for.
    fn role(&self) -> String {
        self.role
            .as_deref()
            .or_else(|| likeliest_role(self.moment()))
            .unwrap_or_default()
            .to_owned()
    }

    /// Does what a line says. False means that the person has quit.
    async fn follow(&mut self, line: Result<String, String>) -> Result<bool, Setback> {
        let line = line?;
        let command = Command::parse(&line)?;
        self.tick().await?;
        let order = match (command, self.question()) {
            (Command::Text(text), Some(question)) => {
                Order::Answer(question.ticket, Ok(question.read(text)?))
            }
            (Command::Text(text), None) if text.trim().is_empty() => return Ok(true),
            (Command::Text(text), None) => self.say(&self.role(), text)?,
            (Command::As { role, text: "" }, _) => {
                self.role = Some(self.known_role(role)?.to_owned());
                return Ok(true);
            }
            (Command::As { role, text }, _) => self.say(self.known_role(role)?, text)?,
            (Command::Send { event, data }, _) => self.send(event, data)?,
            (Command::Allow, _) => self.verdict(None)?,
            (Command::Deny(reason), _) => self.verdict(Some(reason))?,
            (Command::Fail(message), Some(question)) => {
                Order::Answer(question.ticket, Err(message.to_owned()))
            }
            (Command::Fail(_), None) => return Err("no call waits for a result".to_owned().into()),
            (Command::Wait(time), _) => Order::Advance(time),
            (Command::State, _) => {
                self.conversation.moment().map(|moment| self.screen.state(moment)).transpose()?;
                return Ok(true);
            }
            (Command::Help, _) => {
                HELP.lines().try_for_each(|line| self.screen.print(&format!("  {line}")))?;
                return Ok(true);
            }
            (Command::Quit, _) => return Ok(false),
        };
        self.order(&order).await.map(|()| true)
    }

    /// Tells a chart that reads standard input itself of its end. False means that there is no more to do.
    async fn end_input(&mut self) -> Result<bool, Setback> {
        match self.question() {
            Some(question) if question.wants_line => {
                self.order(&Order::Answer(question.ticket, Ok(Json::Null))).await.map(|()| true)
            }
            Some(Question { name, .. }) if !self.is_interactive => Err(format!(
                "the input ended before the result of `{name}`: give it a line, or use --tools"
            )
            .into()),
            _ => Ok(false),
        }
    }

    fn known_role<'r>(&self, role: &'r str) -> Result<&'r str, String> {
        let (events, approvers) = (&self.moment().events, &self.conversation.catalog().approvers);
        let mut roles: Vec<_> =
            events.iter().map(|event| &event.role).chain(approvers).map(String::as_str).collect();
        roles.sort_unstable();
        roles.dedup();
        if roles.contains(&role) {
            Ok(role)
        } else {
            Err(format!("there is no role `{role}`, only: {}", roles.join(", ")))
        }
    }

    fn say(&self, role: &str, text: &str) -> Result<Order, String> {
        let is_asked = self.moment().approvals.iter().any(|own| own.by.iter().any(|by| by == role));
        carrier(self.moment(), role, text).map_err(|awaited| match awaited[..] {
            [] if is_asked => format!("`{role}` answers with /allow or /deny"),
            [] => format!("the agent waits for nothing from `{role}` now: see /state"),
            _ => format!("say which event with /send. `{role}` can send: {}", awaited.join(", ")),
        })
    }

    fn send(&self, name: &str, text: &str) -> Result<Order, String> {
        let events = &self.moment().events;
        let is_meant = |own: &str| {
            name.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let Some(event) = events
            .iter()
            .filter(|event| is_meant(&event.name))
            .max_by_key(|event| event.name.len())
        else {
            let names: Vec<_> = events.iter().map(|event| &*event.name).collect();
            return Err(format!("a person cannot send `{name}`, only: {}", names.join(", ")));
        };
        let schema = event.schema.as_ref();
        let data = read_json(text, schema).or_else(|reason| {
            payload_of_text(schema, text)
                .filter(|_| !text.is_empty() && !text.starts_with('{'))
                .ok_or(reason)
        });
        Ok(Order::Send { name: name.to_owned(), data: data? })
    }

    /// It is given in the person's own role if that may give it, and else in one that may.
    fn verdict(&self, denial: Option<&str>) -> Result<Order, String> {
        let (approvals, role) = (&self.moment().approvals, self.role());
        let own = approvals
            .iter()
            .find(|approval| approval.by.contains(&role))
            .map(|approval| (approval, &role));
        let chosen = own.or_else(|| {
            approvals.first().and_then(|approval| Some((approval, approval.by.first()?)))
        });
        let (approval, role) = chosen.ok_or("no call waits for approval")?;
        Ok(Verdict::new(role, denial).on(approval))
    }
}
