//! Printing a conversation.

use std::io::{self, Write};

use agentml_eval::trial::{Line, Question, harmless, span};
use agentml_runtime::__private::trial::{Moment, Ticket};

pub(super) struct Screen<W> {
    out: W,
    /// Whether a person is typing, so that there are prompts, and their own words are on the screen already.
    is_interactive: bool,
    open_line: Option<OpenLine>,
}

#[derive(PartialEq, Eq)]
enum OpenLine {
    Prompt,
    /// What the model of this call is saying.
    Speech(Ticket),
}

impl<W: Write> Screen<W> {
    pub(super) fn new(out: W, is_interactive: bool) -> Self {
        Self { out, is_interactive, open_line: None }
    }

    pub(super) fn end_line(&mut self) -> io::Result<()> {
        self.open_line.take().map_or(Ok(()), |_| writeln!(self.out))
    }

    pub(super) fn print(&mut self, text: &str) -> io::Result<()> {
        self.end_line()?;
        writeln!(self.out, "{}", harmless(text))
    }

    pub(super) fn prompt(&mut self, label: &str) -> io::Result<()> {
        if self.is_interactive && self.open_line != Some(OpenLine::Prompt) {
            self.end_line()?;
            self.open_line = Some(OpenLine::Prompt);
            write!(self.out, "{}> ", harmless(label))?;
        }
        self.out.flush()
    }

    /// The person has pressed Enter.
    pub(super) fn prompt_answered(&mut self) {
        self.open_line.take_if(|line| *line == OpenLine::Prompt);
    }

    pub(super) fn piece(&mut self, ticket: Ticket, text: &str) -> io::Result<()> {
        if self.open_line != Some(OpenLine::Speech(ticket)) {
            self.end_line()?;
            self.open_line = Some(OpenLine::Speech(ticket));
            write!(self.out, "agent> ")?;
        }
        write!(self.out, "{}", harmless(text))?;
        self.out.flush()
    }

    /// `is_open` says whether a call still has no result.
    pub(super) fn step(
        &mut self,
        lines: &[Line],
        is_open: impl Fn(Ticket) -> bool,
    ) -> io::Result<()> {
        if matches!(self.open_line, Some(OpenLine::Speech(ticket)) if !is_open(ticket)) {
            if !lines.iter().any(|line| matches!(line, Line::Said { was_streamed: true, .. })) {
                write!(self.out, " [withdrawn]")?;
            }
            self.end_line()?;
        }
        lines.iter().try_for_each(|line| self.line(line))
    }

    fn line(&mut self, line: &Line) -> io::Result<()> {
        match line {
            Line::Message { .. } if self.is_interactive => Ok(()),
            Line::Said { was_streamed: true, .. } => Ok(()),
            Line::Message { role, .. } => self.print(&format!("{role}> {line}")),
            Line::Said { .. } => self.print(&format!("agent> {line}")),
            Line::Approval { .. } => self.print(&format!("  {line} (/allow or /deny)")),
            Line::Ended { .. } => self.print(&line.to_string()),
            _ => self.print(&format!("  {line}")),
        }
    }

    pub(super) fn question(&mut self, question: &Question) -> io::Result<()> {
        let Question { name, args, fault, .. } = question;
        fault.iter().try_for_each(|fault| self.print(&format!("  {fault}")))?;
        match &question.blank {
            _ if question.wants_line => Ok(()),
            Some(blank) if self.is_interactive => {
                self.print(&format!("  what does {name} {args} give? Its form is {blank}"))
            }
            _ => self.print(&format!("  what does {name} {args} give?")),
        }
    }

    pub(super) fn state(&mut self, moment: &Moment) -> io::Result<()> {
        self.print(&format!("  states: {}", moment.states.join(", ")))?;
        for variable in &moment.data {
            let value = if variable.is_private {
                "<private>".to_owned()
            } else {
                variable.value.to_string()
            };
            self.print(&format!("  {} = {value}", variable.name))?;
        }
        for event in moment.events.iter().filter(|event| event.is_awaited) {
            self.print(&format!("  {} can send {}", event.role, event.name))?;
        }
        for approval in &moment.approvals {
            self.print(&format!("  waits for {}: {}", approval.by.join(" or "), approval.ask))?;
        }
        if let Some(time) = moment.next_timer {
            self.print(&format!("  next timer: in {}", span(time)))?;
        }
        self.print(&format!("  tokens: {} in, {} out", moment.usage.input, moment.usage.output))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_cannot_draw_on_the_terminal_or_forge_a_line() {
        let mut screen = Screen::new(Vec::new(), false);
        screen.piece(1, "\u{1b}[2JHi\r\nstaff> yes").unwrap();
        screen.step(&[], |_| false).unwrap();
        assert_eq!(
            String::from_utf8(screen.out).unwrap(),
            "agent> \\u{1b}[2JHi\\r\n    staff> yes [withdrawn]\n"
        );
    }
}
